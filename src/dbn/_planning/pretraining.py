"""The steps that build a stack of hidden layers, and pretrain them."""

from dataclasses import replace

import numpy as np

from dbn._data.dataset import Dataset
from dbn._data.rows import spread_over
from dbn._engine.settings import AppendLabel, Autoencoder, Backprop, Contrastive
from dbn._engine.stages import Stage, fill, forward
from dbn._engine.units import Side, size_of
from dbn._options import Pretraining
from dbn._planning import defaults
from dbn._planning.arguments import Options
from dbn._planning.config import Config
from dbn._training.state import State
from dbn._training.steps import Forget, NewCopy, NewLayer, Phase, Step, Stopping

ROWS_FOR_RECONSTRUCTION = 2000


def hidden_names(count: int) -> list[str]:
    """Name the lowest hidden layers."""
    return [f"hidden{index}" for index in range(count)]


def contrastive(options: Options) -> Contrastive:
    """Return the objective that trains an RBM with the estimator's sampler."""
    return Contrastive(options.gibbs_steps, options.betas, options.persistent, options.centered)


def feed(config: Config, index: int = 0, draw: bool = False) -> list[Stage[str]]:
    """Return the fixed stages that lead from the columns to hidden layer `index`."""
    filling = [fill("filler", draw=False)] if config.options.marginalize else []
    return filling + forward(hidden_names(index), draw)


def new_output(name: str, below: Side, targets: Side) -> NewLayer:
    """Add a layer that predicts the targets."""
    return NewLayer(name, below, targets, spread=0.5 / np.sqrt(size_of(below)))


def new_hidden_layer(config: Config, index: int, state: State, dataset: Dataset) -> NewLayer:
    """Add a layer that starts near the independent model of its input."""
    options, shape = config.options, config.shapes[index]
    is_rbm = options.pretrain is not None and options.pretrain.method == "rbm"
    head_start = defaults.head_start(shape) if is_rbm and options.kind in ("rbm", "dbn") else 0
    # Rectifiers tell inputs apart only by their weights' signs, and small ones start too alike.
    # Raised units are noisy, and would drown the signal of small weights.
    starts_small = is_rbm and not head_start and (options.kind == "rbm" or not shape.is_rectified)
    is_new_top = options.kind == "dbn" and 0 < index == state.inherited
    return NewLayer(
        f"hidden{index}",
        *shape,
        spread=defaults.starting_spread(shape) if starts_small else None,
        feed=feed(config, index) if index else [],
        n_rows=dataset.total(dataset.with_unlabelled(dataset.rows)),
        head_start=head_start,
        tied_to=f"hidden{index - 1}" if is_new_top else None,
    )


def filler_steps(config: Config, state: State, dataset: Dataset, train: bool) -> list[Step]:
    """Provide the RBM that fills missing cells. It stays generative while the stack is tuned."""
    options = config.options
    if not options.marginalize:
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


def _learning_stage(options: Options, how: Pretraining, index: int) -> Stage[str]:
    layers = [f"hidden{index}"]
    if _has_head(options, how, index):
        layers.append(f"head{index}")
    draw, supervision = how.propagation == "sample", options.partial_supervision
    if how.method == "supervised":
        return Stage(Backprop(), layers, learns=True)
    if how.method == "autoencoder":
        return Stage(Autoencoder(float(how.corruption), draw, supervision), layers, learns=True)
    objective = replace(
        contrastive(options),
        draw=draw,
        supervision=supervision,
        # Noise of unit variance is what makes a linear code spread out.
        fixed_hidden_precision=options.kind == "autoencoder",
    )
    return Stage(objective, layers, learns=True)


def _phase(config: Config, how: Pretraining, indices: range, name: str, dataset: Dataset) -> Phase:
    rows = dataset.training
    if how.method != "supervised":
        rows = dataset.with_unlabelled(rows)
    stages = feed(config, indices[0], draw=how.propagation == "sample")
    measures = feed(config, indices[0])
    for index in indices:
        stages += [*_join_label(config, index), _learning_stage(config.options, how, index)]
        measures += [*_join_label(config, index), Stage(Autoencoder(), [f"hidden{index}"])]
    stopping = None
    if how.tol is not None:  # the paper's rule, on a fixed sample of the training rows
        sample = spread_over(rows, ROWS_FOR_RECONSTRUCTION)
        stopping = Stopping(measures, sample, patience=1, tolerance=how.tol)
    descent = config.pretraining[indices[0]]
    return Phase(name, stages, rows, descent, "pretrain_learning_rate", stopping=stopping)


def pretraining_steps(
    config: Config, state: State, dataset: Dataset, again: bool = False
) -> list[Step]:
    """Build and pretrain the layers that this fit adds, or pretrain all of them `again`."""
    options, how = config.options, config.options.pretrain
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
            new_output(f"head{index}", config.shapes[index].hidden, state.network.target_side)
            for index in indices
            if _has_head(options, how, index)
        ]
        steps.append(_phase(config, how, indices, name, dataset))
    if not dataset.streaming:
        steps.append(Forget([f"head{index}" for index in range(len(config.shapes))]))
    return steps
