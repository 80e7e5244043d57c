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

/* As dbn_multiply_bytes, for all the rows of `out`. It takes no corrections and makes no copy.
 * Unless `keep` is zero, that much of `out` stands for the bias. */
void dbn_multiply_pairs(const dbn_pairs *left, const dbn_byte_product *product);
