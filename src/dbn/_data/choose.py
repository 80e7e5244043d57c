"""Reads the data to choose each column's unit type and scale."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from dbn._checks import choice
from dbn._data.encoding import Encoding
from dbn._data.summary import Summary
from dbn._data.table import MOST_LEVELS, Table
from dbn._engine.job import ASINH, INDICATOR, LINEAR
from dbn._engine.units import UNITS

Counts = dict[float, int]

# Pixels and the like: many columns on one scale, with a background of zeros.
LEAST_PIXEL_COLUMNS = 16
LEAST_BACKGROUND = 0.25
HEAVY_TAIL = 2.0  # standard deviation, over what the quartiles would suggest for a Gaussian


def _requested(visible: Any, table: Table) -> list[str]:
    n_columns = table.values.shape[1]
    if isinstance(visible, Mapping):
        types = ["auto"] * n_columns
        for key, name in visible.items():
            types[column_number(key, table.names, n_columns, "visible")] = name
    elif isinstance(visible, list | tuple | np.ndarray):
        types = list(visible)
        if len(types) != n_columns:
            raise ValueError(
                f"visible names {len(types)} unit types, but X has {n_columns} columns."
            )
    else:
        return [choice("visible", visible, ("auto", *UNITS))] * n_columns
    return [str(choice("visible", name, ("auto", *UNITS))) for name in types]


def column_number(key: Any, names: list[str] | None, n_columns: int, setting: str) -> int:
    """Find a column given by name or by position."""
    if names and key in names:
        return names.index(key)
    if isinstance(key, int | np.integer) and 0 <= key < n_columns:
        return int(key)
    raise ValueError(f"{setting} refers to column {key!r}, which X does not have.")


def _pixel_range(summary: Summary) -> float | None:
    """Return the brightest value, if the table looks like intensities."""
    lit = summary.most[summary.most > 0]
    if len(lit) < LEAST_PIXEL_COLUMNS or summary.least.min() < 0:
        return None
    background = summary.zeros.sum() / summary.present.sum()
    shares_one_scale = np.median(lit) >= 0.75 * lit.max()
    return float(lit.max()) if background >= LEAST_BACKGROUND and shares_one_scale else None


def _one_hot_runs(binary: np.ndarray, sample: np.ndarray) -> dict[int, int]:
    """Find neighbouring 0/1 columns of which exactly one is set in every row: first -> count."""
    runs, first = {}, 0
    while first < len(binary):
        total, end = np.zeros(len(sample)), first
        while end < len(binary) and binary[end] and total.max() <= 1 and total.min() < 1:
            total, end = total + sample[:, end], end + 1
        if end - first > 2 and (total == 1).all():
            runs[first], first = end - first, end
        else:
            first += 1
    return runs


def choose_encoding(
    visible: Any,
    table: Table,
    summary: Summary,
    sample: Callable[[], np.ndarray],
    count_values: Callable[[int], Counts],
    *,
    predicts: bool,
    bounded: bool,
) -> Encoding:
    """Build the encoding for an estimator's `visible` setting.

    A model that `predicts` never has to give its input back, so it is free to add features. With
    `bounded`, real columns are put in [0, 1], as exponential hidden units need.
    """
    types = _requested(visible, table)
    chosen = np.array([name != "auto" for name in types])
    if (summary.present == 0).any():
        raise ValueError(
            f"X's {table.describe(int(summary.present.argmin()))} is empty. Leave it out."
        )
    binary = (summary.least >= 0) & (summary.zeros + summary.ones == summary.present)
    spins = (summary.ones == summary.present).all() and summary.least.min() < 0
    brightest = None if table.levels or chosen.any() else _pixel_range(summary)
    if not (predicts or table.levels) and summary.least.min() >= 0 and summary.most.max() <= 1:
        brightest = 1.0

    n_columns = len(types)
    offset, scale = np.zeros(n_columns), np.ones(n_columns)
    spread = np.sqrt(summary.variance)
    spread[spread <= 1e-12 * np.abs(summary.mean)] = 1  # constant, up to rounding
    for column, name in enumerate(types):
        if column in table.levels:
            if name not in ("auto", "categorical"):
                raise ValueError(
                    f"X's {table.describe(column)} holds categories, so it cannot be {name}."
                )
            name = "categorical"
        elif name == "auto" and spins:
            name = "spin"
        elif name == "auto" and (brightest or binary[column]):
            name, scale[column] = "bernoulli", 1 / (brightest or 1)
        elif name == "auto" and bounded:
            name, offset[column] = "truncated_exponential", summary.least[column]
            scale[column] = 1 / (summary.most[column] - summary.least[column] or 1)
        elif name in ("auto", "gaussian"):
            name, offset[column], scale[column] = (
                "gaussian",
                summary.mean[column],
                1 / spread[column],
            )
        elif name in ("exponential", "relu") and summary.mean[column] > 0:
            scale[column] = 1 / summary.mean[column]
        types[column] = name

    mixed = not brightest and not binary.all()
    free = binary & ~chosen & np.array([name == "bernoulli" for name in types])
    groups = _one_hot_runs(free, sample()) if mixed and free.sum() > 2 else {}
    builder = _Builder()
    grouped_until = 0
    for column, name in enumerate(types):
        # The sample suggests a group; the whole table's counts confirm it.
        size = groups.get(column, 0)
        if size and summary.ones[column : column + size].sum() == summary.n_rows:
            grouped_until = column + size
            builder.segments.append(("categorical", 0))
        if name == "categorical":
            builder.add_categories(column, count_values(column), table)
            continue
        types[column] = name = "categorical" if column < grouped_until else name
        mean = (summary.mean[column] - offset[column]) * scale[column]
        builder.add(name, column, LINEAR, offset[column], scale[column], mean)
    automatic_reals = [c for c, name in enumerate(types) if name == "gaussian" and not chosen[c]]
    if predicts and automatic_reals:
        builder.add_compressed(automatic_reals, sample(), spread)
    sources, kinds, offsets, scales, means = map(np.array, zip(*builder.units, strict=True))
    encoding = Encoding(
        types,
        tuple(builder.segments),
        sources,
        kinds,
        offsets,
        scales,
        means,
        table.levels,
        table.names,
        chosen,
    )
    encoding.check_range(table, summary.least, summary.most)
    return encoding


class _Builder:
    """Collects units, and the runs of one type that they form."""

    def __init__(self) -> None:
        self.units: list[tuple[int, int, float, float, float]] = []
        self.segments: list[tuple[str, int]] = []

    def add(
        self, name: str, column: int, kind: int, offset: float, scale: float, mean: float
    ) -> None:
        count = self.segments.pop()[1] if self.segments and self.segments[-1][0] == name else 0
        self.segments.append((name, count + 1))
        self.units.append((column, kind, float(offset), float(scale), float(mean)))

    def add_categories(self, column: int, counts: Counts, table: Table) -> None:
        values = range(len(table.levels[column])) if column in table.levels else sorted(counts)
        if len(values) > MOST_LEVELS:
            raise ValueError(
                f"X's {table.describe(column)} has {len(values)} different values, "
                "and a categorical "
                f"column may have {MOST_LEVELS}. Give it another unit type."
            )
        self.segments.append(("categorical", 0))
        total = sum(counts.values())
        for value in values:
            self.add("categorical", column, INDICATOR, value, 1, counts.get(value, 0) / total)

    def add_compressed(self, columns: list[int], sample: np.ndarray, spread: np.ndarray) -> None:
        """Give each heavy-tailed column a second, compressed unit.

        Standardising such a column squeezes most rows into one point. The linear unit stays, since
        the target may well be linear in the tail; a regressor drops it if its own is not.
        """
        ordered = np.sort(sample[:, columns], axis=0)  # NaN sorts last
        counts = (~np.isnan(ordered)).sum(axis=0)
        places = np.round(np.outer([0.25, 0.5, 0.75], counts - 1)).astype(int)
        quartiles = np.take_along_axis(ordered, places, axis=0).T.tolist()
        for index, (column, (low, median, high)) in enumerate(zip(columns, quartiles, strict=True)):
            if counts[index] < 10:
                continue
            values = ordered[: counts[index], index]
            width = (high - low) / 1.349 or np.median(
                np.abs(values[values != median] - median).tolist() or [0]
            )
            if 0 < HEAVY_TAIL * width < spread[column] and values.std() > 0:
                mean = np.arcsinh((values - median) / width).mean()
                self.add("gaussian", column, ASINH, median, 1 / width, mean)
