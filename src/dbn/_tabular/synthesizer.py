"""Draws rows like a table's."""

import contextlib
import warnings
from collections.abc import Mapping
from typing import Self

import numpy as np
import pandas as pd

from dbn._backend import fits_in_memory, seeded, statistics
from dbn._checks import is_auto, resolve, whole
from dbn._data import as_series
from dbn._types import Array, ArrayLike, Generator, Pair, RandomState, Tree

from .base import TableModel
from .columns import (
    UNSEEN,
    Column,
    Columns,
    column_names,
    dense_frame,
    has_levels,
    position_of,
    read_column,
    write_column,
)
from .disclosure import MIN_PEOPLE, protect
from .inner import fit_rbm, impute, impute_proba

MAX_WORK = 1e11  # With its independence moves, an update costs about six times its Gibbs step.
N_STEPS, MAX_TRIES = 30, 30
MAX_KEY = 10**15  # A float holds it exactly, and a real key is not met by chance.
NUMERIC_KEYS = ("integer", "floating", "mixed-integer-float", "decimal", "empty")
TEXT_KEYS = ("string", "bytes", "mixed", "mixed-integer")


def _count_keys(column: Column) -> int:
    """Return how many keys can be made up. They run from this number to twice it."""
    dtype = getattr(column["levels"].dtype, "categories", column["levels"]).dtype
    size = getattr(dtype, "itemsize", 8)
    bits = {"i": 8 * size - 1, "u": 8 * size, "f": 6 * size - 1}.get(dtype.kind, 64)
    return int(min(2**bits, MAX_KEY) // 2)


def _make_keys(column: Column, values: Array, rng: Generator) -> pd.Series:
    """Return a distinct key for each value that is not NaN."""
    n_keys = _count_keys(column)
    if len(values) > n_keys:
        raise ValueError(
            f"The dtype of column {column['name']!r} has room for {n_keys} made-up keys. Draw "
            "fewer rows, or fit with it as int64."
        )
    rows = np.flatnonzero(~np.isnan(values))
    keys = n_keys + rng.choice(n_keys, len(rows), replace=False)
    spell = "made-up-{:x}".format if column["cell_type"] in TEXT_KEYS else int
    dtype = column["levels"].dtype
    if dtype == "category":
        dtype = pd.CategoricalDtype(ordered=dtype.ordered)
    return as_series(list(map(spell, keys)), dtype).set_axis(rows).reindex(range(len(values)))


def _check_identifier(column: Column, cells: pd.Series, rng: Generator) -> None:
    """Note the type of an identifier's cells, and require that others can be made up."""
    cells = cells.dropna().astype(object)
    column["cell_type"] = pd.api.types.infer_dtype(cells)
    n_keys = _count_keys(column)
    with contextlib.suppress(TypeError, ValueError, NotImplementedError):
        _make_keys(column, np.zeros(1), rng)
        has_room = n_keys == MAX_KEY // 2 or cells.max() < n_keys
        if has_room and column["cell_type"] in (*NUMERIC_KEYS, *TEXT_KEYS):
            return
    raise ValueError(
        f"X's column {column['name']!r} identifies rows or people, and its dtype has no room for "
        "made-up keys. Leave it out, or convert it to text or int64."
    )


def _read_clamp(columns: Columns, clamp: ArrayLike) -> Array:
    """Read a dict of cells, a frame of some columns or an array of all. The rest is NaN."""
    names = column_names(columns)
    if isinstance(clamp, Mapping | pd.Series):
        if any(np.ndim(cell) or pd.isna(cell) for _, cell in clamp.items()):
            raise ValueError(
                "A dict as clamp needs one value for each column that it names. For several rows, "
                "or free cells, give a DataFrame."
            )
        frame = pd.DataFrame(dict(clamp), index=[0])
    elif hasattr(clamp, "columns"):
        frame = dense_frame(clamp)
    else:
        frame = dense_frame(clamp if np.ndim(clamp) == 2 else [clamp])
        if frame.shape[1] != len(names):
            raise ValueError(f"clamp has {frame.shape[1]} columns, but the table has {len(names)}.")
        frame.columns = names
    is_whole = frame.columns.tolist() == names
    table = np.full((len(frame), len(names)), np.nan)
    for position, (name, cells) in enumerate(frame.items()):
        index = position if is_whole else position_of(columns, name, "clamp")
        table[:, index] = read_column(columns[index], cells)
    return table


def _check_clamp(column: Column, known: Array, values: Array) -> None:
    """Refuse values that a column could not have, and warn of those beyond the `known` ones."""
    given = f"clamp gives column {column['name']!r} a value"
    if column["ignored"] or not len(known) or (has_levels(column) and UNSEEN in values):
        raise ValueError(
            f"{given} not seen in training, or too rare there to be kept. Leave it free, or give "
            f"one like {column['levels'].tolist()[:8]}."
        )
    if not np.allclose(read_column(column, write_column(column, values)), values, 1e-6, 0):
        raise ValueError(
            f"{given} between its whole steps, or beyond its dtype. Give one that the column "
            "could hold."
        )
    if values.min() < known.min() or values.max() > known.max():
        warnings.warn(
            f"{given} outside its range in drawn rows. The other columns are drawn as for the "
            "nearest one within it.",
            stacklevel=3,
        )


def _draw_rows(state: Tree, given: Array, rng: Generator) -> Pair:
    """Return some rows with their NaN cells drawn, and mark those that break a relation."""
    encoders, (inner,) = state["encoders"], state["rbms"]
    parts = statistics.take_apart(state, given, rng)
    parents = np.array([encoder.get("parent", index) for index, encoder in enumerate(encoders)])
    # A given value has a rank only once its parent has a value.
    for parent in np.unique(parents).tolist():
        rows = np.isnan(parts[:, parent]) & ~np.isnan(parts[:, parents == parent]).all(axis=1)
        if rows.any():
            states = statistics.encode(encoders, parts[rows], rng, True)
            prior = impute_proba(inner, states, "mean", N_STEPS, rng)[parent]
            parts[rows, parent] = statistics.draw_parent(encoders, parent, prior, parts[rows], rng)
    states = impute(inner, statistics.encode(encoders, parts, rng, True), "sample", N_STEPS, rng)
    return statistics.put_together(state, statistics.decode(encoders, states, parts, rng), given)


class RBMSynthesizer(TableModel):
    """Draws synthetic rows with a table's own columns, dtypes, spikes and missing values.

    It neither draws nor keeps a level that under five people have, draws rarer numbers from a
    histogram with bounded extremes, and makes up identifiers. That is not differential privacy.

    Parameters
    ----------
    identifiers : default="auto"
        The columns that identify a row or a person, as a list. Their values are neither learned
        nor kept. "auto" goes by the columns' names and values, and warns of each that it finds.
    n_components : default="auto"
        Number of hidden units. "auto" grows with the rows, up to 256.
    effort : default=1.0
        A factor on the length of training.
    n_jobs, random_state : default=None
        As for `RBM`.
    """

    def fit(self, X: ArrayLike, y: ArrayLike = None) -> Self:
        """Learn a DataFrame or an array of numbers, text, categories, dates and missing values.

        Of more than 100,000 rows, that many are drawn at random. `y` is ignored.
        """
        state, table, people = self._begin(X, min_threshold=MIN_PEOPLE)
        n_people = people["count"]
        if n_people < MIN_PEOPLE:
            raise ValueError(
                f"X has n_samples={len(table)} from {n_people} people, too few to hide any of "
                f"them. Give the rows of at least {MIN_PEOPLE}."
            )
        columns = state["columns"]
        frame = dense_frame(X)
        state["array_dtype"] = None if hasattr(X, "columns") else frame[:0].to_numpy().dtype.str
        for index, column in enumerate(columns):
            values = table[:, index]
            may_number = is_auto(self.identifiers) and column["kind"] == "number"
            if column["ignored"] == "scarce":
                values[:] = np.nan
            elif may_number and statistics.is_numbering(values, n_people):
                column["ignored"] = "identifier"
            if column["ignored"] == "identifier":
                _check_identifier(column, frame.iloc[:, index], seeded(0))
        kept = protect(columns, table, people)

        rng = seeded(state["random_state"], "ties")
        state["relations"] = statistics.find_relations(state, table, kept, people)
        parts, kept = statistics.training_parts(state, table, kept, people, rng)
        state["encoders"], kept = statistics.fit_encoders(state, parts, kept, people, rng)
        states = statistics.encode(state["encoders"], kept, rng, False).astype(int)
        n_ranks = [encoder.get("n_ranks", 1) for encoder in state["encoders"]]
        inner = fit_rbm(
            states,
            np.maximum(states.max(axis=0) + 1, n_ranks),
            resolve(self.n_components, int(np.clip(2.5 * np.sqrt(len(states)), 8, 256))),
            max_work=self.effort * MAX_WORK,
            max_visits=self.effort * min(120 * len(states), 6e5),
            min_batch_size=32,
            # Where the columns barely depend on each other, free weights would mostly learn noise.
            penalty=1.2 / np.sqrt(np.clip(statistics.excess_dependence(states), 0.04, 6)),
            learning_rate=np.clip(0.12 / np.sqrt(len(columns)), 0.01, 0.05),
            gibbs_steps=2,
            n_jobs=self.n_jobs,
            random_state=state["random_state"],
        )
        return self._keep(state | {"rbms": [inner]})

    def sample(
        self, n: int | None = None, *, clamp: ArrayLike = None, random_state: RandomState = None
    ) -> ArrayLike:
        """Draw rows: a pandas DataFrame if the model was fitted on a data frame, else an array.

        Parameters
        ----------
        n : int, optional
            How many. By default one, or one for each row of `clamp`.
        clamp : dict or table, optional
            Values to draw the other cells for: ``{column: value}``, or a DataFrame of some of the
            columns, or an array of them all. Its NaN cells are drawn too.
        random_state : int, optional
            By default each call draws afresh.
        """
        state = self._fitted()
        columns, (inner,) = state["columns"], state["rbms"]
        given = _read_clamp(columns, {} if clamp is None else clamp)
        for index, values in enumerate(given.T):
            if len(values := values[~np.isnan(values)]):
                known = state["relations"]["ranges"].get(index, state["encoders"][index]["values"])
                _check_clamp(columns[index], known, values)
        n = len(given) if n is None else whole("n", n)
        if len(given) not in (1, n):
            raise ValueError(f"clamp has {len(given)} rows; it needs one, or one for each of {n}.")
        fits_in_memory(
            "The result", 12.0 * n * inner["n_states"].sum(), "Draw fewer rows at a time."
        )
        given, rng = np.repeat(given, n // len(given), axis=0), self._rng(random_state)
        table, rows = given.copy(), np.arange(n)
        for _ in range(MAX_TRIES):
            table[rows], is_broken = _draw_rows(state, given[rows], rng)
            if not len(rows := rows[is_broken]):
                break
        cells = [
            _make_keys(column, values, rng)
            if column["ignored"] == "identifier"
            else write_column(column, values)
            for column, values in zip(columns, table.T, strict=True)
        ]
        frame = pd.concat(cells, axis=1).set_axis(column_names(columns), axis=1)
        return frame.to_numpy(state["array_dtype"]) if state["array_dtype"] else frame
