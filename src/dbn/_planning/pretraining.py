"""The steps that build a stack of hidden layers, and pretrain them."""

import math
from dataclasses import replace

import numpy as np

from dbn._data.dataset import Dataset
from dbn._data.rows import spread_over
from dbn._engine.settings import AppendLabel, Autoencoder, Backprop, Contrastive
from dbn._engine.stages import Stage, betas_of, fill, forward
from dbn._engine.units import Side, inputs_for_means, is_bounded, resting_inputs, size_of
from dbn._options import Pretraining
from dbn._planning import defaults
from dbn._planning.arguments import Options
from dbn._planning.config import Config
from dbn._training.state import State
from dbn._training.steps import (
    Descent,
    Forget,
    LikelihoodWatch,
    NewCopy,
    NewLayer,
    NewMixture,
    Phase,
    Step,
    Stopping,
)

ROWS_FOR_RECONSTRUCTION = 2000
WATCHES, WATCHED_ROWS, LEAST_WATCHED_STEPS = 10, 1500, 2000


def hidden_names(count: int) -> list[str]:
    """Name the lowest hidden layers."""
    return [f"hidden{index}" for index in range(count)]


def contrastive(config: Config, descent: Descent) -> Contrastive:
    """Return the objective that trains an RBM with the estimator's sampler."""
    persistent = config.sampler != "cd"
    return Contrastive(
        config.gibbs_steps,
        betas_of(config.sampler),
        persistent,
        config.centered,
        offsets_afterwards=bool(config.restraint) or (persistent and descent.optimizer != "sgd"),
    )


def feed(config: Config, index: int = 0, draw: bool = False) -> list[Stage[str]]:
    """Return the fixed stages that lead from the columns to hidden layer `index`."""
    filling = [fill("filler", draw=False)] if config.marginalize else []
    return filling + forward(hidden_names(index), draw)


def new_output(name: str, below: Side, targets: Side, n_members: int) -> NewLayer:
    """Add a layer that predicts the targets."""
    spread = 0.5 / np.sqrt(size_of(below) / n_members)
    return NewLayer(name, below, targets, spread, n_members=n_members)


def new_hidden_layer(config: Config, index: int, state: State, dataset: Dataset) -> NewLayer:
    """Add a layer that starts near the independent model of its input."""
    options, shape = config.options, config.shapes[index]
    is_rbm = options.pretrain is not None and options.pretrain.method == "rbm"
    head_start = defaults.head_start(shape) if is_rbm and options.kind in ("rbm", "dbn") else 0
    # Rectifiers tell inputs apart only by their weights' signs, and small ones start too alike.
    # Raised units are noisy, and would drown the signal of small weights.
    starts_small = is_rbm and not head_start and (options.kind == "rbm" or not shape.is_rectified)
    spread = defaults.starting_spread(shape) if starts_small else None
    if (
        is_rbm
        and config.sampler != "cd"
        and not (is_bounded(shape.visible) or is_bounded(shape.hidden))
    ):
        # Between unbounded units, a chain runs away unless the weights' norm is below 1.
        spread = 0.5 / sum(math.sqrt(size_of(side)) for side in shape)
    if (activity := config.penalty.activity) is not None:
        start = inputs_for_means(shape.hidden, np.full(size_of(shape.hidden), activity), 10_000)
        head_start = float(start[0] - resting_inputs(shape.hidden)[0])
    rests_on_an_rbm = index == state.inherited or (
        config.maximises_likelihood and not (options.simultaneous or dataset.streaming)
    )
    is_tied = options.kind == "dbn" and index > 0 and rests_on_an_rbm
    return NewLayer(
        f"hidden{index}",
        *shape,
        spread=spread,
        feed=feed(config, index) if index else [],
        n_rows=dataset.total(dataset.with_unlabelled(dataset.rows)),
        head_start=head_start,
        tied_to=f"hidden{index - 1}" if is_tied else None,
        n_members=config.n_members,
    )


def _states_of(config: Config, index: int) -> list[Stage[str]]:
    """Return the stages that draw the input of layer `index`, as its RBM sees it."""
    stages = feed(config, index, draw=True)
    if config.marginalize and index == 0:
        stages = [fill("hidden0", draw=True)]
    return stages + _join_label(config, index)


def new_mixture(config: Config, index: int, before: str | None, dataset: Dataset) -> NewMixture:
    """Fit a mixture: a fine one for training to jump by, or a rough one just to know the modes."""
    most_rows, n_iterations, most_components = 512, 3, 16
    if config.maximises_likelihood:
        most_rows, n_iterations = (
            min(8000, max(500, 2**23 // size_of(config.shapes[index].visible))),
            12,
        )
        most_components = int(np.clip(min(dataset.total(dataset.training), most_rows) / 60, 16, 64))
    rows = spread_over(dataset.training, math.ceil(most_rows / dataset.ranks.size))
    stages = _states_of(config, index) if index else []
    return NewMixture(f"hidden{index}", stages, rows, most_components, n_iterations, before)


def likelihood_watch(
    config: Config, index: int, descent: Descent, dataset: Dataset
) -> LikelihoodWatch | None:
    """Watch the held-out rows, or in a long run of persistent chains some training rows."""
    steps = descent.n_epochs * math.ceil(dataset.total(dataset.training) / descent.batch_size)
    is_long = config.is_watched and steps >= LEAST_WATCHED_STEPS and not dataset.streaming
    if not (config.options.models_density and (config.early_stopping or is_long)):
        return None
    rows = dataset.training if dataset.validation is None else dataset.validation
    return LikelihoodWatch(
        f"hidden{index}",
        _states_of(config, index),
        spread_over(rows, WATCHED_ROWS),
        every=max(1, round(descent.n_epochs / WATCHES)),
        n_steps=int(np.clip(steps / 80, 30, 200)),
        validates=config.early_stopping,
        persistent=config.maximises_likelihood,
        restrained=config.shapes_features or config.options.mask is not None,
    )


def filler_steps(config: Config, state: State, dataset: Dataset, train: bool) -> list[Step]:
    """Provide the RBM that fills missing cells. It stays generative while the stack is tuned."""
    options = config.options
    if not config.marginalize:
        return []
    if train:
        shape = defaults.filler_for(state.network.encoding.side)
        rows, spread = dataset.with_unlabelled(dataset.training), defaults.starting_spread(shape)
        stages = [fill("filler", draw=True), Stage(Contrastive(steps=1), ["filler"], learns=True)]
        return [
            NewLayer("filler", *shape, spread, feed=[], n_rows=dataset.total(rows)),
            Phase("missing values", stages, rows, config.filling),
        ]
    is_rbm = options.kind == "dbn" and options.pretrain and options.pretrain.method == "rbm"
    if "filler" not in state.network.layers and not is_rbm:
        raise ValueError("This model was trained without missing='marginalize'. Fit it again.")
    return [NewCopy("filler", "hidden0")]


def _has_head(options: Options, how: Pretraining, index: int) -> bool:
    # The paper found that the first layer is enough: what it learns of the target stays.
    return how.method == "supervised" or (options.partial_supervision > 0 and index == 0)


def _join_label(config: Config, index: int) -> list[Stage[str]]:
    if config.options.conditional and index == len(config.shapes) - 1:
        return [Stage(AppendLabel(), [f"hidden{index}"])]
    return []


def _learning_stage(config: Config, how: Pretraining, index: int) -> Stage[str]:
    options, layers = config.options, [f"hidden{index}"]
    if _has_head(options, how, index):
        layers.append(f"head{index}")
    draw, supervision = how.propagation == "sample", options.partial_supervision
    if how.method == "supervised":
        return Stage(Backprop(), layers, learns=True)
    if how.method == "autoencoder":
        return Stage(Autoencoder(float(how.corruption), draw, supervision), layers, learns=True)
    objective = replace(
        contrastive(config, config.pretraining[index]),
        draw=draw,
        supervision=supervision,
        # Noise of unit variance is what makes a linear code spread out.
        fixed_hidden_precision=options.kind == "autoencoder",
    )
    return Stage(objective, layers, learns=True)


def _phase(
    config: Config, how: Pretraining, indices: range, name: str, state: State, dataset: Dataset
) -> Phase:
    def rows_from(labelled: np.ndarray) -> np.ndarray:
        return labelled if how.method == "supervised" else dataset.with_unlabelled(labelled)

    rows = rows_from(dataset.training)
    stages = feed(config, indices[0], draw=how.propagation == "sample")
    measures = feed(config, indices[0])
    for index in indices:
        stages += [*_join_label(config, index), _learning_stage(config, how, index)]
        measures += [*_join_label(config, index), Stage(Autoencoder(), [f"hidden{index}"])]
    stopping = None
    if how.tol is not None:  # the paper's rule, on a fixed sample of the training rows
        sample = spread_over(rows, ROWS_FOR_RECONSTRUCTION)
        stopping = Stopping(measures, sample, patience=1, tolerance=how.tol)
    descent = config.pretraining[indices[0]]
    is_tuned = config.options.predicts and config.descent.n_epochs > 0 and not config.folds
    watch = None
    if len(indices) == 1 and stopping is None:
        watch = likelihood_watch(config, indices[0], descent, dataset)
    return Phase(
        name,
        stages,
        rows,
        descent,
        "pretrain_learning_rate",
        penalises=config.maximises_likelihood,
        stopping=stopping,
        watch=watch,
        revivals=[
            replace(new_hidden_layer(config, index, state, dataset), spread=None)
            for index in indices
            if is_tuned
        ],
        members=[fold._replace(training=rows_from(fold.training)) for fold in config.folds],
    )


def pretraining_steps(
    config: Config, state: State, dataset: Dataset, again: bool = False
) -> list[Step]:
    """Build and pretrain the layers that this fit adds, or pretrain all of them `again`."""
    options, how = config.options, config.pretrain
    new = range(0 if again else state.inherited, len(config.shapes))
    steps = filler_steps(config, state, dataset, train=dataset.streaming or new.start == 0)
    groups = {f"pretrain layer {index + 1}": range(index, index + 1) for index in new}
    if new and (options.simultaneous or dataset.streaming):
        groups = {"pretrain": new}
    for name, indices in groups.items():
        steps += [new_hidden_layer(config, index, state, dataset) for index in indices]
        if how is None:
            continue
        steps += [
            new_output(
                f"head{index}",
                config.shapes[index].hidden,
                state.network.target_side,
                config.n_members,
            )
            for index in indices
            if _has_head(options, how, index)
        ]
        if options.models_density:
            steps += [new_mixture(config, index, name, dataset) for index in indices]
        steps.append(_phase(config, how, indices, name, state, dataset))
    if not dataset.streaming:
        steps.append(Forget([f"head{index}" for index in range(len(config.shapes))]))
    return steps
