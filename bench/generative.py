"""Likelihood, imputation, the deep auto-encoder, and the speed of the chains."""

import functools
from typing import Any

import joblib
import numpy as np
from common import CORES, Row, interleave, median, report, run_parts, seconds, words
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.preprocessing import scale

import dbn

# Chosen on the last 10,000 training images.
PERSISTENT = {
    "sampler": "pcd",
    "gibbs_steps": 2,
    "centered": True,
    "weight_decay": 1e-5,
    "random_state": 0,
    "n_jobs": 1,
}
mnist = functools.cache(dbn.datasets.load_mnist)


def _binarised() -> list[np.ndarray]:
    rng = np.random.default_rng(0)
    return [rng.random(X.shape, np.float32) * 255 < X for X in mnist()[::2]]


def nltcs() -> None:
    """Exact log-likelihood, with nothing set and tuned on the validation split."""
    X, X_valid, X_test = dbn.datasets.load_nltcs()
    options = [{"n_components": n, "sampler": s} for n in (32, 256) for s in ("cd", "pcd")]
    models = [dbn.RBM(random_state=0, **settings).fit(X) for settings in [{}, *options]]
    best = int(np.argmax([model.score(X_valid) for model in models[1:]]))
    rows = [
        {
            "settings": name,
            "validation": f"{model.score(X_valid):.3f}",
            "test": f"{model.score(X_test):.3f}",
        }
        for name, model in [("nothing set", models[0]), (words(options[best]), models[best + 1])]
    ]
    report("nltcs", rows, timed=False)


def _likelihood(name: str, model: Any) -> Row:
    X, X_test = _binarised()
    log_z = model.fit(X).log_partition(n_steps=20_000, reverse_from=X_test)
    forward = model.score(X_test)
    return {
        "model": name,
        "test nats by AIS": f"{forward:.2f} ± {log_z.stderr:.2f}",
        "by reverse AIS": f"{forward + log_z.value - log_z.reverse:.2f} ± "
        f"{log_z.reverse_stderr:.2f}",
        "effective runs of 100": f"{log_z.effective_runs:.0f}",
    }


def likelihood() -> None:
    """Binarised MNIST."""
    models = {
        "RBM, 500 units, 100 epochs": dbn.RBM(500, n_epochs=100, learning_rate=0.05, **PERSISTENT),
        "DBN 500-500, lower bound": dbn.DBN(
            (500, 500),
            pretrain=dbn.Pretraining(propagation="sample"),
            pretrain_epochs=30,
            pretrain_learning_rate=0.05,
            n_epochs=15,
            **PERSISTENT,
        ),
    }
    rows = joblib.Parallel(-1, prefer="threads")(
        joblib.delayed(_likelihood)(*item) for item in models.items()
    )
    report("likelihood", rows, timed=False)


def imputation() -> None:
    """Hide a fifth of the cells of held-out rows, and for Abalone also of every row."""
    rng, rows = np.random.default_rng(0), []
    abalone = scale(dbn.datasets.load_abalone()[0][:, 3:])
    cases = {
        "MNIST, 2,000 test rows": (mnist()[0], mnist()[2][:2000].astype(float)),
        "Abalone, last 1,044 rows": (abalone[:3133], abalone[3133:]),
        "Abalone, trained on the rows with gaps": (None, abalone),
    }
    for name, (X, truth) in cases.items():
        hidden = rng.random(truth.shape) < 0.2
        gappy = np.where(hidden, np.nan, truth)
        X = gappy if X is None else X
        model = dbn.RBM(missing="marginalize" if X is gappy else "error", random_state=0)
        fills = {
            "dbn": model.fit(X).impute(gappy),
            "means": SimpleImputer().fit(X).transform(gappy),
        }
        if "Abalone" in name:
            fills["KNNImputer"] = KNNImputer().fit(X).transform(gappy)
        errors = {who: np.mean((fill - truth)[hidden] ** 2) for who, fill in fills.items()}
        own = errors.pop("dbn")
        rows.append(
            {"data": name}
            | {f"squared error / that of {who}": f"{own / e:.2f}" for who, e in errors.items()}
        )
    report("imputation", rows, timed=False)


def autoencoder() -> None:
    """784-1000-500-250-30 on MNIST, with nothing else set."""
    (X, _, X_test, _), model = mnist(), dbn.DeepAutoencoder((1000, 500, 250, 30), random_state=0)
    took = seconds(lambda: model.fit(X))
    error = (((model.reconstruct(X_test) - X_test) / 255) ** 2).sum(axis=1).mean()
    report(
        "autoencoder",
        [
            {
                "test squared error an image": f"{error:.2f}",
                "epochs": model.n_iter_,
                "seconds": f"{took:.0f}",
            }
        ],
    )


def speed() -> None:
    """100 chains for 1,000 steps on a 784x500 RBM, beside PyTorch."""
    import torch
    import torch_peer

    X = _binarised()[0]
    model, rows = dbn.RBM(500, n_epochs=10, learning_rate=0.05, **PERSISTENT).fit(X), []
    own, peer = model.log_partition(n_steps=1000).value, torch_peer.ais(model, 100, 1000)
    if abs(own - peer) > 10:
        raise RuntimeError(f"The two do different work: log Z is {own} and {peer}.")
    pairs = {
        "Gibbs": (
            lambda: model.gibbs(X[:100], 1000),
            lambda: torch_peer.gibbs(model, X[:100], 1000),
        ),
        "AIS": (
            lambda: model.log_partition(n_steps=1000),
            lambda: torch_peer.ais(model, 100, 1000),
        ),
    }
    for threads in sorted({1, CORES}):
        torch.set_num_threads(threads)
        model.set_params(n_jobs=threads)
        for name, pair in pairs.items():
            own, peer = interleave(
                {work: functools.partial(seconds, work) for work in pair}
            ).values()
            rows.append({"work": name, "threads": threads, "dbn, seconds": median(own, 2)})
            rows[-1] |= {"PyTorch, seconds": median(peer, 2), "speed-up": median(peer / own)}
    report("chains", rows)


if __name__ == "__main__":
    run_parts(nltcs, likelihood, imputation, autoencoder, speed)
