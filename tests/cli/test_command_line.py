import gzip
import io
import json
import re
import signal
import struct
import subprocess
import sys
import time
import tracemalloc
from os import environ
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness import ROOT, blobs, mixed_table, parameters, small
from sklearn import metrics
from sklearn.datasets import dump_svmlight_file, load_digits
from sklearn.neighbors import KNeighborsClassifier

import dbn
from dbn._cli.arguments import parse
from dbn._cli.main import run
from dbn._cli.train import estimator, resumed
from dbn._io.tables import delimited
from dbn._io.tables import file as table_file

pytestmark = pytest.mark.filterwarnings("default")


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    X, y = mixed_table()
    X.assign(id=[f"p{n}" for n in range(len(X))], risk=y).to_csv("rows.csv", index=False)

    def call(command, status=0):
        found = run(command.split())
        printed = capsys.readouterr()
        assert found == status, printed.err
        call.stderr = printed.err
        return json.loads(printed.out) if "--json" in command else printed.out

    return call


def table(text):
    return pd.read_csv(io.StringIO(text))


def test_demo(cli):
    errors = cli("demo --json --jobs 1")
    assert max(errors["test_error"], errors["test_error_without_pretraining"]) < 0.03
    *rows, picture = cli("demo --jobs 1").partition("draws:\n")[2].splitlines()
    shades = np.array([[" .:*#".index(shade) for shade in f"{row} "] for row in rows])
    drawn = 4 * shades.reshape(8, 10, 9)[:, :, :8].swapaxes(0, 1).reshape(10, 64)
    judge = KNeighborsClassifier().fit(*load_digits(return_X_y=True))
    assert judge.score(drawn, range(10)) >= 0.5  # by chance it would be 0.1
    assert Path(picture.removeprefix("picture: ")).read_bytes().startswith(b"\x89PNG")
    assert "SIMD path" in cli("info")


def test_the_demos_network_starts_from_pretrained_layers(cli, monkeypatch):
    fit, networks = dbn.DBNClassifier.fit, []

    def watched(model, X, y):
        losses = {}
        for record in fit(model, X, y).history_:
            assert not record.get("revived")
            losses.setdefault(record["stage"], []).append(record["loss"])
        networks.append(losses)
        return model

    monkeypatch.setattr(dbn.DBNClassifier, "fit", watched)
    cli("demo --json --jobs 1")
    pretrained, plain = networks
    assert list(pretrained) == ["pretrain layer 1", "pretrain layer 2", "fine-tune"]
    assert all(losses[-1] < 0.7 * losses[0] for losses in pretrained.values())
    assert list(plain) == ["fine-tune"]


def test_from_a_csv_to_predictions(cli):
    result = cli("train rows.csv --target RISK -o m.dbn --json --epochs 15")
    assert result["model"] == "classifier"
    assert result["held_out_accuracy"] > 0.85
    assert "Leaving out column 'id'" in cli.stderr
    assert "Training DBNClassifier" in cli.stderr
    rows = pd.read_csv("rows.csv")
    predicted = table(cli("predict m.dbn rows.csv --probabilities --keep id"))
    assert list(predicted.columns) == ["id", "risk", "P(high)", "P(low)", "P(mid)"]
    accuracy = (predicted["risk"] == rows["risk"]).mean()
    scores, probabilities = cli("evaluate m.dbn rows.csv --json"), predicted.iloc[:, 2:]
    assert scores["accuracy"] == accuracy > 0.9
    assert scores["log_loss"] == pytest.approx(metrics.log_loss(rows["risk"], probabilities))
    assert scores["auc"] == pytest.approx(
        metrics.roc_auc_score(rows["risk"], probabilities, multi_class="ovr")
    )
    assert scores["baseline_accuracy"] == 1 / 3
    assert scores["baseline_log_loss"] == pytest.approx(np.log(3))

    other = rows[rows.columns[-2::-1]].assign(town=rows["town"].str.upper())
    other.rename(columns=str.title).to_csv("other.csv", sep=";", decimal=",", index=False)
    assert [row["risk"] for row in cli("predict m.dbn other.csv --json")] == list(predicted["risk"])
    rows.assign(income=None).to_parquet("incomplete.parquet")
    cli("predict m.dbn incomplete.parquet -o out.parquet")
    assert (pd.read_parquet("out.parquet")["risk"] == rows["risk"]).mean() > 0.85
    cli("transform m.dbn rows.csv -o codes.npy")
    np.testing.assert_array_equal(
        np.load("codes.npy"), dbn.load("m.dbn").transform(rows.iloc[:, :4])
    )
    assert cli("info m.dbn --json")["classes"] == ["high", "low", "mid"]


def test_regression_with_some_targets_empty(cli):
    rows = pd.read_csv("rows.csv")
    rows.assign(length=rows["length"].mask(rows.index % 5 == 0)).to_csv("rows.csv", index=False)
    result = cli("train rows.csv --target length -o m.dbn --json --layers 20,10 --set dropout=0")
    assert (result["model"], result["training_rows"]) == ("regressor", 216)
    assert result["held_out_r2"] > 0.8
    assert dbn.load("m.dbn").dropout == 0
    scores = cli("evaluate m.dbn rows.csv --json")
    assert scores["rows"] == 240
    assert 1 - (scores["rmse"] / scores["baseline_rmse"]) ** 2 == pytest.approx(scores["r2"])


@pytest.mark.parametrize("kind", ["rbm --layers 12", "dbn --layers 12,6"])
def test_sampling_and_imputation(cli, kind):
    scores = cli(f"train rows.csv -o m.dbn --model {kind} --epochs 150 --json")
    assert scores["held_out_baseline_log_likelihood"] < scores["held_out_log_likelihood"] < 0
    first, second = (cli("sample m.dbn -n 7 --steps 20 --clamp Town=lyon") for _ in range(2))
    assert list(table(first)["town"]) == ["Lyon"] * 7
    assert first != second
    rows = pd.read_csv("rows.csv")
    rows.assign(risk=rows["risk"].mask(rows.index < 50)).to_csv("incomplete.csv", index=False)
    filled = table(cli("impute m.dbn incomplete.csv"))
    pd.testing.assert_frame_equal(filled[50:], rows[50:])
    assert (filled["risk"] == rows["risk"])[:50].mean() > 0.7


def test_arrays_and_idx(cli, digits):
    X, y = digits[0].astype("u1"), digits[1].astype("u1")
    np.savez("both.npz", X=X, y=y)
    np.save("X.npy", X)
    np.save("y.npy", y)
    np.save("joined.npy", np.column_stack([y, X]))
    with gzip.open("images-idx3-ubyte.gz", "wb") as file:
        file.write(struct.pack(">4I", 0x803, len(X), 8, 8) + X.tobytes())
    models = []
    for source in ["both.npz", "X.npy --labels y.npy", "joined.npy --target 0"]:
        cli(f"train {source} -o m.dbn --epochs 3")
        models.append(parameters(dbn.load("m.dbn")))
        assert cli("evaluate m.dbn images-idx3-ubyte.gz --labels y.npy --json")["accuracy"] > 0.85
        assert cli(f"evaluate m.dbn {source} --json")["accuracy"] > 0.85
    np.testing.assert_array_equal(models[1:], models[:-1])


def test_a_model_saved_from_python(cli):
    X, y = blobs()
    model = small(dbn.DBNRegressor).fit(X, X[:, :2])
    dbn.save(model, "m.dbn")
    np.savetxt("bare.csv", X, delimiter=",")
    np.testing.assert_allclose(table(cli("predict m.dbn bare.csv")), model.predict(X))
    model = small(dbn.DBNClassifier).fit(X, y)
    dbn.save(model, "m.dbn")
    np.savetxt("bare.csv", np.column_stack([y, X]), delimiter=",")
    assert cli("evaluate m.dbn bare.csv --target 0 --json")["accuracy"] == model.score(X, y)


@pytest.fixture
def rows(cli):
    """A table of numbers and truth values, whose classifier is saved as m.dbn."""
    X, y = blobs()
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "smokes": X[:, 2] > X[:, 2].mean()})
    model = small(dbn.DBNClassifier).fit(frame, y)
    dbn.save(model, "m.dbn")
    return frame.assign(expected=model.predict_proba(frame)[:, 0])


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setattr(delimited, "NARROW_BLOCK_BYTES", 30_000)
    monkeypatch.setattr(table_file, "STREAMED_CELLS", 1)


@pytest.mark.usefixtures("small_parts")
def test_parts_join_into_one_result_in_every_format(cli, rows, tmp_path):
    rows = rows.sample(3000, replace=True, random_state=0).reset_index(drop=True)
    rows.rename_axis("id").to_csv("long.csv")
    rows.rename_axis("id").to_parquet("long.parquet")
    np.save("long.npy", rows.to_numpy(float)[:, :3])
    readers = {"csv.gz": pd.read_csv, "parquet": pd.read_parquet, "npy": np.load}
    for source, suffix in zip(["csv --keep id", "parquet --keep id", "npy"], readers, strict=True):
        command = f"predict m.dbn long.{source} --probabilities"
        assert cli(f"{command} -o out.{suffix} --json")["rows"] == 3000
        for found in readers[suffix](f"out.{suffix}"), pd.DataFrame(cli(f"{command} --json")):
            found = np.array(found, float)
            np.testing.assert_allclose(found[:, 1 + ("id" in source)], rows["expected"], atol=1e-6)
            assert "id" not in source or (found[:, 0] == rows.index).all()
    with (tmp_path / "long.csv").open("a") as file:
        file.write("3000,oops,1,True,0\n")
    assert not cli("predict m.dbn long.csv", status=1)
    assert "line 3002 has 'oops' in column 'a'" in cli.stderr


@pytest.mark.usefixtures("small_parts")
def test_memory_does_not_grow_with_the_rows(cli, rows, tmp_path):
    header, body = rows.head(100).to_csv(index=False).split("\n", 1)
    peaks = []
    for repeats in (25, 250):
        (tmp_path / "long.csv").write_text(f"{header}\n{body * repeats}")
        tracemalloc.start()
        cli("predict m.dbn long.csv -o out.parquet")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0]


def test_kept_identifiers_are_exact(cli, rows):
    rows.head(2).set_axis(pd.Index(["ann", "=1"], name="patient")).to_parquet("named.parquet")
    assert list(table(cli("predict m.dbn named.parquet --keep patient"))["patient"]) == [
        "ann",
        "'=1",
    ]
    ids = pa.array([1234567890123456789, None])
    pq.write_table(pa.table(rows.head(2)).append_column("id", ids), "long.parquet")
    assert "\n1234567890123456789," in cli("predict m.dbn long.parquet --keep id")
    assert cli("predict m.dbn long.parquet --keep id --json")[0]["id"] == ids[0].as_py()
    cli("predict m.dbn long.parquet --keep id -o out.npy")
    assert np.load("out.npy")[0, 0] == str(ids[0])
    cli("predict m.dbn long.parquet --keep id -o out.parquet")
    assert pq.read_table("out.parquet")["id"].to_pylist() == ids.to_pylist()


def test_later_dates_and_new_categories_are_predicted(cli):
    days = pd.date_range("2024-01-10", periods=6).repeat(20)
    rows = pd.DataFrame({"day": days, "town": ["Ayr", "Ely"] * 60, "y": days.day + 0.5})
    rows.to_csv("old.csv", index=False, date_format="%d/%m/%Y")
    cli("train old.csv --target y -o m.dbn --layers 8 --epochs 5 --holdout 0")
    assert cli("info m.dbn --json")["read_as"]["day"] == "time"
    new = pd.DataFrame(
        {"day": pd.to_datetime(["2024-01-11", "2024-02-01"]), "town": ["Rye", "Ayr"]}
    )
    new.to_csv("new.csv", index=False, date_format="%d/%m/%Y")
    predicted = table(cli("predict m.dbn new.csv"))["y"]  # day first, as the training file proved
    np.testing.assert_allclose(predicted, dbn.load("m.dbn").predict(new))
    assert "note: line 2 has 'Rye' in column 'town'" in cli.stderr
    cli("train old.csv -o m.dbn --layers 2 --epochs 1 --holdout 0")
    assert "'day' holds dates, which this model reads as categories" in cli.stderr


def test_quantiles_are_named_and_scored(cli):
    flags = "--layers 4 --epochs 2 --holdout 0 --set loss=quantile --set quantile=[0.1,0.9]"
    cli(f"train rows.csv --target length -o m.dbn {flags}")
    truth, found = pd.read_csv("rows.csv")["length"], table(cli("predict m.dbn rows.csv"))
    losses = [metrics.mean_pinball_loss(truth, found[f"length {q}"], alpha=q) for q in (0.1, 0.9)]
    assert cli("evaluate m.dbn rows.csv --json")["pinball_loss"] == pytest.approx(np.mean(losses))


def test_a_synthesizer_writes_rows_like_the_files(cli):
    rows = pd.read_csv("rows.csv").assign(day=pd.date_range("2024-01-01", periods=300))
    rows.assign(smokes=rows["smokes"].astype("Int64").mask(rows.index % 3 == 0)).to_csv(
        "rows.csv", index=False
    )
    cli("train rows.csv --model synthesizer -o m.dbn --set effort=0.05")
    drawn = pd.read_csv(io.StringIO(cli("sample m.dbn -n 99 --clamp town=lyon")), dtype=str)
    assert list(drawn) == list(rows.drop(columns="id"))
    assert set(drawn["smokes"].fillna("missing")) == {"0", "1", "missing"}
    assert set(drawn["town"]) == {"Lyon"}
    assert drawn["day"].str.fullmatch(r"2024-\d\d-\d\d").all()
    assert cli("sample m.dbn -n 1 --clamp day=2024-02-03").endswith(",2024-02-03\n")
    read_as = cli("info m.dbn --json")["read_as"]
    assert [read_as[name] for name in ("length", "town", "day")] == [
        "number",
        "3 categories",
        "time",
    ]
    cli("predict m.dbn rows.csv", status=1)
    assert "predict cannot use the RBMSynthesizer" in cli.stderr


def test_an_imputer_fills_missing_values(cli):
    rows = pd.read_csv("rows.csv")
    rows.assign(risk=rows["risk"].mask(rows.index < 50)).to_csv("incomplete.csv", index=False)
    cli("train incomplete.csv --model imputer -o m.dbn --set effort=0.3")
    for flags in ("", "--draw --seed 0"):
        filled = table(cli(f"impute m.dbn incomplete.csv {flags}"))
        pd.testing.assert_frame_equal(filled[50:], rows[50:])
        assert (filled["risk"] == rows["risk"])[:50].mean() > 0.7


def test_an_imputer_leaves_the_missing_values_of_an_identifier(cli):
    rows = pd.read_csv("rows.csv").assign(user=lambda X: "u" + (X.index // 4).astype(str))
    rows.loc[3, "user"] = None
    rows.to_csv("incomplete.csv", index=False)
    cli("train incomplete.csv --model imputer -o m.dbn --set effort=0.05")
    pd.testing.assert_frame_equal(table(cli("impute m.dbn incomplete.csv")), rows)


def test_outliers_come_first(cli):
    rows = pd.read_csv("rows.csv")
    rows.loc[7, "length"] = 5000
    rows.head(40).to_csv("odd.csv", index=False)
    cli("train rows.csv --model detector -o m.dbn --set effort=0.05")
    assert cli("info m.dbn --json")["outliers_score_below"] < 0
    for model in ("m.dbn", ""):
        ranked = table(cli(f"outliers {model} odd.csv --keep id"))
        assert list(ranked.iloc[0].drop("score")) == ["p7", 9, True, "length"]
        assert len(ranked) == 40
        assert ranked["score"].is_monotonic_increasing
    rows.head(40).to_csv("bare.csv", index=False, header=False)
    assert [
        row["line"] for row in cli("outliers m.dbn bare.csv --no-header --drop 4 -n 1 --json")
    ] == [8]


def test_from_an_alignment_to_new_sequences(cli, tmp_path):
    family = ["MKELWHAY"] * 90 + [
        f"{a}R-IF{b}CD" for a, b in zip("ACDEFGHIKL", "MNPQRSTVWY", strict=True)
    ]
    (tmp_path / "a.fasta").write_text("".join(f">s{n}\n{row}\n" for n, row in enumerate(family)))
    cli("train a.fasta -o m.dbn --layers 4 --epochs 600 --holdout 0")
    assert "100 sequences count as 11" in cli.stderr
    cli("sample m.dbn -n 100 --steps 20 --seed 0 -o new.fasta.gz")
    drawn = dbn.datasets.read_alignment("new.fasta.gz")
    assert drawn.shape == (100, 8)
    assert (drawn[1] == "R").mean() > 0.5  # and not the one in ten of the file
    (tmp_path / "b.fasta").write_text(">common\nAR-IFMCD\n>unseen\nWWWWWWWW\n")
    assert list(table(cli("outliers m.dbn b.fasta --keep name"))["name"]) == ["unseen", "common"]


def test_export(cli, rows):
    import onnxruntime

    assert cli("export m.dbn -o m.onnx --json")["columns"] == ["a", "b", "smokes"]
    inputs = {"X": rows.to_numpy(np.float32)[:, :3]}
    (probabilities,) = onnxruntime.InferenceSession("m.onnx").run(["probabilities"], inputs)
    np.testing.assert_allclose(probabilities[:, 0], rows["expected"], atol=1e-4)


def test_libsvm_files_may_lack_columns(cli, tmp_path):
    X = np.random.default_rng(0).integers(2, size=(80, 4))
    dump_svmlight_file(X, X[:, 0], "rows.svm", zero_based=False)
    cli("train rows.svm -o named.dbn --epochs 2 --layers 4")
    dbn.save(small(dbn.DBNClassifier).fit(X, X[:, 0]), "bare.dbn")
    (tmp_path / "new.svm").write_text("0 2:1\n")
    for name, row in (
        ("named", pd.DataFrame([[0, 1, 0, 0]], columns=list("1234"))),
        ("bare", [[0, 1, 0, 0]]),
    ):
        found = table(cli(f"predict {name}.dbn new.svm --probabilities --no-zero-based"))
        np.testing.assert_allclose(found.iloc[:, 1:], dbn.load(f"{name}.dbn").predict_proba(row))
    cli("predict bare.dbn new.svm", status=1)
    assert "--zero-based or --no-zero-based" in cli.stderr


@pytest.mark.usefixtures("real_data")
def test_headerless_real_data(cli):
    path = f"{environ['DBN_DATA']}/abalone/abalone.data"
    assert cli(f"train {path} --no-header --target -1 -o m --epochs 9 --json")["held_out_r2"] > 0.45
    assert len(table(cli(f"predict m {path}"))) == 4177


def test_mistakes_get_one_line(cli, tmp_path):
    cli("train rows.csv --target risk -o m.dbn --epochs 1 --set missing=error")
    before, text = (tmp_path / "m.dbn").read_bytes(), (tmp_path / "rows.csv").read_text("utf-8")
    (tmp_path / "new.csv").write_text(text.replace("Lyon", "Oslo"), "utf-8")
    (tmp_path / "short.csv").write_text(text.replace("income", "pay"), "utf-8")
    (tmp_path / "ragged.csv").write_text(text + "1,2\n", "utf-8")
    mistakes = {
        "train absent.csv -o m.dbn": "No such file or directory: 'absent.csv'",
        "train ragged.csv -o m.dbn": "line 302 has 2 cells",
        "train rows.csv --target age -o m.dbn": "no column 'age'",
        "train rows.csv --target risk --model regressor -o m.dbn": "'low' in column 'risk'",
        "train rows.csv -o absent/m.dbn": "folder absent does not exist",
        "train rows.csv -o rows.csv": "also an input",
        "train rows.csv --drop id -o m.dbn --set speed=9": "no such argument",
        "train rows.csv --drop id -o m.dbn --epochs -1": "n_epochs",
        "predict m.dbn new.csv": "line 3 has 'Oslo' in column 'town'",
        "predict m.dbn short.csv": "no column 'income'",
        "predict rows.csv m.dbn": "not a model file",
        "predict m.dbn rows.csv -o out.xlsx": "not supported",
        "predict m.dbn rows.csv -o out.fasta": "FASTA is for",
        "train absent.csv -o m.dbn --holdout 2": "--holdout",
        "train rows.csv --model detector -o m.dbn --epochs 3": "takes no --epochs",
        "outliers m.dbn rows.csv": "--model detector",
        "export m.dbn -o m.dbn": "also an input",
        "sample m.dbn": "without --target",
    }
    for command, cause in mistakes.items():
        assert not cli(command + " -q", status=1)
        (line,) = cli.stderr.splitlines()
        assert cause in line
    assert (tmp_path / "m.dbn").read_bytes() == before


def test_a_released_checkpoint_is_taken_despite_newer_defaults():
    saved = ROOT / "tests/io/saved/version1/bits-unfinished.dbn"
    command = ["train", "rows.csv", "-o", "m.dbn", "--resume", "--checkpoint", str(saved)]
    same, other = (parse([*command, "--layers", size]) for size in "67")
    assert resumed(estimator(same, "classifier"), same).hidden_layer_sizes == (6,)
    with pytest.raises(ValueError, match="other settings"):
        resumed(estimator(other, "classifier"), other)


def test_a_run_killed_and_resumed_ends_bit_identical(cli, tmp_path):
    command = "train rows.csv --target risk --epochs 200 --layers 16 -q --jobs 1"
    saving = f"{command} -o resumed --checkpoint saved --resume"
    with subprocess.Popen([sys.executable, "-m", "dbn", *saving.split()]) as process:
        while not (tmp_path / "saved").exists() and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    assert not cli("info saved --json")["finished"]
    cli(saving + " --seed 1", status=1)
    cli(saving)
    cli(f"{command} -o whole")
    np.testing.assert_array_equal(parameters(dbn.load("resumed")), parameters(dbn.load("whole")))


def test_a_new_file_has_the_decimal_mark_of_the_training_file(cli, tmp_path):
    rows = pd.read_csv("rows.csv")[["length", "income", "risk"]]
    rows.to_csv("old.csv", index=False, sep=";", decimal=",")
    cli("train old.csv --target risk -o m.dbn --layers 4 --epochs 2 --holdout 0")
    (tmp_path / "unclear.csv").write_text("length;income\n1,250;2.500\n")
    (tmp_path / "clear.csv").write_text("length,income\n1.250,2500\n")
    unclear, clear = (cli(f"transform m.dbn {name}.csv") for name in ("unclear", "clear"))
    assert unclear == clear


def test_amounts_are_filled_in_as_amounts(cli):
    rows = pd.read_csv("rows.csv")[["length", "risk"]]
    rows["price"] = (1000 + rows.index * 7.5).map("${:,.2f}".format).where(rows.index > 0)
    rows["rate"] = (rows.index / 300).map("{:.1%}".format).where(rows.index > 0)
    rows.to_csv("rows.csv", index=False)
    cli("train rows.csv -o m.dbn --layers 4 --epochs 2 --holdout 0")
    filled = table(cli("impute m.dbn rows.csv"))
    assert re.fullmatch(
        r"\$[123],\d{3}\.\d\d \d\d\.\d%", f"{filled['price'][0]} {filled['rate'][0]}"
    )


def test_the_baseline_is_fitted_to_the_training_rows(cli, tmp_path):
    (tmp_path / "old.csv").write_text("a,b\n" + "x,1\n" * 90 + "y,0\n" * 10)
    (tmp_path / "new.csv").write_text("a,b\ny,0\n")
    cli("train old.csv -o m.dbn --layers 2 --epochs 2 --holdout 0")
    found = cli("evaluate m.dbn new.csv --json")["baseline_log_likelihood"]
    assert found == pytest.approx(2 * np.log(0.1), abs=0.1)


def test_an_alignment_is_read_in_the_models_alphabet(cli, tmp_path, rng):
    text = "".join(f">s\n{''.join(row)}\n" for row in rng.choice(list("ACGU"), (40, 12)))
    (tmp_path / "rna.fasta").write_text(text)
    (tmp_path / "dna.fasta").write_text(text.replace("U", "T") + ">unknown\nACGTNNACGTAC\n")
    cli("train rna.fasta -o m.dbn --layers 2 --epochs 2 --holdout 0")
    assert cli("transform m.dbn dna.fasta").startswith(cli("transform m.dbn rna.fasta"))
    ranked = table(cli("outliers m.dbn dna.fasta --keep name")).set_index("name")["score"]
    assert ranked.index[ranked.isna()].tolist() == ["unknown"]


def test_json_keeps_every_digit(cli):
    rows = pd.read_csv("rows.csv")[["length"]].assign(y=lambda X: X["length"] * 1.234567e-19)
    rows.to_csv("rows.csv", index=False)
    cli("train rows.csv --target y -o m.dbn --layers 4 --epochs 2 --holdout 0")
    found = [row["y"] for row in cli("predict m.dbn rows.csv --json")]
    assert found == dbn.load("m.dbn").predict(rows[["length"]]).tolist()


def test_a_pipe_is_read_like_a_file(cli, rows):
    rows.to_csv("rows.csv", index=False)
    command = [sys.executable, "-m", "dbn", "predict", "m.dbn", "/dev/stdin"]
    found = subprocess.check_output(command, input=rows.to_csv(index=False), text=True)
    assert found == cli("predict m.dbn rows.csv")


def test_labels_are_one_column(cli):
    rows = pd.read_csv("rows.csv")
    rows[["id", "risk"]].to_csv("y.csv", index=False)
    cli("train rows.csv --labels y.csv -o m.dbn", status=1)
    assert "300 rows of 2 values" in cli.stderr


def test_truth_values_as_classes_and_durations_as_columns(cli):
    rows = pd.read_csv("rows.csv")[["length"]].assign(long=lambda X: X["length"] > X["length"][0])
    rows["wait"] = pd.Series(pd.to_timedelta(rows.index % 3, "h")).where(rows.index > 0)
    rows.to_parquet("rows.parquet")
    scores = cli("train rows.parquet --target long -o m.dbn --layers 4 --epochs 2 --json")
    assert 0 < scores["held_out_baseline_log_loss"] < 1
    for model in ("--layers 4 --epochs 2", "--model imputer --set effort=0.02"):
        cli(f"train rows.parquet -o m.dbn {model}")
        cli("impute m.dbn rows.parquet -o filled.parquet")
        assert pd.Timedelta(0) <= pd.read_parquet("filled.parquet")["wait"][0] <= pd.Timedelta("2h")


@pytest.mark.usefixtures("small_parts")
def test_a_stream_goes_on_where_its_rows_turn_irregular(cli, rows, tmp_path):
    rows = rows.sample(3000, replace=True, random_state=0).assign(note="x").reset_index(drop=True)
    rows.to_csv("plain.csv", index=False)
    rows.loc[2000, "note"] = "two\nlines"
    rows.to_csv("broken.csv", index=False)
    assert cli("transform m.dbn broken.csv") == cli("transform m.dbn plain.csv")


def test_a_deep_boltzmann_machine_is_trained_and_used(cli):
    trained = cli("train rows.csv --model dbm --layers 8,4 --epochs 20 --drop id -o m.dbn --json")
    assert trained["held_out_log_likelihood"] > trained["held_out_baseline_log_likelihood"]
    assert table(cli("sample m.dbn -n 3 --steps 10")).shape == (3, 5)
    assert table(cli("transform m.dbn rows.csv")).shape[1] == 4


def test_a_conditional_rbm_is_trained_on_the_columns_that_are_not_its_context(cli):
    flags = "--layers 4 --epochs 30 --drop id -o m.dbn --json"
    trained = cli(f"train rows.csv --model conditional --context town --context length {flags}")
    model, rows = dbn.load("m.dbn"), pd.read_csv("rows.csv")
    X, context = rows[model.feature_names_in_], rows[["length", "town"]]
    assert X.shape[1] == 3
    assert model.score(X, context) == pytest.approx(trained["held_out_log_likelihood"], abs=1)
    assert model.score(X, context) > model.score(X, context.sample(frac=1, random_state=0))
    assert cli("info m.dbn --json")["finished"]
