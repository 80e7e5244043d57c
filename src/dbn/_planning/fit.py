"""From a call's arguments and data to a trained state. Data flows one way, down this file."""

from dataclasses import replace

from dbn._checks import real
from dbn._data.dataset import Dataset
from dbn._data.readings import fit_encoding
from dbn._model.network import Network
from dbn._planning.arguments import Arguments
from dbn._planning.blend import choose_linear_share
from dbn._planning.columns import are_images, choose_readings
from dbn._planning.config import Config, can_blend, resolve
from dbn._planning.tails import unfollowed_tails
from dbn._planning.trials import Trials
from dbn._training.state import State


def new_state(arguments: Arguments, dataset: Dataset, seed: int) -> State:
    """Return a model with no layers yet, whose columns and targets are fixed."""
    profile, supervision = dataset.profile, dataset.supervision
    readings = choose_readings(arguments, profile)
    encoding = fit_encoding(readings, profile)
    network = Network(encoding, {}, supervision.classes, supervision.scaling)
    if arguments.kind == "regressor" and not dataset.streaming:
        trials = Trials(network, dataset, seed, arguments.parallelism.n_jobs)
        if unfollowed := unfollowed_tails(trials):
            for column in unfollowed:
                readings[column] = "compressed"
            network.encoding = fit_encoding(readings, profile)
    return State(seed, network, images=arguments.predicts and are_images(encoding.side, profile))


def begin(state: State, dataset: Dataset, checkpointed: bool) -> None:
    """Mark the start of a fit, or of a stream's next chunk."""
    state.inherited = len(state.network.hidden)
    state.unfinished, state.weighed = None, dataset.supervision.weighed
    if not dataset.streaming:
        state.unfinished = dataset.fingerprint() if checkpointed else None
        state.usable = False
        state.progress = {name: progress.restarted() for name, progress in state.progress.items()}


def configure(arguments: Arguments, state: State, dataset: Dataset) -> Config:
    """Resolve the arguments. The answer of a trial fit becomes one of them."""
    config = resolve(arguments, state, dataset)
    if arguments.linear_share is not None or state.images or state.inherited or dataset.streaming:
        return config
    # Early stopping promises the weights of its best epoch, and no epochs the pretrained ones.
    is_free = config.descent.n_epochs and not arguments.early_stopping
    if not (is_free and can_blend(config.shapes, dataset.supervision.size)):
        return config
    if state.network.hidden:  # an interrupted fit has made its choice
        share = real("linear_share", state.config.get("linear_share", 0), 0, 1, "[]")
    else:
        trials = Trials(state.network, dataset, state.seed, arguments.parallelism.n_jobs)
        share = choose_linear_share(trials, config.noise)
    return resolve(replace(arguments, linear_share=share), state, dataset)
