"""Models that need no targets, and can map a code back to the user's columns."""

from typing import Self

import numpy as np
from sklearn.utils import check_array

from dbn._backend import Comm, Data, forward, outputs, ranks_of, seed_from, statistics
from dbn._checks import listed
from dbn._data import (
    ENCODERS,
    Dataset,
    Inputs,
    choose_encoders,
    common_encoder,
    fit_encoding,
    given_encoders,
)
from dbn._training import Network, State
from dbn._types import Array, ArrayLike, PerLayer

from .model import Model
from .settings import Settings


class Unsupervised(Model):
    """A model with a way down as well as up."""

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike = None,
        sample_weight: ArrayLike = None,
        *,
        comm: Comm = None,
    ) -> Self:
        """Train from scratch, or with `warm_start` from the current weights.

        Parameters
        ----------
        X : array, memmap, sparse matrix or DataFrame
            Rows in their own units; they are not changed, and only column-major ones are copied.
        y : array, optional
            Ignored, except by ``DBN(conditional=True)``.
        sample_weight : array, optional
            Relative weight of each row.
        comm : mpi4py communicator or Cluster, optional
            Train one model on every rank's rows. All ranks must call `fit`.
        """
        return self._fit(Inputs(X, y, sample_weight, ranks=ranks_of(comm)))

    def partial_fit(
        self,
        X: ArrayLike,
        y: ArrayLike = None,
        sample_weight: ArrayLike = None,
        *,
        classes: ArrayLike = None,
    ) -> Self:
        """Make one pass over these rows at a constant learning rate, all layers together.

        The first call fixes the unit types and scaling, so give it representative rows. `y` and
        `classes` (every label that will ever appear) are for ``DBN(conditional=True)``.
        """
        return self._fit(Inputs(X, y, sample_weight, classes=classes, streaming=True))

    def inverse_transform(self, X: ArrayLike) -> ArrayLike:
        """Return the mean of the visible units for each row of codes, in the user's units."""
        layers = self._network.downward
        codes = read_codes(X, layers[0].n_visible)
        return self._encoding.rows_of(outputs(Data(codes), forward(layers), self.n_jobs))

    def reconstruct(self, X: ArrayLike) -> ArrayLike:
        """Encode and decode each row, passing means both ways."""
        return self.inverse_transform(self._encode(X))


def read_codes(X: ArrayLike, size: int, name: str = "X") -> Array:
    """Check rows of so many hidden units' values."""
    codes = check_array(X, dtype=np.float32, order="C", input_name=name)
    if codes.shape[1] != size:
        raise ValueError(
            f"{name} has {codes.shape[1]} columns, but a code has {size} hidden units."
        )
    return codes


def new_unsupervised_state(settings: Settings, hidden: PerLayer[str], dataset: Dataset) -> State:
    """Return a model with no layers yet, whose units can be turned back into its columns."""
    profile = dataset.profile
    given = given_encoders(settings.visible, profile.table)
    if profile.categories:
        if set(given) - {"auto", "categorical"}:
            raise ValueError(
                "categories makes every column categorical, so leave visible as it is."
            )
        given[:] = "categorical"
    are_probabilities = profile.table.is_numeric and statistics.are_probabilities(profile.summary)
    common = common_encoder(given, profile, "probability" if are_probabilities else None)
    encoders = choose_encoders(given, profile, common, listed(hidden)[0] == "exponential")
    for name in set(encoders):
        if not ENCODERS[name].reversible:
            raise ValueError(f"visible={name!r} is for predictors, which need not give X back.")
    encoding = fit_encoding(encoders, profile, dataset.supervision, fills=False)
    network = Network(encoding, classes=dataset.supervision.classes)
    return State(seed_from(settings.random_state), network)
