"""What the RBM and the DBN share as models of the data."""

import zlib
from collections.abc import Mapping
from dataclasses import asdict

import numpy as np
from scipy import sparse

from dbn._backend import (
    Data,
    Gibbs,
    Layer,
    betas_of,
    fits_in_memory,
    gibbs,
    has_energy,
    key_from,
    outputs,
    seeded,
)
from dbn._base import Unsupervised
from dbn._checks import choice, whole
from dbn._data import Table, as_frame, column_number, read_table, subsample, with_missing_filled
from dbn._types import Array, ArrayLike, RandomState, Tree

from .annealing import PILOT_RUNS, SLOW_STEPS, PilotRun, pilot_run
from .diagnosis import Diagnosis, diagnose
from .drawing import as_states, draw_rows, top_states
from .likelihood import (
    LogPartition,
    annealed_log_partition,
    estimate_of,
    exact_log_partition,
    require_energy,
    warn_of,
)
from .linear import follow_linear_relations
from .sampler import Sampler
from .settings import GenerativeSettings

DEFAULT_RUNS, DEFAULT_STEPS = 256, 6400
DEFAULT_EFFORT = 500_000  # runs times steps, from which an estimate replaces the automatic one
EXACT = 2**63  # the effort of an exact sum
DIAGNOSED_ROWS, DIAGNOSED_SAMPLES, DIAGNOSED_STEPS = 5000, 1000, 400


class Generative(GenerativeSettings, Unsupervised):
    """A model that can score, draw and fill in rows."""

    def score(self, X: ArrayLike, y: ArrayLike = None) -> float:
        """Return the mean of `score_samples`, so that a search can maximise likelihood."""
        return float(self.score_samples(X).mean())

    @property
    def _layer(self) -> Layer:
        """The top RBM."""
        return self._network.top

    def _imputation_model(self) -> Layer | None:
        return self._layer

    def _sampler(self, purpose: str) -> Sampler:
        return Sampler(self._layer, seeded(self._state.seed, purpose), self.n_jobs)

    def _complete_data(self, X: ArrayLike) -> Data:
        data = self._data(X, allow_unseen=False)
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
        reverse_from: ArrayLike = None,
        random_state: RandomState = None,
    ) -> LogPartition:
        """Return the log partition function of the (top) RBM.

        Annealing starts from a mixture that covers the RBM's modes. The most thorough result so
        far is kept, and `score_samples` uses it. One that fails its checks comes with an
        `UnreliableEstimateWarning`.

        Parameters
        ----------
        method : {"auto", "exact", "ais"}
            "auto" is exact when one layer has at most 2**20 states.
        n_runs, n_steps : int
            Annealing runs, and the steps in each.
        reverse_from : table, optional
            Rows, such as the test set, from which to anneal in reverse as a check.
        random_state : int, optional
            By default the model's own seed.
        """
        n_runs, n_steps = whole("n_runs", n_runs, low=2), whole("n_steps", n_steps, high=10**7)
        rows = None if reverse_from is None else self._complete_data(reverse_from)
        result, warning = self._find_log_partition(method, n_runs, n_steps, rows, random_state)
        effort = EXACT if result.method == "exact" else n_runs * n_steps
        if effort >= self._cached_log_z().get("effort", DEFAULT_EFFORT):
            self._cache_log_z(result, warning, effort)
        warn_of(warning)
        return result

    def _find_log_partition(
        self,
        method: str,
        n_runs: int,
        n_steps: int,
        rows: Data | None = None,
        random_state: RandomState = None,
    ) -> tuple[LogPartition, str | None]:
        network, seed = self._network, self._state.seed
        if exact := exact_log_partition(network.top, method, self.n_jobs):
            return exact, None
        rows = rows and top_states(network, rows, seed, self.n_jobs)
        rng = seeded(seed if random_state is None else self._key(random_state), "ais")
        sampler = Sampler(network.top, rng, self.n_jobs)
        return annealed_log_partition(sampler, self._pilot_run(), n_runs, n_steps, rows)

    def _checksum(self) -> int:
        """Tell versions of the top RBM's parameters apart, since a user can edit them in place."""
        return zlib.crc32(self._layer.buffer.data)

    def _pilot_run(self) -> PilotRun:
        network = self._network
        if network.cache.get("checksum") != self._checksum():
            network.cache = {
                "pilot": pilot_run(self._sampler("survey")),
                "checksum": self._checksum(),
            }
        return network.cache["pilot"]

    def _pilot_for_sampling(self) -> PilotRun:
        """Return the pilot run, or slower runs if those may clear its warning."""
        pilot, network = self._pilot_run(), self._network
        if pilot.warning and pilot.is_rough and "slower" not in network.cache:
            sampler = self._sampler("slower")
            network.cache["slower"] = pilot.continued(sampler, PILOT_RUNS // 2, SLOW_STEPS)
        return network.cache.get("slower", pilot)

    def _cache_log_z(self, result: LogPartition, warning: str | None, effort: int) -> None:
        self._network.log_partition = {
            "checksum": self._checksum(),
            "effort": effort,
            "estimate": asdict(result),
            "warning": warning,
        }

    def _cached_log_z(self) -> Tree:
        known = self._network.log_partition
        return known if known and known["checksum"] == self._checksum() else {}

    def _log_z(self) -> float:
        """Return the best log Z known, or find one with no more work than its checks call for."""
        if not self._cached_log_z():
            if exact := exact_log_partition(self._layer, "auto", self.n_jobs):
                self._cache_log_z(exact, None, EXACT)
            elif (pilot := self._pilot_run()).warning or pilot.is_rough:
                found = self._find_log_partition("ais", DEFAULT_RUNS, DEFAULT_STEPS)
                self._cache_log_z(*found, DEFAULT_EFFORT)
            else:
                effort = min(DEFAULT_EFFORT, PILOT_RUNS * pilot.n_steps)
                self._cache_log_z(estimate_of(pilot.runs), None, effort)
        known = self._cached_log_z()
        warn_of(known["warning"])
        return known["estimate"]["value"]

    def diagnose(self, X: ArrayLike) -> Diagnosis:
        """Check the model against rows, best those that it was trained on.

        It asks whether chains mix, whether samples match the rows in their means, correlations and
        clusters without copying them, and whether annealing agrees with itself in both directions.
        `dbn.plot.diagnosis` draws the result.
        """
        network, data = self._network, self._complete_data(X)
        require_energy(*network.hidden)
        rng = seeded(self._state.seed, "diagnose")
        if data.n_rows < 2:
            raise ValueError("diagnose needs at least two rows, and is surer with some hundreds.")
        chosen = rng.permutation(subsample(np.arange(data.n_rows), DIAGNOSED_ROWS))
        rows = as_states(network, data, chosen, key_from(rng))
        pilot, chain = self._pilot_for_sampling(), Gibbs(DIAGNOSED_STEPS)
        samples = draw_rows(
            network, pilot, DIAGNOSED_SAMPLES, None, None, chain, key_from(rng), self.n_jobs
        )
        log_z = self._find_log_partition("auto", 2 * DEFAULT_RUNS, 2 * pilot.n_steps, data)
        remedy = "Train for longer, or with more hidden units."
        if self._state.config.get("sampler", "cd") == "cd":
            remedy = "Train with sampler='auto', whose chains cross between modes."
        top = Sampler(network.top.with_mixture(pilot.base.visible), rng, self.n_jobs)
        return diagnose(network.encoding.units, rows, samples, top, *log_z, remedy)

    def _sample(
        self,
        n_samples: int,
        labels: Array | None,
        clamped: Table | None,
        n_steps: int,
        sampler: object,
        random_state: RandomState,
    ) -> ArrayLike:
        network, encoding = self._network, self._encoding
        chain = Gibbs(whole("n_steps", n_steps, high=10**7), betas_of(sampler))
        fits_in_memory("The result", 8.0 * n_samples * encoding.n_units, "Draw fewer rows.")
        key = self._key(random_state)
        pilot = self._pilot_for_sampling() if has_energy(*network.top.shape) else None
        data = None if clamped is None else Data(clamped.values, encoding.arrays)
        units = draw_rows(network, pilot, n_samples, labels, data, chain, key, self.n_jobs)
        warn_of(pilot.warning if pilot else None, "The fraction of the samples in each mode is")
        if clamped is None:
            return encoding.present(encoding.decode_within_support(units))
        return encoding.present(encoding.fill_in(clamped, units))

    def _clamped(self, clamp: ArrayLike, n_samples: int | None) -> tuple[Table | None, int]:
        """Read `clamp` as a row for each sample, with NaN in the free cells, and count them."""
        encoding = self._encoding
        n_samples = None if n_samples is None else whole("n_samples", n_samples)
        if clamp is None:
            return None, n_samples or 1
        n_columns = encoding.n_columns
        cell_type = object if encoding.levels or encoding.times else float
        if isinstance(clamp, Mapping):
            row = np.full(n_columns, np.nan, cell_type)
            for key, value in clamp.items():
                row[column_number(key, encoding.names, n_columns, "clamp")] = value
            clamp = row
        if hasattr(clamp, "columns"):
            table = encoding.read(clamp, True, type(self).__name__)
        else:
            rows = np.atleast_2d(np.asarray(clamp, cell_type))
            if rows.shape[1] != n_columns:
                raise ValueError(
                    f"clamp has {rows.shape[1]} columns, but the model has {n_columns}."
                )
            table = read_table(rows, encoding.schema)._replace(names=encoding.names)
            encoding.checked(table, allow_nan=True)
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

        Where the other cells all but fix a number by a linear relation, that fills it instead.

        Parameters
        ----------
        X : table
            A data frame comes back as a pandas DataFrame with its dtypes; integers are rounded.
        method : {"mean", "mean_field", "sample"}
            Each cell's conditional mean (for a category, the likeliest), the RBM's own mean-field
            approximation, which has no noise and needs few steps, or one joint draw. For multiple
            imputation, use `RBMImputer.sample`.
        n_steps : int
            Length of the clamped Gibbs chain; the mean skips its first quarter.
        random_state : int, optional
            By default means use the model's seed, and each draw is new.
        """
        encoding = self._encoding
        table, units = self._infer_missing(X, method, n_steps, random_state)
        values = encoding.fill_in(table, units, drawn=method == "sample")
        if hasattr(X, "columns") or not table.is_numeric:
            return with_missing_filled(as_frame(X), values, encoding.schema)
        return values.astype(np.result_type(table.values.dtype, "f4"))

    def _infer_missing(
        self, X: ArrayLike, method: str, n_steps: int, random_state: RandomState
    ) -> tuple[Table, Array]:
        """Return the rows, and the visible units after a chain that is clamped to them."""
        encoding, steps = self._encoding, whole("n_steps", n_steps)
        choice("method", method, ("mean", "mean_field", "sample"))
        if (layer := self._imputation_model()) is None:
            raise ValueError(
                "impute needs a model pretrained as RBMs, or with missing='marginalize'."
            )
        table = encoding.read(X, True, type(self).__name__)
        if method != "sample" and random_state is None:
            random_state = self._state.seed
        chain = Gibbs(
            steps,
            clamp=True,
            mean_field=method == "mean_field",
            move_period=int(method != "mean_field" and has_energy(*layer.shape)),
            averaged=steps - steps // 4 if method == "mean" else 0,
        )
        data, key = Data(table.values, encoding.arrays), self._key(random_state)
        units = outputs(data, [gibbs(layer, chain)], self.n_jobs, key)
        if "gaussian" in self._state.notes and method != "mean_field":
            rng = seeded(key) if method == "sample" else None
            follow_linear_relations(self._state, layer, outputs(data, []), units, rng)
        return table, units
