"""Finds the columns that others fix by a sum or a product, as a total's parts fix it.

The RBM learns such a rule only as finely as its bins, so one column of each is worked out anew.
"""

from collections.abc import Iterator
from typing import TypedDict

import numpy as np

from .bins import count_decimals

MIN_ROWS, MAX_ROWS = 20, 2000
MAX_RESIDUAL, MIN_WEIGHT = 0.01, 0.005  # In standard deviations.


class Formula(TypedDict):
    """The columns, or their logs, times the weights add up to the constant in every row."""

    columns: np.ndarray  # The widest comes first.
    decimals: list[int]
    weights: np.ndarray
    constant: float
    is_product: bool


def _solved(formula: Formula, table: np.ndarray, place: int) -> np.ndarray:
    """Return the values that the other columns give to the one at this place in a formula."""
    others = np.delete(table[:, formula["columns"]], place, axis=1)
    with np.errstate(all="ignore"):
        terms = np.log(others) if formula["is_product"] else others
        rest = formula["constant"] - terms @ np.delete(formula["weights"], place)
        value = rest / formula["weights"][place]
        value = np.exp(value) if formula["is_product"] else value
    decimals = formula["decimals"][place]
    return value if decimals < 0 else value.round(decimals)


def _search(table: np.ndarray, numbers: np.ndarray, is_product: bool) -> Iterator[Formula]:
    """Regress each column on the narrower ones that are free, and keep what fits every row."""
    terms = np.log(table[:, numbers]) if is_product else table[:, numbers]
    stds, free = terms.std(axis=0), np.zeros(0, int)
    scaled = (terms - terms.mean(axis=0)) / np.where(stds > 0, stds, 1)
    products = scaled.T @ scaled
    for index in np.argsort(stds, kind="stable")[np.sum(stds == 0) :]:
        weights = np.linalg.solve(products[np.ix_(free, free)], products[free, index])
        parts = free[np.abs(weights) > MIN_WEIGHT][::-1]
        weights = np.linalg.solve(products[np.ix_(parts, parts)], products[parts, index])
        if (scaled[:, index] - scaled[:, parts] @ weights).std() > MAX_RESIDUAL:
            free = np.append(free, index)
            continue
        places = np.append(index, parts)
        weights = np.append(1, -weights * stds[index] / stds[parts])
        weights = np.where(np.abs(weights - weights.round()) < 1e-3, weights.round(), weights)
        decimals = [count_decimals(table[:, column]) for column in numbers[places]]
        constant = float(np.median(terms[:, places] @ weights))
        formula = Formula(
            columns=numbers[places],
            decimals=decimals,
            weights=weights,
            constant=constant,
            is_product=is_product,
        )
        last_digit = 10.0 ** -decimals[0] if decimals[0] >= 0 else 0
        solved, real = _solved(formula, table, 0), table[:, numbers[index]]
        if len(parts) > 1 and np.allclose(solved, real, 1e-6, 1.5 * last_digit):
            yield formula


def find_formulas(table: np.ndarray, numbers: list[int]) -> list[Formula]:
    """Look among some columns of rows that come in no order."""
    table = table[:MAX_ROWS]
    columns = np.array(numbers, int)[np.isnan(table[:, numbers]).mean(axis=0) < 0.25]
    table = table[~np.isnan(table[:, columns]).any(axis=1)]
    if len(table) < MIN_ROWS + len(columns):
        return []
    positive = columns[(table[:, columns] > 0).all(axis=0)]
    return [*_search(table, positive, True), *_search(table, columns, False)]


def apply_formulas(formulas: list[Formula], table: np.ndarray, given: np.ndarray) -> None:
    """Work out, in each row, the widest column of each formula that was not given."""
    for formula in formulas * 2:  # One may use the result of a later one.
        is_free = np.isnan(given[:, formula["columns"]])
        places = np.where(is_free.any(axis=1), is_free.argmax(axis=1), -1)
        for place in np.unique(places[places >= 0]):
            values, own = _solved(formula, table, place), table[:, formula["columns"][place]]
            np.copyto(own, values, where=(places == place) & np.isfinite(values + own))
