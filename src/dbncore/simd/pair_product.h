/* The product of bytes for a left side with many zeros, on x86 without VNNI. Its multiply takes two
 * bytes at a time, so zeros can be left out by the pair, where dbn_multiply_bytes needs sixteen.
 *
 * Each row of the right side's quads becomes two rows of pairs, half a stride apart. A lane holds
 * the pairs of two columns that are LANES apart, and sums each in 16 bits. */
#pragma once
#include "simd/byte_product.h"

static inline size_t dbn_pair_stride(size_t cols) { return 2 * dbn_stride(dbn_ceil_div(cols, 2)); }

/* Each makes a right side: from `depth` rows of quads, which have its stride; or from the transpose
 * of a matrix, whose quads must go on to a multiple of DBN_PAIRED_ROWS rows. */
enum { DBN_PAIRED_ROWS = 2 * DBN_PAD };
void dbn_pair_up(dbn_quads from, size_t depth, size_t cols, int32_t *to);
void dbn_pair_transpose(dbn_quads from, size_t rows, size_t cols, dbn_quads to);

/* Lists four rows, of bytes under 64, as strips of pairs, and returns the end of the strips. A row
 * takes several if one could overflow 16 bits, and only its last has a height. */
dbn_strip *dbn_list_pairs(const dbn_strip *four, size_t right_stride, int largest_right,
                          dbn_strip_room *room, dbn_strip *to);

/* As dbn_multiply_bytes, for all the rows of `out`. It takes no corrections, and ignores `copy`:
 * a `keep` other than zero is what stands for the bias. */
void dbn_multiply_pairs(const dbn_strip *left, const dbn_byte_product *product);
