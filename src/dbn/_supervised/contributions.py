"""Shares a predictor's outputs out among its columns."""

import numpy as np

from dbn._backend import Data, DeepLift, Stage, Stages, outputs, seeded
from dbn._data import subsample
from dbn._training import Fit, Network, clip
from dbn._types import Array, Jobs
from dbncore import statistics

MIN_ROWS, MAX_ROWS, MAX_UNITS = 16, 1000, 2**23
EXAMPLES_FOR_A_ROW = 600  # of training, which keeps the cost of the importances near 1%
MIN_WORK = 5e6  # in multiply-adds, which any fit can afford


def contributions(network: Network, units: Array, directions: Array, n_jobs: Jobs) -> Array:
    """Return each column's share in a weighted sum of the output layer's inputs.

    `directions` holds the weights: (n_rows, n_outputs). The result is (n_rows, n_columns).
    """
    encoding, stage = network.encoding, Stage(DeepLift(network.encoding.means), network.stack)
    by_unit = outputs(Data(units).with_targets(directions), [stage], n_jobs)
    return statistics.sums_by_column(by_unit, encoding.source_columns, encoding.n_columns)


def find_importances(feed: Stages, n_epochs: int, fit: Fit) -> None:
    """Measure the mean size of each column's contributions, on some of the training rows."""
    network, dataset, output = fit.network, fit.dataset, fit.layers["output"]
    weights = network.hidden[0].weights
    count = n_epochs * len(dataset.rows) / EXAMPLES_FOR_A_ROW + MIN_WORK / weights.size
    rows = subsample(dataset.rows, clip(min(count, MAX_UNITS / len(weights)), MIN_ROWS, MAX_ROWS))
    units = dataset.stacked(fit.outputs(feed, rows))
    # A random direction for each row measures all the outputs in one pass.
    noise = seeded(fit.seed, "importances").normal(size=(len(units), output.n_hidden))
    directions = statistics.unit_directions(noise, output.hidden_type == "categorical")
    sizes = np.abs(contributions(network, units, directions, fit.n_jobs)).sum(axis=0)
    fit.state.notes["feature_importances"] = sizes / (sizes.sum() or 1)
