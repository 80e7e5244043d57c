"""What a fit's columns are like, over the rows of every rank, labelled or not."""

import functools
from collections import Counter
from dataclasses import dataclass

import numpy as np

from dbn._data.rows import spread_over
from dbn._data.summary import Summary, merge_summaries, summarise
from dbn._data.table import Table
from dbn._engine.ranks import Ranks

SAMPLE_ROWS = 2000


@dataclass
class Profile:
    """Each statistic is found when first asked for, so every rank must ask in the same order."""

    table: Table
    unlabelled: Table | None
    rows: np.ndarray  # those of `table` that count; a row may repeat
    ranks: Ranks
    allow_nan: bool

    def _parts(self) -> list[tuple[Table, np.ndarray]]:
        parts = [(self.table, self.rows)]
        if self.unlabelled is not None:
            parts.append((self.unlabelled, np.arange(self.unlabelled.n_rows)))
        return parts

    @functools.cached_property
    def summary(self) -> Summary:
        """Each column's extremes, moments and counts."""
        own = [summarise(table, self.allow_nan, rows) for table, rows in self._parts()]
        return merge_summaries(self.ranks.gather(merge_summaries(own)))

    @functools.cached_property
    def sample(self) -> np.ndarray:
        """Some rows, for statistics that need sorting."""
        return self.sample_of(SAMPLE_ROWS)

    def sample_of(self, most_rows: int) -> np.ndarray:
        """Return some rows of each part and rank, fewer if they are wide: (n, n_columns)."""
        count = max(50, min(most_rows, 2**22 // self.table.n_columns))
        own = np.vstack([table.dense(spread_over(rows, count)) for table, rows in self._parts()])
        return np.vstack(self.ranks.gather(own))

    def count_values(self, column: int) -> dict[float, int]:
        """Count the values of a categorical column."""
        cells = np.concatenate([table.column(column)[rows] for table, rows in self._parts()])
        values, counts = np.unique(cells[~np.isnan(cells)], return_counts=True)
        own = Counter(dict(zip(values.tolist(), counts.tolist(), strict=True)))
        return sum(self.ranks.gather(own), Counter())
