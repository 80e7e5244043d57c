"""Close linear relations between Gaussian columns, which an RBM's noise would blur.

Its hidden units can seldom bring a column's noise under a third of its standard deviation. So a
Gaussian fills a missing value where the rest of the row leaves it far surer than that.
"""

import numpy as np

from dbn._backend import Layer, gaussian_units, outputs, seeded
from dbn._data import Dataset, fit_gaussian, subsample
from dbn._training import State
from dbncore import statistics

MAX_UNITS, MAX_ROWS, MIN_ROWS_FOR_A_UNIT = 200, 2000, 10
MAX_VARIANCE = 0.5  # beside the RBM's noise, and that is at most a column's own


def find_linear_relations(state: State, dataset: Dataset) -> None:
    """Keep a Gaussian of the units in the state's notes, if it could ever be the surer model."""
    encoding = state.network.encoding
    is_real = gaussian_units(encoding.units)
    if 1 < is_real.sum() <= min(MAX_UNITS, dataset.total(dataset.rows) / MIN_ROWS_FOR_A_UNIT):
        units = outputs(dataset.data(encoding), [], rows=subsample(dataset.rows, MAX_ROWS))
        gaussian = fit_gaussian(dataset.stacked(units[:, is_real]))
        if np.diag(gaussian["precision"]).max() > 1 / MAX_VARIANCE:
            state.notes["gaussian"] = gaussian


def follow_linear_relations(
    state: State, layer: Layer, given: np.ndarray, filled: np.ndarray, key: int | None
) -> None:
    """Correct some filled units in place: by their means or, with a key, by a joint draw."""
    real = np.flatnonzero(gaussian_units(state.network.encoding.units))
    noise = None if key is None else seeded(key).standard_normal((len(given), len(real)))
    gaussian, own_variances = state.notes["gaussian"], np.exp(-layer.visible_parameters[1, real])
    variances = statistics.condition(**gaussian, rows=given[:, real])[1]
    is_surer = np.isnan(given[:, real]) & (variances < MAX_VARIANCE * own_variances)
    rows = np.where(is_surer, np.nan, filled[:, real])
    filled[:, real] = statistics.condition(**gaussian, rows=rows, noise=noise)[0]
