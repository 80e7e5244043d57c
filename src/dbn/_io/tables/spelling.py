"""How people spell cells: numbers, dates, missing values, and text guarded from spreadsheets."""

import re
from unicodedata import normalize

from numpy import ndarray
from pandas import ArrowDtype, Series
from pyarrow import Array, array, string
from pyarrow.compute import match_substring_regex, replace_substring_regex

from dbn._data import LevelCodes
from dbn._types import ArrayLike, Tree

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


def text_of(cells: Series) -> Array:
    """Return a column's text, however it is stored, or None if it holds something else."""
    return array(cells).cast("string") if re.match(TEXT_DTYPE, str(cells.dtype)) else None


def are_spelled(text: Array, pattern: str) -> ndarray:
    """Mark the cells, of a list too, that are wholly a pattern but for padding and letter case."""
    cells = array(text, "string") if isinstance(text, list) else text
    found = match_substring_regex(cells, rf"(?is)^\s*(?:{pattern})\s*$")
    return found.fill_null(False).to_numpy(False)


def rewritten(text: Array, rules: dict[str, str]) -> Array:
    """Replace each pattern in turn, in any letter case."""
    for pattern, replacement in rules.items():
        text = replace_substring_regex(text, f"(?is){pattern}", replacement)
    return text


def tidy(text: object) -> str:
    """Strip padding and any guarding apostrophe, and compose accents."""
    return re.sub(f"(?i)^'(?={CONVERTED})", "", normalize("NFC", str(text).strip()))


def folded(text: object) -> str:
    """Drop the differences that people overlook: letter case and width, spacing, a full stop."""
    words = normalize("NFKC", tidy(text)).casefold().split()
    return " ".join(words).removesuffix(".")


def _unpadded(text: object) -> str:
    """Drop the zeros that a spreadsheet takes from a code, or that pandas adds to an integer."""
    return re.sub(r"^0*(\d+?)(?:[.,]0*|([.,]\d+?)0*)?$", r"\1\2", tidy(text))


def matched(texts: ArrayLike, known: ArrayLike) -> Tree:
    """Find the known value that each text spells: exactly, or loosely if only one fits."""
    codes = LevelCodes(known, (str, tidy, folded, _unpadded))
    return {text: known[code] for text in texts if (code := codes.find(text)) is not None}
