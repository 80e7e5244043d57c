"""The deep belief network as a classifier."""

from dataclasses import replace
from functools import partial
from typing import Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags

from dbn._backend import forward, outputs
from dbn._data import Dataset, Inputs, by_class, fix_classes, read_labels
from dbn._training import State
from dbn._types import Array, ArrayLike

from .inputs import new_state
from .predictor import Predictor
from .settings import ClassifierSettings
from .targets import by_indicators
from .unlabelled import use_unlabelled_rows


class DBNClassifier(ClassifierSettings, ClassifierMixin, Predictor):  # type: ignore[misc]
    """A stack of layers pretrained one by one, then fine-tuned under a softmax output.

    A `y` with several columns of 0s and 1s is multi-label, and each gets a probability of its own.
    """

    def _read_labelled_rows(self, inputs: Inputs, earlier: State | None) -> Dataset:
        y = read_labels(inputs.y, type(self).__name__, several=True)
        known = earlier.network if earlier else None
        if known and (known.loss.name == "multilabel") != (y.ndim == 2):
            raise ValueError(
                "Whether y is multi-label cannot change while training continues. Fit afresh."
            )
        if y.ndim == 2:
            if self.class_weight is not None:
                raise ValueError(
                    "class_weight does not apply to a multi-label y. Use sample_weight."
                )
            if known and known.n_classes != y.shape[1]:
                raise ValueError(f"y has {y.shape[1]} labels, but the model has {known.n_classes}.")
            supervise = partial(by_indicators, y)
        else:
            if self.class_weight == "balanced" and inputs.streaming:
                raise ValueError(
                    "class_weight='balanced' needs all the data; give partial_fit a dict."
                )
            classes = fix_classes(y, known.classes if known else None, inputs)
            supervise = partial(by_class, y, classes, self.class_weight)
        return self._read(inputs, earlier, y=y, supervise=supervise, drops_unused=True)

    def _use_unlabelled_rows(self, state: State, dataset: Dataset) -> Dataset:
        return use_unlabelled_rows(self, state, dataset, self._trial)

    def _trial(self, dataset: Dataset, consistency: float, held_out: Array) -> Array:
        model = replace(self, consistency=consistency, callbacks=None, verbose=0)
        model._keep(model._train_on(dataset, model, new_state(model, dataset)))
        network = model._network
        stages = model._fill_stages() + forward(network.stack)
        data = network.encoding.data(dataset.profile.table)
        return outputs(data, stages, self.n_jobs, rows=held_out).argmax(axis=1)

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
        return self._fit(Inputs(X, y, sample_weight, X_unlabeled, classes, streaming=True))

    def predict_proba(self, X: ArrayLike) -> Array:
        """Return each row's probability of each class, in the order of `classes_`."""
        probabilities = self._outputs(X)
        if self._network.loss.name == "multilabel":
            return probabilities
        return probabilities / probabilities.sum(axis=1, keepdims=True)

    def predict_log_proba(self, X: ArrayLike) -> Array:
        """Return the log of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def predict(self, X: ArrayLike) -> Array:
        """Return each row's likeliest class or, if multi-label, its row of 0s and 1s."""
        probabilities = self._outputs(X)
        if self._network.loss.name == "multilabel":
            return (probabilities > 0.5).astype(int)
        return self.classes_[probabilities.argmax(axis=1)]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags
