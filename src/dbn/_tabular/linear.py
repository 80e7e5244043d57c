"""The features of an imputer's linear model, which is a Gaussian.

Bins cannot follow a linear relation more finely than their width, nor beyond the training rows.
"""

from typing import TypedDict

import numpy as np
from scipy.special import ndtr

from dbn._data import Gaussian
from dbncore import statistics

from .columns import UNSEEN
from .disclosure import value_counts

MAX_RESIDUAL = 8  # In standard deviations, given the row's other cells.
NORMAL_SCORES = np.linspace(-3, 3, 49)
MIN_NORMALITY, ROWS_FOR_A_SCORE = 0.95, 100
MAX_INDICATORS, MIN_INDICATED_ROWS, ROWS_FOR_AN_INDICATOR = 160, 10, 15


class Features(TypedDict):
    """The columns of numbers, the normal scores of the skewed ones, and indicators of levels."""

    columns: np.ndarray  # The column that each feature reads.
    quantiles: np.ndarray  # The values of each skewed column at NORMAL_SCORES.
    levels: np.ndarray  # The level that each indicator stands for.
    means: np.ndarray
    stds: np.ndarray


def wild_cells(gaussian: Gaussian, features: np.ndarray, is_suspect: np.ndarray) -> np.ndarray:
    """Mark those of the suspect cells that the rest of their rows contradict."""
    precision, is_wild = gaussian["precision"], np.zeros_like(is_suspect)
    while is_suspect.any():
        filled = statistics.condition(**gaussian, rows=np.where(is_wild, np.nan, features))[0]
        residuals = np.abs((filled - gaussian["mean"]) @ precision) / np.sqrt(np.diag(precision))
        residuals = np.where(is_suspect, residuals, 0)
        is_worst = (residuals == residuals.max(axis=1, keepdims=True)) & (residuals > MAX_RESIDUAL)
        is_wild |= is_worst
        is_suspect = is_suspect & ~is_worst & is_worst.any(axis=1, keepdims=True)
    return is_wild


def _is_skewed(quantiles: np.ndarray) -> bool:
    """Tell whether a column's quantiles bend away from a Gaussian's, over several values."""
    return len(set(quantiles)) > 4 and np.corrcoef(quantiles, NORMAL_SCORES)[0, 1] < MIN_NORMALITY


def choose_features(table: np.ndarray, kept: np.ndarray, is_number: np.ndarray) -> Features:
    """Choose the features of a table, with quantiles from the values that may be kept."""
    indicators = []
    for column in np.flatnonzero(~is_number):
        counts = value_counts(kept[:, column])[1]
        others = np.argsort(-counts, kind="stable")[1:]  # They imply the commonest.
        indicators += [(counts[n], column, n) for n in others if counts[n] >= MIN_INDICATED_ROWS]
    n_indicators = min(MAX_INDICATORS, len(table) // ROWS_FOR_AN_INDICATOR)
    indicators = sorted(indicators, reverse=True)[:n_indicators]
    _, indicated, levels = np.array(indicators, int).reshape(-1, 3).T

    numbers = np.flatnonzero(is_number)
    quantiles = np.nanquantile(kept, ndtr(NORMAL_SCORES), axis=0).T
    skewed = [n for n in numbers if _is_skewed(quantiles[n])]
    skewed = skewed[: len(table) // ROWS_FOR_A_SCORE]
    columns = np.array([*numbers, *skewed, *indicated], int)
    features = Features(
        columns=columns,
        quantiles=quantiles[skewed],
        levels=levels,
        means=np.zeros(1),
        stds=np.ones(1),
    )
    raw = read_features(features, table)
    stds = np.nanstd(raw - np.nanmin(raw, axis=0), axis=0)
    features["means"] = np.nanmean(raw, axis=0)
    features["stds"] = np.where(stds > 0, stds, 1)
    return features


def read_features(features: Features, table: np.ndarray) -> np.ndarray:
    """Return the standardised features of some rows."""
    raw = table[:, features["columns"]]
    end = raw.shape[1] - len(features["levels"])
    for values, quantiles in zip(raw.T[:end][::-1], features["quantiles"][::-1], strict=False):
        distinct, ties = np.unique(quantiles, return_inverse=True)
        values[:] = np.interp(
            values, distinct, np.bincount(ties, NORMAL_SCORES) / np.bincount(ties)
        )
    codes = raw[:, end:]
    codes[:] = np.where(codes > UNSEEN, codes == features["levels"], np.nan)
    return (raw - features["means"]) / features["stds"]
