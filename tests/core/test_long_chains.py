"""CD-k and PCD-k on layers wide enough to go by flips, made of small RBMs that are exact."""

import numpy as np
import pytest
from harness import train, values_of
from oracles import states
from scipy.linalg import block_diag
from scipy.special import expit, softmax

from dbn._backend import Contrastive, Data, Layer, Regularizer, Stage
from dbn._backend.threads import Parallel

COPIES, SIZE, ROWS, STEPS = 17, 4, 600, 40
BLOCKS = block_diag(*[np.ones((SIZE, SIZE), np.float32)] * COPIES)
HIDDEN_BIAS = -2.5  # so that few units flip


def copies_of(visible, weights):
    layer = Layer(visible * COPIES, (("bernoulli", SIZE * COPIES),))
    layer.weights[:], layer.hidden_bias[:] = block_diag(*[weights] * COPIES), HIDDEN_BIAS
    return layer


def exact_gradient(visible, layer, X):
    """Of the log-likelihood, for the weights within each copy; and one chain's variance."""
    v, blocks = states(visible), []
    for first in range(0, SIZE * COPIES, SIZE):
        own = slice(first, first + SIZE)
        weights, bias = layer.weights[own, own].astype(float), layer.hidden_bias[own]
        inputs = v @ weights + bias
        p = softmax(v @ layer.visible_bias[own] + np.logaddexp(0, inputs).sum(axis=1))
        data = X[:, own].T @ expit(X[:, own] @ weights + bias) / len(X)
        mean, square = ((v.T**power * p) @ expit(inputs) ** power for power in (1, 2))
        blocks.append([data - mean, square - mean**2])
    return [block_diag(*each) for each in np.swapaxes(blocks, 0, 1)]


@pytest.mark.parametrize("unit", ["bernoulli", "spin", "categorical"])
@pytest.mark.parametrize(
    ("chain", "threads", "connection"),
    [
        ({}, 1, "dense"),
        ({"persistent": True}, 3, "dense"),
        ({"persistent": True, "betas": np.float32([1, 0.7])}, 2, "dense"),
        ({"persistent": True}, 1, "int8"),
    ],
)
def test_the_second_step_follows_the_exact_gradient(
    unit, chain, threads, connection, rng, simd_path
):
    visible, weights = ((unit, SIZE),), rng.normal(0, 0.6, (SIZE, SIZE))
    X = np.tile(values_of(visible, 1, rng), (2 * ROWS, COPIES))

    def after(rates):
        layer, masked = copies_of(visible, weights), Regularizer(mask=BLOCKS)
        stage = Stage(Contrastive(STEPS, **chain), [layer], True, [connection], masked)
        train(Data(X), [stage], rates, parallel=Parallel("sync", threads))
        return layer

    # The first step is long, so sums kept from the old weights would be far out.
    first, second = after([1.5, 0]), after([1.5, 0.01])
    gradient, variance = exact_gradient(visible, first, X[:1])
    error = (second.weights - first.weights) / 0.01 - gradient
    assert np.sum(error**2) < 2 * variance.sum() / ROWS


@pytest.mark.parametrize(
    ("largest", "n_steps", "is_rounded"), [(1, STEPS, True), (2000, STEPS, False), (1, 2, False)]
)
def test_only_long_chains_on_a_fine_grid_see_rounded_weights(largest, n_steps, is_rounded):
    # Weights under half a step of the grid round to zero, and the negative phase then misses them.
    layer = copies_of((("bernoulli", SIZE),), np.zeros((SIZE, SIZE)))
    layer.weights[:], layer.visible_bias[:] = 5e-6, 50
    layer.weights[0, 0], X = -largest, np.ones((64, SIZE * COPIES))
    train(Data(X), [Stage(Contrastive(n_steps), [layer], learns=True)], [1000])
    unseen = 5e-6 * SIZE * COPIES * expit(HIDDEN_BIAS) * expit(-HIDDEN_BIAS)
    moved = (layer.hidden_bias[1:] - HIDDEN_BIAS) / 1000
    if is_rounded:
        np.testing.assert_allclose(moved, unseen, rtol=0.05)
    else:
        assert moved.max() < unseen / 4
