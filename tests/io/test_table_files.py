"""Files as people save them."""

import csv
import datetime
import gzip
import io
import unicodedata

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.io
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st

from dbn._cli.arguments import parse
from dbn._cli.inputs import data_file, read_labels, training_columns
from dbn._io.tables import delimited
from dbn._io.tables.reading import read_frames
from dbn._io.tables.values import tidy
from dbn._io.tables.writing import Result, write_table, write_text

CLEAN = "size,town,count\n1.5,Köln,3\n-2.25,New York,\n1250.5,,12\n"
EXPECTED = [[1.5, "Köln", 3], [-2.25, "New York", None], [1250.5, None, 12]]


def flags_for(folder, contents, name="rows.csv", flags=""):
    path = folder / name
    if contents is not None:
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
    return parse(["train", str(path), "-o", "m", *flags.split()])


def typed(*arguments):
    file = data_file(flags_for(*arguments))
    return training_columns(*read_frames(file), file)[0]


def read(folder, contents, name="rows.csv", flags=""):
    frame = typed(folder, contents, name, flags)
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
    "blank lines": CLEAN.replace("\n", "\n\n  \n"),
    "amounts": CLEAN.replace("1250.5", '"$1,250.50"').replace("-2.25", "($2.25)"),
    "euros": CLEAN.replace(",", ";").replace(".", ",").replace("1250,5", "1.250,50 €"),
    "spaced thousands": CLEAN.replace("1250", "1\u202f250"),
    "per cent": CLEAN.replace("3\n", "300%\n").replace("12\n", "1200 %\n"),
    "trailing separator": lines(lambda line: line + ","),
    "title": "Survey, spring\n\n" + CLEAN,
    "padded title": "Survey,,\nExported,2026,\n,,\n" + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "other spellings": CLEAN.replace("York,", "York,NA").replace("12\n", "1.2E+01\n"),
    "minus sign": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "row index": "".join(f"{n or ''},{line}\n" for n, line in enumerate(CLEAN.splitlines())),
}


@pytest.mark.filterwarnings("ignore:Taking line", "ignore:Leaving out")
@pytest.mark.parametrize("form", SAME)
def test_ordinary_forms_read_like_the_clean_one(tmp_path, form):
    assert read(tmp_path, SAME[form]) == (["size", "town", "count"], EXPECTED)


def test_gzip_encodings_and_headerless_files(tmp_path):
    assert read(tmp_path, gzip.compress(CLEAN.encode(), mtime=0), "ROWS.CSV.GZ")[1] == EXPECTED
    assert read(tmp_path, CLEAN.encode("utf-16"), flags="--encoding utf-16")[1] == EXPECTED
    assert read(tmp_path, CLEAN.partition("\n")[2], flags="--no-header") == ([0, 1, 2], EXPECTED)
    assert read(tmp_path, " 1.0  2\n 3 4e0 \n", flags="--no-header")[1] == [[1, 2], [3, 4]]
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
        ("a,b\n5%,1\n7,2\n", "line 3 has '7'"),
        ("a,b\n$5,1\n$6,1\n€7,2\n", "has '.[57]'"),
        ("a;b\n1,5;1\n2,5;1\n2.5;2\n", "line 4 has '2.5'"),
        ("a,b,c\nx,1,0,2\ny,3,0,4\n", "line 2 has '2'.* no name"),
        ("a b\nkg cm\n1 2\n3 4\n", "line 2 .* --units-row"),
        ("a,b\n000,000\n1,20\n3,4\n", "line 2 .* --units-row"),
        ("a,b,c\n-,-,name\n1,20,x\n3,4,y\n", "line 2 .* --units-row"),
        ("a,b\n-,-\nx,y\n", "line 2 .* --units-row"),
        ("a,b\n2020,000000\n1,20\n3,4\n", "line 2 .* --units-row"),
        ("a,b\nkg,\n1,20\n3,4\n", "line 2 has 'kg'.* --units-row"),
        ("a,b\nx,y\na,b\nx,z\n", "line 3 .*repeats the header"),
        ('a,unit\n1,"\n2,cm\n3,"\n', "line 2 has a quote.* --no-quotes"),
        ('a,b\nx,"\ny,cm\nz,"\n', "line 2 has a quote"),
        ('a,b\n1,"12 pipe\n2,6" nail\n', "line 2 has a quote"),
        ('a,b\n1,"two\nlines"\n\nx,y\n2,z\n', "line 5 has 'x'"),
        ("1 1:0.5 3:2\n0 2:1\n", "--format libsvm"),
        ("% Weka\n@RELATION r\n", "--format arff"),
        (">one\nACDEFGHIKLM\n", "--format alignment"),
        (gzip.compress(CLEAN.encode(), mtime=0), "compressed"),
        ("1.5,2\n3,4\n", "--no-header"),
        ("a,a\n1,2\n", "two columns named 'a'"),
        ("0,1,2,3,4,7,9\n1,2,3,4,5,6,7\n", "--no-header"),
        ("a,b\nx,1\nTotal,2\n,\n,\n,\n,\n", "line 3 .* totals"),
        (CLEAN.encode("cp1252"), "--encoding"),
        (CLEAN.encode("utf-16-le"), "--encoding"),
    ],
)
def test_what_is_ambiguous_or_broken_is_named(tmp_path, contents, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, contents)


@pytest.mark.parametrize(
    "name",
    [
        "rows.npy",
        "rows.npz",
        "rows.parquet",
        "rows.csv.gz",
        "a-idx3",
        "rows.xlsx",
        "rows.arff",
        "rows.svm",
        "rows.fa",
    ],
)
@given(contents=st.binary(max_size=30))
def test_noise_in_any_format_is_refused(tmp_path, name, contents):
    with pytest.raises(ValueError, match=name):
        read(tmp_path, b"\x01" + contents, name)


def test_a_column_with_no_name_is_given_by_its_number(tmp_path):
    with pytest.raises(ValueError, match="line 3 has 'x' in column 0,"):
        read(tmp_path, "1,2\n3,4\nx,5\n", flags="--no-header")


def test_flags_settle_what_was_ambiguous(tmp_path):
    units = CLEAN.replace("count\n", "count\nkg,,000\n")
    assert read(tmp_path, units, flags="--units-row")[1] == EXPECTED
    assert read(tmp_path, "a\n000\n1\n", flags="--no-units-row")[1] == [["000"], ["1"]]
    marks = 'a,unit\n1,"\n2,cm\n3,"\n'
    assert read(tmp_path, marks, flags="--no-quotes")[1] == [[1, '"'], [2, "cm"], [3, '"']]
    assert read(tmp_path, marks, flags="--quotes")[1] == [[1, "2,cm\n3,"]]
    assert read(tmp_path, "1 1:2\n", "a9a", "--format libsvm") == (["1", "y"], [[2, 1]])


def test_what_only_resembles_a_mistake_is_read(tmp_path):
    assert read(tmp_path, 'a,b\n1,"Main St\nLyon, France"\n')[1] == [[1, "Main St\nLyon, France"]]
    assert read(tmp_path, 'a,b\n1,12"\n2,6"\n')[1] == [[1, '12"'], [2, '6"']]
    assert read(tmp_path, 'a,b\n"x\ny" ,1\n')[1] == [["x\ny", 1]]
    assert read(tmp_path, "a town\n1 Lyon\nNA Ayr\n2 Ely\n")[1][1] == [None, "Ayr"]
    assert read(tmp_path, "a,b,c\n-,-,x\n1,2,x\n")[1][0] == [None, None, "x"]
    assert read(tmp_path, "kind,size\nkind,1.5\n")[1] == [["kind", 1.5]]
    assert read(tmp_path, "town\nNew York\nSan Jose\n")[1] == [["New York"], ["San Jose"]]
    assert read(tmp_path, "1 2\n3 4\n", "text.mat", "--no-header")[1] == [[1, 2], [3, 4]]
    with pytest.warns(UserWarning, match="line 3 has '007'.* categories"):
        assert read(tmp_path, "a\n12\n007\n5\n")[1] == [["12"], ["007"], ["5"]]


def test_labels_keep_their_spaces(tmp_path):
    (tmp_path / "y.txt").write_text("Type 1\nType 2\n\n")
    options = flags_for(tmp_path, "1,2\n3,4\n", flags=f"--no-header --labels {tmp_path}/y.txt")
    file = data_file(options)
    assert read_labels(options, *read_frames(file), file)[0].tolist() == ["Type 1", "Type 2"]


def test_rows_longer_than_the_csv_modules_limit(tmp_path):
    values = np.random.default_rng(0).normal(size=(3, 7000))
    text = pd.DataFrame(values).add_prefix("gene").to_csv(index=False)
    np.testing.assert_array_equal(read(tmp_path, text)[1], values)


@pytest.mark.parametrize("missing", ["", "NA", "n/A", " "])
def test_long_columns_are_checked_to_the_end(tmp_path, missing):
    start = "a,b\n" + "".join(f"{n}.5,{n}\n" for n in range(2000))
    assert read(tmp_path, f"{start}{missing},7\n")[1][-2:] == [[1999.5, 1999], [None, 7]]
    for cell in ("inf", "0x10", "1_0", '"1,5"'):
        with pytest.raises(ValueError, match="line 2003"):
            read(tmp_path, f"{start}{missing},7\n{cell},7\n")


CELL = st.sampled_from(["1", "x y", "", " 2", "3 ", '"a,b"', '"c""d"', '"e\nf"', '5"', "é"])


@settings(max_examples=150)
@given(
    rows=st.lists(st.lists(CELL, min_size=3, max_size=3) | st.just([]), max_size=12),
    end=st.sampled_from(["\n", "\r\n", "\r", ",\n"]),
    size=st.integers(30, 90),
)
def test_blocks_give_the_cells_and_lines_of_the_csv_module(tmp_path, monkeypatch, rows, end, size):
    monkeypatch.setattr(delimited, "FEW_LINES", 2)
    monkeypatch.setattr(delimited, "SAMPLED_CHARACTERS", 0)
    monkeypatch.setattr(delimited, "NARROW_BLOCK_BYTES", size)
    text = "".join(",".join(row) + end[not row :] for row in [list("abc"), list("123"), *rows])
    reader, expected, line = csv.reader(io.StringIO(text, "")), [], 1
    for row in reader:
        expected += [(line, *row[:3])] * bool(row)
        line = reader.line_num + 1
    file = data_file(flags_for(tmp_path, text, flags="--quotes"))
    file.streams = True
    found = pd.concat(read_frames(file)).fillna("").to_numpy().tolist()
    assert [(line, *row) for line, row in zip(file.places(), found, strict=True)] == expected[1:]


@pytest.mark.parametrize(
    "spelling",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%-m/%-d/%y", "%d.%m.%Y", "%d-%b-%y"),
        *(
            "%-d %B %Y",
            "%b %-d, %Y",
            "%A, %B %d, %Y",
            "%Y-%m-%dT01:00:00+01:00",
            "%m/%d/%Y 12:00 AM",
        ),
    ],
)
def test_dates_in_any_spelling(tmp_path, spelling):
    days = [pd.Timestamp(day) for day in ("2024-01-02", "1999-12-31", "2024-02-29")]
    text = "a;day\n" + "".join(f"1;{day.strftime(spelling)}\n" for day in days) + "1;NA\n"
    found = [day and day.value for _, day in read(tmp_path, text)[1]]
    assert found == [*(day.value for day in days), None]


def test_dates_are_never_guessed(tmp_path):
    text = "day\n01/02/2024\n03/04/2024\n"
    with pytest.warns(UserWarning, match="line 2 .*--dates dmy or --dates mdy"):
        assert read(tmp_path, text)[1][0] == ["01/02/2024"]
    assert read(tmp_path, text, flags="--dates dmy")[1][0] == [pd.Timestamp("2024-02-01")]
    assert read(tmp_path, text, flags="--dates mdy")[1][0] == [pd.Timestamp("2024-01-02")]
    with pytest.warns(UserWarning, match="--dates dmy or --dates ymd"):
        read(tmp_path, "day\n24/01/31\n")
    with pytest.warns(UserWarning, match="line 6 has '01/31/2024'.* not a date in the order dmy"):
        read(tmp_path, text + "13/01/2024\n31/01/2024\n01/31/2024\n")


@pytest.mark.filterwarnings("ignore:Taking row", "ignore:Reading sheet")
def test_a_workbook_reads_like_its_csv(tmp_path):
    book = openpyxl.Workbook()
    for row in [[], [None, "Survey"], [None, "size", "town", "count"]]:
        book.active.append(row)
    for row in EXPECTED:
        book.active.append([None, *row])
    book.active.merge_cells("B2:D2")
    book.create_sheet("Read me", 0).append(["Made in May"])
    book.active = 1
    book.create_sheet("empty")
    book.save(tmp_path / "a.xlsx")
    with pytest.warns(UserWarning, match="columns .'town', 'count'.* #DIV/0!"):
        assert read(tmp_path, None, "a.xlsx") == (["size", "town", "count"], EXPECTED)

    other = book.create_sheet("Visits")
    day = datetime.datetime(2024, 1, 2)
    for row in [["ward", "day", "zip", "dose"], ["A", day, "01234", "1,5"], [None, day, "09", 2.5]]:
        other.append(row)
    other.merge_cells("A2:A3")
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(ValueError, match=r"'Sheet', .*'Visits'.* --sheet"):
        read(tmp_path, None, "a.xlsx")
    found = read(tmp_path, None, "a.xlsx", "--sheet visits --decimal ,")[1]
    assert found == [["A", day, "01234", 1.5], ["A", day, "09", 2.5]]


def test_arff_matlab_and_libsvm(tmp_path):
    head = "@relation r\n@attribute 'a b' real\n@attribute c {2,1}\n@attribute d date yyyy-MM-dd\n"
    found = read(tmp_path, head + "@data\n1.5,1,2024-01-02\n% note\n?,?,?\n", "a.arff")
    assert found == (["a b", "c", "d"], [[1.5, "1", pd.Timestamp("2024-01-02")], [None] * 3])
    head = "% é\n@RELATION r\n@attribute a string\n@attribute 'start date' {é,'b, c'}\n@DATA\n"
    found = read(tmp_path, head + "x,é\r\n'it\\'s', 'b, c'\r\n", "a.arff")
    assert found == (["a", "start date"], [["x", "é"], ["it's", "b, c"]])
    assert read(tmp_path, head + "{0 x}\ny\té", "a.arff")[1] == [["x", "é"], ["y", "é"]]
    with pytest.raises(ValueError, match="line 6"):
        read(tmp_path, head + "x,é,9", "a.arff")

    X, y = np.array([[1.0, 0], [0, 2], [3, 4]]), np.array(["hi", "lo", "hi"], object)
    for matrix in (X, scipy.sparse.csc_matrix(X)):
        scipy.io.savemat(tmp_path / "a.mat", {"X": matrix, "y": y, "n": 3})
        found = read(tmp_path, None, "a.mat")
        assert found == ([0, 1, 2], [[1, 0, "hi"], [0, 2, "lo"], [3, 4, "hi"]])
    scipy.io.savemat(tmp_path / "a.mat", {"X": X[:2], "y": np.array(["hi", ""], object)})
    assert read(tmp_path, None, "a.mat")[1] == [[1, 0, "hi"], [0, 2, None]]
    scipy.io.savemat(tmp_path / "a.mat", {"X": X[2:]})
    assert read(tmp_path, None, "a.mat") == ([0, 1], [[3, 4]])
    with pytest.raises(ValueError, match="-v7"):
        read(tmp_path, b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM", "a.mat")
    with pytest.raises(ValueError, match=r"a\.mat as matlab"):
        read(tmp_path, (tmp_path / "a.mat").read_bytes()[:60] + b"\0", "a.mat")

    found = read(tmp_path, gzip.compress(b"1 1:0.5 3:2\n-1 2:1\n"), "a.svm.gz")
    assert found == (["1", "2", "3", "y"], [[0.5, 0, 2, 1], [0, 1, 0, -1]])
    with pytest.raises(ValueError, match="sparse matrix"):
        read(tmp_path, "1 2000000000:1\n" * 99, "a.svm")


def test_parquet_types(tmp_path):
    columns = {
        "price": pa.array([1, None], pa.decimal128(5, 2)),
        "count": pa.array([None, 2], pa.int8()),
        "town": pa.array(["Ely", None], pa.large_string()).dictionary_encode(),
        "day": pa.array([datetime.date(2024, 1, 2), None]),
        "tags": pa.array([[1], []]),
    }
    pq.write_table(pa.table(columns), tmp_path / "a.parquet")
    with pytest.warns(UserWarning, match="'tags': it holds lists"):
        found = read(tmp_path, None, "a.parquet")[1]
    assert found == [[1, None, "Ely", pd.Timestamp("2024-01-02")], [None, 2, None, None]]


def test_text_stays_text_in_a_spreadsheet_and_numbers_stay_numbers(tmp_path):
    risky = ["=1+1", "@SUM(A1)", "+x", "-2", "\t=1", "007", "1e5", "3/4", "SEPT2", "12%"]
    plain = ["cat", "3rd", "a;=1", "it's"]
    frame = pd.DataFrame({"=name": risky + plain, "value": np.linspace(-7, 6, 14)})
    write_table([Result(pa.table(frame))], tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(newline="") as file:
        header, *rows = csv.reader(file, quoting=csv.QUOTE_NONNUMERIC)
    assert header == ["'=name", "value"]
    assert [row[0] for row in rows] == ["'" + text for text in risky] + plain
    assert [row[1] for row in rows] == frame["value"].tolist()


@given(text=st.text("'=-1a.", min_size=1))
def test_a_guard_is_undone_on_reading(text):
    write_text([Result(pa.table({"a": [text]}), has_header=False)], written := io.StringIO())
    assert tidy(written.getvalue()) == text


def test_a_long_file_is_judged_as_a_short_one_is(tmp_path):
    numbers = np.random.default_rng(0).permutation(60_000)
    table = pd.DataFrame(
        {
            "name": [f"p{n}" for n in numbers],
            "twice": [f"p{n // 2}" for n in numbers],
            "mostly words": np.where(numbers % 5, "x", "7"),
            "rare day": np.where(numbers == 7, "2020-02-03", ""),
            "code": [f"{n + 9_999:05}" for n in numbers],
            "count": numbers,
        }
    )
    with pytest.warns(UserWarning, match="Leaving out column '(name|code)'|read as categories"):
        X = typed(tmp_path, table.to_csv(index=False))
    assert {name: kind.kind for name, kind in X.dtypes.items()} == {
        "twice": "O",
        "mostly words": "O",
        "rare day": "M",
        "count": "f",
    }
    assert X["twice"].tolist() == table["twice"].tolist()
