"""From a call's arguments and data to a trained state. Data flows one way, down this file."""

from dataclasses import replace

from dbn._data.dataset import Dataset
from dbn._data.readings import fit_encoding
from dbn._model.network import Network
from dbn._planning.arguments import Arguments, Request
from dbn._planning.blend import choose_linear_share
from dbn._planning.columns import are_images, choose_readings
from dbn._planning.config import Config, resolve
from dbn._planning.pretraining import feed, filler_steps
from dbn._planning.tails import unfollowed_tails
from dbn._planning.trials import Trials
from dbn._training.run import run
from dbn._training.state import State


def new_state(arguments: Arguments, dataset: Dataset, seed: int) -> State:
    """Return a model with no layers yet, whose columns and targets are fixed."""
    profile, supervision = dataset.profile, dataset.supervision
    readings = choose_readings(arguments, profile)
    encoding = fit_encoding(readings, profile)
    network = Network(encoding, {}, supervision.classes, supervision.scaling)
    if arguments.kind == "regressor" and not dataset.streaming:
        every_row = replace(dataset, training=dataset.rows)
        trials = Trials(network, [], every_row, seed, arguments.parallelism.n_jobs)
        if unfollowed := unfollowed_tails(trials):
            for column in unfollowed:
                readings[column] = "compressed"
            network.encoding = fit_encoding(readings, profile)
    return State(seed, network, images=arguments.predicts and are_images(encoding.side, profile))


def begin(state: State, dataset: Dataset, checkpointed: bool) -> None:
    """Mark the start of a fit, or of a stream's next chunk."""
    state.inherited = len(state.network.hidden)
    state.unfinished = None
    if not dataset.streaming:
        state.unfinished = dataset.fingerprint() if checkpointed else None
        state.usable = False
        state.progress = {name: progress.restarted() for name, progress in state.progress.items()}


def configure(arguments: Arguments, state: State, dataset: Dataset) -> Config:
    """Resolve the arguments, after a trial fit if one of them needs it."""
    images = state.images
    config = resolve(arguments, state, dataset, images)
    is_ours = not (arguments.sizes or arguments.hidden) and arguments.descent == Request()
    is_plain = not (arguments.early_stopping or arguments.continuation or dataset.streaming)
    if not (arguments.predicts and is_ours and is_plain) or images or state.inherited:
        return config
    scratch = State(state.seed, replace(state.network, layers={}))
    run(filler_steps(config, scratch, dataset, True), scratch, dataset, arguments.parallelism)
    trials = Trials(
        scratch.network, feed(config), dataset, state.seed, arguments.parallelism.n_jobs
    )
    return resolve(arguments, state, dataset, images, *choose_linear_share(trials, config.noise))
