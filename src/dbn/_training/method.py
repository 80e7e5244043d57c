"""The settings of one phase of training, checked and with every "auto" resolved."""

from collections.abc import Callable, Mapping
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np

from dbn._checks import choice, is_auto, or_auto, real, whole
from dbn._options import TONGA_BLOCKS, Tonga

SCHEDULES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "constant": np.ones_like,
    "linear": lambda done: 1 - done,
    "cosine": lambda done: (1 + np.cos(np.pi * done)) / 2,
}
SETTINGS = (
    "n_epochs",
    "batch_size",
    "learning_rate",
    "learning_rate_schedule",
    "momentum",
    "weight_decay",
    "optimizer",
)
LEAST_BATCH_FOR_MOMENTUM = 64  # below it the velocity would cost as much as the gradient


class Defaults(NamedTuple):
    """What "auto" means for one objective on one data set."""

    optimizer: str
    batch_size: int
    n_epochs: int
    rates: Mapping[str, float]  # by optimiser; SGD's is without momentum
    weight_decays: Mapping[str, float]
    decay_follows_noise: bool = False


class Method(NamedTuple):
    """How a phase trains."""

    n_epochs: int
    batch_size: int
    rate: float
    rate_name: str
    schedule: Callable[[np.ndarray], np.ndarray]
    weight_decay: float
    decay_follows_noise: bool
    optimizer: str
    settings: dict[str, Any]

    def rates(self, done: np.ndarray) -> np.ndarray:
        """Return the learning rate at each fraction of training done."""
        factors = np.broadcast_to(self.schedule(done), done.shape)
        if not np.all(np.isfinite(factors) & (factors >= 0)):
            raise ValueError(
                "learning_rate_schedule must return finite factors that are not negative."
            )
        return np.minimum(self.rate * factors, 1e30).astype(np.float32)

    @property
    def copies_kept(self) -> int:
        """How many arrays the size of the weights the optimiser keeps."""
        if self.optimizer == "tonga":
            return int(3 + self.settings["rank"] + self.settings["period"])
        return 1 if self.optimizer == "sgd" else 2


def _for_core(optimizer: Any) -> tuple[str, dict[str, Any]]:
    """Return the core's name for an optimiser, and the settings that are its own."""
    if not isinstance(optimizer, Tonga):
        if choice("optimizer", optimizer, ("sgd", "adam", "tonga")) != "tonga":
            return optimizer, {}
        optimizer = Tonga()
    name, rank, period = (
        ("kronecker", 24, 8) if optimizer.blocks == "kronecker" else ("tonga", 3, 3)
    )
    return name, asdict(optimizer) | {
        "rank": optimizer.rank or rank,
        "period": optimizer.period or period,
        "blocks": TONGA_BLOCKS.index(optimizer.blocks),
    }


def resolve_method(
    given: Mapping[str, Any],
    defaults: Callable[[int | None], Defaults],
    names: tuple[str, str] = ("n_epochs", "learning_rate"),
) -> Method:
    """Resolve the training settings in `given`. `defaults` takes the batch size, if it is set."""
    epochs_name, rate_name = names
    batch_size = or_auto(given["batch_size"], None)
    auto = defaults(
        None if batch_size is None and given["batch_size"] else whole("batch_size", batch_size)
    )
    optimizer = or_auto(given["optimizer"], auto.optimizer)
    core_name, settings = _for_core(optimizer)
    optimizer = "tonga" if settings else core_name
    plain = optimizer == "sgd" and auto.batch_size < LEAST_BATCH_FOR_MOMENTUM
    momentum = real("momentum", or_auto(given["momentum"], 0 if plain else 0.9), 0, 1)
    decay = real("weight_decay", or_auto(given["weight_decay"], auto.weight_decays[optimizer]), 0)
    rate = auto.rates[optimizer] * (1 - momentum if optimizer == "sgd" else 1)
    schedule = or_auto(given["learning_rate_schedule"], "linear")
    return Method(
        whole(epochs_name, or_auto(given[epochs_name], auto.n_epochs), least=0),
        auto.batch_size,
        real(rate_name, or_auto(given[rate_name], rate), 0, ends="()"),
        rate_name,
        schedule
        if callable(schedule)
        else SCHEDULES[choice("learning_rate_schedule", schedule, SCHEDULES)],
        decay,
        auto.decay_follows_noise and is_auto(given["weight_decay"]),
        core_name,
        settings | {"momentum": momentum},
    )
