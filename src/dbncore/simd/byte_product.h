/* The product of bytes, four rows at a time. Its sums are exact, so every path gives the same. */
#pragma once
#include "simd/quantise.h"

enum { DBN_BYTE_PANEL = BYTE_VECTORS * LANES }; /* columns that share a pass over the left side */
enum { DBN_MOST_UPCOMING = 3 };

/* Four rows of a left side, as the blocks along its depth that are not all zero. A block has a quad
 * for each row, and goes with the row of quads at its offset in the right side. */
typedef struct {
    int32_t *blocks;
    size_t *offsets;
    size_t count;
} dbn_strip;

/* Each lists `depth` blocks in the arrays of `room`: those along a row of quads, which hold four
 * rows of a matrix; or those down four columns of quads, which hold four rows of its transpose. */
dbn_strip dbn_list_rows(const int32_t *quads, size_t depth, size_t right_stride, dbn_strip room);
dbn_strip dbn_list_columns(dbn_quads quads, size_t depth, size_t right_stride, dbn_strip room);

/* Writes the quads of a matrix's transpose. */
void dbn_transpose_quads(dbn_quads from, size_t rows, size_t cols, dbn_quads to);

/* out = bias + steps (left right + corrections). */
typedef struct {
    const int32_t *right;
    const int32_t *corrections; /* one a column, or NULL */
    const float *steps, *bias;  /* one a column; the bias may be NULL */
    dbn_matrix out;             /* up to four rows */
    bool has_bits;              /* one side holds only 0 and 1 */
    /* Strips as wide as `out`, which arrive in cache while the sums are made. NULL ends them. */
    const float *upcoming[DBN_MOST_UPCOMING];
    size_t upcoming_stride;
    /* With a `copy`, `keep` times `out` stands for the bias, and `out` is also rounded into it. */
    int32_t *copy;
    float keep, copy_gain;
    dbn_key copy_key;
} dbn_byte_product;

void dbn_multiply_bytes(const dbn_strip *left, const dbn_byte_product *product);

/* Writes what takes a left side's `zero` out of its products with `depth` rows of quads. Returns
 * `corrections`, or NULL if none is needed. */
const int32_t *dbn_correct_for(int zero, dbn_quads right, size_t depth, size_t cols,
                               int32_t *corrections);

/* Only for a CPU that has the instruction (base/cpu.h). */
void dbn_use_fused_dots(bool use);
