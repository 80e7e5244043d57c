"""Turns an RBM's `penalty` and `mask` into the core's restraint."""

import math
from dataclasses import replace

import numpy as np

from dbn._data.dataset import Dataset
from dbn._data.encoding import Encoding
from dbn._engine.restraint import Restraint, laid_out
from dbn._engine.units import UNITS, Side, size_of
from dbn._options import Penalty
from dbn._training.steps import Descent

ACTIVITY_PULL = 5.0
LEAST_UNITS_FOR_L1 = 16  # it can hold a new unit's weights at zero, so there must be some to spare


def _by_unit(mask: np.ndarray, encoding: Encoding, n_hidden: int) -> np.ndarray:
    if mask.shape == (n_hidden, len(encoding.types)):
        return np.asarray(mask.T[encoding.column])
    if mask.shape != (n_hidden, len(encoding.column)):
        raise ValueError(
            f"mask has shape {mask.shape}. It needs a row for each of the {n_hidden} hidden units "
            f"and a column for each of X's {len(encoding.types)}, or the shape of components_."
        )
    return mask.T


def _slight_l1(dataset: Dataset) -> float:
    """Return an L1 that holds at zero only weights whose gradient is about the rows' own noise."""
    n_rows = dataset.expected(dataset.rows)
    return min(0.025 / math.sqrt(n_rows), 3 / n_rows)


def choose_penalty(
    by_likelihood: bool, hidden: Side, descent: Descent, dataset: Dataset
) -> Penalty:
    """Resolve `penalty`. Where few columns bear on each other, a slight L1 gains up to a nat."""
    is_regularised = descent.optimizer == "adam" and descent.weight_decay and not dataset.streaming
    has_spare_bits = hidden[0][0] == "bernoulli" and size_of(hidden) >= LEAST_UNITS_FOR_L1
    suits = by_likelihood and is_regularised and has_spare_bits
    return Penalty(l1=_slight_l1(dataset)) if suits else Penalty()


def shapes_features(penalty: Penalty, dataset: Dataset) -> bool:
    """Tell whether a penalty is meant to give up some likelihood."""
    return replace(penalty, l1=0) != Penalty() or penalty.l1 > 2 * _slight_l1(dataset)


def restraint_for(
    given: Penalty, mask: np.ndarray | None, encoding: Encoding, hidden: Side
) -> Restraint | None:
    """Return None if there is nothing to restrain."""
    if given == Penalty() and mask is None:
        return None
    name, activity = hidden[0][0], given.activity
    low, high = UNITS[name][:2]
    if activity is not None and not low < activity < high:
        raise ValueError(
            f"Penalty's activity must lie between {low:g} and {high:g} for {name} units."
        )
    return Restraint(
        float(given.l1),
        float(given.l1_squared),
        float(activity or 0),
        0.0 if activity is None else ACTIVITY_PULL,
        np.ones(1) if mask is None else laid_out(_by_unit(mask, encoding, size_of(hidden))),
    )
