"""Finds an RBM's modes, and a mixture that covers them for annealing to start from."""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from dbn._backend import Gibbs, Layer, log_weights, means_above
from dbn._types import Array
from dbncore import statistics

from .mixture import fit_mixture, mixture_of, with_priors
from .sampler import Sampler

SEARCH_STEPS, CHAINS_IN_A_COMPONENT, EM_ITERATIONS = 20, 64, 4
NOISE_WEIGHT = 0.05  # of a chain from noise beside one from the data, until annealing weighs them
IMPROPER = "This model's density does not integrate. Train it with more weight_decay."


class BaseMixture(NamedTuple):
    """Annealing's base distribution: mixtures of visible and hidden units that share priors."""

    visible: Layer
    hidden: Layer
    priors: Array  # (n_components,)
    fits_closely: bool = False  # nearly every chain would accept independence moves from it
    merged: "BaseMixture | None" = None  # one component for them all

    def with_priors(self, weights: Array) -> "BaseMixture":
        """Return the same components with priors in these proportions."""
        priors = softmax(np.log(weights + 1e-30))
        return self._replace(visible=with_priors(self.visible, np.log(priors)), priors=priors)


def _fits_closely(sampler: Sampler, mixture: Layer, states: Array) -> bool:
    """Tell whether chains in nine of ten of these states would accept some draws of the mixture."""
    layer = sampler.layer.with_mixture(mixture)
    proposals = sampler._replace(layer=layer).from_data(len(states), Gibbs(0))
    here, there = (
        log_weights(layer, units) - log_weights(mixture, units) for units in (states, proposals)
    )
    return statistics.are_accepted(here, there)


def find_modes(sampler: Sampler, n_chains: int) -> tuple[BaseMixture, Array]:
    """Fit a base to chains from the data, and from noise, which find modes that the data lacks.

    The states of those from the data come with it.
    """
    layer, rng, n_jobs = sampler
    n_noisy = n_chains // 4
    like_data = sampler.from_data(n_chains - n_noisy, Gibbs(SEARCH_STEPS))
    visible = np.vstack([like_data, sampler.from_noise(n_noisy, Gibbs(SEARCH_STEPS))])
    if not np.abs(visible).max() < 1e6:
        raise ValueError(IMPROPER)
    hidden = sampler.hidden(visible)

    weights = np.ones(n_chains, np.float32)
    count = n_chains // CHAINS_IN_A_COMPONENT
    mixture = fit_mixture(layer.visible, visible, weights, count, EM_ITERATIONS, rng, n_jobs)
    memberships = means_above(mixture, visible, n_jobs)
    weights[-n_noisy:] = NOISE_WEIGHT

    def base_for(memberships: Array) -> BaseMixture:
        return BaseMixture(
            mixture_of(layer.visible, visible, memberships),
            mixture_of(layer.hidden, hidden, memberships),
            np.ones(1),
        )

    masses = np.einsum("r,rk->k", weights, memberships, dtype=float)
    base = base_for(memberships).with_priors(masses)
    fits_closely = _fits_closely(sampler, base.visible, like_data[:256])
    return base._replace(fits_closely=fits_closely, merged=base_for(weights[:, None])), like_data
