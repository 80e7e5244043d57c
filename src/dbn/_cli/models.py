"""What the commands need to know of a saved model."""

from argparse import Namespace
from collections.abc import Collection
from typing import NamedTuple

import dbn
from dbn._data.table import Levels
from dbn._estimators.base import Model
from dbn._files.column import Label
from dbn._training.state import Notes


class Schema(NamedTuple):
    """The columns that a model reads."""

    n_columns: int
    names: list[str] | None
    levels: Levels
    times: Collection[int]
    takes_unseen: bool  # whether a new category counts as unknown, and is no error
    notes: Notes

    @property
    def labels(self) -> list[Label]:
        """The names, or else the positions."""
        return [*self.names] if self.names else [*range(self.n_columns)]


def schema_of(model: Model) -> Schema:
    """Describe a fitted model's columns."""
    encoding = model._state.network.encoding
    return Schema(
        model.n_features_in_, encoding.names, encoding.levels, (), False, model._state.notes
    )


def load_model(options: Namespace, method: str, remedy: str = "") -> Model:
    """Read the model file, which must hold a finished model that has the method."""
    model: Model = dbn.load(options.model_file).set_params(n_jobs=options.jobs)
    if not hasattr(model, method):
        raise ValueError(
            f"{options.model_file} holds a {type(model).__name__}, which has no {method}. {remedy}"
        )
    if not model._state.usable:
        raise ValueError(
            f"{options.model_file} is a checkpoint. Finish it with dbn train --resume."
        )
    return model
