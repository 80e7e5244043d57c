/* The product of bytes, four rows at a time. Its sums are exact, so every path gives the same. */
#pragma once
#include "simd/quantise.h"

enum { DBN_BYTE_PANEL = BYTE_VECTORS * LANES }; /* columns that share a pass over the left side */

/* Four rows of a left side, as the blocks along its depth that are not all zero. A block has a quad
 * for each row, and goes with the row of quads at its offset in the right side. */
typedef struct {
    int32_t *blocks;
    size_t *offsets;
    size_t count;
} dbn_strip;

/* Lists `depth` blocks that lie `step` quads apart, into the strip's own arrays. */
void dbn_list_blocks(const int32_t *blocks, size_t step, size_t depth, size_t right_stride,
                     dbn_strip *strip);

/* out = keep start + steps (left right + corrections). */
typedef struct {
    const int32_t *right;
    const int32_t *corrections; /* one a column, or NULL */
    const float *steps;         /* one a column */
    const float *start;         /* NULL for zero */
    size_t start_stride;
    ptrdiff_t ahead; /* from `start` to where the next strip's will be, to fetch that early; or 0 */
    float keep;
    dbn_matrix out; /* up to four rows */
    bool has_bits;  /* one side holds only 0 and 1 */
} dbn_byte_product;

void dbn_multiply_bytes(const dbn_strip *left, const dbn_byte_product *product);

/* Writes what takes a left side's `zero` out of its products with `depth` rows of quads. Returns
 * `corrections`, or NULL if none is needed. */
const int32_t *dbn_correct_for(int zero, dbn_quads right, size_t depth, size_t cols,
                               int32_t *corrections);

/* Only for a CPU that has the instruction (base/cpu.h). */
void dbn_use_fused_dots(bool use);
