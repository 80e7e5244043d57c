/* Draws from the NumPy Generator that a statistic is given. */
#pragma once
#include "statistics/call.h"

/* NumPy's bitgen_t, which its C interface promises. */
typedef struct {
    void *state;
    uint64_t (*next_uint64)(void *state);
    uint32_t (*next_uint32)(void *state);
    double (*next_double)(void *state);
} dbn_generator;

static inline dbn_generator *dbn_as_generator(dbn_call *call, dbn_value value) {
    dbn_require(call, value.kind == DBN_GENERATOR);
    return value.data;
}

/* In [0, 1). */
static inline double dbn_draw_fraction(dbn_generator *rng) { return rng->next_double(rng->state); }

/* From 0 to below `count`, by rejection. */
static inline size_t dbn_draw_index(dbn_generator *rng, size_t count) {
    if (count < 2) return 0;
    uint64_t mask = UINT64_MAX >> __builtin_clzll(count - 1), drawn;
    do drawn = mask & (mask >> 32 ? rng->next_uint64(rng->state) : rng->next_uint32(rng->state));
    while (drawn >= count);
    return drawn;
}

/* By Box and Muller's method. */
static inline double dbn_draw_normal(dbn_generator *rng) {
    double radius = sqrt(-2 * log(1 - dbn_draw_fraction(rng)));
    return radius * cos(2 * M_PI * dbn_draw_fraction(rng));
}

/* An index, in proportion to some weights. */
static inline size_t dbn_draw_weighted(dbn_generator *rng, dbn_vector weights) {
    double left = 0;
    DBN_UPTO(i, weights.size) left += weights.at[i];
    left *= dbn_draw_fraction(rng);
    size_t index = 0;
    while (index + 1 < weights.size && (left -= weights.at[index]) >= 0) index++;
    return index;
}

static inline size_t *dbn_draw_permutation(dbn_call *call, dbn_generator *rng, size_t count) {
    size_t *order = DBN_SCRATCH(call, size_t, count);
    DBN_UPTO(i, count) order[i] = i;
    for (size_t left = count; left > 1; left--) {
        size_t chosen = dbn_draw_index(rng, left), last = order[left - 1];
        order[left - 1] = order[chosen];
        order[chosen] = last;
    }
    return order;
}
