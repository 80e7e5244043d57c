"""What every network shares: it checks its arguments, runs a plan and keeps the result."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from dbn._backend import (
    BoundStages,
    Comm,
    Data,
    Layer,
    Layers,
    Parallelism,
    fill,
    forward,
    key_from,
    outputs,
    ranks_of,
    seed_from,
    seeded,
)
from dbn._checks import choice, is_auto, one_or_each
from dbn._data import ENCODERS, Dataset, Encoding, Inputs, Table, read_dataset
from dbn._io.model_file import library_class
from dbn._training import IMPUTATION, Fit, Network, OptimizerSettings, Plan, State, connect
from dbn._types import Array, ArrayLike, RandomState, Tree, Untyped

from .callbacks import listener_for, read_callbacks
from .estimator import Estimator
from .saving import restored_state, saved_state
from .settings import MISSING_POLICIES, Settings

SHOWN = ("piecewise", "time", "ignored")  # encoders that no unit type describes
MIN_FIRST_ROWS = 5


@dataclass(frozen=True, kw_only=True)
class Config:
    """How a model is trained, with no "auto" left. `config_` shows fields named as arguments."""

    precision: str
    parallelism: Parallelism
    tuning: OptimizerSettings  # of the last phase

    def as_arguments(self) -> Tree:
        """Return the values that were chosen, by the names of the arguments."""
        return vars(self) | vars(self.tuning)


class Model(Settings, ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):  # type: ignore[misc]
    """Training works on a state of its own, which replaces the estimator's only on success."""

    _is_feed_forward = True  # so that a graph of its layers gives its answers

    def _fit(self, inputs: Inputs) -> Self:
        """Do the work of fit, partial_fit and resume. A failure on any rank keeps the old state."""
        with inputs.ranks.together():
            state = self._train(*self._begin(inputs))
        return self._keep(state)

    def _train(self, settings: Self, inputs: Inputs, state: State | None) -> State:
        """Read the rows, resolve the defaults and run the plan, from any earlier state."""
        raise NotImplementedError

    def _begin(self, inputs: Inputs) -> tuple[Self, Inputs, State | None]:
        """Return the checked arguments, the inputs, and a copy of any state to go on from."""
        arguments, kind = self._arguments(), library_class(self)
        checked = {name: check(name, arguments[name]) for name, check in self._checks.items()}
        inputs.ranks.agree({"estimator": kind, "partial_fit": inputs.streaming, **arguments})
        checked["callbacks"] = read_callbacks(self.callbacks)
        checked["random_state"] = inputs.ranks.gather(seed_from(self.random_state))[0]
        settings, earlier = kind(**arguments | checked), None
        if inputs.resuming:
            earlier = self._state.copy()
        elif "_state" in vars(self) and (settings.warm_start or inputs.streaming):
            earlier = self._fitted().continued(inputs.streaming)
            if inputs.streaming:
                inputs = inputs._replace(earlier_weights=earlier.weight_total)
        return settings, inputs, earlier

    def _read(self, inputs: Inputs, earlier: State | None, **how: Untyped) -> Dataset:
        """Read the rows, in the terms of the earlier state if there is one."""
        encoding = earlier.network.encoding if earlier else None
        return read_dataset(
            inputs, type(self).__name__, self.visible, self._allows_nan, encoding, **how
        )

    def _run(self, steps: Plan, config: Config, state: State, dataset: Dataset) -> State:
        """Carry out a plan, and record in the state what it was."""
        if state.unfinished and state.unfinished != dataset.fingerprint():
            raise ValueError(
                "resume needs the same data, weights and ranks as the interrupted fit."
            )
        listener = listener_for(read_callbacks(self.callbacks), self._holding, dataset.ranks)
        if listener and not dataset.streaming:
            state.unfinished = dataset.fingerprint()
        if dataset.streaming and not state.inherited:
            _warn_of_short_start(state.network, dataset)
        state.weight_total = dataset.supervision.weight_total
        state.config = self._resolved_arguments(config, state)
        is_sparse = dataset.profile.is_wide_and_sparse
        fit = Fit(state, dataset, config.parallelism, bool(self.verbose), listener)
        fit.run(connect(step, config.precision, is_sparse) for step in steps)
        state.usable, state.unfinished = True, None
        return state

    def _resolved_arguments(self, config: Config, state: State) -> Tree:
        """Return the arguments that ask for exactly this fit. Callbacks may not outlive it."""
        chosen = config.as_arguments()
        settled = {
            **config.parallelism._asdict(),
            "pretrain": chosen.get("pretrain"),
            "random_state": state.seed,
            "visible": one_or_each(state.encoding.encoders),
        }
        return {
            name: settled.get(name, chosen.get(name) if is_auto(value) else value)
            for name, value in self._arguments().items()
            if name != "callbacks"
        }

    def resume(
        self,
        X: ArrayLike,
        y: ArrayLike = None,
        *,
        comm: Comm = None,
        **fit_arguments: ArrayLike,
    ) -> Self:
        """Finish the fit that this model is a `Checkpoint` of, given the same arguments as `fit`.

        In the reproducible parallel modes the result is the uninterrupted fit's, bit for bit. A
        model whose fit had finished is returned as it is.
        """
        if "_state" not in vars(self):
            raise NotFittedError(
                "There is nothing to resume: load a checkpoint with dbn.load first."
            )
        if not self._state.unfinished:
            return self
        return self._fit(Inputs(X, y, resuming=True, ranks=ranks_of(comm), **fit_arguments))

    def transform(self, X: ArrayLike) -> Array:
        """Return the mean of the top hidden layer for each row, as float32. It never samples."""
        return self._encode(X)

    def _encode(self, X: ArrayLike) -> Array:
        return self._through(X, self._network.hidden)

    @property
    def config_(self) -> Mapping[str, object]:
        """Every argument as the latest fit resolved it, with no "auto" left; read-only.

        ``clone(model).set_params(**model.config_)`` fits the same data to the same bits. One
        value alone may not: giving `n_epochs`, for example, turns automatic early stopping off.
        """
        if "_state" not in vars(self) or not self._state.config:
            raise NotFittedError("config_ is set by fit. A file of format version 1 holds none.")
        own = self.get_params(deep=False)  # a subclass may have other arguments
        return MappingProxyType({name: self._state.config.get(name, own[name]) for name in own})

    def _keep(self, state: State) -> Self:
        for name in ("feature_names_in_", "classes_"):  # which an earlier fit may have had
            self.__dict__.pop(name, None)
        self._state, encoding = state, state.encoding
        self.n_features_in_ = encoding.n_columns
        shown = [name if name in SHOWN else ENCODERS[name].unit for name in encoding.encoders]
        self.visible_ = shown[0] if len(set(shown)) == 1 else shown
        self.history_ = state.history
        self.n_iter_ = state.history[-1]["epoch"] if state.history else 0
        if encoding.names:
            self.feature_names_in_ = np.array(encoding.names, object)
        if state.network.classes is not None:
            self.classes_ = state.network.classes
        return self

    def _holding(self, state: State) -> Self:
        """Return an estimator with these arguments and another state."""
        twin = object.__new__(type(self))
        twin.__dict__.update(vars(self))
        return twin._keep(state)

    def _fitted(self) -> State:
        self._require_state()
        if not self._state.usable:
            raise NotFittedError("This model is still being pretrained. Finish it with resume.")
        return self._state

    @property
    def _network(self) -> Network:
        return self._fitted().network

    @property
    def _encoding(self) -> Encoding:
        return self._network.encoding

    @property
    def _allows_nan(self) -> bool:
        return choice("missing", self.missing, MISSING_POLICIES) != "error"

    def _table(self, X: ArrayLike, allow_unseen: bool = True) -> Table:
        allow_nan = self._allows_nan
        return self._encoding.read(X, allow_nan, type(self).__name__, allow_nan and allow_unseen)

    def _data(self, X: ArrayLike, allow_unseen: bool = True) -> Data:
        return self._encoding.data(self._table(X, allow_unseen))

    def _imputation_model(self) -> Layer | None:
        """Return the RBM that was trained to infer missing values, if there is one."""
        return self._network.layers.get(IMPUTATION)

    def _fill_stages(self) -> BoundStages:
        if not self._allows_nan or (self._encoding.fills and self.missing != "marginalize"):
            return []
        layer = self._imputation_model()
        if layer is None and self.missing != "auto":
            raise ValueError("This model was trained without missing='marginalize'. Fit it again.")
        return [fill(layer or self._network.independent_model, draw=False)]

    def _through(self, X: ArrayLike, layers: Layers) -> Array:
        """Pass the user's rows up through layers, filling in missing values first."""
        if type(X) is np.ndarray and (found := self._network.one_row(X, layers)) is not None:
            return found

        table, network = self._table(X), self._network
        found = outputs(
            network.encoding.data(table), self._fill_stages() + forward(layers), self.n_jobs
        )
        if table.unclipped and network.slopes is not None and layers[-1] in network.head:
            found += np.einsum("src,sco->ro", network.beyond_bounds(table), network.slopes)
        return found

    def _key(self, random_state: RandomState) -> int:
        """Key one sampling call: by its own seed, or by the next in the model's sequence."""
        if random_state is not None:
            return key_from(seeded(seed_from(random_state), "sample"))
        self._state.draws += 1
        return key_from(seeded(self._state.seed, "draw", self._state.draws))

    @property
    def _n_features_out(self) -> int:
        return self._network.top.n_hidden

    def _saved(self) -> Tree:
        return saved_state(self._state)

    def _restore(self, saved: Tree) -> None:
        self._keep(restored_state(saved))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self.missing != "error"
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "_state" in vars(self) and self._state.usable


def _warn_of_short_start(network: Network, dataset: Dataset) -> None:
    is_scaled = any(ENCODERS[name].scaling for name in set(network.encoding.encoders))
    if (is_scaled or network.target_scaling is not None) and len(dataset.rows) < MIN_FIRST_ROWS:
        warnings.warn(
            "The first call to partial_fit fixes the scaling for good, and it has only "
            f"{len(dataset.rows)} row(s). Start with 20 rows or more.",
            stacklevel=6,
        )
