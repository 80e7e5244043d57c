"""An RBM's parameters by their public names, their gradient, and those at another temperature."""

import math
from typing import NamedTuple

import numpy as np

from dbn._backend import (
    UNITS,
    Data,
    Layer,
    Slopes,
    Stage,
    is_bounded,
    outputs,
    sums_by,
    temper_parameters,
    trait_by_unit,
    units_in,
)
from dbn._checks import real
from dbn._data import in_batches
from dbn._types import Array, Arrays, Jobs

ROWS_AT_A_TIME = 4096


class Declared(NamedTuple):
    """A parameter that a unit type declares. Its value is scale (exp(the core's) - shift)."""

    side: str
    name: str
    scale: float
    shift: float

    def units_in(self, layer: Layer) -> Array:
        """Mark the units that have it."""
        return trait_by_unit(getattr(layer, self.side), "parameter") == self.name

    def stored_in(self, layer: Layer) -> Array:
        """Return a view of the core's values."""
        return getattr(layer, f"{self.side}_parameters")[1]


DECLARED = {
    "precisions_": Declared("visible", "log_precision", 1, 0),
    "hidden_precisions_": Declared("hidden", "log_precision", 1, 0),
    "kinks_": Declared("hidden", "log1p_kink", 4, 1),
    "visible_kinks_": Declared("visible", "log1p_kink", 4, 1),
}


def views_of(layer: Layer) -> Arrays:
    """Return the weights and biases, which can be edited in place."""
    return {
        "components_": layer.weights.T,
        "intercept_hidden_": layer.hidden_bias,
        "intercept_visible_": layer.visible_bias,
    }


def read_parameter(layer: Layer, name: str) -> Array:
    """Return a parameter. A declared one is a copy, with 0 for the units that lack it."""
    if not (declared := DECLARED.get(name)):
        return views_of(layer)[name]
    if not declared.units_in(layer).any() and name != "precisions_":
        raise AttributeError(f"The {declared.side} units of this model have no {name}.")
    values = declared.scale * (np.expm1(declared.stored_in(layer)) + (1 - declared.shift))
    return values * declared.units_in(layer)


def write_parameter(layer: Layer, name: str, value: Array) -> None:
    """Check and copy a parameter's new values."""
    own = read_parameter(layer, name)
    if value.shape != own.shape or not (np.abs(value) < 1e38).all():
        raise ValueError(f"Expected finite values of shape {own.shape}; got {value.shape}.")
    if not (declared := DECLARED.get(name)):
        own[:] = value
        return
    units, least = declared.units_in(layer), 0 - declared.scale * declared.shift
    if (value[units] <= least).any():
        raise ValueError(f"Each of {name} must be above {least:g}.")
    declared.stored_in(layer)[units] = np.log(value[units] / declared.scale + declared.shift)


def free_energy_gradient(layer: Layer, data: Data, weights: Array, n_jobs: Jobs) -> Arrays:
    """Return the weighted sum of the rows' gradients, for each parameter that the layer has."""
    products, sums = np.zeros(layer.weights.shape), np.zeros(2 * sum(layer.weights.shape))
    for rows in in_batches(range(data.n_rows), ROWS_AT_A_TIME):
        units = outputs(data, [], rows=rows)
        slopes = outputs(data, [Stage(Slopes(), [layer])], n_jobs, rows=rows)
        products += sums_by(units, weights[rows, None] * slopes[:, : layer.n_hidden])
        sums += np.einsum("r,ru->u", weights[rows], np.hstack([units, slopes]))
    visible, hidden, *by_side = np.split(sums, np.cumsum(2 * layer.weights.shape)[:-1])
    found = dict(zip(views_of(layer), (-products.T, -hidden, -visible), strict=True))
    for name, declared in DECLARED.items():
        if (has_it := declared.units_in(layer)).any():
            slope = declared.scale * np.exp(declared.stored_in(layer))
            found[name] = by_side[declared.side == "hidden"] * has_it / slope
    return found


def tempered(layer: Layer, beta: object) -> tuple[Layer, float]:
    """Return the layer whose energy is `beta` times this one's, and its hidden units' scale.

    A drelu unit's curvature is fixed, so in the result it stands for the unit times that scale.
    """
    factor = real("beta", beta, 0, 1e4, "[]" if is_bounded(*layer.shape) else "(]")
    if factor == 1:
        return layer, 1.0
    if any(unit.fixes_scale for unit in units_in(layer.visible)):
        raise ValueError("beta must be 1 for a model with drelu visible units.")
    result = layer.copy()
    scale = math.sqrt(factor) if UNITS[layer.hidden_type].fixes_scale else 1.0
    result.weights *= factor / scale
    result.hidden_bias *= factor / scale
    result.visible_bias *= factor
    temper_parameters(result, factor)
    return result, scale
