"""Everything a fitted model is: what it needs to predict, and to go on training."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from dbn._data.encoding import Encoding
from dbn._engine.layer import Layer


@dataclass
class Track:
    """How far one phase of training has come."""

    epoch: int = 0
    done: bool = False
    count: int = 0  # batches that each worker has trained on with this `memory`
    setup: str = ""  # the optimiser, workers and sizes that `memory` was made for
    memory: dict[str, np.ndarray] = field(default_factory=dict)  # the core's: momentum, chains
    last_loss: float | None = None
    best_loss: float | None = None
    stale_epochs: int = 0
    saved: dict[str, np.ndarray] = field(default_factory=dict)  # best weights, starting norms

    def copy(self) -> "Track":
        """Return a track that shares no array with this one."""
        memory = {name: array.copy() for name, array in self.memory.items()}
        return replace(self, memory=memory, saved=dict(self.saved))


@dataclass
class State:
    """A model. Random numbers derive from `seed` and the counters, so no generator is stored."""

    seed: int
    encoding: Encoding
    layers: dict[str, Layer] = field(default_factory=dict)
    classes: np.ndarray | None = None
    target_scaling: np.ndarray | None = None  # offsets, then scales; a vector if y was one
    tracks: dict[str, Track] = field(default_factory=dict)
    history: list[dict[str, Any]] = field(default_factory=list)
    epochs_run: int = 0
    draws: int = 0  # calls that sampled without a seed of their own
    inherited: int = 0  # hidden layers that the current fit took over from an earlier one
    usable: bool = False  # every layer exists
    unfinished: str | None = None  # during a fit, the fingerprint of its data
    notes: dict[str, Any] = field(default_factory=dict)  # the command line's: target's name, format
    cache: dict[Any, Any] = field(default_factory=dict)  # never saved

    def copy(self) -> "State":
        """Return a state that can be trained without touching this one."""
        return replace(
            self,
            layers={name: layer.copy() for name, layer in self.layers.items()},
            tracks={name: track.copy() for name, track in self.tracks.items()},
            history=list(self.history),
            cache={},
        )

    @property
    def n_classes(self) -> int:
        """How many classes the model knows, if any."""
        return 0 if self.classes is None else len(self.classes)

    @property
    def n_targets(self) -> int:
        """How many real targets it predicts, if any."""
        return 0 if self.target_scaling is None else self.target_scaling.size // 2

    def stack(self, prefix: str = "hidden") -> list[Layer]:
        """Return the layers named prefix0, prefix1, ... in order."""
        layers: list[Layer] = []
        while (name := f"{prefix}{len(layers)}") in self.layers:
            layers.append(self.layers[name])
        return layers
