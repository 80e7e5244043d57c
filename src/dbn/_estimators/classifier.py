"""The deep belief network as a classifier."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags

from dbn._estimators.parameters import documented
from dbn._estimators.predictor import Predictor
from dbn._planning.inputs import Inputs
from dbn._types import ArrayLike, Auto


@documented
@dataclass(eq=False, repr=False, kw_only=True)
class DBNClassifier(ClassifierMixin, Predictor):  # type: ignore[misc]
    """A stack of layers pretrained one by one, then fine-tuned under a softmax output.

    A `y` with several columns of 0s and 1s is multi-label, and each gets a probability of its own.
    """

    _kind = "classifier"
    class_weight: dict[object, float] | str | None = None
    label_smoothing: float | Auto = "auto"

    def partial_fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        classes: ArrayLike = None,
        sample_weight: ArrayLike = None,
        X_unlabeled: ArrayLike = None,
    ) -> Self:
        """Make one pass over these rows at a constant learning rate.

        The first call needs `classes`, every label that will ever appear, and fixes the scaling.
        It also makes one pretraining pass; with ``schedule="simultaneous"`` every call does.
        """
        return self._train(Inputs(X, y, sample_weight, X_unlabeled, classes, streaming=True))

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Return each row's probability of each class, in the order of `classes_`."""
        chances = self._outputs(X)
        if self._network.loss.name == "multilabel":
            return chances
        return np.asarray(chances / chances.sum(axis=1, keepdims=True))

    def predict_log_proba(self, X: ArrayLike) -> np.ndarray:
        """Return the log of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(self.predict_proba(X)))

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return each row's likeliest class or, if multi-label, its row of 0s and 1s."""
        chances = self._outputs(X)
        if self._network.loss.name == "multilabel":
            return (chances > 0.5).astype(int)
        return np.asarray(self.classes_[chances.argmax(axis=1)])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags
