"""The steps that train each kind of model."""

from collections.abc import Callable

import numpy as np

from dbn._data.dataset import Dataset
from dbn._engine.settings import Backprop, UpDown
from dbn._engine.stages import Stage, fill
from dbn._engine.units import has_energy
from dbn._planning import tables
from dbn._planning.arguments import Kind
from dbn._planning.config import Config
from dbn._planning.connections import connect
from dbn._planning.consistency import made_consistent
from dbn._planning.pretraining import (
    contrastive,
    feed,
    filler_steps,
    hidden_names,
    likelihood_watch,
    new_hidden_layer,
    new_mixture,
    new_output,
    pretraining_steps,
)
from dbn._planning.shapes import can_blend
from dbn._planning.trials import linear_phase, trial_rows
from dbn._training.state import State
from dbn._training.steps import (
    Blend,
    Calibrate,
    Descent,
    Forget,
    NewCopy,
    Phase,
    ReserveCarriers,
    Step,
    Stopping,
)


def rbm_phase(config: Config, descent: Descent, dataset: Dataset) -> Phase:
    """Return the phase that trains the first layer as an RBM of the rows."""
    stages = [fill("hidden0", draw=True)] if config.marginalize else []
    return Phase(
        "rbm",
        [
            *stages,
            Stage(
                contrastive(config, descent), ["hidden0"], learns=True, restraint=config.restraint
            ),
        ],
        dataset.training,
        descent,
        penalises=config.maximises_likelihood,
        watch=likelihood_watch(config, 0, descent, dataset),
        is_last=True,
    )


def _rbm(config: Config, state: State, dataset: Dataset) -> list[Step]:
    return [
        new_hidden_layer(config, 0, state, dataset),
        new_mixture(config, 0, "rbm", dataset),
        rbm_phase(config, config.descent, dataset),
    ]


def _belief_network(config: Config, state: State, dataset: Dataset) -> list[Step]:
    is_untied = "generative0" in state.network.layers  # and can only go on by up-down
    if dataset.streaming and is_untied:
        return filler_steps(config, state, dataset, train=False) + _up_down(config, dataset)
    tunes = config.descent.n_epochs > 0 and not dataset.streaming
    grows = len(config.shapes) > state.inherited
    steps = pretraining_steps(config, state, dataset, again=not (grows or tunes or is_untied))
    if tunes:
        steps += _up_down(config, dataset)
    if tunes or (
        config.options.simultaneous and not dataset.streaming
    ):  # the top's input has moved
        steps.append(new_mixture(config, len(config.shapes) - 1, None, dataset))
    return steps


def _up_down(config: Config, dataset: Dataset) -> list[Step]:
    *recognition, top = hidden_names(len(config.shapes))
    if not recognition:
        raise ValueError(
            "Up-down needs two hidden layers. For one, set pretrain_epochs, not n_epochs."
        )
    steps: list[Step] = []
    if config.options.pretrain and config.options.pretrain.method == "rbm":
        steps.append(NewCopy("filler", "hidden0"))  # which is about to stop being an RBM
    generative = [f"generative{index}" for index in range(len(recognition))]
    steps += [NewCopy(*pair, mirrored=True) for pair in zip(generative, recognition, strict=True)]
    if (draws := config.n_draws) > 1 and not all(has_energy(*s) for s in config.shapes):
        raise ValueError("relu units have no exact energy to weigh draws by. Use n_draws=1.")
    objective = UpDown(**vars(contrastive(config, config.descent)), draws=draws)
    stages = [*feed(config), Stage(objective, [*recognition, *generative, top], learns=True)]
    return [
        *steps,
        Phase(
            "up-down",
            stages,
            dataset.training,
            config.descent,
            penalises=config.maximises_likelihood,
            is_last=True,
        ),
    ]


def _autoencoder(config: Config, state: State, dataset: Dataset) -> list[Step]:
    encoder = hidden_names(len(config.shapes))
    decoder = [f"decoder{index}" for index in range(len(encoder))]
    unrolled = Stage(Backprop(reconstruct=True), encoder + decoder[::-1], learns=True)
    return [
        *pretraining_steps(config, state, dataset),
        # With unit variance, real columns get plain squared error.
        *(
            NewCopy(*pair, mirrored=True, unit_variance=True)
            for pair in zip(decoder, encoder, strict=True)
        ),
        Phase(
            "fine-tune", [*feed(config), unrolled], dataset.training, config.descent, is_last=True
        ),
    ]


def _predictor(config: Config, state: State, dataset: Dataset) -> list[Step]:
    options, network = config.options, state.network
    steps: list[Step] = []
    if len(config.shapes) > state.inherited and not state.usable:
        steps.append(Forget(["output", "fine-tune"]))
    steps += pretraining_steps(config, state, dataset, dataset.streaming and options.simultaneous)
    steps.append(
        new_output("output", config.shapes[-1].hidden, network.target_side, config.n_members)
    )
    if config.linear_share != 0 or (
        config.folds and can_blend(config.member_shapes, dataset.supervision.size)
    ):
        steps.append(ReserveCarriers())
    layers, stopping = [*hidden_names(len(config.shapes)), "output"], None
    held_out = config.folds[0].held_out if config.folds else (dataset.held_out or (None, ()))[1]
    if len(held_out):
        measures = [*feed(config), Stage(config.noise.noiseless, layers)]
        patience = options.n_iter_no_change if config.early_stopping else None
        stopping = Stopping(measures, np.asarray(held_out), patience, validates=True)
        if config.folds:
            stopping = tables.for_ensemble(stopping, config.descent.n_epochs)
    tuning = Phase(
        "fine-tune",
        [*feed(config), Stage(config.noise, layers, learns=True)],
        dataset.training,
        config.descent,
        stopping=stopping,
        continuation=options.continuation,
        pretrained=options.pretrain is not None,
        is_last=True,
        members=config.folds,
        first_scales=tables.first_scales(network.encoding, len(config.folds)),
    )
    steps.append(made_consistent(tuning, config.consistency, state, dataset))
    if config.folds and stopping and config.descent.n_epochs:
        linears = [
            linear_phase(network, feed(config), trial_rows(fold.training, dataset), dataset)
            for fold in (config.folds if config.linear_share != 0 else ())
        ]
        smooths = dataset.has_unlabelled and not network.loss.name
        smoothing_feed = feed(config) if smooths else None
        steps.append(
            Calibrate("fine-tune", config.folds, linears, config.linear_share, smoothing_feed)
        )
    elif config.linear_share:
        linear = linear_phase(network, feed(config), trial_rows(dataset.training, dataset), dataset)
        steps.append(Blend(linear, config.linear_share))
    return steps


PLANS: dict[Kind, Callable[[Config, State, Dataset], list[Step]]] = {
    "rbm": _rbm,
    "dbn": _belief_network,
    "classifier": _predictor,
    "regressor": _predictor,
    "autoencoder": _autoencoder,
}


def plan(config: Config, state: State, dataset: Dataset) -> list[Step]:
    """Return the steps of a fit. It reads which layers `state` has, and touches no weights."""
    steps = PLANS[config.options.kind](config, state, dataset)
    return connect(steps, config.precision, state, dataset)
