"""One call's training data, read and checked."""

import hashlib
import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from dbn._backend import Data, Ranks, outputs, seeded, statistics
from dbn._types import Array, Generator

from .encoding import Encoding
from .profile import Profile
from .rows import MIN_BYTES_ON_DISK, subsample
from .targets import Supervision, target_encoding

STREAM_ROWS = 10_000
N_DIGESTED = 8  # of a summary's fields. Checkpoints hold the digest, so this must stay.
MAX_HELD_UNITS = 2**23  # of all the rows together, where they are encoded at once


class Fold(NamedTuple):
    """One split of the rows."""

    training: Array
    held_out: Array


@dataclass(frozen=True)
class Dataset:
    """One rank's rows. Each set of rows is an array of their numbers, in which some may repeat."""

    profile: Profile
    supervision: Supervision
    training: Array
    validation: Array | None
    streaming: bool  # this is one chunk of partial_fit
    given_validation: "Dataset | None" = None  # X_val and y_val
    _data: list[Data] = field(default_factory=list)  # once it is made

    @property
    def ranks(self) -> Ranks:
        """The processes that share the fit."""
        return self.profile.ranks

    @property
    def rows(self) -> Array:
        """The rows for training and for validation together."""
        return self.profile.rows

    @property
    def n_rows(self) -> int:
        """How many of those all the ranks have."""
        return self.total(self.rows)

    @property
    def n_expected(self) -> int:
        """How many of those to choose defaults for."""
        return self.expected(self.rows)

    def data(self, encoding: Encoding) -> Data:
        """Return the rows as the core takes them."""
        if not self._data:
            self._hold(self._cells(encoding), encoding)
        return self._data[0]

    def _hold(self, cells: Array, encoding: Encoding) -> "Dataset":
        """Keep the rows. Where columns turn into many units, a small table is encoded only once."""
        unlabelled, given = self.profile.unlabelled, self.supervision
        rows = Data(cells, encoding.arrays, unlabelled and encoding.cells(unlabelled))
        is_small = rows.n_rows * encoding.n_units <= MAX_HELD_UNITS and not unlabelled
        if is_small and encoding.arrays.column is not None and not sparse.issparse(cells):
            rows = Data(outputs(rows, []))
        self._data.append(Data(*rows[:3], given.size, given.labels, given.targets, given.weights))
        return self

    def _cells(self, encoding: Encoding) -> Array:
        """Return the cells, with level means that leave out each row's own target."""
        cells, table = encoding.cells(self.profile.table), self.profile.table
        if encoding.target_means and not self.streaming and len(self.training):
            means = [
                target_encoding(c, self.profile, self.supervision)[1] for c in encoding.target_means
            ]
            cells[self.rows, table.n_columns :] = np.hstack(means)
        return cells

    @property
    def for_validation(self) -> "Dataset":
        """The dataset that has the held-out rows."""
        return self.given_validation or self

    @property
    def held_out(self) -> Array | None:
        """The rows of that dataset on which a network does not train, if any."""
        return self.given_validation.rows if self.given_validation else self.validation

    def holding_out(self, fraction: float, seed: int) -> "Dataset":
        """Return these rows with some set aside for validation."""
        rng = seeded(seed, "split")
        training, validation = statistics.hold_out(
            self.rows, self.supervision.labels, fraction, rng
        )
        if not len(validation):
            raise ValueError("early_stopping needs rows to hold out: at least two of some class.")
        return replace(self, training=training, validation=validation)

    def folds(self, count: int, fraction: float, rng: Generator) -> list[Fold]:
        """Return those of so many splits that leave every rank some rows on both sides."""
        splits = statistics.deal_out(self.rows, self.supervision.labels, fraction, count, rng)
        return [Fold(*split) for split in splits if all(self.ranks.gather(all(map(len, split))))]

    def of_rows(self, rows: Array, with_unlabelled: bool = True) -> "Dataset":
        """Return a dataset that knows nothing of the other labelled rows."""
        profile = replace(self.profile if with_unlabelled else self.profile.labelled, rows=rows)
        return Dataset(profile, self.supervision, rows, None, self.streaming)

    def with_labels(self, unlabelled_rows: Array, labels: Array, encoding: Encoding) -> "Dataset":
        """Return a dataset in which copies of some unlabelled rows have these labels."""
        table, given = self.profile.table, self.supervision
        parts = [table.values, (self.profile.unlabelled or table).values[unlabelled_rows]]
        if any(map(sparse.issparse, parts)):
            values = sparse.vstack(list(map(sparse.csr_matrix, parts)))
        else:
            values = np.vstack(parts)
        rows = np.append(self.rows, table.n_rows + np.arange(len(labels)))
        profile = replace(self.profile, table=table._replace(values=values), rows=rows)
        own, weights = np.asarray(given.labels), given.weights
        if weights is not None:  # each new row weighs as much as its class's rows do
            sums = [np.bincount(own[self.rows], w, given.size) for w in (weights[self.rows], None)]
            totals, counts = self.ranks.sum(sums)
            weights = np.append(weights, (totals / counts.clip(1))[labels]).astype(np.float32)
        given = given._replace(labels=np.append(own, labels).astype(np.int32), weights=weights)
        cells = encoding.cells(profile.table)
        if encoding.target_means:  # which only the true labels make
            cells[: table.n_rows] = self._cells(encoding)
        return Dataset(profile, given, rows, None, self.streaming)._hold(cells, encoding)

    @property
    def has_unlabelled(self) -> bool:
        """Whether any rank was given unlabelled rows."""
        return any(self.ranks.gather(self.profile.unlabelled is not None))

    def with_unlabelled(self, rows: Array) -> Array:
        """Append the numbers of the unlabelled rows."""
        if not (unlabelled := self.profile.unlabelled):
            return rows
        return np.append(rows, self.profile.table.n_rows + np.arange(unlabelled.n_rows))

    def total(self, rows: Array) -> int:
        """Count these rows and their counterparts on the other ranks."""
        return sum(self.ranks.gather(len(rows)))

    def stacked(self, own: Array) -> Array:
        """Join this rank's array to those of the other ranks."""
        return self.ranks.stack(own)

    def some(self, rows: Array, count: int) -> Array:
        """Pick this rank's share of up to so many rows."""
        return subsample(rows, math.ceil(count / self.ranks.size))

    def units(self, encoding: Encoding, rows: Array, n_jobs: int = 1) -> Array:
        """Return the visible units of these rows, and of their counterparts on the other ranks."""
        return self.stacked(outputs(self.data(encoding), [], n_jobs, rows=rows))

    def supervision_of(self, rows: Array) -> Supervision:
        """Return what supervises these rows, and their counterparts on the other ranks."""
        return self.supervision.of(rows, self.stacked)

    def relative_weights(self, rows: Array) -> Array:
        """Return the weights of some rows of all ranks, with a mean of 1."""
        weights = self.stacked(self.supervision.weights_of(rows))
        return np.asarray(weights / weights.mean(), np.float32)

    def weighted_means(self, encoding: Encoding) -> Array:
        """Return the units' means, with the rows' weights if those differ."""
        rows = subsample(self.rows, MAX_HELD_UNITS // encoding.n_units + 100)
        if self.supervision.size or np.ptp(weights := self.relative_weights(rows)) == 0:
            return encoding.means
        units = self.units(encoding, rows)
        return np.average(np.where(np.isnan(units), encoding.means, units), axis=0, weights=weights)

    def expected(self, rows: Array) -> int:
        """Return the size to choose defaults for. A chunk's says nothing about its stream's."""
        return STREAM_ROWS if self.streaming else self.total(rows)

    @property
    def on_disk(self) -> bool:
        """Whether the rows are too many to be sure that they are in memory."""
        values = self.profile.table.values
        return not sparse.issparse(values) and values.nbytes >= MIN_BYTES_ON_DISK

    def fingerprint(self) -> str:
        """Digest the data, so that a resumed fit can tell that it is the same."""
        digest, given = hashlib.sha256(), self.supervision
        some_rows = self.profile.table.dense(subsample(self.rows, 16))
        supervision = given.weights, given.labels, given.targets, given.size or None
        for part in (*self.profile.summary[:N_DIGESTED], *supervision, some_rows):
            if part is not None:
                digest.update(np.ascontiguousarray(part).data)
        if self.given_validation:
            digest.update(self.given_validation.fingerprint().encode())
        return hashlib.sha256("".join(self.ranks.gather(digest.hexdigest())).encode()).hexdigest()
