"""The RBM inside a model of a table, over columns of states and of real numbers."""

import copy
from math import ceil
from typing import TypedDict

import numpy as np

from dbn._backend import statistics
from dbn._rbm import RBM
from dbn._types import Array, RandomState, Untyped

REAL = 0  # As a column's number of states.
UNIT_TYPES = {REAL: "gaussian", 2: "bernoulli"}
MAX_EPOCHS = 995
REFIT_LENGTH, MIN_REFIT_UPDATES = 0.2, 400  # The first is a fraction of the fit's.
REFIT_PENALTY = 0.1
MAX_UPDATES = 1990  # A longer run of persistent chains is monitored, at several times its cost.


class InnerRBM(TypedDict):
    """An RBM, and the number of states in each of the table's columns."""

    rbm: RBM
    n_states: Array


def _order(n_states: Array) -> Array:
    """Return the RBM's columns: those that vary, sorted by type, which is quicker."""
    order = np.argsort(np.minimum(n_states, 3), kind="stable")
    varies = n_states[order] != 1
    return order[varies] if varies.any() else order[:1]  # An RBM needs some unit.


def fit_rbm(
    cells: Array,
    n_states: Array,
    n_components: int,
    max_work: float,
    max_visits: float,
    min_batch_size: int,
    penalty: float,
    **settings: Untyped,
) -> InnerRBM:
    """Fit to rows with NaN for what is not known. Giving every setting spares the RBM its trials.

    Training visits up to `max_visits` rows, whose Gibbs steps may take `max_work` multiply-adds.
    `penalty` is the weight decay times the number of rows.
    """
    order = _order(n_states)
    rows = statistics.with_every_state(cells, n_states)[:, order]
    n_units = np.where(n_states > 2, n_states, n_states != 1).sum()
    work = 1.3 * (n_units + 60) * n_components + 3500 * (n_states > 2).sum()  # A softmax is dear.
    n_epochs = int(np.clip(round(min(max_work / work, max_visits) / len(rows)), 1, MAX_EPOCHS))
    n_batches = min(MAX_UPDATES // n_epochs, ceil(len(rows) / min_batch_size))
    rbm = RBM(
        n_components,
        visible=[UNIT_TYPES.get(count, "categorical") for count in n_states[order]],
        centered=True,
        early_stopping=False,
        n_epochs=n_epochs,
        batch_size=ceil(len(rows) / n_batches),
        optimizer="adam",
        weight_decay=penalty / len(rows),
        penalty=None,
        precision="float32",
        missing="marginalize" if np.isnan(rows).any() else "error",
        sampler="pcd",
        gibbs_steps=1,
        momentum=0.0,
    ).set_params(**settings)
    return InnerRBM(rbm=rbm.fit(rows), n_states=n_states)


def refit(inner: InnerRBM, cells: Array) -> InnerRBM:
    """Train a copy on for a while, with so little penalty that it weakens no relation."""
    rbm: Untyped = copy.deepcopy(inner["rbm"])
    n_updates = ceil(len(cells) / rbm.batch_size)
    rbm.set_params(
        warm_start=True,
        n_epochs=ceil(max(REFIT_LENGTH * rbm.n_epochs, MIN_REFIT_UPDATES / n_updates)),
        weight_decay=REFIT_PENALTY / len(cells),
        missing="marginalize",
    )
    return inner | {"rbm": rbm.fit(cells[:, _order(inner["n_states"])])}


def impute(
    inner: InnerRBM, cells: Array, method: str, n_steps: int, rng: RandomState = None
) -> Array:
    """Return the rows with states and numbers for their missing cells, as `RBM.impute` does."""
    order = _order(inner["n_states"])
    filled = np.zeros(cells.shape)
    filled[:, order] = inner["rbm"].impute(
        cells[:, order], method, n_steps=n_steps, random_state=rng
    )
    return np.where(inner["n_states"] == REAL, filled, filled.round())


def impute_proba(
    inner: InnerRBM, cells: Array, method: str, n_steps: int, rng: RandomState = None
) -> list[Array]:
    """Return the probabilities of each column's states, as `RBM.impute_proba` does."""
    order = _order(inner["n_states"])
    found = inner["rbm"].impute_proba(cells[:, order], method, n_steps=n_steps, random_state=rng)
    by_column = dict(zip(order, found, strict=True))
    return [by_column.get(column, np.ones((len(cells), 1))) for column in range(cells.shape[1])]


def free_energy(inner: InnerRBM, cells: Array) -> Array:
    """Return each row's free energy, with its missing cells filled in by mean field."""
    cells = cells.copy()
    rows = np.isnan(cells).any(axis=1)
    if rows.any():
        cells[rows] = impute(inner, cells[rows], "mean_field", 20)
    return inner["rbm"].free_energy(cells[:, _order(inner["n_states"])])
