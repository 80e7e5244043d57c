"""Tells a file's format from its name, and notices contents that belie it."""

import gzip
import re
from pathlib import Path
from typing import BinaryIO, cast

FASTA = (".fasta", ".fa", ".faa", ".fna", ".fas", ".afa", ".mfa", ".a2m", ".a3m")
SUFFIXES = {
    "text": (".csv", ".tsv"),
    "workbook": (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
    "parquet": (".parquet", ".pq"),
    "npy": (".npy",),
    "npz": (".npz",),
    "idx": (),
    "matlab": (".mat",),
    "arff": (".arff",),
    "libsvm": (".libsvm", ".svmlight", ".svm"),
    "alignment": (*FASTA, ".sto", ".stk", ".sth", ".stockholm"),
}
UNREADABLE = (".zip", ".json")
SIGNATURES = {
    "workbook": rb"\xd0\xcf\x11\xe0|(?s:PK\x03\x04.*(?:Content_Types|xl/|docProps|opendocument))",
    "parquet": rb"PAR1\x15",
    "npy": rb"\x93NUMPY",
    "npz": rb"(?s:PK\x03\x04.*\x93NUMPY)",
    "matlab": rb"MATLAB \d\.\d MAT-file",
    "arff": rb"(?i:\s*(?:%[^\n]*\n\s*)*@relation\s)",
    "libsvm": rb"(?:#[^\n]*\n)*[-+.\de]+(?: qid:\d+)?(?:[ \t]\d+:[-+.\de]+)+[ \t]*(?:\r?\n|#|$)",
    "alignment": rb"# STOCKHOLM|>[^\n]*\n[-.A-Za-z]{10,}\r?\n",
}
PACKED = rb"\x1f\x8b|PK\x03\x04|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd"


def is_gzipped(path: Path) -> bool:
    """Tell whether a name says so."""
    return path.suffix.lower() == ".gz"


def open_input(path: Path) -> BinaryIO:
    """Open a file to read, through gzip if its name says so."""
    return cast(BinaryIO, gzip.open(path)) if is_gzipped(path) else path.open("rb")


def suffix_of(path: Path) -> str:
    """Return the suffix before any .gz, in lower case."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def format_of(path: Path) -> str:
    """Return the key of SUFFIXES that a name stands for. Any other name is text."""
    suffix = suffix_of(path)
    if suffix in UNREADABLE:
        raise ValueError(f"{path}: {suffix} files are not supported. Use CSV or Parquet.")
    named = next((kind for kind, suffixes in SUFFIXES.items() if suffix in suffixes), None)
    is_idx = re.search(r"(idx\d?([-.]\w+)?|ubyte)(\.gz)?$", path.name.lower())
    return named or ("idx" if is_idx else "text")


def refuse_if_not_text(start: bytes) -> None:
    """Name the format of a file that would be misread as delimited text, given its first bytes."""
    for kind, signature in SIGNATURES.items():
        if re.match(signature, start):
            raise ValueError(f"it looks like {kind} data. Pass --format {kind}, or --format text")
    if re.match(PACKED, start):
        raise ValueError("it is compressed. Unpack it or, if it is gzip, end its name with .gz")
