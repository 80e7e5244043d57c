"""Reads the formats that declare their own structure, each with its library."""

import re
import warnings
from itertools import count

import arff
import numpy as np
from numpy.lib.format import open_memmap, read_array
from numpy.lib.npyio import NpzFile
from pandas import ArrowDtype, DataFrame, concat
from pyarrow.parquet import ParquetFile
from python_calamine import CalamineSheet, CalamineWorkbook, SheetVisibleEnum
from scipy.io import loadmat
from scipy.sparse import issparse
from sklearn.datasets import load_svmlight_file

from dbn._backend import fits_in_memory
from dbn._types import ArrayLike, Tree, Untyped

from .file import Frames, TableFile, name_ends
from .layout import find_decimal_mark, find_header, named
from .spelling import TEXT, matched

MAX_SAMPLED_ROWS = 1000
IDX = rb"\0\0[\x08\x09\x0b-\x0e][\x01-\x08]"
IDX_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
# liac-arff takes no dates and no tabs, and would respell numbers, so all but nominal attributes
# are declared as strings. Their cells show what they are.
ATTRIBUTE = r"""^(@attribute ('[^']*'|"[^"]*"|[^\s'"{]+))"""
ARFF_REWRITES = {
    r"^(@attribute)\s+": r"\1 ",
    r"^@relation\s.*": "@relation table",
    rf"{ATTRIBUTE}\s*(?=\{{)": r"\1 ",
    rf"{ATTRIBUTE}\s+(numeric|real|integer|string|date)\b.*": r"\1 string",
    r"(?<=[^\s,])\t+(?=[^\s,]+(\t|$))": ",",
}


def _frame(array: ArrayLike) -> DataFrame:
    """Take an array's first axis as the rows. Dense numbers are not copied."""
    if issparse(array):
        remedy = "Train from Python, where the estimators take a sparse matrix as it is."
        fits_in_memory("Filled out with zeros, it", 16 * np.prod(np.add(array.shape, 64.0)), remedy)
        array = array.toarray()
    if not (array.ndim and array.size and array.dtype.kind in "biufUS"):
        raise ValueError(f"it holds no table, but {array.dtype} of shape {array.shape}")
    matrix = array.reshape(len(array), -1)
    if array.dtype.kind in "US":
        return DataFrame(matrix.astype(str), dtype=TEXT)
    return DataFrame(matrix.astype(array.dtype.newbyteorder("="), copy=False), copy=False)


def _joined(arrays: Tree) -> DataFrame:
    """Join the one matrix, whose columns are numbered, and the vectors, which keep their names."""
    shapes = {name: array.shape for name, array in arrays.items()}
    matrices = [_frame(array) for array in arrays.values() if array.ndim > 1]
    if len(matrices) > 1 or len({shape[:1] for shape in shapes.values()}) != 1:
        raise ValueError(
            f"it should hold one matrix, and vectors with an entry for each row, not {shapes}"
        )
    vectors = {name: _frame(array)[0] for name, array in arrays.items() if array.ndim < 2}
    return concat([*matrices, DataFrame(vectors)], axis=1)


def read_npy(file: TableFile) -> Frames:
    """Map a file into memory: whole, or anew for each part so that finished pages are let go."""
    if name_ends(file.path, r"\.gz"):
        yield _frame(read_array(file.source))
        return
    n_rows, width = _frame(open_memmap(file.path, "r")).shape
    step = file.rows_in_a_frame(width)
    for first in range(0, n_rows, step):
        yield _frame(open_memmap(file.path, "r")[first : first + step])


def read_npz(file: TableFile) -> Frames:
    """Read NumPy's archive of arrays."""
    archive: Untyped = NpzFile(file.source)
    size = sum(member.file_size for member in archive.zip.filelist)
    fits_in_memory("Unpacked, it", 2 * size, "Save the rows as .npy, which is read in place.")
    yield _joined(dict(archive))


def read_matlab(file: TableFile) -> Frames:
    """Read MATLAB's variables as `read_npz` reads arrays. Single values are passed over."""
    if file.source.peek(10).startswith(b"MATLAB 7.3"):
        raise ValueError("it is in format 7.3. Save it with save(..., '-v7')")
    arrays = {}
    for name, value in loadmat(file.source).items():
        array = np.asarray(_frame(value) if issparse(value) else value)
        if array.dtype == object and all(cell.dtype.kind == "U" for cell in array.flat):
            array = np.vectorize("".join)(array)  # a cell array of text
        if array.size > 1 and not name.startswith("__"):
            arrays[name] = array
    # MATLAB has no vectors, only matrices of one row or one column.
    vectors = {name: array.ravel() for name, array in arrays.items() if array.size in array.shape}
    yield _joined(arrays if len(arrays) == 1 else arrays | vectors)


def read_libsvm(file: TableFile) -> Frames:
    """Read labels as the column y, and name the other columns by the numbers in the file."""
    rows, labels = load_svmlight_file(file.source, zero_based=True)
    yield _frame(rows).loc[:, int(0 not in rows.indices) :].rename(columns=str).assign(y=labels)


def read_idx(file: TableFile) -> Frames:
    """Read MNIST's format: two zero bytes, a type, a rank, big-endian sizes, then the cells."""
    magic = file.source.read(4)
    if not re.match(IDX, magic):
        raise ValueError("it is not an IDX file: its first four bytes are wrong")
    shape = np.frombuffer(file.source.read(4 * magic[3]), ">u4", magic[3])
    size = shape.prod(dtype=float) * int(IDX_TYPES[magic[2]][-1])
    fits_in_memory("As its header describes it, it", 2 * size, "Is the header damaged?")
    if len(cells := file.source.read(int(size) + 1)) != size:
        raise ValueError("it is truncated, or longer than its header declares")
    yield _frame(np.frombuffer(cells, IDX_TYPES[magic[2]]).reshape(shape))


def read_parquet(file: TableFile) -> Frames:
    """Read the columns in their own types, and any index that pandas saved."""
    parquet = ParquetFile(file.source, buffer_size=2**16, pre_buffer=False)
    # A range is stored as its ends alone, which fit only the whole table.
    numbers = parquet.read([]).to_pandas().index
    batches = parquet.iter_batches(file.rows_in_a_frame(len(parquet.schema)), use_threads=False)
    for table in batches if file.streams else [parquet.read()]:
        frame = table.to_pandas(types_mapper=ArrowDtype)
        yield frame.set_axis(numbers[file.first_row :][: len(frame)]) if numbers.name else frame


def read_arff(file: TableFile) -> Frames:
    """Read Weka's attributes. Nominal ones are categories even if they are spelled as numbers."""
    lines = list(map(str.strip, file.lines()))
    for pattern, replacement in ARFF_REWRITES.items():
        lines = [re.sub(f"(?i){pattern}", replacement, line) for line in lines]
    found = arff.load(lines)
    rows, attributes = found["data"], dict(found["attributes"])
    filled = [number for number, line in enumerate(lines, 1) if re.match("[^%]", line)]
    file.decimal, file.place, file.places = ".", "line", lambda: filled[-len(rows) :]
    nominal = {name: "category" for name, kind in attributes.items() if kind != "STRING"}
    yield DataFrame(rows, None, list(attributes), TEXT).astype(nominal)


def _chosen_sheet(book: CalamineWorkbook, wanted: str) -> CalamineSheet:
    names = [each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible]
    chosen = matched([wanted], book.sheet_names).values() if wanted else names
    sheets = [sheet for sheet in map(book.get_sheet_by_name, chosen) if sheet.start]
    # Beside a table, a sheet of one row or one column is a note.
    tables = [sheet for sheet in sheets if min(sheet.height, sheet.width) > 1] or sheets
    if len(tables) != 1:
        raise ValueError(f"it has the sheets {names}. Choose one that is not empty with --sheet")
    if len(sheets) > 1:
        warnings.warn(f"Reading sheet {tables[0].name!r} of {names}.")
    return tables[0]


def read_workbook(file: TableFile) -> Frames:
    """Spell a sheet's cells as a CSV file would, so that one set of rules reads both."""
    sheet = _chosen_sheet(CalamineWorkbook.from_filelike(file.source), file.sheet)
    grid = np.array(sheet.to_python(skip_empty_area=False), object)
    # A cell merged over several rows holds for each, but is stored only in the first.
    for (first, column), (last, _) in sheet.merged_cell_ranges or ():
        merged = grid[first : last + 1, column : column + 1]
        merged[:] = merged[:1]
    find_decimal_mark(file, [cell for cell in grid.flat if isinstance(cell, str)])

    def spelled(cell: object) -> str:
        if isinstance(cell, float):
            return repr(cell).removesuffix(".0").replace(".", file.decimal or ".")
        return str(cell)

    top, left = sheet.start or (0, 0)
    rows = [list(map(spelled, row)) for row in grid[top:, left:]]
    names, _, last_above = find_header(file, dict(enumerate(rows[:MAX_SAMPLED_ROWS], top + 1)))
    file.places = lambda: count(last_above + 1)
    frame = named(file, DataFrame(rows, dtype=TEXT)[last_above - top :], names)
    if incomplete := frame.columns[frame.eq("").any()].tolist():
        warnings.warn(
            f"Some cells have no value, in the columns {incomplete[:10]}. An error such as "
            "#DIV/0!, or a formula that was never calculated, counts as empty."
        )
    yield frame
