"""What the RBM and the DBN share as models of the data."""

from collections.abc import Mapping

import numpy as np
from scipy import sparse

from dbn._checks import choice, whole
from dbn._data.frames import with_gaps_filled
from dbn._data.table import Table, column_number, read_table
from dbn._engine.job import Data, outputs
from dbn._engine.seeds import key_from, seeded
from dbn._engine.settings import Gibbs
from dbn._engine.stages import betas_of, gibbs
from dbn._estimators.unsupervised import Unsupervised
from dbn._model import belief
from dbn._model.likelihood import LogPartition, Remembered, digest_of, log_partition
from dbn._planning.arguments import marginalizes
from dbn._types import ArrayLike, RandomState

DEFAULT_RUNS, DEFAULT_STEPS = 100, 10_000


class Generative(Unsupervised):
    """A model that can score, draw and fill in rows."""

    def score(self, X: ArrayLike, y: ArrayLike = None) -> float:
        """Return the mean of `score_samples`, so that a search can maximise likelihood."""
        return float(self.score_samples(X).mean())

    def _complete_data(self, X: ArrayLike) -> Data:
        data = self._data(X)
        cells = data.table.data if sparse.issparse(data.table) else data.table
        if marginalizes(self.missing) and np.isnan(cells).any():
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
        reverse_from: ArrayLike = None,
        random_state: RandomState = None,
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
        state, network, start = self._fitted(), self._network, None
        if reverse_from is not None:
            rows = self._complete_data(reverse_from)
            start = belief.top_states(network, rows, state.seed, self.n_jobs)
        top, key = network.hidden[-1], key_from(seeded(state.seed, "ais"))
        if random_state is not None:
            key = self._key(random_state)
        result = log_partition(top, method, n_runs, n_steps, start, key, self.n_jobs)
        effort = 2**63 if result.method == "exact" else int(n_runs) * int(n_steps)
        known = self._remembered()
        if effort >= (known.effort if known else DEFAULT_RUNS * DEFAULT_STEPS):
            network.log_partition = Remembered(digest_of(top), effort, result)
        return result

    def _remembered(self) -> Remembered | None:
        known = self._network.log_partition
        return known if known and known.digest == digest_of(self._network.hidden[-1]) else None

    def _log_z(self) -> float:
        known = self._remembered()
        return (known.result if known else self.log_partition()).value

    def _sample(
        self,
        n_samples: int,
        labels: np.ndarray | None,
        clamped: Table | None,
        n_steps: int,
        sampler: object,
        random_state: RandomState,
    ) -> ArrayLike:
        network, encoding = self._network, self._network.encoding
        steps, betas = whole("n_steps", n_steps, most=10**7), betas_of(sampler)
        if clamped is None:
            job = belief.free_chain(network, n_samples, labels, steps, betas)
        else:
            data = Data(clamped.values, encoding.recipe)
            job = belief.clamped_chain(network, data, labels, steps, betas)
        units = outputs(*job, len(encoding.means), self.n_jobs, self._key(random_state))
        values = encoding.decode(units) if clamped is None else encoding.fill_in(clamped, units)
        return encoding.present(values)

    def _clamped(self, clamp: ArrayLike, n_samples: int | None) -> tuple[Table | None, int]:
        """Read `clamp` as a row for each sample, with NaN in the free cells, and count them."""
        encoding = self._network.encoding
        n_samples = None if n_samples is None else whole("n_samples", n_samples)
        if clamp is None:
            return None, n_samples or 1
        n_columns = len(encoding.types)
        if isinstance(clamp, Mapping):
            row = np.full(n_columns, np.nan, object if encoding.levels else float)
            for key, value in clamp.items():
                row[column_number(key, encoding.names, n_columns, "clamp")] = value
            clamp = row
        if hasattr(clamp, "columns"):
            table = encoding.read(clamp, True, type(self).__name__)
        else:
            rows = np.atleast_2d(np.asarray(clamp, object if encoding.levels else float))
            if rows.shape[1] != n_columns:
                raise ValueError(
                    f"clamp has {rows.shape[1]} columns, but the model has {n_columns}."
                )
            table = read_table(rows, encoding.levels)._replace(names=encoding.names)
            encoding.check(table, allow_nan=True)
        encoding.check_one_hot(table)
        n_rows = table.n_rows
        if n_samples is not None and n_rows not in (1, n_samples):
            raise ValueError(
                f"clamp has {n_rows} rows; it needs one, or one for each of {n_samples} samples."
            )
        rows = np.broadcast_to(table.dense(), (n_samples or n_rows, n_columns))
        return table._replace(values=rows), len(rows)

    def impute(
        self,
        X: ArrayLike,
        method: str = "mean",
        *,
        n_steps: int = 200,
        random_state: RandomState = None,
    ) -> ArrayLike:
        """Return a copy of `X` with its NaN cells filled in from the first layer's RBM.

        Parameters
        ----------
        X : table
            A pandas DataFrame comes back as one, with its dtypes; integers are rounded.
        method : {"mean", "sample"}
            Each cell's conditional mean (for a category, the likeliest), or one joint draw. Call
            with "sample" several times for multiple imputation.
        n_steps : int
            Length of the clamped Gibbs chain; the mean skips its first quarter.
        random_state : int, optional
            By default means use the model's seed, and each draw is new.
        """
        state, encoding, steps = self._fitted(), self._network.encoding, whole("n_steps", n_steps)
        averages = choice("method", method, ("mean", "sample")) == "mean"
        if (filler := self._filler()) is None:
            raise ValueError(
                "impute needs a model pretrained as RBMs, or with missing='marginalize'."
            )
        table = encoding.read(X, True, type(self).__name__)
        key = self._key(state.seed if averages and random_state is None else random_state)
        stage = gibbs(
            filler, Gibbs(steps, clamp=True, averaged=steps - steps // 4 if averages else 0)
        )
        units = outputs(
            Data(table.values, encoding.recipe), [stage], filler.n_visible, self.n_jobs, key
        )
        values = encoding.fill_in(table, units)
        if not hasattr(X, "iloc"):
            return encoding.present(values.astype(np.result_type(table.values.dtype, "f4")))
        return with_gaps_filled(X, values, encoding.levels)
