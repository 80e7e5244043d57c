"""Which rows train, and in what order."""

import numpy as np

from dbn._backend import free_memory, statistics
from dbn._types import Array, ArrayLike, Generator

from .table import Table

MAX_CELLS_TO_SORT = 50_000
ROWS_IN_A_BLOCK, BLOCKS_IN_A_WINDOW = 256, 256
MIN_BYTES_ON_DISK = 2**30  # an array this large is probably a memmap, and worth reading in blocks
CACHED_BYTES = 2**20


def read_weights(sample_weight: ArrayLike, n_rows: int) -> Array | None:
    """Check `sample_weight`."""
    if sample_weight is None:
        return None
    weights = np.asarray(sample_weight, float)
    weights = np.full(n_rows, weights) if weights.ndim == 0 else weights
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {n_rows} rows.")
    if not np.isfinite(weights).all() or weights.min() < 0:
        raise ValueError("sample_weight must be finite and not negative.")
    if not weights.any():
        raise ValueError(
            "sample_weight is zero for every row; at least one weight must be non-zero."
        )
    return weights


def training_rows(
    table: Table, targets: Array | None, weights: Array | None, streaming: bool
) -> tuple[Array, Array | None]:
    """Return the row numbers of an epoch, and the weights still to apply.

    On a small table, where chance matters most, the model depends only on what the rows are: they
    are put in an order of their own, and a whole-number weight repeats its row. In a
    stream it does not, since its weight must compare with those of other chunks.
    """
    n_rows, n_columns = table.values.shape
    if weights is None:
        rows = np.arange(n_rows)
    elif not (streaming or (weights % 1).any()) and weights.sum() * n_columns <= MAX_CELLS_TO_SORT:
        rows, weights = np.repeat(np.arange(n_rows), weights.astype(int)), None
    else:
        rows = np.flatnonzero(weights)
    if len(rows) * n_columns > MAX_CELLS_TO_SORT:
        return rows, weights
    cells = table.dense(rows)
    if targets is not None:
        sortable = np.unique(targets, return_inverse=True)[1].reshape(targets.shape)
        cells = np.column_stack([cells, sortable[rows]])
    return rows[statistics.order_by_cells(cells, weights is None)], weights


def subsample(rows: Array, count: int) -> Array:
    """Pick up to `count` of the rows, the same ones each time."""
    if len(rows) <= count:
        return rows
    return rows[np.sort(np.random.default_rng(0).choice(len(rows), count, replace=False))]


def in_batches(rows: ArrayLike, size: int) -> list[Array]:
    """Cut some rows' numbers into parts of at most `size`."""
    return [np.asarray(rows[start : start + size]) for start in range(0, len(rows), size)]


def with_rows_together(table: Table) -> Table:
    """Copy a table that lies column by column, as a data frame's does, if memory easily allows.

    Each cell of a shuffled row would otherwise miss the cache, which can double the time of a fit.
    """
    values = table.values
    if not isinstance(values, np.ndarray) or not CACHED_BYTES < values.nbytes < MIN_BYTES_ON_DISK:
        return table
    row_step, column_step = map(abs, values.strides)
    if row_step >= column_step or values.nbytes > free_memory()[0] / 4:
        return table
    return table._replace(values=np.ascontiguousarray(values))


def shuffled(rows: Array, rng: Generator, on_disk: bool) -> Array:
    """Return a random order. For a table on disk, one that reads a few hundred blocks at a time."""
    if not on_disk:
        return rng.permutation(rows)
    blocks = in_batches(np.sort(rows), ROWS_IN_A_BLOCK)
    windows = np.array_split(rng.permutation(len(blocks)), -(-len(blocks) // BLOCKS_IN_A_WINDOW))
    orders = (np.concatenate([blocks[index] for index in window]) for window in windows)
    return np.concatenate(list(map(rng.permutation, orders)))
