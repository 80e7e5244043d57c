"""Everything a fitted model is: its network, and what it needs to go on training."""

from dataclasses import dataclass, field, replace

from dbn._backend import Layers
from dbn._data import Encoding
from dbn._types import Arrays, Record, Tree

from .network import Network


@dataclass
class Progress:
    """How far one phase has come."""

    epoch: int = 0
    done: bool = False
    counts: list[int] = field(default_factory=list)  # batches that each worker has trained on
    setup: str = ""  # the optimiser, workers and sizes that `memory` was made for
    memory: Arrays = field(default_factory=dict)  # the core's: momentum, chains
    last_loss: float | None = None
    best_loss: float | None = None
    first_loss: float | None = None  # of the monitored rows, before any training
    last_monitored: float | None = None  # and at the latest measure
    stale_epochs: int = 0
    divergences: int = 0  # times that training went back, and lowered its rate
    saved: Arrays = field(default_factory=dict)  # best weights, starting norms

    def copy(self) -> "Progress":
        """Return a record that training can change without touching this one."""
        memory = {name: array.copy() for name, array in self.memory.items()}
        return replace(self, memory=memory, saved=dict(self.saved))

    def keep(self, layers: Layers) -> None:
        """Remember these weights as the ones to go back to."""
        self.saved |= {f"best{index}": layer.buffer.copy() for index, layer in enumerate(layers)}

    def restore(self, layers: Layers) -> None:
        """Go back to the weights that were kept, if any were."""
        for index, layer in enumerate(layers):
            layer.buffer[:] = self.saved.get(f"best{index}", layer.buffer)

    def drop_kept(self) -> None:
        """Forget them."""
        self.saved = {name: array for name, array in self.saved.items() if name[:4] != "best"}

    def restarted(self) -> "Progress":
        """Return to the first epoch, with the optimiser's state and the chains kept."""
        return Progress(
            counts=self.counts, setup=self.setup, memory=self.memory, last_loss=self.last_loss
        )


@dataclass
class State:
    """Random numbers derive from `seed` and the counters, so no generator is stored."""

    seed: int
    network: Network
    images: bool = False  # the columns are pixels, which changes a predictor's defaults
    n_members: int = 1  # of the ensemble that the network began as
    config: Tree = field(default_factory=dict)  # of the latest call that trained
    progress: dict[str, Progress] = field(default_factory=dict)  # by the phase's name
    history: list[Record] = field(default_factory=list)
    epochs_run: int = 0
    draws: int = 0  # calls that sampled without a seed of their own
    inherited: int = 0  # hidden layers that the current fit took over from an earlier one
    weight_total: tuple[float, int] = (0, 0)  # the sum and number of the rows' weights so far
    usable: bool = False  # every layer exists
    unfinished: str | None = None  # during a fit, the fingerprint of its data
    notes: Tree = field(default_factory=dict)  # what else a model or the command line saves

    @property
    def encoding(self) -> Encoding:
        """The network's."""
        return self.network.encoding

    def continued(self, streaming: bool) -> "State":
        """Return a copy for a warm start, or for a stream's next chunk."""
        state = self.copy()
        state.inherited, state.unfinished = len(self.network.hidden), None
        if not streaming:
            state.usable = False
            state.progress = {name: each.restarted() for name, each in state.progress.items()}
        return state

    def copy(self) -> "State":
        """Return a state that can be trained without touching this one."""
        return replace(
            self,
            network=self.network.copy(),
            progress={name: progress.copy() for name, progress in self.progress.items()},
            history=list(self.history),
            notes=dict(self.notes),
        )
