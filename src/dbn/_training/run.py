"""The only code that trains: it takes the steps of a plan in turn."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from dbn._data.dataset import Dataset
from dbn._engine.layer import Layer
from dbn._engine.threads import Parallelism
from dbn._model.network import Network
from dbn._training import growth
from dbn._training.epochs import Epochs
from dbn._training.state import State
from dbn._training.steps import (
    Blend,
    Forget,
    NewCopy,
    NewLayer,
    NewMixture,
    Phase,
    ReserveCarriers,
    Step,
)
from dbn._types import Record

Listener = Callable[[State, Record, Callable[[], None]], None]
"""Is told of each epoch, and given a function that ends the phase."""


def run(
    steps: Sequence[Step],
    state: State,
    dataset: Dataset,
    parallelism: Parallelism,
    verbose: bool = False,
    listener: Listener | None = None,
) -> None:
    """Train `state` in place. Steps that an interrupted run had taken are not taken again."""
    network, layers = state.network, state.network.layers
    for step in steps:
        match step:
            case NewLayer() if step.name not in layers:
                layers[step.name] = growth.new_layer(step, network, dataset, state.seed)
            case NewCopy() if step.name not in layers:
                layers[step.name] = growth.new_copy(step, network)
            case NewMixture() if (
                not _has_begun(step.before, state) or not layers[step.layer].mixture
            ):
                n_jobs = parallelism.n_jobs
                layers[step.layer].mixture = growth.new_mixture(
                    step, network, dataset, state.seed, n_jobs
                )
            case Forget():
                for name in step.names:
                    layers.pop(name, None)
                    state.progress.pop(name, None)
            case Phase():
                state.usable |= step.is_last
                if dataset.streaming or _is_due(step, state):
                    _train(step, state, dataset, parallelism, verbose, listener)
            case ReserveCarriers():
                growth.reserve_carriers(network.hidden + network.head)
            case Blend():
                _blend(step, state, dataset, parallelism)
    state.usable, state.unfinished = True, None


def _has_begun(name: str | None, state: State) -> bool:
    return name is not None and name in state.progress and state.progress[name].epoch > 0


def _is_due(phase: Phase, state: State) -> bool:
    progress = state.progress.get(phase.name)
    return phase.descent.n_epochs > 0 and not (progress and progress.done)


def _train(
    phase: Phase,
    state: State,
    dataset: Dataset,
    parallelism: Parallelism,
    verbose: bool,
    listener: Listener | None,
) -> None:
    # Only the latest phase is ever continued, unless a stream runs several in turn.
    for earlier in state.progress.values():
        if earlier.done and not dataset.streaming:
            earlier.memory, earlier.setup = {}, ""
    epochs = Epochs(phase, state, dataset, parallelism)
    for record in epochs.run(verbose):
        if listener:
            listener(state, record, epochs.finish)


def train_aside(
    phase: Phase,
    layers: dict[str, Layer],
    network: Network,
    seed: int,
    dataset: Dataset,
    n_jobs: int,
) -> None:
    """Train layers that belong to no model. The phase may read those of `network` too."""
    scratch = State(seed, replace(network, layers=network.layers | layers))
    run([phase], scratch, dataset, Parallelism("sync", n_jobs))


def _blend(step: Blend, state: State, dataset: Dataset, parallelism: Parallelism) -> None:
    network = state.network
    linear = Layer(network.encoding.side, network.target_side)
    train_aside(step.phase, {"linear": linear}, network, state.seed, dataset, parallelism.n_jobs)
    growth.blend(network.hidden + network.head, linear, step.share)
    if state.history:
        state.history[-1] = state.history[-1] | {"linear_share": step.share}
