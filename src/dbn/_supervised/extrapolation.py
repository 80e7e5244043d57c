"""Finds the trends that a regressor follows beyond the range of its training rows."""

import numpy as np

from dbn._backend import Stages, forward, outputs, statistics
from dbn._data import subsample
from dbn._training import Fit

ROWS, MAX_COLUMNS = 12, 300


def find_slopes(feed: Stages, fit: Fit) -> None:
    """Measure the outputs' partial dependence on each column that is clipped.

    A trend goes on at the gentler of its last two slopes, and only if they agree in their sign. So
    a straight line stays one, and a curve that levels off or turns stays level. A column that
    closely follows another must leave its range together with that one, or its cell is a mistake.
    """
    network, profile = fit.network, fit.dataset.profile.labelled
    columns = np.flatnonzero(np.isin(network.encoding.encoders, ("piecewise", "clipped")))
    if 0 < len(columns) <= MAX_COLUMNS:
        cells = statistics.probing_rows(profile.sample, columns, subsample(profile.sample, ROWS))
        data = network.encoding.data(profile.table._replace(values=cells))
        stages = network.bind(feed) + forward(network.stack)
        found = outputs(data, stages, fit.n_jobs)
        network.partners, *slopes = statistics.trends(profile.sample, columns, found)
        network.slopes = np.array(slopes)
