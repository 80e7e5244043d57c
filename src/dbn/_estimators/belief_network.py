"""The deep belief network as a generative model."""

from dataclasses import KW_ONLY, dataclass

import numpy as np

from dbn._checks import whole
from dbn._data.targets import class_numbers
from dbn._estimators.base import COEFS, INTERCEPTS
from dbn._estimators.generative import Generative
from dbn._estimators.parameters import documented
from dbn._model import belief
from dbn._options import Pretraining
from dbn._types import ArrayLike, Auto, PerLayer, RandomState


@documented
@dataclass(eq=False, repr=False)
class DBN(Generative):
    """A deep belief network: directed layers under an RBM (Hinton, Osindero and Teh, 2006).

    `n_epochs` counts epochs of up-down fine-tuning. "auto" is a tenth as many as pretrain the top
    layer by maximum likelihood, up to 15, and none with `sampler="cd"` or when layers are added.
    `batch_size`, `optimizer`, `momentum`, `weight_decay` and `learning_rate_schedule` apply to
    pretraining too, and may be lists with a value for each layer.
    """

    _kind = "dbn"
    hidden_layer_sizes: PerLayer[int] = (256, 256)
    _: KW_ONLY
    hidden: PerLayer[str] = "bernoulli"
    pretrain: str | Pretraining | None = "rbm"
    pretrain_epochs: PerLayer[int] | Auto = "auto"
    pretrain_learning_rate: PerLayer[float] | Auto = "auto"
    schedule: str = "greedy"
    conditional: bool = False
    n_draws: int | Auto = "auto"

    coefs_, intercepts_ = COEFS, INTERCEPTS

    def score_samples(self, X: ArrayLike, *, n_draws: int = 100) -> np.ndarray:
        """Estimate a lower bound on each row's log-likelihood, in nats.

        It weighs `n_draws` upward passes, seeded by the model, and tightens with more (Burda,
        Grosse and Salakhutdinov, 2016). It uses `log_partition`. With one hidden layer it is that
        RBM's log-likelihood.
        """
        data, seed = self._complete_data(X), self._state.seed
        return np.asarray(
            belief.unnormalised_bound(
                self._network, data, whole("n_draws", n_draws), seed, self.n_jobs
            )
            - self._log_z()
        )

    def sample(
        self,
        n_samples: int | None = None,
        *,
        y: ArrayLike = None,
        clamp: ArrayLike = None,
        n_steps: int = 1000,
        random_state: RandomState = None,
    ) -> ArrayLike:
        """Draw rows: run the top RBM's chain, then sample down through the directed layers.

        Parameters
        ----------
        n_samples : int, optional
            By default one, or one for each entry of `y` or row of `clamp`.
        y : label or array of labels, optional
            The class to draw from, for a model with ``conditional=True``.
        clamp : dict or table, optional
            Columns to hold fixed: ``{column: value}``, or rows with NaN in the free cells. With
            many of them the chain moves slowly, and draws are nearer a guess than exact.
        n_steps : int
            Length of each chain.
        random_state : int, optional
            By default each call draws afresh.
        """
        classes, labels = self._network.classes, None
        if n_samples is None and np.ndim(y):
            n_samples = np.size(y)
        clamped, count = self._clamped(clamp, n_samples)
        if y is not None:
            if classes is None:
                raise ValueError(
                    "Sampling from a class needs a model trained with conditional=True."
                )
            if np.size(y) not in (1, count):
                raise ValueError(
                    f"y has {np.size(y)} labels; it needs one, or one for each of {count} samples."
                )
            labels = np.resize(class_numbers(np.ravel(y), classes), count)
        return self._sample(count, labels, clamped, n_steps, self.sampler, random_state)
