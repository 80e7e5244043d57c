"""Reads the data that a call to fit was given."""

import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dbn._backend import Ranks
from dbn._types import Array, ArrayLike

from . import disclosure
from .choosing import Visible, given_encoders
from .columns import Level
from .dataset import Dataset
from .disclosure import MIN_CHUNK_ROWS, count_levels, levels_to_store, with_levels
from .encoding import Encoding
from .profile import Profile
from .rows import read_weights, training_rows, with_rows_together
from .table import INFREQUENT, Schema, Table, merge_levels, read_table
from .targets import Supervision, with_mean_weight_of_one

MAX_CLASSES = 100_000
MANY_NEW_ROWS, SOME_NEW_ROWS = 10, 3


class Inputs(NamedTuple):
    """The data arguments of fit, partial_fit or resume, as they came."""

    X: ArrayLike
    y: ArrayLike = None
    sample_weight: ArrayLike = None
    X_unlabeled: ArrayLike = None
    classes: ArrayLike = None
    X_val: ArrayLike = None
    y_val: ArrayLike = None
    streaming: bool = False
    resuming: bool = False
    validating: bool = False  # these are X_val and y_val
    ranks: Ranks = Ranks()
    earlier_weights: tuple[float, int] = (0, 0)  # the sum and number of those in a stream so far


Supervise = Callable[[Array | None, Profile], Supervision]
"""Codes the targets, given the rows' weights and the table's profile."""


def fix_classes(y: Array, known: Array | None, inputs: Inputs) -> Array:
    """Return the classes: those a model already has, those declared, or those in the data."""
    if inputs.classes is not None:
        declared = np.unique(inputs.classes)
        if known is not None and not np.array_equal(known, declared):
            raise ValueError(
                f"classes={declared.tolist()} is not the same as on the first call, "
                f"{known.tolist()}."
            )
        return declared
    if known is not None:
        return known
    if inputs.streaming:
        raise ValueError("classes must be passed on the first call to partial_fit.")
    if len(classes := np.unique(inputs.ranks.stack(np.unique(y)))) > MAX_CLASSES:
        raise ValueError(
            f"y has {len(classes)} classes, and may have {MAX_CLASSES}. Is it a quantity?"
        )
    return classes


def _refuse_new_levels(table: Table) -> None:
    """Stop training from going on blind to a level that matters. A rare one counts as unknown."""
    for column, level, count in table.unseen:
        if count >= np.clip(table.n_rows / 10, SOME_NEW_ROWS, MANY_NEW_ROWS):
            raise ValueError(
                f"X's {table.describe(column)} has {level!r} in {count} rows, and training cannot "
                "go on with a level that it began without. Fit afresh, or give the first call to "
                "partial_fit a categorical dtype that lists every level."
            )


def _read_new_tables(
    parts: list[ArrayLike], inputs: Inputs, visible: Visible, allow_nan: bool, drops_unused: bool
) -> list[Table]:
    """Read tables whose columns, and the levels in them, are still to be fixed."""
    ranks = inputs.ranks
    tables = [read_table(part) for part in parts]
    found = [(table.n_columns, table.names, table.levels, table.times) for table in tables]
    widths, names, levels, times = zip(*itertools.chain(*ranks.gather(found)), strict=True)
    if len(set(widths)) > 1 or len({tuple(given) for given in names if given}) > 1:
        raise ValueError("X, X_unlabeled and every rank's rows must have the same columns.")
    zones = {column: zoned for each in times for column, zoned in each.items()}
    schema = Schema(merge_levels(levels), dict(sorted(zones.items())))
    if len(levels) > 1 and (schema.levels or schema.times):
        tables = [read_table(part, schema, allow_unseen=True) for part in parts]
    n_rows = sum(ranks.gather(sum(table.n_rows for table in tables)))
    is_small = n_rows < (MIN_CHUNK_ROWS if inputs.streaming else disclosure.MIN_ROWS)
    stored = levels_to_store(
        schema.levels,
        count_levels(tables, ranks),
        min_count=2 if allow_nan and not is_small else 1,
        keep_unused=not (drops_unused and allow_nan) or inputs.streaming,
    )
    is_ignored = given_encoders(visible, tables[0]) == "ignored"
    stored |= {column: [INFREQUENT] for column in stored if is_ignored[column]}
    return [with_levels(table, stored) for table in tables]


def read_dataset(
    inputs: Inputs,
    owner: str,
    visible: Visible,
    allow_nan: bool,
    encoding: Encoding | None,
    y: Array | None = None,
    supervise: Supervise = lambda weights, _: Supervision(weights),
    categories: list[Level] | None = None,
    drops_unused: bool = False,
) -> Dataset:
    """Check the rows, in the terms of a model's `encoding` if its training continues.

    `y` holds any checked targets. With `drops_unused`, a category that no row has gets no unit.
    """
    parts = [inputs.X] if inputs.X_unlabeled is None else [inputs.X, inputs.X_unlabeled]
    if encoding:
        allow_unseen = allow_nan and not inputs.resuming  # which pools its rare levels again
        tables = [encoding.read(part, allow_nan, owner, allow_unseen) for part in parts]
        if not inputs.validating:
            _refuse_new_levels(tables[0])
    else:
        tables = _read_new_tables(parts, inputs, visible, allow_nan, drops_unused)
        if categories and tables[0].levels:
            tables[0] = read_table(
                inputs.X, Schema(dict.fromkeys(range(tables[0].n_columns), categories))
            )
    table, *others = map(with_rows_together, tables)
    if y is not None and len(y) != table.n_rows:
        raise ValueError(f"X has {table.n_rows} rows, but y has shape {y.shape}.")
    weights = read_weights(inputs.sample_weight, table.n_rows)
    n_weighted = table.n_rows if weights is None else int(np.count_nonzero(weights))
    rows, weights = training_rows(table, y, weights, inputs.streaming)
    profile = Profile(table, next(iter(others), None), rows, inputs.ranks, allow_nan, categories)
    supervision = with_mean_weight_of_one(
        supervise(weights, profile), profile, inputs.earlier_weights, n_weighted
    )
    profile.warn_of_unlike_parts()
    return Dataset(profile, supervision, rows, None, inputs.streaming)
