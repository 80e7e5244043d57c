"""Writes a small mixture as an RBM, which replaces the trained one if it fits better.

Far-apart modes make the likelihood so steep that gradients only come near it. Where the data is
little more than a few such modes, one hidden unit for each does better, and is found at once.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax

from dbn._backend import Layer, Units, log_weights
from dbn._training import Fit
from dbn._types import Array, Generator

from .annealing import pilot_run
from .likelihood import enumerate_states
from .mixture import fit_mixture, log_priors_of, with_priors
from .monitor import LikelihoodMonitor
from .sampler import Sampler

MAX_MODES, EM_ITERATIONS, MAX_ROWS = 12, 6, 8000
TIE = 0.1  # nats
MAX_LOG_ODDS = 6  # of a mode, against the state with no hidden unit on
IDLE_STD = 1e-3  # of the other hidden units' weights, so that they can learn if training goes on


def _as_rbm(mixture: Layer, blend: Array, log_odds: float) -> Layer:
    """Give each component a unit that moves the visible inputs from a blend of all to its own."""
    priors = softmax(log_priors_of(mixture))
    rbm = Layer(mixture.visible, (("bernoulli", mixture.n_hidden),))
    rbm.visible_parameters[:] = mixture.visible_parameters
    rbm.visible_bias[:] = (mixture.weights * blend).sum(axis=1)
    rbm.weights[:] = mixture.weights - rbm.visible_bias[:, None]
    none_on = log_weights(rbm.mirrored(), np.zeros((1, mixture.n_hidden)))
    rbm.hidden_bias[:] = with_priors(mixture, np.log(priors) + log_odds + none_on).hidden_bias
    return rbm


def _best_rbm(mixture: Layer) -> Layer:
    """Choose the blend that leaves least weight on states with two units on.

    They have next to none if the modes are far apart in many directions.
    """
    count = mixture.n_hidden
    each, (first, second) = np.eye(count), np.triu_indices(count, 1)
    states = np.vstack([np.zeros(count), each[first] + each[second]])

    def log_pairs(blend: Array) -> float:
        none_on, *two_on = log_weights(_as_rbm(mixture, blend, 0).mirrored(), states)
        return float(logsumexp([-2 * MAX_LOG_ODDS, *(two_on - none_on)]))

    blend = np.full(count, 1 / count)
    if log_pairs(blend) > 1 - 2 * MAX_LOG_ODDS:
        blend = minimize(log_pairs, blend, method="SLSQP", options={"eps": 1e-3, "maxiter": 50}).x
    # At these odds, as much weight is lost to two units on as to none.
    return _as_rbm(mixture, blend, -log_pairs(blend) / 2)


def _widened(small: Layer, hidden: Units, means: Array, rng: Generator) -> Layer:
    """Return the small RBM with more hidden units, which are idle on rows of these means."""
    layer = Layer(small.visible, hidden)
    count = small.n_hidden
    layer.weights[:] = rng.normal(0, IDLE_STD, layer.weights.shape)
    layer.center(means)
    layer.weights[:, :count] = small.weights
    layer.hidden_bias[:count] = small.hidden_bias
    layer.visible_parameters[:] = small.visible_parameters
    layer.visible_bias -= layer.weights[:, count:].sum(axis=1) / 2
    return layer


def try_small_mixture(sampler: Sampler, monitor: LikelihoodMonitor, fit: Fit) -> None:
    """Put a small mixture in the RBM's place, if it fits the monitor's held-out rows better."""
    layer, rng, n_jobs = sampler
    if layer.hidden_type != "bernoulli" or layer.mixture is None:
        return
    dataset = fit.dataset
    rows = dataset.some(dataset.training, MAX_ROWS)
    units = dataset.stacked(monitor.units_of(rows, fit))
    held_out = dataset.stacked(monitor.units_of(monitor.rows, fit))
    weights = dataset.relative_weights(rows)

    def mean_log_weight(model: Layer) -> float:
        return float(log_weights(model, held_out, n_jobs).mean())

    mixtures = [
        fit_mixture(
            layer.visible, units, weights, count + 1, EM_ITERATIONS, rng, random_seeds=False
        )
        for count in range(min(MAX_MODES, layer.n_hidden))
    ]
    fits = np.array([mean_log_weight(mixture) for mixture in mixtures])
    if fits.max() < mean_log_weight(layer.mixture) - TIE:  # so the data has more than a few modes
        return
    small = _best_rbm(mixtures[np.argmax(fits > fits.max() - TIE)])
    score = mean_log_weight(small) - enumerate_states(small.mirrored(), 1)
    candidate = _widened(small, layer.hidden, held_out.mean(axis=0), rng)
    if score > mean_log_weight(layer) - pilot_run(sampler).runs.log_z:
        layer.buffer[:] = candidate.buffer
