"""Whatever a statistic is given, it answers or refuses. Sanitizers run this for memory faults."""

import ast
import contextlib
import copy
import warnings

import numpy as np
import pandas as pd
import pytest
from harness import ROOT

import dbn
from dbncore import statistics

STUB = ast.parse((ROOT / "src" / "dbncore" / "statistics.pyi").read_text("utf-8"))
DECLARED = {node.name: node for node in STUB.body if isinstance(node, ast.FunctionDef)}
ODD = [np.nan, np.inf, -np.inf, -1, 0, 1, 2, 0.5, 777, 1e300]


def use_everything():
    rng = np.random.default_rng(0)
    start = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(10**8, size=240), "s")
    a, b = rng.lognormal(size=(2, 240)).round(2) + 0.01
    city = rng.zipf(1.3, 240) % 40
    X = pd.DataFrame({"start": start, "a": a, "b": b, "sum": (a + b).round(2), "code": city})
    X["end"] = start + pd.to_timedelta(rng.integers(1, 10**5, size=240), "s")
    X["city"], X["state"] = [f"c{n}" for n in city], [f"s{n % 5}" for n in city]
    X["double"] = 1.8 * a + 32
    holes, quick = X.mask(rng.random(X.shape) < 0.1), {"random_state": 0, "n_jobs": 1}
    dbn.RBMSynthesizer(effort=0.01, **quick).fit(X).sample(9, clamp={"state": "s1", "double": 34})
    imputer = dbn.RBMImputer(effort=0.01, **quick).fit(holes)
    imputer.transform(holes[:20].assign(a=50))
    imputer.sample(holes[:20], 1)
    dbn.RBMOutlierDetector(effort=0.01, **quick).fit(holes)
    quick["n_epochs"] = 2
    dbn.DBNRegressor(loss="quantile", quantile=[0.2, 0.8], **quick).fit(holes, a).predict(holes)
    dbn.DBNRegressor(4, visible="sparse", **quick).fit(X[["a", "b"]], a)
    classifier = dbn.DBNClassifier(8, propagation=True, continuation="curriculum", **quick)
    classifier.fit(X[:60], city[:60] % 3, X_unlabeled=X)
    pixels, labels = dbn.datasets.make_rectangles(40, random_state=0)
    dbn.DBNClassifier(8, consistency=True, early_stopping=True, **quick).fit(
        pixels[:, 300:420], labels
    )
    numbers = X[["a", "b", "sum", "code"]]
    rbm = dbn.RBM(4, **quick).fit(numbers)
    rbm.impute(holes[numbers.columns][:20], "sample")
    rbm.diagnose(numbers)
    rbm.score_samples(numbers)
    rbm.couplings()
    bits = dbn.RBM(3, **quick).fit(rng.integers(2, size=(30, 4)))
    bits.effective_couplings(2), bits.effective_couplings(3)
    dbn.RBM(4, **quick).fit(rng.choice([0, 1, 4, 7, 9], (40, 10)))
    dbn.RBM(4, **quick).fit(np.column_stack([a, np.eye(4)[city % 4]]))
    statistics.centring_change(np.full(20, 0.05), rng.normal(size=(20, 2)))
    statistics.on_sphere(rng.normal(size=(20, 3)))
    statistics.tilt(np.full((4, 3), 1 / 3), np.arange(3), np.full(4, 0.7))


@pytest.fixture(scope="module")
def calls():
    found = {name: [] for name in DECLARED}

    def spy(name, function):
        def call(*arguments):
            found[name].append(copy.deepcopy(arguments))
            return function(*arguments)

        return call

    with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings(action="ignore"):
        for name in DECLARED:
            patch.setattr(statistics, name, spy(name, getattr(statistics, name)))
        use_everything()
    return found


def damaged(value, rng):
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict | list | tuple) and len(value) and rng.random() < 0.9:
        value = dict(value) if isinstance(value, dict) else list(value)
        key = list(value if isinstance(value, dict) else range(len(value)))[
            rng.integers(len(value))
        ]
        value[key] = damaged(value[key], rng)
        return value
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf" and rng.random() < 0.9:
        changed = np.where(rng.random(value.shape) < rng.choice([0.02, 1]), rng.choice(ODD), value)
        cuts = value[:0], value[:1], value[1:], value[::-1], value.T, value[..., 1:], value[..., :0]
        return cuts[rng.integers(len(cuts))] if rng.random() < 0.4 else changed
    return [*ODD, None, [], {}, "text"][rng.integers(len(ODD) + 4)]


def shortened(value, n_rows, length):
    is_long = isinstance(value, np.ndarray) and len(value) == n_rows
    return value[:length] if is_long else value


def test_the_stub_declares_every_statistic():
    assert {name for name, own in vars(statistics).items() if "lambda" in repr(own)} == set(
        DECLARED
    )


@pytest.mark.parametrize("name", DECLARED)
def test_damaged_arguments_are_answered_or_refused(name, calls, rng):
    function, examples = getattr(statistics, name), calls[name]
    assert len(examples[0]) == len(DECLARED[name].args.args)
    with pytest.raises(ValueError, match="do not fit together"):
        function(*[None] * len(examples[0]))
    with pytest.raises(TypeError, match="takes"):
        function()
    for attempt in range(150):
        arguments = list(examples[rng.integers(len(examples))])
        place = rng.integers(len(arguments))
        if attempt % 10 == 0 and isinstance(chosen := arguments[place], np.ndarray):
            arguments = [shortened(each, len(chosen), attempt // 10 % 3) for each in arguments]
        else:
            arguments[place] = damaged(arguments[place], rng)
        with contextlib.suppress(ValueError, MemoryError), np.errstate(invalid="ignore"):
            function(*arguments)
