"""Weighs an RBM's estimate of a number against a linear model's, cell by cell."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax

LEANINGS = np.arange(-5.0, 4.0, 0.5)  # log-odds in favour of the RBM
USUAL_LEANING, LEANING_SPREAD = 0.0, 1.2
CELLS_AS_ONE = 2.0  # squared errors have heavier tails than a Gaussian's


class Estimate(NamedTuple):
    """Of standardised numbers: (n_rows, n_columns) each."""

    means: np.ndarray
    variances: np.ndarray


def _log_odds(rbm: Estimate, linear: Estimate, leanings: np.ndarray | float) -> np.ndarray:
    """Follow each column's leaning, but less where the row leaves the linear model far surer."""
    sureness = np.log((2 * linear.variances + 1e-12) / (rbm.variances + 1e-12))
    return np.asarray(leanings + 2 * np.minimum(sureness, 0))


def share_of_draws(rbm: Estimate, linear: Estimate, leanings: np.ndarray) -> np.ndarray:
    """Return the share of each cell's draws to take from the RBM.

    A poor model may steady a mean, but its draws would widen every interval. So these go mostly to
    the better one, and in a tie to the RBM, which knows a column's skew and spikes.
    """
    return np.asarray(expit(2 * _log_odds(rbm, linear, leanings) + 2))


def blended(rbm: Estimate, linear: Estimate, leanings: np.ndarray | float) -> np.ndarray:
    """Return the weighted means."""
    return np.asarray(
        linear.means + expit(_log_odds(rbm, linear, leanings)) * (rbm.means - linear.means)
    )


def leanings_for(rbm: Estimate, linear: Estimate, truth: np.ndarray) -> np.ndarray:
    """Return each column's leaning, from the hidden cells that are not NaN in `truth`.

    It is a posterior mean, so that a column with few such cells leans as the others do.
    """
    errors = np.array([np.nansum((blended(rbm, linear, a) - truth) ** 2, axis=0) for a in LEANINGS])
    counts = (~np.isnan(truth)).sum(axis=0)
    evidence = -0.5 * counts / CELLS_AS_ONE * np.log(errors + 1e-12)

    def mean_given(evidence: np.ndarray, usual: float) -> np.ndarray:
        prior = -0.5 * ((LEANINGS - usual) / LEANING_SPREAD) ** 2
        return np.asarray(LEANINGS @ softmax(evidence + prior[:, None], axis=0))

    return mean_given(evidence, mean_given(evidence.sum(axis=1)[:, None], USUAL_LEANING)[0])
