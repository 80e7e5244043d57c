"""Close linear relations between Gaussian columns, which an RBM's noise would blur.

Its hidden units can seldom bring a column's noise under a third of its standard deviation. So a
Gaussian fills a missing value where the rest of the row leaves it far surer than that.
"""

import numpy as np

from dbn._backend import Layer, gaussian_units, statistics
from dbn._data import Dataset, subsample
from dbn._training import State
from dbn._types import Array, Generator

MAX_UNITS, MAX_ROWS, MIN_ROWS_FOR_A_UNIT = 200, 2000, 10
MAX_VARIANCE = 0.5  # beside the RBM's noise, and that is at most a column's own


def find_linear_relations(state: State, dataset: Dataset) -> None:
    """Keep a Gaussian of the units in the state's notes, if it could ever be the surer model."""
    encoding = state.encoding
    is_real = gaussian_units(encoding.units)
    if 1 < is_real.sum() <= min(MAX_UNITS, dataset.n_rows / MIN_ROWS_FOR_A_UNIT):
        units = dataset.units(encoding, subsample(dataset.rows, MAX_ROWS))
        gaussian = statistics.fit_gaussian(units[:, is_real], None)
        if np.diag(gaussian["precision"]).max() > 1 / MAX_VARIANCE:
            state.notes["gaussian"] = gaussian


def follow_linear_relations(
    state: State,
    layer: Layer,
    given: Array,
    filled: Array,
    rng: Generator | None,
) -> None:
    """Correct some filled units in place: by their means or, with `rng`, by a joint draw."""
    real = np.flatnonzero(gaussian_units(state.encoding.units))
    limits = MAX_VARIANCE * np.exp(-layer.visible_parameters[1, real])
    filled[:, real] = statistics.fill_where_surer(
        state.notes["gaussian"], given[:, real], filled[:, real], limits, rng
    )
