"""The conditional restricted Boltzmann machine."""

from functools import partial
from typing import Self

import numpy as np
import pandas as pd
from sklearn.utils import Tags

from dbn._backend import (
    Comm,
    Data,
    Layer,
    ends_by_unit,
    means_above,
    outputs,
    ranks_of,
    seeded,
    trait_by_unit,
)
from dbn._base import Model, Settings, new_unsupervised_state, restored_encoding, saved_encoding
from dbn._checks import whole
from dbn._data import Encoding, Inputs, Supervision, as_frame, read_dataset
from dbn._rbm import new_density_state, with_held_out_rows
from dbn._training import State
from dbn._types import Array, ArrayLike, Pair, RandomState

from .inference import LAYERS, annealing, infer
from .training import ConditionalSettings, plan, resolve_defaults

OWNER = "The context of ConditionalRBM"


def _as_columns(context: ArrayLike) -> ArrayLike:
    if context is None:
        raise ValueError(
            "ConditionalRBM requires y to be passed, but the target y is None: give the context."
        )
    if isinstance(context, pd.Series):
        return context.to_frame()
    context = context if hasattr(context, "shape") else np.asarray(context)
    return context.reshape(-1, 1) if len(context.shape) == 1 else context


def _context_units(encoding: Encoding, context: ArrayLike) -> Array:
    try:
        return outputs(encoding.data(encoding.read(_as_columns(context), False, OWNER)), [])
    except ValueError as error:
        raise ValueError(f"In the context: {error}") from None


class ConditionalRBM(ConditionalSettings, Model):
    """An RBM of the rows given their context, which shifts both sets of biases.

    Its energy is ``-(b + A u).v - (c + B u).h - h.W v`` for the context u (Taylor, Hinton and
    Roweis, 2006; Mnih, Larochelle and Hinton, 2011). The context is a table with a row for each row
    of X. Its columns are read as any model's are, so give class labels as text or as a category.
    For a Gaussian unit, A u is multiplied by the precision, so that it shifts the mean.
    """

    _is_feed_forward = False

    def fit(
        self,
        X: ArrayLike,
        context: ArrayLike,
        sample_weight: ArrayLike = None,
        *,
        comm: Comm = None,
    ) -> Self:
        """Train on rows and their contexts. `dbn.datasets.lagged` makes both from sequences."""
        return self._fit(Inputs(X, context, sample_weight, ranks=ranks_of(comm)))

    def partial_fit(
        self, X: ArrayLike, context: ArrayLike, sample_weight: ArrayLike = None
    ) -> Self:
        """Make one pass over these rows at a constant learning rate."""
        return self._fit(Inputs(X, context, sample_weight, streaming=True))

    def resume(  # type: ignore[override]
        self, X: ArrayLike, context: ArrayLike, **fit_arguments: ArrayLike
    ) -> Self:
        """Finish the fit that this model is a `Checkpoint` of, given the arguments of `fit`."""
        return super().resume(X, context, **fit_arguments)

    def _train(self, settings: Self, inputs: Inputs, state: State | None) -> State:
        encoding = (
            restored_encoding(state.notes["context"]) if state else self._new_encoding(inputs)
        )
        units = _context_units(encoding, inputs.y)
        given = partial(Supervision, size=units.shape[1], targets=units)
        dataset = self._read(inputs, state, y=units, supervise=lambda weights, _: given(weights))
        if dataset.profile.has_missing:
            raise ValueError("X contains NaN, and a ConditionalRBM needs complete rows.")
        state = state or new_density_state(settings, "bernoulli", dataset)
        state.notes["context"] = saved_encoding(encoding)
        config = resolve_defaults(settings, state, dataset)
        if config.early_stopping:
            dataset = with_held_out_rows(dataset, state)
        return self._run(plan(config, dataset), config, state, dataset)

    def _new_encoding(self, inputs: Inputs) -> Encoding:
        """Choose the context's units, as if it were the table of a model of its own."""
        contexts = inputs._replace(X=_as_columns(inputs.y))
        dataset = read_dataset(contexts, OWNER, "auto", self._allows_nan, None)
        return new_unsupervised_state(Settings(random_state=0), "bernoulli", dataset).encoding

    @property
    def coefs_(self) -> list[Array]:
        """The transposes of W, A and B, each with a row for every unit that it starts from."""
        return [self._network.layers[name].weights for name in LAYERS]

    @property
    def intercepts_(self) -> list[Array]:
        """The visible biases b and the hidden ones c."""
        return [self._network.top.visible_bias, self._network.top.hidden_bias]

    def _contexts(self, context: ArrayLike, X: ArrayLike = None) -> Data:
        """Return the contexts' units, with those of any rows as their targets."""
        units = _context_units(restored_encoding(self._fitted().notes["context"]), context)
        if X is None:
            return Data(units)
        table = self._encoding.read(X, False, type(self).__name__)
        rows = outputs(self._encoding.data(table), [])
        if len(rows) != len(units):
            raise ValueError(f"X has {len(rows)} rows, but the context has {len(units)}.")
        return Data(units).with_targets(rows)

    def _infer(self, contexts: Data) -> Pair:
        return infer(self._network, contexts, self._key(self._state.seed), self.n_jobs)

    def score_samples(self, X: ArrayLike, context: ArrayLike) -> Array:
        """Return each row's log-likelihood given its context, in nats.

        It is exact if the visible or the hidden units have at most 4,096 states. Otherwise each
        context is annealed to a standard error of about 0.15, which errs a little upwards.
        """
        return self._infer(self._contexts(context, X))[1] + self._encoding.log_jacobian

    def score(self, X: ArrayLike, context: ArrayLike) -> float:
        """Return the mean of `score_samples`, so that a search can maximise likelihood."""
        return float(self.score_samples(X, context).mean())

    def predict_proba(self, context: ArrayLike) -> Array:
        """Return, for each context, the probability that each visible unit is on.

        A binary column has one unit, and a categorical column one for each of its values.
        """
        low, high = ends_by_unit(self._encoding.units)
        if not trait_by_unit(self._encoding.units, "discrete").all():
            raise ValueError("predict_proba needs binary or categorical columns. Use predict.")
        return (self._infer(self._contexts(context))[0] - low) / (high - low)

    def predict(self, context: ArrayLike) -> ArrayLike:
        """Return each column's mean given each context, or the likeliest of its categories."""
        return self._encoding.rows_of(self._infer(self._contexts(context))[0])

    def sample(
        self, context: ArrayLike, *, n_steps: int = 200, random_state: RandomState = None
    ) -> ArrayLike:
        """Draw one row for each context, from a chain of its own whose first half anneals."""
        stages = self._network.bind([annealing(whole("n_steps", n_steps, high=10**7), 1)])
        units = outputs(self._contexts(context), stages, self.n_jobs, self._key(random_state))
        return self._encoding.present(self._encoding.decode_within_support(units))

    def continue_sequence(
        self,
        start: ArrayLike,
        n_frames: int,
        *,
        n_steps: int = 200,
        random_state: RandomState = None,
    ) -> Array:
        """Draw the frames that follow those of `start`, each given the last few before it.

        The model's context must have been earlier frames, the oldest first, as from
        `dbn.datasets.lagged`. `start` needs at least so many frames, and is not returned.
        """
        frames, width = list(np.asarray(as_frame(start))), self.n_features_in_
        n_lags, rest = divmod(len(self._fitted().notes["context"]["column_encoders"]), width)
        if rest or len(frames) < n_lags or len(frames[0]) != width:
            raise ValueError(
                f"The model's context must be whole frames of {width} columns, and start needs at "
                f"least as many frames as it has: {n_lags}."
            )
        rng = seeded(self._key(random_state))
        for _ in range(whole("n_frames", n_frames)):
            context = np.concatenate(frames[-n_lags:])[None]
            frames += list(np.asarray(self.sample(context, n_steps=n_steps, random_state=rng)))
        return np.array(frames[-n_frames:])

    def transform(self, X: ArrayLike, context: ArrayLike) -> Array:  # type: ignore[override]
        """Return the hidden units' means for each row and its context, as float32."""
        data, (weights, _, from_context) = self._contexts(context, X), self.coefs_
        joined = Layer((("gaussian", len(weights) + len(from_context)),), self._network.top.hidden)
        joined.weights[:] = np.vstack([weights, from_context])
        joined.hidden_bias[:] = self.intercepts_[1]
        return means_above(joined, np.hstack([np.asarray(data.targets), data.table]), self.n_jobs)

    def fit_transform(self, X: ArrayLike, context: ArrayLike, **fit_arguments: ArrayLike) -> Array:
        """Fit, and then transform the same rows."""
        return self.fit(X, context, **fit_arguments).transform(X, context)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.target_tags.multi_output = True
        tags.input_tags.allow_nan = False
        return tags
