"""Puts values into a column's missing cells, in the form that its other cells have."""

import contextlib
import re

import pyarrow as pa
import pyarrow.compute as pc
from pandas import Series, to_datetime

from dbn._io.tables.file import TableFile
from dbn._io.tables.values import MARKS, are_spelled, rewritten, text_of, zone_of

# The numbers that each type holds with all their digits.
EXACT = {r"-?(0|[1-9]\d*)": "int64", r"-?(0|[1-9]\d{0,14})(\.\d+)?(e[-+]?\d+)?": "float64"}

# These turn a time into its format for strftime. ORDER stands for that of a date which shows none.
DIRECTIVES = {
    r"([ T])\d\d?:\d\d": r"\1%H:%M",
    r"%M:\d\d": "%M:%S",
    r"(%S[.,])\d+": r"\1%f",
    r"%H(.*)[ap]m": r"%I\1%p",
    r"^\d{4}(\D)\d+\D\d+": r"%Y\1%m\1%d",
    r"^\d+([-/.] ?)\d+[-/.] ?(\d+)": "ORDER",
    r"^([^\d%]*)\d\d?(st|nd|rd|th)?": r"\1%d",
    r"((?-i:%[dm])[^\d%]*)\d{4}\b": r"\1%Y",
    r"((?-i:%[dm])[^\d%]*)\d\d\b": r"\1%y",
    r"\b[a-z]+day\b": "%A",
    r"^[a-z]{3},": "%a,",
    r"(?<![%a-z])[a-z]{4,}": "%B",
    r"(?<![%a-z])(?!utc)[a-z]{3}": "%b",
}
ORDERS = {"dmy": r"%d\1%m\1\2", "mdy": r"%m\1%d\1\2", "ymd": r"%y\1%m\1%d"}


def _times_like(times: Series, example: str, order: str) -> Series:
    pattern = example
    for spelling, directive in DIRECTIVES.items():
        pattern = re.sub(
            f"(?i){spelling}", directive.replace("ORDER", ORDERS[order]), pattern, count=1
        )
    return to_datetime(times, utc=True).dt.tz_convert(zone_of(example)).dt.strftime(pattern)


def _numbers_like(numbers: Series, examples: list[str], decimal: str) -> Series:
    example = max(examples, key=len).strip()
    template = re.sub(r"[.,]?\d(.*\d)?[.,]?", "{}", re.sub("[-+()\u2212]", "", example))
    group = re.search(rf"\d([^-+eE\d{decimal}])\d", example)
    marks = str.maketrans({".": decimal, ",": group and group[1]})
    all_text = " ".join(examples).lower()
    n_decimals = max(map(len, re.findall(rf"[{decimal}](\d+)", all_text)), default=0)
    style = ".7g" if "e" in all_text else f"z,.{n_decimals}f"
    scaled = numbers * (100 if "%" in example else 1)
    return scaled.map(lambda number: template.format(format(number, style).translate(marks)))


def filled(cells: Series, read: Series, imputed: Series, file: TableFile) -> pa.Array:
    """Return the cells, with those that were `read` as missing taken from `imputed`."""
    given, text, is_given = pa.array(cells), text_of(cells), read.notna().to_numpy()
    is_missing = ~is_given & imputed.notna().to_numpy()  # an identifier is not filled
    if not is_missing.any():
        return given
    new, old, examples = imputed[is_missing], text or given, cells[is_given].tolist()
    if read.dtype == "category" or (text and are_spelled(text, "true|false").any()):
        spellings = dict(zip(read[is_given], examples, strict=True))
        new = new if read.dtype == "category" else new > 0.5
        for value in set(new) - spellings.keys():
            spellings[value] = pa.scalar(str(value)).cast(old.type).as_py()
        new = new.astype(object).map(spellings)
    elif cells.dtype.kind in "biu":
        new = new.round()
    elif text and read.dtype.kind == "M" and examples:
        order = file.dates or file.date_orders.get(str(cells.name), "dmy")
        new = _times_like(new, examples[0].strip(), order)
    elif text and read.dtype.kind == "f":
        new = _numbers_like(new, examples or ["1e0"], file.decimal or ".")
    added = pa.array(new.tolist()).cast(old.type, safe=False)
    result = pc.if_else(is_missing, added.take((is_missing.cumsum() - 1).clip(0)), old)
    return result.cast(given.type) if examples else result


def as_exact_numbers(text: pa.Array, file: TableFile) -> pa.Array:
    """Turn text into numbers, for a format that has them, if no digit is lost."""
    has_decimal_comma = file.decimal == "," != file.separator
    plain = rewritten(pc.utf8_trim_whitespace(text), MARKS["," * has_decimal_comma])
    for pattern, kind in EXACT.items():
        if are_spelled(plain, pattern).all():
            with contextlib.suppress(pa.ArrowInvalid):  # too long for 64 bits
                return plain.cast(kind)
    return text
