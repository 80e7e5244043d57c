"""What the RBM and the DBN share as models of the data."""

import zlib
from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse

from dbn._checks import choice, whole
from dbn._data.choose import column_number
from dbn._data.table import Table, read_table
from dbn._engine import chains
from dbn._engine.job import Data, key_from, outputs, seeded
from dbn._engine.layer import Layer
from dbn._estimators.decoding import Decoder
from dbn._likelihood import LogPartition, log_partition

DEFAULT_RUNS, DEFAULT_STEPS = 100, 10_000


class Generative(Decoder):
    """A model that can score, draw and fill in rows."""

    @abstractmethod
    def score_samples(self, X: Any) -> np.ndarray:
        """Return each row's log-likelihood in nats."""

    @abstractmethod
    def _reverse_start(self, X: Any) -> Data:
        """Return states of the top RBM's visible units that stand for these rows."""

    def score(self, X: Any, y: Any = None) -> float:
        """Return the mean of `score_samples`, so that a search can maximise likelihood."""
        return float(self.score_samples(X).mean())

    def _complete_data(self, X: Any) -> Data:
        data = self._data(X, self._allows_nan)
        cells = data.table.data if sparse.issparse(data.table) else data.table
        if self._allows_nan and np.isnan(cells).any():
            raise ValueError(
                "This needs complete rows, and X contains NaN. Drop or impute those rows."
            )
        return data

    def log_partition(
        self,
        method: str = "auto",
        *,
        n_runs: int = DEFAULT_RUNS,
        n_steps: int = DEFAULT_STEPS,
        reverse_from: Any = None,
        random_state: Any = None,
    ) -> LogPartition:
        """Return the log partition function of the (top) RBM.

        The most thorough result so far is kept, and `score_samples` uses it.

        Parameters
        ----------
        method : {"auto", "exact", "ais"}
            "auto" is exact when one side has at most 2**20 states.
        n_runs, n_steps : int
            Annealing runs, and the steps in each.
        reverse_from : table, optional
            Rows, such as the test set, from which to anneal in reverse as a check.
        random_state : int, optional
            By default the model's own seed.
        """
        state = self._fitted()
        top = state.stack()[-1]
        start = None if reverse_from is None else self._reverse_start(reverse_from)
        key = (
            key_from(seeded(state.seed, "ais")) if random_state is None else self._key(random_state)
        )
        result = log_partition(top, method, n_runs, n_steps, start, key, self.n_jobs)
        effort = np.inf if result.method == "exact" else n_runs * n_steps
        if effort >= max(DEFAULT_RUNS * DEFAULT_STEPS, state.cache.get(_digest(top), (0,))[0]):
            state.cache[_digest(top)] = effort, result
        return result

    def _log_z(self) -> float:
        state = self._fitted()
        known = state.cache.get(_digest(state.stack()[-1]))
        return float(known[1] if known else self.log_partition())

    def _clamped(self, clamp: Any, n_samples: int | None) -> Table:
        """Read `clamp` as a table with a row for each sample and NaN in the free cells."""
        encoding = self._state.encoding
        n_columns = len(encoding.types)
        if isinstance(clamp, Mapping):
            row = np.full(n_columns, np.nan, object if encoding.levels else float)
            for key, value in clamp.items():
                row[column_number(key, encoding.names, n_columns, "clamp")] = value
            clamp = row
        if hasattr(clamp, "columns"):
            table = self._read(clamp, self._state, allow_nan=True)
        else:
            rows = np.atleast_2d(np.asarray(clamp, object if encoding.levels else float))
            if rows.shape[1] != n_columns:
                raise ValueError(
                    f"clamp has {rows.shape[1]} columns, but the model has {n_columns}."
                )
            table = read_table(rows, encoding.levels)._replace(names=encoding.names)
            encoding.check(table, allow_nan=True)
        n_rows = table.values.shape[0]
        if n_samples is not None and n_rows not in (1, n_samples):
            raise ValueError(
                f"clamp has {n_rows} rows; it needs one, or one for each of {n_samples} samples."
            )
        return table._replace(
            values=np.broadcast_to(table.dense(), (n_samples or n_rows, n_columns))
        )

    def _keeping_observed(self, table: Table, units: np.ndarray) -> np.ndarray:
        """Decode units into the gaps of a table, whose other cells stay exactly as they are."""
        values = table.dense()
        return np.where(np.isnan(values), self._state.encoding.decode(units), values)

    def impute(
        self, X: Any, method: str = "mean", *, n_steps: int = 200, random_state: Any = None
    ) -> Any:
        """Return a copy of `X` with its NaN cells filled in from the first layer's RBM.

        Parameters
        ----------
        X : table
            A pandas DataFrame comes back as one.
        method : {"mean", "sample"}
            Each cell's conditional mean (for a category, the likeliest), or one joint draw. Call
            with "sample" several times for multiple imputation.
        n_steps : int
            Length of the clamped Gibbs chain; the mean skips its first quarter.
        random_state : int, optional
            By default means use the model's seed, and each draw is new.
        """
        state, steps = self._fitted(), whole("n_steps", n_steps)
        averages = choice("method", method, ("mean", "sample")) == "mean"
        if (filler := self._filler(state)) is None:
            raise ValueError(
                "impute needs a model pretrained as RBMs, or with missing='marginalize'."
            )
        table = self._read(X, state, allow_nan=True)
        key = self._key(state.seed if averages and random_state is None else random_state)
        stage = chains.gibbs(filler, steps, clamp=True, averaged=averages * (steps - steps // 4))
        units = outputs(
            Data(table.values, state.encoding.recipe), [stage], filler.n_visible, self.n_jobs, key
        )
        values = self._keeping_observed(table, units)
        if not hasattr(X, "iloc"):
            return state.encoding.present(values.astype(np.result_type(table.values.dtype, "f4")))
        filled, result = np.asarray(state.encoding.present(values)), X.copy()
        for column in np.flatnonzero(X.isna().any()):
            cells = (
                X.iloc[:, column].astype(object).where(X.iloc[:, column].notna(), filled[:, column])
            )
            result.isetitem(column, cells.infer_objects())
        return result


def _digest(layer: Layer) -> int:
    """Key the cache by the weights, which the user can edit in place."""
    return zlib.crc32(layer.buffer.data)
