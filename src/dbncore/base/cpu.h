/* Which SIMD paths this CPU and its operating system can run. */
#pragma once

#if defined(__x86_64__)
static inline int dbn_has_avx2(void) {
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
}
static inline int dbn_has_avx512(void) {
    return dbn_has_avx2() && __builtin_cpu_supports("avx512f") &&
           __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw") &&
           __builtin_cpu_supports("avx512vl");
}
#else
static inline int dbn_has_avx2(void) { return 0; }
static inline int dbn_has_avx512(void) { return 0; }
#endif

#if defined(__aarch64__)
static inline int dbn_has_neon(void) { return 1; }
#else
static inline int dbn_has_neon(void) { return 0; }
#endif
