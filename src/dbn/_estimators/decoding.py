"""Models that can map a code back to the user's columns."""

from abc import abstractmethod
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_array

from dbn._engine.job import Data, forward, outputs
from dbn._engine.layer import Layer
from dbn._estimators.base import Model
from dbn._training.state import State


class Decoder(Model):
    """An unsupervised model with a way down as well as up."""

    @abstractmethod
    def _downward(self, state: State) -> list[Layer]:
        """Return the layers from the code to the visible units."""

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, *, comm: Any = None) -> Self:
        """Train from scratch, or with `warm_start` from the current weights.

        Parameters
        ----------
        X : array, memmap, sparse matrix or DataFrame
            Rows in their own units; they are not copied or changed.
        y : array, optional
            Ignored, except by ``DBN(conditional=True)``.
        sample_weight : array, optional
            Relative weight of each row.
        comm : mpi4py communicator or Cluster, optional
            Train one model on every rank's rows. All ranks must call `fit`.
        """
        return self._train("fit", X, y, sample_weight, comm=comm)

    def partial_fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, *, classes: Any = None
    ) -> Self:
        """Make one pass over these rows at a constant learning rate, all layers together.

        The first call fixes the unit types and scaling, so give it representative rows. `y` and
        `classes` (every label that will ever appear) are for ``DBN(conditional=True)``.
        """
        return self._train("partial_fit", X, y, sample_weight, classes=classes)

    def inverse_transform(self, X: Any) -> Any:
        """Return the mean of the visible units for each row of codes, in the user's units."""
        state = self._fitted()
        layers, codes = self._downward(state), check_array(X, dtype=[np.float32, np.float64])
        if codes.shape[1] != layers[0].n_visible:
            raise ValueError(
                f"X has {codes.shape[1]} columns, but a code has {layers[0].n_visible}."
            )
        units = outputs(Data.of_units(codes), forward(layers), layers[-1].n_hidden, self.n_jobs)
        return state.encoding.present(state.encoding.decode(units))

    def reconstruct(self, X: Any) -> Any:
        """Encode and decode each row, passing means both ways."""
        state = self._fitted()
        units = self._through(X, state.stack() + self._downward(state))
        return state.encoding.present(state.encoding.decode(units))
