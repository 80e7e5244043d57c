/* The vector type. Everything above base/ is written against it once and compiled for each SIMD
 * path; a path's header supplies only what the compiler's vector extension cannot express. */
#pragma once
#include <stdint.h>

#include "base/matrix.h"

#if defined(DBN_AVX512)
#define LANES 16
#elif defined(DBN_AVX2)
#define LANES 8
#elif defined(DBN_NEON)
#define LANES 4
#else
#define LANES 1
#endif

#define DBN_INLINE static inline __attribute__((always_inline))
#define DBN_UNROLLED_FOR _Pragma("GCC unroll 32") for

typedef float vec __attribute__((vector_size(4 * LANES)));
typedef int32_t ivec __attribute__((vector_size(4 * LANES)));
typedef uint32_t uvec __attribute__((vector_size(4 * LANES)));
typedef float unaligned_vec __attribute__((vector_size(4 * LANES), aligned(4), may_alias));

DBN_INLINE size_t whole_vectors(size_t count) { return dbn_ceil_div(count, LANES) * LANES; }

DBN_INLINE vec splat(float x) { return x - (vec){0}; }
DBN_INLINE vec load(const float *from) { return *(const unaligned_vec *)from; }
DBN_INLINE void store(float *to, vec x) { *(unaligned_vec *)to = x; }
DBN_INLINE vec choose(ivec mask, vec yes, vec no) {
    return (vec)((mask & (ivec)yes) | (~mask & (ivec)no));
}
DBN_INLINE vec vec_abs(vec x) { return (vec)((ivec)x & INT32_MAX); }

/* Indexed addresses decode more slowly, and the compiler would keep one for each vector. */
DBN_INLINE void *in_one_register(const void *address) {
    __asm__("" : "+r"(address));
    return (void *)address;
}

DBN_INLINE ivec lane_numbers(void) {
    ivec lanes = {0};
    DBN_UNROLLED_FOR(int lane = 0; lane < LANES; lane++) lanes[lane] = lane;
    return lanes;
}

DBN_INLINE ivec first_lanes(size_t count) {
    return lane_numbers() < (int32_t)dbn_min(count, LANES);
}

/* Each path defines:
 *   vec_fma(a, b, c)            a * b + c
 *   vec_min, vec_max(limit, x)  a NaN in x comes through
 *   vec_sqrt, load_few, store_few
 *   vec_transpose(rows)         LANES x LANES, in place
 *   vec_compress(x, used, to)   writes the lanes of x whose bits are set in `used`, and returns
 *                               their count; it may overwrite LANES entries
 * and the register tiles of the products. */
#if defined(DBN_AVX512)
#include "simd/avx512.h"
#elif defined(DBN_AVX2)
#include "simd/avx2.h"
#else
#include "simd/portable.h"
#endif

/* Lane i becomes lane i - places, or `fill` if there is none. */
DBN_INLINE vec vec_shifted(vec x, int places, float fill) {
    ivec from = lane_numbers() - places;
#if defined(DBN_AVX512)
    vec moved = _mm512_permutexvar_ps((__m512i)from, x);
#elif defined(DBN_AVX2)
    vec moved = _mm256_permutevar8x32_ps(x, (__m256i)from);
#else
    vec moved = x;
    for (int lane = places; lane < LANES; lane++) moved[lane] = x[lane - places];
#endif
    return choose(from >= 0, moved, splat(fill));
}

/* A bit for each lane of a mask. */
DBN_INLINE uint64_t lane_bits(ivec mask) {
#if defined(DBN_AVX512)
    return _mm512_movepi32_mask((__m512i)mask);
#elif defined(DBN_AVX2)
    return (unsigned)_mm256_movemask_ps((vec)mask);
#elif defined(DBN_NEON)
    return (uint64_t)vaddvq_s32(mask & (ivec){1, 2, 4, 8});
#else
    return mask[0] & 1;
#endif
}

DBN_INLINE vec vec_running_sums(vec x) {
    DBN_UNROLLED_FOR(int places = 1; places < LANES; places *= 2) x += vec_shifted(x, places, 0);
    return x;
}

DBN_INLINE float vec_largest(vec x) {
    DBN_UNROLLED_FOR(int places = 1; places < LANES; places *= 2)
        x = vec_max(vec_shifted(x, places, -__builtin_inff()), x);
    return x[LANES - 1];
}

/* Within a rounding or two, where the divider would be the bottleneck. */
DBN_INLINE vec vec_quick_sqrt(vec x) {
#if defined(DBN_AVX512)
    x = vec_min(splat(0x1p126f), x);
    vec inverse = _mm512_rsqrt14_ps(vec_max(splat(0x1p-126f), x)), root = x * inverse;
    return root * (1.5f - 0.5f * root * inverse);
#else
    return vec_sqrt(x);
#endif
}

/* Touch only the first `count` floats; the other lanes load as zero. */
DBN_INLINE vec load_upto(const float *from, size_t count) {
    return __builtin_expect(count >= LANES, true) ? load(from) : load_few(from, count);
}

DBN_INLINE void store_upto(float *to, vec x, size_t count) {
    if (__builtin_expect(count >= LANES, true)) store(to, x);
    else store_few(to, x, count);
}

enum { DOUBLE_LANES = (LANES + 1) / 2 };
typedef double dvec __attribute__((vector_size(8 * DOUBLE_LANES)));

/* A running float64 sum of vectors. Four terms are first added in float32: that costs little
 * accuracy and saves most of the conversions. */
typedef struct {
    vec recent;
    size_t pending;
    dvec lanes;
} vec_total;

DBN_INLINE void total_flush(vec_total *total) {
    typedef double wide __attribute__((vector_size(8 * LANES)));
    union {
        wide whole;
        dvec parts[LANES / DOUBLE_LANES];
    } recent = {__builtin_convertvector(total->recent, wide)};
    DBN_UNROLLED_FOR(int i = 0; i < LANES / DOUBLE_LANES; i++) total->lanes += recent.parts[i];
    total->recent = splat(0);
}

DBN_INLINE void total_add(vec_total *total, vec x) {
    total->recent += x;
    if (++total->pending % 4 == 0) total_flush(total);
}

DBN_INLINE double total_of(vec_total *total) {
    double lanes[DOUBLE_LANES];
    total_flush(total);
    memcpy(lanes, &total->lanes, sizeof lanes);
    DBN_UNROLLED_FOR(int half = DOUBLE_LANES / 2; half; half /= 2)
        DBN_UNROLLED_FOR(int lane = 0; lane < half; lane++) lanes[lane] += lanes[lane + half];
    return lanes[0];
}

DBN_INLINE double vec_sum(vec x) { return total_of(&(vec_total){.recent = x}); }
