"""Finds the table in a delimited text file: its separator, its header and its rows."""

import csv
import gzip
import io
import itertools
import re
import warnings
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TextIO

import pandas as pd

from dbn._files.cells import NUMBER, TEXT
from dbn._files.idx import open_input

SEPARATORS = "\t;|,"  # a tie goes to the first, since a comma may be a decimal mark
SAMPLED_LINES = 200
END = "\uffff"  # a last line of our own, which only an unclosed quote can swallow
CELLS_AT_A_TIME = 2**22
TOTAL = re.compile(r"\s*((grand|sub) ?)?(totals?|sum):?\s*", re.IGNORECASE)

Row = tuple[int, list[str]]  # a line number and its cells


def _rows(lines: Iterable[str], separator: str) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    ended = 0
    try:
        for cells in reader:
            if cells and cells[-1].endswith(END):
                if cells != [END]:
                    raise csv.Error("it runs to the end of the file")
            elif any(map(str.strip, cells)):
                yield ended + 1, cells
            ended = reader.line_num
    except csv.Error as error:
        raise ValueError(f"line {ended + 1} may have an unclosed quote ({error})") from None


def _usual_width(rows: list[Row]) -> tuple[int, int]:
    """Return the commonest number of cells in a row, and how many rows have it."""
    counts = Counter(len(cells) for _, cells in rows)
    return max(counts.items(), key=lambda item: item[::-1], default=(0, 0))


def _separator_of(lines: list[str]) -> str:
    def agreement(separator: str) -> int:
        width, count = _usual_width(list(_rows(lines, separator)))
        return count * (width > 1)

    best = max(SEPARATORS, key=agreement)
    if agreement(best):
        return best
    words = [line.split() for line in lines[1:] if line.strip()]
    spaced = words and all(len(row) > 1 and all(map(NUMBER.fullmatch, row)) for row in words)
    return " " if spaced else ","


def _filled_width(cells: list[str]) -> int:
    return max(index + 1 for index, cell in enumerate(cells) if cell.strip())


def _title_rows(rows: list[Row]) -> int:
    """Count the rows above the header, which fill few cells and stop short of the last column."""
    usual = _usual_width(rows)[0]
    width = max(_filled_width(cells) for _, cells in rows if len(cells) == usual)
    for index, (_, cells) in enumerate(rows):
        if _filled_width(cells) >= min(width, max(3, width // 2 + 1)):
            return index
    return 0


def _looks_like_data(first: list[str], second: list[str]) -> bool:
    names = [cell.strip() for cell in first if cell.strip()]
    if len(names) > 2 and names[:-1] == [str(number) for number in range(len(names) - 1)]:
        return False  # the names that pandas gives to columns with none
    numeric = [a for a, b in zip(first, second, strict=False) if a and NUMBER.fullmatch(b.strip())]
    return bool(numeric) and all(NUMBER.fullmatch(cell.strip()) for cell in numeric)


def _collect(rows: Iterator[Row], width: int) -> pd.DataFrame:
    def even(row: Row) -> list[str]:
        line, cells = row
        if len(cells) < width or any(map(str.strip, cells[width:])):
            raise ValueError(
                f"line {line} has {len(cells)} cells, but the table has {width} columns. "
                "Correct that row, and quote any cell that holds the separator"
            )
        return cells[:width]

    parts, last = [], None
    while chunk := list(itertools.islice(rows, max(1, CELLS_AT_A_TIME // width))):
        lines = pd.Index([line for line, _ in chunk], name="line")
        parts.append(pd.DataFrame(list(map(even, chunk)), lines, dtype=TEXT))
        last = chunk[-1]
    if last is None:
        raise ValueError("it has a header but no rows")
    frame = pd.concat(parts)
    for column, cell in enumerate(last[1][:width]):
        if TOTAL.fullmatch(cell) and (frame[column] == cell).sum() == 1:
            raise ValueError(f"line {last[0]} looks like a row of totals. Remove it")
    return frame


def _read(file: TextIO, separator: str | None, header: bool | None, bare: bool) -> pd.DataFrame:
    lines = list(itertools.islice(file, SAMPLED_LINES))
    if any("\0" in line for line in lines):
        raise ValueError("it holds zero bytes. If it is UTF-16 text, pass --encoding utf-16")
    separator = separator or _separator_of(lines)
    source: Iterable[str] = itertools.chain(lines, file, ["\n", END])
    rows = _rows(map(str.strip, source) if separator == " " else source, separator)
    sample = list(itertools.islice(rows, SAMPLED_LINES))
    if not sample:
        raise ValueError("it is empty")
    start = 0 if header is False else _title_rows(sample)
    line, first = sample[start]
    if header is None and _looks_like_data(first, sample[min(start + 1, len(sample) - 1)][1]):
        if not bare:
            raise ValueError(
                f"line {line} looks like data, not column names. Pass --no-header, or --header "
                "if these are the names"
            )
        header, start = False, 0
    if header is False:
        frame = _collect(itertools.chain(sample, rows), _usual_width(sample)[0])
        return frame.iloc[:, :-1] if (frame.iloc[:, -1] == "").all() else frame
    if start:
        warnings.warn(
            f"Taking line {line} as the header, and skipping what is above it.", stacklevel=2
        )
    frame = _collect(itertools.chain(sample[start + 1 :], rows), _filled_width(first))
    return frame.set_axis(first[: frame.shape[1]], axis=1)


def read_delimited(
    path: Path, *, encoding: str, separator: str | None, header: bool | None, bare: bool
) -> pd.DataFrame:
    """Read every cell as text, indexed by line. Without a header the columns are numbered.

    If `header` is None there must be one, unless a `bare` table is acceptable.
    """
    try:
        with io.TextIOWrapper(open_input(path), encoding, newline="") as file:
            return _read(file, separator, header, bare)
    except UnicodeError:
        raise ValueError(
            f"Cannot read {path}: it is not {encoding.removesuffix('-sig')} text. Name its "
            "encoding, as in --encoding cp1252 or --encoding utf-16."
        ) from None
    except (ValueError, LookupError, EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise ValueError(f"Cannot read {path}: {error}.") from None
