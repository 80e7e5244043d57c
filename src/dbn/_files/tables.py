"""Reads and writes a table in the format that its file's name gives."""

import csv
import re
import zipfile
import zlib
from pathlib import Path
from typing import BinaryIO, TextIO

import numpy as np
import pandas as pd

from dbn._checks import fits_in_memory
from dbn._files import cells
from dbn._files.atomic import replacing
from dbn._files.delimited import read_delimited
from dbn._files.idx import open_input, read_idx

Label = str | int  # a column's name or, if it has none, its position
UNREADABLE = {".xls", ".xlsx", ".ods", ".zip", ".json"}


def format_of(path: Path) -> str:
    """Return "parquet", "npy", "npz", "idx" or "text"."""
    name = path.name.lower().removesuffix(".gz")
    suffix = Path(name).suffix
    if suffix in UNREADABLE:
        raise ValueError(f"{path}: {suffix} files are not supported. Use CSV or Parquet.")
    if suffix in (".parquet", ".pq", ".npy", ".npz"):
        return suffix[1:].replace("pq", "parquet")
    return "idx" if re.search(r"(idx\d?([-.]\w+)?|ubyte)$", name) and suffix != ".csv" else "text"


def _array_frame(array: np.ndarray) -> pd.DataFrame:
    if array.ndim == 0 or array.size == 0 or array.dtype.kind not in "biufUS":
        raise ValueError(f"it holds no table, but {array.dtype} of shape {array.shape}")
    array = array.astype(str) if array.dtype.kind == "S" else array
    array = array.astype(array.dtype.newbyteorder("="), copy=False)
    return pd.DataFrame(array.reshape(len(array), -1), copy=False)


def _npz_frame(file: BinaryIO) -> pd.DataFrame:
    """Join the one matrix, whose columns are numbered, and the vectors, which keep their names."""
    with np.load(file) as archive:
        size = sum(member.file_size for member in archive.zip.infolist())
        fits_in_memory("Unpacked, it", 2 * size, "Save the rows as .npy, which is read in place")
        arrays = dict(archive)
    matrices = [name for name, array in arrays.items() if array.ndim > 1]
    if len(matrices) > 1 or len({array.shape[:1] for array in arrays.values()}) != 1:
        raise ValueError(
            f"it should hold one matrix, and vectors with an entry for each row, not {list(arrays)}"
        )
    parts = [_array_frame(arrays.pop(name)) for name in matrices]
    parts += [_array_frame(array).set_axis([name], axis=1) for name, array in arrays.items()]
    return pd.concat(parts, axis=1)


def _read_binary(path: Path, kind: str) -> pd.DataFrame:
    if kind == "npy" and path.suffix.lower() != ".gz":
        return _array_frame(np.lib.format.open_memmap(path, "r"))
    with open_input(path) as file:
        if kind == "npy":
            return _array_frame(np.lib.format.read_array(file))
        return _npz_frame(file) if kind == "npz" else pd.read_parquet(file)


def read_frame(
    path: Path, encoding: str, separator: str | None, header: bool | None, bare: bool
) -> pd.DataFrame:
    """Read a table. Columns with no name are labelled by their position, as integers."""
    if not path.exists() or path.is_dir():
        raise FileNotFoundError(f"There is no file at {path}.")
    kind = format_of(path)
    if kind == "text":
        frame = read_delimited(
            path, encoding=encoding, separator=separator, header=header, bare=bare
        )
    elif kind == "idx":
        frame = _array_frame(read_idx(path)).rename_axis("row")
    else:
        try:
            frame = _read_binary(path, kind).reset_index(drop=True).rename_axis("row")
        except (ValueError, TypeError, OSError, EOFError, zlib.error, zipfile.BadZipFile) as error:
            raise ValueError(f"Cannot read {path} as {kind}: {error}.") from None
    if frame.empty:
        raise ValueError(f"Cannot read {path}: it has no rows.")
    frame.columns = pd.Index([cells.tidy(c) if isinstance(c, str) else c for c in frame.columns])
    if repeated := [name for name in frame.columns[frame.columns.duplicated()] if name != ""]:
        raise ValueError(f"{path} has two columns named {repeated[0]!r}. Rename one.")
    return frame


def _for_spreadsheets(frame: pd.DataFrame, copied: list[Label]) -> pd.DataFrame:
    """Guard text against spreadsheets. Cells `copied` from the input only must not be run."""
    safe = frame.copy()
    for index, (name, column) in enumerate(frame.items()):
        if cells.is_text(column):

            def guard(cell: object, ours: bool = name not in copied) -> object:
                if not isinstance(cell, str) or (not ours and cells.NUMBER.fullmatch(cell.strip())):
                    return cell
                return cells.guarded(cell, lookalikes=ours)

            safe.isetitem(index, column.astype(object).map(guard))
    return safe.set_axis([cells.guarded(str(name), False) for name in frame.columns], axis=1)


def write_text(
    frame: pd.DataFrame, to: Path | TextIO, separator: str, header: bool, copied: list[Label]
) -> None:
    """Write delimited text to a path or a stream."""
    safe = _for_spreadsheets(frame, copied)
    # A spreadsheet may split on any of these, and would find a new cell inside an unquoted one.
    texts = [safe.columns.to_series(), *(c for _, c in safe.items() if cells.is_text(c))]
    risky = any(text.astype(str).str.contains("[,;\t\r]").any() for text in texts)
    quoting = csv.QUOTE_NONNUMERIC if risky else csv.QUOTE_MINIMAL
    safe.to_csv(to, sep=separator, index=False, header=header, quoting=quoting, lineterminator="\n")


def check_output_format(path: Path) -> None:
    """Refuse a name whose format cannot be written."""
    kind = format_of(path)
    if kind in ("npz", "idx") or (kind != "text" and path.suffix.lower() == ".gz"):
        raise ValueError(
            f"Cannot write {path}: use .csv, .tsv (either with .gz), .parquet or .npy."
        )


def write_frame(frame: pd.DataFrame, path: Path, header: bool, copied: list[Label]) -> None:
    """Write a table, whole or not at all."""
    kind = format_of(path)
    with replacing(path) as temporary:
        if kind == "parquet":
            frame.rename(columns=str).to_parquet(temporary, index=False)
        elif kind == "npy":
            values = frame.to_numpy()
            with temporary.open("wb") as file:
                np.save(file, values.astype(str) if values.dtype == object else values)
        else:
            write_text(
                frame, temporary, "\t" if ".tsv" in path.name.lower() else ",", header, copied
            )
