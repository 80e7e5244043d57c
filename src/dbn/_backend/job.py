"""Runs stages that do not learn over some rows."""

from typing import NamedTuple

import numpy as np

import dbncore
from dbn._types import Array, ArrayLike, Jobs, Pair

from .layer import Layer
from .memory import fits_in_memory
from .settings import FreeEnergy
from .stages import BoundStages, Stage, forward, work_in
from .threads import threads_for

LINEAR, INDICATOR, ASINH, PIECEWISE, FOURIER, MISSING, CAPPED = range(7)
FILLED, CAP = 8, 3.5
MIN_WIDE_COLUMNS = dbncore.core.MIN_WIDE_COLUMNS
EVALUATION_BATCH = 96


class EncodingArrays(NamedTuple):
    """How the core turns columns into units: dbn_encoding in model/source.h. Each is (n_units,)."""

    offset: Array
    scale: Array
    column: Array | None = None
    kind: Array | None = None


class Data(NamedTuple):
    """Rows as the core takes them, and whatever supervises them."""

    table: ArrayLike  # (n_rows, n_columns): an array or a CSR matrix, as are unlabelled rows
    encoding: EncodingArrays | None = None  # None if the cells are a layer's units already
    unlabelled: ArrayLike = None  # numbered on from n_rows
    target_size: int = 0
    labels: Array | None = None  # (n_rows,) int32
    targets: Array | None = None  # (n_rows, target_size) float32
    weights: Array | None = None  # (n_rows,) float32

    @classmethod
    def unobserved(cls, n_rows: int, n_units: int) -> "Data":
        """Return rows of NaN, which chains start from their base model."""
        return cls(np.broadcast_to(np.float32("nan"), (n_rows, n_units)))

    @property
    def n_rows(self) -> int:
        """How many labelled rows there are."""
        return self.table.shape[0]

    def with_targets(self, targets: Array) -> "Data":
        """Return these rows with a row of targets for each."""
        return self._replace(
            target_size=targets.shape[1], targets=targets.astype(np.float32, copy=False)
        )


def evaluate(
    data: Data,
    stages: BoundStages,
    n_jobs: Jobs = 1,
    key: int = 0,
    rows: Array | None = None,
    keeps_outputs: bool = True,
) -> Pair:
    """Return what the last stage passes on, in float32, and the sum of the stages' scores."""
    n_rows = data.n_rows if rows is None else len(rows)
    threads = min(n_rows, threads_for(n_rows * work_in(stages), n_jobs))
    job = dbncore.core.Job(data, stages, min(EVALUATION_BATCH, -(-n_rows // threads)))
    width = job.width * keeps_outputs
    fits_in_memory("The result", 4.0 * n_rows * width, "Pass fewer rows at a time.")
    values, sums = np.empty((n_rows, width), np.float32), np.empty(n_rows)
    job.evaluate(n_rows, rows, threads, key, values, sums)
    return values, sums


def outputs(
    data: Data,
    stages: BoundStages,
    n_jobs: Jobs = 1,
    key: int = 0,
    rows: Array | None = None,
) -> Array:
    """Return the first of those alone: (n_rows, width)."""
    return evaluate(data, stages, n_jobs, key, rows)[0]


def scores(
    data: Data,
    stages: BoundStages,
    n_jobs: Jobs = 1,
    key: int = 0,
    rows: Array | None = None,
) -> Array:
    """Return the second alone: (n_rows,)."""
    return evaluate(data, stages, n_jobs, key, rows, keeps_outputs=False)[1]


def log_weights(layer: Layer, units: Array | Data, n_jobs: Jobs = 1) -> Array:
    """Return minus the free energy of some states of a layer's visible units."""
    data = units if isinstance(units, Data) else Data(units)
    return scores(data, [Stage(FreeEnergy(), [layer])], n_jobs)


def means_above(layer: Layer, units: Array, n_jobs: Jobs = 1) -> Array:
    """Return the hidden units' means. A mixture's are the probabilities of its components."""
    return outputs(Data(units), forward([layer]), n_jobs)


def sums_by(weights: Array, rows: Array) -> Array:
    """Return ``weights.T @ rows`` by the core's product, whose bits no BLAS threads can change."""
    core = dbncore.core
    sums = core.padded(np.zeros((weights.shape[1], rows.shape[1])))
    core.multiply(core.padded(weights), core.padded(rows), sums, transpose_left=True)
    return sums.astype(float)
