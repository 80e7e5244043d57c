"""Chooses how each layer's weights take part in training: as floats, as bytes or sparsely."""

from dataclasses import replace

import dbncore
from dbn._backend import Autoencoder, Gibbs, Shapes, Stage, is_bounded, size_of
from dbn._data import Dataset, Encoding

from .epochs import Phase
from .optimizer import OptimizerSettings
from .steps import Step

# Below these, rounding costs about as much as it saves.
MIN_UNITS, MIN_WEIGHTS, MIN_BATCH, MIN_DENSITY = 64, 50_000, 16, 0.03
SLOW_PATHS = ("scalar", "neon")  # whose floats are as fast as their bytes


def _density(encoding: Encoding, dataset: Dataset) -> float:
    """Return the fraction of the visible units that are not zero, at most."""
    if encoding.arrays.column is not None or encoding.offset.any():
        return 1.0
    summary = dataset.profile.summary
    return float(1 - summary.zeros.mean() / summary.n_rows)


def choose_precision(
    shapes: Shapes,
    phases: list[OptimizerSettings],
    encoding: Encoding,
    dataset: Dataset,
    bears_rounding: bool = False,
) -> str:
    """Take 8 bits where they are faster, if the units are bounded or known to bear rounding."""
    is_safe = bears_rounding or all(is_bounded(*shape) for shape in shapes)
    is_wide = all(size_of(units) >= MIN_UNITS for shape in shapes for units in shape)
    is_large = is_wide and max(shape.n_weights for shape in shapes) >= MIN_WEIGHTS
    suits_optimizers = all(
        phase.batch_size >= MIN_BATCH and phase.optimizer in ("sgd", "adam")
        for phase in phases
        if phase.n_epochs
    )
    pays = is_safe and is_large and suits_optimizers and dbncore.PATH not in SLOW_PATHS
    return "int8" if pays and _density(encoding, dataset) >= MIN_DENSITY else "float32"


def _in_bytes(stage: Stage[str]) -> Stage[str]:
    # Imputation reads a layer that another stage moves, and a tied auto-encoder's gradient has
    # factors too unlike in size for one grid. An output layer is too narrow to gain.
    if isinstance(stage.objective, Gibbs | Autoencoder):
        return stage
    connections = [
        "dense" if name.startswith(("output", "head")) else "int8" for name in stage.layers
    ]
    return stage._replace(connections=connections)


def connect(step: Step, precision: str, is_sparse: bool) -> Step:
    """Name a connection for each layer of a phase."""
    if not isinstance(step, Phase):
        return step
    stages = [_in_bytes(stage) if precision == "int8" else stage for stage in step.stages]
    # SGD's momentum and decay are exact, so they must reach every weight at every update.
    settings = step.settings
    is_plain = settings.optimizer == "sgd" and not (settings.momentum or settings.weight_decay)
    if is_sparse and (is_plain or settings.optimizer == "adam" or not stages[0].learns):
        stages[0] = stages[0]._replace(allows_sparse=True)
    return replace(step, stages=stages)
