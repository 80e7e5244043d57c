"""The slides' experiment: time to 3% test error on Letter, 16-750-26, by plain SGD."""

import ctypes
import functools
import math
import multiprocessing
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from unittest import mock

import joblib
import numpy as np
from common import (
    CORES,
    Row,
    best_setting,
    interleave,
    mean,
    median,
    remembered,
    report,
    run_parts,
    seconds,
    words,
)
from scipy import ndimage
from sklearn.base import clone
from throughput import inputs, ours

import dbn
import dbncore
from dbn._backend.threads import Parallel
from dbn._training.workers import Workers

X, y, X_test, y_test = dbn.datasets.load_letter()
TEST = (X, y, X_test, y_test, 0.03)
VALIDATION = (X[:14000], y[:14000], X[14000:], y[14000:], 0.035)  # fewer rows, so a looser target
MAX_PASSES = 80
TUNING_SEEDS = range(90, 95)
SLICES = 36  # tokens that the core gives this network: one for each 1,024 parameters or so
CHOICES = {
    "learning_rate": [0.02, 0.03, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 1, 1.5, 2],
    "batch_size": [4, 8, 16, 32, 64, 128],
}
PERIODS, SCALES = [1, 2, 4, 8, 16, 32, 64], [0.125, 0.25, 0.35, 0.5, 0.7, 1]


def _network(mode: str, workers: int, settings: Row) -> Any:
    own = {name: settings[name] for name in CHOICES}
    model = dbn.DBNClassifier(
        750, visible="gaussian", hidden="relu", pretrain=None, dropout=0, linear_share=0, **own
    )
    model.set_params(label_smoothing=0.05)  # without it one worker needs a quarter more passes
    model.set_params(optimizer="sgd", momentum=0, learning_rate_schedule="constant", n_jobs=1)
    if mode == "momentum":
        return model.set_params(momentum=0.9)
    if mode.startswith("token"):
        how = dbn.Token(settings["period"], wait=mode == "token")
        return model.set_params(parallel=how, n_jobs=workers)
    how = Parallel(mode, workers, scale=settings.get("scale", 1))
    return model.set_params(parallel=Parallel() if mode == "BLAS" else how)


def _to_target(
    mode: str, workers: int, settings: Row, split: Any, seed: int, most_passes: int = MAX_PASSES
) -> tuple[float, float]:
    """Return the passes and the training seconds until the target, which is checked every pass."""
    rows, labels, held, answers, target = split

    def reached(model: Any, record: Row) -> bool:
        return bool(np.mean(model.predict(held) != answers) <= target)

    model = _network(mode, workers, settings)
    model.set_params(n_epochs=most_passes, random_state=seed, callbacks=reached)
    blas_threads = dbncore.blas.open_bundled().dbn_openblas_set_num_threads
    if mode == "BLAS":
        blas_threads(ctypes.c_int(workers))
        dbncore.core.use_blas(dbncore.blas.library().sgemm, 2)
    try:
        if not reached(model.fit(rows, labels), {}):
            return np.inf, np.inf
    except ValueError:  # it diverged
        return np.inf, np.inf
    finally:
        blas_threads(ctypes.c_int(1))
        dbncore.use_path(dbncore.PATH)
    return model.n_iter_, sum(record["seconds"] for record in model.history_)


def _pass_seconds(mode: str, workers: int, settings: Row) -> float:
    model = _network(mode, workers, settings | {"learning_rate": 0.1}).set_params(n_epochs=8)
    return float(np.median([record["seconds"] for record in model.fit(X, y).history_]))


def _serial_seconds() -> float:
    """Time the part of a pass that no workers share: the shuffle, the checks and the record."""
    shared, train = [], Workers._train_batches
    model = _network("sync", 1, {"batch_size": 16, "learning_rate": 0.1}).set_params(n_epochs=8)

    def timed(*arguments: Any) -> None:
        shared.append(seconds(lambda: train(*arguments)))

    with mock.patch.object(Workers, "_train_batches", timed):
        whole = [record["seconds"] for record in model.fit(X, y).history_]
    return float(np.median(np.subtract(whole, shared)))


@remembered
def _costs() -> tuple[dict[int, float], float, float]:
    """Return the seconds of a batch of each size, of a hand-over, and of a pass's serial part."""
    sizes = CHOICES["batch_size"]
    trials = {b: functools.partial(_pass_seconds, "sync", 1, {"batch_size": b}) for b in sizes}
    for period in (1, 500):
        trials[period] = functools.partial(
            _pass_seconds, "token", 2, {"batch_size": 16, "period": period}
        )
    times = interleave(trials | {"serial": _serial_seconds})
    hand_over, serial = np.median(times[1] - times[500]) / 499, np.median(times["serial"])
    return {b: (np.median(times[b]) - serial) * b / len(X) for b in sizes}, hand_over, serial


def _projected(workers: int, settings: Row, tokens: int = SLICES) -> float:
    """Project a pass's seconds: a round lasts a worker's turn, or as long as a token is busy."""
    (batch_seconds, hand_over, serial), batch = _costs(), settings["batch_size"]
    batches = math.ceil(len(X) / (workers * batch))
    if workers == 1:
        return serial + batches * batch_seconds[batch]
    rounds = math.ceil(batches / settings["period"])
    turns = batches * batch_seconds[batch] + rounds * hand_over
    last_token = (workers - 1) * hand_over / tokens  # has yet to go round when the first is done
    return serial + max(turns, rounds * workers * hand_over / tokens) + last_token


@remembered
def _tune(mode: str, workers: int, goal: str) -> Row:
    def cost(settings: Row, lowest: float) -> float:
        each = 1 if goal == "passes" else _projected(workers if mode == "token" else 1, settings)
        budget = MAX_PASSES if goal == "seconds" else min(MAX_PASSES, 1.6 * lowest / each + 1)
        runs = []
        for seed in TUNING_SEEDS:
            runs.append(_to_target(mode, workers, settings, VALIDATION, seed, int(budget)))
            if np.isinf(runs[-1][0]):
                return np.inf
        passes, took = np.transpose(runs)
        # The quickest pass, or a slow spell of the machine would choose the settings.
        return passes.mean() * (np.min(took / passes) if goal == "seconds" else each)

    start, choices = {"batch_size": 16, "learning_rate": 0.5}, CHOICES
    if mode.startswith("token"):
        start, choices = start | {"period": 4}, choices | {"period": PERIODS}
    if mode == "summed":
        start, choices = start | {"scale": 0.7}, choices | {"scale": SCALES}
    if mode == "momentum":
        start = {"batch_size": 64, "learning_rate": 0.2}
    return best_setting(cost, start, choices)


def letter() -> None:
    """Compare the modes on as many cores as there are."""
    counts = [2**k for k in range(1, CORES.bit_length())]
    modes = ("token", "token-async", "summed", "hogwild", "sync", "BLAS")
    keys = [("sync", 1)] + [(mode, n) for n in counts for mode in modes]
    tuned = {key: _tune(*key, "seconds") for key in keys}
    results = np.array(
        [[_to_target(*key, tuned[key], TEST, seed) for key in keys] for seed in range(5)]
    )
    (passes, took), rows = results.T, []
    for index, (mode, workers) in enumerate(keys):
        name = (
            {"summed": "straw man", "BLAS": "threaded BLAS"}.get(mode, mode) if index else "serial"
        )
        rates = passes[index] * len(X) / np.where(took[index] < np.inf, took[index], np.nan) / 1000
        rows.append({"mode": name, "workers": workers, "tuned": words(tuned[mode, workers])})
        rows[-1] |= {
            "thousand examples/s": f"{np.nanmedian(rates):.0f}",
            "passes": median(passes[index], 0),
        }
        rows[-1] |= {"seconds": median(took[index], 2)}
        rows[-1]["speed-up"] = f"{np.median(took[0]) / np.median(took[index]):.2f}"
    report("letter", rows, results)


def projection() -> None:
    """Count the passes that many token workers need, exactly, and project their time."""
    keys = [("sync", 1, "passes"), ("sync", 1, "projection"), ("momentum", 1, "projection")]
    keys += [("token", n, "projection") for n in (2, 4, 8, 16)]
    tuned = {key: _tune(*key) for key in keys}
    passes = {
        key: [_to_target(*key[:2], tuned[key], TEST, seed)[0] for seed in range(15)] for key in keys
    }
    serial = min(np.median(passes[key]) * _projected(1, tuned[key]) for key in keys[:2])
    fewest, rows = min(np.median(passes[key]) for key in keys[:2]), []
    for key in keys:
        (mode, workers, goal), needed = key, np.median(passes[key])
        name = "1, momentum 0.9" if mode == "momentum" else workers
        rows.append({"workers": name, "tuned for": "passes" if goal == "passes" else "time"})
        rows[-1] |= {"settings": words(tuned[key]), "passes": median(passes[key], 0)}
        rows[-1]["examples / one worker's"] = f"{needed / fewest:.2f}"
        an_example = _projected(1, tuned[key]) / _projected(workers, tuned[key])
        rows[-1]["projected speed-up an example"] = f"{an_example:.1f}"
        for title, tokens in (("projected speed-up", SLICES), ("with a single token", 1)):
            rows[-1][title] = f"{serial / (needed * _projected(workers, tuned[key], tokens)):.1f}"
    report("projection", rows, list(passes.items()))
    batch_seconds, hand_over, serial_part = _costs()
    cost = {
        "hand-over, µs": f"{hand_over * 1e6:.1f}",
        "batch of 16, µs": f"{batch_seconds[16] * 1e6:.1f}",
        "serial part of a pass, µs": f"{serial_part * 1e6:.0f}",
    }
    for title, tokens in (("one token", 1), (f"{SLICES} tokens", SLICES)):
        cost[f"workers that saturate {title}, period 1"] = (
            f"{tokens * (1 + batch_seconds[16] / hand_over):.0f}"
        )
    report("hand-over", [cost])


def _altered(task: str, images: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    if task == "MNIST on noise":
        return np.maximum(images, rng.integers(256, size=images.shape, dtype=np.uint8))
    if task == "MNIST, rotated":
        turn = functools.partial(ndimage.rotate, reshape=False, order=1)
        return np.array([turn(row.reshape(28, 28), rng.uniform(0, 360)).ravel() for row in images])
    return images


def _errors(task: str, seed: int) -> tuple[float, float, int]:
    """Return the test error of one worker and of many, and how many those were."""
    load = dbn.datasets.load_letter if task == "Letter" else dbn.datasets.load_mnist
    (rows, labels, held, answers), rng = load(), np.random.default_rng(0)
    rows, held = _altered(task, rows, rng), _altered(task, held, rng)
    one = dbn.DBNClassifier(n_jobs=1, random_state=seed).fit(rows, labels)
    doubled = {name: 2 * one.config_[name] for name in ("n_epochs", "pretrain_epochs")}
    many = dbn.DBNClassifier(parallel="token", n_jobs=16, random_state=seed, **doubled)
    errors = [100 * (1 - model.score(held, answers)) for model in (one, many.fit(rows, labels))]
    return *errors, many.config_["n_jobs"]


def accuracy() -> None:
    """Compare many token workers with one. The result does not depend on the number of cores."""
    rows = []
    for task in ("MNIST", "MNIST, rotated", "MNIST on noise", "Letter"):
        runs = (joblib.delayed(_errors)(task, seed) for seed in range(3))
        one, many, workers = zip(*joblib.Parallel(-1)(runs), strict=True)
        rows.append({"data": task, "one worker": mean(one), "token": mean(many)})
        rows[-1]["workers"] = workers[0]
    report("token-accuracy", rows, timed=False)


@functools.cache
def _job(task: str) -> tuple[Callable[[], Any], tuple[np.ndarray, np.ndarray]]:
    if task == "Letter":
        model = _network("sync", 1, {"batch_size": 16, "learning_rate": 0.3})
        return lambda: model.set_params(n_epochs=12), (X, y)
    data, labels = inputs()
    return lambda: ours(task, 32, n_epochs=3, precision="float32"), (data["MNIST"], labels)


def _rate(task: str, mode: str, workers: int, barrier: Any = None) -> float:
    make, data = _job(task)
    model = make().set_params(parallel=mode, n_jobs=workers)
    if barrier:
        barrier.wait()
    history = model.fit(*data).history_
    return len(history) * len(data[0]) / sum(record["seconds"] for record in history)


def efficiency() -> None:
    """Compare threads that train one model with processes that share nothing."""
    context, rows = multiprocessing.get_context("spawn"), []
    with context.Manager() as manager, context.Pool(CORES) as pool:
        barrier = manager.Barrier(CORES)
        for task in ("RBM", "supervised", "Letter"):
            trials = {
                mode: functools.partial(_rate, task, mode, CORES)
                for mode in ("token", "token-async", "sync", "hogwild")
            }
            apart = [(task, "sync", 1, barrier)] * CORES
            rates = interleave(
                {"apart": lambda apart=apart: sum(pool.starmap(_rate, apart, 1))} | trials, 9
            )
            rows.append(
                {
                    "task": task,
                    f"{CORES} processes, thousand examples/s": median(rates["apart"] / 1000, 0),
                }
            )
            rows[-1] |= {
                f"{mode}, %": median(100 * rates[mode] / rates["apart"], 0) for mode in trials
            }
    report("efficiency", rows)


def _fit_seconds(model: Any, n_jobs: int, *data: np.ndarray) -> float:
    return seconds(lambda: clone(model).set_params(n_jobs=n_jobs).fit(*data))


def _without_trading(trial: Callable[[], float]) -> float:
    dbncore.core.trade_above(np.inf)
    took = trial()
    dbncore.core.trade_above()
    return took


def _side_by_side(trial: Callable[[], float]) -> float:
    """Return the seconds for each of two fits that share nothing, at the sum of their speeds."""
    with ThreadPoolExecutor(2) as pool:
        return 1 / sum(1 / took for took in pool.map(lambda _: trial(), range(2)))


def speed_up() -> None:
    """Time whole fits by two token workers against one, and against what two cores can give."""
    (data, labels), rows = inputs(), []
    brief = {"parallel": "token", "n_epochs": 8, "early_stopping": False, "random_state": 0}
    images, bits = (data["MNIST"], labels), (data["MNIST"] > 0.5,)
    jobs = {
        "CD-1, batch 32": (ours("RBM", 32, **brief), images),
        "supervised, batch 32": (ours("supervised", 32, **brief), images),
        "`DBNClassifier`": (dbn.DBNClassifier(pretrain_epochs=2, **brief), images),
        '`RBM(500)`, which takes `"sync"`': (dbn.RBM(500, **brief), bits),
    }
    for name, (model, job) in jobs.items():
        one, two = (functools.partial(_fit_seconds, model, n_jobs, *job) for n_jobs in (1, 2))
        trials = {
            "two workers": two,
            "without trading": functools.partial(_without_trading, two),
            "two separate fits": functools.partial(_side_by_side, one),
        }
        times = interleave({"one": one} | trials, 15)
        rows.append({"task": name} | {key: median(times["one"] / times[key], 2) for key in trials})
    report("token-speed-up", rows)


def _training_seconds(model: Any, *data: np.ndarray, reclaims: bool = True) -> float:
    if not reclaims:
        dbncore.core.reclaim_above(np.inf)
    history = model.fit(*data).history_
    dbncore.core.reclaim_above()
    return sum(record["seconds"] for record in history)


def reclaiming() -> None:
    """Time the sync mode as it is, and when it never takes cache lines back before a write."""
    (data, labels), rows = inputs(), []
    brief = {"n_epochs": 1, "early_stopping": False}
    models = {
        "`RBM`": dbn.RBM(**brief),
        "`DBNClassifier`": dbn.DBNClassifier(pretrain_epochs=1, **brief),
        "supervised, batch 32": ours("supervised", 32),
    }
    for name, model in models.items():
        job = (data["MNIST"], labels)
        trials = {
            "alone": functools.partial(_training_seconds, clone(model).set_params(n_jobs=1), *job),
            "never": functools.partial(_training_seconds, model, *job, reclaims=False),
            "usual": functools.partial(_training_seconds, model, *job),
        }
        times = interleave(trials, 40)
        rows.append({"task": name})
        for title, key in (("speed-up over one thread", "usual"), ("without reclaiming", "never")):
            rows[-1][title] = median(times["alone"] / times[key], 2)
    report("reclaiming", rows)


if __name__ == "__main__":
    run_parts(accuracy, efficiency, letter, projection, reclaiming, speed_up)
