"""A Gaussian over some columns, fitted to incomplete rows by EM (Dempster et al. 1977)."""

from typing import TypedDict

import numpy as np

from dbncore import statistics

ITERATIONS, WARM_ITERATIONS = (6, 40), (2, 40)  # The fewest and the most.
TOLERANCE = 0.002
MAX_WORK = 4e7  # In entries of the missing cells' covariances, over all iterations.


class Gaussian(TypedDict):
    """A distribution of features that are about standardised."""

    mean: np.ndarray
    precision: np.ndarray


def _em_step(gaussian: Gaussian, features: np.ndarray) -> Gaussian:
    n_rows, size = features.shape
    filled, _, uncertainty = statistics.condition(**gaussian, rows=features)
    covariance = np.cov(filled.T, bias=True) + uncertainty / n_rows
    # The ridge follows each feature's own noise, so that an exact relation stays exact. But as the
    # features near the rows in number, every relation looks exact.
    features_per_row = size / np.isfinite(features).sum(axis=0).clip(1)
    ridge = features_per_row.clip(max=0.2) / np.diag(gaussian["precision"])
    ridge += 1e-8 + 0.5 * features_per_row.clip(max=1) ** 3
    return Gaussian(mean=filled.mean(axis=0), precision=np.linalg.inv(covariance + np.diag(ridge)))


def fit_gaussian(features: np.ndarray, start: Gaussian | None = None) -> Gaussian:
    """Fit to rows in no order, with NaN where missing. A `start` lets it afford more rows."""
    fewest, most = WARM_ITERATIONS if start else ITERATIONS
    size = features.shape[1]
    work = np.cumsum(np.isnan(features).sum(axis=1) ** 2.0)
    n_rows = max(10 * size, int(np.searchsorted(work, MAX_WORK / fewest)))
    n_iterations = int(np.clip(MAX_WORK / (work[:n_rows][-1] + 1), fewest, most))
    gaussian = start or Gaussian(mean=np.zeros(size), precision=np.eye(size))
    for _ in range(n_iterations if size else 0):
        before = np.diag(gaussian["precision"])
        gaussian = _em_step(gaussian, features[:n_rows])
        if np.abs(np.log(np.diag(gaussian["precision"]) / before)).max() < TOLERANCE:
            break
    return gaussian


def draw_missing(gaussian: Gaussian, features: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a copy with a joint draw of each row's missing features."""
    noise = rng.standard_normal(features.shape)
    return statistics.condition(**gaussian, rows=features, noise=noise)[0]
