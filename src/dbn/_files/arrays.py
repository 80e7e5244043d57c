"""Reads the formats that hold arrays: NumPy's, MATLAB's and libsvm's."""

import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa
from scipy import sparse

from dbn._checks import fits_in_memory
from dbn._files.column import Column, Label, Part, row_numbers

CELLS_AT_A_TIME = 2**19


def _column(label: Label, values: np.ndarray, first_row: int = 0) -> Column:
    cells = pa.chunked_array([values.tolist()]) if values.dtype.kind == "U" else values
    return Column(label, cells, row_numbers(len(values), first_row))


def array_part(array: np.ndarray, first_row: int = 0) -> Part:
    """Take an array's first axis as the rows."""
    if array.ndim == 0 or array.size == 0 or array.dtype.kind not in "biufUS":
        raise ValueError(f"it holds no table, but {array.dtype} of shape {array.shape}")
    array = array.astype(str) if array.dtype.kind == "S" else array
    matrix = array.astype(array.dtype.newbyteorder("="), copy=False).reshape(len(array), -1)
    columns = [_column(index, values, first_row) for index, values in enumerate(matrix.T)]
    return Part(columns, matrix=None if matrix.dtype.kind == "U" else matrix)


def read_npy(path: Path, streams: bool) -> Iterator[Part]:
    """Map a file into memory: whole, or anew for each part so that finished pages are let go."""
    whole = np.lib.format.open_memmap(path, "r")
    if not (streams and whole.ndim and whole.size):
        yield array_part(whole)
        return
    n_rows = max(1024, CELLS_AT_A_TIME // whole[:1].size)
    for first in range(0, len(whole), n_rows):
        yield array_part(np.lib.format.open_memmap(path, "r")[first : first + n_rows], first)


def _joined(arrays: Mapping[str, np.ndarray]) -> Part:
    """Join the one matrix, whose columns are numbered, and the vectors, which keep their names."""
    matrices = [array for array in arrays.values() if array.ndim > 1]
    if len(matrices) > 1 or len({array.shape[:1] for array in arrays.values()}) != 1:
        shapes = {name: array.shape for name, array in arrays.items()}
        raise ValueError(
            f"it should hold one matrix, and vectors with an entry for each row, not {shapes}"
        )
    part = array_part(matrices[0]) if matrices else Part([])
    for name, array in arrays.items():
        if array.ndim <= 1:
            part.columns.append(replace(array_part(array).columns[0], label=name))
    return part


def read_npz(source: BinaryIO) -> Part:
    """Read NumPy's archive of arrays."""
    with zipfile.ZipFile(source) as listing:
        size = sum(member.file_size for member in listing.infolist())
    fits_in_memory("Unpacked, it", 2 * size, "Save the rows as .npy, which is read in place.")
    with np.lib.npyio.NpzFile(source) as archive:
        return _joined({name: np.asarray(array) for name, array in archive.items()})


def _dense(matrix: sparse.spmatrix) -> np.ndarray:
    n_rows, n_columns = matrix.shape
    fits_in_memory(
        f"Filled out to {n_rows} rows of {n_columns} columns, it",
        2 * 8.0 * n_rows * n_columns + 1000 * n_columns,
        "Train from Python, where the estimators take a sparse matrix as it is.",
    )
    return np.asarray(matrix.toarray())


def read_matlab(source: BinaryIO) -> Part:
    """Read MATLAB's variables as `read_npz` reads arrays. Single values are passed over."""
    from scipy.io import matlab

    try:
        variables = matlab.loadmat(source)
    except NotImplementedError:
        raise ValueError("it is in format 7.3. Save it with save(..., '-v7')") from None
    except (matlab.MatReadError, IndexError) as error:
        raise ValueError(str(error)) from None
    arrays = {}
    for name, value in variables.items():
        if name.startswith("__"):
            continue
        array = _dense(value) if sparse.issparse(value) else np.asarray(value)
        if array.dtype == object and all(cell.dtype.kind == "U" for cell in array.flat):
            array = np.array(["".join(cell) for cell in array.flat]).reshape(array.shape)
        if array.size > 1:
            arrays[name] = array
    # MATLAB has no vectors, only matrices of one row or one column.
    vectors = {name: array.ravel() for name, array in arrays.items() if array.size in array.shape}
    return _joined(arrays if len(arrays) == 1 else arrays | vectors)


def read_libsvm(source: BinaryIO) -> Part:
    """Read labels as the column y, and name the other columns by the numbers in the file."""
    from sklearn.datasets import load_svmlight_file

    rows, labels = load_svmlight_file(source, zero_based=True)
    first = int(0 not in rows.indices)
    matrix = _dense(rows[:, first:])
    columns = [_column(str(first + index), values) for index, values in enumerate(matrix.T)]
    return Part([*columns, _column("y", labels)], matrix=matrix)
