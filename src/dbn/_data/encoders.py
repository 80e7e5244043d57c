"""The ways to turn columns into units, and the features that they are made of."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from dbn._backend import (
    ASINH,
    CAPPED,
    FOURIER,
    INDICATOR,
    LINEAR,
    MISSING,
    PIECEWISE,
    UNITS,
    statistics,
)
from dbn._types import Array, ArrayLike

from .profile import Profile, Summary
from .table import INFREQUENT, MAX_LEVELS

MAX_COMMON_LEVELS, MIN_COMMON_COUNT = 64, 4
FIELDS = "type", "kind", "column", "offset", "scale", "means", "starts_variable"
FEATURE = np.dtype({"names": FIELDS, "formats": ["O", "i8", "i8", "f8", "f8", "f8", "?"]})
"""One visible unit, as `Encoding` describes them."""

Transform = Callable[[Array, Profile], Array]


def features(*fields: ArrayLike, starts_variable: ArrayLike = False) -> Array:
    """Return an array of FEATURE, from each field's values or from the one that they share."""
    units = np.empty(np.broadcast(*fields).shape, FEATURE)
    for name, values in zip(FIELDS, (*fields, starts_variable), strict=True):
        units[name] = values
    return units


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


Scaling = Callable[[Summary], tuple[ArrayLike, ArrayLike]]
"""Gives the offsets and the widths of some columns, from their summary."""


class Encoder(NamedTuple):
    """One linear unit for a column or other features in its place, and further features."""

    unit: str
    scaling: Scaling | None = None
    instead: Transform | None = None
    further: tuple[Transform, ...] = ()
    clips: bool = False
    reversible: bool = True  # its units can be turned back into a cell

    def first_units(self, columns: Array, profile: Profile) -> Array:
        """Return the features that are not further ones."""
        if self.instead:
            return self.instead(columns, profile)
        summary = profile.summary.of(columns)
        offset, width = self.scaling(summary) if self.scaling else (0, 1)
        scale = 1 / np.where(width > 0, width, 1)
        mean = (summary.mean - offset) * scale
        units = features(self.unit, LINEAR, columns, offset, scale, mean)
        # Rows far out in several columns at once would add up to a wild prediction. Its bins can
        # tell them apart instead, unless so much of the column is tail.
        if piecewise_linear in self.further:
            units["kind"][~are_heavy_tailed(columns, profile)] = CAPPED
        return units


def _by_std(summary: Summary) -> tuple[ArrayLike, ArrayLike]:
    return summary.mean, summary.std


def one_hot_groups(candidates: Array, profile: Profile) -> Array:
    """Give each column marked the first of its run with one 1 in every row, or else -1."""
    if candidates.sum() <= 2:
        return np.full(len(candidates), -1)
    return statistics.one_hot_groups(profile.sample, profile.summary, candidates)


def _one_hot_units(columns: Array, profile: Profile) -> Array:
    firsts = one_hot_groups(np.isin(range(profile.table.n_columns), columns), profile)[columns]
    if firsts.min() < 0:
        raise ValueError(
            "visible='one-hot' needs runs of three or more columns with one 1 in every row."
        )
    units = Encoder("categorical").first_units(columns, profile)
    units["starts_variable"] = firsts == columns
    return units


_by_mean = partial(Encoder, scaling=lambda summary: (0, summary.mean))
_one_way = partial(Encoder, "gaussian", reversible=False)
_clipped = partial(_one_way, _by_std, clips=True)

# Under a unit type's own name, a new row outside its support is refused. The other encoders only
# warn, since a column that looked binary in training may still hold a 2.
ENCODERS = {name: Encoder(name) for name in UNITS} | {
    "gaussian": Encoder("gaussian", _by_std),
    "exponential": _by_mean("exponential"),
    "relu": _by_mean("relu"),
    "bit": Encoder("bernoulli"),
    "probability": Encoder("bernoulli"),
    "intensity": Encoder("bernoulli", lambda summary: (0, summary.maximum.max())),
    "sign": Encoder("spin"),
    "bounded": Encoder(
        "truncated_exponential",
        lambda summary: (summary.minimum, summary.maximum - summary.minimum),
    ),
    "one-hot": Encoder("categorical", instead=_one_hot_units),
    "categorical": Encoder("categorical", instead=for_each_column(all_levels)),
    "compressed": _one_way(instead=compressed),
    "gaussian+compressed": _one_way(_by_std, further=(compressed,)),
    "sparse": Encoder("gaussian", lambda summary: (0, statistics.typical_entry(summary))),
    "clipped": _clipped(further=(compressed_if_heavy,)),
    "piecewise": _clipped(further=(compressed_if_heavy, piecewise_linear)),
    "time": _clipped(further=(piecewise_linear, fourier)),
    "levels": Encoder("categorical", instead=for_each_column(common_levels), reversible=False),
    "ignored": _one_way(instead=lambda *_: np.zeros(0, FEATURE)),
}
