"""Reads a table in any format."""

import csv
import gzip
import io
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import cast

import numpy as np
import pyarrow as pa

from dbn._files import arrays, cells
from dbn._files.alignment import read_letters
from dbn._files.arff import read_arff
from dbn._files.column import Column, Part, Request, row_numbers
from dbn._files.delimited import read_delimited
from dbn._files.formats import format_of, is_gzipped, open_input, refuse_if_not_text
from dbn._files.idx import read_idx
from dbn._files.parquet import read_parquet
from dbn._files.workbook import read_workbook

DAMAGE = (EOFError, csv.Error, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile, pa.ArrowException)
PEEKED_BYTES = 4096


def _alignment_part(path: Path) -> Part:
    names, codes, alphabet = read_letters(path)
    letters, places = pa.array(list(alphabet)), row_numbers(len(names))
    columns = [
        Column(site, pa.chunked_array([letters.take(found)]), places, alphabet)
        for site, found in enumerate(codes.T)
    ]
    return Part(columns, [Column("name", pa.chunked_array([names]), places)])


def _parts(path: Path, kind: str, request: Request) -> Iterator[Part]:
    if kind == "npy" and not is_gzipped(path):
        yield from arrays.read_npy(path, request.streams)
        return
    with open_input(path) as file:
        start = cast(io.BufferedReader, file).peek(PEEKED_BYTES)[:PEEKED_BYTES]
        # Many programs call a matrix of numbers in plain text .mat too.
        is_text = kind == "matlab" and request.format is None and b"\0" not in start
        match "text" if is_text else kind:
            case "text":
                if request.format is None:
                    refuse_if_not_text(start)
                yield from read_delimited(file, request)
            case "parquet":
                yield from read_parquet(file, request.streams)
            case "workbook":
                yield read_workbook(file, request)
            case "npy":
                yield arrays.array_part(np.lib.format.read_array(file))
            case "npz":
                yield arrays.read_npz(file)
            case "matlab":
                yield arrays.read_matlab(file)
            case "libsvm":
                yield arrays.read_libsvm(file)
            case "arff":
                yield read_arff(file, request.encoding)


def _explained(path: Path, kind: str, request: Request) -> Iterator[Part]:
    """Put the file's name into whatever a reader, or the library behind it, objects to."""
    try:
        yield from _parts(path, kind, request)
    except UnicodeError:
        raise ValueError(
            f"Cannot read {path}: it is not {request.encoding.removesuffix('-sig')} text. Name its "
            "encoding, as in --encoding cp1252 or --encoding utf-16."
        ) from None
    except (ValueError, TypeError, LookupError, OverflowError, OSError, *DAMAGE) as error:
        how = f" as {kind} data" * (kind != "text")
        raise ValueError(f"Cannot read {path}{how}: {str(error).rstrip('.')}.") from None


def _tidied(part: Part, path: Path) -> Part:
    for column in part.columns:
        if isinstance(column.label, str):
            column.label = cells.tidy(column.label)
    for label, count in Counter(column.label for column in part.columns).items():
        if count > 1 and label != "":
            raise ValueError(f"{path} has two columns named {label!r}. Rename one.")
    return part


def read_parts(path: Path, request: Request) -> Iterator[Part]:
    """Read a table that has rows: in one part, unless the request lets it stream."""
    if not path.exists() or path.is_dir():
        raise FileNotFoundError(f"There is no file at {path}.")
    kind, is_empty = request.format or format_of(path), True
    if kind in ("idx", "alignment"):  # these have readers of their own in dbn.datasets
        parts = iter(
            [arrays.array_part(read_idx(path)) if kind == "idx" else _alignment_part(path)]
        )
    else:
        parts = _explained(path, kind, request)
    for part in parts:
        if part.columns and len(part.columns[0].places):
            is_empty = False
            yield _tidied(part, path)
    if is_empty:
        raise ValueError(f"Cannot read {path}: it has no rows.")
