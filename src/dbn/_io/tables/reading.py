"""Chooses a file's reader by its name, and says which file a fault is in."""

import re
from atexit import register
from pathlib import Path
from shutil import copyfileobj
from statistics import mode
from tempfile import NamedTemporaryFile

from . import formats
from .alignment import read_alignment
from .delimited import read_delimited
from .file import Frames, TableFile, explaining, name_ends, opened
from .spelling import tidy

FASTA = r"\.(fasta|fa[ans]?|fna|[am]fa|a[23]m)"
# Each format's reader, how its files' names end, and how their contents start.
FORMATS = {
    "workbook": (
        formats.read_workbook,
        r"\.(xls[xmb]?|ods)",
        rb"\xd0\xcf\x11\xe0|(?s:PK\x03\x04.*(?:Content_Types|xl/|docProps|opendocument))",
    ),
    "parquet": (formats.read_parquet, r"\.(parquet|pq)", rb"PAR1\x15"),
    "npy": (formats.read_npy, r"\.npy", rb"\x93NUMPY"),
    "npz": (formats.read_npz, r"\.npz", rb"(?s:PK\x03\x04.*\x93NUMPY)"),
    "matlab": (formats.read_matlab, r"\.mat", rb"MATLAB \d\.\d MAT-file"),
    "arff": (formats.read_arff, r"\.arff", rb"(?i:\s*(?:%[^\n]*\n\s*)*@relation\s)"),
    "libsvm": (
        formats.read_libsvm,
        r"\.(libsvm|svmlight|svm)",
        rb"(?:#[^\n]*\n)*[-+.\de]+(?: qid:\d+)?(?:[ \t]\d+:[-+.\de]+)+[ \t]*(?:\r?\n|#|$)",
    ),
    "alignment": (
        read_alignment,
        rf"{FASTA}|\.(st[okh]|stockholm)",
        rb"# STOCKHOLM|>[^\n]*\n[-.A-Za-z]{10,}\r?\n",
    ),
    "idx": (formats.read_idx, r"idx\d?([-.](?![ct]sv)\w+)?|ubyte", formats.IDX),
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
        if re.match(signature, start):
            raise ValueError(f"it looks like {name} data. Pass --format {name}, or --format text")
    if re.match(NO_TEXT, start) and file.encoding == "utf-8":
        raise ValueError(
            "it is no UTF-8 text. If it is compressed, unpack it or end a gzip file's name with "
            ".gz. If it is UTF-16, pass --encoding utf-16"
        )
    return "text"


def read_frames(file: TableFile) -> Frames:
    """Read a table that has rows: in one frame, unless the file may stream."""
    path, n_rows = file.path, 0
    if not path.exists():
        raise ValueError(f"There is no file at {path}.")
    kind = file.format or format_of(path)
    with explaining(f"{path} as {kind}"):
        if not path.is_file():  # Readers make several passes, so a pipe is copied until exit.
            copy = NamedTemporaryFile(buffering=0, suffix=path.name)  # noqa: SIM115
            register(copy.close)
            with path.open("rb") as pipe:
                copyfileobj(pipe, copy)
            path = file.path = Path(copy.name)
        with opened(path, "rb") as file.source:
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
