"""Turns an RBM's `penalty` and `mask` into the core's restraint."""

import numpy as np

from dbn._data.encoding import Encoding
from dbn._engine.restraint import Restraint, laid_out
from dbn._engine.units import UNITS, Side, size_of
from dbn._options import Penalty

ACTIVITY_PULL = 5.0


def _by_unit(mask: np.ndarray, encoding: Encoding, n_hidden: int) -> np.ndarray:
    if mask.shape == (n_hidden, len(encoding.types)):
        return np.asarray(mask.T[encoding.column])
    if mask.shape != (n_hidden, len(encoding.column)):
        raise ValueError(
            f"mask has shape {mask.shape}. It needs a row for each of the {n_hidden} hidden units "
            f"and a column for each of X's {len(encoding.types)}, or the shape of components_."
        )
    return mask.T


def restraint_for(
    penalty: Penalty | None, mask: np.ndarray | None, encoding: Encoding, hidden: Side
) -> Restraint | None:
    """Return None if there is nothing to restrain."""
    given = penalty or Penalty()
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
