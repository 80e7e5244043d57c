import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dbncore

sizes = st.integers(1, 40) | st.sampled_from([63, 64, 65, 127, 129, 193, 257])


def padded(values):
    rows, cols = values.shape
    view = dbncore.core.zeros(rows * dbncore.core.stride(cols)).reshape(rows, -1)[:, :cols]
    view[:] = values
    return view


@pytest.mark.parametrize("blas", [False, True])
@given(
    shape=st.tuples(sizes, sizes, sizes),
    density=st.sampled_from([0, 0.02, 0.3, 1]),
    transposed=st.tuples(st.booleans(), st.booleans()),
    ending=st.sampled_from(["plain", "bias", (1, -0.5), (0.9, 2)]),
)
def test_product_matches_float64(simd_path, blas, shape, density, transposed, ending):
    (rows, depth, cols), rng = shape, np.random.default_rng(shape)
    left = rng.normal(size=(rows, depth)) * (rng.random((rows, depth)) < density)
    right, before = rng.normal(size=(depth, cols)), rng.normal(size=(rows, cols))
    out, expected, options = padded(before), left @ right, {}
    if ending == "bias":
        options["bias"] = padded(rng.normal(size=(1, cols)))
        expected += options["bias"]
    elif ending != "plain":
        options["blend"], expected = ending, ending[0] * before + ending[1] * expected
    dbncore.core.use_blas(dbncore.blas.library().sgemm, 1)
    try:
        dbncore.core.multiply(
            padded(left.T if transposed[0] else left),
            padded(right.T if transposed[1] else right),
            out,
            transpose_left=transposed[0],
            transpose_right=transposed[1],
            blas=blas,
            **options,
        )
    finally:
        dbncore.use_path(simd_path)
    np.testing.assert_allclose(out, expected, atol=2e-4, rtol=1e-5)


def test_a_row_has_the_same_bits_in_a_sparse_and_a_dense_batch(simd_path, rng):
    right, results = padded(rng.normal(size=(300, 70))), []
    row = rng.normal(size=300) * (rng.random(300) < 0.3)
    for others in (0, 1):
        out = padded(np.zeros((9, 70)))
        dbncore.core.multiply(padded(np.vstack([row, np.full((8, 300), others)])), right, out)
        results.append(out[0])
    np.testing.assert_array_equal(*results)


def test_unknown_simd_path_and_blas_are_refused():
    with pytest.raises(ValueError, match="this CPU runs only"):
        dbncore.use_path("mmx")
    with pytest.raises(ValueError, match="DBN_BLAS"):
        dbncore.blas.open_library("no-such-library.so")


def test_scipys_blas_can_stand_in(rng):
    left, right, out = (padded(rng.normal(size=(20, 20))) for _ in range(3))
    dbncore.core.use_blas(dbncore.blas._borrow_from_scipy().sgemm, 1)
    try:
        dbncore.core.multiply(left, right, out, blas=True)
    finally:
        dbncore.use_path(dbncore.PATH)
    np.testing.assert_allclose(out, left.astype(float) @ right, atol=1e-4)
