"""How people spell cells, and the numbers, dates or categories that a column of them means."""

from contextlib import suppress
from re import match, sub
from unicodedata import normalize
from warnings import warn

from numpy import isfinite, isinf, ndarray
from pandas import ArrowDtype, Categorical, DataFrame, Index, Series, Timestamp, to_datetime
from pyarrow import Array, ArrowInvalid, array, string
from pyarrow.compute import (
    equal,
    first,
    if_else,
    less,
    match_substring_regex,
    replace_substring_regex,
    utf8_trim_whitespace,
)

from dbn._data import LevelCodes
from dbn._types import ArrayLike, Tree

from .file import TableFile

TEXT = ArrowDtype(string())
TEXT_DTYPE = r"(dictionary<values=)?(large_)?(string|null)|category"

# These patterns mean the same to Python and to Arrow.
MISSING = r"|[-.?]|na|#?n/a|nan|null|none"
UNITS = "$€£¥₹%"
SPACES = " '\u2019\xa0\u202f"  # which group thousands, whatever the decimal mark
NUMBER = f"[-+(\u2212{UNITS} ]*[.,]?[0-9][0-9.,{SPACES}]*(?:e[-+]?[0-9]+)?[-){UNITS}{SPACES}]*"

ZONE = r" ?(?:z|utc|[-+]\d\d(?::?\d\d)?)"
CLOCK = r",?[ T]+\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m)?"
_MONTH = (
    "(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_DAY, _YEAR = r"\d\d?(?:st|nd|rd|th|\.)?", r"(?:[12]\d)?\d\d"
_TIME = f"(?:{CLOCK}(?:{ZONE})?)?"
NAMED_DAY = rf"(?:[a-z]+day, |[a-z]{{3}}, )?(?:{_DAY}[- /]{_MONTH}|{_MONTH} {_DAY}),?[- /]"
CLEAR_DATE = rf"(?:[12]\d{{3}}[-/.](?:0?[1-9]|1[0-2])[-/.]\d\d?|{NAMED_DAY}{_YEAR}){_TIME}"
# 1.2.10 is more likely a version than a date.
UNCLEAR_DATE = (
    rf"(?:\d\d?[-/]\d\d?[-/]{_YEAR}|\d\d?\. ?\d\d?\. ?[12]\d{{3}}|\d\d\.\d\d\.\d\d){_TIME}"
)

_LOOKALIKE = (
    rf"[ ($€£.]*\d[\d ,./:%)$€£+-]*(?:e[-+]?\d+|[ap]m)?|{_MONTH}[ /-]?\d+|\d+[ /-]?{_MONTH}"
)
CONVERTED = rf"'*(?:\s*[-=+@]|[\t\r\n]|(?:{_LOOKALIKE})$)"  # what a spreadsheet would not keep
FORMULA = r"\s*(?:=|[-+@].*(?:[a-z]\w*\s*\(|[|!]))"  # what it would run, unlike +44 20 or @name

SAMPLED_CELLS, MIN_SAMPLED_CELLS = 1000, 100
CODE = r"0\d+"  # a postcode or an identifier, whose leading zeros matter
VERSION = r"\d+\. ?\d\d?\. ?\d+"  # or a date

# These bring a number to the form PLAIN, in which an apostrophe groups the thousands.
MARKS = {"": {}, ".": {",": "'"}, ",": {r"\.": "'", ",": "."}}
SIGNS = {
    "^true$": "1",
    "^false$": "0",
    r"^\((.*)\)$": r"-\1",
    "\u2212": "-",
    f"[{SPACES}]": "'",
    "'*%$": "e-2",
    f"^([-+]?)[{UNITS}]'*|'*[{UNITS}]$": r"\1",
}
PLAIN = r"[-+]?((\d+|[1-9]\d?\d?('\d\d\d?)*'\d{3})(\.\d*)?|\.\d+)(e[-+]?\d+)?"

ORDERS = {"dmy": r"\3-\2-\1", "mdy": r"\3-\1-\2", "ymd": r"\1-\2-\3"}
# Years of two digits run from 1969 to 2068, as POSIX has it.
CENTURIES = {
    r"^(69|[7-9]\d)(-\d)": r"19\1\2",
    r"^(\d\d-\d)": r"20\1",
    rf"^({NAMED_DAY})(69|[7-9]\d)\b": r"\119\2",
    rf"^({NAMED_DAY})(\d\d)\b": r"\120\2",
}


def text_of(cells: Series) -> Array:
    """Return a column's text, however it is stored, or None if it holds something else."""
    return array(cells).cast("string") if match(TEXT_DTYPE, str(cells.dtype)) else None


def are_spelled(text: Array, pattern: str) -> ndarray:
    """Mark the cells, of a list too, that are wholly a pattern but for padding and letter case."""
    cells = text if hasattr(text, "type") else array(text, "string")
    found = match_substring_regex(cells, rf"(?is)^\s*(?:{pattern})\s*$")
    return found.fill_null(False).to_numpy(False)


def rewritten(text: Array, rules: Tree) -> Array:
    """Replace each pattern in turn, in any letter case."""
    for pattern, replacement in rules.items():
        text = replace_substring_regex(text, f"(?is){pattern}", replacement)
    return text


def tidy(text: object) -> str:
    """Strip padding and any guarding apostrophe, and compose accents."""
    return sub(f"(?i)^'(?={CONVERTED})", "", normalize("NFC", str(text).strip()))


def folded(text: object) -> str:
    """Drop the differences that people overlook: letter case and width, spacing, a full stop."""
    words = normalize("NFKC", tidy(text)).casefold().split()
    return " ".join(words).removesuffix(".")


def _unpadded(text: object) -> str:
    """Drop the zeros that a spreadsheet takes from a code, or that pandas adds to an integer."""
    return sub(r"^0*(\d+?)(?:[.,]0*|([.,]\d+?)0*)?$", r"\1\2", tidy(text))


def matched(texts: ArrayLike, known: ArrayLike) -> Tree:
    """Find the known value that each text spells: exactly, or loosely if only one fits."""
    codes = LevelCodes(known, (str, tidy, folded, _unpadded))
    return {text: known[code] for text in texts if (code := codes.find(text)) is not None}


def _present(text: Array) -> Array:
    """Strip the padding, and empty the cells that say that a number or a date is missing."""
    text = utf8_trim_whitespace(text)
    return if_else(are_spelled(text, MISSING), None, text)


def _spellings(cells: Series) -> tuple[ArrayLike, Array]:
    """Return each cell's place among the different ones, and those."""
    codes, spellings = cells.factorize(use_na_sentinel=False)
    return codes, _present(text_of(spellings))


def _stored_values(cells: Series) -> Series:
    """Return cells that the file gives a type."""
    stored = array(cells)
    if match("decimal|bool" if cells.hasnans else "decimal", str(stored.type)):
        stored = stored.cast("float64")
    return stored.to_pandas(date_as_object=False)


def as_numbers(cells: Series, file: TableFile) -> Series:
    """Read numbers, with any thousands separators and currency sign. 5% is 0.05, and true is 1."""
    if not (text := text_of(cells)):
        return _stored_values(cells)
    with suppress(ArrowInvalid):  # Nearly all columns hold bare numbers, which need no patterns.
        values = if_else(equal(text, ""), None, text).cast("float64").to_pandas()
        has_thousands = file.decimal == "," and any(are_spelled(text, r".*\..*"))
        if not (has_thousands or isinf(values).any()):
            return values
    codes, text = _spellings(cells)
    units = rewritten(text, {f"[^{UNITS}]": ""})
    unit = max(units.drop_null().tolist(), default="")
    # A currency sign may be left out, but 7 among per cents could mean 7% or 700%.
    has_same_unit = are_spelled(units, "%" if unit == "%" else f"[{unit} ]?")
    plain = rewritten(text, MARKS[file.decimal] | SIGNS)
    plain = if_else(are_spelled(plain, PLAIN) & has_same_unit, plain, None)
    values = rewritten(plain, {"'": ""}).cast("float64").take(codes).to_pandas()
    file.refuse(
        cells,
        are_spelled(text, ".*")[codes] & ~isfinite(values),
        "which is not a number like the column's others. Correct or empty the cell, name the "
        "decimal mark with --decimal, or skip a row of units with --units-row. To train on such a "
        "column as categories, use --text.",
    )
    return values


def _in_utc(text: Array, order: str) -> ArrayLike:
    """Return each cell's time, or NaT. The order is for cells that do not show it."""
    year_first = rewritten(text, {r"^(\d+)[-/.] ?(\d+)[-/.] ?(\d+)": ORDERS[order]})
    text = rewritten(if_else(are_spelled(text, UNCLEAR_DATE), year_first, text), CENTURIES)
    clear = if_else(are_spelled(text, CLEAR_DATE), text, None).tolist()
    return to_datetime(clear, "coerce", utc=True, format="mixed")


def zone_of(example: object) -> object:
    """Return the zone that a time is written with, if any."""
    zone = sub(f"(?is).*?(?:{CLOCK}({ZONE}))?$", r"\1", str(example))
    return Timestamp(f"2000-01-01 00:00{zone}").tz


def as_dates(cells: Series, file: TableFile) -> Series:
    """Read dates, and note for the file the order of day, month and year that they show."""
    if not text_of(cells):
        return _stored_values(cells)
    (codes, text), name = _spellings(cells), str(cells.name)
    known = file.dates or file.date_orders.get(name)
    is_open = not known and any(are_spelled(text, UNCLEAR_DATE))
    orders = ORDERS if is_open else [known or "ymd"]
    by_order = DataFrame({order: _in_utc(text, order)[codes] for order in orders})
    best, *rivals = by_order.count().nlargest(1, "all").index
    times = by_order[best]
    for rival in rivals:
        file.refuse(
            cells,
            times.notna() & (times != by_order[rival]),
            f"and no cell shows the order of day, month and year. Pass --dates {best} or --dates "
            f"{rival}.",
        )
    if is_open and not rivals:
        file.date_orders[name] = best
    file.refuse(
        cells,
        times.isna() & are_spelled(text, ".*")[codes],
        f"which is not a date in the order {best} (--dates sets another). Write it as 2024-01-31, "
        "or empty the cell.",
    )
    return times.dt.tz_convert(zone_of(first(text)))


def as_categories(cells: Series, known: ArrayLike = ()) -> Series:
    """Read categories, spelled as in `known`. Any others follow those. An empty cell is missing."""
    codes, distinct = cells.factorize()
    spellings = list(map(tidy, distinct.tolist()))
    found = matched(filter(None, spellings), known)
    levels = Index([*known, *sorted(set(spellings) - {"", *found})], object)
    recoded = levels.get_indexer([*map(found.get, spellings, spellings), None])
    return Series(Categorical.from_codes(recoded[codes], levels))


def numbers_or_dates(cells: Series, file: TableFile) -> Series | None:
    """Read a column that is meant as numbers or dates, even if some cells are not. Else None."""
    if not (text := text_of(cells)):
        stored = _stored_values(cells)
        return stored if stored.dtype.kind in "biufmM" else None
    sample = _present(text[:: len(text) // SAMPLED_CELLS + 1]).drop_null()
    if len(sample) < MIN_SAMPLED_CELLS:
        sample = _present(text).drop_null()
    half = len(sample) / 2
    if are_spelled(sample, f"{CLEAR_DATE}|{UNCLEAR_DATE}").sum() > half:
        try:
            return as_dates(cells, file)
        except ValueError as error:
            warn(f"Column {cells.name!r} is not read as dates: {error}")
    if (are_spelled(sample, NUMBER) & ~are_spelled(sample, VERSION)).sum() <= half:
        return None
    # Only cells that sort before 1 can be codes, and a pattern takes longer than a comparison.
    if not any(are_spelled(text.filter(less(text, "1")).unique(), CODE)):
        return as_numbers(cells, file)
    if (is_code := are_spelled(text, CODE)).mean() < 0.5:
        warn(f"{file.where(cells, is_code)}, so that column is read as categories.")
    return None
