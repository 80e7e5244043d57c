#pragma once
#include <immintrin.h>

#define DENSE_ROWS 6
#define DENSE_VECTORS 2
#define SPARSE_ROWS 1
#define SPARSE_VECTORS 12

DBN_INLINE vec vec_fma(vec a, vec b, vec c) { return _mm256_fmadd_ps(a, b, c); }
DBN_INLINE vec vec_min(vec limit, vec x) { return _mm256_min_ps(limit, x); }
DBN_INLINE vec vec_max(vec limit, vec x) { return _mm256_max_ps(limit, x); }
DBN_INLINE vec vec_sqrt(vec x) { return _mm256_sqrt_ps(x); }

DBN_INLINE vec load_few(const float *from, size_t count) {
    return _mm256_maskload_ps(from, (__m256i)first_lanes(count));
}

DBN_INLINE void store_few(float *to, vec x, size_t count) {
    _mm256_maskstore_ps(to, (__m256i)first_lanes(count), x);
}

DBN_INLINE void vec_transpose(vec rows[LANES]) {
    vec quads[LANES];
    DBN_UNROLLED_FOR(int i = 0; i < LANES; i += 4) {
        vec a = _mm256_unpacklo_ps(rows[i], rows[i + 1]);
        vec b = _mm256_unpackhi_ps(rows[i], rows[i + 1]);
        vec c = _mm256_unpacklo_ps(rows[i + 2], rows[i + 3]);
        vec d = _mm256_unpackhi_ps(rows[i + 2], rows[i + 3]);
        quads[i] = _mm256_shuffle_ps(a, c, 0x44);
        quads[i + 1] = _mm256_shuffle_ps(a, c, 0xEE);
        quads[i + 2] = _mm256_shuffle_ps(b, d, 0x44);
        quads[i + 3] = _mm256_shuffle_ps(b, d, 0xEE);
    }
    DBN_UNROLLED_FOR(int i = 0; i < 4; i++) {
        rows[i] = _mm256_permute2f128_ps(quads[i], quads[i + 4], 0x20);
        rows[i + 4] = _mm256_permute2f128_ps(quads[i], quads[i + 4], 0x31);
    }
}

/* For each 8-bit mask, the positions of its set bits, one a byte. */
#define LANE_OF(m, bit) \
    ((uint64_t)((m) >> (bit) & 1) * (bit) << 8 * __builtin_popcount((m) & ((1 << (bit)) - 1)))
#define SET_1(m) \
    LANE_OF(m, 1) | LANE_OF(m, 2) | LANE_OF(m, 3) | LANE_OF(m, 4) | LANE_OF(m, 5) | \
        LANE_OF(m, 6) | LANE_OF(m, 7)
#define SET_4(m) SET_1(m), SET_1(m + 1), SET_1(m + 2), SET_1(m + 3)
#define SET_16(m) SET_4(m), SET_4(m + 4), SET_4(m + 8), SET_4(m + 12)
#define SET_64(m) SET_16(m), SET_16(m + 16), SET_16(m + 32), SET_16(m + 48)

DBN_INLINE size_t vec_compress(vec x, unsigned used, void *to) {
    static const uint64_t set_bits[256] = {SET_64(0), SET_64(64), SET_64(128), SET_64(192)};
    __m256i lanes = _mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)&set_bits[used]));
    store(to, _mm256_permutevar8x32_ps(x, lanes));
    return (size_t)__builtin_popcount(used);
}
