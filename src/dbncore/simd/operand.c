#include "simd/operand.h"

/* When a larger fraction of places would be listed, the dense kernel is faster. Both give the same
 * bits. */
#define MAX_SPARSE_DENSITY (SPARSE_ROWS == 1 ? 0.55 : 0.7)

enum { SAMPLED_GROUPS = 4 };
/* Walking down a longer column than this costs more than transposing it once. */
enum { LONGEST_COLUMN = 48 };

/* Loads part of a group of rows, and returns a vector that is zero only where all of them are. */
DBN_INLINE vec load_group(dbn_matrix matrix, size_t row, size_t col, vec group[SPARSE_ROWS]) {
    ivec any = {0};
    DBN_UNROLLED_FOR(size_t r = 0; r < SPARSE_ROWS; r++) {
        const float *from = matrix.data + dbn_min(row + r, matrix.rows - 1) * matrix.stride + col;
        any |= (ivec)(group[r] = load_upto(from, matrix.cols - col));
    }
    return (vec)any;
}

static bool is_sparse(dbn_matrix matrix) {
    ivec listed = {0};
    vec group[SPARSE_ROWS];
    size_t step = dbn_ceil_div(matrix.rows, SAMPLED_GROUPS), seen = 0, count = 0;
    for (size_t r = 0; r < matrix.rows; r += step, seen += matrix.cols)
        for (size_t c = 0; c < matrix.cols; c += LANES)
            listed -= load_group(matrix, r, c, group) != 0;
    for (int lane = 0; lane < LANES; lane++) count += (size_t)listed[lane];
    return (double)count < MAX_SPARSE_DENSITY * (double)seen;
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

/* Appends each group's non-zeros to the lists; `starts` points at the first group's entry. */
static size_t *list_rows(const dbn_product_scratch nonzeros, dbn_matrix rows, size_t *starts) {
    size_t count = *starts;
    for (size_t row = 0; row < rows.rows; row += SPARSE_ROWS) {
        for (size_t first = 0; first < rows.cols; first += SPARSE_DEPTH) {
            size_t depth = dbn_min(SPARSE_DEPTH, rows.cols - first);
            for (uint32_t c = 0; c < depth; c += LANES) {
                vec group[SPARSE_ROWS];
                unsigned used = (unsigned)lane_bits(load_group(rows, row, first + c, group) != 0);
                DBN_UNROLLED_FOR(size_t r = 0; r < SPARSE_ROWS; r++)
                    vec_compress(group[r], used, nonzeros.values[r] + count);
                count +=
                    vec_compress((vec)((uvec)lane_numbers() + c), used, nonzeros.indices + count);
            }
            *++starts = count;
        }
    }
    return starts;
}

dbn_operand dbn_operand_of(dbn_product_scratch *scratch, dbn_matrix matrix, bool transposed) {
    dbn_operand operand = dbn_dense_operand(scratch, matrix, transposed);
    /* Without vectors of our own, skipping zeros never makes up for sgemm's. */
    if (LANES == 1 && scratch->may_use_blas) return operand;
    if (!is_sparse(matrix)) {
        if (!transposed || matrix.rows <= LONGEST_COLUMN) return operand;
        dbn_matrix rows = {scratch->transpose, matrix.cols, matrix.rows, dbn_stride(matrix.rows)};
        dbn_transpose(matrix, rows.data, rows.stride);
        return dbn_dense_operand(scratch, rows, false);
    }
    operand.starts = scratch->starts;
    operand.blocks = dbn_ceil_div(operand.depth, SPARSE_DEPTH);
    size_t *starts = scratch->starts;
    if (!transposed) list_rows(*scratch, matrix, starts);
    for (size_t c = 0; transposed && c < matrix.cols; c += LANES) {
        dbn_range strip = dbn_range_from(c, LANES, matrix.cols);
        dbn_matrix columns = {scratch->transpose, strip.end - c, matrix.rows,
                              dbn_stride(matrix.rows)};
        dbn_transpose(dbn_block(matrix, dbn_upto(matrix.rows), strip), columns.data,
                      columns.stride);
        starts = list_rows(*scratch, columns, starts);
    }
    return operand;
}
