"""Greedy layer-wise pretraining, shared by every estimator with several layers."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from dbn._checks import choice, is_auto, or_auto, whole
from dbn._engine import chains
from dbn._engine.job import Stage, forward, outputs, scores
from dbn._engine.layer import Layer
from dbn._engine.units import UNITS, Segments
from dbn._estimators.base import Model
from dbn._estimators.layers import chain_settings, contrastive, new_rbm
from dbn._options import Pretraining
from dbn._training import defaults
from dbn._training.method import Method, resolve_method
from dbn._training.phase import Phase, Stopping
from dbn._training.state import State
from dbn._training.task import Task, spread_over

PRETRAIN_NAMES = ("pretrain_epochs", "pretrain_learning_rate")


class Stack(Model):
    """A model whose hidden layers are named hidden0, hidden1, ... in its state."""

    hidden_layer_sizes: Any
    pretrain: Any
    schedule: str
    _shared_with_pretraining: tuple[str, ...] = ("batch_size",)
    _pretrains_at_length = False

    @property
    def coefs_(self) -> list[np.ndarray]:
        """Each layer's weights from the bottom up, with a row for each of its inputs."""
        return [layer.weights for layer in self._network(self._fitted())]

    @property
    def intercepts_(self) -> list[np.ndarray]:
        """Each layer's biases, from the bottom up."""
        return [layer.hidden_bias for layer in self._network(self._fitted())]

    def _network(self, state: State) -> list[Layer]:
        return state.stack()

    def _automatic_layers(self, state: State, task: Task) -> tuple[str, tuple[int, ...]]:
        return "bernoulli", (256, 256)

    def _hidden_sides(self, state: State, task: Task) -> list[Segments]:
        """Read `hidden` and `hidden_layer_sizes`, which must agree with any layers there are."""
        existing = [layer.hidden for layer in state.stack()]
        if state.inherited:
            unit, sizes = existing[0][0][0], tuple(side[0][1] for side in existing)
        else:
            unit, sizes = self._automatic_layers(state, task)
        given = or_auto(self.hidden_layer_sizes, sizes)
        given = list(given) if isinstance(given, list | tuple | np.ndarray) else [given]
        if not given:
            raise ValueError("hidden_layer_sizes is empty; it needs at least one layer.")
        units = self._hidden_types(or_auto(self.hidden, unit), len(given))
        sides: list[Segments] = [
            ((choice("hidden", name, UNITS), whole("Each of hidden_layer_sizes", size)),)
            for name, size in zip(units, given, strict=True)
        ]
        if sides[: len(existing)] != existing or (
            task.streaming and existing and sides != existing
        ):
            raise ValueError(
                "While training continues, hidden_layer_sizes and hidden cannot change; "
                "fit with warm_start=True can only add layers on top."
            )
        return sides

    def _hidden_types(self, hidden: Any, depth: int) -> list[Any]:
        if not isinstance(hidden, list | tuple):
            return [hidden] * depth
        if len(hidden) != depth:
            raise ValueError(f"hidden names {len(hidden)} unit types for {depth} hidden layers.")
        return list(hidden)

    def _pretraining(self) -> Pretraining | None:
        choice("schedule", self.schedule, ("greedy", "simultaneous"))
        chain_settings(self)  # a mistyped sampler is an error even where no RBM is trained
        if self.pretrain is None or isinstance(self.pretrain, Pretraining):
            how = self.pretrain
        else:
            how = Pretraining(
                choice("pretrain", self.pretrain, ("rbm", "autoencoder", "supervised", None))
            )
        if how and how.method == "supervised" and not self._predicts:
            raise ValueError(
                "pretrain='supervised' needs targets: use DBNClassifier or DBNRegressor."
            )
        return how

    def _input_of(self, state: State, index: int, draw: bool = False) -> list[Stage]:
        """Return the fixed stages that feed hidden layer `index`."""
        return self._fill_stages(state) + forward(state.stack()[:index], draw)

    def _input_means(self, state: State, task: Task, index: int) -> np.ndarray:
        if index == 0:
            return state.encoding.means
        below = state.stack()[index - 1]
        rows = spread_over(task.with_unlabelled(task.rows), 500)
        codes = outputs(
            task.data(state.encoding.recipe),
            self._input_of(state, index),
            below.n_hidden,
            rows=rows,
        )
        return np.mean(task.ranks.gather(codes.mean(axis=0, dtype=np.float64)), axis=0)

    def _new_layer(self, state: State, task: Task, index: int, sides: list[Segments]) -> Layer:
        visible = sides[index - 1] if index else state.encoding.segments
        means = self._input_means(state, task, index)
        return self._start_layer(state, task, index, visible, sides[index], means)

    def _start_layer(
        self,
        state: State,
        task: Task,
        index: int,
        visible: Segments,
        hidden: Segments,
        means: np.ndarray,
    ) -> Layer:
        how, n_rows = self._pretraining(), task.total(task.with_unlabelled(task.rows))
        as_rbm = how is not None and how.method == "rbm"
        # Rectifiers tell inputs apart only by their weights' signs, and small ones start too alike.
        glorot = not as_rbm or hidden[0][0] == "relu"
        at_length = as_rbm and self._pretrains_at_length
        return new_rbm(state, f"hidden{index}", visible, hidden, means, n_rows, glorot, at_length)

    def _learning_stages(
        self, state: State, task: Task, index: int, how: Pretraining
    ) -> list[Stage]:
        """Return the stages that pretrain one layer, given its input."""
        layers, settings = self._with_head(state, task, index, how)
        settings["draw"] = how.propagation == "sample"
        if how.method == "rbm":
            return [contrastive(self, layers, **settings)]
        objective = "backprop" if how.method == "supervised" else "autoencoder"
        return [Stage(objective, layers, settings | {"corruption": how.corruption}, learns=True)]

    def _with_head(
        self, state: State, task: Task, index: int, how: Pretraining
    ) -> tuple[list[Layer], dict[str, Any]]:
        """Return a layer, any temporary output layer on it, and the settings that go with them."""
        return [state.layers[f"hidden{index}"]], {}

    def _pretraining_method(
        self, layer: Layer, task: Task, rows: np.ndarray, how: Pretraining
    ) -> Method:
        given = vars(how) | {name: getattr(self, name) for name in PRETRAIN_NAMES}
        given |= {
            name: getattr(self, name)
            for name in self._shared_with_pretraining
            if is_auto(given[name])
        }
        rule = self._pretraining_defaults(layer, how, task.expected(rows))
        return resolve_method(given, rule, PRETRAIN_NAMES)

    def _pretraining_defaults(self, layer: Layer, how: Pretraining, n_rows: int) -> Any:
        return functools.partial(defaults.for_pretraining, layer, how.method, n_rows)

    def _filler_phases(self, state: State, task: Task, rows: np.ndarray) -> Iterator[Phase]:
        """Train the RBM that fills missing cells. It stays generative while the stack is tuned."""
        encoding, n_rows = state.encoding, task.total(rows)
        if "filler" not in state.layers:
            hidden = (("bernoulli", int(np.clip(8 * len(encoding.means), 64, 512))),)
            state.layers["filler"] = new_rbm(
                state, "filler", encoding.segments, hidden, encoding.means, n_rows
            )
        filler = state.layers["filler"]
        given = dict.fromkeys([*vars(Pretraining()), "n_epochs", "learning_rate"], "auto")
        rule = functools.partial(defaults.for_density, filler, task.expected(rows))
        learn = Stage("contrastive", [filler], {"steps": 1, **filler.path()}, learns=True)
        yield Phase(
            "missing values",
            [chains.fill(filler, draw=True), learn],
            rows,
            resolve_method(given, rule),
        )

    def _reconstruction_rule(
        self, state: State, task: Task, rows: np.ndarray, indices: range, how: Pretraining
    ) -> Stopping | None:
        """Return the paper's stopping rule, on a fixed sample of the training rows."""
        if how.tol is None:
            return None
        data, rows = task.data(state.encoding.recipe), spread_over(rows)
        stages = self._input_of(state, indices[0]) + self._reconstruction_stages(
            state, task, indices
        )

        def measure() -> dict[str, float]:
            error = scores(data, stages, self.n_jobs, rows=rows).mean()
            return {"validation_loss": float(np.mean(task.ranks.gather(error)))}

        return Stopping(measure, patience=1, tolerance=how.tol)

    def _reconstruction_stages(self, state: State, task: Task, indices: range) -> list[Stage]:
        return [Stage("autoencoder", [state.stack()[index]]) for index in indices]

    def _pretrain(
        self, state: State, task: Task, labelled: np.ndarray, again: bool = False
    ) -> Iterator[Phase]:
        """Build the hidden layers, and yield phases to pretrain the new ones, or all `again`."""
        sides, how = self._hidden_sides(state, task), self._pretraining()
        everything = task.with_unlabelled(labelled)
        rows = labelled if how and how.method == "supervised" else everything
        first = 0 if again else state.inherited
        if self._allows_nan and (task.streaming or first == 0):
            yield from self._filler_phases(state, task, everything)
        together = self.schedule == "simultaneous" or task.streaming
        new = range(first, len(sides))
        for indices in (
            [new] * bool(new) if together else [range(index, index + 1) for index in new]
        ):
            for index in indices:
                if f"hidden{index}" not in state.layers:
                    state.layers[f"hidden{index}"] = self._new_layer(state, task, index, sides)
            if how is None:
                continue
            stages = self._input_of(state, indices[0], how.propagation == "sample")
            for index in indices:
                stages += self._learning_stages(state, task, index, how)
            # One optimiser serves the phase, so the least stable layer chooses it.
            layers = state.stack()[indices[0] : indices[-1] + 1]
            method = self._pretraining_method(min(layers, key=defaults.is_bounded), task, rows, how)
            name = "pretrain" if together else f"pretrain layer {indices[0] + 1}"
            yield Phase(
                name,
                stages,
                rows,
                method,
                self._reconstruction_rule(state, task, rows, indices, how),
            )
        if not task.streaming:
            for name in [name for name in state.layers if name.startswith("head")]:
                del state.layers[name]
