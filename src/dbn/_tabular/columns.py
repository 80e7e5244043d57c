"""A table's columns as float64 values with NaN where they are missing, and back in their dtypes."""

from collections.abc import Hashable
from typing import NotRequired, TypedDict

import numpy as np
import pyarrow as pa
from pandas import DataFrame, Series, SparseDtype, arrays, factorize

from dbn._backend import statistics
from dbn._data import (
    Kind,
    LevelCodes,
    as_frame,
    as_series,
    cell_type_of,
    filled_column,
    from_numbers,
    has_zone,
    kind_of,
    series_of,
    to_numbers,
    to_times,
)
from dbn._types import Array, ArrayLike, Untyped

UNSEEN = -1  # The code of a level that a column does not list.
SECOND = 10**6  # In microseconds.


class Column(TypedDict):
    """How to read and write a column. The value of a level is its position.

    Dates, durations and integers too long for a float are counted in steps from an origin.
    """

    name: Hashable
    kind: Kind
    levels: Series  # It has the column's dtype, even if it is empty.
    cell_type: str
    has_zone: bool | None
    origin: int  # In microseconds for times, as is the step.
    step: int  # It is 0 if the values are the numbers themselves.
    is_local: NotRequired[bool]  # Times are read on the clock of their dtype's zone.
    ignored: str  # It is "identifier" or "scarce" if only the presence of a cell is read.


Columns = list[Column]


def dense_frame(X: ArrayLike) -> DataFrame:
    """Return a frame with no sparse column or Arrow view, with which pandas can do little."""
    frame = as_frame(X).copy(deep=False)
    for index, dtype in enumerate(frame.dtypes):
        if isinstance(dtype, SparseDtype):
            frame.isetitem(index, frame.iloc[:, index].to_numpy())
        elif "_view[" in str(dtype):
            cells = pa.array(frame.iloc[:, index].array).cast(f"large_{str(dtype)[:6]}")
            frame.isetitem(index, arrays.ArrowExtensionArray(cells))
    return frame


def _zone_of(cells: Series) -> Untyped:
    return getattr(getattr(cells.dtype, "pyarrow_dtype", cells.dtype), "tz", None)


def _on_clock(seconds: Array, zone: Untyped) -> Array:
    """Return times in UTC as a zone's clock shows them. Midnight then stays a whole day."""
    return to_numbers(to_times(seconds, zone).dt.tz_localize(None), "time", "") if zone else seconds


def _in_utc(seconds: Array, zone: Untyped) -> Array:
    clock = to_times(seconds, None).dt.tz_localize(
        zone, np.ones(len(seconds), bool), "shift_forward"
    )
    return to_numbers(clock, "time", "")


def describe_column(cells: Series) -> Column:
    """Find out what a column holds."""
    name = f"column {cells.name!r}"
    present = cells.dropna()
    cell_type = cell_type_of(present)
    kind = "category" if cell_type == "boolean" else kind_of(present)
    levels = as_series([], cells.dtype)
    origin = step = 0
    if kind == "category":
        levels = present.drop_duplicates()
        levels = levels.take(np.argsort(levels.astype("category").cat.codes))
    elif kind != "number":
        seconds = _on_clock(to_numbers(present, kind, name), _zone_of(cells))
        origin, step = statistics.time_grid(seconds)
    elif cells.dtype.kind in "iu" and (present.astype(float).abs() > 2**53).any():
        # The origin is a round number, so that it is nobody's value.
        origin = int(present.astype(float).median()) - 1 >> 40 << 40
        step = 1
    return Column(
        name=cells.name,
        kind=kind,
        levels=levels,
        cell_type=cell_type,
        has_zone=has_zone(present, name) if kind == "time" else None,
        origin=origin,
        step=step,
        is_local=kind == "time" and _zone_of(cells) is not None,
        ignored="",
    )


def has_levels(column: Column) -> bool:
    """Tell whether a column's values are codes. One that is ignored has a single code."""
    return column["kind"] == "category" or bool(column["ignored"])


def column_names(columns: Columns) -> list[Untyped]:
    """Return the columns' names, which need not be text."""
    return [column["name"] for column in columns]


def position_of(columns: Columns, name: object, argument: str) -> int:
    """Find the column that an argument names."""
    names = column_names(columns)
    if names.count(name) != 1:
        raise ValueError(
            f"{argument} refers to column {name!r}, and the table has "
            f"{names.count(name) or 'none'} of that name."
        )
    return names.index(name)


def read_column(column: Column, cells: Series) -> Array:
    """Return the values of some cells."""
    name = f"column {column['name']!r}"
    kind = column["kind"]
    if column["ignored"]:
        return np.where(cells.isna(), np.nan, 0)
    if kind == "category":
        positions, distinct = factorize(cells)
        found = map(LevelCodes(column["levels"].tolist()).find, distinct.tolist())
        codes = [UNSEEN if code is None else code for code in found]
        return np.append(codes, np.nan)[positions]
    values = to_numbers(cells, kind, name)
    if not (np.nan_to_num(np.abs(values)) < 1e150).all():
        raise ValueError(
            f"X's {name} holds infinity or a value too large to square. Correct it, or make it NaN."
        )
    if kind == "time":
        has_zone(cells, name, column["has_zone"])
    if column.get("is_local"):
        values = _on_clock(values, _zone_of(column["levels"]))
    if kind != "number":
        return ((SECOND * values).round() - column["origin"]) / column["step"]
    if column["step"]:
        values = values.copy()
        values[cells.notna()] = [int(cell) - column["origin"] for cell in cells.dropna()]
    return values


def read_frame(columns: Columns, frame: DataFrame) -> Array:
    """Return the values of a frame that has these columns: (n_rows, n_columns)."""
    return np.column_stack(list(map(read_column, columns, series_of(frame))))


def _from_steps(column: Column, values: Array) -> Array:
    if not column["step"]:
        return values
    if column["kind"] == "number":
        return np.array([column["origin"] + round(value) for value in values.tolist()], object)
    seconds = (column["origin"] + column["step"] * values.round()) / SECOND
    return _in_utc(seconds, _zone_of(column["levels"])) if column.get("is_local") else seconds


def write_column(column: Column, values: Array) -> Series:
    """Return the cells for some values, in the dtype that the column had in training."""
    rows = np.flatnonzero(~np.isnan(values))
    dtype = column["levels"].dtype
    if has_levels(column) or not len(rows):
        cells = column["levels"].take(values[rows].astype(int))
    else:
        numbers = _from_steps(column, values[rows])
        cells = from_numbers(
            numbers, column["kind"], column["cell_type"], column["has_zone"], dtype
        ).astype(dtype)
    return cells.set_axis(rows).reindex(range(len(values)))


def fill_frame(columns: Columns, frame: DataFrame, values: Array) -> DataFrame:
    """Return a copy whose missing cells come from `values`, except in the ignored columns."""
    result = frame.copy()
    for index, cells in enumerate(series_of(frame)):
        column = columns[index]
        own = values[cells.isna(), index]
        if column["ignored"] or not len(own):
            continue
        if len(own) == len(cells) and (column["step"] or has_levels(column) or cells.dtype == "O"):
            cells = write_column(column, own).set_axis(frame.index)  # Its dtype was a guess.
        else:
            numbers = _from_steps(column, own)
            levels = column["levels"].tolist()
            cells = filled_column(cells, numbers, column["kind"], levels, column["has_zone"])
        result.isetitem(index, cells)
    return result
