"""An RBM at another temperature is another RBM."""

import math

from dbn._backend import UNITS, Layer, is_bounded, temper_parameters, units_in
from dbn._checks import real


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
