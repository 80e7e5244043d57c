"""Finds the table in rows of text, as a worksheet has too, and reads delimited text with Arrow.

Arrow does not number lines, and knows no padding or stray quotes. So the standard library's reader
looks at the first rows, finds the line that a message needs, and takes over in an irregular file.
"""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, compress, dropwhile, islice, zip_longest
from statistics import mode, multimode
from warnings import warn

from numpy import isinf
from pandas import DataFrame
from pyarrow import ArrowInvalid, chunked_array, string
from pyarrow.csv import ConvertOptions, ParseOptions, ReadOptions, open_csv, read_csv

from dbn._types import ArrayLike

from .file import Frames, TableFile
from .values import MISSING, NUMBER, TEXT, are_spelled, text_of

MAX_CHECKED_COLUMNS = 5  # for totals, and for the header again
TOTAL = r"((grand|sub) ?)?(totals?|sum):?"
# Numbers whose last mark is a comma or a point, or that repeat the other mark between thousands.
COMMA, POINT = r"[^,]*,[^.,]+|[^.,]*(\.\d{3}){2,}\D*", r"[^.]*\.[^.,]+|[^.,]*(,\d{3}){2,}\D*"
EITHER = r"[^\d.,]*[1-9]\d?\d?[.,]\d{3}\D*"  # whose three digits may be decimals or thousands
# These are columns, with \0 between their cells.
UNIT_ABOVE_NUMBERS = rf"[^\0]+(\0\s*({NUMBER}|{MISSING})\s*)+|-\0.*"
THOUSANDS = r"(000(\0.*)?\0(\d\d?|\d{4,})|000000(\0.*)?\0(\d{1,5}|\d{7,}))(\0.*)?"  # unlike codes

Cells = list[str]


def find_decimal_mark(file: TableFile, cells: Cells) -> None:
    """Settle the decimal mark, if some of these cells can be read with only one."""
    is_proof = are_spelled(cells, NUMBER) & ~are_spelled(cells, EITHER)
    n_commas, n_points = (sum(are_spelled(cells, mark) & is_proof) for mark in (COMMA, POINT))
    # Where commas only ever separate cells, 2.375 is no thousands, whatever another file had.
    usual = file.usual_decimal * (file.usual_decimal != file.separator or "," in "".join(cells))
    file.decimal = file.decimal or ("," if n_commas > n_points else "." if n_points else usual)


def _looks_like_data(names: Cells, below: Cells) -> bool:
    is_number = are_spelled(filter(None, compress(names, are_spelled(below, NUMBER))), NUMBER)
    *first, _ = filter(None, names)
    is_from_pandas = len(first) > 1 and first == list(map(str, range(len(first))))
    return any(is_number) and all(is_number) and not is_from_pandas


def _looks_like_units(first: Cells, *others: Cells) -> bool:
    """Tell whether the first row has several units, and no cell that could be data."""
    is_unit = ~are_spelled(first, f"{NUMBER}|{MISSING}") | are_spelled(first, "-|000|000000")
    columns = list(compress(zip(first, *others, strict=False), is_unit))
    texts = list(map("\0".join, columns))
    has_data = any(are_spelled(first, NUMBER) & ~is_unit) or any(a in b for a, *b in columns)
    has_units = sum(are_spelled(texts, UNIT_ABOVE_NUMBERS)) > 1 and not has_data
    return has_units or any(are_spelled(texts, THOUSANDS))


def find_header(file: TableFile, sample: dict[int, Cells]) -> tuple[ArrayLike, int, int]:
    """Return the names of the columns, the rows' width, and the last line above the data."""
    rows = {  # up to their last cells that are filled
        line: text.split("\0")
        for line, cells in sample.items()
        if (text := "\0".join(cells).rstrip("\0 \t"))
    }
    if not rows:
        raise ValueError("it is empty")
    width = max(multimode(len(sample[line]) for line in rows))
    n_filled = min(width, max(map(len, rows.values())))
    # A title fills few cells, and stops short of the last column.
    min_names = min(n_filled, max(3, n_filled // 2 + 1))
    line, *lines = dropwhile(lambda line: len(rows[line]) < min_names, rows)
    names, below = rows[line], [sample[line] for line in lines]
    is_data = file.header is None and _looks_like_data(names, below[0] if below else names)
    if is_data and file.needs_header:
        raise ValueError(
            f"{file.place} {line} looks like data, not column names. Pass --no-header, or "
            "--header if these are the names"
        )
    if is_data or file.header is False:
        return range(max(n_filled, width - 1)), width, min(sample) - 1  # a separator may end a line
    if line > min(rows):
        warn(f"Taking {file.place} {line} as the header, and skipping what is above it.")
    if below and file.units_row is None and _looks_like_units(*below):
        raise ValueError(
            f"{file.place} {lines[0]} looks like a row of units or a second header. Pass "
            "--units-row to skip it, or --no-units-row if it is data"
        )
    return names, max(width, len(names)), lines[0] if below and file.units_row else line


def named(file: TableFile, frame: DataFrame, names: ArrayLike) -> DataFrame:
    """Name the columns of some rows of text, and refuse rows that are no data."""
    width, n_repeated = len(names), 0
    frame.columns = [*names, *frame.columns[width:].astype(int)]
    for _, cells in frame.iloc[:, width:].items():
        is_filled = are_spelled(text_of(cells.astype(TEXT)), r"\S.*")
        file.refuse(
            cells, is_filled, "which has no name. Name it, or quote a cell with a separator"
        )
    for name, cells in frame.iloc[:, :MAX_CHECKED_COLUMNS].items():
        if not (text := text_of(cells)):
            continue
        last = list(filter(None, text[-20:].to_pylist()))[-1:]
        if any(are_spelled(last, TOTAL)) and (is_last := cells == last[0]).sum() == 1:
            file.refuse(cells, is_last, "like a row of totals. Remove it")
        if str(name).strip("0123456789"):
            n_repeated += (cells == name).to_numpy(bool)
            file.refuse(cells, n_repeated > 1, "and repeats the header. Remove it")
    return frame.iloc[:, :width]


FEW_LINES, SAMPLED_CHARACTERS = 12, 130_000
MAX_NARROW_WIDTH = 200  # past which only the first rows tell integers from codes such as 007
# Arrow's cost for each column of a block is spread over some hundreds of rows.
NARROW_BLOCK_BYTES, WIDE_BLOCK_BYTES = 2_000_000, 16_000_000

Rows = Iterator[tuple[int, Cells]]  # each with the number of its first line


def _split(lines: ArrayLike, separator: str, file: TableFile) -> Rows:
    csv.field_size_limit(1_000_000_000)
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
    widths = [0]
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
    below_numbers = compress(last, are_spelled(rows[0], NUMBER))
    return all(are_spelled(below_numbers, f"{NUMBER}|{MISSING}"))


def _rows(file: TableFile, width: int, last_above: int) -> Rows:
    """Yield the same rows as Arrow, and name the line of one that is wrong."""
    for line, cells in _split(file.lines(), file.separator, file):
        text = file.separator.join(cells)
        if line <= last_above or (len(cells) < 2 <= width and not text.strip()):
            continue
        if file.quotes is None and _swallows_rows(text, file.separator, width):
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
        file.path,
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
            if cells.type == "string":  # whose quotes may run over lines
                parts = chunked_array(cells).chunks
                if any(end in bytes(part.buffers()[2]) for part in parts for end in b"\r\n"):
                    raise ArrowInvalid
            elif isinf(cells).any():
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
