"""The deep belief network as a classifier."""

from typing import Any, Self

import numpy as np
from scipy.stats import entropy
from sklearn.base import ClassifierMixin

from dbn._checks import choice, real
from dbn._data.targets import class_numbers, fix_classes, read_labels
from dbn._engine.job import Data
from dbn._engine.units import Segments
from dbn._estimators.parameters import documented
from dbn._estimators.supervised import Supervised
from dbn._training.state import State
from dbn._training.task import Task


def supervise_by_class(state: State, task: Task, labels: np.ndarray, declared: Any) -> np.ndarray:
    """Fix the state's classes, and give the task each row's class number."""
    found = task.ranks.gather(np.unique(labels))
    state.classes = fix_classes(state.classes, declared, found, task.streaming)
    numbers = class_numbers(labels, state.classes)
    task.supervision |= {"labels": numbers, "target_size": len(state.classes)}
    return numbers


def _class_totals(state: State, task: Task, weights: np.ndarray | None) -> np.ndarray:
    numbers = task.supervision["labels"][task.rows]
    own = np.bincount(numbers, None if weights is None else weights[task.rows], state.n_classes)
    return np.sum(task.ranks.gather(own), axis=0)


@documented
class DBNClassifier(ClassifierMixin, Supervised):
    """A stack of layers pretrained one by one, then fine-tuned under a softmax output."""

    def __init__(
        self,
        hidden_layer_sizes: Any = "auto",
        *,
        class_weight: Any = None,
        visible: Any = "auto",
        hidden: Any = "auto",
        pretrain: Any = "rbm",
        pretrain_epochs: int | str = "auto",
        pretrain_learning_rate: float | str = "auto",
        schedule: str = "greedy",
        sampler: Any = "cd",
        gibbs_steps: int = 1,
        centered: bool = False,
        partial_supervision: float = 0.0,
        dropout: float | str = "auto",
        input_dropout: float | str = "auto",
        label_smoothing: float = 0.05,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 10,
        continuation: Any = None,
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

    class_weight: Any
    label_smoothing: float

    def _read_targets(self, y: Any, n_rows: int) -> np.ndarray:
        return read_labels(y, n_rows, type(self).__name__)

    def _supervise(self, state: State, task: Task, y: Any, classes: Any) -> None:
        numbers, weights = supervise_by_class(state, task, y, classes), task.supervision["weights"]
        if self.class_weight is None:
            return
        weights = np.ones(len(numbers)) if weights is None else weights
        known = np.asarray(state.classes).tolist()
        if isinstance(self.class_weight, dict):
            if unknown := [label for label in self.class_weight if label not in known]:
                raise ValueError(
                    f"class_weight names {unknown[0]!r}, which is not among the classes."
                )
            by_class = np.array(
                [real("class_weight", self.class_weight.get(label, 1), 0) for label in known]
            )
        else:
            choice("class_weight, if not a dict,", self.class_weight, ("balanced", None))
            if task.streaming:
                raise ValueError(
                    "class_weight='balanced' needs all the data; give partial_fit a dict."
                )
            totals = _class_totals(state, task, weights)
            by_class = 1 / np.where(totals > 0, totals, np.inf)
        task.supervision["weights"] = weights * by_class[numbers]

    def _output_side(self, state: State) -> Segments:
        return (("categorical", state.n_classes),)

    def _noise(self, pixels: bool) -> dict[str, Any]:
        return super()._noise(pixels) | {
            "label_smoothing": real("label_smoothing", self.label_smoothing, 0, 1)
        }

    def _loss_range(self, state: State, task: Task) -> tuple[float, float]:
        return 0, float(entropy(_class_totals(state, task, task.supervision["weights"])))

    def _validation_score(self, predicted: np.ndarray, data: Data, rows: np.ndarray) -> float:
        return float(np.mean(predicted.argmax(axis=1) == np.asarray(data.labels)[rows]))

    def partial_fit(
        self,
        X: Any,
        y: Any,
        classes: Any = None,
        sample_weight: Any = None,
        X_unlabeled: Any = None,
    ) -> Self:
        """Make one pass over these rows at a constant learning rate.

        The first call needs `classes`, every label that will ever appear, and fixes the scaling.
        It also makes one pretraining pass; with ``schedule="simultaneous"`` every call does.
        """
        return self._train("partial_fit", X, y, sample_weight, X_unlabeled, classes=classes)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return each row's probability of each class, in the order of `classes_`."""
        chances = self._outputs(X)
        return chances / chances.sum(axis=1, keepdims=True)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Return the log of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def predict(self, X: Any) -> np.ndarray:
        """Return each row's likeliest class."""
        likeliest = self._outputs(X).argmax(axis=1)
        return self.classes_[likeliest]
