"""Chooses an RBM's weight decay by the likelihood of held-out rows."""

import functools
import math
from dataclasses import replace

from dbn._data.dataset import Dataset
from dbn._planning.config import Config
from dbn._planning.plans import rbm_phase
from dbn._planning.pretraining import likelihood_watch, new_hidden_layer, new_mixture
from dbn._training.epochs import DivergedError
from dbn._training.run import run
from dbn._training.state import State
from dbn._training.steps import Step
from dbn._training.stopping import likelihood

FACTOR, MOST_FACTORS = 3.0, 4
TRIAL_LENGTH = 0.2  # of the real fit's
LEAST_GAIN = 0.15  # nats, beyond a trial's noise; more for each step down, as chains mix worse
MORE_OVERFIT = 0.3  # a whole fit loses this much more, for each nat by which a trial overfits
MOST_ROWS = 30_000  # with more, the default decay costs less than a trial can measure


def choose_weight_decay(config: Config, state: State, dataset: Dataset) -> float:
    """Step from the default decay of the first layer, for as long as short fits get better."""
    usual = config.for_rbms[0]
    default, parallelism = usual.weight_decay, config.options.parallelism
    if not isinstance(default, float):
        raise TypeError("Only a fixed weight decay can be tried.")
    if dataset.total(dataset.rows) > MOST_ROWS:
        return default
    scratch = state.copy()
    phase = rbm_phase(config, usual, dataset)
    building: list[Step] = [
        new_hidden_layer(config, 0, scratch, dataset),
        new_mixture(config, 0, None, dataset),
    ]
    run(building, scratch, dataset, parallelism)
    watch = likelihood_watch(config, 0, usual, dataset)
    if watch is None:
        return default

    @functools.cache
    def score(power: int) -> float:
        n_epochs = max(1, round(TRIAL_LENGTH * usual.n_epochs))
        descent = replace(usual, n_epochs=n_epochs, weight_decay=default * FACTOR**power)
        trial = scratch.copy()
        try:
            run([replace(phase, descent=descent, watch=None)], trial, dataset, parallelism)
        except DivergedError:
            return -math.inf
        found = likelihood(watch, trial, dataset, parallelism.n_jobs)
        return found.score - MORE_OVERFIT * found.overfit

    best = 0
    while best < MOST_FACTORS and score(best + 1) > score(best) + LEAST_GAIN:
        best += 1
    while -MOST_FACTORS < best <= 0 and score(best - 1) > score(best) + LEAST_GAIN * (1 - 3 * best):
        best -= 1
    return default * FACTOR**best
