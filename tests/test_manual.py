"""The code in the docs and the examples runs, and what they point to exists."""

import gzip
import json
import re
import runpy
import shlex
import subprocess
import sys

import numpy as np
import pytest
from harness import ROOT, mixed_table, succeeds
from matplotlib import pyplot

from dbn._cli.main import run

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_python_in_the_docs_runs(page, tmp_path):
    succeeds("\n".join(blocks(page, "python")), cwd=tmp_path)


def test_commands_in_the_docs_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = mixed_table()
    X.assign(risk=y).to_csv("patients.csv", index=False)
    commands = "".join(blocks(ROOT / "docs" / "command-line.md", "sh")).splitlines()
    assert len(commands) > 5
    for command in commands:
        assert run(shlex.split(command, comments=True)[1:]) == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_paths_lead_somewhere(page):
    text, generated = page.read_text("utf-8"), ("bench/results", "bench/cache")
    for link in re.findall(r"\]\(([^):#]+)[#)]", text):
        assert (page.parent / link).exists(), link
    for path in re.findall(r"`((?:src|tests|bench|tools)/[\w/.-]+)`", text):
        assert (ROOT / path).exists() or path in generated, path
    folder = {"results": "bench", "speed": "bench", "examples": "examples"}.get(page.stem)
    for script in re.findall(r"`(\w+\.py)\b", text) if folder else ():
        assert (ROOT / folder / script).exists(), script


def test_each_method_has_its_source_and_its_test():
    text = (ROOT / "docs" / "methods.md").read_text("utf-8")
    rows = re.findall(r"\| `([\w/.]+)` \| `([\w/]+\.py)` \|$", text, re.M)
    assert len(rows) > 10
    for source, test in rows:
        assert (ROOT / "src" / "dbncore" / source).exists()
        assert (ROOT / "tests" / test).exists()


def test_the_reference_is_current():
    made = runpy.run_path(str(ROOT / "tools" / "write_reference.py"))["reference"]()
    assert made == (ROOT / "docs" / "api.md").read_text("utf-8")


@pytest.mark.parametrize(
    "name",
    [
        "anomalies",
        "codes",
        "deep_boltzmann",
        "few_labels",
        "generate_digits",
        "imputation",
        "ising",
    ],
)
def test_examples_draw_their_pictures(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [name, "--small"])
    runpy.run_path(str(ROOT / "examples" / f"{name}.py"))
    assert pyplot.imread(f"{name}.png").std() > 0
    pyplot.close("all")


def test_the_protein_example_runs_on_a_small_family(tmp_path, monkeypatch, rng):
    monkeypatch.chdir(tmp_path)
    sequences = ("".join(row) for row in rng.choice(list("ACDEFW-"), (60, 12)))
    (tmp_path / "family.fasta").write_text("".join(f">s\n{each}\n" for each in sequences))
    monkeypatch.setattr(sys, "argv", ["example", "family.fasta", "--small"])
    runpy.run_path(str(ROOT / "examples" / "protein_family.py"))
    assert pyplot.imread("protein_family.png").std() > 0
    pyplot.close("all")


def test_the_search_example_runs_on_worker_processes():
    command = [sys.executable, ROOT / "examples" / "search_on_dask.py"]
    assert "(64, 64)" in subprocess.check_output(command, text=True, timeout=200)


def example(name, monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", [name, *arguments])
    return runpy.run_path(str(ROOT / "examples" / f"{name}.py"))


def test_another_librarys_optimiser_trains_an_rbm(monkeypatch):
    found = example("own_optimizer", monkeypatch)
    assert found["rbm"].score(found["X_test"]) > -22  # independent pixels have about -25


def test_variational_monte_carlo_finds_the_ground_state(monkeypatch):
    found = example("ground_state", monkeypatch)
    assert found["exact"] == pytest.approx(-2 / np.sin(np.pi / 24))
    assert found["energy"] == pytest.approx(found["exact"], rel=1e-3)


def test_a_dimod_sampler_trains_the_couplings_of_a_chain(monkeypatch):
    np.testing.assert_allclose(example("dimod_sampler", monkeypatch)["couplings"], 0.87, atol=0.1)


def test_the_chorales_example_runs_on_a_few_scales(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pieces = [[[note, note + 4] for note in range(start, start + 20)] for start in range(43, 70)]
    contents = json.dumps({"train": pieces, "test": pieces[:1]}).encode()
    (tmp_path / "scales.gz").write_bytes(gzip.compress(contents))
    assert example("chorales", monkeypatch, "scales.gz", "--small")["roll"].shape == (64, 54)
    pyplot.close("all")
