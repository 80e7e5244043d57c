"""Finds the table among the rows of a text file or a worksheet: its header, body and end."""

from itertools import compress, dropwhile
from statistics import multimode
from warnings import warn

from pandas import DataFrame

from dbn._types import ArrayLike

from .file import TableFile
from .spelling import MISSING, NUMBER, TEXT, are_spelled, text_of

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
    n_commas, n_points = (are_spelled(cells, mark)[is_proof].sum() for mark in (COMMA, POINT))
    # Where commas only ever separate cells, 2.375 is no thousands, whatever another file had.
    usual = file.usual_decimal * (file.usual_decimal != file.separator or "," in "".join(cells))
    file.decimal = file.decimal or ("," if n_commas > n_points else "." if n_points else usual)


def _looks_like_data(names: Cells, below: Cells) -> bool:
    above_numbers = list(filter(None, compress(names, are_spelled(below, NUMBER))))
    *first, _ = filter(None, names)
    is_from_pandas = len(first) > 1 and first == list(map(str, range(len(first))))
    return bool(above_numbers) and all(are_spelled(above_numbers, NUMBER)) and not is_from_pandas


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
