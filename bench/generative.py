"""Imputation, the deep auto-encoder, and the speed of the chains."""

import functools

import numpy as np
from common import CORES, interleave, median, report, run_parts, seconds
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.preprocessing import scale

import dbn

mnist = functools.cache(dbn.datasets.load_mnist)


def _binarised() -> list[np.ndarray]:
    rng = np.random.default_rng(0)
    return [rng.random(X.shape, np.float32) * 255 < X for X in mnist()[::2]]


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
    model, rows = dbn.RBM(500, n_epochs=3, random_state=0).fit(X), []
    pair = (lambda: model.gibbs(X[:100], 1000), lambda: torch_peer.gibbs(model, X[:100], 1000))
    for threads in sorted({1, CORES}):
        torch.set_num_threads(threads)
        model.set_params(n_jobs=threads)
        own, peer = interleave(
            {work: functools.partial(seconds, work) for work in pair}, 3
        ).values()
        rows.append({"threads": threads, "dbn, seconds": median(own, 2)})
        rows[-1] |= {"PyTorch, seconds": median(peer, 2), "speed-up": median(peer / own)}
    report("chains", rows)


if __name__ == "__main__":
    run_parts(imputation, autoencoder, speed)
