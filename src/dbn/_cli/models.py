"""What the commands need to know of a saved model. No other command module looks inside one."""

import string
from argparse import Namespace
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from sklearn.base import BaseEstimator

import dbn
from dbn._backend import Layer, log_weights
from dbn._data import INFREQUENT, Levels
from dbn._rbm import with_priors
from dbn._types import ArrayLike, Tree

TABLE_MODELS = {
    "synthesizer": dbn.RBMSynthesizer,
    "imputer": dbn.RBMImputer,
    "detector": dbn.RBMOutlierDetector,
}
ESTIMATORS = {
    "classifier": dbn.DBNClassifier,
    "regressor": dbn.DBNRegressor,
    "rbm": dbn.RBM,
    "dbn": dbn.DBN,
    "dbm": dbn.DBM,
    "conditional": dbn.ConditionalRBM,
    "autoencoder": dbn.DeepAutoencoder,
    **TABLE_MODELS,
}

SEQUENCE_LETTERS = set(string.ascii_letters + "-.")


class ModelColumns(NamedTuple):
    """The columns that a model reads. Its levels and times go by their positions."""

    labels: list[ArrayLike]  # names, or else positions
    levels: Levels
    times: Collection[int]
    with_unseen: set[str | int] | None  # where a new category was met; None if that is an error
    notes: Tree  # the command line's record of the training file

    @property
    def has_names(self) -> bool:
        """Whether the labels are names, and not positions."""
        return isinstance(self.labels[0], str)

    @property
    def alphabet(self) -> str | None:
        """The letters of a model of sequences."""
        letters = {str(level) for levels in self.levels.values() for level in levels} - {INFREQUENT}
        is_sequence = len(self.levels) == len(self.labels) and letters <= SEQUENCE_LETTERS
        return "".join(sorted(letters)).upper() if is_sequence else None


def is_table_model(model: BaseEstimator) -> bool:
    """Tell whether a model is a synthesizer, an imputer or a detector."""
    return type(model) in TABLE_MODELS.values()


def columns_of(model: BaseEstimator) -> ModelColumns:
    """Describe a fitted model's columns."""
    labels = list(getattr(model, "feature_names_in_", range(model.n_features_in_)))
    if is_table_model(model):
        columns = dict(enumerate(model._state["columns"]))
        levels = {n: c["levels"].tolist() for n, c in columns.items() if c["kind"] == "category"}
        times = {n for n in columns if columns[n]["kind"] in ("time", "duration")}
        return ModelColumns(labels, levels, times, set(), {})
    encoding = model._state.encoding
    # To a model of the rows, a missing value in its place would make an impossible row look likely.
    takes_unseen = hasattr(model, "predict") and model.missing != "error"
    return ModelColumns(
        labels, encoding.levels, encoding.times, set() if takes_unseen else None, model._state.notes
    )


def quantiles_of(model: BaseEstimator) -> list[float]:
    """Return the quantiles that a model predicts, if any."""
    return list(model._state.network.loss.quantiles)


def independent_likelihood(model: BaseEstimator, X: ArrayLike) -> float:
    """Return the rows' mean log-likelihood under independent units of the training rows' means."""
    encoding, data = model._encoding, model._data(X)
    independent = Layer(encoding.units, (("categorical", 1),))
    independent.visible_bias[:] = model._network.hidden[0].base[: independent.n_visible]
    found = log_weights(with_priors(independent, np.zeros(1)), data) + encoding.log_jacobian
    return np.mean(found + encoding.log_folding(data, independent, 1))


def progress_of(model: BaseEstimator) -> Tree:
    """Describe a model, which may be a checkpoint, as far as it has been trained."""
    if is_table_model(model):
        return {"finished": True}
    state = model._state
    return {
        "finished": state.unfinished is None,
        "hidden layers": [f"{each.n_hidden} {each.hidden_type}" for each in state.network.hidden],
        "epochs": state.epochs_run,
    }


def load_model(
    options: Namespace, method: str, remedy: str = "", table_model: str = ""
) -> BaseEstimator:
    """Read the model file: a finished network that has the method, or that model of a table."""
    model = dbn.load(options.model_file)
    if isinstance(model, dbn.ConditionalRBM):
        raise ValueError(f"dbn {options.command} takes no context. Use dbn.load in Python.")
    is_network = not is_table_model(model) and hasattr(model, method)
    if not (is_network or type(model) is TABLE_MODELS.get(table_model)):
        raise ValueError(
            f"dbn {options.command} cannot use the {type(model).__name__} in "
            f"{options.model_file}. {remedy}"
        )
    if not model.__sklearn_is_fitted__():
        raise ValueError(
            f"{options.model_file} is a checkpoint. Finish it with dbn train --resume."
        )
    return model.set_params(n_jobs=options.jobs)
