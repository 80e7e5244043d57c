"""Compares a generative model with some rows, and says in sentences what is wrong."""

from dataclasses import dataclass

import numpy as np

from dbn._backend import Data, Gibbs, Units, gibbs, means_above, statistics
from dbn._types import Array, Generator

from .likelihood import LogPartition
from .mixture import fit_mixture
from .sampler import Sampler

CLUSTER_COUNTS = (2, 4, 8)
MAX_COMPARED_ROWS = 500
MIXING_CHAINS, LAGS = 200, 2 ** np.arange(10)

# Beyond what sampling noise explains.
MAX_CLUSTER_ERROR, MAX_MEAN_ERROR, MAX_CORRELATION_ERROR = 0.11, 0.25, 0.15
MIN_DISTANCE_RATIO, MAX_CHAIN_GAP = 0.5, 0.3


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """What `diagnose` found. Printing it gives the verdict and the main figures.

    Attributes
    ----------
    problems : tuple of str
        Each fault, and what to change.
    autocorrelation_time : float
        Steps after which the (top) RBM's chains, with their independence moves, have forgotten
        where they were along its main direction; infinite past 512.
    chain_gap : float
        Fraction of the chains from noise that would have to move to lie as those from the data.
    means, correlations, shares : array of shape (2, n)
        The data's and then the samples': each unit's mean, each pair's correlation, and each
        cluster's fraction of the rows.
    distance_ratio : float
        Mean distance from a sample to its nearest row, over that from a row to the nearest other.
        Far below 1, and given the training rows, it means copying.
    log_partition : LogPartition
        With the reverse estimate from the rows, unless it is exact.
    """

    problems: tuple[str, ...]
    autocorrelation_time: float
    chain_gap: float
    means: Array
    correlations: Array
    shares: Array
    distance_ratio: float
    log_partition: LogPartition

    @property
    def ok(self) -> bool:
        """Whether no problem was found."""
        return not self.problems

    def __str__(self) -> str:
        figures = (
            f"Autocorrelation time {self.autocorrelation_time:g} steps; "
            f"{np.ptp(self.shares, axis=0).sum() / 2:.0%} of the samples in other clusters; "
            f"distance ratio {self.distance_ratio:.2f}."
        )
        return "\n".join([*(self.problems or ["No problem found."]), figures])


def _cluster_fractions(
    visible: Units, rows: Array, others: Array, rng: Generator
) -> tuple[float, Array]:
    """Cluster `rows` coarsely and finely. Return the largest difference, and its fractions."""
    found = []
    for count in CLUSTER_COUNTS:
        mixture = fit_mixture(visible, rows, np.ones(len(rows), np.float32), count, 8, rng)
        found.append(
            statistics.compare_clusters(means_above(mixture, rows), means_above(mixture, others))
        )
    return max(found, key=lambda entry: entry[0])


def _distance_ratio(rows: Array, samples: Array) -> float:
    from sklearn.neighbors import NearestNeighbors

    index = NearestNeighbors(algorithm="brute").fit(rows)
    own = np.mean(index.kneighbors(rows[:MAX_COMPARED_ROWS], 2)[0][:, 1])
    drawn = np.mean(index.kneighbors(samples[:MAX_COMPARED_ROWS], 1)[0])
    return float(drawn / own) if own > 0.3 else 1.0  # rows that repeat must be drawn again


def _mixing(sampler: Sampler) -> tuple[float, float]:
    """Return the autocorrelation time, and how far chains from the data and from noise differ."""
    layer, chain = sampler.layer, Gibbs(int(LAGS[-1]), move_period=1)
    first = states = sampler.from_data(MIXING_CHAINS, chain)
    noisy = sampler.from_noise(MIXING_CHAINS, chain)
    chain_gap, _ = _cluster_fractions(layer.visible, first, noisy, sampler.rng)
    centre = first.mean(axis=0)
    direction = np.linalg.svd(first - centre, full_matrices=False)[2][0]
    before = (first - centre) @ direction
    for steps, lag in zip(np.diff(LAGS, prepend=0).tolist(), LAGS.tolist(), strict=True):
        states = sampler.run(Data(states), [gibbs(layer, Gibbs(steps, move_period=1))])
        if before @ ((states - centre) @ direction) <= before @ before / np.e:
            return lag, chain_gap
    return np.inf, chain_gap


def diagnose(
    visible: Units,
    rows: Array,
    samples: Array,
    top: Sampler,
    log_partition: LogPartition,
    warning: str | None,
    remedy: str,
) -> Diagnosis:
    """Judge samples against rows, both (n, n_units). `remedy` says how to train a better model."""
    means, mean_error, correlations, correlation_error = statistics.compare_moments(rows, samples)
    cluster_error, fractions = _cluster_fractions(visible, rows, samples, top.rng)
    distance_ratio = _distance_ratio(rows, samples)
    autocorrelation_time, chain_gap = _mixing(top)
    data, drawn = fractions[:, np.ptp(fractions, axis=0).argmax()]
    checks = [
        (
            cluster_error > MAX_CLUSTER_ERROR,
            f"A cluster with {data:.0%} of the rows gets {drawn:.0%} of the samples. {remedy}",
        ),
        (
            mean_error > MAX_MEAN_ERROR,
            f"The samples' means are off by {mean_error:.2f} standard deviations. {remedy}",
        ),
        (
            correlation_error > MAX_CORRELATION_ERROR,
            f"The samples' pair correlations are off by {correlation_error:.2f}. {remedy}",
        ),
        (
            distance_ratio < MIN_DISTANCE_RATIO,
            f"Samples lie {distance_ratio:.2f} times as far from these rows as they do from each "
            "other, so the model copies them. Use early_stopping=True or more weight_decay.",
        ),
        (
            warning and chain_gap > MAX_CHAIN_GAP,  # otherwise annealing makes up for it
            "Chains from the data and from noise end in different places, so they do not mix. "
            "Train with more weight_decay.",
        ),
        (
            warning,
            f"The likelihood is unreliable: {warning}. Call log_partition with more n_steps, or "
            "train with more weight_decay.",
        ),
    ]
    problems = tuple(problem for is_found, problem in checks if is_found)
    return Diagnosis(
        problems,
        autocorrelation_time,
        chain_gap,
        means,
        correlations,
        fractions,
        distance_ratio,
        log_partition,
    )
