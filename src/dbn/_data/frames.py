"""Puts a model's values back into the user's data frame."""

from typing import TYPE_CHECKING

import numpy as np

from dbn._data.table import TIMES, Level, Levels

if TYPE_CHECKING:
    import pandas as pd


def _cells_like(column: "pd.Series", values: np.ndarray, levels: list[Level] | None) -> np.ndarray:
    """Return numbers, or the levels that they code, as cells that fit a column."""
    import pandas as pd

    kind = pd.api.types.infer_dtype(column)
    if levels is not None:
        # A level that is neither text nor a number, such as an interval, is known by its text.
        known = column.cat.categories if kind == "categorical" else []
        originals = {str(category): category for category in known}
        cells = [originals.get(str(level), level) for level in levels]
        return np.asarray(np.array([*cells, None], object)[values.astype(int)])
    if column.dtype.kind == "M" or kind in TIMES:
        moments = pd.Series(pd.to_datetime((1e6 * values).round(), unit="us", utc=True))
        zone = getattr(column.dtype, "tz", None)
        moments = moments.dt.tz_convert(zone) if zone else moments.dt.tz_localize(None)
        return np.asarray(moments.dt.date if kind == "date" else moments.dt.floor("s"), object)
    if column.dtype.kind == "m":
        return np.asarray(pd.Series(pd.to_timedelta(values.round(), unit="s")), object)
    if kind == "boolean":
        return values > 0.5
    if kind == "integer":
        limits = np.iinfo(getattr(column.dtype, "numpy_dtype", np.int64))
        return np.asarray(np.clip(values.round(), limits.min, limits.max).astype(limits.dtype))
    return values.astype(np.float32) if column.dtype == np.float32 else values


def with_gaps_filled(frame: "pd.DataFrame", values: np.ndarray, levels: Levels) -> "pd.DataFrame":
    """Return a copy whose empty cells come from `values`, in each column's own dtype."""
    import pandas as pd

    result = frame.copy()
    for index in np.flatnonzero(frame.isna().any()).tolist():
        column = frame.iloc[:, index].copy()
        gaps = column.isna().to_numpy()
        cells = _cells_like(column, values[gaps, index], levels.get(index))
        if isinstance(column.dtype, pd.CategoricalDtype):
            column = column.cat.add_categories(pd.Index(cells).difference(column.cat.categories))
        elif gaps.all() and index in levels:
            column = column.astype(object)  # an empty column's dtype was a guess
        column.iloc[gaps] = cells
        result.isetitem(index, column)
    return result
