/* Adds and subtracts rows of 16-bit integers. Sums wrap, so only the last one has to fit. */
#pragma once
#include "simd/vec.h"

enum {
    DBN_SHORTS = LANES < 4 ? 8 : 2 * LANES, /* in a vector */
    DBN_MAX_HELD = LANES == 8 ? 14 : 16,    /* vectors of sums that stay in registers */
};

/* The units that have turned on, and those that have turned off. */
typedef struct {
    uint32_t *on, *off;
    size_t n_on, n_off;
} dbn_flip_list;

/* `rows` and `sums` are `width` wide, which is a whole number of cache lines and can be held.
 * Unless another chain has just left the rows in the cache, it fetches them ahead. */
void dbn_add_rows(const uint16_t *rows, size_t width, dbn_flip_list flips, bool are_cached,
                  uint16_t *sums);
