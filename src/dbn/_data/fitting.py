"""Measures what each column's encoder needs, and lays out their units."""

from dataclasses import replace

import numpy as np

from dbn._backend import CAPPED, PIECEWISE, statistics
from dbn._types import Array

from .encoders import ENCODERS, FEATURE, features, missing_indicators
from .encoding import Encoding
from .profile import Profile
from .targets import Supervision, target_encoding

TARGET_MEAN_SCALE = 2.0  # a level seldom explains more than a tenth of the variance


def _in_order(parts: list[Array], *keys: str) -> Array:
    units = np.concatenate([np.zeros(0, FEATURE), *parts])
    return units[np.lexsort([units[key] for key in reversed(keys)])]


def fit_encoding(
    encoders: Array, profile: Profile, supervision: Supervision, fills: bool
) -> Encoding:
    """Measure what the encoders need, one for each column, and lay out their units."""
    table, first, further = profile.table, [], []
    for column in table.levels:
        if (name := encoders[column]) not in ("categorical", "levels", "ignored"):
            raise ValueError(
                f"X's {table.describe(column)} holds categories, so it cannot be {name}."
            )
    for name in sorted(set(encoders)):
        columns = np.flatnonzero(encoders == name)
        first.append(ENCODERS[name].first_units(columns, profile))
        further += [transform(columns, profile) for transform in ENCODERS[name].further]
    further.append(missing_indicators(np.flatnonzero(fills & (encoders != "ignored")), profile))
    units = _in_order(first, "column")
    target_means = {  # for each column that has levels with no unit
        column: target_encoding(column, profile, supervision)[0]
        for column in table.levels
        if encoders[column] == "levels"
        and np.sum(units["column"] == column) < len(profile.count_values(column))
    }
    columns = table.n_columns + np.arange(sum(means.shape[1] for means in target_means.values()))
    means = features("gaussian", CAPPED, columns, 0, TARGET_MEAN_SCALE, 0)
    # The core is quickest on runs of one kind.
    units = np.concatenate([units, means, _in_order(further, "kind", "column")])
    if not len(units):
        units = features("bernoulli", PIECEWISE, [0], 1e300, 1, 0)  # which is always 0
    types, starts = units["type"], units["starts_variable"]
    ends = np.append(np.flatnonzero(starts[1:] | (types[1:] != types[:-1])), len(units) - 1)
    runs = tuple(zip(types[ends], np.diff(ends, prepend=-1).tolist(), strict=True))
    by_unit = {name: units[name].copy() for name in ("column", "kind", "offset", "scale", "means")}
    encoding = Encoding(
        list(encoders), runs, table.levels, table.names, table.times, fills, target_means, **by_unit
    )
    if any(clips := [ENCODERS[name].clips for name in encoders]):
        # No label says what happens beyond the labelled rows.
        encoding.bounds = statistics.clipping_bounds(profile.labelled.summary, np.array(clips))
    # Whatever the encoder, training rows must lie within its support.
    replace(encoding, encoders=encoding.types).check_range(table, profile.summary)
    return encoding
