"""Keeps a few threads working ahead of a reader. Arrow's functions let go of the GIL."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import pyarrow as pa

from dbn._types import T

Result = TypeVar("Result")
MOST_THREADS = 4


def map_ahead(work: Callable[[T], Result], items: Iterable[T]) -> Iterator[Result]:
    """Yield the results in order. Unlike `Executor.map`, it takes items only as they are needed."""
    n_threads, started = min(MOST_THREADS, pa.cpu_count()), deque[Future[Result]]()
    with ThreadPoolExecutor(n_threads) as threads:
        for item in items:
            started.append(threads.submit(work, item))
            if len(started) > n_threads:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
