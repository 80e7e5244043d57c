"""Column statistics, from one pass of the core over a table."""

import itertools
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

import dbncore
from dbn._backend import Ranks
from dbncore import statistics

from .table import Table

CELLS_IN_A_CALL = 2**26  # so that Ctrl-C is heard on a table of any size


class Summary(NamedTuple):
    """One entry a column, over the cells that are not NaN."""

    n_rows: int
    present: np.ndarray
    minimum: np.ndarray
    maximum: np.ndarray
    mean: np.ndarray
    variance: np.ndarray
    zeros: np.ndarray
    ones: np.ndarray  # cells that are 1 or -1
    binary: np.ndarray  # whether it holds only 0 and 1
    std: np.ndarray  # 1 if it is constant up to rounding

    def of(self, columns: np.ndarray) -> "Summary":
        """Return the summary of some columns."""
        return Summary(self.n_rows, *(each[columns] for each in self[1:]))

    def reaches_outside(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """Mark the columns that have a cell outside their own range."""
        return (self.minimum < low) | (self.maximum > high)


def summarise(
    parts: Iterable[tuple[Table, np.ndarray | None]], allow_nan: bool, ranks: Ranks | None = None
) -> Summary:
    """Summarise some rows of some tables as one, and refuse values that no model can take."""
    scans = [_scan(table, allow_nan, rows) for table, rows in parts]
    everyones = itertools.chain(*ranks.gather(scans)) if ranks else scans
    return Summary(*statistics.summary(list(everyones)))


def _scan(table: Table, allow_nan: bool, rows: np.ndarray | None) -> tuple[int, np.ndarray]:
    """Count the rows, and return the core's totals (model/source.h): first come the extremes."""
    n_rows, n_columns = table.n_rows if rows is None else len(rows), table.n_columns
    totals = dbncore.core.zeros(16 * n_columns).view(float).reshape(8, -1)  # aligned
    totals[0], totals[1] = np.inf, -np.inf
    step = CELLS_IN_A_CALL // n_columns + 1
    for begin in range(0, n_rows, step):
        dbncore.core.summarise(table.values, rows, begin, min(begin + step, n_rows), totals)
    too_large = np.maximum(-totals[0], totals[1]) > 1e150  # its square would overflow
    if too_large.any():
        raise ValueError(
            "X contains infinity or a value too large, "
            f"in {table.describe(too_large.argmax())}. "
            "Remove or replace it."
        )
    if not allow_nan and totals[5].min() < n_rows:
        raise ValueError(
            f"X contains NaN in {table.describe(totals[5].argmin())}. Fill it in, "
            "or use missing='auto' to treat it as unknown."
        )
    return n_rows, totals
