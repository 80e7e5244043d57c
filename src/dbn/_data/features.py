"""The features that encoders are made of. Each measures some columns and returns units for them."""

from collections.abc import Callable

import numpy as np

from dbn._backend import ASINH, FOURIER, INDICATOR, MISSING, PIECEWISE, statistics
from dbn._types import Array, ArrayLike

from .profile import Profile
from .table import INFREQUENT, MAX_LEVELS

MAX_COMMON_LEVELS, MIN_COMMON_COUNT = 64, 4
FIELDS = "type", "kind", "column", "offset", "scale", "means", "starts_variable"
FEATURE = np.dtype({"names": FIELDS, "formats": ["O", "i8", "i8", "f8", "f8", "f8", "?"]})
"""One visible unit, as `Encoding` describes them."""

Transform = Callable[[Array, Profile], Array]


def features(*fields: ArrayLike, starts_variable: ArrayLike = False) -> Array:
    """Return an array of FEATURE, from each field's values or from the one that they share."""
    return np.rec.fromarrays(np.broadcast_arrays(*fields, starts_variable), FEATURE)


def are_heavy_tailed(columns: Array, profile: Profile) -> Array:
    """Mark those that standardising would mostly squeeze into one point."""
    return statistics.are_heavy_tailed(profile.sample[:, columns], profile.summary.std[columns])


def compressed(columns: Array, profile: Profile) -> Array:
    """Return units that are linear in a column's body and logarithmic in its tails."""
    _, *measures = statistics.compressed(profile.sample[:, columns], profile.summary.std[columns])
    return features("gaussian", ASINH, columns, *measures)


def compressed_if_heavy(columns: Array, profile: Profile) -> Array:
    """Return those of the heavy-tailed columns alone."""
    return compressed(columns[are_heavy_tailed(columns, profile)], profile)


def piecewise_linear(columns: Array, profile: Profile) -> Array:
    """Return a unit for each quantile bin, which goes from 0 to 1 across it.

    They rise away from the median on both sides, so most are 0 and the core skips them.
    """
    summary = profile.summary
    n_numeric = len(np.setdiff1d(np.flatnonzero(~summary.binary), list(profile.table.levels)))
    sample = profile.sample[:, columns]
    places, *measures = statistics.piecewise_linear(sample, summary.n_rows, n_numeric or 1)
    return features("bernoulli", PIECEWISE, columns[places], *measures)


def fourier(columns: Array, profile: Profile) -> Array:
    """Return sines and cosines of the daily, weekly and yearly cycles that times can show."""
    places, *measures = statistics.fourier(profile.sample[:, columns])
    return features("spin", FOURIER, columns[places], *measures)


def missing_indicators(columns: Array, profile: Profile) -> Array:
    """Return a unit that marks the empty cells of each column that has any."""
    fractions = 1 - profile.summary.present[columns] / profile.summary.n_rows
    return features("bernoulli", MISSING, columns, 0, 1, fractions)[fractions > 0]


def all_levels(column: int, profile: Profile) -> Array:
    """Return one categorical variable, with a unit for each value."""
    table, counts = profile.table, profile.count_values(column)
    values = range(len(table.levels[column])) if column in table.levels else sorted(counts)
    if profile.categories and column not in table.levels:
        if strays := counts.keys() - profile.categories:
            raise ValueError(
                f"X's {table.describe(column)} holds {min(strays):g}, which is not in categories."
            )
        values = list(map(float, profile.categories))
    if len(values) > MAX_LEVELS:
        raise ValueError(
            f"X's {table.describe(column)} has {len(values)} different values, and a categorical "
            f"column may have {MAX_LEVELS}. Leave it out, or give it another encoder."
        )
    means = [counts[value] / counts.total() for value in values]
    is_first = np.equal(values, values[0])
    return features("categorical", INDICATOR, column, values, 1, means, starts_variable=is_first)


def common_levels(column: int, profile: Profile) -> Array:
    """Return a unit for each of the commonest levels."""
    if (levels := profile.table.levels.get(column)) is None:
        raise ValueError(
            f"X's {profile.table.describe(column)} holds numbers, so it has no levels. "
            "Convert it with astype('category')."
        )
    counts = profile.count_values(column)
    named = [n for n, level in enumerate(levels) if level != INFREQUENT]
    commonest = sorted(named, key=counts.__getitem__, reverse=True)[:MAX_COMMON_LEVELS]
    codes = [code for code in sorted(commonest) if counts[code] >= MIN_COMMON_COUNT]
    means = [counts[code] / counts.total() for code in codes]
    return features("bernoulli", INDICATOR, column, codes, 1, means)


def for_each_column(transform: Callable[[int, Profile], Array]) -> Transform:
    """Turn a function of one column into a transform."""
    return lambda columns, profile: np.hstack([transform(n, profile) for n in columns.tolist()])
