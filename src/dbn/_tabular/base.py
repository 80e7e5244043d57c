"""What the synthesizer, the imputer and the outlier detector share."""

import warnings
from collections.abc import Sequence
from typing import Self

import numpy as np
import pandas as pd
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data

from dbn._backend import seed_from, seeded
from dbn._base import Arguments, Estimator
from dbn._checks import is_auto, or_auto, real, resolve, whole
from dbn._data import series_of
from dbn._types import Array, ArrayLike, Auto, Generator, RandomState, Tree

from .columns import column_names, dense_frame, describe_column, position_of, read_frame
from .disclosure import find_people

MAX_ROWS = 100_000  # More than a fit would visit twice.
IGNORED = {
    "identifier": "seems to identify rows or people, so its values are neither learned nor kept. "
    "To say which columns do, set identifiers.",
    "scarce": "has values for too few people, so they are neither learned nor kept.",
}


class TableModel(Arguments, Estimator):
    """Its state is plain values, arrays and RBMs, under the keys that docs/file-format.md lists."""

    identifiers: Sequence[object] | Auto = "auto"
    n_components: int | Auto = "auto"
    effort: float = 1.0
    n_jobs: int | None = None
    random_state: RandomState = None

    def _begin(self, X: ArrayLike, min_threshold: int) -> tuple[Tree, Array, Tree]:
        """Return a new state, the values of the rows in a random order, and whose they are."""
        real("effort", self.effort, 0, ends="()")
        or_auto(whole)("n_components", self.n_components)
        seed = seed_from(self.random_state)
        frame = dense_frame(X)
        columns = list(map(describe_column, series_of(frame)))
        rows = seeded(seed, "rows").permutation(len(frame))[:MAX_ROWS]
        table = read_frame(columns, frame)[rows]
        identifiers = None
        if isinstance(self.identifiers, list | tuple):
            identifiers = [position_of(columns, name, "identifiers") for name in self.identifiers]
        elif not is_auto(self.identifiers):
            raise ValueError(
                f"identifiers must be 'auto' or a list of columns, not {self.identifiers!r}."
            )
        state = {"columns": columns, "random_state": seed, "n_draws": 0}
        return state, table, find_people(columns, table, identifiers, min_threshold)

    def _keep(self, state: Tree) -> Self:
        """End a fit, and warn of the columns that it ignored unasked."""
        self._restore(state)
        for column in state["columns"]:
            if column["ignored"] and column["name"] not in resolve(self.identifiers, ()):
                message = f"X's column {column['name']!r} {IGNORED[column['ignored']]}"
                warnings.warn(message, stacklevel=3)
        return self

    def _saved(self) -> Tree:
        return self._state

    def _restore(self, saved: Tree) -> None:
        names = column_names(saved["columns"])
        self._state: Tree = dict(saved)
        self.n_features_in_ = len(names)
        self.__dict__.pop("feature_names_in_", None)
        if all(isinstance(name, str) for name in names):
            self.feature_names_in_ = np.array(names, object)

    def _fitted(self) -> Tree:
        """Return the state, whose RBMs follow any change of `n_jobs`."""
        self._require_state()
        for inner in self._state["rbms"]:
            inner["rbm"].n_jobs = self.n_jobs
        return self._state

    def _read(self, X: ArrayLike) -> tuple[pd.DataFrame, Array]:
        """Return rows that must have the fitted columns, as a frame and as values."""
        columns = self._fitted()["columns"]
        frame, names = dense_frame(X), column_names(columns)
        if frame.columns.tolist() != names:
            if hasattr(X, "columns") and set(frame.columns) == set(names):
                raise ValueError("Feature names must be in the same order as they were in fit.")
            validate_data(self, frame, reset=False, skip_check_array=True)
        return frame, read_frame(columns, frame)

    def _rng(self, random_state: RandomState) -> Generator:
        """Seed one call that draws: by its own seed, or by the next in the model's sequence."""
        if random_state is not None:
            return seeded(seed_from(random_state), "sample")
        self._state["n_draws"] += 1
        return seeded(self._state["random_state"], "draw", self._state["n_draws"])

    def __sklearn_is_fitted__(self) -> bool:
        return "_state" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def like(X: ArrayLike, frame: pd.DataFrame) -> ArrayLike:
    """Return a result as an array, unless `X` is a data frame."""
    return frame if hasattr(X, "columns") else frame.to_numpy(copy=True)
