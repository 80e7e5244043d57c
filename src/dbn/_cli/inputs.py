"""Finds in a file the columns that a model, or the user, asks for, and gives them their types."""

import contextlib
import re
from argparse import Namespace
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from warnings import warn

import numpy as np
from pandas import DataFrame, Series

from dbn._checks import shown
from dbn._data import INFREQUENT
from dbn._io.tables.file import TableFile
from dbn._io.tables.reading import read_frames
from dbn._io.tables.values import (
    as_categories,
    as_dates,
    as_numbers,
    folded,
    matched,
    numbers_or_dates,
    tidy,
)
from dbn._types import Array

from .models import ModelColumns

Label = str | int  # a column's name or, if it has none, its position
MIN_IDENTIFIERS, SAMPLED_ROWS = 10, 20_000


@dataclass
class DataFile(TableFile):
    """Also says how its columns are matched to a model's."""

    zero_based: bool | None = None
    drop: Sequence[str] = ()


def data_file(options: Namespace, model: ModelColumns | None = None) -> DataFile:
    """Describe the data file. What it leaves open is read as in the model's training file."""
    given = {name: value for name, value in vars(options).items() if value is not None}
    file = DataFile(options.data)
    vars(file).update({name: given[name] for name in given.keys() & vars(file)})
    file.copies_cells = options.command == "impute" or any(map(given.get, ("keep", "text")))
    if model:
        file.needs_header, file.alphabet = model.has_names, model.alphabet or "auto"
        file.usual_decimal = model.notes.get("decimal") or ""
        file.date_orders.update(model.notes.get("date_orders", {}))
    return file


def has_header(frame: DataFrame) -> bool:
    """Tell whether all the columns have names."""
    return all(isinstance(label, str) for label in frame)


def with_index(frame: DataFrame) -> DataFrame:
    """Turn an index that has a name into the first columns."""
    return frame.reset_index(allow_duplicates=True) if any(frame.index.names) else frame


def _no_column(frame: DataFrame, name: str) -> ValueError:
    return ValueError(f"The file has no column {name!r}. Its columns are {shown(list(frame))}.")


def column_of(frame: DataFrame, wanted: str) -> Series:
    """Return the column that is given by name, in any letter case, or by number."""
    for table in (frame, with_index(frame)):
        if found := matched([wanted], [label for label in table if isinstance(label, str)]):
            return table[found[wanted]]
    with contextlib.suppress(ValueError, IndexError):
        return frame.iloc[:, int(wanted)]
    raise _no_column(frame, wanted)


def labels_of(frame: DataFrame, wanted: Sequence[str]) -> list[Label]:
    """Return the labels of columns that are given by name or by number."""
    return [column_of(frame, each).name for each in wanted]


def read_labels(options: Namespace, frame: DataFrame, data: TableFile) -> tuple[Series, TableFile]:
    """Read the targets that --labels names."""
    file = TableFile(options.labels, "", data.encoding, ",\t;|", options.decimal or "")
    file.header = has_header(frame) and data.format != "libsvm"
    (labels,) = read_frames(file)
    surplus = labels.iloc[len(frame) :, 0].astype(str)  # which may be blank lines at the end
    if labels.shape[1] > 1 or len(labels) < len(frame) or any(surplus):
        raise ValueError(
            f"{options.labels} has {len(labels)} rows of {labels.shape[1]} values; it needs one "
            f"value for each of the {len(frame)} rows of {options.data}."
        )
    return labels.iloc[: len(frame), 0].rename("label"), file


def _holds_numbers(frame: DataFrame) -> Array:
    """Mark the columns that are NumPy's numbers already. Thousands of them cost no time."""
    return np.array(
        [isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in frame.dtypes]
    )


def categories_to_learn(cells: Series) -> Series:
    """Read categories, and point out two that may be one."""
    is_alignment = cells.dtype == "category"
    values = as_categories(cells, list(cells.cat.categories) if is_alignment else ())
    levels = values.cat.categories
    twins = levels[levels.map(folded).duplicated(keep=False)]
    if len(twins):
        warn(f"Column {cells.name!r} has {shown(list(twins))}, which stay apart.")
    return values


def _mostly_differs(cells: Series) -> bool:
    # A large sample would hold many pairs if each value were there twice.
    if len(cells) > SAMPLED_ROWS and cells.sample(SAMPLED_ROWS, random_state=0).is_unique:
        return True
    return cells.nunique() > max(MIN_IDENTIFIERS, (cells != "").sum() / 2)


def _training_values(
    cells: Series, file: TableFile, is_text: bool, takes_dates: bool
) -> Series | str:
    """Return a column's values, or the reason to leave it out."""
    if cells.name == "":
        return "it has no name, like a row index"
    if cells.dtype.type in (list, dict):
        return "it holds lists or records"
    if is_text or cells.dtype == "category":
        return categories_to_learn(cells)
    values = numbers_or_dates(cells, file)
    if values is not None and (takes_dates or values.dtype.kind not in "mM"):
        return values
    if all(map(_mostly_differs, [cells[:SAMPLED_ROWS], cells])):
        return "most of its values differ, like names or dates (--text keeps it)"
    if values is not None:
        warn(
            f"Column {cells.name!r} holds dates, which this model reads as categories, so it "
            "will refuse later ones. --drop leaves it out; --model synthesizer reads it as time."
        )
    return categories_to_learn(cells)


def training_columns(
    frame: DataFrame,
    file: TableFile,
    skipped: Collection[Label | None] = (),
    text: Collection[Label] = (),
    takes_dates: bool = True,
) -> tuple[DataFrame, list[int]]:
    """Return the useful columns as numbers, dates or categories, and their positions."""
    X, labels = frame.copy(deep=False), frame.columns
    X.index = range(len(X))
    is_kept = ~labels.isin(skipped)
    is_ready = _holds_numbers(X) & ~labels.isin([*text, ""]) & X[:1].notna().all().to_numpy()
    positions = np.flatnonzero(is_kept & ~is_ready)

    def read(position: int) -> Series | str:
        return _training_values(
            frame.iloc[:, position], file, labels[position] in text, takes_dates
        )

    with ThreadPoolExecutor() as threads:  # Arrow lets go of the GIL
        for position, values in zip(positions, threads.map(read, positions), strict=True):
            if isinstance(values, str) or values.isna().all():
                reason = values if isinstance(values, str) else "it is empty"
                warn(f"Leaving out column {labels[position]!r}: {reason}.")
                is_kept[position] = False
            else:
                X.isetitem(position, values)
    if not is_kept.any():
        raise ValueError("The file has no column left to train on.")
    X = X if is_kept.all() else X.loc[:, is_kept]  # a memory map is not copied
    X.columns = map(tidy, X.columns) if has_header(X) else range(X.shape[1])
    return X, np.flatnonzero(is_kept).tolist()


def _libsvm_columns(frame: DataFrame, zero_based: bool | None, model: ModelColumns) -> list[str]:
    """Name a model's columns in a libsvm file, which leaves out any that is always zero."""
    if model.has_names:
        if not re.fullmatch(r"\d+y?", "".join(model.labels)):
            raise ValueError("The file numbers its columns, and the model's have names.")
        return model.labels
    count = len(model.labels)
    # From each possible first index, the file must show no column outside the model's.
    firsts = [0, 1] if zero_based is None else [1 - zero_based]
    fitting = [n for n in firsts if not {str(n - 1), str(n + count)} & set(frame)]
    if not fitting:
        raise ValueError(f"The file has more than the model's {count} columns.")
    if len(fitting) > 1:
        raise ValueError(
            f"The file has neither index 0 nor index {count}, so it does not show where its "
            "columns start. Pass --zero-based or --no-zero-based."
        )
    return [str(fitting[0] + position) for position in model.labels]


def locate(frame: DataFrame, file: DataFile, model: ModelColumns) -> list[int]:
    """Return the positions of a model's columns: by name, or in order if either has no names."""
    count, labels = len(model.labels), frame.columns
    if model.has_names and has_header(frame):
        found = matched(model.labels, labels)
        if absent := [name for name in model.labels if name not in found]:
            raise _no_column(frame, absent[0])
        return list(labels.get_indexer_for(list(map(found.get, model.labels))))
    if len(left := np.flatnonzero(~labels.isin(labels_of(frame, file.drop)))) == count:
        return list(left)
    if len(labels) == model.notes.get("n_columns"):
        return list(model.notes["positions"])
    if list(labels[:count]) == model.labels and has_header(frame.iloc[:, count:]):
        return model.labels  # a matrix, and not the vectors beside it, such as y
    raise ValueError(
        f"The file has {len(labels)} columns, and the model reads {count}. Without names on both "
        "sides they are matched by position."
    )


def known_categories(
    cells: Series, file: TableFile, known: Sequence[object], noted: set[Label] | None
) -> Series:
    """Read categories as they were spelled in training.

    A new one is refused, unless there is a set of the columns in which one has been `noted`.
    """
    values = as_categories(cells, known)
    is_unseen = values.cat.codes >= len(known)
    if is_unseen.any() and INFREQUENT not in known and cells.name not in (noted or ()):
        fault = f"{file.where(cells, is_unseen)}, a category not seen in training ({shown(known)})."
        if noted is None:
            raise ValueError(f"{fault} Correct it, or empty the cell.")
        warn(f"{fault} It counts as unknown, as do any others in that column.")
        noted.add(cells.name)
    return values


def model_values(cells: Series, file: TableFile, model: ModelColumns, position: int) -> Series:
    """Read cells as the column that a model has at a position."""
    if position in model.levels:
        return known_categories(cells, file, model.levels[position], model.with_unseen)
    return (as_dates if position in model.times else as_numbers)(cells, file)


def model_columns(frame: DataFrame, file: DataFile, model: ModelColumns) -> DataFrame:
    """Return the rows as a fitted model takes them."""
    if file.format == "libsvm":
        given = frame.reindex(
            columns=_libsvm_columns(frame, file.zero_based, model), fill_value=0.0
        )
    else:
        frame = with_index(frame) if model.has_names and has_header(frame) else frame
        given = frame.iloc[:, locate(frame, file, model)]
    X = given.reset_index(drop=True).set_axis(model.labels, axis=1)
    for position in sorted({*np.flatnonzero(~_holds_numbers(X)), *model.levels, *model.times}):
        X.isetitem(position, model_values(given.iloc[:, position], file, model, position))
    return X
