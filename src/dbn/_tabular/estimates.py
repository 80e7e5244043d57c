"""What an imputer's RBM and its linear model expect of missing cells, and how they are blended."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax

from dbn._backend import seeded
from dbn._types import Tree
from dbncore import statistics

from .bins import bin_of
from .columns import UNSEEN, are_numbers
from .inner import impute_proba
from .linear import read_features

HIDDEN, N_HIDINGS = 0.15, 5  # The fraction of held-out cells hidden at a time, and how often.
LOG_ODDS, PRIOR_STD = np.arange(-5.0, 4.0, 0.5), 1.2  # They are in favour of the RBM.
TEMPERATURE = 2.0  # Squared errors have heavier tails than a Gaussian's.
MEAN_FIELD_STEPS, CHAIN_STEPS = 10, 16


def states_of(state: Tree, table: np.ndarray) -> np.ndarray:
    """Return each cell's bin, with NaN for a missing value or a new level."""
    bins = np.column_stack(list(map(bin_of, state["encoders"], table.T)))
    is_new = ~are_numbers(state["columns"]) & (table == UNSEEN)
    return np.where(np.isnan(table) | is_new, np.nan, bins)


class Estimates(NamedTuple):
    """Of the linear model's standardised features. The first three are (n_rows, n_features)."""

    rbm: np.ndarray
    linear: np.ndarray
    shift: np.ndarray  # It lowers the log-odds where a row leaves the linear model far surer.
    probabilities: list[np.ndarray]  # The RBM's, of each column's bins.
    bin_means: list[np.ndarray]  # Each feature's mean in each bin of its column.

    def blended(self, log_odds: np.ndarray) -> np.ndarray:
        """Return the weighted means."""
        return self.linear + expit(log_odds + self.shift) * (self.rbm - self.linear)

    def tilted(self, state: Tree, table: np.ndarray, means: np.ndarray) -> list[np.ndarray]:
        """Return the probabilities of the bins, changed as little as gives them these means.

        The RBM knows a column's shape, but from few rows it learns every relation too weakly.
        """
        found = list(self.probabilities)
        # A number's own mean comes last, since it matters more than that of its normal score.
        for index, column in reversed(list(enumerate(state["features"]["columns"]))):
            wanted = np.where(np.isnan(table[:, column]), means[:, index], np.nan)
            found[column] = statistics.tilt(found[column], self.bin_means[index], wanted)
        return found


def estimate(state: Tree, table: np.ndarray, rng: np.random.Generator | None = None) -> Estimates:
    """Ask both models. The RBM answers by mean field or, given random numbers, by a chain."""
    method = ("mean", CHAIN_STEPS) if rng else ("mean_field", MEAN_FIELD_STEPS)
    probabilities = impute_proba(state["rbms"][0], states_of(state, table), *method, rng)
    features, encoders = state["features"], state["encoders"]
    length = max(len(encoder["values"]) for encoder in encoders)
    kept = read_features(features, np.transpose([np.resize(e["values"], length) for e in encoders]))
    bin_means, (means, squares) = [], np.zeros((2, len(table), kept.shape[1]))
    for index, column in enumerate(features["columns"]):
        bins = encoders[column]["bins"]
        values, sizes = kept[: len(bins), index], np.bincount(bins)
        bin_means.append(np.bincount(bins, values) / sizes)
        means[:, index] = probabilities[column] @ bin_means[-1]
        squares[:, index] = probabilities[column] @ (np.bincount(bins, values**2) / sizes)
    rows = read_features(features, table)
    linear, variances, _ = statistics.condition(**state["gaussian"], rows=rows)
    ratios = (2 * variances + 1e-12) / (np.abs(squares - means**2) + 1e-12)
    return Estimates(means, linear, 2 * np.log(ratios).clip(max=0), probabilities, bin_means)


def fit_log_odds(state: Tree, held_out: np.ndarray) -> np.ndarray:
    """Weigh the RBM against the linear model for each feature, by their errors on hidden cells.

    It is a posterior mean, so that a feature with few such cells is weighed as its like are.
    """
    table = np.tile(held_out, (N_HIDINGS, 1))
    is_hidden = seeded(state["random_state"], "hide").random(table.shape) < HIDDEN
    estimates = estimate(state, np.where(is_hidden, np.nan, table))
    truth = read_features(state["features"], np.where(is_hidden, table, np.nan))
    errors = [np.nansum((estimates.blended(each) - truth) ** 2, axis=0) for each in LOG_ODDS]
    evidence = -0.5 * np.isfinite(truth).sum(axis=0) / TEMPERATURE * np.log(np.add(errors, 1e-12))
    ends = are_numbers(state["columns"]).sum(), truth.shape[1] - len(state["features"]["levels"])
    return np.concatenate(list(map(_posterior_means, np.split(evidence, ends, axis=1))))


def _posterior_means(evidence: np.ndarray) -> np.ndarray:
    mean = np.zeros(1)
    for own in (evidence.sum(axis=1, keepdims=True), evidence):
        prior = -0.5 * ((LOG_ODDS[:, None] - mean) / PRIOR_STD) ** 2
        mean = LOG_ODDS @ softmax(own + prior, axis=0)
    return mean
