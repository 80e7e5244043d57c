"""The core's table of unit types, and unit layers made of them."""

from math import isfinite, isinf
from typing import NamedTuple

import numpy as np

import dbncore
from dbn._types import Array

Units = tuple[tuple[str, int], ...]
"""Visible or hidden units, as runs of (unit type, count). A one-hot run is one variable."""


class UnitType(NamedTuple):
    """A unit type's traits, which units/unit.h explains."""

    low: float
    high: float
    discrete: bool
    one_hot: bool
    parameter: str | None  # the name of the one that it declares
    fixes_scale: bool
    has_energy: bool
    has_input_limit: bool
    gain: float
    resting_input: float
    bias_shift: float


UNITS = {name: UnitType(*traits) for name, traits in dbncore.core.unit_traits().items()}


class Shape(NamedTuple):
    """A layer's units."""

    visible: Units
    hidden: Units

    @property
    def widest(self) -> int:
        """The number of visible or of hidden units, whichever is larger."""
        return max(size_of(self.visible), size_of(self.hidden))

    @property
    def n_weights(self) -> int:
        """The number of weights."""
        return size_of(self.visible) * size_of(self.hidden)

    @property
    def hidden_type(self) -> str:
        """The type of the hidden units."""
        return self.hidden[0][0]


Shapes = list[Shape]


def units_in(*unit_layers: Units) -> list[UnitType]:
    """Return the type of every run."""
    return [UNITS[name] for units in unit_layers for name, _ in units]


def is_bounded(*unit_layers: Units) -> bool:
    """Tell whether all the units have bounded values, which keeps SGD stable."""
    return all(isfinite(unit.high) for unit in units_in(*unit_layers))


def is_binary(*unit_layers: Units) -> bool:
    """Tell whether each unit takes two values, apart from the others."""
    return all(unit.discrete and not unit.one_hot for unit in units_in(*unit_layers))


def has_input_limit(units: Units) -> bool:
    """Tell whether some units, such as exponential ones, need a negative input."""
    return any(unit.has_input_limit for unit in units_in(units))


def has_energy(*unit_layers: Units) -> bool:
    """Tell whether the units define a probability."""
    return all(unit.has_energy for unit in units_in(*unit_layers))


def have_energy(shapes: Shapes) -> bool:
    """Tell whether all these layers do."""
    return all(has_energy(*shape) for shape in shapes)


def check_facing(one: Units, other: Units) -> None:
    """Refuse unit layers that no weights could join."""
    for limited, facing in ((one, other), (other, one)):
        if has_input_limit(limited) and any(isinf(unit.low) for unit in units_in(facing)):
            raise ValueError(
                "Exponential units cannot face Gaussian ones: no weights would keep their input "
                "negative. Use truncated_exponential for one of them."
            )


def size_of(units: Units) -> int:
    """Count the units."""
    return sum(count for _, count in units)


def spans(units: Units) -> list[tuple[str, slice]]:
    """Give each run's type and columns."""
    ends = np.cumsum([count for _, count in units]).tolist()
    return [(name, slice(end - count, end)) for (name, count), end in zip(units, ends, strict=True)]


def trait_by_unit(units: Units, trait: str) -> Array:
    """Return a field of `UnitType` for each unit: (n_units,)."""
    by_run = np.array([getattr(UNITS[name], trait) for name, _ in units])
    return by_run.repeat([count for _, count in units])


def ends_by_unit(units: Units) -> Array:
    """Return each unit's least and largest value: (2, n_units)."""
    return np.array([trait_by_unit(units, "low"), trait_by_unit(units, "high")])


def gaussian_units(units: Units) -> Array:
    """Mark the units that have a precision: (n_units,)."""
    return trait_by_unit(units, "parameter") == "log_precision"


def resting_inputs(units: Units) -> Array:
    """Return the input of units that nothing drives."""
    return trait_by_unit(units, "resting_input").astype(np.float32)


# These hold no products, so every SIMD path's build gives the same.
inputs_for_means = dbncore.core.inputs_for_means
temper_parameters = dbncore.core.temper_parameters
