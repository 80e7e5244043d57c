"""Finds the trends that a regressor follows beyond the range of its training rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dbn._backend import Stage, forward, outputs, sums_by
from dbn._data import subsample
from dbn._training import Fit

QUANTILES, ROWS, MAX_COLUMNS = (0.02, 0.25, 0.5, 0.75, 0.98), 12, 300
MIN_CORRELATION = 0.9


def _closest_columns(sample: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Return the column that each one closely follows, or else itself."""
    cells = np.nan_to_num(sample.clip(points[0], points[-1]) - np.nanmean(sample, axis=0))
    cells /= np.linalg.norm(cells, axis=0) + 1e-300
    correlations = np.abs(sums_by(cells, cells))
    np.fill_diagonal(correlations, MIN_CORRELATION)
    return correlations.argmax(axis=1)


@dataclass(frozen=True)
class FindSlopes:
    """Measures the outputs' partial dependence on each column that is clipped.

    A trend goes on at the gentler of its last two slopes, and only if they agree in their sign. So
    a straight line stays one, and a curve that levels off or turns stays level. A column that
    closely follows another must leave its range together with that one, or its cell is a mistake.
    """

    feed: Sequence[Stage[str]]

    def run(self, fit: Fit) -> None:
        network, profile = fit.network, fit.dataset.profile.labelled
        encoding = network.encoding
        columns = np.flatnonzero(np.isin(encoding.encoders, ("piecewise", "clipped")))
        if not 0 < len(columns) <= MAX_COLUMNS:
            return
        points = np.nanquantile(profile.sample[:, columns], QUANTILES, axis=0)
        rows = subsample(profile.sample, ROWS)
        cells = np.tile(rows, (len(QUANTILES), len(columns), 1, 1))
        cells[:, range(len(columns)), :, columns] = points.T[..., None]
        table = profile.table._replace(values=cells.reshape(-1, rows.shape[1]))
        stages = network.bind(self.feed) + forward(network.hidden + network.head)
        found = outputs(encoding.data(table), stages, fit.n_jobs).reshape(*cells.shape[:3], -1)
        steps = np.diff(points, axis=0)[..., None]
        slopes = np.diff(found.mean(axis=2), axis=0) / np.where(steps > 0, steps, np.inf)
        outer, inner = slopes[[0, -1]], slopes[[1, -2]]
        network.partners = np.arange(len(encoding.encoders))
        network.partners[columns] = columns[_closest_columns(profile.sample[:, columns], points)]
        network.slopes = np.zeros((2, len(encoding.encoders), found.shape[-1]))
        network.slopes[:, columns] = np.nan_to_num(np.median([outer, inner, 0 * inner], axis=0))
