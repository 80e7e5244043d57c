"""The deep auto-encoder of Hinton and Salakhutdinov (2006)."""

from dataclasses import KW_ONLY, dataclass

from dbn._engine.job import scores
from dbn._engine.settings import Backprop
from dbn._engine.stages import Stage
from dbn._estimators.base import COEFS, INTERCEPTS
from dbn._estimators.parameters import documented
from dbn._estimators.unsupervised import Unsupervised
from dbn._options import Pretraining
from dbn._types import ArrayLike, Auto, PerLayer


@documented
@dataclass(eq=False, repr=False)
class DeepAutoencoder(Unsupervised):
    """A pretrained stack, unrolled into an encoder and a decoder and fine-tuned to reconstruct.

    The last of `hidden_layer_sizes` is the code, which is linear unless `hidden` lists every layer.
    ``hidden="bernoulli", pretrain="rbm"`` is the original recipe, which learns more slowly.
    """

    _kind = "autoencoder"
    hidden_layer_sizes: PerLayer[int] = (256, 64, 8)
    _: KW_ONLY
    hidden: PerLayer[str] = "relu"
    pretrain: str | Pretraining | None = "autoencoder"
    pretrain_epochs: PerLayer[int] | Auto = "auto"
    pretrain_learning_rate: PerLayer[float] | Auto = "auto"
    schedule: str = "greedy"

    coefs_, intercepts_ = COEFS, INTERCEPTS

    def score(self, X: ArrayLike, y: ArrayLike = None) -> float:
        """Return the mean of ``log P(x | code(x))`` over the scaled columns: no likelihood."""
        unrolled = Stage(Backprop(reconstruct=True), self._network.hidden + self._network.head)
        return float(-scores(self._data(X), [*self._fill_stages(), unrolled], self.n_jobs).mean())
