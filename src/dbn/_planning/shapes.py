"""Chooses the hidden layers' units and sizes."""

from collections.abc import Sequence
from dataclasses import replace

from dbn._checks import fits_in_memory
from dbn._data.dataset import Dataset
from dbn._engine.units import Side, check_facing, size_of
from dbn._planning import defaults, tables
from dbn._planning.arguments import Arguments
from dbn._planning.defaults import Shape
from dbn._training.members import sides_of
from dbn._training.state import State

COPIES_IN_TRAINING = 2  # at least: the weights, and those to go back to


def _hidden_sides(arguments: Arguments, state: State, dataset: Dataset) -> list[Side]:
    """Read `hidden` and the sizes, which must agree with any layers there are."""
    existing = [layer.hidden for layer in state.network.hidden]
    n_rows = dataset.expected(dataset.rows)
    unit, sizes = defaults.layers_for(arguments.predicts, state.images, n_rows)
    if state.n_members > 1 and not state.images:
        sizes = tables.sizes_for(replace(arguments, n_members=state.n_members), dataset)
    if state.inherited:
        unit, sizes = existing[0][0][0], tuple(side[0][1] for side in existing)
    sizes, units = arguments.sizes or sizes, list(arguments.hidden or [unit])
    if not arguments.hidden_is_listed:
        units *= len(sizes)
        if arguments.kind == "autoencoder":  # its code is linear, as were those that it outgrew
            codes = [index for index, side in enumerate(existing) if side[0][0] == "gaussian"]
            last = len(sizes) - 1
            units = ["gaussian" if i in (*codes, last) else name for i, name in enumerate(units)]
    if len(units) != len(sizes):
        raise ValueError(f"hidden names {len(units)} unit types for {len(sizes)} hidden layers.")
    sides: list[Side] = [(run,) for run in zip(units, sizes, strict=True)]
    may_grow = not (existing and dataset.streaming)
    if (sides[: len(existing)] if may_grow else sides) == existing:
        return sides
    if arguments.kind == "rbm":
        raise ValueError(
            "n_components and hidden cannot change while training continues. Fit afresh."
        )
    raise ValueError(
        "While training continues, hidden_layer_sizes and hidden cannot change; "
        "fit with warm_start=True can only add layers on top."
    )


def choose_shapes(arguments: Arguments, state: State, dataset: Dataset) -> tuple[Shape, ...]:
    """Return the shape of each hidden layer, if such a model can be trained."""
    sides = _hidden_sides(arguments, state, dataset)
    below = [state.network.encoding.side, *sides[:-1]]
    if arguments.conditional:
        if len(sides) < 2 or 0 < state.inherited < len(sides):
            raise ValueError(
                "conditional=True needs at least two hidden layers, and cannot add more later."
            )
        below[-1] += state.network.target_side
    shapes = tuple(map(Shape, below, sides))
    for shape in shapes:
        check_facing(*shape)
    n_bytes = 4.0 * COPIES_IN_TRAINING * sum(shape.n_weights for shape in shapes)
    fits_in_memory("Training this model", n_bytes, "Use fewer units.")
    return shapes


def members_of(state: State) -> int:
    """Count the members that train apart. Once joined, they go on as one network."""
    return 1 if state.inherited else state.n_members


def shapes_of_a_member(shapes: Sequence[Shape], count: int) -> tuple[Shape, ...]:
    """Divide the hidden layers among the members of an ensemble."""
    if count == 1:
        return tuple(shapes)
    if any(size_of(shape.hidden) % count or not shape.is_rectified for shape in shapes):
        raise ValueError(
            f"n_members={count} needs relu hidden layers, whose sizes are multiples of {count}."
        )
    return tuple(Shape(*sides_of(f"hidden{i}", *shape, count)) for i, shape in enumerate(shapes))


def can_blend(shapes: Sequence[Shape], n_outputs: int) -> bool:
    """Tell whether the layers are rectifiers that can spare two for each output."""
    return all(s.is_rectified and size_of(s.hidden) >= 3 * 2 * n_outputs for s in shapes)
