"""Models that need no targets, and can map a code back to the user's columns."""

from typing import TYPE_CHECKING, Self

import numpy as np
from sklearn.utils.validation import check_array

from dbn._engine.job import Data, outputs
from dbn._engine.stages import forward
from dbn._estimators.base import Model
from dbn._model import belief
from dbn._options import Cluster
from dbn._planning.inputs import Inputs
from dbn._types import ArrayLike

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm


class Unsupervised(Model):
    """A model with a way down as well as up."""

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike = None,
        sample_weight: ArrayLike = None,
        *,
        comm: "Intracomm | Cluster | None" = None,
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
        return self._train(Inputs(X, y, sample_weight), comm)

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
        return self._train(Inputs(X, y, sample_weight, classes=classes, streaming=True))

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Return the mean of the top hidden layer for each row, as float32. It never samples."""
        return self._encode(X)

    def inverse_transform(self, X: ArrayLike) -> ArrayLike:
        """Return the mean of the visible units for each row of codes, in the user's units."""
        layers, encoding = self._network.downward, self._network.encoding
        codes = check_array(X, dtype=[np.float32, np.float64])
        if codes.shape[1] != layers[0].n_visible:
            raise ValueError(
                f"X has {codes.shape[1]} columns, but a code has {layers[0].n_visible}."
            )
        units = outputs(Data.of_units(codes), forward(layers), layers[-1].n_hidden, self.n_jobs)
        return encoding.present(encoding.decode(units))

    def reconstruct(self, X: ArrayLike) -> ArrayLike:
        """Encode and decode each row, passing means both ways."""
        return self.inverse_transform(self._encode(X))

    def _encode(self, X: ArrayLike) -> np.ndarray:
        network = self._network
        if network.classes is None:
            return self._through(X, network.hidden)
        return belief.codes_over_labels(network, self._through(X, network.hidden[:-1]), self.n_jobs)
