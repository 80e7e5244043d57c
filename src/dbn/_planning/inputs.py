"""Reads what a call to fit was given."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dbn._data import targets
from dbn._data.dataset import Dataset
from dbn._data.profile import Profile
from dbn._data.rows import hold_out, read_weights, training_rows
from dbn._data.table import Table, merge_levels, read_table
from dbn._engine.ranks import Ranks
from dbn._engine.seeds import seeded
from dbn._planning.arguments import Arguments, Options
from dbn._training.state import State
from dbn._types import ArrayLike


class Inputs(NamedTuple):
    """The data arguments of fit or partial_fit, as they came."""

    X: ArrayLike
    y: ArrayLike = None
    sample_weight: ArrayLike = None
    X_unlabeled: ArrayLike = None
    classes: ArrayLike = None
    streaming: bool = False


def _read_new_tables(parts: list[ArrayLike], ranks: Ranks) -> list[Table]:
    """Read tables whose columns, and the levels in them, are still to be fixed."""
    tables = [read_table(part) for part in parts]
    found = [(table.n_columns, table.names, table.levels) for table in tables]
    widths, names, levels = zip(
        *(entry for rank in ranks.gather(found) for entry in rank), strict=True
    )
    if len(set(widths)) > 1 or len({tuple(given) for given in names if given}) > 1:
        raise ValueError("X, X_unlabeled and every rank's rows must have the same columns.")
    if len(levels) > 1 and any(levels):
        return [read_table(part, merge_levels(list(levels))) for part in parts]
    return tables


def _read_y(y: ArrayLike, n_rows: int, options: Options, owner: str) -> np.ndarray | None:
    if options.kind == "regressor":
        return targets.read_real_targets(y, n_rows, owner)
    if options.kind == "classifier":
        return targets.read_labels(y, n_rows, owner)
    if options.conditional:
        return targets.read_labels(y, n_rows, f"{owner}(conditional=True)")
    return None


def read_dataset(
    inputs: Inputs, options: Arguments, owner: str, earlier: State | None, ranks: Ranks
) -> Dataset:
    """Check the data, in the terms of the `earlier` model if training continues."""
    known = earlier.network if earlier else None
    parts = [inputs.X] if inputs.X_unlabeled is None else [inputs.X, inputs.X_unlabeled]
    if known:
        table, *more = (known.encoding.read(part, options.marginalize, owner) for part in parts)
    else:
        table, *more = _read_new_tables(parts, ranks)
    y = _read_y(inputs.y, table.n_rows, options, owner)
    weights = read_weights(inputs.sample_weight, table.n_rows)
    n_given = table.n_rows if weights is None else int(np.count_nonzero(weights))
    rows, weights = training_rows(table, y, weights, inputs.streaming)
    profile = Profile(table, more[0] if more else None, rows, ranks, options.marginalize)

    if known and options.kind == "dbn" and options.conditional != (known.classes is not None):
        raise ValueError("conditional cannot change while training continues. Fit afresh.")
    if y is None:
        supervision = targets.Supervision(weights)
    elif options.kind == "regressor":
        scaling = known.target_scaling if known else None
        supervision = targets.by_value(y, weights, scaling, profile, inputs.streaming)
    else:
        found = ranks.gather(np.unique(y))
        fixed = known.classes if known else None
        classes = targets.fix_classes(fixed, inputs.classes, found, inputs.streaming)
        if options.class_weight == "balanced" and inputs.streaming:
            raise ValueError("class_weight='balanced' needs all the data; give partial_fit a dict.")
        supervision = targets.by_class(y, weights, classes, options.class_weight, profile)
    weighed = earlier.weighed if earlier and inputs.streaming else (0, 0)
    supervision = targets.with_mean_weight_of_one(supervision, profile, weighed, n_given)
    profile.warn_of_unlike_parts()

    if inputs.streaming and (options.early_stopping or options.continuation):
        raise ValueError("early_stopping and continuation need a whole fit, not partial_fit.")
    return Dataset(profile, supervision, rows, None, inputs.streaming)


def with_rows_held_out(dataset: Dataset, fraction: float, seed: int) -> Dataset:
    """Set some rows aside for validation."""
    labels, rng = dataset.supervision.labels, seeded(seed, "split")
    training, validation = hold_out(dataset.rows, labels, fraction, rng)
    if not len(validation):
        raise ValueError("early_stopping needs rows to hold out: at least two of some class.")
    return replace(dataset, training=training, validation=validation)
