"""The 8-bit, sparse and block connections, against NumPy and against each other's paths."""

import numpy as np
import pytest
from harness import on_each_path, random_layer, train
from hypothesis import given, settings
from hypothesis import strategies as st
from oracles import Twin
from scipy import sparse
from scipy.linalg import block_diag
from scipy.special import expit

import dbncore
from dbn._backend.job import Data, outputs
from dbn._backend.layer import Layer
from dbn._backend.settings import Adam, Backprop, BlockTonga, Contrastive, Forward, Gibbs, Sgd
from dbn._backend.stages import Stage
from dbn._backend.threads import Parallel

sizes = st.integers(4, 40) | st.sampled_from([63, 65, 129, 300, 530])
INPUTS = {
    "bits": lambda rng, shape: rng.random(shape) < 0.3,
    "ones": lambda rng, shape: np.ones(shape),  # the most that narrow sums must hold
    "grey": lambda rng, shape: rng.random(shape) * (rng.random(shape) < 0.5),
    "level": lambda rng, shape: np.full(shape, 0.7),  # and in a gradient
    "few bits": lambda rng, shape: rng.random(shape) < np.linspace(0.05, 1, shape[1]) ** 4,
    "few greys": lambda rng, shape: rng.random(shape) * (rng.random(shape) < 0.2),
    "signed": lambda rng, shape: rng.normal(size=shape),
}


def linear(n_visible, n_hidden, rng):
    layer = Layer((("gaussian", n_visible),), (("gaussian", n_hidden),))
    layer.weights[:] = rng.uniform(-0.1, 0.1, layer.weights.shape)
    layer.hidden_bias[:] = rng.normal(size=n_hidden)
    return layer


@pytest.mark.each_path
@given(shape=st.tuples(sizes, sizes, sizes), kind=st.sampled_from(list(INPUTS)))
def test_every_path_gives_the_same_sums_up_and_they_are_near_float64(shape, kind):
    (rows, depth, cols), rng = shape, np.random.default_rng(shape)
    X, layer = INPUTS[kind](rng, (rows, depth)).astype(np.float32), linear(depth, cols, rng)
    if kind == "ones":
        layer.weights[:] = -np.abs(layer.weights).max()
    layer.hidden_bias[:] = 0
    stages = [Stage(Forward(), [layer], connections=["int8"])]
    first, *others = on_each_path(lambda: outputs(Data(X), stages))
    for other in others:
        np.testing.assert_array_equal(other, first)
    errors = first - X.astype(float) @ layer.weights
    assert 0 < np.abs(errors).max() < 0.01 * np.sqrt(depth) * np.abs(X).max()


def step_of(objective, layers, data, connection, optimizer=None, threads=1):
    """Return how far one step moves each layer's parameters."""
    moved = [layer.copy() for layer in layers]
    stage = Stage(objective, moved, learns=True, connections=[connection] * len(moved))
    train(data, [stage], [1], optimizer=optimizer, parallel=Parallel("sync", threads))
    return [after.buffer - before.buffer for after, before in zip(moved, layers, strict=True)]


@pytest.mark.each_path
@pytest.mark.parametrize("optimizer", [Sgd(), Sgd(0.5)], ids=["descend", "update"])
@given(
    shape=st.tuples(sizes, sizes, sizes),
    kind=st.sampled_from(["bits", "grey", "level", "signed"]),
    threads=st.sampled_from([1, 1, 3]),
)
def test_a_backward_step_in_bytes_is_near_the_one_in_floats(optimizer, shape, kind, threads):
    (rows, n_visible, n_hidden), rng = shape, np.random.default_rng(shape)
    X = INPUTS[kind](rng, (rows, n_visible)).astype(np.float32)
    layers = [linear(n_visible, n_hidden, rng), linear(n_hidden, n_visible, rng)]
    arguments = Backprop(reconstruct=True), layers, Data(X)
    expected = step_of(*arguments, "dense", optimizer)
    for steps in on_each_path(lambda: step_of(*arguments, "int8", optimizer, threads)):
        for found, wanted in zip(steps, expected, strict=True):
            assert 0 < np.linalg.norm(found - wanted) < 0.06 * np.linalg.norm(wanted)


def test_rounding_is_right_on_average(rng):
    X, layer = rng.random((8, 50)).astype(np.float32) ** 8, linear(50, 20, rng)
    stages = [Stage(Forward(), [layer], connections=["int8"])]
    found = np.array([outputs(Data(X), stages, key=key) for key in range(400)])
    bias = found.mean(axis=0) - (X @ layer.weights + layer.hidden_bias)
    assert np.abs(bias).max() < found.std(axis=0).max() / 4


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize(
    "objective", [Contrastive(1), Contrastive(2, persistent=True, centered=True)]
)
@pytest.mark.parametrize(
    "optimizer",
    [
        Sgd(),
        Adam(0.5),
        BlockTonga(rank=2, period=2, forgetting=0.9, damping=9, blocks=0, rescale=True),
    ],
)
def test_the_copy_keeps_up_with_the_weights(simd_path, rng, objective, optimizer, threads):
    patterns = rng.random((4, 101)) < 0.5
    X, errors = np.float32(patterns[np.arange(3200) % 4]), []
    start = random_layer((("bernoulli", 101),), (("bernoulli", 99),), rng, 0.01)
    for connection in ("dense", "int8"):
        layer, rate = start.copy(), 0.02 if optimizer.name == "sgd" else 0.003
        stage = Stage(objective, [layer], learns=True, connections=[connection])
        team = Parallel("sync", threads)
        train(Data(X), [stage], [rate] * 100, optimizer=optimizer, parallel=team)
        hidden = expit(patterns @ layer.weights + layer.hidden_bias)
        errors.append(
            np.abs(expit(hidden @ layer.weights.T + layer.visible_bias) - patterns).mean()
        )
    assert errors[1] < min(0.35, 1.3 * errors[0])


def test_a_few_large_weights_put_the_layer_back_in_floats(rng):
    X, layer = rng.random((8, 50)).astype(np.float32), linear(50, 20, rng)
    layer.weights[3, 4] = 30
    in_bytes, in_floats = (
        outputs(Data(X), [Stage(Forward(), [layer], connections=[name])])
        for name in ("int8", "dense")
    )
    np.testing.assert_array_equal(in_bytes, in_floats)


@pytest.mark.parametrize("connection", ["dense", "int8"])
@pytest.mark.parametrize("rows", [2, 20, 100], ids=["by dots", "by columns", "by rows"])
def test_threads_take_the_serial_step_in_floats(simd_path, rng, connection, rows):
    layers = [linear(150, 170, rng), linear(170, 150, rng)]
    for layer in layers:
        layer.weights[3, 4] = 30  # too large for bytes
    arguments = Backprop(reconstruct=True), layers, Data(rng.random((rows, 150), "f4"))
    expected = step_of(*arguments, "dense")
    for found, wanted in zip(step_of(*arguments, connection, threads=3), expected, strict=True):
        assert np.linalg.norm(found - wanted) < 1e-5 * np.linalg.norm(wanted)


@pytest.mark.parametrize("rows", [20, 100], ids=["by columns", "by rows"])
def test_threads_offset_centred_biases_by_the_weights_themselves(simd_path, rng, rows):
    X = np.float32(rng.random((rows, 150)) < 0.5)
    layer = random_layer((("bernoulli", 150),), (("bernoulli", 170),), rng, 0.05)
    objective = Contrastive(1, centered=True, offsets_afterwards=True)
    stage = Stage(objective, [after := layer.copy()], learns=True, connections=["int8"])
    train(Data(X), [stage], [0.01], optimizer=Adam(0), parallel=Parallel("sync", 3))
    # Adam's first step moves a bias by the rate; the rest is the offset.
    offset = X.mean(axis=0) @ (layer.weights - after.weights)
    np.testing.assert_allclose(abs(after.hidden_bias - layer.hidden_bias - offset), 0.01, atol=2e-4)


def test_nan_is_not_rounded_away(rng):
    X = rng.random((8, 50)).astype(np.float32)
    X[2, 7] = np.nan
    stages = [Stage(Forward(), [linear(50, 20, rng)], connections=["int8"])]
    assert np.isnan(outputs(Data(X), stages)[2]).all()


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("container", ["csr", "repeats", "array"])
def test_the_sparse_connection_takes_the_dense_step(simd_path, rng, container, threads):
    X = sparse.random(30, 200, 0.03, "csr", np.float32, rng)
    table = X.toarray() if container == "array" else X
    if container == "repeats":
        parts = np.repeat(X.data / 2, 2), np.repeat(X.indices, 2), 2 * X.indptr
        table = sparse.csr_matrix(parts, X.shape)
    targets = rng.normal(size=(30, 2)).astype(np.float32)
    data = Data(table)._replace(targets=targets, target_size=2)
    found = []
    for first in ("dense", "sparse"):
        layers = [
            linear(200, 150, np.random.default_rng(0)),
            linear(150, 2, np.random.default_rng(1)),
        ]
        stage = Stage(Backprop(), layers, learns=True, connections=[first, "dense"])
        train(data, [stage], [0.02] * 3, parallel=Parallel("sync", threads))
        found.append(layers[0].buffer)
    np.testing.assert_allclose(*found, atol=1e-6)


@given(shape=st.tuples(st.integers(1, 150), st.integers(1, 80)), limit=st.integers(0, 50))
def test_neighbours_are_counted(simd_path, shape, limit):
    codes = np.random.default_rng(shape).integers(2, size=shape, dtype=np.uint8)
    expected = ((codes[:, None] != codes).sum(axis=2) <= limit).sum(axis=1)
    found = dbncore.core.count_neighbours(codes, limit, len(codes) // 3, len(codes), 2)
    np.testing.assert_array_equal(found, expected[len(codes) // 3 :])


@pytest.mark.parametrize(
    ("n_columns", "allows", "objective", "is_sparse"),
    [
        (1000, True, Backprop(), True),
        (1000, False, Backprop(), False),
        (999, True, Backprop(), False),
        (1000, True, Backprop(input_dropout=0.1), False),
    ],
)
def test_the_core_chooses_the_sparse_connection(rng, n_columns, allows, objective, is_sparse):
    """Weight decay shows the choice: the sparse connection does not reach an empty column."""
    X = sparse.eye(8, n_columns, format="csr")
    data = Data(X)._replace(targets=np.ones((8, 2), np.float32), target_size=2)
    layer = linear(n_columns, 2, rng)
    before = layer.weights.copy()
    train(data, [Stage(objective, [layer], learns=True, allows_sparse=allows)], [0.1], decay=0.1)
    assert (layer.weights[:8] != before[:8]).any()
    assert np.array_equal(layer.weights[8:], before[8:]) == is_sparse


def test_wide_sparse_rows_are_evaluated_as_dense_ones_are(simd_path, rng):
    X = sparse.random(30, 1000, 0.01, "csr", np.float32, rng)
    stages = [Stage(Forward(), [linear(1000, 9, rng)])]
    found, expected = (outputs(Data(table), stages) for table in (X, X.toarray()))
    np.testing.assert_allclose(found, expected, atol=1e-5)


block_sizes = st.sampled_from([1, 5, 16, 16, 32, 48, 70])


@settings(max_examples=150)
@given(
    shapes=st.lists(st.tuples(block_sizes, block_sizes), min_size=1, max_size=5),
    n_strays=st.integers(0, 2),
    has_dead_units=st.booleans(),
)
def test_weights_in_blocks_give_the_bits_of_the_whole_product(shapes, n_strays, has_dead_units):
    rng = np.random.default_rng(shapes)
    weights = block_diag(*(rng.normal(0, 0.1, shape) for shape in shapes))
    weights.flat[rng.integers(weights.size, size=n_strays)] = 0.5
    if has_dead_units:
        weights[rng.integers(len(weights)) :][:20] = 0
    layer = linear(*weights.shape, rng)
    layer.weights[:], layer.visible_bias[:] = weights, rng.normal(size=len(weights))
    X, twin = rng.normal(size=(40, len(weights))).clip(0).astype(np.float32), Twin(layer)
    there_and_back = twin.up(X) @ twin.weights.T + twin.visible_bias
    for objective, expected in (Forward(), twin.up(X)), (Gibbs(1, mean_field=True), there_and_back):
        stages = [Stage(objective, [layer])]
        found = outputs(Data(X), stages)
        np.testing.assert_allclose(found, expected, atol=1e-4)
        # A few rows do not repay looking for the blocks.
        np.testing.assert_array_equal(found[:3], outputs(Data(X[:3]), stages))
