"""Shares a predictor's outputs out among its columns, by DeepLIFT (Shrikumar et al. 2017).

Each hidden unit stands in for the straight line from its state on the average row to its state on
this one. The network is then linear, and the shares add up exactly.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dbn._backend import Stage, means_above, seeded, sums_by
from dbn._data import subsample
from dbn._training import Fit, Network, clip

MIN_CHANGE = 1e-5  # of a unit's input, below which its slope would be rounding error
MAX_ROWS, MAX_WORK = 1000, 10**8  # the second in multiply-adds


def contributions(network: Network, units: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """Return each column's share in a weighted sum of the output layer's inputs.

    `directions` holds the weights: (n_rows, n_outputs). The result is (n_rows, n_columns).
    """
    encoding = network.encoding
    rows, slopes = np.vstack([encoding.means, units]), []
    for layer in network.hidden:
        changes = sums_by((rows[1:] - rows[0]).T, layer.weights)
        rows = means_above(layer, rows)
        slopes.append(
            (rows[1:] - rows[0]) / np.where(np.abs(changes) > MIN_CHANGE, changes, np.inf)
        )
    pull = sums_by(directions.T, network.layers["output"].weights.T)
    for layer in reversed(network.hidden):
        pull = sums_by((pull * slopes.pop()).T, layer.weights.T)
    by_column = np.zeros((len(encoding.encoders), len(units)))
    np.add.at(by_column, encoding.source_columns, (pull * (units - encoding.means)).T)
    return by_column.T


@dataclass(frozen=True)
class FindImportances:
    """Measures the mean size of each column's contributions, on some of the training rows."""

    feed: Sequence[Stage[str]]

    def run(self, fit: Fit) -> None:
        network, dataset = fit.network, fit.dataset
        count = clip(MAX_WORK / sum(layer.weights.size for layer in network.hidden), 16, MAX_ROWS)
        units = dataset.stacked(fit.outputs(self.feed, subsample(dataset.rows, count)))
        # A random direction for each row measures all the outputs in one pass.
        output = network.layers["output"]
        directions = seeded(fit.seed, "importances").normal(size=(len(units), output.n_hidden))
        if output.hidden_type == "categorical":  # whose logits matter only by their differences
            directions -= directions.mean(axis=1, keepdims=True)
        directions /= np.linalg.norm(directions, axis=1, keepdims=True) + 1e-30
        sizes = np.abs(contributions(network, units, directions)).sum(axis=0)
        fit.state.notes["feature_importances"] = sizes / (sizes.sum() or 1)
