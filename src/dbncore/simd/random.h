/* Random vectors. A lane depends only on the key and its unit's index, whatever the path. */
#pragma once
#include "base/rng.h"
#include "simd/functions.h"

#define GOLDEN 0x9E3779B9u

/* Half the key offsets the counter and half enters between the rounds, so two rows never see
 * shifted copies of one sequence. */
DBN_INLINE vec hashed(uvec x, uvec high_key) {
    x = (x ^ x >> 16) * 0x7FEB352Du;
    x ^= high_key;
    x = (x ^ x >> 15) * 0x846CA68Bu;
    return __builtin_convertvector((ivec)(x >> 8), vec) * 0x1p-24f;
}

DBN_INLINE vec vec_uniform(dbn_key key, size_t first_unit) {
    uvec counters = (uvec)lane_numbers() * GOLDEN + ((uint32_t)first_unit * GOLDEN + (uint32_t)key);
    return hashed(counters, (uvec){0} + (uint32_t)(key >> 32));
}

/* The halves of the keys of some rows, one in each lane. */
typedef struct {
    uvec low, high;
} dbn_row_keys;

/* One unit's number in each of those rows. */
DBN_INLINE vec uniform_by_row(const dbn_row_keys *keys, size_t unit) {
    return hashed(keys->low + (uint32_t)unit * GOLDEN, keys->high);
}

/* Marks the units that are on, each with the sigmoid of its log-odds: those whose uniform number u
 * has u (1 + exp(-x)) < 1, which needs no division. */
DBN_INLINE ivec vec_is_on(vec log_odds, dbn_key key, size_t first_unit) {
    return vec_uniform(key, first_unit) * (vec_quick_exp(-log_odds) + 1) < 1;
}

/* Box-Muller, with the angle in (-pi/2, pi/2), where the sine's Taylor series is short. */
DBN_INLINE vec vec_normal(dbn_key key, size_t first_unit) {
    vec radius = vec_sqrt(-2 * vec_log(1 - vec_uniform(key, first_unit)));
    vec angle = (vec_uniform(dbn_subkey(key, 0), first_unit) - 0.5f) * 3.14159265f;
    vec square = angle * angle, sum = square * (-1.0f / 39916800) + 1.0f / 362880;
    sum = sum * square - 1.0f / 5040;
    sum = sum * square + 1.0f / 120;
    sum = sum * square - 1.0f / 6;
    return radius * angle * (sum * square + 1);
}
