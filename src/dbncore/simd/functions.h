/* Elementary functions on vectors, each within a few float32 roundings of the true value. */
#pragma once
#include "simd/vec.h"

#define LN2_HIGH 0x1.62e4p-1f /* few bits, so that its small multiples are exact */
#define LN2_LOW 0x1.7f7d1cp-20f
#define HALF_LN2 0.34657359f

/* (e^x - 1) / x by Taylor series, for |x| <= ln(2) / 2. */
DBN_INLINE vec exp_series(vec x) {
    vec sum = x * (1.0f / 5040) + 1.0f / 720;
    sum = sum * x + 1.0f / 120;
    sum = sum * x + 1.0f / 24;
    sum = sum * x + 1.0f / 6;
    sum = sum * x + 0.5f;
    return sum * x + 1;
}

/* For x <= 88. Results too small for float32 are zero. */
DBN_INLINE vec vec_exp(vec x) {
    const float rounder = 0x1.8p23f + 127; /* leaves the biased exponent in the low bits */
    x = vec_max(splat(-88), x);
    vec shifted = x * 1.44269504f + rounder, whole = shifted - rounder;
    vec rest = x - whole * LN2_HIGH - whole * LN2_LOW;
    return (exp_series(rest) * rest + 1) * (vec)((uvec)shifted << 23);
}

/* For draws: within 3e-6 of exp(x) up to 2^100, where it stops; and zero for what is too small. */
DBN_INLINE vec vec_quick_exp(vec x) {
    const float rounder = 0x1.8p23f + 127;
    vec power = vec_min(splat(100), vec_max(splat(-127), x * 1.44269504f));
    vec shifted = power + rounder, rest = power - (shifted - rounder);
    vec series =
        (((rest * 0.00958285f + 0.05590642f) * rest + 0.24024099f) * rest + 0.69312419f) * rest + 1;
    return series * (vec)((uvec)shifted << 23);
}

DBN_INLINE vec vec_expm1(vec x) {
    return choose(vec_abs(x) < HALF_LN2, x * exp_series(x), vec_exp(x) - 1);
}

/* Splits x into 2^exponent times a mantissa in [sqrt(1/2), sqrt(2)). */
DBN_INLINE vec split_mantissa(vec x, vec *exponent) {
    ivec whole = (ivec)((uvec)x - 0x3F3504F3u) >> 23;
    *exponent = __builtin_convertvector(whole, vec);
    return (vec)((uvec)x - ((uvec)whole << 23));
}

/* log((1 + f) 2^exponent), from log(1 + f) = 2 atanh(f / (2 + f)). */
DBN_INLINE vec log_series(vec f, vec exponent) {
    vec s = f / (2 + f), square = s * s;
    vec sum = square * (2.0f / 9) + 2.0f / 7;
    sum = sum * square + 2.0f / 5;
    sum = sum * square + 2.0f / 3;
    return (sum * square + 2) * s + exponent * 0.69314718f;
}

DBN_INLINE vec vec_log(vec x) {
    vec exponent, mantissa = split_mantissa(x, &exponent);
    return log_series(mantissa - 1, exponent);
}

DBN_INLINE vec vec_log1p(vec x) {
    vec exponent, mantissa = split_mantissa(1 + x, &exponent);
    return log_series(choose(exponent == 0, x, mantissa - 1), exponent);
}

/* For |x| < 1e18, whose square is finite. */
DBN_INLINE vec vec_asinh(vec x) {
    vec size = vec_log1p(vec_abs(x) + x * x / (1 + vec_sqrt(1 + x * x)));
    return choose(x < 0, -size, size);
}

DBN_INLINE vec vec_sigmoid(vec x) { return 1 / (1 + vec_exp(vec_min(splat(88), -x))); }

DBN_INLINE void total_add_products(vec_total *total, const float *a, const float *b,
                                   dbn_range range) {
    size_t i = range.begin;
    for (; total->pending % 4 == 0 && i + 4 * LANES <= range.end; total_flush(total))
        DBN_UNROLLED_FOR(int term = 0; term < 4; term++, i += LANES)
            total->recent += load(a + i) * load(b + i);
    for (; i < range.end; i += LANES)
        total_add(total, load_upto(a + i, range.end - i) * load_upto(b + i, range.end - i));
}

/* Sums over a range of columns, in float64. */
static inline double dbn_dot(const float *a, const float *b, dbn_range range) {
    vec_total total = {0};
    total_add_products(&total, a, b, range);
    return total_of(&total);
}

static inline double dbn_squared_distance(const float *a, const float *b, dbn_range range) {
    vec sum = {0};
    for (size_t i = range.begin; i < range.end; i += LANES) {
        vec difference = load_upto(a + i, range.end - i) - load_upto(b + i, range.end - i);
        sum += difference * difference;
    }
    return vec_sum(sum);
}
