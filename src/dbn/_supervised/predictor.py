"""What the classifier and the regressor share: an output layer, and fine-tuning by backprop."""

from dataclasses import replace
from typing import Self

import numpy as np
import pandas as pd

from dbn._backend import Comm, outputs, ranks_of
from dbn._data import Dataset, Inputs, as_frame
from dbn._rbm import Stack
from dbn._training import Fit, State
from dbn._types import Array, ArrayLike

from .config import hold_out_rows, resolve_defaults
from .contributions import contributions
from .inputs import new_state
from .linear import search_linear_share
from .plan import plan
from .settings import PredictorSettings


class Predictor(PredictorSettings, Stack):
    """A pretrained stack under an output layer."""

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike = None,
        X_unlabeled: ArrayLike = None,
        *,
        X_val: ArrayLike = None,
        y_val: ArrayLike = None,
        comm: Comm = None,
    ) -> Self:
        """Pretrain the layers, then fine-tune the whole network.

        Parameters
        ----------
        X : array, memmap, sparse matrix or DataFrame
            Rows in their own units; they are not changed, and only column-major ones are copied.
        y : array
            Their targets.
        sample_weight : array, optional
            Relative weight of each row.
        X_unlabeled : table, optional
            More rows with the same columns, for pretraining, `propagation` and `consistency`.
        X_val, y_val : table and array, optional
            Rows to stop and calibrate on, in place of rows held out from `X`.
        comm : mpi4py communicator or Cluster, optional
            Train one model on every rank's rows. All ranks must call `fit`.
        """
        return self._fit(
            Inputs(X, y, sample_weight, X_unlabeled, X_val=X_val, y_val=y_val, ranks=ranks_of(comm))
        )

    def _train(self, settings: Self, inputs: Inputs, state: State | None) -> State:
        dataset = self._read_labelled_rows(inputs, state)
        state = state or new_state(settings, dataset)
        state.notes.pop("feature_importances", None)  # which a stream would leave out of date
        dataset = settings._use_unlabelled_rows(state, dataset)
        dataset = replace(dataset, given_validation=self._read_validation(inputs, state))
        return self._train_on(dataset, settings, state)

    def _use_unlabelled_rows(self, state: State, dataset: Dataset) -> Dataset:
        """Settle the arguments that trials decide, and return the rows to train on."""
        return dataset

    def _train_on(self, dataset: Dataset, settings: Self, state: State) -> State:
        dataset = hold_out_rows(settings, state, dataset)
        config = resolve_defaults(settings, state, dataset)
        if config.searches_linear_share:
            trial = Fit(state, dataset, config.parallelism)
            settings.linear_share = search_linear_share(trial, config.objective)
            config = resolve_defaults(settings, state, dataset)
        self._run(plan(config, state, dataset), config, state, dataset)
        if config.linear_share is None:
            state.config["linear_share"] = state.history[-1].get("linear_share", 0.0)
        return state

    def _read_labelled_rows(self, inputs: Inputs, earlier: State | None) -> Dataset:
        """Read the rows with their targets, in the terms of the earlier state if there is one."""
        raise NotImplementedError

    def _read_validation(self, inputs: Inputs, state: State) -> Dataset | None:
        if (inputs.X_val is None) != (inputs.y_val is None):
            raise ValueError("X_val and y_val go together: pass both or neither.")
        if len(set(inputs.ranks.gather(inputs.X_val is None))) > 1:
            raise ValueError("Pass X_val on every rank or on none.")
        if inputs.X_val is None:
            return None
        try:
            given = Inputs(inputs.X_val, inputs.y_val, validating=True, ranks=inputs.ranks)
            dataset = self._read_labelled_rows(given, state)
        except ValueError as error:
            raise ValueError(f"In X_val and y_val: {error}") from None
        return replace(dataset, training=dataset.rows[:0])

    def _outputs(self, X: ArrayLike) -> Array:
        """Return the output layer's means: (n_rows, n_outputs)."""
        return self._through(X, self._network.stack).astype(float)

    @property
    def feature_importances_(self) -> Array:
        """The mean size of each column's contributions in `explain`, as fractions that add to 1."""
        if (found := self._fitted().notes.get("feature_importances")) is None:
            raise AttributeError("feature_importances_ is set by a whole fit, not by partial_fit.")
        return found

    def explain(self, X: ArrayLike) -> ArrayLike:
        """Return what each cell adds to its row's prediction, beside that of the average row.

        The contributions are DeepLIFT's, and add up exactly: to a regressor's prediction (its log,
        for counts), to the log-odds of the second of two classes, or to each class's logit. The
        result has the shape of `X`, and is a DataFrame if that is. With several outputs it is an
        array, with a last axis for them.
        """
        network, table = self._network, self._table(X)
        units = outputs(network.encoding.data(table), self._fill_stages(), self.n_jobs)
        directions = np.eye(network.layers["output"].n_hidden)
        if network.target_units == (("categorical", 2),):
            directions = np.diff(directions, axis=0)
        by_row = (np.tile(each, (len(units), 1)) for each in directions)
        found = np.dstack([contributions(network, units, each, self.n_jobs) for each in by_row])
        if network.slopes is not None:
            found += np.einsum("src,sco->rco", network.beyond_bounds(table), network.slopes)
        if network.target_scaling is not None and network.loss.name != "poisson":
            found *= network.target_scaling[1].ravel()
        if len(directions) > 1:
            return found
        if not hasattr(X, "columns"):
            return found[..., 0]
        frame = as_frame(X)
        return pd.DataFrame(found[..., 0], frame.index, frame.columns)
