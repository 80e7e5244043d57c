"""What every estimator shares: reading input, running a plan of phases, and keeping the result."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state
from sklearn.utils.validation import validate_data

from dbn._checks import choice, flag, whole
from dbn._data.choose import choose_encoding
from dbn._data.rows import read_weights, training_rows
from dbn._data.table import Table, merge_levels, read_table
from dbn._engine import chains
from dbn._engine.job import Data, Stage, forward, key_from, outputs, seeded
from dbn._engine.layer import Layer
from dbn._engine.threads import choose_parallel
from dbn._files.codec import decode_state, encode_state
from dbn._training.callbacks import Checkpoint, read_callbacks
from dbn._training.phase import Phase, PhaseRun, Record, Running
from dbn._training.ranks import Ranks, ranks_of
from dbn._training.state import State
from dbn._training.task import Task

FITTED = ("n_features_in_", "feature_names_in_", "visible_", "history_", "n_iter_", "classes_")


def seed_from(random_state: Any) -> int:
    """Read a `random_state` as scikit-learn does; a NumPy Generator works too."""
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    if isinstance(random_state, int | np.integer):
        return whole("random_state", random_state, least=0, most=2**63 - 1)
    if random_state is not None and not isinstance(random_state, np.random.RandomState):
        raise ValueError(
            f"random_state must be None, an integer or a generator; got {random_state!r}."
        )
    return int(check_random_state(random_state).randint(2**31 - 1))


class Model(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator, ABC):
    """Training works on a state of its own, which replaces the estimator's only on success."""

    visible: Any
    hidden: Any
    missing: str
    n_jobs: int | None
    parallel: Any
    random_state: Any
    verbose: int
    warm_start: bool
    callbacks: Any
    _predicts = False
    _state: State

    def _store(self, arguments: dict[str, Any]) -> None:
        """Keep a constructor's arguments untouched, as scikit-learn requires."""
        self.__dict__.update({name: arguments[name] for name in self._get_param_names()})

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self.missing == "marginalize"
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "_state" in vars(self) and self._state.usable

    def __getstate__(self) -> dict[str, Any]:
        kept = {name: value for name, value in super().__getstate__().items() if name not in FITTED}
        if "_state" in kept:
            kept["_state"] = encode_state(self._state)
        return kept

    def __setstate__(self, kept: dict[str, Any]) -> None:
        # Arguments added since the pickle was made take their defaults.
        self.__dict__.update(vars(type(self)()) | kept)
        self.__dict__.pop("_sklearn_version", None)
        if "_state" in kept:
            self._commit(decode_state(*kept["_state"]))

    @abstractmethod
    def _plan(self, state: State, task: Task) -> Iterator[Phase]:
        """Yield the phases of a fit, first adding to `state` any layers that they need.

        A resumed fit walks the same plan, and skips the phases that are done.
        """

    def _read_targets(self, y: Any, n_rows: int) -> np.ndarray | None:
        """Check `y`, and return it as an array with a row for each of X's."""
        return None

    def _supervise(self, state: State, task: Task, y: Any, classes: Any) -> None:
        """Put the targets into the task, and what decodes them into the state."""

    def _refine_encoding(self, state: State, task: Task) -> None:
        """Change a new state's encoding in the light of the targets."""

    def _read_task(
        self,
        state: State | None,
        X: Any,
        y: Any,
        sample_weight: Any,
        X_unlabeled: Any,
        ranks: Ranks,
        streaming: bool,
    ) -> tuple[Task, np.ndarray | None]:
        inputs = [X] if X_unlabeled is None else [X, X_unlabeled]
        if state is not None:
            tables = [self._read(part, state, self._allows_nan) for part in inputs]
        else:
            tables = [read_table(part) for part in inputs]
            found = [(table.values.shape[1], table.names, table.levels) for table in tables]
            widths, names, levels = zip(
                *(entry for rank in ranks.gather(found) for entry in rank), strict=True
            )
            if len(set(widths)) > 1 or len({tuple(given) for given in names if given}) > 1:
                raise ValueError("X, X_unlabeled and every rank's rows must have the same columns.")
            if len(levels) > 1 and any(levels):
                tables = [read_table(part, merge_levels(list(levels))) for part in inputs]
        table = tables[0]
        targets = self._read_targets(y, table.values.shape[0])
        weights = read_weights(sample_weight, table.values.shape[0])
        sortable = (
            None
            if targets is None
            else np.unique(targets, return_inverse=True)[1].reshape(targets.shape)
        )
        rows, weights = training_rows(table, sortable, weights)
        unlabelled = tables[1] if len(tables) > 1 else None
        return Task(
            table, unlabelled, rows, ranks, self._allows_nan, streaming, {"weights": weights}
        ), targets

    def _new_state(self, task: Task) -> State:
        encoding = choose_encoding(
            self.visible,
            task.table,
            task.summary,
            lambda: task.sample,
            task.count_values,
            predicts=self._predicts,
            bounded="exponential" in np.ravel(np.array(self.hidden, object))[:1].tolist(),
        )
        return State(task.ranks.gather(seed_from(self.random_state))[0], encoding)

    def _train(
        self,
        mode: str,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        X_unlabeled: Any = None,
        comm: Any = None,
        classes: Any = None,
    ) -> Self:
        """Train in one of three modes: "fit", "partial_fit" or "resume"."""
        ranks = ranks_of(comm)
        with ranks.together():
            callbacks = read_callbacks(self.callbacks)
            choose_parallel(self.parallel, self.n_jobs, 1, 1)
            if not isinstance(self.verbose, bool):
                whole("verbose", self.verbose, least=0)
            continues = flag("warm_start", self.warm_start) or mode != "fit"
            state = self._state.copy() if continues and "_state" in vars(self) else None
            if state is not None and not state.usable and mode != "resume":
                self._fitted()
            task, targets = self._read_task(
                state, X, y, sample_weight, X_unlabeled, ranks, mode == "partial_fit"
            )
            state = state or self._new_state(task)
            self._supervise(state, task, targets, classes)
            self._normalise_weights(task)
            if not state.layers and mode == "fit":
                self._refine_encoding(state, task)
            self._begin(mode, state, task, checkpointed=bool(callbacks))
            self._run_plan(state, task, callbacks)
        self._commit(state)
        return self

    @staticmethod
    def _normalise_weights(task: Task) -> None:
        """Give the weights a mean of 1, so that the learning rate keeps its meaning."""
        weights = task.supervision["weights"]
        total = np.sum(
            task.ranks.gather(len(task.rows) if weights is None else weights[task.rows].sum())
        )
        mean = total / task.total(task.rows)
        if not mean > 0:
            raise ValueError("sample_weight and class_weight leave every row with zero weight.")
        if weights is not None:
            task.supervision["weights"] = (weights / mean).astype(np.float32)

    def _begin(self, mode: str, state: State, task: Task, checkpointed: bool) -> None:
        if mode == "resume":
            if state.unfinished != task.fingerprint():
                raise ValueError(
                    "resume needs the same data, weights and ranks as the interrupted fit."
                )
            return
        state.inherited = len(state.stack())
        state.unfinished = task.fingerprint() if checkpointed and mode == "fit" else None
        if mode == "fit":
            state.usable = False
            for track in state.tracks.values():
                track.epoch, track.done, track.best_loss, track.stale_epochs, track.saved = (
                    0,
                    False,
                    None,
                    0,
                    {},
                )

    def _run_plan(self, state: State, task: Task, callbacks: list[Any]) -> None:
        def after_epoch(record: Record) -> bool:
            if not callbacks:
                return False
            current = object.__new__(type(self))
            current.__dict__.update(vars(self))
            current._commit(state)
            called = [c for c in callbacks if task.ranks.rank == 0 or not isinstance(c, Checkpoint)]
            answers = [callback(current, record) for callback in called]
            return any(
                task.ranks.gather(any(isinstance(a, bool | np.bool_) and a for a in answers))
            )

        data = task.data(state.encoding.recipe)
        how = Running(self.n_jobs, self.parallel, self.verbose)
        for phase in self._plan(state, task):
            track = state.tracks.get(phase.name)
            if task.streaming or (phase.method.n_epochs and not (track and track.done)):
                # Only the latest phase is ever continued, unless a stream runs several in turn.
                for name, earlier in state.tracks.items():
                    if name != phase.name and not task.streaming and earlier.done:
                        earlier.memory, earlier.setup = {}, ""
                PhaseRun(phase, state, task, data, how).run(after_epoch)
        state.usable, state.unfinished = True, None

    def _commit(self, state: State) -> None:
        for name in FITTED:
            self.__dict__.pop(name, None)
        self._state, types = state, state.encoding.types
        self.n_features_in_ = len(types)
        self.visible_ = types[0] if len(set(types)) == 1 else list(types)
        self.history_ = state.history
        self.n_iter_ = state.history[-1]["epoch"] if state.history else 0
        if state.encoding.names:
            self.feature_names_in_ = np.array(state.encoding.names, object)
        if state.classes is not None:
            self.classes_ = state.classes

    def resume(self, X: Any, y: Any = None, **fit_arguments: Any) -> Self:
        """Finish the fit that this model is a `Checkpoint` of, given the same arguments as `fit`.

        In the reproducible parallel modes the result is the uninterrupted fit's, bit for bit. A
        model whose fit had finished is returned as it is.
        """
        if "_state" not in vars(self):
            raise NotFittedError(
                "There is nothing to resume: load a checkpoint with dbn.load first."
            )
        return self._train("resume", X, y, **fit_arguments) if self._state.unfinished else self

    def _fitted(self) -> State:
        if "_state" not in vars(self):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        if not self._state.usable:
            raise NotFittedError("This model is still being pretrained. Finish it with resume.")
        return self._state

    @property
    def _allows_nan(self) -> bool:
        return bool(choice("missing", self.missing, ("error", "marginalize")) == "marginalize")

    def _read(self, X: Any, state: State, allow_nan: bool) -> Table:
        """Read rows for a model whose columns are already fixed."""
        encoding = state.encoding
        if encoding.names or hasattr(X, "columns"):
            validate_data(
                self, X, reset=False, skip_check_array=True, ensure_2d=hasattr(X, "columns")
            )
        table = read_table(X, encoding.levels)
        if table.values.shape[1] != len(encoding.types):
            raise ValueError(
                f"X has {table.values.shape[1]} features, but {type(self).__name__} is expecting "
                f"{len(encoding.types)} features as input."
            )
        encoding.check(table, allow_nan)
        return table

    def _filler(self, state: State) -> Layer | None:
        """Return the RBM that models the columns, if there is one."""
        return state.layers.get("filler")

    def _fill_stages(self, state: State) -> list[Stage]:
        if not self._allows_nan:
            return []
        if (filler := self._filler(state)) is None:
            raise ValueError("This model was trained without missing='marginalize'. Fit it again.")
        return [chains.fill(filler, draw=False)]

    def _data(self, X: Any, allow_nan: bool) -> Data:
        state = self._fitted()
        return Data(self._read(X, state, allow_nan).values, state.encoding.recipe)

    def _through(self, X: Any, layers: list[Layer]) -> np.ndarray:
        """Pass the user's rows up through layers, filling in missing cells first."""
        data, stages = self._data(X, self._allows_nan), self._fill_stages(self._state)
        return outputs(data, stages + forward(layers), layers[-1].n_hidden, self.n_jobs)

    def _key(self, random_state: Any) -> int:
        """Key one sampling call: by its own seed, or by the next in the model's sequence."""
        if random_state is not None:
            return key_from(seeded(seed_from(random_state), "sample"))
        self._state.draws += 1
        return key_from(seeded(self._state.seed, "draw", self._state.draws))

    def transform(self, X: Any) -> np.ndarray:
        """Return the mean of the top hidden layer for each row, as float32. It never samples."""
        return self._through(X, self._fitted().stack())

    @property
    def _n_features_out(self) -> int:
        return self._fitted().stack()[-1].n_hidden
