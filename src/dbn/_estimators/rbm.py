"""The restricted Boltzmann machine."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from dbn._checks import choice, whole
from dbn._engine import chains
from dbn._engine.job import Data, Stage, outputs, scores
from dbn._engine.layer import Layer
from dbn._engine.units import UNITS
from dbn._estimators.generative import Generative
from dbn._estimators.layers import contrastive, new_rbm
from dbn._estimators.parameters import documented
from dbn._likelihood import require_energy
from dbn._training import defaults
from dbn._training.method import resolve_method
from dbn._training.phase import Phase
from dbn._training.state import State
from dbn._training.task import Task


def _parameter(view: Any, doc: str) -> Any:
    """Expose part of the layer as an attribute that can be read, edited or assigned."""

    def read(rbm: "RBM") -> np.ndarray:
        return view(rbm._layer)

    def assign(rbm: "RBM", value: Any) -> None:
        if np.shape(value) != read(rbm).shape or not np.isfinite(value).all():
            raise ValueError(
                f"Expected finite values of shape {read(rbm).shape}; got {np.shape(value)}."
            )
        read(rbm)[:] = value

    return property(read, assign, doc=doc)


@documented
class RBM(Generative):
    """A restricted Boltzmann machine, with energy ``-b.v - c.h - h.W v``.

    The parameters act on the visible units: the columns after scaling, with a unit for each
    category. On 0/1 data they mean what they mean in scikit-learn's ``BernoulliRBM``.
    """

    components_ = _parameter(lambda layer: layer.weights.T, "W, a row for each hidden unit.")
    intercept_hidden_ = _parameter(lambda layer: layer.hidden_bias, "c, the hidden biases.")
    intercept_visible_ = _parameter(lambda layer: layer.visible_bias, "b, the visible biases.")

    def __init__(
        self,
        n_components: int = 256,
        *,
        visible: Any = "auto",
        hidden: str = "bernoulli",
        sampler: Any = "cd",
        gibbs_steps: int = 1,
        centered: bool = False,
        n_epochs: int | str = "auto",
        batch_size: int | str = "auto",
        learning_rate: float | str = "auto",
        learning_rate_schedule: Any = "auto",
        momentum: float | str = "auto",
        weight_decay: float | str = "auto",
        optimizer: Any = "auto",
        missing: str = "error",
        n_jobs: int | None = None,
        parallel: Any = "auto",
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        callbacks: Any = None,
    ) -> None:
        self._store(locals())

    n_components: int
    sampler: Any

    @property
    def _layer(self) -> Layer:
        return self._fitted().layers["hidden0"]

    def _filler(self, state: State) -> Layer:
        return state.layers["hidden0"]

    def _downward(self, state: State) -> list[Layer]:
        return [self._layer.mirrored()]

    def _reverse_start(self, X: Any) -> Data:
        return self._complete_data(X)

    def _plan(self, state: State, task: Task) -> Iterator[Phase]:
        hidden = ((choice("hidden", self.hidden, UNITS), whole("n_components", self.n_components)),)
        encoding, n_rows = state.encoding, task.total(task.rows)
        if not state.layers:
            state.layers["hidden0"] = new_rbm(
                state, "hidden0", encoding.segments, hidden, encoding.means, n_rows, at_length=True
            )
        layer = state.layers["hidden0"]
        if layer.hidden != hidden:
            raise ValueError(
                "n_components and hidden cannot change while training continues. Fit afresh."
            )
        state.usable = True
        stages = [chains.fill(layer, draw=True)] * self._allows_nan + [contrastive(self, [layer])]
        rule = functools.partial(defaults.for_density, layer, task.expected(task.rows))
        yield Phase("rbm", stages, task.rows, resolve_method(vars(self), rule))

    def free_energy(self, X: Any) -> np.ndarray:
        """Return F(x) for each row, where ``log p(x) = -F(x) - log Z``. Lower is likelier."""
        layer = self._layer
        require_energy(layer)
        weights = scores(self._complete_data(X), [Stage("free_energy", [layer])], self.n_jobs)
        return -weights - self._state.encoding.log_jacobian

    def score_samples(self, X: Any) -> np.ndarray:
        """Return each row's normalised log-likelihood in nats, using `log_partition`.

        Real columns give a log-density in the user's units. For grey values under Bernoulli units
        it is a lower bound on the mean log-likelihood of their random binarisations.
        """
        return -self.free_energy(X) - self._log_z()

    def gibbs(self, X: Any, n_steps: int = 1, *, random_state: Any = None) -> Any:
        """Return where a Gibbs chain from each row is after `n_steps`. Each call draws afresh."""
        layer, encoding = self._layer, self._state.encoding
        data, stage = (
            self._data(X, self._allows_nan),
            chains.gibbs(layer, whole("n_steps", n_steps)),
        )
        units = outputs(data, [stage], layer.n_visible, self.n_jobs, self._key(random_state))
        return encoding.present(encoding.decode(units))

    def sample(
        self,
        n_samples: int | None = None,
        *,
        clamp: Any = None,
        n_steps: int = 1000,
        sampler: Any = None,
        random_state: Any = None,
    ) -> Any:
        """Draw rows from the model, each from a chain of its own.

        Parameters
        ----------
        n_samples : int, optional
            By default one, or one for each row of `clamp`.
        clamp : dict or table, optional
            Columns to hold fixed: ``{column: value}``, or rows with NaN in the free cells.
        n_steps : int
            Length of each chain. Without `clamp`, the first half anneals from independent units.
        sampler : "pt" or Tempering, optional
            Use parallel tempering, which crosses between modes. By default, if training did.
        random_state : int, optional
            By default each call draws afresh.
        """
        layer, encoding = self._layer, self._state.encoding
        steps = whole("n_steps", n_steps, most=10**7)
        n_samples = None if n_samples is None else whole("n_samples", n_samples)
        settings = chains.sampler_settings(self.sampler if sampler is None else sampler)
        key = self._key(random_state)
        if clamp is None:
            stages = [
                chains.anneal(layer, -(-steps // 2)),
                chains.gibbs(layer, steps // 2, **settings),
            ]
            data = Data.unobserved(n_samples or 1, layer.n_visible)
            return encoding.present(
                encoding.decode(outputs(data, stages, layer.n_visible, self.n_jobs, key))
            )
        table, stages = (
            self._clamped(clamp, n_samples),
            [chains.gibbs(layer, steps, clamp=True, **settings)],
        )
        units = outputs(
            Data(table.values, encoding.recipe), stages, layer.n_visible, self.n_jobs, key
        )
        return encoding.present(self._keeping_observed(table, units))
