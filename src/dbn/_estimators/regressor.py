"""The deep belief network as a regressor."""

from typing import Any, Self

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin

from dbn._data.summary import merge_summaries, summarise
from dbn._data.table import Table
from dbn._data.targets import read_real_targets
from dbn._engine.job import Data
from dbn._engine.units import Segments
from dbn._estimators.parameters import documented
from dbn._estimators.supervised import Supervised
from dbn._training.state import State
from dbn._training.tails import trim_tails
from dbn._training.task import Task


@documented
class DBNRegressor(MultiOutputMixin, RegressorMixin, Supervised):
    """A stack of layers pretrained one by one, then fine-tuned on squared error.

    There may be several targets. Each is standardised inside, and predicted in its own units.
    """

    def __init__(
        self,
        hidden_layer_sizes: Any = "auto",
        *,
        visible: Any = "auto",
        hidden: Any = "auto",
        pretrain: Any = "rbm",
        pretrain_epochs: int | str = "auto",
        pretrain_learning_rate: float | str = "auto",
        schedule: str = "greedy",
        sampler: Any = "cd",
        gibbs_steps: int = 1,
        centered: bool = False,
        partial_supervision: float = 0.0,
        dropout: float | str = "auto",
        input_dropout: float | str = "auto",
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 10,
        continuation: Any = None,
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

    def _read_targets(self, y: Any, n_rows: int) -> np.ndarray:
        return read_real_targets(y, n_rows, type(self).__name__)

    def _supervise(self, state: State, task: Task, y: Any, classes: Any) -> None:
        columns = y.reshape(len(y), -1)
        if state.target_scaling is None:
            own = summarise(Table(columns, None, {}), False, task.rows)
            summary = merge_summaries(task.ranks.gather(own))
            scaling = np.array([summary.mean, np.sqrt(summary.variance)])
            # A constant target is predicted as it is, unless more of a stream is still to come.
            scaling[1, scaling[1] == 0] = task.streaming
            state.target_scaling = scaling.reshape(2, *y.shape[1:])
        offset, scale = state.target_scaling
        if offset.size != columns.shape[1]:
            raise ValueError(f"y has {columns.shape[1]} targets, but the model has {offset.size}.")
        scaled = (columns - offset) / np.where(scale > 0, scale, 1)
        task.supervision |= {
            "targets": scaled.astype(np.float32, order="C"),
            "target_size": offset.size,
        }

    def _refine_encoding(self, state: State, task: Task) -> None:
        state.encoding = trim_tails(self._trials(state, task, fill=[]))

    def _output_side(self, state: State) -> Segments:
        return (("gaussian", state.n_targets),)

    def _loss_range(self, state: State, task: Task) -> tuple[float, float]:
        count = task.supervision["target_size"]
        return count * np.log(2 * np.pi) / 2, count * (np.log(2 * np.pi) + 1) / 2

    def _validation_score(self, predicted: np.ndarray, data: Data, rows: np.ndarray) -> float:
        targets = np.asarray(data.targets)[rows].astype(np.float64)
        variance = targets.var(axis=0)
        return float(
            np.mean(
                1 - ((predicted - targets) ** 2).mean(axis=0) / np.where(variance > 0, variance, 1)
            )
        )

    def partial_fit(
        self, X: Any, y: Any, sample_weight: Any = None, X_unlabeled: Any = None
    ) -> Self:
        """Make one pass over these rows at a constant learning rate.

        The first call fixes the scaling of columns and targets. It also makes one pretraining
        pass; with ``schedule="simultaneous"`` every call does.
        """
        return self._train("partial_fit", X, y, sample_weight, X_unlabeled)

    def predict(self, X: Any) -> np.ndarray:
        """Return each row's targets, shaped as `y` was."""
        scaled = self._outputs(X)
        offset, scale = np.asarray(self._state.target_scaling)
        return scaled.reshape(-1, *offset.shape) * scale + offset
