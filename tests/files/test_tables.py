"""Files as people save them."""

import csv
import gzip
import unicodedata
from argparse import Namespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dbn._cli.columns import Sheet
from dbn._files import cells
from dbn._files.tables import write_frame

CLEAN = "size,town,count\n1.5,Köln,3\n-2.25,New York,\n1250.5,,12\n"
EXPECTED = [[1.5, "Köln", 3], [-2.25, "New York", None], [1250.5, None, 12]]


def read(folder, contents, name="rows.csv", **options):
    path = folder / name
    path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
    given = {"header": None, "separator": None, "decimal": None, "encoding": "utf-8-sig"}
    sheet = Sheet(Namespace(data=path, **given | options))
    frame = sheet.features(*sheet.usable([], []))
    return list(frame.columns), frame.astype(object).where(frame.notna(), None).to_numpy().tolist()


def lines(change):
    return "".join(change(line) + "\n" for line in CLEAN.splitlines())


SAME = {
    "clean": CLEAN,
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "quoted": lines(lambda line: ", ".join(f'"{cell}"' for cell in line.split(","))),
    "padded": CLEAN.replace(",", " \xa0, "),
    "empty rows": CLEAN.replace("\n", "\n\n , ,\n"),
    "trailing separator": lines(lambda line: line + ","),
    "title": "Survey, spring\n\n" + CLEAN,
    "padded title": "Survey,,\nExported,2026,\n,,\n" + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "other spellings": CLEAN.replace("York,", "York,NA").replace("12\n", "1.2E+01\n"),
    "row index": "".join(f"{n or ''},{line}\n" for n, line in enumerate(CLEAN.splitlines())),
}


@pytest.mark.filterwarnings("ignore:Taking line", "ignore:Leaving out")
@pytest.mark.parametrize("form", SAME)
def test_ordinary_forms_read_like_the_clean_one(tmp_path, form):
    assert read(tmp_path, SAME[form]) == (["size", "town", "count"], EXPECTED)


def test_gzip_encodings_and_headerless_files(tmp_path):
    assert read(tmp_path, gzip.compress(CLEAN.encode()), "ROWS.CSV.GZ")[1] == EXPECTED
    assert read(tmp_path, CLEAN.encode("utf-16"), encoding="utf-16")[1] == EXPECTED
    assert read(tmp_path, CLEAN.partition("\n")[2], header=False) == ([0, 1, 2], EXPECTED)
    assert read(tmp_path, " 1.0  2\n 3 4e0 \n", header=False)[1] == [[1, 2], [3, 4]]
    assert read(tmp_path, "zip,land\n01234,NA\n", "a.txt")[1] == [["01234", "NA"]]


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ("", "empty"),
        ("a,b\n", "no rows"),
        (CLEAN + "1,x\n", "line 5 has 2 cells"),
        (CLEAN + "1,x,3,4\n", "line 5 has 4 cells"),
        (CLEAN + '1,x,"3\n2,y,4\n', "line 5 .* quote"),
        (CLEAN + "#DIV/0!,x,3\n", "line 5 has '#DIV/0!' in column 'size'"),
        (CLEAN + "1e999,x,3\n", "line 5 has '1e999'"),
        (CLEAN + "9,Total,3\n", "line 5 .* totals"),
        ('a,b\n"1,250",1\n"2,500",2\n', "'1,250'.*--decimal"),
        ("a,b\n5%,1\n7%,2\n", "'5%'"),
        ("1.5,2\n3,4\n", "--no-header"),
        ("a,a\n1,2\n", "two columns named 'a'"),
        (CLEAN.encode("cp1252"), "--encoding"),
        (CLEAN.encode("utf-16-le"), "--encoding"),
    ],
)
def test_what_is_ambiguous_or_broken_is_named(tmp_path, contents, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, contents)


@pytest.mark.parametrize("name", ["rows.npy", "rows.npz", "rows.parquet", "rows.csv.gz", "a-idx3"])
@given(contents=st.binary(max_size=30))
def test_noise_in_any_format_is_refused(tmp_path, name, contents):
    with pytest.raises(ValueError, match=name):
        read(tmp_path, b"\x01" + contents, name)


def test_text_stays_text_in_a_spreadsheet_and_numbers_stay_numbers(tmp_path):
    risky = ["=1+1", "@SUM(A1)", "+x", "-2", "\t=1", "007", "1e5", "3/4", "SEPT2", "12%"]
    plain = ["cat", "3rd", "a;=1", "it's"]
    frame = pd.DataFrame({"=name": risky + plain, "value": np.linspace(-7, 6, 14)})
    write_frame(frame, tmp_path / "out.csv", True, [])
    with (tmp_path / "out.csv").open(newline="") as file:
        header, *rows = csv.reader(file, quoting=csv.QUOTE_NONNUMERIC)
    assert header == ["'=name", "value"]
    assert [row[0] for row in rows] == ["'" + text for text in risky] + plain
    assert [row[1] for row in rows] == frame["value"].tolist()


@given(text=st.text("'=-1a.", min_size=1))
def test_a_guard_is_undone_on_reading(text):
    assert cells.tidy(cells.guarded(text)) == text
