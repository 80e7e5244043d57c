"""What a fit's columns are like, over the rows of every rank, labelled or not."""

import itertools
import warnings
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

import dbncore
from dbn._backend import MIN_WIDE_COLUMNS, Ranks, statistics
from dbn._types import Array

from .columns import Level
from .rows import subsample
from .table import Table


class Summary(NamedTuple):
    """One entry a column, over the cells that are not NaN."""

    n_rows: int
    present: Array
    minimum: Array
    maximum: Array
    mean: Array
    variance: Array
    zeros: Array
    ones: Array  # cells that are 1 or -1
    binary: Array  # whether it holds only 0 and 1
    std: Array  # 1 if it is constant up to rounding

    def of(self, columns: Array) -> "Summary":
        """Return the summary of some columns."""
        return Summary(self.n_rows, *(each[columns] for each in self[1:]))

    def reaches_outside(self, low: Array, high: Array) -> Array:
        """Mark the columns that have a cell outside their own range."""
        return (self.minimum < low) | (self.maximum > high)


def summarise(
    parts: Iterable[tuple[Table, Array | None]], allow_nan: bool, ranks: Ranks | None = None
) -> Summary:
    """Summarise some rows of some tables as one, and refuse values that no model can take."""
    scans = [_scan(table, allow_nan, rows) for table, rows in parts]
    everyones = itertools.chain(*ranks.gather(scans)) if ranks else scans
    return Summary(*statistics.summary(list(everyones)))


def _scan(table: Table, allow_nan: bool, rows: Array | None) -> tuple[int, Array]:
    """Count the rows, and return the core's totals (model/source.h): first come the extremes."""
    n_rows = table.n_rows if rows is None else len(rows)
    totals = dbncore.core.summarise(table.values, rows)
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


SAMPLE_ROWS = 2000
MIN_ZEROS, COMPARED_ROWS = 0.95, 200


@dataclass
class Profile:
    """Each statistic is found when first asked for, so every rank must ask in the same order."""

    table: Table
    unlabelled: Table | None
    rows: Array  # those of `table` that count; a row may repeat
    ranks: Ranks
    allow_nan: bool
    categories: list[Level] | None = None  # of every column, if they were declared

    def _parts(self) -> list[tuple[Table, Array]]:
        parts = [(self.table, self.rows)]
        if self.unlabelled is not None:
            parts.append((self.unlabelled, np.arange(self.unlabelled.n_rows)))
        return parts

    @cached_property
    def summary(self) -> Summary:
        """Each column's extremes, moments and counts."""
        return summarise(self._parts(), self.allow_nan, self.ranks)

    @cached_property
    def labelled(self) -> "Profile":
        """That of the labelled rows alone."""
        return replace(self, unlabelled=None)

    @cached_property
    def has_missing(self) -> bool:
        """Whether any cell is empty."""
        return bool(self.summary.present.min() < self.summary.n_rows)

    @cached_property
    def is_wide_and_sparse(self) -> bool:
        """Whether the table is like a text vectoriser's."""
        summary, is_wide = self.summary, self.table.n_columns >= MIN_WIDE_COLUMNS
        is_sparse = all(self.ranks.gather(sparse.issparse(self.table.values)))
        return bool(is_wide and is_sparse and summary.zeros.mean() > MIN_ZEROS * summary.n_rows)

    @cached_property
    def sample(self) -> Array:
        """Some rows, for statistics that need sorting."""
        return self.sample_of(SAMPLE_ROWS)

    def sample_of(self, max_rows: int) -> Array:
        """Return some rows of each part and rank, fewer if they are wide: (n, n_columns)."""
        return self.ranks.stack(np.vstack(self._samples(max_rows)))

    def _samples(self, max_rows: int) -> list[Array]:
        count = max(50, min(max_rows, 2**22 // self.table.n_columns))
        return [table.dense(subsample(rows, count)) for table, rows in self._parts()]

    def warn_of_unlike_parts(self) -> None:
        """Point out a column whose labelled and unlabelled cells lie in different ranges."""
        if self.unlabelled is None:
            return
        unlike = statistics.lie_apart(*self._samples(COMPARED_ROWS))
        unlike[[*self.table.levels, *self.table.times]] = False
        if unlike.any():
            column = self.table.describe(unlike.argmax())
            warnings.warn(
                f"X and X_unlabeled lie in different ranges in {column}. "
                "Are they scaled the same way? A Pipeline transforms only X.",
                stacklevel=2,
            )

    def count_values(self, column: int) -> Counter[float]:
        """Count the values of a categorical column."""
        cells = np.concatenate([table.column(column)[rows] for table, rows in self._parts()])
        values, counts = np.unique(cells[~np.isnan(cells)], return_counts=True)
        own = Counter(dict(zip(values.tolist(), counts.tolist(), strict=True)))
        return sum(self.ranks.gather(own), Counter())
