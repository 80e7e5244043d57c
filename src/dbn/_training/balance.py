"""Gives an RBM's modes the data's weights, where its chains could not cross between them to learn.

Chains that stay in their modes teach the weights within each, and leave those between them to
drift. Annealing measures the drift, and a change of the visible biases along the few directions in
which the data's clusters differ takes it back: a step of maximum likelihood by importance sampling.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax

from dbn._engine.job import sums_by
from dbn._engine.layer import Layer
from dbn._engine.seeds import key_from
from dbn._engine.settings import Gibbs
from dbn._engine.units import units_in
from dbn._model.annealing import SURVEY_CHAINS, Annealed, anneal
from dbn._model.mixture import means_of
from dbn._model.modes import find_modes, from_data

DIRECTIONS, ROUNDS, RUNS, STEPS = 8, 4, 768, 600
LONGEST_CHANGE = 3  # runs that all end in one mode say which way to go, and not how far
LEAST_EFFECTIVE_AFTER = 30  # runs that must still carry weight after the change


def _directions(mixture: Layer, rows: np.ndarray) -> np.ndarray:
    """Return the main directions of the components' means, (n_visible, n), scaled for `rows`."""
    means = means_of(mixture) - rows.mean(axis=0)
    variances, mixes = np.linalg.eigh(sums_by(means.T, means.T))
    main = np.flatnonzero(variances > 0.02 * variances.max())[-DIRECTIONS:]
    directions = sums_by(means, mixes[:, main])
    return np.asarray(directions / np.maximum(sums_by(rows.T, directions).std(axis=0), 1e-6))


def _best_change(runs: Annealed, along: np.ndarray) -> np.ndarray:
    """Return the change that centres the weighted runs, which lie at `along`, (n_runs, n)."""

    def loss(change: np.ndarray, ridge: float) -> tuple[float, np.ndarray]:
        tilted = runs.log_weights - runs.log_z + along @ change
        gradient = np.einsum("r,rn->n", softmax(tilted), along) + ridge * change
        return logsumexp(tilted) + ridge * change @ change / 2, gradient

    for ridge in (0.01, 0.1, 1, 10):
        change = minimize(loss, np.zeros(along.shape[1]), (ridge,), jac=True).x
        after = runs._replace(log_weights=runs.log_weights + along @ change)
        if after.effective >= min(LEAST_EFFECTIVE_AFTER, runs.effective):
            break
    return np.asarray(change / max(1, np.linalg.norm(change) / LONGEST_CHANGE))


def balance_modes(layer: Layer, rng: np.random.Generator, n_jobs: int) -> None:
    """Change the layer's visible biases in place, unless its chains' jumps have done the work."""
    if layer.mixture is None or any(unit.has_input_limit for unit in units_in(layer.visible)):
        return
    start, _ = find_modes(layer, SURVEY_CHAINS, rng, n_jobs)
    if start.fits_closely:
        return
    rows = from_data(layer, 4 * SURVEY_CHAINS, Gibbs(0), key_from(rng), n_jobs)
    directions = _directions(layer.mixture, rows)
    centre = np.einsum("v,vn->n", rows.mean(axis=0), directions)
    for _ in range(ROUNDS):
        runs = anneal(layer, start, RUNS, STEPS, rng, n_jobs)
        change = _best_change(runs, sums_by(runs.ends.T, directions) - centre)
        layer.visible_bias += np.einsum("vn,n->v", directions, change)
        if change @ change < 0.1:  # so small that the runs measured it well
            return
        start, _ = find_modes(layer, SURVEY_CHAINS, rng, n_jobs)
