"""Class labels and regression targets, checked and coded for the core."""

from typing import Any

import numpy as np
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d


def _require(y: Any, n_rows: int, owner: str) -> np.ndarray:
    if y is None:
        raise ValueError(f"{owner} requires y to be passed, but the target y is None.")
    array = np.asarray(y)
    if array.ndim == 0 or len(array) != n_rows:
        raise ValueError(f"X has {n_rows} rows, but y has shape {array.shape}.")
    return array


def read_labels(y: Any, n_rows: int, owner: str) -> np.ndarray:
    """Return one label a row."""
    labels = column_or_1d(_require(y, n_rows, owner), warn=True)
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
    return labels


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
    known: np.ndarray | None, declared: Any, found: list[np.ndarray], streaming: bool
) -> np.ndarray:
    """Return the classes: those a model already has, those declared, or those in the data."""
    if declared is not None:
        declared = np.unique(declared)
        if known is not None and not np.array_equal(known, declared):
            raise ValueError(
                f"classes={declared.tolist()} is not the same as on the first call, "
                f"{known.tolist()}."
            )
        return declared
    if known is not None:
        return known
    if streaming:
        raise ValueError("classes must be passed on the first call to partial_fit.")
    return np.unique(np.concatenate(found))


def read_real_targets(y: Any, n_rows: int, owner: str) -> np.ndarray:
    """Return one real target, or one row of them, for each row."""
    targets = check_array(
        _require(y, n_rows, owner), dtype=np.float64, ensure_2d=False, input_name="y"
    )
    if not np.abs(targets).max() < 1e150:
        raise ValueError("y contains NaN, infinity or a value too large. Remove those rows.")
    return targets
