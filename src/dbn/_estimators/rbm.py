"""The restricted Boltzmann machine."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass

import numpy as np

from dbn._checks import whole
from dbn._engine.job import outputs, scores
from dbn._engine.layer import Layer
from dbn._engine.settings import FreeEnergy, Gibbs
from dbn._engine.stages import Stage, gibbs
from dbn._estimators.generative import Generative
from dbn._estimators.parameters import documented
from dbn._model.likelihood import require_energy
from dbn._options import Tempering
from dbn._types import ArrayLike, RandomState


def _parameter(view: Callable[[Layer], np.ndarray], doc: str) -> property:
    """Expose part of the layer as an attribute that can be read, edited or assigned."""

    def read(rbm: "RBM") -> np.ndarray:
        return view(rbm._layer)

    def assign(rbm: "RBM", value: ArrayLike) -> None:
        if np.shape(value) != read(rbm).shape or not np.isfinite(value).all():
            raise ValueError(
                f"Expected finite values of shape {read(rbm).shape}; got {np.shape(value)}."
            )
        read(rbm)[:] = value

    return property(read, assign, doc=doc)


@documented
@dataclass(eq=False, repr=False)
class RBM(Generative):
    """A restricted Boltzmann machine, with energy ``-b.v - c.h - h.W v``.

    The parameters act on the visible units: the columns after scaling, with a unit for each
    category. On 0/1 data they mean what they mean in scikit-learn's ``BernoulliRBM``.
    """

    components_ = _parameter(lambda layer: layer.weights.T, "W, a row for each hidden unit.")
    intercept_hidden_ = _parameter(lambda layer: layer.hidden_bias, "c, the hidden biases.")
    intercept_visible_ = _parameter(lambda layer: layer.visible_bias, "b, the visible biases.")

    _kind = "rbm"
    n_components: int = 256
    _: KW_ONLY
    hidden: str = "bernoulli"

    @property
    def _layer(self) -> Layer:
        return self._network.layers["hidden0"]

    def free_energy(self, X: ArrayLike) -> np.ndarray:
        """Return F(x) for each row, where ``log p(x) = -F(x) - log Z``. Lower is likelier."""
        layer = self._layer
        require_energy(layer)
        weights = scores(self._complete_data(X), [Stage(FreeEnergy(), [layer])], self.n_jobs)
        return np.asarray(-weights - self._network.encoding.log_jacobian)

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """Return each row's normalised log-likelihood in nats, using `log_partition`.

        Real columns give a log-density in the user's units. For grey values under Bernoulli units
        it is a lower bound on the mean log-likelihood of their random binarisations.
        """
        return np.asarray(-self.free_energy(X) - self._log_z())

    def gibbs(
        self, X: ArrayLike, n_steps: int = 1, *, random_state: RandomState = None
    ) -> ArrayLike:
        """Return where a Gibbs chain from each row is after `n_steps`. Each call draws afresh."""
        layer, encoding = self._layer, self._network.encoding
        data, stage = self._data(X), gibbs(layer, Gibbs(whole("n_steps", n_steps)))
        units = outputs(data, [stage], layer.n_visible, self.n_jobs, self._key(random_state))
        return encoding.present(encoding.decode(units))

    def sample(
        self,
        n_samples: int | None = None,
        *,
        clamp: ArrayLike = None,
        n_steps: int = 1000,
        sampler: str | Tempering | None = None,
        random_state: RandomState = None,
    ) -> ArrayLike:
        """Draw rows from the model, each from a chain of its own.

        Parameters
        ----------
        n_samples : int, optional
            By default one, or one for each row of `clamp`.
        clamp : dict or table, optional
            Columns to hold fixed: ``{column: value}``, or rows with NaN in the free cells.
        n_steps : int
            Length of each chain. Without `clamp`, the first half anneals from a mixture that
            covers the model's modes. Chains also jump between modes by it.
        sampler : "pt" or Tempering, optional
            Use parallel tempering as well. By default, if training did.
        random_state : int, optional
            By default each call draws afresh.
        """
        clamped, count = self._clamped(clamp, n_samples)
        return self._sample(count, None, clamped, n_steps, sampler or self.sampler, random_state)
