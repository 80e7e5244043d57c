"""The scores that train and evaluate print."""

import warnings

import numpy as np
import pandas as pd
from sklearn import metrics

from dbn._estimators.autoencoder import DeepAutoencoder
from dbn._estimators.base import Model


def scores_of(model: Model, X: pd.DataFrame, y: pd.Series | None) -> dict[str, float]:
    """Score the rows that have a target or, for a likelihood, every cell."""
    usable = np.asarray(X.notna().all(axis=1) if y is None else y.notna())
    if isinstance(model, DeepAutoencoder):
        return {"rows": len(X), "reconstruction loss": -model.score(X)}
    if not usable.any():
        warnings.warn("No row is complete enough to be scored.", stacklevel=2)
        return {"rows": 0}
    X, result = X[usable], {"rows": int(usable.sum())}
    if y is None:
        return result | {"log likelihood": model.score(X)}
    truth = np.asarray(y[usable].tolist())
    if not hasattr(model, "classes_"):
        predicted = model.predict(X)
        error = {"rmse": float(metrics.root_mean_squared_error(truth, predicted))}
        return result | error | ({"r2": metrics.r2_score(truth, predicted)} if len(X) > 1 else {})
    chances, is_true = model.predict_proba(X), truth[:, None] == model.classes_
    return result | {
        "accuracy": float(is_true[np.arange(len(X)), chances.argmax(axis=1)].mean()),
        "log loss": float(-np.log(np.maximum((chances * is_true).sum(axis=1), 1e-15)).mean()),
    }
