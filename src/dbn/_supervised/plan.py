"""The steps that train a predictor."""

from dataclasses import replace
from functools import partial

import numpy as np

from dbn._backend import Adversarial, Stage
from dbn._data import Dataset
from dbn._rbm import feed, hidden_names, new_hidden_layer, new_output, pretraining_steps
from dbn._training import NO_MONITOR, Phase, Plan, State, forget

from .calibration import calibrate, undo_smoothing
from .config import PredictorConfig
from .consistency import consistency_rows, nearest_distance
from .contributions import find_importances
from .dead_units import reinitialise_dead_units
from .early_stopping import EarlyStopping
from .ensemble import for_ensemble
from .extrapolation import find_slopes
from .linear import blend_linear_model, reserve_skip_connection

# A loss on few rows wanders, and an ensemble's mean overfits less than each member does.
TIE = 0.02


def _pretraining(config: PredictorConfig, state: State, dataset: Dataset) -> Plan:
    steps = pretraining_steps(config, state, dataset, dataset.streaming and config.simultaneous)
    if config.folds or not config.tuning.n_epochs:
        return steps
    fresh = {
        name: partial(reinitialise_dead_units, replace(new_hidden_layer(config, index), std=None))
        for index, name in enumerate(hidden_names(len(config.shapes)))
    }
    for place, step in enumerate(steps):
        if isinstance(step, Phase):
            learned = [stage.layers[0] for stage in step.stages if stage.learns]
            steps[place] = replace(step, afterwards=[fresh[n] for n in learned if n in fresh])
    return steps


def _fine_tuning(config: PredictorConfig, state: State, dataset: Dataset) -> Phase:
    layers, objective = [*hidden_names(len(config.shapes)), "output"], config.objective
    measures, monitor = [*feed(config), Stage(objective.noiseless, layers)], NO_MONITOR
    held_out = dataset.held_out
    if config.folds and len(config.folds[0].held_out):
        held_out = np.concatenate([fold.held_out for fold in config.folds])
    if held_out is not None:
        leniency = (3 * config.tuning.n_epochs // 4, TIE) if config.folds or state.images else ()
        monitor = EarlyStopping(measures, held_out, config.patience, *leniency)
    learning, rows = Stage(objective, layers, learns=True), dataset.training
    if config.consistency:
        radius = config.consistency * nearest_distance(state, dataset)
        adversarial = Adversarial(radius, objective.input_dropout, objective.label_smoothing)
        learning, rows = learning._replace(objective=adversarial), consistency_rows(dataset)
    return Phase(
        "fine-tune",
        [*feed(config), learning],
        rows,
        config.tuning,
        monitor=monitor,
        continuation=config.continuation,
        pretrained=config.pretrain is not None,
        is_last=True,
    )


def plan(config: PredictorConfig, state: State, dataset: Dataset) -> Plan:
    """Pretrain the layers that are new, fine-tune them all, and then correct the outputs."""
    steps: Plan = []
    if len(config.shapes) > state.inherited and not state.usable:
        steps.append(partial(forget, ["output", "fine-tune"]))
    steps += [*_pretraining(config, state, dataset), new_output("output", config.shapes[-1], state)]
    folds, linear_share = config.folds, config.linear_share
    if config.reserves_skip:
        steps.append(reserve_skip_connection)
    steps.append(_fine_tuning(config, state, dataset))
    if folds:
        steps = [for_ensemble(step, folds, dataset) for step in steps]
    if folds and len(folds[0].held_out) and config.tuning.n_epochs:
        steps.append(partial(calibrate, folds, feed(config), linear_share))
    elif linear_share:
        steps.append(partial(blend_linear_model, feed(config), linear_share))
    elif state.images and config.objective.label_smoothing and dataset.held_out is not None:
        steps.append(partial(undo_smoothing, feed(config), dataset.held_out))
    if dataset.streaming:
        return steps
    if state.network.classes is None and state.network.loss.name != "poisson":
        steps.append(partial(find_slopes, feed(config)))
    return [*steps, partial(find_importances, feed(config), config.tuning.n_epochs)]
