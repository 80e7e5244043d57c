"""The deep belief network as a regressor."""

from collections.abc import Sequence
from functools import partial
from typing import Self

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin

from dbn._backend import MAX_LOG_COUNT
from dbn._data import Dataset, Inputs
from dbn._training import State
from dbn._types import Array, ArrayLike

from .predictor import Predictor
from .targets import by_value, read_loss, read_real_targets


class DBNRegressor(MultiOutputMixin, RegressorMixin, Predictor):  # type: ignore[misc]
    """A stack of layers pretrained one by one, then fine-tuned to predict numbers.

    There may be several targets. Each is standardised inside, and predicted in its own units.

    Parameters
    ----------
    loss
        "squared_error" predicts the mean, "absolute_error" the median, "poisson" the mean of a
        count or rate, and "quantile" the given `quantile`.
    quantile
        A fraction between 0 and 1, or a rising list of them: ``[0.05, 0.95]`` gives a 90% interval.
    """

    loss: str = "squared_error"
    quantile: float | Sequence[float] | None = None

    def _read_labelled_rows(self, inputs: Inputs, earlier: State | None) -> Dataset:
        y = read_real_targets(inputs.y, type(self).__name__)
        loss = read_loss(self.loss, self.quantile)
        if earlier and earlier.network.loss != loss:
            raise ValueError(
                "loss and quantile cannot change while training continues. Fit afresh."
            )
        scaling = earlier.network.target_scaling if earlier else None
        supervise = partial(by_value, y, loss, scaling, inputs.streaming)
        return self._read(inputs, earlier, y=y, supervise=supervise, drops_unused=True)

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
        return self._fit(Inputs(X, y, sample_weight, X_unlabeled, streaming=True))

    def predict(self, X: ArrayLike) -> Array:
        """Return each row's targets, shaped as `y` was. A list of quantiles adds a last axis."""
        scaled, loss = self._outputs(X), self._network.loss
        if loss.name == "poisson":
            scaled = np.exp(np.minimum(scaled, MAX_LOG_COUNT))
        offset, scale = np.asarray(self._network.target_scaling)
        predicted = scaled.reshape(-1, *offset.shape) * scale + offset
        return np.sort(predicted) if loss.listed else predicted  # so that none cross
