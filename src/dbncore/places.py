"""Undoes, for a moment, an OpenMP runtime's binding of the calling thread to one core."""

import contextlib
import ctypes
import os
from collections.abc import Iterator

BINDING = ("OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY")


def _cpus_in_places() -> set[int]:
    """Ask every loaded runtime for its places, which it read before anything was bound."""
    from threadpoolctl import ThreadpoolController

    cpus: set[int] = set()
    for library in ThreadpoolController().select(user_api="openmp").lib_controllers:
        runtime = library.dynlib
        for place in range(runtime.omp_get_num_places()):
            numbers = (ctypes.c_int * runtime.omp_get_place_num_procs(place))()
            runtime.omp_get_place_proc_ids(place, numbers)
            cpus.update(numbers)
    return cpus


@contextlib.contextmanager
def unbound() -> Iterator[None]:
    """Let this thread see the cores of the whole process.

    Told to bind threads, a runtime pins the thread that loads it. A second runtime, such as ours
    after scikit-learn's, would then take that one core for all there is, and so would a core count.
    """
    if not (hasattr(os, "sched_setaffinity") and any(name in os.environ for name in BINDING)):
        yield
        return
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, before | _cpus_in_places())
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)
