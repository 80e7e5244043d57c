"""One call's training data, read and checked."""

import hashlib
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy import sparse

from dbn._data.encoding import Encoding
from dbn._data.level_means import level_means
from dbn._data.profile import Profile
from dbn._data.rows import LEAST_BYTES_ON_DISK, spread_over
from dbn._data.targets import Supervision
from dbn._engine.job import Data
from dbn._engine.ranks import Ranks

STREAM_ROWS = 10_000


class Fold(NamedTuple):
    """The rows of one member of an ensemble."""

    training: np.ndarray
    held_out: np.ndarray


@dataclass(frozen=True)
class Dataset:
    """One rank's rows. Each set of rows is an array of their numbers, in which some may repeat."""

    profile: Profile
    supervision: Supervision
    training: np.ndarray
    validation: np.ndarray | None
    streaming: bool  # this is one chunk of partial_fit
    given_validation: "Dataset | None" = None  # X_val and y_val
    _cells: list[np.ndarray] = field(default_factory=list)  # with lookups, once they are made

    @property
    def ranks(self) -> Ranks:
        """The processes that share the fit."""
        return self.profile.ranks

    @property
    def rows(self) -> np.ndarray:
        """The rows for training and for validation together."""
        return self.profile.rows

    def data(self, encoding: Encoding) -> Data:
        """Return the rows as the core takes them."""
        unlabelled, given = self.profile.unlabelled, self.supervision
        if not self._cells:
            self._cells.append(self._training_cells(encoding))
        return Data(
            self._cells[0],
            encoding.recipe,
            None if unlabelled is None else encoding.cells(unlabelled),
            given.size,
            given.labels,
            given.targets,
            given.weights,
        )

    def _training_cells(self, encoding: Encoding) -> np.ndarray:
        """Return the cells, with level means that leave out each row's own target."""
        cells, table = encoding.cells(self.profile.table), self.profile.table
        if encoding.lookups and not self.streaming and len(self.training):
            means = [level_means(c, self.profile, self.supervision)[1] for c in encoding.lookups]
            cells[self.rows, table.n_columns :] = np.hstack(means)
        return cells

    @property
    def held_out(self) -> "tuple[Dataset, np.ndarray] | None":
        """The rows that one network does not train on, if any, and the dataset that has them."""
        if self.given_validation:
            return self.given_validation, self.given_validation.rows
        return None if self.validation is None else (self, self.validation)

    @property
    def has_unlabelled(self) -> bool:
        """Whether any rank was given unlabelled rows."""
        return any(self.ranks.gather(self.profile.unlabelled is not None))

    def with_unlabelled(self, rows: np.ndarray) -> np.ndarray:
        """Append the numbers of the unlabelled rows."""
        table, unlabelled = self.profile.table, self.profile.unlabelled
        if unlabelled is None:
            return rows
        return np.concatenate([rows, table.n_rows + np.arange(unlabelled.n_rows)])

    def total(self, rows: np.ndarray) -> int:
        """Count these rows and their counterparts on the other ranks."""
        return sum(self.ranks.gather(len(rows)))

    def expected(self, rows: np.ndarray) -> int:
        """Return the size to choose defaults for. A chunk's says nothing about its stream's."""
        return STREAM_ROWS if self.streaming else self.total(rows)

    @property
    def on_disk(self) -> bool:
        """Whether the rows are too many to be sure that they are in memory."""
        values = self.profile.table.values
        return not sparse.issparse(values) and values.nbytes >= LEAST_BYTES_ON_DISK

    def fingerprint(self) -> str:
        """Digest the data, so that a resumed fit can tell that it is the same."""
        digest, given = hashlib.sha256(), self.supervision
        some_rows = self.profile.table.dense(spread_over(self.rows, 16))
        supervision = given.weights, given.labels, given.targets, given.size or None
        for part in (*self.profile.summary, *supervision, some_rows):
            if part is not None:
                digest.update(np.ascontiguousarray(part).data)
        if self.given_validation:
            digest.update(self.given_validation.fingerprint().encode())
        return hashlib.sha256("".join(self.ranks.gather(digest.hexdigest())).encode()).hexdigest()
