"""The deep belief network as a regressor."""

from typing import Self

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin

from dbn._estimators.parameters import documented
from dbn._estimators.predictor import Predictor
from dbn._planning.inputs import Inputs
from dbn._types import ArrayLike


@documented
class DBNRegressor(MultiOutputMixin, RegressorMixin, Predictor):  # type: ignore[misc]
    """A stack of layers pretrained one by one, then fine-tuned on squared error.

    There may be several targets. Each is standardised inside, and predicted in its own units.
    """

    _kind = "regressor"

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
        """Return each row's targets, shaped as `y` was."""
        scaled = self._outputs(X)
        offset, scale = np.asarray(self._network.target_scaling)
        return np.asarray(scaled.reshape(-1, *offset.shape) * scale + offset)
