"""Print a digest of the weights and outputs of each of many seeded fits.

Run it on two commits and compare the output: a reshaping must leave every line as it was.
"""

import hashlib
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits

import dbn

Settings = dict[str, object]
STACKS = (dbn.DBN, dbn.DBNClassifier, dbn.DBNRegressor, dbn.DeepAutoencoder)
FOR_ALL: list[Settings] = [
    {},
    {"sampler": "pcd", "centered": True, "batch_size": 20},
    {"sampler": dbn.Tempering(3), "gibbs_steps": 2, "learning_rate_schedule": "cosine"},
    {"optimizer": "sgd", "momentum": 0.5, "weight_decay": 0.01, "learning_rate": 0.001},
    {"optimizer": "tonga"},
    {"optimizer": dbn.Tonga(blocks="kronecker")},
    {"parallel": "token", "n_jobs": 2, "batch_size": 30},
    {"hidden": "spin"},
    {"hidden": "relu"},
    {"hidden": "truncated_exponential"},
]
FOR_STACKS: list[Settings] = [
    {"pretrain": None},
    {"pretrain": dbn.Pretraining("autoencoder", corruption=0.2, tol=0.01)},
    {"pretrain": dbn.Pretraining(propagation="sample", optimizer="adam")},
    {"schedule": "simultaneous"},
]
FOR_PREDICTORS: list[Settings] = [
    {"pretrain": "supervised"},
    {"partial_supervision": 1.0},
    {"early_stopping": True, "n_iter_no_change": 1},
    {"continuation": "norm"},
    {"continuation": "curriculum"},
]


def _tables() -> dict[str, tuple[pd.DataFrame | np.ndarray, np.ndarray]]:
    rng = np.random.default_rng(0)
    y = np.arange(240) % 3
    mixed = pd.DataFrame(
        {
            "length": rng.normal(1000 + 100 * y, 20),
            "income": np.exp(rng.normal(y, 2)),
            "smokes": rng.random(240) < 0.2 + 0.3 * y,
            "town": rng.choice(list("abc"), 240),
        }
    )
    digits, labels = load_digits(return_X_y=True)
    return {
        "digits": (digits[:240], labels[:240]),
        "mixed": (mixed, y),
        "one-hot": (pd.get_dummies(mixed, dtype=float), y),
        "gappy": (mixed.mask(rng.random(mixed.shape) < 0.1), y),
        "images": dbn.datasets.make_rectangles(120, random_state=0),
    }


def _digest(model: BaseEstimator, X: pd.DataFrame | np.ndarray) -> str:
    arrays = [model.transform(X), [record["loss"] for record in model.history_]]
    arrays += getattr(model, "coefs_", None) or [model.components_, model.intercept_visible_]
    calls: list[Callable[[], object]] = [
        lambda: model.predict(X),
        lambda: model.reconstruct(X),
        lambda: model.sample(5, n_steps=10, random_state=0),
        lambda: model.sample(5, n_steps=10, clamp={0: 1}, random_state=0),
        lambda: model.impute(X, n_steps=8),
        lambda: model.score_samples(X),
    ]
    for call in calls:
        try:
            arrays.append(pd.DataFrame(call()).select_dtypes("floating"))
        except (AttributeError, ValueError):  # this kind of model, or of table, has no such answer
            continue
    contents = b"".join(np.asarray(array, float).tobytes() for array in arrays)
    return hashlib.sha256(contents).hexdigest()[:16]


def _small(kind: type, settings: Settings) -> BaseEstimator:
    size = {"hidden_layer_sizes": (12, 6), "pretrain_epochs": 2}
    quick = {"n_epochs": 3, "random_state": 0, "n_jobs": 1}
    return kind(**({"n_components": 8} if kind is dbn.RBM else size) | quick | settings)


def _fits() -> Iterator[tuple[str, BaseEstimator, pd.DataFrame | np.ndarray]]:
    for table, (X, y) in _tables().items():
        gaps: Settings = {"missing": "marginalize"} if table == "gappy" else {}
        for kind in (dbn.RBM, *STACKS):
            name, predicts = f"{kind.__name__} {table}", hasattr(kind, "predict")
            variants = [*FOR_ALL, *FOR_STACKS] if kind in STACKS else FOR_ALL
            for settings in [*variants, *FOR_PREDICTORS] if predicts else variants:
                yield f"{name} {settings}", _small(kind, gaps | settings).fit(X, y), X
            model = _small(kind, gaps | {"warm_start": True})
            yield f"{name} weighted", model.fit(X, y, 0.5 + y), X
            yield f"{name} warm", model.fit(X, y), X
            classes = {"classes": y} if kind is dbn.DBNClassifier else {}
            stream = _small(kind, gaps).partial_fit(X, y, **classes)
            yield f"{name} stream", stream.partial_fit(X, y), X
            if kind in STACKS[:3]:
                model.set_params(hidden_layer_sizes=(12, 6, 12))
                yield f"{name} grown", model.fit(X, y), X
            if predicts:
                yield f"{name} unlabelled", _small(kind, gaps).fit(X[:60], y[:60], None, X), X
            if predicts or table == "mixed":
                yield f"{name} nothing set", kind(random_state=0).set_params(**gaps).fit(X, y), X
        yield f"conditional {table}", _small(dbn.DBN, gaps | {"conditional": True}).fit(X, y), X
    X, y = load_breast_cancer(return_X_y=True)
    yield "breast cancer", dbn.DBNClassifier(random_state=0).fit(X, y), X
    X, y = load_diabetes(return_X_y=True)
    yield "diabetes", dbn.DBNRegressor(random_state=0).fit(X, y), X
    X, y = dbn.datasets.make_rectangles(300, random_state=0)
    for kind in (dbn.DBNClassifier, dbn.DeepAutoencoder):
        yield (
            f"{kind.__name__} two threads",
            kind(n_epochs=2, random_state=0, n_jobs=2).fit(X, y),
            X,
        )


if __name__ == "__main__":
    for description, fitted, rows in _fits():
        print(_digest(fitted, rows), description)
