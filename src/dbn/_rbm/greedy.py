"""The steps that build a stack of hidden layers, and pretrain them."""

from dataclasses import dataclass, replace
from functools import partial
from math import ceil, sqrt

import numpy as np

from dbn._backend import (
    AppendLabel,
    Autoencoder,
    Backprop,
    Contrastive,
    Layer,
    Shape,
    Stage,
    Stages,
    betas_of,
    fill,
    forward,
    inputs_for_means,
    is_bounded,
    key_from,
    resting_inputs,
    scores,
    seeded,
    size_of,
)
from dbn._data import Dataset, subsample
from dbn._options import Pretraining
from dbn._training import (
    IMPUTATION,
    Epochs,
    Fit,
    Monitor,
    NewLayer,
    OptimizerSettings,
    Phase,
    Plan,
    Progress,
    State,
    Step,
    add_copy,
    clip,
    forget,
)
from dbn._types import Array, Record

from .balance import settle_modes
from .defaults import for_contrastive_divergence, initial_bias_shift, initial_std, pretraining_rows
from .mixture import fit_mixture
from .monitor import LikelihoodMonitor
from .settings import pretrains_rbms
from .stack import StackConfig

ROWS_FOR_RECONSTRUCTION = 2000
MEASUREMENTS, MONITORED_ROWS, MIN_MONITORED_UPDATES = 10, 1500, 2000


def hidden_names(count: int) -> list[str]:
    """Name the lowest hidden layers."""
    return [f"hidden{index}" for index in range(count)]


def contrastive(config: StackConfig, settings: OptimizerSettings) -> Contrastive:
    """Return the objective that trains an RBM with the estimator's sampler."""
    persistent = config.sampler != "cd"
    is_adaptive = persistent and settings.optimizer != "sgd"
    return Contrastive(
        config.gibbs_steps,
        betas_of(config.sampler),
        persistent,
        config.centered,
        offsets_afterwards=bool(config.regularizer) or is_adaptive,
    )


def feed(config: StackConfig, index: int = 0, draw: bool = False) -> Stages:
    """Return the fixed stages that lead from the columns to hidden layer `index`."""
    filling = [fill(IMPUTATION, draw=False)] if config.missing == "marginalize" else []
    return filling + forward(hidden_names(index), draw)


def _join_label(config: StackConfig, index: int) -> Stages:
    is_labelled = config.conditional and index == len(config.shapes) - 1
    return [Stage(AppendLabel(), [f"hidden{index}"])] if is_labelled else []


def _states_of(config: StackConfig, index: int) -> Stages:
    """Return the stages that draw the input of layer `index`, as its RBM sees it."""
    if config.missing == "marginalize" and index == 0:
        return [fill("hidden0", draw=True)]
    return feed(config, index, draw=True) + _join_label(config, index)


def output_std(shape: Shape) -> float:
    """Return the standard deviation of an output layer's first weights."""
    return 0.5 / sqrt(size_of(shape.visible))


def new_output(name: str, below: Shape, state: State) -> NewLayer:
    """Add a layer that predicts the targets."""
    shape = Shape(below.hidden, state.network.target_units)
    return NewLayer(name, shape, output_std(shape))


def new_hidden_layer(config: StackConfig, index: int) -> NewLayer:
    """Add a layer that starts near the independent model of its input."""
    shape, std = config.shapes[index], None
    bias_shift = initial_bias_shift(shape) if config.models_density else 0
    if pretrains_rbms(config.pretrain):
        # Rectifiers tell inputs apart only by their weights' signs, and small ones start too alike.
        # Raised units are noisy, and would drown the signal of small weights.
        is_alone = config.models_density and len(config.shapes) == 1
        if not bias_shift and (is_alone or shape.hidden_type != "relu"):
            std = initial_std(shape)
        # Between unbounded units, a chain runs away unless the weights' norm is below 1.
        if config.sampler != "cd" and not any(map(is_bounded, shape)):
            std = 0.5 / sum(sqrt(size_of(units)) for units in shape)
    if config.penalty and config.penalty.activity is not None:
        means = np.full(size_of(shape.hidden), config.penalty.activity)
        start = inputs_for_means(shape.hidden, means, 10_000)
        bias_shift = float(start[0] - resting_inputs(shape.hidden)[0])
    return NewLayer(f"hidden{index}", shape, std, feed(config, index) if index else [], bias_shift)


def add_mixture(
    config: StackConfig, index: int, phase: str, fit: Fit, feed: Stages | None = None
) -> None:
    """Fit the mixture that an RBM's independence moves draw from, to a sample of its input.

    It stays once the `phase` that it serves has begun. A first layer's input may need a `feed`.
    """
    name, dataset = f"hidden{index}", fit.dataset
    layer = fit.layers[name]
    if layer.mixture and fit.state.progress.get(phase, Progress()).epoch:
        return
    max_rows, n_iterations, max_components = 512, 3, 16  # enough to know the modes
    if config.by_likelihood:
        max_rows, n_iterations = clip(2**23 // layer.n_visible, 500, 8000), 12
        max_components = clip(min(dataset.total(dataset.training), max_rows) / 60, 16, 64)
    rows = dataset.some(dataset.training, max_rows)
    stages = _states_of(config, index) if index else feed or []
    rng = seeded(fit.seed, name, "mixture")
    units = dataset.stacked(fit.outputs(stages, rows, key_from(rng)))
    if np.isnan(units).any():
        units = np.where(np.isnan(units), fit.encoding.means.astype(np.float32), units)
    weights = dataset.relative_weights(rows)
    layer.mixture = fit_mixture(
        layer.visible, units, weights, max_components, n_iterations, rng, fit.n_jobs
    )


def monitored(phase: Phase, config: StackConfig, index: int, dataset: Dataset) -> Phase:
    """Follow the likelihood of held-out rows, or in a long run of some training rows."""
    settings = phase.settings
    n_updates = settings.n_epochs * ceil(dataset.total(dataset.training) / settings.batch_size)
    is_long = n_updates >= MIN_MONITORED_UPDATES and not dataset.streaming
    is_guided = config.by_likelihood and is_long and not config.sparse_features
    if not (is_guided or (config.models_density and config.early_stopping)):
        return phase
    rows = dataset.training if dataset.validation is None else dataset.validation
    monitor = LikelihoodMonitor(
        f"hidden{index}",
        _states_of(config, index),
        subsample(rows, MONITORED_ROWS),
        every=max(1, round(settings.n_epochs / MEASUREMENTS)),
        n_steps=clip(n_updates / 80, 30, 200),
        keeps_best=config.early_stopping,
    )
    is_masked = config.regularizer and config.regularizer.mask is not None
    tries_mixture = config.early_stopping and not (config.sparse_features or is_masked)
    afterwards = [partial(settle_modes, monitor, tries_mixture)] * config.by_likelihood
    return replace(phase, monitor=monitor, afterwards=afterwards)


def first_rbm(config: StackConfig, dataset: Dataset) -> tuple[Step, Step, Phase]:
    """Return the steps that train the first layer as an RBM of the rows."""
    settings, name = config.pretraining[0], "rbm"
    learning = Stage(
        contrastive(config, settings), ["hidden0"], True, regularizer=config.regularizer
    )
    stages = [*_states_of(config, 0), learning]
    phase = Phase(
        name, stages, dataset.training, settings, l2_penalty=config.by_likelihood, is_last=True
    )
    return (
        new_hidden_layer(config, 0),
        partial(add_mixture, config, 0, name),
        monitored(phase, config, 0, dataset),
    )


def imputation_steps(config: StackConfig, state: State, dataset: Dataset, train: bool) -> Plan:
    """Provide the RBM that infers missing values. It stays generative while the stack is tuned."""
    if config.missing != "marginalize":
        return []
    if not train:
        if IMPUTATION not in state.network.layers and not config.models_density:
            raise ValueError("This model was trained without missing='marginalize'. Fit it again.")
        return [partial(add_copy, IMPUTATION, "hidden0", Layer.copy)]
    visible, rows = state.encoding.units, dataset.with_unlabelled(dataset.training)
    shape = Shape(visible, (("bernoulli", clip(8 * size_of(visible), 64, 512)),))
    settings = for_contrastive_divergence(shape, dataset.expected(rows), {}).resolve({})
    stages = [fill(IMPUTATION, draw=True), Stage(Contrastive(steps=1), [IMPUTATION], learns=True)]
    return [
        NewLayer(IMPUTATION, shape, initial_std(shape), feed=[]),
        Phase("missing values", stages, rows, settings),
    ]


@dataclass(frozen=True)
class ReconstructionMonitor(Monitor):
    """The paper's rule: stop once an epoch lowers the reconstruction error by too little."""

    stages: Stages
    rows: Array
    tolerance: float

    def should_stop(self, epochs: Epochs, record: Record) -> bool:
        fit = epochs.fit
        losses = scores(fit.data, fit.network.bind(self.stages), fit.n_jobs, rows=self.rows)
        loss = record["validation_loss"] = float(fit.dataset.stacked(losses).mean())
        return not epochs.keeps(loss, -self.tolerance * abs(epochs.progress.best_loss or 0))


def _has_head(config: StackConfig, how: Pretraining, index: int) -> bool:
    # The paper found that the first layer is enough: what it learns of the target stays.
    return how.method == "supervised" or (config.partial_supervision > 0 and index == 0)


def _learning_stage(config: StackConfig, how: Pretraining, index: int) -> Stage[str]:
    layers = [f"hidden{index}"] + [f"head{index}"] * _has_head(config, how, index)
    draw, supervision = how.propagation == "sample", config.partial_supervision
    if how.method == "supervised":
        return Stage(Backprop(), layers, learns=True)
    if how.method == "autoencoder":
        return Stage(Autoencoder(float(how.corruption), draw, supervision), layers, learns=True)
    objective = replace(
        contrastive(config, config.pretraining[index]),
        draw=draw,
        supervision=supervision,
        fixed_hidden_parameter=config.fixed_hidden_parameter,
    )
    return Stage(objective, layers, learns=True)


def _phase(
    config: StackConfig, how: Pretraining, indices: range, name: str, dataset: Dataset
) -> Phase:
    first, rows = indices[0], pretraining_rows(how.method, dataset)
    stages, measures = feed(config, first, draw=how.propagation == "sample"), feed(config, first)
    for index in indices:
        stages += [*_join_label(config, index), _learning_stage(config, how, index)]
        measures += [*_join_label(config, index), Stage(Autoencoder(), [f"hidden{index}"])]
    settings = config.pretraining[first]
    phase = Phase(name, stages, rows, settings, "pretrain_learning_rate", config.by_likelihood)
    if how.tol is not None:
        sample = subsample(rows, ROWS_FOR_RECONSTRUCTION)
        return replace(phase, monitor=ReconstructionMonitor(measures, sample, how.tol))
    return monitored(phase, config, first, dataset) if len(indices) == 1 else phase


def pretraining_steps(
    config: StackConfig, state: State, dataset: Dataset, again: bool = False
) -> Plan:
    """Build and pretrain the layers that this fit adds, or pretrain all of them `again`."""
    how, depth = config.pretrain, len(config.shapes)
    has_output = state.network.target_units and not config.conditional
    if how and how.method == "supervised" and not has_output:
        raise ValueError("pretrain='supervised' needs an output layer, which this model lacks.")
    new = range(0 if again else state.inherited, depth)
    steps = imputation_steps(config, state, dataset, train=dataset.streaming or new.start == 0)
    groups = {f"pretrain layer {index + 1}": range(index, index + 1) for index in new}
    if new and (config.simultaneous or dataset.streaming):
        groups = {"pretrain": new}
    for name, indices in groups.items():
        steps += [new_hidden_layer(config, index) for index in indices]
        if how is None:
            continue
        for index in indices:
            if _has_head(config, how, index):
                steps.append(new_output(f"head{index}", config.shapes[index], state))
            if config.models_density:
                steps.append(partial(add_mixture, config, index, name))
        steps.append(_phase(config, how, indices, name, dataset))
    if not dataset.streaming:
        steps.append(partial(forget, [f"head{index}" for index in range(depth)]))
    return steps
