"""Writes a model's values as cells of the user's data frame, in each column's own dtype."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from pandas import DataFrame, Series, Timestamp, arrays, concat, to_timedelta
from pandas.api.types import infer_dtype

from dbn._types import Array, ArrayLike, Untyped

from .columns import ZONE, Kind, LevelCodes, is_arrow_dictionary, kind_of, to_times
from .table import Schema

TEXT_TYPES = {
    "integer text": r"\s*[+-]?\d+\s*",
    "date text": r"\d{4}-\d\d-\d\d",
    "zoned text": f".*{ZONE}",
    "text": "(?s).*",
}


def cell_type_of(column: Series) -> str:
    """Name the type of a column's cells as pandas does, but tell zones and types of text apart."""
    present = column.dropna()
    cell_type = infer_dtype(present)
    if cell_type == "datetime" and any(cell.tzinfo for cell in present[:1]):
        return "zoned datetime"
    if cell_type != "string" or present.empty:
        return cell_type
    text = present.astype(str).str
    return next(name for name, pattern in TEXT_TYPES.items() if text.fullmatch(pattern).all())


def as_series(cells: ArrayLike, dtype: Untyped) -> Series:
    """Return cells in a dtype. Made from a list, they share no buffer with any other cells."""
    cells = Series(cells, dtype=getattr(cells, "dtype", object))
    if is_arrow_dictionary(dtype):
        arrow_type = dtype.pyarrow_dtype
        encoded = pa.array(cells, arrow_type.value_type).dictionary_encode()
        return Series(arrays.ArrowExtensionArray(encoded.cast(arrow_type)))
    return cells.astype(dtype)


def from_numbers(
    values: Array, kind: Kind, cell_type: str, zoned: bool | None, dtype: Untyped
) -> Series:
    """Undo `to_numbers`, giving cells that the dtype can hold. Integers may come as objects."""
    cells = Series(values)
    if kind == "time":
        zone = getattr(dtype, "tz", "UTC" if zoned or cell_type.startswith("zoned") else None)
        cells = to_times(values, zone)
        if cell_type in ("date", "date text"):
            cells = cells.dt.date
    elif kind == "duration":
        cells = to_timedelta((1e6 * cells).round(), "us")
        if cell_type == "time":
            cells = (Timestamp(0) + cells).dt.time
    elif cell_type == "boolean":
        cells = cells > 0.5
    elif cell_type in ("integer", "integer text"):
        limits = np.iinfo(getattr(dtype, "numpy_dtype", dtype) if dtype.kind in "iu" else "i8")
        cells = cells if values.dtype == object else cells.round()
        cells = cells.clip(limits.min, limits.max).astype(limits.dtype)
    return cells.astype(str) if cell_type in TEXT_TYPES else cells


def filled_column(
    column: Series, values: Array, kind: Kind, levels: Sequence[object], zoned: bool | None
) -> Series:
    """Return a copy with a value in each missing cell. A category's is its position in `levels`."""
    is_categorical = column.dtype == "category"
    originals = list(column.cat.categories) if is_categorical else []
    if kind == "category":
        originals = originals or column.dropna().unique().tolist()
        own = LevelCodes(originals)
        spelled = [each if (code := own.find(each)) is None else originals[code] for each in levels]
        cells = as_series(spelled, object).take(values.astype(int))
    else:
        cells = from_numbers(values, kind, cell_type_of(column), zoned, column.dtype)
    if is_categorical and (new := cells[~cells.isin(originals)].unique().tolist()):
        column = column.cat.add_categories(new)
    joined = concat([column, as_series(cells, column.dtype)])
    rows = np.arange(len(column))
    rows[column.isna()] = len(column) + np.arange(len(cells))
    return joined.take(rows).set_axis(column.index)


def with_missing_filled(frame: DataFrame, values: Array, schema: Schema) -> DataFrame:
    """Return a copy whose missing cells come from `values`. Times are filled to the second."""
    result = frame.copy()
    for index in np.flatnonzero(frame.isna().any()).tolist():
        column = frame.iloc[:, index]
        own = values[column.isna(), index]
        kind: Kind = "duration" if kind_of(column) == "duration" else "number"
        if index in {*schema.levels, *schema.times}:
            kind = "time" if index in schema.times else "category"
            if len(own) == len(column) and column.dtype.kind == "f":
                column = column.astype(object)  # An empty column's dtype was a guess.
        own = own if kind == "number" else own.round()
        levels = schema.levels.get(index, [])
        result.isetitem(index, filled_column(column, own, kind, levels, schema.times.get(index)))
    return result
