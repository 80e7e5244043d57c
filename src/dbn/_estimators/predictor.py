"""What the classifier and the regressor share: an output layer, and fine-tuning by backprop."""

from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from dbn._estimators.base import COEFS, INTERCEPTS, Model
from dbn._options import Cluster, Curriculum, NormContinuation, Pretraining
from dbn._planning.inputs import Inputs
from dbn._types import ArrayLike, Auto, PerLayer

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm


@dataclass(eq=False, repr=False)
class Predictor(Model):
    """A pretrained stack under an output layer."""

    hidden_layer_sizes: PerLayer[int] | Auto = "auto"
    _: KW_ONLY
    hidden: PerLayer[str] = "auto"
    pretrain: str | Pretraining | None = "rbm"
    pretrain_epochs: PerLayer[int] | Auto = "auto"
    pretrain_learning_rate: PerLayer[float] | Auto = "auto"
    schedule: str = "greedy"
    partial_supervision: float = 0.0
    dropout: float | Auto = "auto"
    input_dropout: float | Auto = "auto"
    linear_share: float | Auto = "auto"
    n_members: int | Auto = "auto"
    consistency: float | bool | Auto = "auto"
    early_stopping: bool | Auto = "auto"
    validation_fraction: float = 0.1
    n_iter_no_change: int = 10
    continuation: str | Curriculum | NormContinuation | None = None

    coefs_, intercepts_ = COEFS, INTERCEPTS

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike = None,
        X_unlabeled: ArrayLike = None,
        *,
        X_val: ArrayLike = None,
        y_val: ArrayLike = None,
        comm: "Intracomm | Cluster | None" = None,
    ) -> Self:
        """Pretrain the layers, then fine-tune the whole network.

        Parameters
        ----------
        X : array, memmap, sparse matrix or DataFrame
            Rows in their own units; they are not changed, and only column-major ones are copied.
        y : array
            Their targets.
        sample_weight : array, optional
            Relative weight of each row.
        X_unlabeled : table, optional
            More rows with the same columns, for pretraining, `consistency` and smoothing.
        X_val, y_val : table and array, optional
            Rows to stop and calibrate on, in place of rows held out from `X`.
        comm : mpi4py communicator or Cluster, optional
            Train one model on every rank's rows. All ranks must call `fit`.
        """
        return self._train(Inputs(X, y, sample_weight, X_unlabeled, X_val=X_val, y_val=y_val), comm)

    def _outputs(self, X: ArrayLike) -> np.ndarray:
        """Return the output layer's means: (n_rows, n_outputs)."""
        return self._through(X, self._network.hidden + self._network.head).astype(np.float64)
