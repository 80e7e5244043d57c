"""The ways to turn a column into units."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dbn._backend import UNITS
from dbn._types import ArrayLike

from . import features
from .features import Transform
from .profile import Profile
from .summary import Summary

Scaling = Callable[[Summary], tuple[ArrayLike, ArrayLike]]
"""Gives the offsets and the widths of some columns, from their summary."""


def _by_std(summary: Summary) -> tuple[np.ndarray, np.ndarray]:
    return summary.mean, summary.std


def _by_typical_entry(summary: Summary) -> tuple[float, float]:
    squares = (summary.variance + summary.mean**2) * summary.present
    return 0, np.sqrt(squares.sum() / max((summary.present - summary.zeros).sum(), 1))


class Encoder(NamedTuple):
    """One linear unit for a column or other features in its place, and further features."""

    unit: str
    scaling: Scaling | None = None
    instead: Transform | None = None
    further: tuple[Transform, ...] = ()
    clips: bool = False
    reversible: bool = True  # its units can be turned back into a cell


_CLIPPED = Encoder(
    "gaussian", _by_std, None, (features.compressed_if_heavy,), clips=True, reversible=False
)
_PIECEWISE = _CLIPPED._replace(further=(*_CLIPPED.further, features.piecewise_linear))

# Under a unit type's own name, a new row outside its support is refused. The other encoders only
# warn, since a column that looked binary in training may still hold a 2.
ENCODERS = {name: Encoder(name) for name in UNITS} | {
    "gaussian": Encoder("gaussian", _by_std),
    "exponential": Encoder("exponential", lambda summary: (0, summary.mean)),
    "relu": Encoder("relu", lambda summary: (0, summary.mean)),
    "bit": Encoder("bernoulli"),
    "probability": Encoder("bernoulli"),
    "intensity": Encoder("bernoulli", lambda summary: (0, summary.maximum.max())),
    "sign": Encoder("spin"),
    "bounded": Encoder(
        "truncated_exponential",
        lambda summary: (summary.minimum, summary.maximum - summary.minimum),
    ),
    "one-hot": Encoder("categorical"),
    "categorical": Encoder("categorical", instead=features.all_levels),
    "compressed": Encoder("gaussian", instead=features.compressed, reversible=False),
    "gaussian+compressed": Encoder(
        "gaussian", _by_std, further=(features.compressed,), reversible=False
    ),
    "sparse": Encoder("gaussian", _by_typical_entry),
    "clipped": _CLIPPED,
    "piecewise": _PIECEWISE,
    "time": _PIECEWISE._replace(further=(features.piecewise_linear, features.fourier)),
    "levels": Encoder("categorical", instead=features.common_levels, reversible=False),
    "ignored": Encoder("gaussian", instead=lambda column, profile: [], reversible=False),
}


def one_hot_groups(candidates: np.ndarray, profile: Profile) -> list[range]:
    """Find runs of the columns marked in which exactly one is set in every row."""
    if candidates.sum() <= 2:
        return []
    groups, first, summary = [], 0, profile.summary
    while first < len(candidates):
        total, end = np.zeros(len(profile.sample)), first
        while end < len(candidates) and candidates[end] and total.max() <= 1 and total.min() < 1:
            total, end = total + profile.sample[:, end], end + 1
        if end - first <= 2 or (total != 1).any():
            first += 1
            continue
        # The sample suggests a group; the whole table's counts confirm it.
        if summary.ones[first:end].sum() == summary.n_rows:
            groups.append(range(first, end))
        first = end
    return groups
