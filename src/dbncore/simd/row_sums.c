#include "simd/row_sums.h"

typedef uint16_t shorts __attribute__((vector_size(2 * DBN_SHORTS), may_alias));

enum { IN_A_LINE = DBN_LINE / sizeof(shorts), FETCHED_AHEAD = 6 /* rows */ };

DBN_INLINE void fetch(const shorts *rows, size_t held, const uint32_t *units, size_t i,
                      size_t count) {
    const shorts *row = in_one_register(rows + units[dbn_min(i + FETCHED_AHEAD, count - 1)] * held);
    DBN_UNROLLED_FOR(size_t v = 0; v < held; v += IN_A_LINE) __builtin_prefetch(row + v, 0, 2);
}

DBN_INLINE void add_rows(const shorts *rows, size_t held, dbn_flip_list flips, bool fetches,
                         shorts *out) {
    shorts sums[DBN_MAX_HELD];
    DBN_UNROLLED_FOR(size_t v = 0; v < held; v++) sums[v] = out[v];
    for (size_t i = 0; i < flips.n_on; i++) {
        if (fetches) fetch(rows, held, flips.on, i, flips.n_on);
        const shorts *row = in_one_register(rows + flips.on[i] * held);
        DBN_UNROLLED_FOR(size_t v = 0; v < held; v++) sums[v] += row[v];
    }
    for (size_t i = 0; i < flips.n_off; i++) {
        if (fetches) fetch(rows, held, flips.off, i, flips.n_off);
        const shorts *row = in_one_register(rows + flips.off[i] * held);
        DBN_UNROLLED_FOR(size_t v = 0; v < held; v++) sums[v] -= row[v];
    }
    DBN_UNROLLED_FOR(size_t v = 0; v < held; v++) out[v] = sums[v];
}

void dbn_add_rows(const uint16_t *rows, size_t width, dbn_flip_list flips, bool are_cached,
                  uint16_t *sums) {
    /* Each width gets a loop of its own, with its sums in registers. */
    DBN_UNROLLED_FOR(size_t held = IN_A_LINE; held <= DBN_MAX_HELD; held += IN_A_LINE) {
        if (width != held * DBN_SHORTS) continue;
        if (are_cached) add_rows((const shorts *)rows, held, flips, false, (shorts *)sums);
        else add_rows((const shorts *)rows, held, flips, true, (shorts *)sums);
    }
}
