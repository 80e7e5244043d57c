/* The scalar path, and NEON, which shares its lane-by-lane helpers. */
#pragma once
#include <math.h>

#ifdef DBN_NEON
#include <arm_neon.h>

#define DENSE_ROWS 5 /* 20 sums, 4 weights and 5 inputs in 32 registers */
#define DENSE_VECTORS 4
#define SPARSE_ROWS 1
#define SPARSE_VECTORS 16

DBN_INLINE vec vec_fma(vec a, vec b, vec c) { return vfmaq_f32(c, a, b); }
DBN_INLINE vec vec_min(vec limit, vec x) { return vminq_f32(limit, x); }
DBN_INLINE vec vec_max(vec limit, vec x) { return vmaxq_f32(limit, x); }
DBN_INLINE vec vec_sqrt(vec x) { return vsqrtq_f32(x); }

DBN_INLINE void vec_transpose(vec rows[LANES]) {
    float32x4x2_t even = vzipq_f32(rows[0], rows[2]), odd = vzipq_f32(rows[1], rows[3]);
    DBN_UNROLLED_FOR(int half = 0; half < 2; half++) {
        rows[2 * half] = vzip1q_f32(even.val[half], odd.val[half]);
        rows[2 * half + 1] = vzip2q_f32(even.val[half], odd.val[half]);
    }
}
#else
#define DENSE_ROWS 2
#define DENSE_VECTORS 4
#define SPARSE_ROWS 1
#define SPARSE_VECTORS 8

DBN_INLINE vec vec_fma(vec a, vec b, vec c) { return a * b + c; }
DBN_INLINE vec vec_min(vec limit, vec x) { return (vec){limit[0] < x[0] ? limit[0] : x[0]}; }
DBN_INLINE vec vec_max(vec limit, vec x) { return (vec){limit[0] > x[0] ? limit[0] : x[0]}; }
DBN_INLINE vec vec_sqrt(vec x) { return (vec){sqrtf(x[0])}; }
DBN_INLINE void vec_transpose(vec rows[LANES]) { (void)rows; }
#endif

DBN_INLINE vec load_few(const float *from, size_t count) {
    vec x = {0};
    for (size_t lane = 0; lane < count; lane++) x[lane] = from[lane];
    return x;
}

DBN_INLINE void store_few(float *to, vec x, size_t count) {
    for (size_t lane = 0; lane < count; lane++) to[lane] = x[lane];
}

DBN_INLINE size_t vec_compress(vec x, unsigned used, void *to) {
    size_t count = 0;
    DBN_UNROLLED_FOR(int lane = 0; lane < LANES; lane++) {
        memcpy((float *)to + count, &(int32_t){((ivec)x)[lane]}, sizeof(float));
        count += used >> lane & 1;
    }
    return count;
}
