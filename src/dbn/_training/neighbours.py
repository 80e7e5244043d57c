"""Moves an ensemble's answers towards those that it gives for nearby rows, labelled or not.

With few labels an answer varies between neighbouring rows mostly by noise. Their mean has less of
it, and unlabelled rows say who the neighbours are. The output layer alone takes up the change.
"""

import math

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg
from scipy.special import log_softmax, logsumexp

from dbn._data.dataset import Dataset
from dbn._data.rows import spread_over
from dbn._engine.job import outputs, sums_by
from dbn._engine.layer import Layer
from dbn._engine.stages import Stage, forward
from dbn._engine.units import size_of
from dbn._model.network import Network

MOST_ROWS, NEIGHBOURS = 3000, 10
LARGEST_SHARE, FEW_LABELS = 0.5, 200
RIDGE, ITERATIONS = 1e-2, 50


def neighbours_share(unexplained: float, dataset: Dataset) -> float:
    """Trust the neighbours less, the more labels there are and the more those explain."""
    n_labelled = dataset.total(dataset.rows)
    unlabelled = 1 - n_labelled / dataset.total(dataset.with_unlabelled(dataset.rows))
    scarcity = min(1, math.sqrt(FEW_LABELS / n_labelled))
    return round(LARGEST_SHARE * unexplained * unlabelled * scarcity, 3)


def _nearest(units: np.ndarray) -> np.ndarray:
    """Return the numbers of each row's nearest others: (n_rows, NEIGHBOURS)."""
    products = sums_by(units.T, units.T)
    distances = np.diag(products) - 2 * products  # less a constant for each row
    np.fill_diagonal(distances, np.inf)
    return np.argpartition(distances, NEIGHBOURS)[:, :NEIGHBOURS]


def _add_regression(layer: Layer, inputs: np.ndarray, change: np.ndarray) -> None:
    """Add the ridge regression of `change` on the layer's inputs, by sums that no thread alters."""
    means = inputs.mean(axis=0, dtype=np.float64)
    centred = inputs - means
    gram = sums_by(centred, centred)
    gram[np.diag_indices_from(gram)] += RIDGE * np.diag(gram).mean()
    product = LinearOperator(gram.shape, lambda v: np.einsum("ij,j->i", gram, v), dtype=float)
    for unit, aim in enumerate(sums_by(change, centred)):
        weights = cg(product, aim, maxiter=ITERATIONS)[0]
        layer.weights[:, unit] += weights
        layer.hidden_bias[unit] += change[:, unit].mean() - (means * weights).sum()


def smooth(network: Network, feed: list[Stage[Layer]], share: float, dataset: Dataset) -> None:
    """Mix that share of the neighbours' mean probabilities or values into the output layer."""
    ranks, data, output = dataset.ranks, dataset.data(network.encoding), network.layers["output"]
    rows = spread_over(dataset.with_unlabelled(np.unique(dataset.rows)), MOST_ROWS // ranks.size)

    def found(stages: list[Stage[Layer]], width: int) -> np.ndarray:
        return np.vstack(ranks.gather(outputs(data, stages, width, rows=rows)))

    units = np.nan_to_num(found([], size_of(network.encoding.side)) - network.encoding.means)
    if len(units) <= NEIGHBOURS:
        return
    codes = found([*feed, *forward(network.hidden)], output.n_visible)
    answers, nearest = sums_by(codes.T, output.weights) + output.hidden_bias, _nearest(units)
    if network.classes is None:
        change = share * (answers[nearest].mean(axis=1) - answers)
    else:
        answers = log_softmax(answers, axis=1)
        around = logsumexp(answers[nearest], axis=1, b=share / NEIGHBOURS)
        change = np.logaddexp(math.log(1 - share), around - answers)
    _add_regression(output, codes, change)
