"""What the classifier and the regressor share: an output layer, and fine-tuning by backprop."""

import functools
from abc import abstractmethod
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from dbn._checks import flag, is_auto, or_auto, real, whole
from dbn._data.rows import hold_out
from dbn._engine.job import Data, Stage, forward, outputs, scores, seeded
from dbn._engine.layer import Layer, random_layer
from dbn._engine.units import Segments
from dbn._estimators.stack import Stack
from dbn._options import Pretraining
from dbn._training import defaults
from dbn._training.continuation import resolve_continuation
from dbn._training.linear_path import Blend, add_linear_path, choose_blend
from dbn._training.method import SETTINGS, resolve_method
from dbn._training.phase import Phase, Stopping
from dbn._training.state import State
from dbn._training.task import Task
from dbn._training.trials import Trials


class Supervised(Stack):
    """A pretrained stack under an output layer."""

    partial_supervision: float
    dropout: Any
    input_dropout: Any
    early_stopping: bool
    validation_fraction: float
    n_iter_no_change: int
    continuation: Any
    _predicts = True

    @abstractmethod
    def _output_side(self, state: State) -> Segments:
        """Return the units of the output layer."""

    @abstractmethod
    def _loss_range(self, state: State, task: Task) -> tuple[float, float]:
        """Return the loss of a perfect model, and of the best one that ignores X."""

    @abstractmethod
    def _validation_score(self, predicted: np.ndarray, data: Data, rows: np.ndarray) -> float:
        """Return what `score` would for these rows."""

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        X_unlabeled: Any = None,
        *,
        comm: Any = None,
    ) -> Self:
        """Pretrain the layers, then fine-tune the whole network.

        Parameters
        ----------
        X : array, memmap, sparse matrix or DataFrame
            Rows in their own units; they are not copied or changed.
        y : array
            Their targets.
        sample_weight : array, optional
            Relative weight of each row.
        X_unlabeled : table, optional
            More rows with the same columns, for pretraining alone.
        comm : mpi4py communicator or Cluster, optional
            Train one model on every rank's rows. All ranks must call `fit`.
        """
        return self._train("fit", X, y, sample_weight, X_unlabeled, comm)

    def _network(self, state: State) -> list[Layer]:
        return [*state.stack(), state.layers["output"]]

    def _automatic_layers(self, state: State, task: Task) -> tuple[str, tuple[int, ...]]:
        return defaults.layers_for(self._sees_pixels(state, task), task.expected(task.rows))

    def _sees_pixels(self, state: State, task: Task) -> bool:
        """Tell images from tables. Once `hidden="auto"` has chosen, its choice is the record."""
        if not defaults.could_be_pixels(state.encoding.segments):
            return False
        if not is_auto(self.hidden):
            return True
        if stack := state.stack():
            return stack[0].hidden[0][0] != "relu"
        return defaults.is_redundant(task.sample_of(defaults.PROBED_ROWS))

    def _output_layer(self, state: State, name: str, below: Layer) -> Layer:
        if name not in state.layers:
            spread = 0.5 / np.sqrt(below.n_hidden)
            state.layers[name] = random_layer(
                below.hidden, self._output_side(state), seeded(state.seed, name), spread
            )
        return state.layers[name]

    def _with_head(
        self, state: State, task: Task, index: int, how: Pretraining
    ) -> tuple[list[Layer], dict[str, Any]]:
        layer = state.layers[f"hidden{index}"]
        weight = real("partial_supervision", self.partial_supervision, 0)
        # The paper found that the first layer is enough: what it learns of the target stays.
        if how.method != "supervised" and not (weight and index == 0):
            return [layer], {}
        return [layer, self._output_layer(state, f"head{index}", layer)], {"supervision": weight}

    def _noise(self, pixels: bool) -> dict[str, Any]:
        dropout, input_dropout = defaults.dropouts_for(pixels)
        return {
            "dropout": real("dropout", or_auto(self.dropout, dropout), 0, 1),
            "input_dropout": real(
                "input_dropout", or_auto(self.input_dropout, input_dropout), 0, 1
            ),
        }

    def _plan(self, state: State, task: Task) -> Iterator[Phase]:
        fraction = real("validation_fraction", self.validation_fraction, 0, 1, "()")
        patience = whole("n_iter_no_change", self.n_iter_no_change)
        continuation = resolve_continuation(self.continuation)
        pixels = self._sees_pixels(state, task)
        noise = self._noise(pixels)
        real("partial_supervision", self.partial_supervision, 0)
        if self.partial_supervision and self.pretrain is None:
            raise ValueError("partial_supervision applies to pretraining, and pretrain is None.")
        if task.streaming and (self.early_stopping or continuation):
            raise ValueError("early_stopping and continuation need a whole fit, not partial_fit.")
        rows, held = task.rows, None
        if flag("early_stopping", self.early_stopping):
            rows, held = hold_out(
                rows, task.supervision.get("labels"), fraction, seeded(state.seed, "split")
            )
            if not len(held):
                raise ValueError(
                    "early_stopping needs rows to hold out: at least two of some class."
                )

        online = task.streaming and self.schedule == "simultaneous"
        yield from self._pretrain(state, task, rows, again=online)
        if len(state.stack()) > state.inherited and not state.usable:
            state.layers.pop("output", None)
            state.tracks.pop("fine-tune", None)
        self._output_layer(state, "output", state.stack()[-1])
        state.usable = True
        layers, fill = self._network(state), self._fill_stages(state)
        stages = [*fill, Stage("backprop", layers, noise, learns=True)]
        stopping = (
            None
            if held is None
            else Stopping(self._validator(state, task, held), patience, keep_best=True)
        )
        loss_range = self._loss_range(state, task)
        trials = self._trials(state, task, fill)
        blend = Blend()
        if self._gains_linear_path(state, task):
            blend = choose_blend(trials, noise, loss_range)
        rule = functools.partial(
            defaults.for_fine_tuning,
            layers,
            task.expected(rows),
            pixels=pixels,
            effort=blend.effort,
        )
        method = resolve_method(vars(self), rule)
        pretrained = self.pretrain is not None
        yield Phase(
            "fine-tune", stages, rows, method, stopping, continuation, pretrained, loss_range
        )
        if blend.share:
            add_linear_path(state, trials, blend.share)

    def _trials(self, state: State, task: Task, fill: list[Stage]) -> Trials:
        return Trials(state.seed, state.encoding, self._output_side(state), task, fill, self.n_jobs)

    def _gains_linear_path(self, state: State, task: Task) -> bool:
        """Tell whether this fit makes a new network for a table, and leaves its design to us.

        Whoever sets the layers or the fine-tuning gets exactly the network that they describe.
        """
        return (
            all(
                is_auto(getattr(self, name)) for name in ("hidden_layer_sizes", "hidden", *SETTINGS)
            )
            and not (self.early_stopping or self.continuation or task.streaming or state.inherited)
            and state.stack()[0].hidden[0][0] == "relu"
        )

    def _validator(self, state: State, task: Task, rows: np.ndarray) -> Any:
        data, layers, fill = (
            task.data(state.encoding.recipe),
            self._network(state),
            self._fill_stages(state),
        )
        weights = np.ones(len(rows)) if data.weights is None else data.weights[rows].astype(float)

        def measure() -> dict[str, float]:
            losses = scores(data, [*fill, Stage("backprop", layers)], self.n_jobs, rows=rows)
            predicted = outputs(
                data, fill + forward(layers), layers[-1].n_hidden, self.n_jobs, rows=rows
            )
            score = self._validation_score(predicted, data, rows)
            own = [(weights * losses).sum(), weights.sum(), score * len(rows), len(rows)]
            loss, weight, score, count = np.sum(task.ranks.gather(own), axis=0).tolist()
            return {"validation_loss": loss / (weight or 1), "validation_score": score / count}

        return measure

    def _outputs(self, X: Any) -> np.ndarray:
        return self._through(X, self._network(self._fitted())).astype(np.float64)
