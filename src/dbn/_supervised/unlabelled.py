"""Decides from held-out labels how a classifier uses its unlabelled rows.

The graph and the consistency loss both assume that nearby rows share a class. Where that is false
they do harm, so each must first beat the labelled rows alone, by more than chance would.
"""

import functools
from collections.abc import Callable

import numpy as np
from threadpoolctl import threadpool_limits

from dbn._backend import read_parallelism, seeded, statistics
from dbn._checks import is_auto
from dbn._data import Dataset
from dbn._training import State
from dbn._types import Array, Pair

from .consistency import USUAL_CONSISTENCY, suits_consistency
from .settings import ClassifierSettings

MAX_GRAPH_ROWS, MAX_GRAPH_CELLS = 70_000, 2**26  # which bound its time and its memory
MAX_CLASSES = 100
COMPONENTS, NEIGHBOURS = 50, 7  # bench/few_labels.py measures these
FOLDS, ENOUGH_HELD_OUT = 4, 1000
MIN_EVIDENCE = 1.645  # standard errors, which chance gives one time in twenty

Trial = Callable[[Dataset, float, Array], Array]
"""Fits some rows with a given consistency, and returns the classes that it predicts for others."""


def _nearest_neighbours(units: Array, are_images: bool) -> Pair:
    """Return the distances to each row's nearest others, and those rows. It overwrites `units`."""
    from sklearn.decomposition import PCA
    from sklearn.neighbors import NearestNeighbors

    if are_images:  # whose faint pixels matter as much as their bright ones
        np.sqrt(units.clip(0, out=units), out=units)
    points = PCA(min(COMPONENTS, *units.shape), copy=False, random_state=0).fit_transform(units)
    if are_images:
        points[:] = statistics.on_sphere(points)
    search = NearestNeighbors(n_neighbors=min(NEIGHBOURS, len(points) - 1), algorithm="brute")
    return search.fit(points).kneighbors()


class Graph:
    """The labelled rows and a sample of the others, of all ranks, each joined to its nearest."""

    def __init__(self, state: State, dataset: Dataset, n_jobs: int) -> None:
        self.dataset, ranks = dataset, dataset.ranks
        self.encoding = encoding = state.encoding
        count = min(MAX_GRAPH_ROWS, MAX_GRAPH_CELLS // encoding.n_units)
        others = dataset.some(dataset.with_unlabelled(dataset.rows[:0]), count)
        self.rows = np.append(np.unique(dataset.rows), others)
        # The encoding's target means would tell the held-out rows' labels.
        is_read = encoding.column < encoding.n_columns
        units = dataset.units(encoding, self.rows, n_jobs)[:, is_read]
        np.copyto(units, encoding.means[is_read], where=np.isnan(units))
        self.own = sum(ranks.gather(len(self.rows))[: ranks.rank]) + np.arange(len(self.rows))
        with threadpool_limits({"blas": 1, "openmp": n_jobs}), np.errstate(invalid="ignore"):
            self.neighbours = _nearest_neighbours(units, state.images)

    def _spread(self, training: Array) -> list[Array]:
        """Return the classes that some labels give to this rank's rows, and which are surer."""
        given = self.dataset.supervision
        labels = np.full(len(self.rows), -1)
        labels[self.rows.searchsorted(training)] = given.of(training).labels
        found = statistics.spread_labels(self.neighbours, self.dataset.stacked(labels), given.size)
        return [each[self.own] for each in found]

    def predict(self, training: Array, held_out: Array) -> Array:
        """Return the classes that some labels give to other rows."""
        return self._spread(training)[0][self.rows.searchsorted(held_out)]

    def with_spread_labels(self) -> Dataset:
        """Return the dataset with the surer unlabelled rows as labelled ones too."""
        labels, is_sure = self._spread(self.dataset.rows)
        rows = self.rows - self.dataset.profile.table.n_rows
        is_new = is_sure & (rows >= 0)
        return self.dataset.with_labels(rows[is_new], labels[is_new], self.encoding)


def _evidence(dataset: Dataset, rows: Array, new: Array, old: Array) -> float:
    """Return McNemar's statistic for the new predictions of some rows being the better ones."""
    truth = np.asarray(dataset.supervision.labels)[rows]
    gains = dataset.supervision.weights_of(rows) * (1.0 * (new == truth) - (old == truth))
    total, squares = dataset.ranks.sum([gains.sum(), gains @ gains])
    return total / np.sqrt(squares or 1)


def use_unlabelled_rows(
    settings: ClassifierSettings, state: State, dataset: Dataset, trial: Trial
) -> Dataset:
    """Settle `propagation` and `consistency` in `settings`, and return the rows to train on."""
    given, n_jobs = dataset.supervision, read_parallelism("sync", settings.n_jobs).n_jobs
    if given.labels is None or given.size < 2 or dataset.streaming or not dataset.has_unlabelled:
        if settings.propagation is True and dataset.has_unlabelled:
            raise ValueError("propagation needs a whole fit, with one of several classes a row.")
        return dataset
    if state.network.hidden:  # training goes on as it was decided
        for name in ("propagation", "consistency"):
            if is_auto(getattr(settings, name)):
                setattr(settings, name, state.config.get(name, 0.0))
    n_rows = dataset.n_rows
    is_scarce = 2 * n_rows < min(
        MAX_GRAPH_ROWS, dataset.total(dataset.with_unlabelled(dataset.rows))
    )
    is_open = is_scarce and given.size <= MAX_CLASSES and not dataset.profile.is_wide_and_sparse
    if is_auto(settings.propagation) and not is_open:
        settings.propagation = False
    graph = Graph(state, dataset, n_jobs) if settings.propagation else None

    folds = dataset.folds(FOLDS, 1 / FOLDS, seeded(state.seed, "trial"))

    @functools.cache
    def alone(fold: int) -> Array:
        training, held_out = folds[fold]
        return trial(dataset.of_rows(training, with_unlabelled=False), 0.0, held_out)

    if graph and is_auto(settings.propagation):
        found, evidence = np.zeros((3, 0), int), 0.0
        for fold, (training, held_out) in enumerate(folds):
            found = np.hstack([found, [held_out, graph.predict(training, held_out), alone(fold)]])
            evidence = _evidence(dataset, *found)
            if evidence < -MIN_EVIDENCE or dataset.total(found[0]) >= ENOUGH_HELD_OUT:
                break
        settings.propagation = bool(evidence > MIN_EVIDENCE)
    if is_auto(settings.consistency) and suits_consistency(settings, state):
        helps = settings.propagation
        if folds and not helps:
            training, held_out = folds[0]
            predicted = trial(dataset.of_rows(training), USUAL_CONSISTENCY, held_out)
            helps = _evidence(dataset, held_out, predicted, alone(0)) > MIN_EVIDENCE
        settings.consistency = USUAL_CONSISTENCY if helps else 0.0
    return graph.with_spread_labels() if graph and settings.propagation else dataset
