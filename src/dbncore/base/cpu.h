/* Which SIMD paths this CPU and its operating system can run, whether each has an instruction for
 * the dot product of four bytes, and whether cache lines can be flushed quickly. */
#pragma once

#if defined(__x86_64__)
#include <cpuid.h>

static inline int dbn_has_avx2(void) {
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
}
static inline int dbn_has_avx512(void) {
    return dbn_has_avx2() && __builtin_cpu_supports("avx512f") &&
           __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw") &&
           __builtin_cpu_supports("avx512vl");
}
static inline int dbn_has_avx2_vnni(void) {
    unsigned a, b, c, d;
    return dbn_has_avx2() && __get_cpuid_count(7, 1, &a, &b, &c, &d) && a & 1 << 4;
}
static inline int dbn_has_avx512_vnni(void) {
    return dbn_has_avx512() && __builtin_cpu_supports("avx512vnni");
}
static inline int dbn_has_quick_flush(void) {
    unsigned a, b, c, d;
    return __get_cpuid_count(7, 0, &a, &b, &c, &d) && b & bit_CLFLUSHOPT;
}
#else
static inline int dbn_has_avx2(void) { return 0; }
static inline int dbn_has_avx512(void) { return 0; }
static inline int dbn_has_avx2_vnni(void) { return 0; }
static inline int dbn_has_avx512_vnni(void) { return 0; }
#endif

#if defined(__aarch64__)
static inline int dbn_has_neon(void) { return 1; }
#else
static inline int dbn_has_neon(void) { return 0; }
#endif

#if defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
static inline int dbn_has_neon_dot(void) { return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0; }
#else
static inline int dbn_has_neon_dot(void) { return 0; }
#endif
