"""The deep belief network as a regressor."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin

from dbn._engine.settings import LARGEST_LOG_COUNT
from dbn._estimators.parameters import documented
from dbn._estimators.predictor import Predictor
from dbn._planning.inputs import Inputs
from dbn._types import ArrayLike


@documented
@dataclass(eq=False, repr=False, kw_only=True)
class DBNRegressor(MultiOutputMixin, RegressorMixin, Predictor):  # type: ignore[misc]
    """A stack of layers pretrained one by one, then fine-tuned to predict numbers.

    There may be several targets. Each is standardised inside, and predicted in its own units.
    """

    _kind = "regressor"
    loss: str = "squared_error"
    quantile: float | Sequence[float] | None = None

    def partial_fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike = None,
        X_unlabeled: ArrayLike = None,
    ) -> Self:
        """Make one pass over these rows at a constant learning rate.

        The first call fixes the scaling of columns and targets. It also makes one pretraining
        pass; with ``schedule="simultaneous"`` every call does.
        """
        return self._train(Inputs(X, y, sample_weight, X_unlabeled, streaming=True))

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return each row's targets, shaped as `y` was. A list of quantiles adds a last axis."""
        scaled, loss = self._outputs(X), self._network.loss
        if loss.name == "poisson":
            scaled = np.exp(np.minimum(scaled, LARGEST_LOG_COUNT))
        offset, scale = np.asarray(self._network.target_scaling)
        predicted = scaled.reshape(-1, *offset.shape) * scale + offset
        return np.asarray(np.sort(predicted) if loss.listed else predicted)  # so that none cross
