"""Cells that pass through a command stay as they were given, and every row keeps its place."""

import datetime
import decimal
import io
import json
import re

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dbn._cli.main import run

pytestmark = pytest.mark.filterwarnings("default")
QUICK = "--layers 4 --epochs 2 --holdout 0"
MODELS = {"rbm": QUICK, "imputer": "--model imputer --set effort=0.02"}
ROWS = range(40)


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def call(command):
        status = run([*command.split(), "--jobs", "1", "--quiet"])
        printed = capsys.readouterr()
        assert status == 0, printed.err
        return printed.out

    return call


def cells(text):
    return pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False, skip_blank_lines=False)


def numbers():
    return pd.DataFrame(np.random.default_rng(0).normal(size=(40, 2)).round(3), columns=["a", "b"])


# Each column's cells, and the form that a filled one must have.
FORMS = {
    "id": ([str(1234567890123456789 + 7000 * n) for n in ROWS], r"\d{19}|"),
    "price": ([f"{n / 2:.2f}" for n in ROWS], r"-?\d+\.\d\d"),
    "count": ([str(n) for n in ROWS], r"-?\d+"),
    "small": ([f"{n + 1}E-9" for n in ROWS], r"-?[\d.]+[eE]-\d+"),
    "zip": (["00123", "04567"] * 20, "00123|04567"),
    "smokes": (["TRUE", "FALSE"] * 20, "TRUE|FALSE"),
    "town": (["  Ayr ", "Ely  "] * 20, "  Ayr |Ely  "),
    "phone": (["+44 20 7946", "@ann", "-", "3/4"] * 10, r"\+44 20 7946|@ann|-|3/4"),
}
DATES = {
    "zoned": (
        [f"2024-05-{1 + n % 28:02}T09:{n:02}:00+02:00" for n in ROWS],
        r"2024-05-\d\dT\d\d:\d\d:00\+02:00",
    ),
    "west": (
        [f"{1 + n % 28} May 24 09:{n:02} -0500" for n in ROWS],
        r"\d\d? (Apr|May|Jun) 24 \d\d:\d\d -0500",
    ),
    "short": ([f"{15 + n % 12}-Mar-{72 + n % 25}" for n in ROWS], r"\d\d-[A-Z][a-z]{2}-[789]\d"),
    "day first": ([f"{10 + n % 19}/06/2024" for n in ROWS], r"\d\d/0[567]/2024"),
    "words": ([f"March {1 + n % 28}, 2024 3:05 PM" for n in ROWS], r"March \d+, 2024 0?3:05 PM"),
}


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("draw", ["", "--draw --seed 0"])
def test_impute_changes_only_missing_cells_and_in_their_columns_form(cli, model, draw):
    forms = FORMS | (DATES if model == "imputer" else {})
    given = pd.DataFrame({name: column for name, (column, _) in forms.items()})
    given["dropped"] = ["NA", "1,2", "", "1.50"] * 10
    for row, name in enumerate(forms):
        given.loc[row, name] = "NA" if name == "price" else ""
    given.to_csv("rows.csv", index=False)
    cli(f"train rows.csv -o m.dbn --drop dropped {MODELS[model]}")
    found = cells(cli(f"impute m.dbn rows.csv {draw}"))
    for row, (name, (_, form)) in enumerate(forms.items()):
        assert found[name][[row]].str.fullmatch(form).all(), found[name][row]
        found.loc[row, name] = given[name][row]
    pd.testing.assert_frame_equal(found, given)


def test_impute_writes_the_files_decimal_mark(cli):
    given = numbers().mask(np.eye(40, 2, dtype=bool))
    given.to_csv("rows.csv", index=False, sep=";", decimal=",", float_format="%.3f")
    cli(f"train rows.csv -o m.dbn {QUICK}")
    assert cells(cli("impute m.dbn rows.csv")).stack().str.fullmatch(r"-?\d,\d{3}").all()


def test_formats_with_types_get_numbers_where_no_digit_is_lost(cli):
    given = numbers().assign(id=FORMS["id"][0], zip=FORMS["zip"][0], long="9" * 25)
    given["tiny"] = given["b"] * 1.234567e-20
    given.loc[0, "a"] = None
    given.to_csv("rows.csv", index=False)
    cli(f"train rows.csv -o m.dbn {MODELS['imputer']}")
    cli("impute m.dbn rows.csv -o out.parquet")
    expected = given.assign(id=given["id"].map(int))[1:].to_dict("records")
    assert pq.read_table("out.parquet").to_pylist()[1:] == expected
    assert json.loads(cli("impute m.dbn rows.csv --json"))[1:] == expected


@pytest.mark.parametrize("model", MODELS)
def test_impute_keeps_the_types_of_parquet(cli, model):
    start = datetime.datetime(2024, 1, 1, tzinfo=datetime.UTC)
    columns = {
        "id": ([1234567890123456789 + 7000 * n for n in ROWS], pa.int64()),
        "count": (list(ROWS), pa.int8()),
        "real": ([n / 10 for n in ROWS], pa.float32()),
        "price": ([decimal.Decimal(n) / 4 for n in ROWS], pa.decimal128(6, 2)),
        "smokes": ([True, False] * 20, pa.bool_()),
        "town": (["Ayr", " Ely"] * 20, pa.string()),
        "at": ([start + datetime.timedelta(n % 4) for n in ROWS], pa.timestamp("ms", "Asia/Tokyo")),
        "day": ([datetime.date(2024, 1, 1 + n % 4) for n in ROWS], pa.date32()),
    }
    given = pa.table({name: pa.array([None, *c[1:]], kind) for name, (c, kind) in columns.items()})
    pq.write_table(given, "rows.parquet")
    cli(f"train rows.parquet -o m.dbn {MODELS[model]}")
    cli("impute m.dbn rows.parquet -o out.parquet")
    found = pq.read_table("out.parquet")
    assert found[1:].equals(given[1:])
    assert None not in found.drop_columns("id").to_pylist()[0].values()  # no imputer makes one up


def write_rows(suffix, rows):
    if suffix == "xlsx":
        book = openpyxl.Workbook()
        for row in [list(rows), *rows.astype(object).where(rows.notna(), None).to_numpy().tolist()]:
            book.active.append(row)
        book.save("new.xlsx")
    elif suffix == "parquet":
        rows.to_parquet("new.parquet")
    elif suffix == "npy":
        np.save("new.npy", rows.to_numpy())
    else:
        head = "".join(f"@attribute {name} real\n" for name in rows)
        body = rows.to_csv(index=False, header=False, na_rep="?")
        text = {
            "csv": rows.to_csv(index=False).replace('""', ""),
            "quoted": rows.to_csv(index=False, quoting=1),
            "arff": f"@relation r\n{head}@data\n{body}",
        }
        with open(f"new.{suffix}", "w") as file:
            file.write(text[suffix])


@pytest.mark.parametrize("names", [["a"], ["a", "b"]], ids=["one column", "two columns"])
@pytest.mark.parametrize("suffix", ["csv", "quoted", "xlsx", "parquet", "npy", "arff"])
def test_rows_of_empty_cells_keep_their_places(cli, names, suffix):
    rows = numbers()[names]
    rows.assign(y=rows["a"] * 2).to_csv("old.csv", index=False)
    cli(f"train old.csv --target y -o predictor.dbn {QUICK}")
    cli(f"train old.csv --drop y -o rbm.dbn {QUICK}")
    rows[:3].to_csv("full.csv", index=False)
    write_rows(suffix, rows.reindex([-1, 0, -1, -1, 1, 2]).reset_index(drop=True))
    for command in ("predict predictor.dbn", "transform rbm.dbn", "impute rbm.dbn"):
        expected = cells(cli(f"{command} full.csv")).to_numpy(float)
        cli(f"{command} new.{suffix} -o out.npy")
        found = np.load("out.npy")
        assert len(found) == 6
        np.testing.assert_allclose(found[[1, 4, 5]], expected, atol=1e-5)
    if suffix in ("csv", "xlsx"):
        ranked = cells(cli(f"outliers rbm.dbn new.{suffix}"))
        assert ranked[3:].to_numpy().tolist() == [["2", ""], ["4", ""], ["5", ""]]


def test_blank_lines_between_rows_are_no_rows_and_empty_rows_do_not_train(cli, tmp_path):
    text = numbers().to_csv(index=False)
    (tmp_path / "clean.csv").write_text(text)
    (tmp_path / "blank.csv").write_text(text.replace("\n", "\n\n"))
    (tmp_path / "empty.csv").write_text(text.replace("\n", "\n,\n"))
    results = []
    for name in ("clean", "blank", "empty"):
        cli(f"train {name}.csv -o m.dbn --layers 4 --epochs 2")
        results.append(cli("transform m.dbn blank.csv"))
    assert results == results[:1] * 3
    assert len(cells(results[0])) == 40


def test_a_copied_cell_that_a_spreadsheet_would_run_is_guarded(cli):
    notes = ["=1+1", "@SUM(A1)", "-2+cmd|x", "+1 (555) 010", "-5%"]
    numbers().assign(note=notes * 8).to_csv("rows.csv", index=False)
    cli(f"train rows.csv --drop note -o m.dbn {QUICK}")
    for command in ("impute m.dbn rows.csv", "transform m.dbn rows.csv --keep note"):
        found = cells(cli(command))["note"][:5].tolist()
        assert found == ["'=1+1", "'@SUM(A1)", "'-2+cmd|x", "+1 (555) 010", "-5%"]


def test_impute_keeps_the_cells_of_arff(cli, tmp_path):
    head = "@relation r\n@attribute a real\n@attribute b {1,02}\n@data\n"
    (tmp_path / "rows.arff").write_text(head + "?,?\n" + "1.50,1\n2.50,02\n" * 20)
    cli(f"train rows.arff -o m.dbn {QUICK}")
    _, filled, *others = cli("impute m.dbn rows.arff").splitlines()
    assert re.fullmatch(r"\d\.\d\d,(1|02)", filled)
    assert others == ["1.50,1", "2.50,02"] * 20


@pytest.mark.parametrize("column", ["price", "PRICE", "2", "-1"])
def test_a_kept_number_is_copied_as_it_was_spelled(cli, column):
    numbers().assign(price=FORMS["price"][0]).to_csv("rows.csv", index=False)
    cli(f"train rows.csv -o m.dbn {QUICK}")
    found = cells(cli(f"transform m.dbn rows.csv --keep {column}"))
    assert found["price"].tolist() == FORMS["price"][0]


@pytest.mark.parametrize("model", ["--target y", "--model imputer --set effort=0.1"])
@pytest.mark.parametrize("zones", [("", "+09:00"), ("+09:00", "")])
def test_times_with_a_zone_are_not_mixed_with_times_without(tmp_path, capsys, model, zones):
    for name, zone in zip(("old", "new"), zones, strict=True):
        rows = (f"2024-05-{1 + n % 28:02d}T{n % 24:02d}:30:00{zone},{n % 2}\n" for n in range(60))
        (tmp_path / f"{name}.csv").write_text("at,y\n" + "".join(rows))
    old, new, saved = (str(tmp_path / name) for name in ("old.csv", "new.csv", "model.dbn"))
    command = "predict" if "target" in model else "impute"
    assert run(["train", old, *model.split(), "-q", "-o", saved]) == run([command, saved, old]) == 0
    assert run([command, saved, new]) == 1
    assert "zone" in capsys.readouterr().err
