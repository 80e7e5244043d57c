"""Finds a table's outlying rows, and the cells that make them so."""

from typing import Self, cast

import numpy as np
import pandas as pd
from sklearn.base import OutlierMixin

from dbn._backend import seeded, statistics
from dbn._checks import is_auto, real, resolve
from dbn._types import Array, ArrayLike, Auto, Pair

from .base import TableModel, like
from .disclosure import protect
from .inner import REAL, InnerRBM, fit_rbm, free_energy

PILOT_EFFORT, PILOT_PENALTY = 0.2, 100  # The penalty keeps it from learning small clusters.
WEIGHTS = (0.2, 0.4, 0.4)  # Of the pilot, of the RBM of the plausible rows, and of that of all.
MAX_WORK = 3e10
MARGIN = 2  # The factor on the last RBM's own limit, from its median.


def _free_energies(rbms: list[InnerRBM], cells: Array) -> Pair:
    """Return the rows' weighted mean free energy, and that by the RBM of all the rows."""
    by_rbm = [free_energy(inner, cells) for inner in rbms]
    return np.dot(WEIGHTS, by_rbm), by_rbm[-1]


class RBMOutlierDetector(OutlierMixin, TableModel):  # type: ignore[misc]
    """Scores how unusual rows are, even if there are outliers among those that it is fitted on.

    It averages three RBMs: a regularised one of the central rows, one of the rows which that finds
    plausible, and one of them all. A missing value is never unusual, and a new level is.

    Parameters
    ----------
    contamination : default="auto"
        Fraction of the training rows to call outliers, up to 0.5. "auto" calls at most about
        1% of clean rows so, and more if they lie far beyond the others.
    identifiers : default="auto"
        The columns that identify a row or a person, as a list. Their values are neither learned
        nor kept. "auto" goes by the columns' names and values, and warns of each that it finds.
    n_components : default="auto"
        Number of hidden units in each RBM. "auto" is up to 128.
    effort : default=1.0
        A factor on the length of training.
    n_jobs, random_state : default=None
        As for `RBM`.
    """

    contamination: float | Auto = "auto"

    def fit(self, X: ArrayLike, y: ArrayLike = None) -> Self:
        """Learn a DataFrame or an array of numbers, text, categories, dates and missing values.

        Of more than 100,000 rows, that many are drawn at random. `y` is ignored.
        """
        if not is_auto(self.contamination):
            real("contamination", self.contamination, 0, 0.5, "[]")
        state, table, people = self._begin(X, min_threshold=2)
        kept = protect(state["columns"], table, people)
        encoders = state["encoders"] = statistics.fit_robust_encoders(state, table, kept)
        n_states = np.array(
            [e["bins"].max(initial=0) + 1 if "bins" in e else REAL for e in encoders]
        )
        cells, costs = statistics.robust_cells(encoders, table)
        rng = seeded(state["random_state"], "members")

        def fit_member(rows: Array, effort: float, penalty: float) -> InnerRBM:
            return fit_rbm(
                statistics.with_noise(encoders, rows, rng),
                n_states,
                resolve(self.n_components, int(np.clip(len(rows), 16, 128))),
                max_work=effort * MAX_WORK,
                max_visits=effort * min(300 * len(rows), 1.6e5),
                min_batch_size=64,
                penalty=penalty,
                learning_rate=min(0.02, 1.3 / len(n_states)),
                sampler="cd",
                momentum=0.5,
                n_jobs=self.n_jobs,
                random_state=int(rng.integers(2**31)),
            )

        # An RBM of all the rows learns a cluster of outliers, and one of the central rows finds the
        # ordinary tails unusual. So a pilot fit to the latter decides which others to take back.
        is_central = statistics.are_central(cells[:, n_states == REAL])
        pilot = fit_member(cells[is_central], PILOT_EFFORT * self.effort, PILOT_PENALTY)
        energies = free_energy(pilot, cells)
        plausible = cells[statistics.are_plausible(energies, energies[is_central])]
        state["rbms"] = [pilot, *(fit_member(rows, self.effort, 1) for rows in (plausible, cells))]
        energies, own = _free_energies(state["rbms"], cells)
        energies += costs.sum(axis=1)
        median, n_units = np.median(energies), len(pilot["rbm"].intercept_visible_)
        if is_auto(self.contamination):
            limit = statistics.automatic_limit(energies, n_units, 1)
            state["last_limit"] = statistics.automatic_limit(own, n_units, MARGIN)
        else:
            limit = np.quantile(energies, 1 - cast(float, self.contamination))
        return self._keep(state | {"median_free_energy": median, "offset": median - limit})

    @property
    def offset_(self) -> float:
        """The score below which a row is an outlier."""
        return float(self._fitted()["offset"])

    def score_samples(self, X: ArrayLike) -> Array:
        """Return each row's log-likelihood less the median training row's. Lower is rarer."""
        state = self._fitted()
        cells, costs = statistics.robust_cells(state["encoders"], self._read(X)[1])
        energies, own = _free_energies(state["rbms"], cells)
        scores = state["median_free_energy"] - (energies + costs.sum(axis=1))
        # Long tails put the limit far out. A row that even the RBM of all the rows finds far too
        # unlikely breaks a relation, and belongs beyond the limit too.
        excess = own - state.get("last_limit", np.inf)
        return np.where(excess > 0, np.minimum(scores, state["offset"] - excess), scores)

    def decision_function(self, X: ArrayLike) -> Array:
        """Return `score_samples` less `offset_`, which is negative for outliers."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: ArrayLike) -> Array:
        """Return -1 for each outlier, and 1 for the other rows."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def explain(self, X: ArrayLike) -> ArrayLike:
        """Return the nats that each row's score would gain if each cell were as the rest suggest.

        The result has the shape of `X`, and is a DataFrame if that is. Two cells that contradict
        each other may both be high, so a row's figures need not add up to its score.
        """
        frame, table = self._read(X)
        rbms = self._state["rbms"]
        cells, gains = statistics.robust_cells(self._state["encoders"], table)
        energies, _ = _free_energies(rbms, cells)
        for column in range(cells.shape[1]):
            without = cells.copy()
            without[:, column] = np.nan
            gains[:, column] += energies - _free_energies(rbms, without)[0]
        return like(X, pd.DataFrame(gains.clip(0), frame.index, frame.columns))
