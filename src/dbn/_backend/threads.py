"""How many threads to use, and how they share the training."""

import contextlib
import functools
import math
import os
from collections.abc import Iterator
from contextvars import ContextVar
from typing import NamedTuple

import joblib

import dbncore
from dbn._checks import choice, whole
from dbn._options import Token
from dbncore.places import unbound

MODES = ("auto", "sync", "token", "token-async", "hogwild")
MAX_WORKERS = 1024

# In multiply-adds. Below these, a thread costs more than it saves (docs/parallel.md).
MIN_WORK_IN_A_CALL = 4e6
MIN_WORK_IN_A_BATCH = 1e6
ROWS_IN_A_TURN = 256  # of a token worker that keeps no backlog, between two of its writes
# Every worker corrects the same error in a stiff direction, and more than twice that diverges.
MAX_SUMMED_STEPS = 1.5
ROWS_IN_A_ROUND = 1024  # of all the turns of workers that catch up, at the least


class Parallel(NamedTuple):
    """A driver of the core and its settings."""

    mode: str = "sync"
    workers: int = 1
    period: int = 1
    scale: float = 1.0
    catch_up: float = 0.0

    @property
    def replicas(self) -> int:
        """How many workers take batches of their own."""
        return 1 if self.mode == "sync" else self.workers

    @property
    def round(self) -> int:
        """How many batches they take between two turns of one."""
        return self.replicas * self.period


class Parallelism(NamedTuple):
    """An estimator's `parallel` and `n_jobs`, checked."""

    parallel: str | Token | Parallel
    n_jobs: int

    @property
    def has_untuned_token(self) -> bool:
        """Whether several token workers train, at a scale that nobody has tuned."""
        if isinstance(self.parallel, Token):
            return self.parallel.scale is None and self.n_jobs > 1
        return self.parallel in ("token", "token-async") and self.n_jobs > 1


@functools.cache
def _cores(n_allowed: int) -> int:
    # Reads the cgroup's quota too, which is slow. `n_allowed` only keys the cache.
    with unbound():
        return int(joblib.cpu_count(only_physical_cores=True))


def affinity() -> set[int]:
    """Return the CPUs that this thread may run on, or none if the system does not say."""
    return os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set()


_PROCESSES = ContextVar("processes", default=1)


@contextlib.contextmanager
def sharing_cores(n_processes: int) -> Iterator[None]:
    """Leave an equal part of the cores to each of so many processes."""
    token = _PROCESSES.set(n_processes)
    try:
        yield
    finally:
        _PROCESSES.reset(token)


def available_threads() -> int:
    """Count the cores left to us by affinity, quotas, other ranks, threadpoolctl and joblib."""
    cores = max(1, _cores(len(affinity())) // _PROCESSES.get())
    return int(min(dbncore.core.max_threads(), dbncore.core.thread_limit(), cores))


def requested_threads(n_jobs: object) -> int:
    """Read `n_jobs` as scikit-learn's OpenMP estimators do."""
    if n_jobs is None:
        return available_threads()
    count = whole("n_jobs", n_jobs, -MAX_WORKERS, MAX_WORKERS)
    if count == 0:
        raise ValueError("n_jobs cannot be 0: use None for every core, or 1 for one thread.")
    return count if count > 0 else max(1, available_threads() + 1 + count)


def threads_for(work: float, n_jobs: object) -> int:
    """Choose the threads for a call whose rows are independent."""
    worthwhile = int(work / MIN_WORK_IN_A_CALL)
    return min(worthwhile, requested_threads(n_jobs)) if worthwhile > 1 else 1


def read_parallelism(parallel: object, n_jobs: object) -> Parallelism:
    """Check an estimator's `parallel` and `n_jobs`."""
    if isinstance(parallel, Token | Parallel):  # benchmarks reach the straw man by a Parallel
        return Parallelism(parallel, requested_threads(n_jobs))
    mode = choice("parallel", parallel, MODES)
    return Parallelism("sync" if mode == "auto" else mode, requested_threads(n_jobs))


def choose_parallel(
    parallelism: Parallelism, n_weights: int, batch_size: int, n_rows: int, catch_up: float
) -> Parallel:
    """Return the driver for one phase of training.

    `catch_up` is how much of its backlog a token worker may write in a turn, times their number.
    """
    parallel, workers = parallelism
    if isinstance(parallel, Parallel):
        return parallel
    if not isinstance(parallel, Token):
        if parallel == "sync":
            worthwhile = int(n_weights * batch_size / MIN_WORK_IN_A_BATCH)
            return Parallel("sync", max(1, min(workers, worthwhile)))
        if parallel == "hogwild":
            return Parallel(parallel, workers)
        parallel = Token(wait=parallel == "token")
    if workers == 1:
        return Parallel()
    mode = "token" if parallel.wait else "token-async"
    if catch_up and parallel.scale is None:
        # Longer rounds are cheaper, but backlogs need three for each worker in an epoch.
        rows = min(max(ROWS_IN_A_ROUND, n_rows // (3 * workers)), 2 * ROWS_IN_A_ROUND)
        period = parallel.period or max(1, rows // (workers * batch_size))
        return Parallel(mode, workers, period, 1 / workers, catch_up / workers)
    period = parallel.period or max(1, ROWS_IN_A_TURN // batch_size)
    scale = parallel.scale or min(1 / math.sqrt(workers), MAX_SUMMED_STEPS / workers)
    return Parallel(mode, workers, period, scale)
