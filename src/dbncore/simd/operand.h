/* The left side of a product: a batch of activations, with lists of its non-zeros if it has few. */
#pragma once
#include "simd/vec.h"

/* Rows of the right side that a sparse product works through at a time: one panel of them stays
 * in the first-level cache while every row of the batch visits it. */
#define SPARSE_DEPTH 64

/* One thread's room for products. */
typedef struct {
    uint32_t *indices;
    float *values[SPARSE_ROWS];
    size_t *starts;
    float *transpose; /* of an operand, or of a few of its columns */
    float *panel;     /* a block of a transposed right side */
    bool may_use_blas;
} dbn_product_scratch;

typedef struct {
    dbn_matrix matrix;
    bool transposed;
    size_t depth;
    /* Rows are listed in groups of SPARSE_ROWS, at each place where any of them is not zero. Group
     * g in depth block b runs from starts[g * blocks + b] up to the next start, with indices that
     * count from the block's beginning. `starts` is NULL for a dense operand. */
    const size_t *starts;
    size_t blocks;
    dbn_product_scratch *scratch;
} dbn_operand;

/* Valid until the next operand is made with the same scratch. */
dbn_operand dbn_operand_of(dbn_product_scratch *scratch, dbn_matrix matrix, bool transposed);

static inline dbn_operand dbn_dense_operand(dbn_product_scratch *scratch, dbn_matrix matrix,
                                            bool transposed) {
    return (dbn_operand){matrix, transposed, transposed ? matrix.rows : matrix.cols,
                         NULL,   0,          scratch};
}

/* Writes the transpose of `from`, with zeros up to a whole vector on both sides. */
void dbn_transpose(dbn_matrix from, float *to, size_t to_stride);
