"""Chooses how each layer's weights take part in training: in floats, in bytes or by lists."""

from collections.abc import Sequence
from dataclasses import replace

import dbncore
from dbn._data.dataset import Dataset
from dbn._engine.settings import Autoencoder, Gibbs
from dbn._engine.stages import Stage, reading_lists
from dbn._engine.units import is_bounded, size_of
from dbn._planning.defaults import Shape
from dbn._training.state import State
from dbn._training.steps import Descent, Phase, Step

# Below these, rounding costs about as much as it saves.
LEAST_UNITS, LEAST_WEIGHTS, LEAST_BATCH = 64, 50_000, 16
SLOW_PATHS = ("scalar", "neon")  # whose floats are as fast as their bytes
LEAST_BYTE_DENSITY = 0.03


def _density(state: State, dataset: Dataset) -> float:
    """Return the share of the visible units that are not zero, at most."""
    if state.network.encoding.recipe.column is not None or state.network.encoding.offset.any():
        return 1.0
    summary = dataset.profile.summary
    return float(1 - summary.zeros.mean() / summary.n_rows)


def _bears_rounding(kind: str, shapes: Sequence[Shape], state: State, dataset: Dataset) -> bool:
    """Tell whether one grid for all of a batch's values costs no accuracy.

    Among unbounded networks it can harm a regressor, and an ensemble, whose inputs have learned
    scales. A stream's later rows may lie far outside the scale that its first ones set.
    """
    if all(is_bounded(*shape) for shape in shapes):
        return True
    is_one_classifier = kind == "classifier" and state.n_members == 1 and not dataset.streaming
    return is_one_classifier and all(shape.is_rectified for shape in shapes)


def choose_precision(
    kind: str, shapes: Sequence[Shape], descents: Sequence[Descent], state: State, dataset: Dataset
) -> str:
    """Take bytes where they are faster and no worse."""
    is_wide = all(size_of(side) >= LEAST_UNITS for shape in shapes for side in shape)
    is_large = is_wide and max(shape.n_weights for shape in shapes) >= LEAST_WEIGHTS
    if not (is_large and _bears_rounding(kind, shapes, state, dataset)):
        return "float32"
    suits_descent = all(
        descent.batch_size >= LEAST_BATCH and descent.optimizer in ("sgd", "adam")
        for descent in descents
        if descent.n_epochs
    )
    is_fast = dbncore.PATH not in SLOW_PATHS
    pays = is_fast and suits_descent and _density(state, dataset) >= LEAST_BYTE_DENSITY
    return "int8" if pays else "float32"


def _in_bytes(stage: Stage[str]) -> Stage[str]:
    # The filling of gaps reads a layer that another stage moves, and a tied auto-encoder's gradient
    # has factors too unlike in size for one grid. An output layer is too narrow to gain.
    if isinstance(stage.objective, Gibbs | Autoencoder):
        return stage
    connections = [
        "dense" if name.startswith(("output", "head")) else "int8" for name in stage.layers
    ]
    return stage._replace(connections=connections)


def _can_skip_weights(phase: Phase) -> bool:
    # SGD's momentum and decay are exact, so they must reach every weight at every step.
    descent = phase.descent
    is_plain = descent.optimizer == "sgd" and not (descent.momentum or descent.weight_decay)
    return is_plain or descent.optimizer == "adam" or not phase.stages[0].learns


def _connected(phase: Phase, precision: str, is_listed: bool) -> Phase:
    stages = [_in_bytes(stage) if precision == "int8" else stage for stage in phase.stages]
    if is_listed and _can_skip_weights(phase):
        stages = reading_lists(stages)
    return replace(phase, stages=stages)


def connect(steps: list[Step], precision: str, state: State, dataset: Dataset) -> list[Step]:
    """Return the steps with a connection named for each layer of each phase."""
    is_listed = (
        dataset.profile.is_wide_and_sparse and dataset.data(state.network.encoding).can_be_listed
    )
    return [_connected(s, precision, is_listed) if isinstance(s, Phase) else s for s in steps]
