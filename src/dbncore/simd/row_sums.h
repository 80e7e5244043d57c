/* Adds and subtracts rows of 16-bit integers. Sums wrap, so only the last one has to fit. */
#pragma once
#include "simd/vec.h"

enum {
    DBN_SHORTS = LANES < 4 ? 8 : 2 * LANES, /* in a vector */
    /* Columns in a panel. With so few, its rows stay in or near the first-level cache for all the
     * chains; with fewer, reading the lists would take as long as adding. */
    DBN_PANEL = 64,
};

/* Where a panel's rows begin, in bytes: of the units that have turned on, and those that have
 * turned off. Rows are added in pairs, so a list of odd length must be followed by a row of zeros.
 */
typedef struct {
    uint32_t *on, *off;
    size_t n_on, n_off;
} dbn_flip_list;

/* Changes the first `width` sums of a panel: a constant number of whole vectors. */
DBN_INLINE void dbn_add_rows(const uint16_t *panel, size_t width, const dbn_flip_list *flips,
                             uint16_t *sums) {
    typedef uint16_t shorts __attribute__((vector_size(2 * DBN_SHORTS), may_alias));
    shorts held[DBN_PANEL / DBN_SHORTS];
    size_t vectors = width / DBN_SHORTS;
    panel = in_one_register(panel); /* or its two terms would be added for every row */
    DBN_UNROLLED_FOR(size_t v = 0; v < vectors; v++) held[v] = ((shorts *)sums)[v];
    for (const uint32_t *at = flips->on, *end = at + flips->n_on; at < end; at += 2)
        DBN_UNROLLED_FOR(size_t i = 0; i < 2; i++) {
            const shorts *row = in_one_register((const char *)panel + at[i]);
            DBN_UNROLLED_FOR(size_t v = 0; v < vectors; v++) held[v] += row[v];
        }
    for (const uint32_t *at = flips->off, *end = at + flips->n_off; at < end; at += 2)
        DBN_UNROLLED_FOR(size_t i = 0; i < 2; i++) {
            const shorts *row = in_one_register((const char *)panel + at[i]);
            DBN_UNROLLED_FOR(size_t v = 0; v < vectors; v++) held[v] -= row[v];
        }
    DBN_UNROLLED_FOR(size_t v = 0; v < vectors; v++) ((shorts *)sums)[v] = held[v];
}
