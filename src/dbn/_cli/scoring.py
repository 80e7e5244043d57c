"""The scores that train and evaluate print, each beside that of a baseline."""

import warnings

import numpy as np
from pandas import DataFrame, Series
from sklearn import metrics
from sklearn.base import BaseEstimator

import dbn
from dbn._types import Array, Tree

from .models import independent_likelihood, quantiles_of


def _class_scores(model: BaseEstimator, X: DataFrame, truth: Array, known: Series) -> Tree:
    is_true, probabilities = truth[:, None] == model.classes_, model.predict_proba(X)
    fractions = known.value_counts(normalize=True)
    result = {
        "accuracy": np.mean(truth == model.classes_[probabilities.argmax(axis=1)]),
        "baseline accuracy": np.mean(truth == fractions.idxmax()),
        "log loss": -np.log((probabilities * is_true).sum(axis=1, dtype=float).clip(1e-15)).mean(),
        "baseline log loss": -np.log(fractions.reindex(truth)).mean(),
    }
    rankable = np.flatnonzero(is_true.any(axis=0) & ~is_true.all(axis=0))
    areas = [metrics.roc_auc_score(is_true[:, n], probabilities[:, n]) for n in rankable]
    return result | ({"auc": np.mean(areas)} if areas else {})


def scores_of(
    model: BaseEstimator, X: DataFrame, y: Series | None, baseline_y: Series | None
) -> Tree:
    """Score the rows that have a target or, for a likelihood, every cell."""
    if isinstance(model, dbn.DeepAutoencoder):
        return {"rows": len(X), "reconstruction loss": -model.score(X)}
    usable = np.asarray(X.notna().all(axis=1) if y is None else y.notna())
    X = X[usable]
    result: Tree = {"rows": len(X)}
    if X.empty:
        warnings.warn("No row is complete enough to be scored.")
        return result
    if y is None or baseline_y is None:
        baseline = independent_likelihood(model, X)
        return result | {"log likelihood": model.score(X), "baseline log likelihood": baseline}
    truth, known = np.asarray(y[usable].tolist()), Series(baseline_y.dropna().tolist())
    predicted = model.predict(X).reshape(len(X), -1)
    if quantiles := quantiles_of(model):
        for name, guesses in ("", predicted), ("baseline ", np.quantile(known, quantiles)):
            errors = truth[:, None] - guesses
            result[f"{name}pinball loss"] = np.mean(errors * (quantiles - 1.0 * (errors < 0)))
        return result
    if predicted.shape[1] > 1:
        raise ValueError("The model has several targets, and only one can be scored. Use Python.")
    if hasattr(model, "classes_"):
        return result | _class_scores(model, X, truth, known)
    result["rmse"] = metrics.root_mean_squared_error(truth, predicted)
    result["baseline rmse"] = np.mean((truth - known.mean()) ** 2) ** 0.5
    return result | ({"r2": metrics.r2_score(truth, predicted)} if len(X) > 1 else {})
