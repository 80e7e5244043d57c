"""A table's columns as float64 cells with NaN in the gaps, and back in their own dtypes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from sklearn.utils.validation import check_array

from dbn._types import ArrayLike

if TYPE_CHECKING:
    import pandas as pd

UNSEEN = -1
NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal", "empty")


def as_frame(X: ArrayLike) -> "pd.DataFrame":
    """Return any dense table as a pandas DataFrame."""
    import pandas as pd

    if hasattr(X, "to_pandas"):
        X = X.to_pandas()
    if isinstance(X, pd.DataFrame):
        if 0 in X.shape:
            raise ValueError(f"X has shape {X.shape}; it needs at least one row and one column.")
        return X
    if isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(np.float64), np.nan)
    if isinstance(X, list | tuple) and np.asarray(X).dtype.kind == "U":
        X = np.array(X, object)  # which keeps its numbers from becoming text
    values = check_array(X, dtype=None, ensure_all_finite=False, input_name="X")
    return pd.DataFrame(values, dtype=object if values.dtype.kind in "OUS" else None)


@dataclass
class Column:
    """A column of levels, whose cells are their positions, or of numbers, dates or durations.

    Dates, durations and integers too long for a float are counted in steps from the least.
    """

    known: "pd.Series"  # in the column's dtype: its levels, or else its least value
    has_levels: bool
    step: int = 0  # in the dtype's own ticks; 0 if cells are the numbers themselves

    @classmethod
    def of(cls, cells: "pd.Series") -> "Column":
        """Find out what a column holds."""
        import pandas as pd

        present = cells.dropna().reset_index(drop=True)
        kind = present.infer_objects().dtype.kind
        if kind == "c":
            raise ValueError(f"X's column {cells.name!r} is complex. Split it into real columns.")
        if kind not in "mM" and pd.api.types.infer_dtype(present) not in NUMBERS:
            try:
                levels = present.drop_duplicates()
                order = np.argsort(pd.factorize(levels, sort=True)[0])
            except TypeError as error:
                raise TypeError(
                    f"In X's column {cells.name!r}, each argument must be a string, a date or a "
                    f"number ({error})."
                ) from None
            return cls(levels.iloc[order].reset_index(drop=True), True)
        if present.empty:
            return cls(present, False)
        least = present.iloc[[present.argmin()]].reset_index(drop=True)
        if kind in "mM":
            spans = present.infer_objects() - least[0]
            ticks = spans.to_numpy("m8[us]" if _is_long(spans) else "m8[ns]").astype(np.int64)
            step = int(np.gcd.reduce(ticks)) * (1000 if _is_long(spans) else 1)
            return cls(least, False, step or 10**9)
        is_long = kind in "iu" and max(-int(least[0]), int(present.max())) > 2**53
        return cls(least, False, int(is_long))

    @property
    def _is_time(self) -> bool:
        return self.known.infer_objects().dtype.kind in "mM"

    def read(self, cells: "pd.Series") -> np.ndarray:
        """Return the cells as numbers. A new level is UNSEEN."""
        if self.has_levels:
            places, found = cells.factorize()
            number = {level: place for place, level in enumerate(self.known.tolist())}
            codes = [number.get(level, UNSEEN) for level in found.tolist()]
            return np.asarray(np.array([*codes, np.nan], float)[places])
        values, present = np.full(len(cells), np.nan), cells.notna().to_numpy()
        if not present.any():
            return values
        try:
            values[present] = self._numbers(cells[present].infer_objects())
        except (TypeError, ValueError) as error:
            held = "dates or durations" if self._is_time else "numbers"
            raise ValueError(f"X's column {cells.name!r} should hold {held}: {error}.") from None
        if not np.abs(values[present]).max() < 1e150:
            raise ValueError(
                f"X's column {cells.name!r} holds infinity or a value too large to square. "
                "Correct it, or make it NaN."
            )
        return values

    def _numbers(self, cells: "pd.Series") -> np.ndarray:
        if self._is_time:
            if cells.dtype.kind not in "mMiuf":  # such as dates written as text
                cells = cells.astype(self.known.infer_objects().dtype)
            return np.asarray((cells - self.known[0]) / _duration(self.step), float)
        if cells.dtype.kind in "mMc":
            raise TypeError(f"it holds {cells.dtype}")
        if self.step:
            return np.asarray(cells.astype(object) - int(self.known[0]), float)
        return np.asarray(cells, float)

    def write(self, values: np.ndarray, dtype: object = None) -> "pd.Series":
        """Return cells for these numbers, in the column's own dtype or in another."""
        import pandas as pd

        dtype, gaps = self.known.dtype if dtype is None else dtype, np.isnan(values)
        if self.has_levels or gaps.all():
            places = np.where(gaps, -1, values).astype(int)
            return self.known.reindex(places).reset_index(drop=True).astype(dtype)
        if self._is_time:
            steps = pd.Series(values.round())
            whole = steps.fillna(0).to_numpy(np.int64) * _duration(self.step).to_numpy()
            return (self.known[0] + pd.Series(whole)).mask(gaps).astype(dtype)
        if self.step:
            cells = [None if v != v else int(self.known[0]) + round(v) for v in values.tolist()]
            return pd.Series(cells, dtype=object).astype(dtype)
        if pd.api.types.is_integer_dtype(dtype):
            limits = np.iinfo(np.dtype(getattr(dtype, "numpy_dtype", str(dtype))))
            values = values.round().clip(limits.min, limits.max)
        return pd.Series(values).astype(dtype)


def _is_long(spans: "pd.Series") -> bool:
    """Tell whether nanoseconds could not count these durations."""
    return bool(spans.max().days > 100_000)


def _duration(nanoseconds: int) -> "pd.Timedelta":
    import pandas as pd

    unit, size = ("ns", 1) if nanoseconds % 1000 else ("us", 1000)
    return pd.Timedelta(np.timedelta64(nanoseconds // size, unit))  # type: ignore[call-overload]


@dataclass
class Schema:
    """The columns of the table that a model was fitted on."""

    columns: list[Column]
    labels: list[object]
    array_dtype: str | None  # if it was no data frame

    @classmethod
    def of(cls, X: ArrayLike) -> "Schema":
        """Describe a table."""
        frame = as_frame(X)
        columns = [Column.of(cells) for _, cells in frame.items()]
        dtype = None if hasattr(X, "columns") else frame.iloc[:0].to_numpy().dtype.str
        return cls(columns, frame.columns.tolist(), dtype)

    @property
    def has_levels(self) -> np.ndarray:
        """Mark the columns of levels."""
        return np.array([column.has_levels for column in self.columns])

    def read(self, frame: "pd.DataFrame") -> np.ndarray:
        """Return the cells of a frame with these columns: (n_rows, n_columns)."""
        pairs = zip(self.columns, frame.items(), strict=True)
        return np.column_stack([column.read(cells) for column, (_, cells) in pairs])

    def read_some(self, X: ArrayLike, setting: str) -> np.ndarray:
        """Read a dict of cells, a frame of some columns or an array of all. The rest is NaN."""
        import pandas as pd

        if isinstance(X, Mapping | pd.Series):
            if any(
                (not pd.api.types.is_scalar(v) and not isinstance(v, pd.Interval)) or pd.isna(v)
                for _, v in X.items()
            ):
                raise ValueError(
                    f"A dict as {setting} needs one value for each column that it names. For "
                    "several rows, or free cells, give a DataFrame."
                )
            frame = pd.DataFrame({label: [value] for label, value in X.items()}, index=[0])
        else:
            frame = as_frame(X if hasattr(X, "columns") or np.ndim(X) == 2 else [X])
            if not hasattr(X, "columns") and frame.shape[1] != len(self.labels):
                raise ValueError(
                    f"{setting} has {frame.shape[1]} columns, but the table has {len(self.labels)}."
                )
            if not hasattr(X, "columns") or frame.columns.tolist() == self.labels:
                return self.read(frame.set_axis(pd.Index(self.labels), axis=1))
        values = np.full((len(frame), len(self.labels)), np.nan)
        for label, cells in frame.items():
            if self.labels.count(label) != 1:
                raise ValueError(
                    f"{setting} refers to column {label!r}, and the table has "
                    f"{self.labels.count(label) or 'none'} of that name."
                )
            index = self.labels.index(label)
            values[:, index] = self.columns[index].read(cells)
        return values

    def write(self, values: np.ndarray) -> ArrayLike:
        """Return a table like the one described."""
        import pandas as pd

        parts = [column.write(cells) for column, cells in zip(self.columns, values.T, strict=True)]
        frame = pd.concat(parts, axis=1).set_axis(pd.Index(self.labels), axis=1)
        return frame if self.array_dtype is None else frame.to_numpy(self.array_dtype)

    def fill(self, frame: "pd.DataFrame", values: np.ndarray) -> "pd.DataFrame":
        """Return a copy whose gaps come from `values`. Its dtypes stay, if they can hold those."""
        import pandas as pd

        result = frame.copy()
        for index in np.flatnonzero(frame.isna().any()).tolist():
            column, cells = self.columns[index], frame.iloc[:, index].copy()
            gaps = cells.isna().to_numpy()
            if gaps.all() and (column.has_levels or column.step):  # so its dtype was a guess
                result.isetitem(index, column.write(values[:, index]).set_axis(frame.index))
                continue
            if isinstance(cells.dtype, pd.CategoricalDtype):
                new = column.write(values[gaps, index], object)
                extra = [level for level in new.unique() if level not in cells.cat.categories]
                cells = cells.cat.add_categories(extra) if extra else cells
            else:
                new = column.write(values[gaps, index], cells.dtype)
            cells.iloc[gaps] = new.array
            result.isetitem(index, cells)
        return result
