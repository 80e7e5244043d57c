/* Random vectors. A lane depends only on the key and its unit's index, whatever the path. */
#pragma once
#include "base/rng.h"
#include "simd/functions.h"

/* Half the key offsets the counter and half enters between the rounds, so two rows never see
 * shifted copies of one sequence. */
DBN_INLINE vec vec_uniform(dbn_key key, size_t first_unit) {
    const uint32_t golden = 0x9E3779B9u;
    uvec x = (uvec)lane_numbers() * golden + ((uint32_t)first_unit * golden + (uint32_t)key);
    x = (x ^ x >> 16) * 0x7FEB352Du;
    x ^= (uint32_t)(key >> 32);
    x = (x ^ x >> 15) * 0x846CA68Bu;
    return __builtin_convertvector((ivec)(x >> 8), vec) * 0x1p-24f;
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
