"""Chooses the columns of a file to train on, and how to read each."""

import warnings
from collections.abc import Collection

import numpy as np
import pandas as pd
import pyarrow as pa

from dbn._cli.sheet import Sheet, Values
from dbn._files import cells
from dbn._files.column import Column, Label
from dbn._files.dates import holds_dates
from dbn._files.values import (
    as_text,
    mostly_differs,
    numbers_if_meant,
    numbers_in_bulk,
    spell_ahead,
)

NAMING_THEIR_TARGET = ("npz", "matlab", "libsvm")


def default_target(sheet: Sheet) -> Label | None:
    """Return y, in the formats where by custom it is the target."""
    options = sheet.options
    is_free = (
        "y" in sheet.labels and "y" not in options.drop and not getattr(options, "labels", None)
    )
    return "y" if is_free and sheet.format in NAMING_THEIR_TARGET else None


def warn_of_near_twins(label: Label, values: pd.Categorical) -> None:
    """Point out categories that may be one."""
    seen: dict[str, str] = {}
    for value in values.categories:
        if (twin := seen.setdefault(cells.folded(value), value)) != value:
            message = f"Column {label!r} has both {twin!r} and {value!r}; they stay apart."
            warnings.warn(message, stacklevel=2)
            return


def _read(sheet: Sheet, column: Column, is_text: bool, takes_dates: bool) -> Values | str:
    """Return a column's values, or the reason to leave it out."""
    if column.label == "":
        return "it has no name, like a row index"
    if not (column.is_text or column.is_numeric) and pa.types.is_nested(column.arrow.type):
        return "it holds lists or records"
    if is_text or column.levels:
        return as_text(column)
    if (numbers := numbers_if_meant(column, sheet.decimal)) is not None:
        return numbers
    if (is_dated := holds_dates(column)) and takes_dates:
        try:
            return sheet.dates(column)
        except ValueError as error:
            warnings.warn(f"Column {column.label!r} is not read as dates: {error}", stacklevel=2)
    if mostly_differs(column):
        return "most of its values differ, like names or dates (--text keeps it)"
    if is_dated and not takes_dates:
        warnings.warn(
            f"Column {column.label!r} holds dates, which this model reads as categories, so it "
            "will refuse later ones. --drop leaves it out; --model synthesizer reads it as time.",
            stacklevel=2,
        )
    return as_text(column)


def _is_empty(values: Values) -> bool:
    return bool(pd.isna(values[0]) and np.all(pd.isna(values)))


def training_columns(
    sheet: Sheet,
    skipped: Collection[Label | None],
    text: Collection[Label],
    takes_dates: bool = True,
) -> pd.DataFrame:
    """Read each useful column as numbers, dates or categories."""
    chosen: dict[Label, Values] = {}
    plain = numbers_in_bulk([c for c in sheet.part.columns if not c.levels], sheet.decimal)
    spell_ahead([c for c in sheet.part.columns if c not in plain and c.label not in skipped])
    for column in sheet.part.columns:
        if (label := column.label) in skipped:
            continue
        if column in plain and label != "" and label not in text:
            chosen[label] = plain[column]
            continue
        values = _read(sheet, column, label in text, takes_dates)
        if isinstance(values, str) or _is_empty(values):
            reason = values if isinstance(values, str) else "it is empty"
            warnings.warn(f"Leaving out column {label!r}: {reason}.", stacklevel=2)
            continue
        if isinstance(values, pd.Categorical):
            warn_of_near_twins(label, values)
        chosen[label] = values
    if not chosen:
        raise ValueError(f"{sheet.path} has no column left to train on.")
    return sheet.frame(chosen)


def as_fitted(X: pd.DataFrame) -> pd.DataFrame:
    """Label the columns 0, 1, ..., unless they all have names."""
    is_named = all(isinstance(label, str) for label in X.columns)
    return X if is_named else X.set_axis(range(X.shape[1]), axis=1)
