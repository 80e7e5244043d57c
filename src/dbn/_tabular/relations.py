"""Relations that bins would blur: a column's distance from another, and the cycles of a time.

A column that closely follows another is modelled as its distance from it, and a time as a week, a
day of the week and a time of day. Drawn rows that break an order which every real row keeps, as
of a discharge and its admission, are drawn again.
"""

import itertools
from typing import TypedDict

import numpy as np

from dbn._types import Tree

from .bins import count_decimals
from .columns import DAY, Column, has_levels
from .disclosure import People
from .formulas import Formula, find_formulas

MIN_ROWS, MAX_ROWS, MAX_COLUMNS = 20, 5000, 200
MIN_CROSSINGS = 10  # That unrelated columns would show, for an order to be no accident.
MAX_RELATIVE_SPREAD = 0.25  # Of a distance, beside that of the column itself.
MIN_CYCLES = 4


class Relations(TypedDict):
    """Each refers to columns by their positions."""

    orders: list[tuple[int, int, bool]]  # The earlier, the later, and whether they may be equal.
    distances: list[tuple[int, int, int]]  # The earlier, the later, and the decimals between.
    cycles: list[tuple[int, int, int]]  # A column, and a period and its start in that one's steps.
    ranges: dict[int, np.ndarray]  # The bounded extremes of the columns in the last two.
    formulas: list[Formula]


def in_steps_of(columns: list[Column], table: np.ndarray, source: int, target: int) -> np.ndarray:
    """Return one column's values on the scale of another."""
    given, wanted = columns[source], columns[target]
    absolute = table[:, source] * (given["step"] or 1) + (given["origin"] - wanted["origin"])
    return absolute / (wanted["step"] or 1)


def _base(columns: list[Column], table: np.ndarray, earlier: int, later: int) -> np.ndarray:
    values = in_steps_of(columns, table, earlier, later)
    return np.ceil(values) if columns[later]["step"] else values


def find_relations(
    columns: list[Column], table: np.ndarray, kept: np.ndarray, people: People
) -> Relations:
    """Look for them in rows that come in no order."""
    found, spreads = Relations(orders=[], distances=[], cycles=[], ranges={}, formulas=[]), {}
    numbers = [n for n, column in enumerate(columns) if not has_levels(column)][:MAX_COLUMNS]
    found["formulas"] = find_formulas(table, [n for n in numbers if not columns[n]["step"]])
    for earlier, later in itertools.permutations(numbers, 2):
        first = in_steps_of(columns, table[:MAX_ROWS], earlier, later)
        second = table[:MAX_ROWS, later]
        if columns[earlier]["kind"] != columns[later]["kind"] or (first > second).any():
            continue
        if (first > np.roll(second, 1)).sum() < MIN_CROSSINGS:
            continue
        gaps = table[:, later] - in_steps_of(columns, table, earlier, later)
        if np.isfinite(gaps).sum() < MIN_ROWS or np.nanmin(gaps) < 0 or np.nanmax(gaps) == 0:
            continue
        found["orders"].append((earlier, later, bool(np.nanmin(gaps) == 0)))
        spread = np.nanstd(gaps) / np.nanstd(table[:, later])
        if spread < MAX_RELATIVE_SPREAD and (np.isnan(gaps) == np.isnan(table[:, later])).all():
            spreads[earlier, later] = spread

    bases = {later: earlier for earlier, later in sorted(spreads, key=lambda pair: -spreads[pair])}
    # A column that others follow has the lower mean, and must be put together before them.
    for later in sorted(
        bases, key=lambda n: np.nanmean(in_steps_of(columns, table, n, numbers[0]))
    ):
        decimals = [count_decimals(table[:, n]) for n in (bases[later], later)]
        if decimals[0] == decimals[1] or columns[later]["step"]:
            found["distances"].append(
                (bases[later], later, decimals[1] if decimals[1] >= 0 else 12)
            )
            found["ranges"][later] = np.nanquantile(kept[:, later], [0, 1])

    for index in numbers:
        column, values = columns[index], table[:, index]
        is_free = column["kind"] == "time" and index not in found["ranges"]
        if not is_free or DAY % column["step"] or people.are_rare(values).mean() < 0.05:
            continue
        span, day = np.nanmax(values) - np.nanmin(values), DAY // column["step"]
        cycles = [(index, day, column["origin"] // column["step"])] * int(
            day > 1 and span > MIN_CYCLES * day
        )
        found["cycles"] += cycles + [(index, 7, 0)] * int(span > MIN_CYCLES * 7 * day)
        found["ranges"][index] = np.nanquantile(kept[:, index], [0, 1])
    return found


def take_apart(relations: Relations, columns: list[Column], table: np.ndarray) -> np.ndarray:
    """Return the table that is modelled. Each cycle adds a column for the place within it."""
    parts = list(table.T)
    for earlier, later, decimals in relations["distances"]:
        parts[later] = (table[:, later] - _base(columns, table, earlier, later)).round(decimals)
    for index, period, start in relations["cycles"]:
        parts[index], place = np.divmod(parts[index] + start, period)
        parts.append(place)
    return np.column_stack(parts)


def put_together(relations: Relations, columns: list[Column], parts: np.ndarray) -> np.ndarray:
    """Undo `take_apart`."""
    table, places = parts[:, : len(columns)].copy(), list(parts.T[len(columns) :])
    for index, period, start in reversed(relations["cycles"]):
        table[:, index] = table[:, index].round() * period + places.pop().round() - start
    for earlier, later, decimals in relations["distances"]:
        table[:, later] = (table[:, later] + _base(columns, table, earlier, later)).round(decimals)
    return table


def are_broken(state: Tree, table: np.ndarray, given: np.ndarray) -> np.ndarray:
    """Mark the rows whose drawn cells break an order, or lie beyond their column's extremes."""
    relations, is_drawn = state["relations"], np.isnan(given)
    is_broken = np.zeros(len(table), bool)
    for earlier, later, may_be_equal in relations["orders"]:
        gaps = table[:, later] - in_steps_of(state["columns"], table, earlier, later)
        is_reversed = gaps < 0 if may_be_equal else gaps <= 0
        is_broken |= is_reversed & (is_drawn[:, earlier] | is_drawn[:, later])
    worked_out = [index for formula in relations["formulas"] for index in formula["columns"]]
    for index in {*relations["ranges"], *worked_out}:
        known = known_values(state, index)
        is_outside = (table[:, index] < known.min()) | (table[:, index] > known.max())
        is_broken |= is_outside & is_drawn[:, index]
    return is_broken


def known_values(state: Tree, index: int) -> np.ndarray:
    """Return some values of a column, with its bounded extremes among them."""
    return state["relations"]["ranges"].get(index, state["encoders"][index]["values"])
