"""Writes a table, a part at a time, in the format that its file's name gives."""

from collections.abc import Iterable
from contextlib import suppress
from csv import QUOTE_NONNUMERIC
from itertools import chain
from pathlib import Path
from re import match
from tempfile import TemporaryFile
from typing import IO, NamedTuple

from numpy import column_stack, load, ndarray, result_type, save
from numpy.lib.format import write_array_header_1_0
from pyarrow import ArrowInvalid, Table, array, table
from pyarrow.parquet import ParquetWriter

from dbn._io.atomic import replacing

from .file import name_ends, opened
from .reading import FASTA, format_of
from .values import CONVERTED, FORMULA, TEXT_DTYPE, are_spelled, rewritten


class Result(NamedTuple):
    """Some rows to write."""

    table: Table
    n_copied: int = 0  # how many of the first columns are the user's own cells
    has_header: bool = True


Parts = Iterable[Result]


def write_text(parts: Parts, file: IO[str], separator: str = ",") -> None:
    """Write delimited text, with an apostrophe before what a spreadsheet would run or convert."""
    for number, (rows, n_copied, has_header) in enumerate(parts):
        columns, is_risky = [array(rows.column_names), *rows.columns], False
        for place, cells in enumerate(columns):
            if match(TEXT_DTYPE, str(cells.type)):
                pattern = FORMULA if place <= n_copied else CONVERTED
                columns[place] = rewritten(cells.cast("string"), {f"^({pattern})": r"'\1"})
                # A spreadsheet may split on any of these, even within an unquoted cell.
                is_risky |= any(are_spelled(columns[place], r".*[,;\t\r].*"))
        table(columns[1:], columns[0].to_pylist()).to_pandas(integer_object_nulls=True).to_csv(
            file,
            sep=separator,
            index=False,
            header=has_header and not number,
            quoting=QUOTE_NONNUMERIC if is_risky else None,
            lineterminator="\n",
        )


def _array_of(part: Result) -> ndarray:
    """Return numbers if they hold every cell exactly, or else text."""
    columns = part.table.columns
    with suppress(ArrowInvalid):  # from the cast, which refuses an integer that it would round
        if all(
            match("u?int|float|double|bool", str(cells.type)) and cells.cast("float64")
            for cells in columns
        ):
            return column_stack(columns)
    frame = part.table.to_pandas(integer_object_nulls=True)
    return frame.to_numpy(object, na_value="").astype(str)


def _write_npy(parts: Parts, path: Path) -> None:
    """Set the parts aside, since the header needs their number and a type that holds them all."""
    lengths, dtype = [], result_type(bool)
    with TemporaryFile(dir=path.parent) as aside, path.open("wb") as file:
        for values in map(_array_of, parts):
            lengths.append(len(values))
            dtype = result_type(dtype, values)
            save(aside, values)
        shape = sum(lengths), values.shape[1]
        write_array_header_1_0(file, {"descr": dtype.str, "fortran_order": False, "shape": shape})
        aside.seek(0)
        file.writelines(load(aside).astype(dtype).tobytes() for _ in lengths)


def check_output_format(path: Path, has_sequences: bool) -> None:
    """Refuse a name whose format cannot be written."""
    is_text = format_of(path) == "text" or (has_sequences and name_ends(path, FASTA))
    if not (is_text or name_ends(path, r"\.(parquet|pq|npy)$")):
        raise ValueError(
            f"Cannot write {path}: that format is not supported. Use .csv, .tsv (either with .gz), "
            ".parquet or .npy. FASTA is for the samples of a model whose columns all hold single "
            "letters."
        )


def write_table(parts: Parts, path: Path) -> None:
    """Write a file, whole or not at all."""
    with replacing(path) as temporary:
        if (kind := format_of(path)) == "npy":
            _write_npy(parts, temporary)
        elif kind == "parquet":
            tables = (part.table for part in parts)
            with ParquetWriter(temporary, (first := next(tables)).schema) as writer:
                for rows in chain([first], tables):
                    writer.write_table(rows.cast(first.schema))
        else:
            with opened(temporary, "wt", encoding="utf-8", newline="") as file:
                if kind == "text":
                    return write_text(parts, file, "\t" if name_ends(path, r"\.tsv") else ",")
                for number, row in enumerate(chain(*map(_array_of, parts)), 1):
                    # X stands for an unknown residue.
                    letters = "".join(cell if len(cell) == 1 else "X" for cell in row)
                    file.write(f">sample{number}\n{letters}\n")
