"""Reads delimited text with Arrow.

Arrow does not number lines, and knows no padding or stray quotes. So the standard library's reader
looks at the first rows, finds the line that a message needs, and takes over in an irregular file.
"""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, compress, islice, zip_longest
from statistics import mode

from numpy import isinf
from pandas import DataFrame
from pyarrow import ArrowInvalid, chunked_array, input_stream, string
from pyarrow.csv import ConvertOptions, ParseOptions, ReadOptions, open_csv, read_csv

from .file import Frames, TableFile, name_ends
from .layout import Cells, find_decimal_mark, find_header, named
from .spelling import MISSING, NUMBER, TEXT, are_spelled

FEW_LINES, SAMPLED_CHARACTERS = 12, 2**17
MAX_NARROW_WIDTH = 200  # past which only the first rows tell integers from codes such as 007
# Arrow's cost for each column of a block is spread over some hundreds of rows.
NARROW_BLOCK_BYTES, WIDE_BLOCK_BYTES = 2**21, 2**24

Rows = Iterator[tuple[int, Cells]]  # each with the number of its first line


def _split(lines: Iterable[str], separator: str, file: TableFile) -> Rows:
    csv.field_size_limit(2**31 - 1)
    reader = csv.reader(
        map(str.strip, lines) if separator == " " else lines,
        delimiter=separator,
        skipinitialspace=file.is_padded or separator == " ",
        quotechar=None if file.quotes is False else '"',
    )
    line = 1
    for cells in reader:
        yield line, cells
        line = reader.line_num + 1


def _agreement(separator: str, lines: Cells, file: TableFile) -> float:
    """Return how many rows a separator cuts into the usual number of cells."""
    widths, cells = [0], [""]
    for _, cells in _split(filter(str.strip, lines), separator, file):
        widths.append(len(cells))
    width = mode(reversed(widths))
    count = widths.count(width) * (width > 1)
    if separator != " " or not count:
        return count
    # Failing the others, spaces separate numbers, or rows with numbers that are all as long.
    is_meant = any if count == len(widths) - 1 else all
    return is_meant(are_spelled(cells, NUMBER)) / 2


def _swallows_rows(text: str, separator: str, width: int) -> bool:
    """Tell whether a row with a quoted cell of several lines is rather several rows."""
    *rows, last = (line.split(separator) for line in re.split("[\r\n]+", text.rstrip("\r\n")))
    if min(map(len, rows), default=0) < width:
        return False
    below_numbers = list(compress(last, are_spelled(rows[0], NUMBER)))
    return all(are_spelled(below_numbers, f"{NUMBER}|{MISSING}"))


def _rows(file: TableFile, width: int, last_above: int) -> Rows:
    """Yield the same rows as Arrow, and name the line of one that is wrong."""
    separator = file.separator
    for line, cells in _split(file.lines(), separator, file):
        text = separator.join(cells)
        if line <= last_above or (len(cells) < 2 <= width and not text.strip()):
            continue
        if file.quotes is None and _swallows_rows(text, separator, width):
            raise ValueError(
                f"line {line} has a quote that runs over what look like rows. Pass --no-quotes if "
                '" is an inch or ditto mark, or else --quotes'
            )
        if len(cells) not in (0, width):
            raise ValueError(
                f"line {line} has {len(cells)} cells, but the table has {width} columns. Correct "
                "that row, and quote any cell that holds the separator"
            )
        yield line, cells or [""]


def _regular_frames(file: TableFile, sample: dict[int, Cells], width: int) -> Frames:
    """Read with Arrow, and raise its error at the first rows that need a closer look."""
    # It parses the columns that start as plain numbers, unless their text is needed.
    is_wide, decimal = width > MAX_NARROW_WIDTH, file.decimal or "."
    starts = list(map("\0".join, zip_longest([""] * width, *sample.values(), fillvalue="")))
    is_plain = are_spelled(starts, rf"(\0(-?(0|[1-9]\d*)([{decimal}]\d+)?(e[-+]?\d+)?|NA|nan|))*")
    is_sure = are_spelled(starts, r".*\d.*" if is_wide else r".*\d[.,e].*")
    is_text = ~(is_plain & is_sure) | file.copies_cells
    types = {str(n): "string" if own else "float64" for n, own in enumerate(is_text)}
    found = (open_csv if file.streams else read_csv)(
        input_stream(file.path, name_ends(file.path, r"\.gz") and "gzip"),
        ReadOptions(
            block_size=WIDE_BLOCK_BYTES if is_wide else NARROW_BLOCK_BYTES,
            skip_rows=min(sample) - 1,
            column_names=list(types),
            encoding=file.encoding,
        ),
        ParseOptions(
            delimiter=file.separator,
            quote_char=file.quotes is not False and '"',
            ignore_empty_lines=width > 1,
        ),
        ConvertOptions(column_types=types, decimal_point=decimal),
    )
    for table in found if file.streams else [found]:
        for cells in table.columns:
            if cells.type == "string":
                is_odd = any(
                    end in bytes(part.buffers()[2])
                    for part in chunked_array(cells).chunks
                    for end in b"\r\n"
                )
            else:
                is_odd = isinf(cells).any()
            if is_odd:
                raise ArrowInvalid
        yield table.to_pandas(types_mapper={string(): TEXT}.get)


def read_delimited(file: TableFile) -> Frames:
    """Read the cells. Without a header the columns are numbered."""
    start = "".join(islice(file.lines(), FEW_LINES))
    lines = list(islice(file.lines(), FEW_LINES * (1 + SAMPLED_CHARACTERS // (len(start) + 1500))))
    file.place, file.is_padded = "line", bool(re.search(r'[\t;|,] +"[^,;"\r\n]', "".join(lines)))
    separator = file.separator = max(file.separator, key=lambda each: _agreement(each, lines, file))
    sample = dict(_split(lines, separator, file))
    names, width, last_above = find_header(file, sample)
    below = {line: cells for line, cells in sample.items() if line > last_above}
    find_decimal_mark(file, list(chain(*below.values())))
    file.places = lambda: (line for line, _ in _rows(file, width, last_above))
    if below and re.match("[\t!-~]", separator) and not file.is_padded:
        with suppress(ArrowInvalid):
            for frame in _regular_frames(file, below, width):
                yield named(file, frame, names)
            return
    rows = islice(_rows(file, width, last_above), file.first_row, None)
    while batch := dict(islice(rows, file.rows_in_a_frame(width))):
        yield named(file, DataFrame(batch.values(), dtype=TEXT), names)
