"""The scores that train and evaluate print, each beside that of a model that ignores the rows."""

import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import stats
from sklearn import metrics

from dbn._cli.models import AnyModel
from dbn._engine.units import UNITS
from dbn._estimators.autoencoder import DeepAutoencoder


def _entropy(values: np.ndarray | pd.Series) -> float:
    return float(stats.entropy(pd.Series(values).value_counts()))


def _independent_columns(model: AnyModel, X: pd.DataFrame) -> dict[str, float]:
    """Fit each column alone, if its likelihood is then in the same measure as the model's."""
    encoding, total = model._state.network.encoding, 0.0
    for kind, (_, column) in zip(encoding.types, X.items(), strict=True):
        if kind == "gaussian" and column.dtype.kind in "iuf" and column.nunique() > 1:
            total -= stats.norm(scale=column.std(ddof=0)).entropy()
        elif kind == "categorical" or (UNITS[kind].discrete and column.isin([-1, 0, 1]).all()):
            total -= _entropy(column)
        else:
            return {}
    return {"baseline log likelihood": float(total)}


def _regression_scores(truth: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
    result = {
        "rmse": float(metrics.root_mean_squared_error(truth, predicted)),
        "baseline rmse": float(truth.std()),
    }
    return result | ({"r2": metrics.r2_score(truth, predicted)} if len(truth) > 1 else {})


def _quantile_scores(
    truth: np.ndarray, predicted: np.ndarray, quantiles: Sequence[float]
) -> dict[str, float]:
    def pinball(guesses: np.ndarray) -> float:
        errors = truth[:, None] - guesses
        return float((errors * (np.array(quantiles) - (errors < 0))).mean())

    return {
        "pinball loss": pinball(predicted.reshape(len(truth), len(quantiles))),
        "baseline pinball loss": pinball(np.quantile(truth, quantiles)),
    }


def _class_scores(truth: np.ndarray, classes: np.ndarray, chances: np.ndarray) -> dict[str, float]:
    is_true = truth[:, None] == classes
    result = {
        "accuracy": float(is_true[np.arange(len(truth)), chances.argmax(axis=1)].mean()),
        "baseline accuracy": float(pd.Series(truth).value_counts(normalize=True).max()),
        "log loss": float(-np.log(np.maximum((chances * is_true).sum(axis=1), 1e-15)).mean()),
        "baseline log loss": _entropy(truth),
    }
    rankable = np.flatnonzero(is_true.any(axis=0) & ~is_true.all(axis=0))
    areas = [metrics.roc_auc_score(is_true[:, n], chances[:, n]) for n in rankable]
    return result | ({"auc": float(np.mean(areas))} if areas else {})


def scores_of(model: AnyModel, X: pd.DataFrame, y: pd.Series | None) -> dict[str, float]:
    """Score the rows that have a target or, for a likelihood, every cell."""
    usable = np.asarray(X.notna().all(axis=1) if y is None else y.notna())
    if isinstance(model, DeepAutoencoder):
        return {"rows": len(X), "reconstruction loss": -model.score(X)}
    if not usable.any():
        warnings.warn("No row is complete enough to be scored.", stacklevel=2)
        return {"rows": 0}
    X, result = X[usable], {"rows": int(usable.sum())}
    if y is None:
        return result | {"log likelihood": model.score(X)} | _independent_columns(model, X)
    truth = np.asarray(y[usable].tolist())
    if len(quantiles := model._state.network.loss.quantiles):
        return result | _quantile_scores(truth, model.predict(X), quantiles)
    if model.predict(X[:1]).size > 1:
        raise ValueError("The model has several targets, and only one can be scored. Use Python.")
    if not hasattr(model, "classes_"):
        return result | _regression_scores(truth, model.predict(X))
    return result | _class_scores(truth, model.classes_, model.predict_proba(X))
