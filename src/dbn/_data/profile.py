"""What a fit's columns are like, over the rows of every rank, labelled or not."""

import functools
import warnings
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from dbn._backend import MIN_WIDE_COLUMNS, Ranks
from dbncore import statistics

from .columns import Level
from .rows import subsample
from .summary import Summary, summarise
from .table import Table

SAMPLE_ROWS = 2000
MIN_ZEROS, COMPARED_ROWS = 0.95, 200


@dataclass
class Profile:
    """Each statistic is found when first asked for, so every rank must ask in the same order."""

    table: Table
    unlabelled: Table | None
    rows: np.ndarray  # those of `table` that count; a row may repeat
    ranks: Ranks
    allow_nan: bool
    categories: list[Level] | None = None  # of every column, if they were declared

    def _parts(self) -> list[tuple[Table, np.ndarray]]:
        parts = [(self.table, self.rows)]
        if self.unlabelled is not None:
            parts.append((self.unlabelled, np.arange(self.unlabelled.n_rows)))
        return parts

    @functools.cached_property
    def summary(self) -> Summary:
        """Each column's extremes, moments and counts."""
        return summarise(self._parts(), self.allow_nan, self.ranks)

    @functools.cached_property
    def labelled(self) -> "Profile":
        """That of the labelled rows alone."""
        return replace(self, unlabelled=None)

    @functools.cached_property
    def has_missing(self) -> bool:
        """Whether any cell is empty."""
        return bool(self.summary.present.min() < self.summary.n_rows)

    @functools.cached_property
    def is_wide_and_sparse(self) -> bool:
        """Whether the table is like a text vectoriser's."""
        summary, is_wide = self.summary, self.table.n_columns >= MIN_WIDE_COLUMNS
        is_sparse = all(self.ranks.gather(sparse.issparse(self.table.values)))
        return bool(is_wide and is_sparse and summary.zeros.mean() > MIN_ZEROS * summary.n_rows)

    @functools.cached_property
    def sample(self) -> np.ndarray:
        """Some rows, for statistics that need sorting."""
        return self.sample_of(SAMPLE_ROWS)

    def sample_of(self, max_rows: int) -> np.ndarray:
        """Return some rows of each part and rank, fewer if they are wide: (n, n_columns)."""
        return self.ranks.stack(np.vstack(self._samples(max_rows)))

    def _samples(self, max_rows: int) -> list[np.ndarray]:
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
