"""The ways to read a column as units, and the encoding that a list of them gives."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dbn._data.encoding import Encoding
from dbn._data.profile import Profile
from dbn._data.summary import Summary
from dbn._data.table import MOST_LEVELS
from dbn._engine.job import ASINH, INDICATOR, LINEAR
from dbn._engine.units import UNITS

Scaling = Callable[[Summary, np.ndarray], tuple[np.ndarray | float, np.ndarray | float]]
"""Gives the offsets and the widths of the columns with the given numbers."""


def _by_spread(summary: Summary, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return summary.mean[columns], summary.spread[columns]


def _by_mean(summary: Summary, columns: np.ndarray) -> tuple[float, np.ndarray]:
    return 0, summary.mean[columns]


def _by_range(summary: Summary, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return summary.least[columns], summary.most[columns] - summary.least[columns]


def _by_brightest(summary: Summary, columns: np.ndarray) -> tuple[float, float]:
    return 0, summary.most[columns].max()


class Reading(NamedTuple):
    """One way to read a column."""

    unit: str
    scaling: Scaling | None = None


# Under a unit type's own name, a new row outside its support is refused. The other readings only
# warn, since a column that looked binary in training may still hold a 2.
READINGS = {name: Reading(name) for name in UNITS} | {
    "gaussian": Reading("gaussian", _by_spread),
    "exponential": Reading("exponential", _by_mean),
    "relu": Reading("relu", _by_mean),
    "bit": Reading("bernoulli"),
    "probability": Reading("bernoulli"),
    "intensity": Reading("bernoulli", _by_brightest),
    "sign": Reading("spin"),
    "bounded": Reading("truncated_exponential", _by_range),
    "one-hot": Reading("categorical"),
    "compressed": Reading("gaussian"),
    "gaussian+compressed": Reading("gaussian", _by_spread),
}


class _Unit(NamedTuple):
    type: str
    starts_variable: bool  # of several categorical units
    column: int
    kind: int
    offset: float
    scale: float
    mean: float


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


def bodies(sample: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's median, and the standard deviation that its quartiles suggest."""
    ordered = np.sort(sample, axis=0)  # NaN sorts last
    counts = (~np.isnan(ordered)).sum(axis=0)
    places = np.round(np.outer([0.25, 0.5, 0.75], counts - 1)).astype(int)
    low, medians, high = np.take_along_axis(ordered, places, axis=0)
    widths = (high - low) / 1.349
    for column in np.flatnonzero(widths == 0):
        gaps = np.abs(ordered[: counts[column], column] - medians[column])
        widths[column] = np.median(gaps[gaps > 0]) if gaps.any() else 0
    return medians, widths


def _compressed_unit(column: int, profile: Profile) -> _Unit:
    values = np.sort(profile.sample[:, column])
    values = values[~np.isnan(values)] if np.isfinite(values[0]) else np.zeros(1)
    (median,), (width,) = bodies(values[:, None])
    width = width or profile.summary.spread[column]
    mean = np.arcsinh((values - median) / width).mean()
    return _Unit("gaussian", False, column, ASINH, median, 1 / width, mean)


def _indicator_units(column: int, profile: Profile) -> list[_Unit]:
    table, counts = profile.table, profile.count_values(column)
    values = range(len(table.levels[column])) if column in table.levels else sorted(counts)
    if len(values) > MOST_LEVELS:
        raise ValueError(
            f"X's {table.describe(column)} has {len(values)} different values, and a categorical "
            f"column may have {MOST_LEVELS}. Give it another unit type."
        )
    total = sum(counts.values())
    return [
        _Unit("categorical", n == 0, column, INDICATOR, value, 1, counts.get(value, 0) / total)
        for n, value in enumerate(values)
    ]


def _scalings(readings: np.ndarray, summary: Summary) -> tuple[np.ndarray, np.ndarray]:
    offsets, widths = np.zeros(len(readings)), np.ones(len(readings))
    for name in np.unique(readings):
        if scaling := READINGS[name].scaling:
            columns = np.flatnonzero(readings == name)
            offsets[columns], widths[columns] = scaling(summary, columns)
    return offsets, 1 / np.where(widths > 0, widths, 1)


def _group_starts(readings: np.ndarray, profile: Profile) -> set[int]:
    groups = one_hot_groups(readings == "one-hot", profile)
    if sum(map(len, groups)) != (readings == "one-hot").sum():
        raise ValueError(
            "visible='one-hot' needs runs of three or more columns with one 1 in every row."
        )
    return {group.start for group in groups}


def fit_encoding(readings: Sequence[str], profile: Profile) -> Encoding:
    """Measure what the readings need, one for each column, and lay out their units."""
    table, summary, names = profile.table, profile.summary, np.array(readings)
    offsets, scales = _scalings(names, summary)
    means, starts = (summary.mean - offsets) * scales, _group_starts(names, profile)
    units: list[_Unit] = []
    for column, name in enumerate(readings):
        if name == "categorical":
            units += _indicator_units(column, profile)
        elif column in table.levels:
            raise ValueError(
                f"X's {table.describe(column)} holds categories, so it cannot be {name}."
            )
        elif name == "compressed":
            units.append(_compressed_unit(column, profile))
        else:
            measures = offsets[column], scales[column], means[column]
            units.append(_Unit(READINGS[name].unit, column in starts, column, LINEAR, *measures))
    for twinned in np.flatnonzero(names == "gaussian+compressed").tolist():
        units.append(_compressed_unit(twinned, profile))

    side: list[tuple[str, int]] = []
    for unit in units:
        joins = side and side[-1][0] == unit.type and not unit.starts_variable
        side.append((unit.type, side.pop()[1] + 1 if joins else 1))
    _, _, columns, kinds, *measured = zip(*units, strict=True)
    offset, scale, mean = np.array(measured, float)
    encoding = Encoding(
        readings=list(readings),
        types=[READINGS[name].unit for name in readings],
        side=tuple(side),
        column=np.array(columns),
        kind=np.array(kinds),
        offset=offset,
        scale=scale,
        means=mean,
        levels=table.levels,
        names=table.names,
    )
    # Whatever the reading, training rows must lie within its support.
    replace(encoding, readings=encoding.types).check_range(table, summary.least, summary.most)
    return encoding
