"""Decides what a data frame's column holds, for every estimator, and gives its cells as numbers."""

import functools
import itertools
import re
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Literal

import numpy as np
from pandas import ArrowDtype, DataFrame, PeriodDtype, Series, to_datetime, to_timedelta
from pandas.api.types import infer_dtype, is_datetime64_dtype, is_hashable, is_number
from sklearn.utils import check_array

from dbn._types import Array, ArrayLike

Kind = Literal["number", "category", "time", "duration"]
Level = str | int | float

ISO_DATE = r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d.*)?$"
ZONE = r":\d\d(?:\.\d+)? ?(Z|[+-]\d\d(?::?\d\d)?)$"
# Leading zeros, or more digits than a float holds, make a code.
NUMBER = r"\s*[+-]?(?:(?:0|[1-9]\d{0,14})(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?\s*"
MAX_FEW_LEVELS, MIN_ROWS_FOR_A_LEVEL = 10, 4
NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty", "complex")


def as_frame(X: ArrayLike) -> DataFrame:
    """Return a pandas, Polars or Arrow table, or any dense array, as a pandas DataFrame."""
    if hasattr(X, "to_pandas"):
        X = X.to_pandas()
        for label, column in X.select_dtypes("category").items():
            if not column.cat.ordered:  # a dictionary lists its values as they happen to come
                X[label] = column.cat.reorder_categories(column.cat.categories.sort_values())
    elif not isinstance(X, DataFrame):
        values = as_array(X, accept_sparse=False)
        X = DataFrame(values.astype(str) if values.dtype.kind == "S" else values)
    if 0 in X.shape:
        raise ValueError(f"X has shape {X.shape}; it needs at least one row and one column.")
    return X


def series_of(frame: DataFrame) -> list[Series]:
    """Return a frame's columns, whether or not their names differ."""
    return [cells for _, cells in frame.items()]


def as_array(X: ArrayLike, accept_sparse: str | bool = "csr") -> ArrayLike:
    """Return rows that are no data frame as an array or a sparse matrix."""
    if isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(float), np.nan)
    if isinstance(X, list | tuple) and np.asarray(X).dtype.kind == "U":
        X = np.array(X, object)  # which keeps its numbers from becoming text
    return check_array(X, accept_sparse, dtype=None, ensure_all_finite=False, input_name="X")


def is_arrow_dictionary(dtype: object) -> bool:
    """Tell whether a dtype is Arrow's for categories."""
    return str(dtype).startswith("dictionary<")


def _kind_of_text(present: Series) -> Kind:
    """Find dates in ISO 8601, and numbers that are too many to learn as levels."""
    first = present.iloc[0]
    if re.match(ISO_DATE, first) and present[:20].str.match(ISO_DATE).all():
        return "time" if _parsed(present, "coerce").notna().all() else "category"
    if not re.fullmatch(NUMBER, first):
        return "category"
    distinct = present.drop_duplicates()
    are_many = len(distinct) > max(MAX_FEW_LEVELS, len(present) / MIN_ROWS_FOR_A_LEVEL)
    return "number" if are_many and distinct.str.fullmatch(NUMBER).all() else "category"


def kind_of(column: Series) -> Kind:
    """Tell what a column holds, whichever dtype stores it. A time of day is a duration."""
    if column.dtype == "category" or is_arrow_dictionary(column.dtype):
        return "category"
    present = column.dropna().infer_objects()
    found = infer_dtype(present)
    if present.dtype.kind == "M" or found in ("datetime64", "datetime", "date", "period"):
        return "time"
    if present.dtype.kind == "m" or found in ("timedelta64", "timedelta", "time"):
        return "duration"
    if found in NUMBERS or present.empty:
        return "number"
    if found == "string":
        return _kind_of_text(present.astype(str))
    if all(map(is_number, present)):
        return "number"
    return "category" if all(map(is_hashable, present)) else "number"


def _parsed(column: Series, errors: str = "raise") -> Series:
    if isinstance(column.dtype, PeriodDtype):
        column = column.dt.to_timestamp()
    elif isinstance(column.dtype, ArrowDtype) or column.dtype.kind != "M":
        column = column.astype(object)
    return to_datetime(column, errors, utc=True, format="ISO8601").dt.tz_localize(None)


def has_zone(column: Series, name: str, in_training: bool | None = None) -> bool | None:
    """Tell whether a column's times have a zone. Those in UTC read alike either way: None."""
    zoned: bool | None = False
    if column.hasnans or not is_datetime64_dtype(column):
        present = column.dropna()[: 1 if column.dtype.kind == "M" else None]
        offsets = present.astype(str).str.extract(ZONE)[0].dropna()
        if 0 < len(offsets) < len(present):
            raise ValueError(f"X's {name} mixes times with a zone and without. Give them all one.")
        if len(offsets) == len(present):
            zoned = bool(offsets.str.contains("[1-9]").any()) or None
    if {zoned, in_training} == {True, False}:
        raise ValueError(
            f"X's {name} holds times {'with' if zoned else 'without'} a zone, unlike in training. "
            "Use dt.tz_localize to give them one, or to take it away."
        )
    return zoned


def to_numbers(column: Series, kind: Kind, name: str) -> Array:
    """Return cells as float64. Times are seconds since 1970, in UTC if they have a zone."""
    if column.dtype.kind == "c":
        raise ValueError(f"X's {name} holds {column.dtype}. Convert it to real numbers.")
    expected = f"X's {name} should hold {'date' if kind == 'time' else kind}s"
    if column.dtype.kind in "iuf":
        if kind != "number" and column.notna().any():
            raise ValueError(f"{expected}, as it did in training, not numbers.")
        return column.to_numpy(float, na_value=np.nan)
    try:
        if kind == "time":
            moments = _parsed(column).to_numpy("datetime64[us]")
            return (moments - np.datetime64(0, "s")) / np.timedelta64(1, "s")
        if kind == "duration":
            if column.dtype.kind != "m":
                column = column.astype(object).map(str, na_action="ignore")
            return to_timedelta(column.astype(object)).dt.total_seconds().to_numpy()
        return column.astype(object).where(column.notna(), np.nan).astype(float).to_numpy()
    except (ValueError, TypeError) as error:
        raised = type(error) if kind == "number" else ValueError
        raise raised(f"{expected}: {str(error).splitlines()[0]}.") from None


def to_times(seconds: Array, zone: object) -> Series:
    """Undo `to_numbers` for times, in a zone or in none."""
    ticks = (1e6 * seconds).round().clip(-9e18, 9e18)  # what 64 bits hold
    return Series(to_datetime(ticks, unit="us", utc=True)).dt.tz_convert(zone)


def levels_of(column: Series) -> list[Level]:
    """Return a column's categories. One that is neither text nor a number is known by its text."""
    levels = column.astype("category").cat.categories.tolist()
    return [level if isinstance(level, Level) else str(level) for level in levels]


def _spelling(value: object) -> object:
    """Return what a code has in common as text, as an integer and as a float."""
    text = str(value)
    return Decimal(text) if re.fullmatch(r"[+-]?\d+(\.\d*)?", text) else text


class LevelCodes:
    """Finds each value's position among some levels: exactly, or else if only one is spelled alike.

    Each of the `spellings` drops some differences. By default, a value may be text or a number.
    """

    def __init__(
        self,
        levels: Sequence[object],
        spellings: Sequence[Callable[[object], object]] = (_spelling,),
    ) -> None:
        self.spellings = spellings
        self.exact = {level: code for code, level in enumerate(levels)}

    @functools.cached_property
    def _alike(self) -> dict[object, int | None]:
        codes: dict[object, int | None] = {}
        for spell, (level, code) in itertools.product(self.spellings, self.exact.items()):
            key = spell, spell(level)
            codes[key] = None if key in codes else code  # "1" or "01", it is neither
        return codes

    def find(self, value: object) -> int | None:
        """Return a value's position, or None if it is no level."""
        code = self.exact.get(value)
        for spell in self.spellings:
            code = self._alike.get((spell, spell(value))) if code is None else code
        return code
