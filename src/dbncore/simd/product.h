/* The one matrix product, by whichever of the zero-skipping kernel, the dense kernel and sgemm
 * suits its left side. */
#pragma once
#include "simd/operand.h"

typedef struct {
    dbn_operand left;
    size_t first_row; /* of the left side, a multiple of SPARSE_ROWS; out.rows of them are used */
    dbn_matrix right;
    bool transpose_right;
    dbn_matrix out;
    /* out = bias + left right, or if `blend` is set, out = keep * out + scale * left right. */
    const float *bias;
    bool blend;
    float keep, scale;
} dbn_product;

/* Writes whole vectors, so `out` and `right` must be padded. */
void dbn_multiply(dbn_product product);

/* Room for operands of up to rows x cols, or their transposes. */
dbn_product_scratch dbn_product_scratch_new(dbn_arena *arena, size_t rows, size_t cols);

/* out = the rows of `matrix` summed with the given weights, over a range of its columns. */
void dbn_weighted_row_sum(dbn_product_scratch *scratch, const float *weights, dbn_matrix matrix,
                          dbn_range cols, float *out);

/* A product outside any job, for tests and benchmarks: makes the left operand and multiplies,
 * `repeats` times over. */
dbn_status dbn_multiply_alone(dbn_arena *arena, dbn_matrix left, bool transpose_left,
                              bool may_use_blas, size_t repeats, dbn_product product);
