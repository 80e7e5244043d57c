"""Gives an RBM's modes the data's weights, where its chains could not cross between them to learn.

Chains that stay in their modes teach the weights within each, and leave those between them to
drift. Annealing measures the drift, and a change of the visible biases along the few directions in
which the data's clusters differ takes it back: a step of maximum likelihood by importance sampling.
"""

import numpy as np

from dbn._backend import Gibbs, Layer, has_input_limit, means_above, seeded, statistics, sums_by
from dbn._training import Fit
from dbn._types import Array

from .annealing import PILOT_CHAINS, anneal
from .embedding import try_small_mixture
from .modes import find_modes
from .monitor import LikelihoodMonitor
from .sampler import Sampler

DIRECTIONS, ROUNDS, RUNS, STEPS = 8, 4, 768, 600


def _directions(mixture: Layer, rows: Array) -> Array:
    """Return the main directions of the components' means, (n_visible, n), scaled for `rows`."""
    means = means_above(mixture.mirrored(), np.eye(mixture.n_hidden)) - rows.mean(axis=0)
    variances, mixes = np.linalg.eigh(sums_by(means.T, means.T))
    main = np.flatnonzero(variances > 0.02 * variances.max())[-DIRECTIONS:]
    directions = sums_by(means, mixes[:, main])
    return directions / np.maximum(sums_by(rows.T, directions).std(axis=0), 1e-6)


def balance_modes(sampler: Sampler) -> None:
    """Change the visible biases in place, unless independence moves have done the work."""
    layer = sampler.layer
    if layer.mixture is None:
        return
    base, _ = find_modes(sampler, PILOT_CHAINS)
    if base.fits_closely:
        return
    rows = sampler.from_data(4 * PILOT_CHAINS, Gibbs(0))
    directions = _directions(layer.mixture, rows)
    centre = np.einsum("v,vn->n", rows.mean(axis=0), directions)
    for _ in range(ROUNDS):
        runs = anneal(sampler, base, RUNS, STEPS)
        change = statistics.centring_change(runs.weights, sums_by(runs.ends.T, directions) - centre)
        layer.visible_bias += np.einsum("vn,n->v", directions, change)
        if change @ change < 0.1:  # so small that the runs measured it well
            return
        base, _ = find_modes(sampler, PILOT_CHAINS)


def settle_modes(monitor: LikelihoodMonitor, tries_mixture: bool, fit: Fit) -> None:
    """Take the last step of maximum likelihood, which may put a small mixture in its place."""
    layer = fit.layers[monitor.layer]
    if has_input_limit(layer.visible):
        return
    sampler = Sampler(layer, seeded(fit.seed, monitor.layer, "polish"), fit.n_jobs)
    balance_modes(sampler)
    if tries_mixture:
        try_small_mixture(sampler, monitor, fit)
