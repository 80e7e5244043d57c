import gzip
import io
import json
import signal
import struct
import subprocess
import sys
import time
from os import environ

import numpy as np
import pandas as pd
import pytest
from harness import blobs, mixed_table, parameters, small

import dbn
from dbn._cli.main import run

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
    assert cli("demo --json")["test_error"] < 0.03
    assert "SIMD path" in cli("info")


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
    assert cli("evaluate m.dbn rows.csv --json")["accuracy"] == accuracy > 0.9

    other = rows[rows.columns[-2::-1]].assign(town=rows["town"].str.upper())
    other.rename(columns=str.title).to_csv("other.csv", sep=";", decimal=",", index=False)
    assert [row["risk"] for row in cli("predict m.dbn other.csv --json")] == list(predicted["risk"])
    rows.assign(income=None).to_parquet("gaps.parquet")
    cli("predict m.dbn gaps.parquet -o out.parquet")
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
    assert cli("evaluate m.dbn rows.csv --json")["rows"] == 240


@pytest.mark.parametrize("kind", ["rbm --layers 12", "dbn --layers 16,8"])
def test_sampling_and_imputation(cli, kind):
    assert cli(f"train rows.csv -o m.dbn --model {kind} --json")["held_out_log_likelihood"] < 0
    draws = table(cli("sample m.dbn -n 7 --steps 20 --clamp Town=lyon"))
    assert list(draws["town"]) == ["Lyon"] * 7
    assert cli("sample m.dbn --steps 5") != cli("sample m.dbn --steps 5")
    rows = pd.read_csv("rows.csv")
    rows.assign(risk=rows["risk"].mask(rows.index < 50)).to_csv("gaps.csv", index=False)
    filled = table(cli("impute m.dbn gaps.csv"))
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


@pytest.mark.usefixtures("real_data")
def test_headerless_real_data(cli):
    path = f"{environ['DBN_DATA']}/abalone/abalone.data"
    assert cli(f"train {path} --no-header --target -1 -o m --epochs 9 --json")["held_out_r2"] > 0.45
    assert len(table(cli(f"predict m {path}"))) == 4177


def test_mistakes_get_one_line(cli, tmp_path):
    cli("train rows.csv --target risk -o m.dbn --epochs 1")
    before, text = (tmp_path / "m.dbn").read_bytes(), (tmp_path / "rows.csv").read_text("utf-8")
    (tmp_path / "new.csv").write_text(text.replace("Lyon", "Oslo"), "utf-8")
    (tmp_path / "short.csv").write_text(text.replace("income", "pay"), "utf-8")
    (tmp_path / "ragged.csv").write_text(text + "1,2\n", "utf-8")
    mistakes = {
        "train absent.csv -o m.dbn": "no file at absent.csv",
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
        "sample m.dbn": "without --target",
    }
    for command, cause in mistakes.items():
        assert not cli(command + " -q", status=1)
        (line,) = cli.stderr.splitlines()
        assert cause in line
    assert (tmp_path / "m.dbn").read_bytes() == before


def test_a_run_killed_and_resumed_ends_bit_identical(cli, tmp_path):
    command = "train rows.csv --target risk --epochs 400 --layers 16 -q --jobs 1"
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
