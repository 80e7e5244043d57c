"""The only code that trains: it takes the steps of a plan in turn."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from dbn._data.dataset import Dataset
from dbn._engine.job import outputs
from dbn._engine.layer import Layer
from dbn._engine.stages import Stage
from dbn._engine.threads import Parallelism
from dbn._model.network import Network
from dbn._training import growth
from dbn._training.calibration import HeldOut
from dbn._training.epochs import Epochs
from dbn._training.neighbours import neighbours_share, smooth
from dbn._training.side_by_side import HELD_OUT, SideBySide
from dbn._training.state import State
from dbn._training.steps import (
    Blend,
    Calibrate,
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
                _blend(_linear(step.phase, state, dataset, parallelism), step.share, state)
            case Calibrate() if step.phase in state.progress:
                _calibrate(step, state, dataset, parallelism)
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
    epochs = (SideBySide if phase.members else Epochs)(phase, state, dataset, parallelism)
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


def _linear(phase: Phase, state: State, dataset: Dataset, parallelism: Parallelism) -> Layer:
    network = state.network
    linear = Layer(network.encoding.side, network.target_side)
    train_aside(phase, {"linear": linear}, network, state.seed, dataset, parallelism.n_jobs)
    return linear


def _blend(linear: Layer, share: float, state: State) -> None:
    growth.blend(state.network.hidden + state.network.head, linear, share)
    if state.history:
        state.history[-1] = state.history[-1] | {"linear_share": share}


def _calibrate(step: Calibrate, state: State, dataset: Dataset, parallelism: Parallelism) -> None:
    if (own := state.progress[step.phase].saved.pop(HELD_OUT, None)) is None:
        return
    network, checked = state.network, dataset.given_validation or dataset
    held_out = HeldOut.of(np.concatenate([fold.held_out for fold in step.folds]), checked)
    found = np.concatenate(dataset.ranks.gather(own)).astype(np.float64)
    if step.linear:
        models, parts = [_linear(phase, state, dataset, parallelism) for phase in step.linear], []
        for phase, linear, fold in zip(step.linear, models, step.folds, strict=True):
            stages = network.bind(phase.stages[:-1])
            stages.append(Stage(network.loss.settings.noiseless, [linear]))
            data = checked.data(network.encoding)
            parts.append(outputs(data, stages, linear.n_hidden, rows=fold.held_out))
        straight = np.concatenate(dataset.ranks.gather(np.concatenate(parts)))
        share = held_out.linear_share(found, straight) if step.share is None else step.share
        state.config = state.config | {"linear_share": share}
        if share:
            models[0].buffer[:] = np.mean([linear.buffer for linear in models], axis=0)
            _blend(models[0], share, state)
            found += share * (straight - found)
    held_out.calibrate(found, network.layers["output"])
    if step.smoothing_feed is not None and (
        share := neighbours_share(held_out.unexplained(found), dataset)
    ):
        smooth(network, network.bind(step.smoothing_feed), share, dataset)
        state.history[-1] = state.history[-1] | {"neighbours_share": share}
