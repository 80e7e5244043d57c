"""What earlier releases saved, and the names that they offered, keep working.

Each model in saved/versionN is named after its table, and its outputs on that table lie beside it.
"""

import inspect
import json
import pickle
from functools import reduce
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dbn
from dbn._cli.main import run

SAVED = Path(__file__).with_name("saved")
FILES = sorted(file for file in SAVED.glob("*/*") if file.suffix in (".dbn", ".pickle"))
SURFACE = json.loads((SAVED / "version1" / "surface.json").read_text())


def table_for(file):
    rng, kind = np.random.default_rng(0), file.stem.split("-")[0]
    bits = rng.random((120, 12)) < rng.random((120, 1))
    table = pd.DataFrame({"size": rng.lognormal(size=120), "age": rng.normal(40, 9, 120)})
    table["town"] = rng.choice(list("abc"), 120)
    if kind == "bits":
        return bits.astype(float), np.where(bits.sum(axis=1) > 6, "high", "low")
    labels = np.where(table["age"] > 40, "high", "low")
    if kind == "gappy":
        table.loc[bits[:, 0] & bits[:, 1], "age"] = np.nan
    return table, labels


@pytest.mark.parametrize("file", FILES, ids=lambda file: f"{file.parent.name}/{file.name}")
def test_a_saved_model_answers_as_it_did_and_trains_on(file, tmp_path):
    model = dbn.load(file) if file.suffix == ".dbn" else pickle.loads(file.read_bytes())
    dbn.save(model, tmp_path / "again")
    (X, y), answers = table_for(file), np.load(file.with_suffix(".npz"))
    for copy in (model, dbn.load(tmp_path / "again")):
        for method, expected in answers.items():
            found = getattr(copy, method)(X)
            if file.stem == "table-rbm" and method == "score_samples":
                # They were recorded as the units' own density, with no reflection at zero.
                found = -copy.free_energy(X) - copy.log_partition().value
            np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-4)
    y = 10.0 * (y == "high") if isinstance(model, dbn.DBNRegressor) else y
    before = model.transform(X)
    (model.resume if "unfinished" in file.stem else model.partial_fit)(X, y)
    assert 0 < np.abs(model.transform(X) - before).max() < np.inf


@pytest.mark.parametrize("name", SURFACE["signatures"])
def test_a_public_name_keeps_its_arguments(name):
    today = inspect.signature(reduce(getattr, name.split("."), dbn)).parameters
    in_order = [key for key, p in today.items() if p.kind is p.POSITIONAL_OR_KEYWORD]
    positional, keywords = SURFACE["signatures"][name]
    assert in_order[: len(positional)] == positional
    assert today.keys() >= set(keywords)


@pytest.mark.parametrize("command", SURFACE["flags"])
def test_a_command_keeps_its_flags(command, capsys):
    with pytest.raises(SystemExit):
        run([command, "--help"])
    shown = capsys.readouterr().out
    assert all(flag in shown for flag in SURFACE["flags"][command])
