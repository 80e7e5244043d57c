"""Statistical disclosure control: what a model of a table may keep of its rows.

Identifiers are ignored, rare levels are suppressed, and rare numbers give way to a histogram.
"""

import re

import numpy as np
import pandas as pd

from dbn._backend import statistics
from dbn._data import as_series
from dbn._types import Array, Tree

from .columns import UNSEEN, Column, Columns, has_levels

MIN_PEOPLE, MIN_KEYS = 5, 8
PERSON = "person|patient|customer|client|user|member|employee|student|respondent|participant|author"
KEY_NAME = re.compile(
    rf"(.*_)?(({PERSON}|account|subject|row|record)_?(id|key|no|num|number|code)|{PERSON}"
    rf"|({PERSON}|first|last|full|sur)_?name|[gu]uid|ssn|iban|passport|e?mail(_address)?"
    r"|(tele)?phone(_number)?)|id|pid|uid|name"
)
KEY_TEXT = re.compile(rf".*(\w@\w|\d{{6}}|[0-9a-f]{{4}}-[0-9a-f]{{12}})|({PERSON})\W?_?\d", re.I)


def _looks_like_keys(column: Column, values: Array) -> bool:
    """Judge a column by its name, its text's form, long numbers that recur, or rare levels."""
    distinct = np.unique(values[~np.isnan(values)])
    is_whole = column["kind"] == "number" and not (distinct % 1).any()
    if len(distinct) < MIN_KEYS or not (has_levels(column) or is_whole):
        return False
    if KEY_NAME.fullmatch(re.sub(r"\W+|(?<=[a-z])(?=[A-Z])", "_", str(column["name"])).lower()):
        return True
    if is_whole and column["cell_type"] != "integer text":
        return statistics.are_long_keys(values, bool(column["step"]))
    examples = distinct if is_whole else column["levels"]
    if all(KEY_TEXT.match(str(example)) for example in examples.tolist()[:100]):
        return True
    rows = statistics.people(values[:, None][:, :0], MIN_PEOPLE)
    return not is_whole and statistics.rare_fraction(values, rows) > 0.5


def find_people(
    columns: Columns, table: Array, identifiers: list[int] | None, min_threshold: int
) -> Tree:
    """Tell whose each row is, and mark the columns to ignore. Identifiers not given are guessed.

    The threshold for a rare value falls to `min_threshold` as the table shrinks.
    """
    is_key = is_owner = np.isin(range(len(columns)), identifiers or [])
    if identifiers is None:
        dates = table[:, [column["kind"] in ("time", "duration") for column in columns]]
        is_key = np.array(list(map(_looks_like_keys, columns, table.T)))
        is_owner = is_key | [statistics.has_own_date(values, dates) for values in table.T]
    people = statistics.people(table[:, is_owner], min_threshold)
    min_levels = max(MIN_KEYS, people["count"] / 2) if identifiers is None else np.inf
    for column, values, identifies in zip(columns, table.T, is_key, strict=True):
        rare = has_levels(column) and statistics.rare_fraction(values, people)
        if statistics.is_scarce(values, people):
            column["ignored"] = "scarce"
        elif identifies or rare == 1 or (rare > 0.5 and len(column["levels"]) >= min_levels):
            column["ignored"] = "identifier"
    return people


def _only(levels: pd.Series, positions: Array) -> pd.Series:
    """Drop the other levels, from the dtype too. An ordered one keeps those that no row has."""
    kept = levels.take(positions)
    dtype = levels.dtype
    if dtype == "category":
        is_kept = np.full(len(dtype.categories), bool(dtype.ordered and len(kept)))
        is_kept[levels.cat.codes] = False
        is_kept[kept.cat.codes] = True
        categories = as_series(dtype.categories[is_kept].tolist(), dtype.categories.dtype)
        dtype = pd.CategoricalDtype(categories, dtype.ordered)
    return as_series(kept.tolist(), dtype).rename(levels.name)


def protect(columns: Columns, table: Array, people: Tree) -> Array:
    """Return the values that a model may keep.

    It strips `columns` of the rest, and recodes `table` to match. A rare level is UNSEEN there,
    and NaN in the result.
    """
    kept = table.copy()
    for column, values, own in zip(columns, table.T, kept.T, strict=True):
        if column["ignored"]:
            column.update({"levels": _only(column["levels"], np.arange(0)), "origin": 0, "step": 0})
            values[:] = own[:] = np.where(np.isnan(values), np.nan, 0)
        elif has_levels(column):
            positions, values[:] = statistics.common_levels(values, people)
            column["levels"] = _only(column["levels"], positions)
            own[:] = np.where(values == UNSEEN, np.nan, values)
        else:
            own[:] = statistics.smoothed(values, people)
    return kept
