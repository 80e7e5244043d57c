"""Reads Weka's ARFF: the header through SciPy, and the rows as the CSV that they are.

SciPy's own reader of rows takes its quote mark from the first row alone, drops extra cells, and
refuses strings and accents.
"""

import csv
import io
import re
from collections.abc import Iterator
from typing import BinaryIO

import pyarrow.compute as pc

from dbn._files.cells import tidy
from dbn._files.column import Part
from dbn._files.layout import Layout, Row, block_of, part_of
from dbn._files.values import as_numbers


def _rows(body: str, first_line: int) -> Iterator[Row]:
    quote = mark[1] if (mark := re.search(r"""(?m)(?:^|[,\t])[ ]*(['"])""", body)) else "'"
    for line, text in enumerate(map(str.strip, body.split("\n")), first_line):
        if text.startswith("{"):
            raise ValueError(f"line {line} is a sparse row. Save the table dense, or as libsvm")
        if text and not text.startswith("%"):
            separator = "," if "," in text else "\t"
            reader = csv.reader(
                [text], delimiter=separator, quotechar=quote, escapechar="\\", skipinitialspace=True
            )
            yield line, next(reader)


def read_arff(source: BinaryIO, encoding: str) -> Part:
    """Read the attributes. Nominal ones are categories even if they are spelled as numbers."""
    from scipy.io import arff

    with io.TextIOWrapper(source, encoding) as file:
        head, *body = re.split(r"(?im)^[ \t]*@data\b", file.read(), maxsplit=1)
    if not body:
        raise ValueError("it has no @data")
    # As nominal attributes, SciPy takes these in any form. Their cells show what they are.
    head = re.sub(r"(?im)[ \t](string|date([ \t]+\S+|[ \t]+(['\"]).*\3)?)[ \t]*$", " {?}", head)
    try:
        about = arff.loadarff(io.StringIO(head + "@data\n"))[1]
    except NotImplementedError as error:
        raise ValueError(str(error)) from None
    if "relational" in about.types():
        raise ValueError("it has a relational attribute, whose cells are tables")
    if not (rows := list(_rows(body[0], head.count("\n") + 1))):
        return Part([])
    layout = Layout(about.names(), rows[0][0], "line")
    part = part_of([block_of(rows, layout)], layout)
    for column in part.columns:
        kind, levels = about[column.label]
        column.cells = pc.replace_substring_regex(column.cells, r"^\?\s*$", "")
        if kind == "numeric":
            column.cells = as_numbers(column, ".")
        elif tuple(levels) != ("?",):
            column.levels = sorted(set(map(tidy, column.spellings[1].to_pylist())) - {""})
    return part
