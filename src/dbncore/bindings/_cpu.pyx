"""Asks the CPU which builds of the core it can run."""

cdef extern from "base/cpu.h":
    bint dbn_has_avx512_vnni()
    bint dbn_has_avx512()
    bint dbn_has_avx2_vnni()
    bint dbn_has_avx2()
    bint dbn_has_neon_dot()
    bint dbn_has_neon()


def available_paths():
    """Return the SIMD paths that work here, fastest first."""
    works = {
        "avx512-vnni": dbn_has_avx512_vnni(),
        "avx512": dbn_has_avx512(),
        "avx2-vnni": dbn_has_avx2_vnni(),
        "avx2": dbn_has_avx2(),
        "neon-dot": dbn_has_neon_dot(),
        "neon": dbn_has_neon(),
    }
    return (*(name for name in works if works[name]), "scalar")
