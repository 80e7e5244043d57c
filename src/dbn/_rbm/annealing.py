"""Weighs an RBM's modes by annealing to it from a mixture, as hard as the answer needs."""

from typing import NamedTuple

import numpy as np

from dbn._backend import (
    Anneal,
    Data,
    Layer,
    Stage,
    evaluate,
    key_from,
    means_above,
    scores,
    statistics,
)
from dbn._types import Array, Generator

from .modes import IMPROPER, BaseMixture, find_modes
from .sampler import Sampler

# Far from the RBM, the components that fit it best outweigh the rest. Independence moves there
# gather every run in those, and the runs come back only if moves are accepted to the end.
MIN_MOVE_BETA = 0.95

PILOT_CHAINS, PILOT_RUNS = 4096, 512
PILOT_STEPS, SLOW_STEPS = (50, 200, 800), 3200
MAX_PILOT_WORK = 1e12  # multiply-adds in one direction, after which no harder try is made
# The bracket is the reverse estimate of log Z less the forward one.
GOOD_STDERR, GOOD_BRACKET = 0.06, 0.5
MIN_EFFECTIVE_RUNS, MAX_BRACKET = 10, 2.0


class Annealed(NamedTuple):
    """Where some runs ended, and their weights."""

    ends: Array  # (n_runs, n_visible)
    weights: Array  # (n_runs,), which sum to 1
    log_z: float  # an estimate that errs low
    stderr: float
    effective: float  # number of runs

    def warning(self, reverse: float = -np.inf) -> str | None:
        """Say what is wrong with `log_z`, if anything, given any reverse estimate."""
        n_runs, effective, log_z = len(self.ends), self.effective, self.log_z
        if effective < min(MIN_EFFECTIVE_RUNS, max(0.1 * n_runs, 1.5)):
            return f"only {effective:.1f} of {n_runs} annealing runs carry any weight"
        if reverse - log_z > MAX_BRACKET:
            return f"annealing gives log Z as {log_z:.1f} forwards and {reverse:.1f} in reverse"
        return None


def anneal_stage(
    layer: Layer, base: BaseMixture, n_steps: int, reverse: bool = False
) -> Stage[Layer]:
    """Walk from the base to the RBM, or back, in smaller steps near the RBM."""
    betas = 1 - np.linspace(1, 0, n_steps + 1) ** 2
    schedule = np.append(1, betas[::-1]) if reverse else betas
    settings = Anneal(schedule, 0 if base.fits_closely else MIN_MOVE_BETA)
    return Stage(
        settings, [layer, base.visible, base.hidden], connections=["flips", "dense", "dense"]
    )


def components_for(base: BaseMixture, n_runs: int, rng: Generator) -> Data:
    """Draw the component that each run starts in."""
    return Data(rng.choice(len(base.priors), (n_runs, 1), p=base.priors))


def anneal(sampler: Sampler, base: BaseMixture, n_runs: int, n_steps: int) -> Annealed:
    """Run from the base to the RBM."""
    layer, rng, n_jobs = sampler
    rows = components_for(base, n_runs, rng)
    stage = anneal_stage(layer, base, n_steps)
    ends, log_weights = evaluate(rows, [stage], n_jobs, key_from(rng))
    if not np.isfinite(log_weights).all():
        raise ValueError(IMPROPER)
    return Annealed(ends, *statistics.importance_weights(log_weights))


def anneal_back(
    sampler: Sampler, base: BaseMixture, rows: Data, n_runs: int, n_steps: int, key: int
) -> Array:
    """Return estimates of log Z that err high, from some of the rows: (n_runs,)."""
    chosen = np.linspace(0, rows.n_rows - 1, n_runs).astype(np.int64)
    stage = anneal_stage(sampler.layer, base, n_steps, reverse=True)
    return -scores(rows, [stage], sampler.n_jobs, key, chosen)


def upper_estimates(
    sampler: Sampler, base: BaseMixture, rows: Data, log_z: float, n_runs: int, n_steps: int
) -> Array:
    """Anneal back, and if that ends far above `log_z` also to one component: it may be easier."""
    key = key_from(sampler.rng)
    found = anneal_back(sampler, base, rows, n_runs, n_steps, key)
    if base.merged is None or found.mean() - log_z < 2 * GOOD_BRACKET:
        return found
    return min(found, anneal_back(sampler, base.merged, rows, n_runs, n_steps, key), key=np.mean)


def reweighted(base: BaseMixture, runs: Annealed) -> BaseMixture:
    """Move the priors towards the RBM's. The present ones count as some effective runs."""
    masses = np.einsum("r,rk->k", runs.weights, means_above(base.visible, runs.ends))
    prior_runs = min(len(masses), 2 * runs.effective)
    return base.with_priors(prior_runs * base.priors + runs.effective * masses)


class PilotRun(NamedTuple):
    """An RBM's modes, and how sure annealing is of their weights."""

    base: BaseMixture  # that suits further annealing
    runs: Annealed
    like_data: Array  # the states of chains that started like the data
    n_steps: int = 0
    reverse: float = -np.inf  # an estimate of log Z that errs high
    is_rough: bool = True  # slower runs are affordable, and would give a better log Z

    @property
    def warning(self) -> str | None:
        """Why the weights cannot be trusted."""
        return self.runs.warning(self.reverse)

    def continued(self, sampler: Sampler, n_runs: int, n_steps: int) -> "PilotRun":
        """Anneal again in both directions, from the priors that these runs suggest."""
        base, rows = reweighted(self.base, self.runs), Data(self.like_data)
        runs = anneal(sampler, base, n_runs, n_steps)
        reverse = upper_estimates(sampler, base, rows, runs.log_z, n_runs // 4, n_steps).mean()
        is_good = runs.stderr < GOOD_STDERR and reverse - runs.log_z < GOOD_BRACKET
        next_work = min(4 * n_steps, SLOW_STEPS) * PILOT_RUNS * sampler.layer.weights.size
        is_rough = not is_good and next_work <= MAX_PILOT_WORK
        return PilotRun(base, runs, self.like_data, n_steps, reverse, is_rough)


def pilot_run(sampler: Sampler) -> PilotRun:
    """Anneal briefly, and then more slowly for as long as the runs disagree."""
    base, like_data = find_modes(sampler, PILOT_CHAINS)
    # At first every component gets runs, since a mode that few chains found may weigh the most.
    evenly = base.with_priors(base.priors + 1 / len(base.priors))
    pilot = PilotRun(base, anneal(sampler, evenly, 2 * PILOT_RUNS, PILOT_STEPS[0]), like_data)
    for n_steps in PILOT_STEPS:
        if pilot.is_rough:
            pilot = pilot.continued(sampler, PILOT_RUNS, n_steps)
    return pilot
