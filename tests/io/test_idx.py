import gzip
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from dbn._io.tables.file import TableFile
from dbn._io.tables.reading import read_frames

CODES = {"uint8": 8, "int8": 9, "int16": 11, "int32": 12, "float32": 13, "float64": 14}
any_array = arrays(st.sampled_from(list(CODES)).map(np.dtype), array_shapes(max_dims=3))


def read_idx(path):
    return np.array(*read_frames(TableFile(path, "idx")))


def write(folder, array, zipped, change=lambda contents: contents):
    header = struct.pack(f">2xBB{array.ndim}I", CODES[array.dtype.name], array.ndim, *array.shape)
    contents = header + array.astype(array.dtype.newbyteorder(">")).tobytes()
    path = folder / ("cells.gz" if zipped else "cells")
    path.write_bytes(change(gzip.compress(contents) if zipped else contents))
    return path


@given(array=any_array, zipped=st.booleans())
def test_round_trip(tmp_path, array, zipped):
    found = read_idx(write(tmp_path, array, zipped))
    np.testing.assert_array_equal(found, array.reshape(len(array), -1), strict=True)


@given(array=any_array, zipped=st.booleans(), fraction=st.floats(0, 0.999))
def test_truncation_is_refused(tmp_path, array, zipped, fraction):
    path = write(
        tmp_path, array, zipped, lambda contents: contents[: int(fraction * len(contents))]
    )
    with pytest.raises(ValueError, match=r"truncated|[Nn]ot a|ended before"):
        read_idx(path)


@given(array=any_array, data=st.data())
def test_a_damaged_header_is_refused(tmp_path, array, data):
    place = data.draw(st.sampled_from([0, 1, *range(4, 4 + 4 * array.ndim)]))
    flip = data.draw(st.integers(1, 255))
    path = write(
        tmp_path, array, False, lambda c: c[:place] + bytes([c[place] ^ flip]) + c[place + 1 :]
    )
    with pytest.raises(ValueError, match=r"header|first four"):
        read_idx(path)


def test_a_file_that_ends_anywhere_in_its_header_is_refused(tmp_path):
    for length in range(4, 17):
        cells = np.ones((2, 3, 4), np.uint8)
        path = write(tmp_path, cells, False, lambda contents, end=length: contents[:end])
        with pytest.raises(ValueError, match="truncated"):
            read_idx(path)
