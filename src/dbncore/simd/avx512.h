#pragma once
#include <immintrin.h>

#define DENSE_ROWS 6
#define DENSE_VECTORS 4
#define SPARSE_ROWS 2 /* loads of whole cache lines are scarcer than multipliers */
#define SPARSE_VECTORS 11

DBN_INLINE vec vec_fma(vec a, vec b, vec c) { return _mm512_fmadd_ps(a, b, c); }
DBN_INLINE vec vec_min(vec limit, vec x) { return _mm512_min_ps(limit, x); }
DBN_INLINE vec vec_max(vec limit, vec x) { return _mm512_max_ps(limit, x); }
DBN_INLINE vec vec_sqrt(vec x) { return _mm512_sqrt_ps(x); }

DBN_INLINE vec load_few(const float *from, size_t count) {
    return _mm512_maskz_loadu_ps((__mmask16)((1u << count) - 1), from);
}

DBN_INLINE void store_few(float *to, vec x, size_t count) {
    _mm512_mask_storeu_ps(to, (__mmask16)((1u << count) - 1), x);
}

/* Four perfect shuffles of the rows' two halves make a transpose. */
DBN_INLINE void vec_transpose(vec rows[LANES]) {
    ivec low = (lane_numbers() >> 1) + (lane_numbers() & 1) * LANES, high = low + LANES / 2;
    DBN_UNROLLED_FOR(int pass = 0; pass < 4; pass++) {
        vec mixed[LANES];
        DBN_UNROLLED_FOR(int i = 0; i < 8; i++) {
            mixed[2 * i] = _mm512_permutex2var_ps(rows[i], (__m512i)low, rows[i + 8]);
            mixed[2 * i + 1] = _mm512_permutex2var_ps(rows[i], (__m512i)high, rows[i + 8]);
        }
        DBN_UNROLLED_FOR(int i = 0; i < LANES; i++) rows[i] = mixed[i];
    }
}

/* Compressing in a register and then storing is far quicker on Zen than compressing to memory. */
DBN_INLINE size_t vec_compress(vec x, unsigned used, void *to) {
    store(to, _mm512_mask_compress_ps(x, (__mmask16)used, x));
    return (size_t)__builtin_popcount(used);
}
