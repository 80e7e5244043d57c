"""One call's training data, read, checked and summarised."""

import functools
import hashlib
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from dbn._data.choose import Counts
from dbn._data.summary import Summary, merge_summaries, summarise
from dbn._data.table import Table
from dbn._engine.job import Data
from dbn._training.ranks import Ranks

SAMPLE_ROWS = 2000
STREAM_ROWS = 10_000
LEAST_BYTES_ON_DISK = 2**30  # an array this large is probably a memmap, and worth reading in blocks


def spread_over(rows: np.ndarray, count: int = SAMPLE_ROWS) -> np.ndarray:
    """Pick up to `count` of the rows, the same ones each time."""
    if len(rows) <= count:
        return rows
    return rows[np.sort(np.random.default_rng(0).choice(len(rows), count, replace=False))]


@dataclass
class Task:
    """One rank's rows. Properties that describe the data describe all ranks' together."""

    table: Table
    unlabelled: Table | None
    rows: np.ndarray  # labelled, in `table`; a row may repeat
    ranks: Ranks
    allow_nan: bool
    streaming: bool
    supervision: dict[str, Any]  # the fields of `Data` that hold targets and weights

    def data(self, recipe: Any) -> Data:
        """Return the rows as the core takes them."""
        extra = None if self.unlabelled is None else self.unlabelled.values
        return Data(self.table.values, recipe, extra, **self.supervision)

    def with_unlabelled(self, rows: np.ndarray) -> np.ndarray:
        """Append the numbers of the unlabelled rows."""
        if self.unlabelled is None:
            return rows
        return np.concatenate(
            [rows, self.table.values.shape[0] + np.arange(self.unlabelled.values.shape[0])]
        )

    def total(self, rows: np.ndarray) -> int:
        """Count these rows and their counterparts on the other ranks."""
        return sum(self.ranks.gather(len(rows)))

    def expected(self, rows: np.ndarray) -> int:
        """Return the size to choose defaults for. A chunk's says nothing about its stream's."""
        return STREAM_ROWS if self.streaming else self.total(rows)

    @property
    def on_disk(self) -> bool:
        """Whether the rows are too many to be sure that they are in memory."""
        return (
            not sparse.issparse(self.table.values)
            and self.table.values.nbytes >= LEAST_BYTES_ON_DISK
        )

    def _parts(self) -> list[tuple[Table, np.ndarray]]:
        if self.unlabelled is None:
            return [(self.table, self.rows)]
        return [
            (self.table, self.rows),
            (self.unlabelled, np.arange(self.unlabelled.values.shape[0])),
        ]

    @functools.cached_property
    def summary(self) -> Summary:
        """Column statistics."""
        own = merge_summaries(
            [summarise(table, self.allow_nan, rows) for table, rows in self._parts()]
        )
        return merge_summaries(self.ranks.gather(own))

    @functools.cached_property
    def sample(self) -> np.ndarray:
        """Some rows, for statistics that need sorting."""
        return self.sample_of(SAMPLE_ROWS)

    def sample_of(self, most_rows: int) -> np.ndarray:
        """Return some rows of each rank, labelled and unlabelled, and fewer of a wide table."""
        count = max(50, min(most_rows, 2**22 // self.table.values.shape[1]))
        own = np.vstack([table.dense(spread_over(rows, count)) for table, rows in self._parts()])
        return np.vstack(self.ranks.gather(own))

    def count_values(self, column: int) -> Counts:
        """Count the values of a categorical column."""
        cells = np.concatenate(
            [table.dense((slice(None), [column]))[rows, 0] for table, rows in self._parts()]
        )
        values, counts = np.unique(cells[~np.isnan(cells)], return_counts=True)
        own = Counter(dict(zip(values.tolist(), counts.tolist(), strict=True)))
        return sum(self.ranks.gather(own), Counter())

    def fingerprint(self) -> str:
        """Digest the data, so that a resumed fit can tell that it is the same."""
        digest = hashlib.sha256()
        for part in (
            *self.summary,
            *(value for value in self.supervision.values() if value is not None),
        ):
            digest.update(np.ascontiguousarray(part).data)
        digest.update(self.table.dense(spread_over(self.rows, 16)).data)
        return hashlib.sha256("".join(self.ranks.gather(digest.hexdigest())).encode()).hexdigest()
