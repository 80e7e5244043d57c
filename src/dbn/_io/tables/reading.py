"""Reads a file with the library for its format, which its name gives."""

from atexit import register
from io import StringIO
from itertools import count
from pathlib import Path
from re import findall, fullmatch, match, sub
from shutil import copyfileobj
from statistics import mode
from tempfile import NamedTemporaryFile
from warnings import warn

import arff
from numpy import add, asarray, frombuffer, vectorize
from numpy.lib.format import open_memmap, read_array
from numpy.lib.npyio import NpzFile
from pandas import ArrowDtype, DataFrame, Series, concat
from pyarrow.parquet import ParquetFile
from python_calamine import SheetVisibleEnum, load_workbook
from scipy.io import loadmat
from scipy.sparse import issparse
from sklearn.datasets import load_svmlight_file

from dbn._backend import fits_in_memory
from dbn._checks import needing
from dbn._types import ArrayLike, Tree, Untyped

from .alignment import Alignment
from .delimited import find_decimal_mark, find_header, named, read_delimited
from .file import Frames, TableFile, explaining, name_ends, opened
from .values import TEXT, matched, tidy

MAX_SAMPLED_ROWS = 1000
WHOLE_ALIGNMENT = r"(?s)# STOCKHOLM(?!.*\n//.).*\n//|([#;][^\n]*\s+)*>.*"
STRUCTURE = r"(ss|sa)_(pred|conf|dssp)\b"  # lines that HH-suite puts among the sequences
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
        fits_in_memory(
            "Filled out with zeros, it",
            16 * add(array.shape, 64.0).prod(),
            "Train from Python, where the estimators take a sparse matrix as it is.",
        )
        array = array.toarray()
    if (kind := array.dtype.kind) not in "biufUS" or not (array.ndim and array.size):
        raise ValueError(f"it holds no table, but {array.dtype} of shape {array.shape}")
    matrix = array.reshape(len(array), -1)
    if kind in "US":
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
    if b"MATLAB 7.3" in file.source.peek(10):
        raise ValueError("it is in format 7.3. Save it with save(..., '-v7')")
    arrays = {}
    for name, value in loadmat(file.source).items():
        array = asarray(_frame(value) if issparse(value) else value)
        if array.dtype == object and all(cell.dtype.kind == "U" for cell in array.flat):
            array = vectorize("".join)(array)  # a cell array of text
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
    if not match(IDX, magic := file.source.read(4)):
        raise ValueError("it is not an IDX file: its first four bytes are wrong")
    *_, code, rank = magic
    # A header that is cut short is padded, and then refused for the cells that it lacks.
    shape, kind = frombuffer(file.source.read(4 * rank) + bytes(32), ">u4", rank), IDX_TYPES[code]
    size = shape.prod(dtype=float) * int(kind[-1])
    fits_in_memory("As its header describes it, it", 2 * size, "Is the header damaged?")
    if len(cells := file.source.read(int(size) + 1)) != max(size, 1):
        raise ValueError("it is empty, truncated, or longer than its header declares")
    yield _frame(frombuffer(cells, kind).reshape(shape))


def read_parquet(file: TableFile) -> Frames:
    """Read the columns in their own types, and any index that pandas saved."""
    parquet = ParquetFile(file.source, buffer_size=65_536, pre_buffer=False)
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
        lines = [sub(f"(?i){pattern}", replacement, line) for line in lines]
    found = arff.load(lines)
    rows, kinds = found["data"], dict(found["attributes"])
    filled = [number for number, line in enumerate(lines, 1) if match("[^%]", line)]
    file.decimal, file.place, file.places = ".", "line", lambda: filled[-len(rows) :]
    nominal = {name: "category" for name in kinds if kinds[name] != "STRING"}
    yield DataFrame(rows, None, list(kinds), TEXT).astype(nominal)


def _chosen_sheet(book: Untyped, wanted: str) -> Untyped:
    names = [each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible]
    chosen = matched([wanted], book.sheet_names).values() if wanted else names
    sheets = [sheet for sheet in map(book.get_sheet_by_name, chosen) if sheet.start]
    # Beside a table, a sheet of one row or one column is a note.
    tables = [sheet for sheet in sheets if min(sheet.height, sheet.width) > 1] or sheets
    if len(tables) != 1:
        raise ValueError(f"it has the sheets {names}. Choose one that is not empty with --sheet")
    if len(sheets) > 1:
        warn(f"Reading sheet {tables[0].name!r} of {names}.")
    return tables[0]


def read_workbook(file: TableFile) -> Frames:
    """Spell a sheet's cells as a CSV file would, so that one set of rules reads both."""
    sheet = _chosen_sheet(load_workbook(file.source), file.sheet)
    grid = asarray(sheet.to_python(skip_empty_area=False), object)
    # A cell merged over several rows holds for each, but is stored only in the first.
    for (first, column), (last, _) in sheet.merged_cell_ranges or ():
        merged = grid[first : last + 1, column : column + 1]
        merged[:] = merged[:1]
    find_decimal_mark(file, [cell for cell in grid.flat if isinstance(cell, str)])

    def spelled(cell: object) -> str:
        if isinstance(cell, float):
            return repr(cell).removesuffix(".0").replace(".", file.decimal or ".")
        return str(cell)

    top, left = sheet.start
    rows = [list(map(spelled, row)) for row in grid[top:, left:]]
    names, _, last_above = find_header(file, dict(enumerate(rows[:MAX_SAMPLED_ROWS], top + 1)))
    file.places = lambda: count(last_above + 1)
    frame = named(file, DataFrame(rows, dtype=TEXT)[last_above - top :], names)
    if incomplete := list(frame.columns[(frame == "").any()]):
        warn(
            f"Some cells have no value, in the columns {incomplete[:10]}. An error such as "
            "#DIV/0!, or a formula that was never calculated, counts as empty."
        )
    yield frame


def load_alignment(file: TableFile) -> Alignment:
    """Read FASTA, A2M, A3M or Stockholm with Biopython."""
    with needing("Reading alignments", "biopython"):
        from Bio.SeqIO import parse
    # Only a description can hold other than ASCII, so its encoding does not matter.
    text = "\n".join(map(str.strip, file.lines("replace"))).strip()
    if not fullmatch(WHOLE_ALIGNMENT, text):
        raise ValueError(
            "it is neither FASTA nor one Stockholm alignment, or it is cut short before its //"
        )
    kind = "stockholm" if text.startswith("# STOCKHOLM") else "fasta-pearson"
    rows = [row for row in parse(StringIO(text), kind) if not match(STRUCTURE, row.id)]  # type: ignore[no-untyped-call]
    sequences = Series([str(row.seq) for row in rows], [row.id for row in rows], object)
    marks = "".join(findall(r"\n#=GC\s+RF\s+(\S+)", text))
    return Alignment(sequences, marks, name_ends(file.path, r"\.a[23]m"))


def read_alignment(file: TableFile) -> Frames:
    """Read each site as a column."""
    yield load_alignment(file).frame(file.alphabet)


FASTA = r"\.(fasta|fa[ans]?|fna|[am]fa|a[23]m)"
# Each format's reader, how its files' names end, and how their contents start.
FORMATS = {
    "workbook": (
        read_workbook,
        r"\.(xls[xmb]?|ods)",
        rb"\xd0\xcf\x11\xe0|(?s:PK\x03\x04.*(?:Content_Types|xl/|docProps|opendocument))",
    ),
    "parquet": (read_parquet, r"\.(parquet|pq)", rb"PAR1\x15"),
    "npy": (read_npy, r"\.npy", rb"\x93NUMPY"),
    "npz": (read_npz, r"\.npz", rb"(?s:PK\x03\x04.*\x93NUMPY)"),
    "matlab": (read_matlab, r"\.mat", rb"MATLAB \d\.\d MAT-file"),
    "arff": (read_arff, r"\.arff", rb"(?i:\s*(?:%[^\n]*\n\s*)*@relation\s)"),
    "libsvm": (
        read_libsvm,
        r"\.(libsvm|svmlight|svm)",
        rb"(?:#[^\n]*\n)*[-+.\de]+(?: qid:\d+)?(?:[ \t]\d+:[-+.\de]+)+[ \t]*(?:\r?\n|#|$)",
    ),
    "alignment": (
        read_alignment,
        rf"{FASTA}|\.(st[okh]|stockholm)",
        rb"# STOCKHOLM|>[^\n]*\n[-.A-Za-z]{10,}\r?\n",
    ),
    "idx": (read_idx, r"idx\d?([-.](?![ct]sv)\w+)?|ubyte", IDX),
    "text": (read_delimited, "", rb"(?!)"),
}
NO_TEXT = rb"(?s)\x1f\x8b|BZh\d1AY|\x28\xb5\x2f\xfd|.*\0"


def format_of(path: Path) -> str:
    """Return the format that a name stands for. Any other name is text."""
    if name_ends(path, r"\.zip|\.json"):
        raise ValueError(f"{path}: that format is not supported. Use CSV or Parquet.")
    return next(name for name, (_, ending, _) in FORMATS.items() if name_ends(path, ending))


def _checked_format(file: TableFile, named: str) -> str:
    """Refuse contents that would be misread as delimited text."""
    start = file.source.peek(4096)
    # Many programs call a matrix of numbers in plain text .mat too.
    if named != "text" and (named != "matlab" or b"\0" in start):
        return named
    for name, (_, _, signature) in FORMATS.items():
        if match(signature, start):
            raise ValueError(f"it looks like {name} data. Pass --format {name}, or --format text")
    if match(NO_TEXT, start) and file.encoding == "utf-8":
        raise ValueError(
            "it is no UTF-8 text. If it is compressed, unpack it or end a gzip file's name with "
            ".gz. If it is UTF-16, pass --encoding utf-16"
        )
    return "text"


def read_frames(file: TableFile) -> Frames:
    """Read a table that has rows: in one frame, unless the file may stream."""
    path, n_rows = file.path, 0

    kind = file.format or format_of(path)
    with explaining(f"{path} as {kind}"):
        if not path.is_file():  # Readers make several passes, so a pipe is copied until exit.
            copy = NamedTemporaryFile(buffering=0, suffix=path.name)  # noqa: SIM115
            register(copy.close)
            with path.open("rb") as pipe:
                copyfileobj(pipe, copy)
            file.path = Path(copy.name)
        with opened(file.path, "rb") as file.source:
            file.format = file.format or _checked_format(file, kind)
            for frame in FORMATS[file.format][0](file):
                frame.columns = frame.columns.astype(object)  # so that messages show plain numbers
                names = list(map(tidy, filter(None, frame)))
                if len(set(names)) < len(names):
                    raise ValueError(f"it has two columns named {mode(names)!r}. Rename one")
                if frame.size:
                    n_rows += len(frame)
                    yield frame
                    file.first_row = n_rows * file.streams
        if not n_rows:
            raise ValueError("it has no rows")
