"""The deep auto-encoder of Hinton and Salakhutdinov (2006)."""

import functools
from collections.abc import Iterator
from typing import Any

from dbn._engine.job import Stage, scores
from dbn._engine.layer import Layer
from dbn._estimators.decoding import Decoder
from dbn._estimators.parameters import documented
from dbn._estimators.stack import Stack
from dbn._options import Pretraining
from dbn._training import defaults
from dbn._training.method import resolve_method
from dbn._training.phase import Phase
from dbn._training.state import State
from dbn._training.task import Task


@documented
class DeepAutoencoder(Decoder, Stack):
    """A pretrained stack, unrolled into an encoder and a decoder and fine-tuned to reconstruct.

    The last of `hidden_layer_sizes` is the code, which is linear unless `hidden` lists every layer.
    ``hidden="bernoulli", pretrain="rbm"`` is the original recipe, which learns more slowly.
    """

    def __init__(
        self,
        hidden_layer_sizes: Any = (256, 64, 8),
        *,
        visible: Any = "auto",
        hidden: Any = "relu",
        pretrain: Any = "autoencoder",
        pretrain_epochs: int | str = "auto",
        pretrain_learning_rate: float | str = "auto",
        schedule: str = "greedy",
        sampler: Any = "cd",
        gibbs_steps: int = 1,
        centered: bool = False,
        n_epochs: int | str = "auto",
        batch_size: int | str = "auto",
        learning_rate: float | str = "auto",
        learning_rate_schedule: Any = "auto",
        momentum: float | str = "auto",
        weight_decay: float | str = "auto",
        optimizer: Any = "auto",
        missing: str = "error",
        n_jobs: int | None = None,
        parallel: Any = "auto",
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        callbacks: Any = None,
    ) -> None:
        self._store(locals())

    def _hidden_types(self, hidden: Any, depth: int) -> list[Any]:
        types = super()._hidden_types(hidden, depth)
        return types if isinstance(hidden, list | tuple) else [*types[:-1], "gaussian"]

    def _with_head(
        self, state: State, task: Task, index: int, how: Pretraining
    ) -> tuple[list[Layer], dict[str, Any]]:
        # Noise of unit variance is what makes a linear code spread out.
        return [state.layers[f"hidden{index}"]], {"fixed_hidden_precision": True}

    def _downward(self, state: State) -> list[Layer]:
        return state.stack("decoder")[::-1]

    def _network(self, state: State) -> list[Layer]:
        return state.stack() + self._downward(state)

    def _plan(self, state: State, task: Task) -> Iterator[Phase]:
        yield from self._pretrain(state, task, task.rows)
        for index, layer in enumerate(state.stack()):
            if f"decoder{index}" not in state.layers:
                decoder = state.layers[f"decoder{index}"] = layer.mirrored()
                decoder.fold_hidden_precision()  # so that real columns get plain squared error
        state.usable = True
        layers = self._network(state)
        stages = [
            *self._fill_stages(state),
            Stage("backprop", layers, {"reconstruct": True}, learns=True),
        ]
        n_rows = task.expected(task.rows)
        method = resolve_method(
            vars(self), functools.partial(defaults.for_unrolled, layers, n_rows)
        )
        yield Phase("fine-tune", stages, task.rows, method)

    def score(self, X: Any, y: Any = None) -> float:
        """Return the mean of ``log P(x | code(x))`` over the scaled columns: no likelihood."""
        data, state = self._data(X, self._allows_nan), self._state
        reconstruct = Stage("backprop", self._network(state), {"reconstruct": True})
        return float(-scores(data, [*self._fill_stages(state), reconstruct], self.n_jobs).mean())
