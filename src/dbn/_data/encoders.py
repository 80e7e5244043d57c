"""The ways to turn columns into units."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from dbn._backend import CAPPED, LINEAR, UNITS, statistics
from dbn._types import Array, ArrayLike

from . import features
from .profile import Profile, Summary

Scaling = Callable[[Summary], tuple[ArrayLike, ArrayLike]]
"""Gives the offsets and the widths of some columns, from their summary."""


class Encoder(NamedTuple):
    """One linear unit for a column or other features in its place, and further features."""

    unit: str
    scaling: Scaling | None = None
    instead: features.Transform | None = None
    further: tuple[features.Transform, ...] = ()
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
        units = features.features(self.unit, LINEAR, columns, offset, scale, mean)
        # Rows far out in several columns at once would add up to a wild prediction. Its bins can
        # tell them apart instead, unless so much of the column is tail.
        if features.piecewise_linear in self.further:
            units["kind"][~features.are_heavy_tailed(columns, profile)] = CAPPED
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
    "categorical": Encoder("categorical", instead=features.for_each_column(features.all_levels)),
    "compressed": _one_way(instead=features.compressed),
    "gaussian+compressed": _one_way(_by_std, further=(features.compressed,)),
    "sparse": Encoder("gaussian", lambda summary: (0, statistics.typical_entry(summary))),
    "clipped": _clipped(further=(features.compressed_if_heavy,)),
    "piecewise": _clipped(further=(features.compressed_if_heavy, features.piecewise_linear)),
    "time": _clipped(further=(features.piecewise_linear, features.fourier)),
    "levels": Encoder(
        "categorical", instead=features.for_each_column(features.common_levels), reversible=False
    ),
    "ignored": _one_way(instead=lambda *_: np.zeros(0, features.FEATURE)),
}
