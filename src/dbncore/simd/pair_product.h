/* The product of bytes for a left side with many zeros, on AVX2 without VNNI. Its multiply takes
 * two bytes, so zeros can be left out by the pair, where dbn_multiply_bytes needs sixteen.
 *
 * Each row of the right side's quads becomes two rows of pairs, half a stride apart. A lane holds
 * the pairs of two columns that are LANES apart, and sums each in 16 bits. */
#pragma once
#include "simd/byte_product.h"

static inline size_t dbn_pair_stride(size_t cols) { return 2 * dbn_stride(dbn_ceil_div(cols, 2)); }

/* Each makes a right side of `rows` by `cols`: from its quads, or from those of its transpose. They
 * read on to a multiple of 2 LANES columns. */
void dbn_pair_up(dbn_quads from, size_t rows, size_t cols, dbn_quads to);
void dbn_pair_transpose(dbn_quads from, size_t rows, size_t cols, dbn_quads to);

/* A row of the left side without its zeros, or as much of one as 16-bit sums can hold. */
typedef struct {
    uint64_t *begin, *end; /* each a pair, below its offset in the right side */
    bool ends_row;
} dbn_pairs;

/* Lists a strip's four rows, whose bytes are under 64, from `to->begin` on. Returns the list after
 * the last, ready to go on from. */
dbn_pairs *dbn_list_pairs(const dbn_strip *four, size_t right_stride, int largest_right,
                          dbn_pairs *to);

/* The sums are read at the top of their lanes, so `steps` must be multiplied by this. */
#define DBN_PAIR_SCALE 0x1p-16f

/* out = keep out + steps left right, row by row. It takes no bias, corrections or copy. */
void dbn_multiply_pairs(const dbn_pairs *left, const dbn_byte_product *product);
