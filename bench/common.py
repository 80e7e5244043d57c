"""Timing, summarising and reporting, for all the benchmarks."""

import json
import os
import platform
import re
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import joblib
import numpy as np

import dbn
import dbncore
from dbn._backend.threads import available_threads

HERE = Path(__file__).parent
DOCS = HERE.parent / "docs"
CORES = available_threads()
PUBLISHING = "--publish" in sys.argv

Row = dict[str, Any]
remembered = joblib.Memory(HERE / "cache", verbose=0).cache  # delete that folder to start afresh

# The paper's network with modern fine-tuning, chosen on the last 10,000 training images of MNIST.
DBN_RECIPE: Row = {
    "hidden_layer_sizes": (500, 500, 1000),
    "pretrain": dbn.Pretraining(batch_size=100),
    "pretrain_epochs": 4,
    "n_epochs": 12,
    "batch_size": 200,
    "learning_rate": 0.003,
    "input_dropout": 0.2,
    "label_smoothing": 0.1,
}


def load_binarised_mnist() -> list[np.ndarray]:
    """Return what `load_mnist` does, with each pixel drawn once from its grey level."""
    (X, y, X_test, y_test), rng = dbn.datasets.load_mnist(), np.random.default_rng(0)
    X, X_test = (rng.random(part.shape, np.float32) * 255 < part for part in (X, X_test))
    return [X, y, X_test, y_test]


def load_density(name: str) -> list[np.ndarray]:
    """Return the training, validation and test rows of a binary table in DBN_DATA."""
    folder = Path(os.environ["DBN_DATA"], "density")
    paths = (next(folder.glob(f"{name}.{part}.data*")) for part in ("train", "valid", "test"))
    return [np.loadtxt(path, np.uint8, delimiter=",") for path in paths]


def each_remembered(function: Callable[..., Any], arguments: Iterable[Sequence[Any]]) -> list[Any]:
    """Make the calls that are not in the cache yet, one on each core."""
    return joblib.Parallel(-1, prefer="threads")(
        joblib.delayed(remembered(function))(*each) for each in arguments
    )


def machine() -> str:
    """Name the CPU and the SIMD path."""
    info = Path("/proc/cpuinfo")
    fields = dict(re.findall(r"^(.+?)\s*: (.*)$", info.read_text(), re.M)) if info.exists() else {}
    name = fields.get("model name", platform.machine())
    family = f" (family {fields['cpu family']})" if "cpu family" in fields else ""
    return f"{name}{family}, {CORES} core{'s' * (CORES > 1)}, {dbncore.PATH} path"


def seconds(work: Callable[[], Any]) -> float:
    """Time one call."""
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def interleave(trials: Mapping[Any, Callable[[], float]], rounds: int = 5) -> dict[Any, np.ndarray]:
    """Run the trials in turn, so that a slow spell of the machine falls on all of them."""
    results: dict[Any, list[float]] = {name: [] for name in trials}
    for _ in range(rounds):
        for name, trial in trials.items():
            time.sleep(0.05)  # lets the last contender's idle threads stop spinning
            results[name].append(trial())
    return {name: np.array(values) for name, values in results.items()}


def median(values: Any, digits: int = 1) -> str:
    """Word a median and the range."""
    middle, low, high = (f"{f(values):.{digits}f}" for f in (np.median, np.min, np.max))
    return f"{middle} ({low}-{high})"


def mean(values: Any, digits: int = 2) -> str:
    """Word a mean and the standard deviation."""
    return f"{np.mean(values):.{digits}f} ± {np.std(values, ddof=1):.{digits}f}"


def words(settings: Mapping[str, Any]) -> str:
    """Word settings for a table."""
    return ", ".join(f"{name}={value}" for name, value in settings.items())


def report(name: str, rows: Sequence[Row], raw: Any = None, timed: bool = True) -> None:
    """Print a table and save it as JSON. With --publish, put it in its place in the docs."""
    footnote = f"\n{machine()}.\n" * timed
    text = markdown(rows, list(dict.fromkeys(column for row in rows for column in row))) + footnote
    print(f"\n{name}\n{text}", flush=True)
    (HERE / "results").mkdir(exist_ok=True)
    record = {"machine": machine(), "table": rows, "raw": raw, "markdown": text}
    contents = json.dumps(record, indent=1, default=lambda value: np.asarray(value).tolist())
    (HERE / "results" / f"{name}.json").write_text(contents)
    if PUBLISHING:
        publish(name, rows, footnote)


def markdown(rows: Sequence[Row], columns: list[str]) -> str:
    """Word some columns as a table."""
    lines = [columns, ["---"] * len(columns), *([row.get(c, "") for c in columns] for row in rows)]
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)


def publish(name: str, rows: Sequence[Row], footnote: str) -> None:
    """Replace the marked table in the docs, in the columns that it has there."""
    for page in DOCS.glob("*.md"):
        text = page.read_text()
        if found := re.search(rf"<!-- {name} -->\n(\| (.*) \|\n(?s:.*?))<!-- end -->", text):
            table = markdown(rows, found[2].split(" | ")) + footnote
            page.write_text(text[: found.start(1)] + table + text[found.end(1) :])


def picture(name: str) -> Path:
    """Return where a chart goes."""
    return (DOCS / "pictures" if PUBLISHING else HERE / "results") / f"{name}.png"


def run_parts(*parts: Callable[[], None]) -> None:
    """Run the parts named on the command line, or all of them."""
    known = {part.__name__: part for part in parts}
    wanted = [word for word in sys.argv[1:] if word != "--publish"]
    if not set(wanted) <= known.keys():
        sys.exit(f"usage: {sys.argv[0]} [--publish] [{' | '.join(known)}] ...")
    for name in wanted or known:
        known[name]()


def best_setting(
    cost: Callable[[Row, float], float], start: Row, choices: Mapping[str, Any]
) -> Row:
    """Step each setting along its list of choices for as long as the cost falls.

    `cost` is also given the lowest cost so far, and may give up once it is past that.
    """
    best, lowest, tried = start, cost(start, np.inf), [start]
    while True:
        before = best
        for name, values in choices.items():
            for step in (1, -1):
                while 0 <= (place := values.index(best[name]) + step) < len(values):
                    if (candidate := best | {name: values[place]}) in tried:
                        break
                    tried.append(candidate)
                    if not (found := cost(candidate, lowest)) < lowest:
                        break
                    best, lowest = candidate, found
        if best is before:
            return best
