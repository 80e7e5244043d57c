"""What supervises a row besides its cells: its weight, and its class or other targets.

A level that is too rare to learn weights for can still stand for the mean of its rows' targets,
shrunk towards all rows'. scikit-learn's TargetEncoder takes no weights, cannot pool ranks, and does
not shrink a level that has one row.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import entr
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from dbn._backend import PINBALL_LOSS, POISSON_LOSS, Backprop, seeded, statistics
from dbn._checks import choice, plain, real
from dbn._types import Array, ArrayLike, Pair, Tree

from .profile import Profile
from .table import INFREQUENT, Table


class Loss(NamedTuple):
    """What a predictor's outputs estimate."""

    name: str = ""  # "multilabel", or a regressor's `loss` other than the squared error
    quantiles: tuple[float, ...] = ()
    listed: bool = False  # the quantiles have an axis of their own in a prediction

    @property
    def settings(self) -> Backprop:
        """Return it in the core's terms."""
        if self.quantiles:
            return Backprop(loss=PINBALL_LOSS, quantiles=self.quantiles)
        return Backprop(loss=POISSON_LOSS) if self.name == "poisson" else Backprop()


class Supervision(NamedTuple):
    """What training knows of each labelled row besides its cells, and what decodes that."""

    weights: Array | None  # (n_rows,); None if they are all 1
    size: int = 0  # of the output layer
    labels: Array | None = None  # (n_rows,) positions in `classes`
    classes: Array | None = None
    targets: Array | None = None  # (n_rows, size), standardised by `scaling`
    scaling: Array | None = None  # offsets, then scales; a vector if y was one
    loss_range: tuple[float, float] = (0, 1)  # of a perfect model, and of one that ignores X
    loss: Loss = Loss()
    weight_total: tuple[float, int] = (0, 0)  # the sum and number, with earlier chunks'

    def weights_of(self, rows: Array) -> Array:
        """Return some rows' weights."""
        return np.ones(len(rows)) if self.weights is None else self.weights[rows]

    def of(self, rows: Array, join: Callable[[Array], Array] = np.asarray) -> "Supervision":
        """Return what supervises some rows. `join` may add those of the other ranks."""
        name = "targets" if self.labels is None else "labels"
        answers: Tree = {name: join(getattr(self, name)[rows])}
        return self._replace(weights=join(self.weights_of(rows)), **answers)


def require_target(y: ArrayLike, owner: str) -> Array:
    """Return `y` as an array."""
    if y is None:
        raise ValueError(f"{owner} requires y to be passed, but the target y is None.")
    array = np.asarray(y)
    if array.ndim == 0:
        raise ValueError(f"y must have an entry for each row; got {y!r}.")
    return array


def read_labels(y: ArrayLike, owner: str, several: bool = False) -> Array:
    """Return one label a row or, if `several` may apply to it, a row of 0s and 1s."""
    given = require_target(y.toarray() if sparse.issparse(y) else y, owner)
    if several and given.ndim == 2 and given.shape[1] > 1:
        marks = np.array(given.tolist()) if given.dtype == object else given
        if marks.dtype.kind not in "biuf" or not np.isin(marks, (0, 1)).all():
            raise ValueError(
                "A y of several columns is taken as multi-label, and must hold only 0 and 1. For "
                "several sets of classes, use scikit-learn's MultiOutputClassifier."
            )
        return marks
    labels = column_or_1d(given, warn=True)
    if labels.dtype == object:
        if pd.isna(labels).any():
            raise ValueError("y contains NaN or None. Pass rows with no label as X_unlabeled.")
        kinds = {isinstance(label, str) for label in labels}
        if len(kinds) > 1:
            raise ValueError("y mixes text and numbers. Convert it to one or the other.")
        if not kinds.pop() and hasattr(y, "dtype") and not isinstance(y.dtype, np.dtype):
            labels = np.array(labels.tolist())  # pandas' nullable and categorical columns
    elif labels.dtype.kind == "f" and not np.isfinite(labels).all():
        raise ValueError("y contains NaN or infinity. Pass rows with no label as X_unlabeled.")
    check_classification_targets(labels)
    return labels


def class_numbers(labels: Array, classes: Array) -> Array:
    """Return each label's position among the known classes."""
    found, inverse = np.unique(labels, return_inverse=True)
    number = {label: position for position, label in enumerate(classes.tolist())}
    if unknown := [label for label in found.tolist() if label not in number]:
        raise ValueError(
            f"y holds {unknown[0]!r}, which is not among the classes {classes.tolist()}."
        )
    return np.array([number[label] for label in found.tolist()], np.int32)[inverse]


def _class_totals(supervision: Supervision, profile: Profile) -> Array:
    labels, rows = np.asarray(supervision.labels), profile.rows
    own = np.bincount(labels[rows], supervision.weights_of(rows), supervision.size)
    return profile.ranks.sum(own)


def by_class(
    y: Array,
    classes: Array,
    class_weight: dict[object, float] | str | None,
    weights: Array | None,
    profile: Profile,
) -> Supervision:
    """Code the labels, and fold `class_weight` into the rows' weights."""
    labels = class_numbers(y, classes)
    supervision = Supervision(weights, len(classes), labels, classes)
    if class_weight is None:
        return supervision
    if isinstance(class_weight, dict):
        # As in scikit-learn, a fold may lack a class, but then no other may go without its weight.
        unknown = [label for label in class_weight if label not in classes.tolist()]
        if unknown and len(class_weight) - len(unknown) < len(classes):
            raise ValueError(
                f"class_weight names {plain(unknown[0])!r}, which is not among the classes."
            )
        factors = np.array(
            [real("class_weight", class_weight.get(label, 1.0), 0) for label in classes.tolist()]
        )
    else:
        choice("class_weight, if not a dict,", class_weight, ["balanced"])
        totals = _class_totals(supervision, profile)
        factors = 1 / np.where(totals > 0, totals, np.inf)
    return supervision._replace(weights=factors[labels] * (1 if weights is None else weights))


def with_mean_weight_of_one(
    supervision: Supervision, profile: Profile, earlier: tuple[float, int], n_given: int
) -> Supervision:
    """Rescale the weights, so that the learning rate keeps its meaning.

    The mean is over these rows and a stream's `earlier` ones, given as their total and count.
    `n_given` counts the rows before whole-number weights repeated them.
    """
    rows, gather = profile.rows, profile.ranks.gather
    total = float(np.sum(gather(supervision.weights_of(rows).sum())))
    if not total > 0:
        raise ValueError("sample_weight and class_weight leave every row with zero weight.")
    mean = (earlier[0] + total) / (earlier[1] + sum(gather(len(rows))))
    weight_total = earlier[0] + total, earlier[1] + sum(gather(n_given))
    supervision = supervision._replace(weight_total=weight_total)
    if supervision.weights is not None or mean != 1:
        weights = supervision.weights_of(np.arange(profile.table.n_rows))
        supervision = supervision._replace(weights=(weights / mean).astype(np.float32))
    if supervision.labels is None:
        return supervision
    totals = _class_totals(supervision, profile)
    return supervision._replace(loss_range=(0, float(entr(totals / totals.sum()).sum())))


TargetMeans = dict[int, Array]
"""For some columns of text, a row of numbers for each level: (n_levels, n_numbers)."""


def target_encoding(column: int, profile: Profile, supervision: Supervision) -> Pair:
    """Return the means by level, and for each of the profile's rows those of the other folds.

    A row that trained on a mean with its own target in it would learn to trust it too much.
    """
    rows, levels = profile.rows, profile.table.levels[column]
    codes = profile.table.column(column)[rows]
    coded = supervision.of(rows), rows, codes, len(levels), INFREQUENT in levels
    sums = profile.ranks.sum(statistics.target_sums(*coded, seeded(0)))
    return statistics.target_means(*coded, seeded(0), sums)


def with_target_means(table: Table, target_means: TargetMeans) -> Array:
    """Return the table's cells with the target means appended. A missing value's are 0."""
    parts = [table.values]
    for column, means_by_level in target_means.items():
        codes = table.values[:, column]
        found = means_by_level[np.nan_to_num(codes).astype(int)]
        parts.append(np.where(np.isnan(codes)[:, None], 0, found))
    return np.hstack(parts)
