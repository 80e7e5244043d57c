"""The settings of gradient descent in one phase: those given, the defaults, and the two merged."""

from dataclasses import dataclass, replace
from functools import partial
from math import ceil
from typing import NamedTuple

import numpy as np

from dbn._checks import Check, choice, fraction, is_auto, listed, non_negative, one_of, real, whole
from dbn._options import AdaptiveDecay, Tonga
from dbn._types import Array, Schedule, Tree, Untyped

SCHEDULES: dict[str, Schedule] = {
    "constant": np.ones_like,
    "linear": lambda done: 1 - done,
    "triangular": lambda done: np.interp(done, (0, 0.2, 1), (0.05, 1, 0)),
    "quadratic": lambda done: (1 - done) ** 2,
    "cosine": lambda done: (1 + np.cos(np.pi * done)) / 2,
}
MIN_BATCH_FOR_MOMENTUM = 64  # below it the velocity would cost as much as the gradient


@dataclass(frozen=True)
class OptimizerSettings:
    """The fields are named as the estimators' arguments are."""

    n_epochs: int
    batch_size: int
    learning_rate: float
    learning_rate_schedule: str | Schedule
    momentum: float
    weight_decay: float | AdaptiveDecay
    optimizer: str | Tonga


Given = dict[str, Untyped]
"""Those of the fields above that are not "auto"."""


class Defaults(NamedTuple):
    """The automatic settings of one phase, for either kind of optimiser."""

    optimizer: str
    batch_size: int
    n_epochs: int
    sgd_rate: float  # without momentum
    adaptive_rate: float  # Adam's and TONGA's
    sgd_decay: float = 0.0
    adaptive_decay: float | AdaptiveDecay = 0.0
    momentum: float = 0.9
    schedule: str = "linear"

    def at_rate(self, factor: float) -> "Defaults":
        """Return these with either optimiser's learning rate multiplied."""
        return self._replace(
            sgd_rate=factor * self.sgd_rate, adaptive_rate=factor * self.adaptive_rate
        )

    def resolve(self, given: Given) -> OptimizerSettings:
        """Fill in what was not given. The rate follows the optimiser and momentum, given or not."""
        optimizer = given.get("optimizer", self.optimizer)
        is_sgd = optimizer == "sgd"
        is_plain = is_sgd and self.batch_size < MIN_BATCH_FOR_MOMENTUM
        momentum = given.get("momentum", 0.0 if is_plain else self.momentum)
        rate = self.sgd_rate * (1 - momentum) if is_sgd else self.adaptive_rate
        decay = self.sgd_decay if is_sgd else self.adaptive_decay
        automatic = OptimizerSettings(
            self.n_epochs, self.batch_size, rate, self.schedule, momentum, decay, optimizer
        )
        return replace(automatic, **given)


def clip(value: float, low: int, high: int) -> int:
    """Round a number down, and keep it within limits."""
    return int(min(high, max(low, value)))


def epochs_for(n_updates: float, n_rows: int, batch_size: int, low: int, high: int) -> int:
    """Return the epochs that make so many updates, within limits."""
    return clip(ceil(n_updates / ceil(n_rows / batch_size)), low, high)


def rate_factors(schedule: str | Schedule, done: Array) -> Array:
    """Return the factor on the learning rate at each fraction of training done."""
    function = schedule if callable(schedule) else SCHEDULES[schedule]
    factors = np.broadcast_to(function(done), done.shape)
    if not np.all(np.isfinite(factors) & (factors >= 0)):
        raise ValueError("learning_rate_schedule must return finite factors that are not negative.")
    return factors


def lost_schedule(done: Array) -> Array:
    """Stand in for a schedule that a file could not hold. Pickles name this, so it must stay."""
    raise ValueError(
        "This model was trained with a schedule given as a function, which its file cannot hold. "
        "Give it again with set_params before training."
    )


def _check_schedule(name: str, value: object) -> str | Schedule:
    schedule = value if callable(value) else choice(name, value, SCHEDULES)
    rate_factors(schedule, np.arange(16) / 16)
    return schedule


_CHECKS: dict[str, Check] = {
    "n_epochs": partial(whole, low=0),
    "batch_size": whole,
    "learning_rate": partial(real, low=0, ends="()"),
    "learning_rate_schedule": _check_schedule,
    "momentum": fraction,
    "weight_decay": non_negative,
    "optimizer": one_of("sgd", "adam", "tonga", Tonga),
}


def read_given(arguments: Tree, depth: int = 1, layer: int = 0, **names: str) -> Given:
    """Check one layer's optimiser settings among some arguments, which may have other `names`."""
    given = {}
    for setting, check in _CHECKS.items():
        name = names.get(setting, setting)
        values = listed(arguments[name])
        if len(values) not in (1, depth):
            each = f", or one for each of the {depth} hidden layers" * (depth > 1)
            raise ValueError(f"{name} must be one value{each}; got {len(values)}.")
        if not is_auto(value := values[layer % len(values)]):
            given[setting] = check(name, value)
    return given
