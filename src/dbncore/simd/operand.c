#include "simd/operand.h"

/* Above this share of non-zeros the dense kernel is faster. Both give the same bits. */
#define MOST_SPARSE_DENSITY 0.55

enum { SAMPLED_ROWS = 8 };

static bool is_sparse(dbn_matrix matrix) {
    ivec nonzero = {0};
    size_t step = dbn_ceil_div(matrix.rows, SAMPLED_ROWS), seen = 0, count = 0;
    for (size_t r = 0; r < matrix.rows; r += step, seen += matrix.cols)
        for (size_t c = 0; c < matrix.cols; c += LANES)
            nonzero -= load_upto(dbn_row(matrix, r) + c, matrix.cols - c) != 0;
    for (int lane = 0; lane < LANES; lane++) count += (size_t)nonzero[lane];
    return (double)count < MOST_SPARSE_DENSITY * (double)seen;
}

void dbn_transpose(dbn_matrix from, float *to, size_t to_stride) {
    for (size_t r = 0; r < from.rows; r += LANES) {
        for (size_t c = 0; c < from.cols; c += LANES) {
            vec tile[LANES];
            const float *corner = from.data + r * from.stride + c;
            if (r + LANES <= from.rows) {
                DBN_UNROLLED_FOR(size_t i = 0; i < LANES; i++)
                    tile[i] = load(corner + i * from.stride);
            } else {
                DBN_UNROLLED_FOR(size_t i = 0; i < LANES; i++)
                    tile[i] = r + i < from.rows ? load(corner + i * from.stride) : splat(0);
            }
            vec_transpose(tile);
            DBN_UNROLLED_FOR(size_t i = 0; i < LANES; i++)
                store(to + (c + i) * to_stride + r, tile[i]);
        }
    }
}

/* Appends each row's non-zeros to the lists; `starts` points at the first row's entry. */
static size_t *list_rows(dbn_product_scratch *scratch, dbn_matrix rows, size_t *starts) {
    float *values = scratch->values;
    uint32_t *indices = scratch->indices;
    size_t count = *starts;
    for (size_t r = 0; r < rows.rows; r++) {
        for (size_t first = 0; first < rows.cols; first += SPARSE_DEPTH) {
            const float *block = rows.data + r * rows.stride + first;
            size_t depth = dbn_min(SPARSE_DEPTH, rows.cols - first);
            for (uint32_t c = 0; c < depth; c += LANES)
                count += vec_compress(load_upto(block + c, depth - c), c, values + count,
                                      indices + count);
            *++starts = count;
        }
    }
    return starts;
}

dbn_operand dbn_operand_of(dbn_product_scratch *scratch, dbn_matrix matrix, bool transposed) {
    dbn_operand operand = dbn_dense_operand(scratch, matrix, transposed);
    if (!is_sparse(matrix)) return operand;
    operand.starts = scratch->starts;
    operand.blocks = dbn_ceil_div(operand.depth, SPARSE_DEPTH);
    size_t *starts = scratch->starts;
    if (!transposed) list_rows(scratch, matrix, starts);
    for (size_t c = 0; transposed && c < matrix.cols; c += LANES) {
        dbn_range strip = {c, dbn_min(c + LANES, matrix.cols)};
        dbn_matrix columns = {scratch->columns, strip.end - c, matrix.rows,
                              dbn_stride(matrix.rows)};
        dbn_transpose(dbn_block(matrix, dbn_upto(matrix.rows), strip), columns.data,
                      columns.stride);
        starts = list_rows(scratch, columns, starts);
    }
    return operand;
}
