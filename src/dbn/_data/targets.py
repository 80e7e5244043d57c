"""Class labels and regression targets, checked and coded for the core."""

import itertools
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.stats import entropy
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d

from dbn._checks import plain
from dbn._data.profile import Profile
from dbn._data.rows import spread_over
from dbn._data.summary import Summary, merge_summaries, summarise
from dbn._data.table import Table
from dbn._engine.job import Data, scores
from dbn._engine.layer import Layer
from dbn._engine.settings import PINBALL_LOSS, POISSON_LOSS, Backprop
from dbn._engine.stages import Stage
from dbn._types import ArrayLike

MOST_CLASSES = 100_000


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

    weights: np.ndarray | None  # (n_rows,); None if they are all 1
    size: int = 0  # of the output layer
    labels: np.ndarray | None = None  # (n_rows,) positions in `classes`
    classes: np.ndarray | None = None
    targets: np.ndarray | None = None  # (n_rows, size), standardised by `scaling`
    scaling: np.ndarray | None = None  # offsets, then scales; a vector if y was one
    loss_range: tuple[float, float] = (0, 1)  # of a perfect model, and of one that ignores X
    loss: Loss = Loss()
    weighed: tuple[float, int] = (0, 0)  # the raw weights' total and count, with earlier chunks'

    def weights_of(self, rows: np.ndarray) -> np.ndarray:
        """Return some rows' weights."""
        return np.ones(len(rows)) if self.weights is None else self.weights[rows]


def _require(y: ArrayLike, n_rows: int, owner: str) -> np.ndarray:
    if y is None:
        raise ValueError(f"{owner} requires y to be passed, but the target y is None.")
    array = np.asarray(y)
    if array.ndim == 0 or len(array) != n_rows:
        raise ValueError(f"X has {n_rows} rows, but y has shape {array.shape}.")
    return array


def read_labels(y: ArrayLike, n_rows: int, owner: str, several: bool = False) -> np.ndarray:
    """Return one label a row or, if `several` may apply to it, a row of 0s and 1s."""
    given = _require(y.toarray() if sparse.issparse(y) else y, n_rows, owner)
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
        import pandas as pd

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
    return np.asarray(labels)


def class_numbers(labels: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Return each label's position among the known classes."""
    found, inverse = np.unique(labels, return_inverse=True)
    number = {label: position for position, label in enumerate(classes.tolist())}
    if unknown := [label for label in found.tolist() if label not in number]:
        raise ValueError(
            f"y holds {unknown[0]!r}, which is not among the classes {classes.tolist()}."
        )
    return np.array([number[label] for label in found.tolist()], np.int32)[inverse]


def fix_classes(
    known: np.ndarray | None, declared: ArrayLike, found: list[np.ndarray], streaming: bool
) -> np.ndarray:
    """Return the classes: those a model already has, those declared, or those in the data."""
    if declared is not None:
        declared = np.unique(declared)
        if known is not None and not np.array_equal(known, declared):
            raise ValueError(
                f"classes={declared.tolist()} is not the same as on the first call, "
                f"{known.tolist()}."
            )
        return np.asarray(declared)
    if known is not None:
        return known
    if streaming:
        raise ValueError("classes must be passed on the first call to partial_fit.")
    if len(classes := np.unique(np.concatenate(found))) > MOST_CLASSES:
        raise ValueError(
            f"y has {len(classes)} classes, and may have {MOST_CLASSES}. Is it a quantity?"
        )
    return classes


def read_real_targets(y: ArrayLike, n_rows: int, owner: str) -> np.ndarray:
    """Return one real target, or one row of them, for each row."""
    given = _require(y, n_rows, owner)
    targets = check_array(
        given.astype(object) if given.dtype.kind in "US" else given,
        dtype=np.float64,
        ensure_2d=False,
        input_name="y",
    )
    if not np.abs(targets).max() < 1e150:
        raise ValueError("y contains NaN, infinity or a value too large. Remove those rows.")
    return np.asarray(targets)


def _class_totals(supervision: Supervision, profile: Profile) -> np.ndarray:
    labels, rows = np.asarray(supervision.labels), profile.rows
    own = np.bincount(labels[rows], supervision.weights_of(rows), supervision.size)
    return np.asarray(np.sum(profile.ranks.gather(own), axis=0))


def by_class(
    y: np.ndarray,
    weights: np.ndarray | None,
    classes: np.ndarray,
    class_weight: dict[object, float] | str | None,
    profile: Profile,
) -> Supervision:
    """Code the labels, and fold `class_weight` into the rows' weights."""
    labels = class_numbers(y, classes)
    supervision = Supervision(weights, len(classes), labels, classes)
    if class_weight is None:
        return supervision
    if isinstance(class_weight, dict):
        if unknown := [label for label in class_weight if label not in classes.tolist()]:
            raise ValueError(
                f"class_weight names {plain(unknown[0])!r}, which is not among the classes."
            )
        factors = np.array([class_weight.get(label, 1.0) for label in classes.tolist()])
    else:
        totals = _class_totals(supervision, profile)
        factors = 1 / np.where(totals > 0, totals, np.inf)
    return supervision._replace(weights=factors[labels] * (1 if weights is None else weights))


def by_marks(y: np.ndarray, weights: np.ndarray | None, profile: Profile) -> Supervision:
    """Take each column of 0s and 1s as a label of its own."""
    shares, size = _summary(y.astype(float), profile).mean.clip(0, 1), y.shape[1]
    return Supervision(
        weights,
        size,
        classes=np.arange(size),
        targets=y.astype(np.float32, order="C"),
        loss_range=(0, float(entropy([shares, 1 - shares]).sum())),
        loss=Loss("multilabel"),
    )


def _summary(columns: np.ndarray, profile: Profile) -> Summary:
    own = summarise(Table(columns, None, {}), False, profile.rows)
    return merge_summaries(profile.ranks.gather(own))


def _scaling(columns: np.ndarray, loss: Loss, profile: Profile, streaming: bool) -> np.ndarray:
    """Return each target's offset and scale."""
    summary = _summary(columns, profile)
    offset, spread = summary.mean, np.sqrt(summary.variance)
    if loss.name == "poisson":
        offset, spread = np.zeros_like(offset), summary.mean
    elif loss.quantiles:  # which a few wild targets must not sway
        sample = np.vstack(profile.ranks.gather(columns[spread_over(profile.rows, 2000)]))
        low, offset, high = np.quantile(sample, [0.05, 0.5, 0.95], axis=0)
        spread = np.where(high > low, (high - low) / 3.29, spread)
    # A constant target is predicted as it is, unless more of a stream is still to come.
    return np.array([offset, np.where(spread > 0, spread, 1 if streaming else 0)])


def _loss_range(scaled: np.ndarray, loss: Loss, profile: Profile) -> tuple[float, float]:
    """Return the loss of a perfect model, and of one that ignores X."""
    size = scaled.shape[1]
    if not (loss.quantiles or loss.name == "poisson"):
        return size * np.log(2 * np.pi) / 2, size * (np.log(2 * np.pi) + 1) / 2
    blind = Layer((("gaussian", size),), (("gaussian", size),))
    sample = np.vstack(profile.ranks.gather(scaled[spread_over(profile.rows, 2000)]))
    for unit, share in zip(range(size), itertools.cycle(loss.quantiles)):
        blind.hidden_bias[unit] = np.quantile(sample[:, unit], share)
    data = Data.of_units(sample)._replace(target_size=size, targets=sample)
    return 0, float(scores(data, [Stage(loss.settings, [blind])]).mean())


def by_value(
    y: np.ndarray,
    weights: np.ndarray | None,
    loss: Loss,
    scaling: np.ndarray | None,
    profile: Profile,
    streaming: bool,
) -> Supervision:
    """Standardise real targets, by the `scaling` that a model already has or else by their own."""
    if loss.name == "poisson" and y.min() < 0:
        raise ValueError(f"loss='poisson' needs targets of 0 or more, and y holds {y.min():g}.")
    if loss.listed:
        y = np.repeat(y[..., None], len(loss.quantiles), axis=-1)
    columns = y.reshape(len(y), -1)
    if scaling is None:
        scaling = _scaling(columns, loss, profile, streaming).reshape(2, *y.shape[1:])
    offset, scale = scaling.reshape(2, -1)
    if (size := offset.size) != columns.shape[1]:
        raise ValueError(f"y has {columns.shape[1]} targets, but the model has {size}.")
    scaled = ((columns - offset) / np.where(scale > 0, scale, 1)).astype(np.float32, order="C")
    loss_range = _loss_range(scaled, loss, profile)
    return Supervision(
        weights, size, targets=scaled, scaling=scaling, loss_range=loss_range, loss=loss
    )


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
    weighed = earlier[0] + total, earlier[1] + sum(gather(n_given))
    supervision = supervision._replace(weighed=weighed)
    if supervision.weights is not None or mean != 1:
        weights = supervision.weights_of(np.arange(profile.table.n_rows))
        supervision = supervision._replace(weights=(weights / mean).astype(np.float32))
    if supervision.labels is None:
        return supervision
    blind = float(entropy(_class_totals(supervision, profile)))
    return supervision._replace(loss_range=(0, blind))
