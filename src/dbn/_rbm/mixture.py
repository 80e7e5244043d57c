"""Fits a mixture of independent units to rows, by EM. The core draws from it and scores by it."""

import numpy as np

import dbncore
from dbn._backend import (
    Layer,
    Units,
    key_from,
    log_weights,
    means_above,
)
from dbn._types import Array, Generator, Jobs

SEEDING_ROWS = 1024


def log_priors_of(mixture: Layer) -> Array:
    """Return each component's log-prior, plus log Z."""
    return log_weights(mixture.mirrored(), np.eye(mixture.n_hidden))


def with_priors(mixture: Layer, log_priors: Array) -> Layer:
    """Return the mixture with these log-priors, (n_components,), and so with Z as their sum."""
    mixture = mixture.copy()
    mixture.hidden_bias[:] = 0
    mixture.hidden_bias[:] = log_priors - log_priors_of(mixture)
    return mixture


def mixture_of(visible: Units, units: Array, memberships: Array) -> Layer:
    """Return the likeliest mixture, given each row's weight in each component: EM's second half.

    `units` is (n_rows, n_units) and `memberships` (n_rows, n_components).
    """
    sizes = memberships.sum(axis=0, dtype=float)
    mixture = Layer(visible, (("categorical", len(sizes)),))
    dbncore.core.estimate_mixture(mixture, units, memberships)
    return with_priors(mixture, np.log((sizes + 1e-3) / sizes.sum()))


def fit_mixture(
    visible: Units,
    units: Array,
    weights: Array,
    max_components: int,
    n_iterations: int,
    rng: Generator,
    n_jobs: Jobs = 1,
    random_seeds: bool = True,
) -> Layer:
    """Return a mixture for rows of units, (n_rows, n_units) float32, with these weights."""
    seeds = units[rng.permutation(len(units))[:SEEDING_ROWS]]
    seeds = seeds[dbncore.core.spread_rows(seeds, max_components, random_seeds, key_from(rng))]
    # At first a row belongs to the nearest seed, by Euclidean distance.
    mixture = Layer(visible, (("categorical", len(seeds)),))
    mixture.weights[:] = 100 * seeds.T
    mixture.hidden_bias[:] = -50 * (seeds**2).sum(axis=1)
    for _ in range(n_iterations):
        memberships = means_above(mixture, units, n_jobs) * weights[:, None]
        is_used = memberships.sum(axis=0) > 0.5 * weights.min()
        mixture = mixture_of(visible, units, memberships[:, is_used])
    return mixture
