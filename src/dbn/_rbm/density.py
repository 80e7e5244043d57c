"""The choices that a model of the data's density makes: held-out rows, and its weight decay."""

import functools
import math
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar, cast

import numpy as np

from dbn._backend import Shapes, have_energy, statistics
from dbn._base import Settings, new_unsupervised_state
from dbn._checks import is_auto, resolve
from dbn._data import Dataset, shared_codes
from dbn._training import NO_MONITOR, DivergedError, Fit, Given, State, clip
from dbn._types import PerLayer, Untyped

from .greedy import first_rbm
from .linear import find_linear_relations
from .monitor import LikelihoodMonitor
from .settings import GenerativeSettings
from .stack import StackConfig

AnyStack = TypeVar("AnyStack", bound=StackConfig)

DECAY_FACTOR, MAX_FACTORS = 3.0, 4
TRIAL_LENGTH = 0.2  # of the real fit's
MIN_GAIN = 0.15  # nats, beyond a trial's noise; more for each step down, as chains mix worse
MORE_OVERFIT = 0.3  # a whole fit loses this much more, for each nat by which a trial overfits
MAX_SEARCHED_ROWS = 30_000  # with more, the default decay costs less than a trial can measure


def new_density_state(settings: Settings, hidden: PerLayer[str], dataset: Dataset) -> State:
    """Return a model with no layers yet, which knows where its columns' values may lie."""
    profile = dataset.profile
    if is_auto(settings.visible) and not profile.categories and (codes := shared_codes(profile)):
        settings.visible = "categorical"
        if is_auto(vars(settings).get("categories")):
            profile.categories = [*codes]
    state = new_unsupervised_state(settings, hidden, dataset)
    encoding = state.encoding
    if not dataset.streaming and (is_real := np.equal(encoding.types, "gaussian")).any():
        encoding.support = statistics.find_support(profile.sample, profile.summary, is_real)
        find_linear_relations(state, dataset)
    return state


def maximises_likelihood(settings: Settings, shapes: Shapes) -> bool:
    """Tell whether RBMs of these shapes train with persistent chains, on an exact energy."""
    return settings.sampler != "cd" and have_energy(shapes)


def validation_fraction(dataset: Dataset) -> float:
    """Return the fraction of the rows to hold out, or 0 if they are too few to spare any."""
    n_rows = dataset.n_rows
    return 0 if n_rows < 50 else clip(n_rows / 10, min(n_rows // 5, 100), 1500) / n_rows


def with_held_out_rows(dataset: Dataset, state: State) -> Dataset:
    """Set that fraction aside, or a tenth if early stopping was asked for all the same."""
    return dataset.holding_out(validation_fraction(dataset) or 0.1, state.seed)


def with_early_stopping(
    config: AnyStack, settings: GenerativeSettings, given: list[Given], dataset: Dataset
) -> AnyStack:
    """Resolve `early_stopping`. An RBM's own length gives way to it, and a given one is kept."""
    is_greedy = config.models_density and not config.simultaneous
    can_stop = is_greedy and have_energy(config.shapes) and not dataset.streaming
    if settings.early_stopping is True and not can_stop:
        raise ValueError(
            "early_stopping follows an RBM's likelihood, so it needs a whole fit, not partial_fit, "
            "with greedy RBM training and units other than relu."
        )
    can_spare = all(dataset.ranks.gather(np.ptp(dataset.rows)))
    can_spare = can_spare and not dataset.streaming and validation_fraction(dataset) > 0
    has_own_end = any("n_epochs" in each for each in given) or (
        config.pretrain and config.pretrain.tol
    )
    suits = config.by_likelihood and is_greedy and not (config.sparse_features or has_own_end)
    stops = resolve(settings.early_stopping, suits and can_spare)
    has_decay = not is_auto(settings.weight_decay) or any("weight_decay" in each for each in given)
    searches = stops and config.by_likelihood and not has_decay
    return replace(config, early_stopping=stops, searches_decay=searches)


def _search_weight_decay(config: StackConfig, state: State, dataset: Dataset) -> Untyped:
    """Step from the first layer's default decay, for as long as short fits get better."""
    if state.network.hidden:  # an interrupted fit has made its choice, and a warm start makes none
        return "auto" if state.inherited else state.config.get("weight_decay", "auto")
    default = cast(float, config.pretraining[0].weight_decay)
    if dataset.n_rows > MAX_SEARCHED_ROWS:
        return default
    untrained = Fit(state.copy(), dataset, config.parallelism)
    *preparation, phase = first_rbm(config, dataset)
    untrained.run(preparation)
    n_epochs = max(1, round(TRIAL_LENGTH * phase.settings.n_epochs))

    @functools.cache
    def score(power: int) -> float:
        decay = default * DECAY_FACTOR**power
        settings = replace(phase.settings, n_epochs=n_epochs, weight_decay=decay)
        trial = replace(untrained, state=untrained.state.copy())
        try:
            replace(phase, settings=settings, monitor=NO_MONITOR, afterwards=())(trial)
        except DivergedError:
            return -math.inf
        found = cast(LikelihoodMonitor, phase.monitor).likelihood(trial)
        return found.score - MORE_OVERFIT * found.overfit

    best = 0
    while best < MAX_FACTORS and score(best + 1) > score(best) + MIN_GAIN:
        best += 1
    while -MAX_FACTORS < best <= 0 and score(best - 1) > score(best) + MIN_GAIN * (1 - 3 * best):
        best -= 1
    return default * DECAY_FACTOR**best


def resolve_on_held_out_rows(
    resolve_defaults: Callable[..., AnyStack], settings: Settings, state: State, dataset: Dataset
) -> tuple[AnyStack, Dataset]:
    """Set rows aside if training will stop early, and let them choose the weight decay."""
    config = resolve_defaults(settings, state, dataset)

    if config.early_stopping:
        dataset = with_held_out_rows(dataset, state)
    if config.searches_decay:
        settings.weight_decay = _search_weight_decay(config, state, dataset)
        config = resolve_defaults(settings, state, dataset)
    return config, dataset
