"""Asks the CPU which builds of the core it can run."""

cdef extern from "base/cpu.h":
    bint dbn_has_avx512()
    bint dbn_has_avx2()
    bint dbn_has_neon()


def available_paths():
    """Return the SIMD paths that work here, fastest first."""
    works = {"avx512": dbn_has_avx512(), "avx2": dbn_has_avx2(), "neon": dbn_has_neon()}
    return (*(name for name in works if works[name]), "scalar")
