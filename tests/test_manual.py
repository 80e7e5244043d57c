"""The code in the docs and the examples runs, and what they point to exists."""

import re
import runpy
import shlex
import subprocess
import sys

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
    for path, test in re.findall(r"`((?:src|tests|bench|tools)/[\w/.-]+)(?:::(\w+))?`", text):
        assert (ROOT / path).exists() or path in generated, path
        assert not test or f"def {test}(" in (ROOT / path).read_text("utf-8"), test


def test_the_reference_is_current():
    made = runpy.run_path(str(ROOT / "tools" / "write_reference.py"))["reference"]()
    assert made == (ROOT / "docs" / "api.md").read_text("utf-8")


@pytest.mark.parametrize(
    "name", ["anomalies", "codes", "few_labels", "generate_digits", "imputation", "ising"]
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
