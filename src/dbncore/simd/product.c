#include "simd/product.h"

#include "base/blas.h"

/* Rows of the right side that the dense kernel works through at a time. A block that must first be
 * transposed is smaller, so that it is still in the first-level cache when it is used. */
enum { DENSE_DEPTH = 400, TRANSPOSED_DEPTH = 128 };
enum { PANEL_STRIDE = SPARSE_VECTORS * LANES };
enum { NARROW_ROWS = 8 }; /* of a tile one vector wide, whose few sums would wait on each other */

/* One block of the right side, applied to every row of the output. */
typedef struct {
    const float *right;
    size_t right_stride, first_depth, depth;
    dbn_matrix out;
    const float *start; /* where the sums begin: the bias, the output so far, or NULL for zero */
    size_t start_stride;
    bool blend;
    float keep, scale;
} block;

DBN_INLINE void begin_sums(const block *b, size_t row, vec *sums, size_t vectors) {
    if (b->start) {
        const float *start = b->start + row * b->start_stride;
        DBN_UNROLLED_FOR(size_t v = 0; v < vectors; v++) sums[v] = load(start + v * LANES);
    } else {
        DBN_UNROLLED_FOR(size_t v = 0; v < vectors; v++) sums[v] = splat(0);
    }
    /* The weights that an update will land in arrive while its sums are made. */
    for (size_t c = 0; b->blend && c < vectors * LANES; c += DBN_PAD)
        __builtin_prefetch(b->out.data + row * b->out.stride + c);
}

DBN_INLINE void end_sums(const block *b, size_t row, const vec *sums, size_t vectors) {
    float *out = b->out.data + row * b->out.stride;
    if (b->blend) {
        vec keep = splat(b->keep), scale = splat(b->scale);
        DBN_UNROLLED_FOR(size_t v = 0; v < vectors; v++)
            store(out + v * LANES, vec_fma(scale, sums[v], keep * load(out + v * LANES)));
    } else {
        DBN_UNROLLED_FOR(size_t v = 0; v < vectors; v++) store(out + v * LANES, sums[v]);
    }
}

DBN_INLINE void sparse_panel(const dbn_product *p, const block b, size_t vectors) {
    const dbn_product_scratch nonzeros = *p->left.scratch;
    size_t blocks = p->left.blocks;
    const size_t *starts =
        p->left.starts + p->first_row / SPARSE_ROWS * blocks + b.first_depth / SPARSE_DEPTH;
    bool idle_rows_stay = b.blend ? b.keep == 1 : b.start == b.out.data;
    for (size_t row = 0; row < b.out.rows; row += SPARSE_ROWS, starts += blocks) {
        size_t entry = starts[0], end = starts[1];
        if (entry == end && idle_rows_stay) continue;
        vec sums[SPARSE_ROWS][SPARSE_VECTORS];
        DBN_UNROLLED_FOR(size_t r = 0; r < SPARSE_ROWS; r++)
            begin_sums(&b, dbn_min(row + r, b.out.rows - 1), sums[r], vectors);
        for (; entry < end; entry++) {
            const float *right =
                in_one_register(b.right + nonzeros.indices[entry] * b.right_stride);
            vec values[SPARSE_ROWS];
            DBN_UNROLLED_FOR(size_t r = 0; r < SPARSE_ROWS; r++)
                values[r] = splat(nonzeros.values[r][entry]);
            DBN_UNROLLED_FOR(size_t v = 0; v < vectors; v++) {
                vec weights = load(right + v * LANES);
#if SPARSE_ROWS > 1
                __asm__("" : "+v"(weights)); /* or the compiler loads them again for each row */
#endif
                DBN_UNROLLED_FOR(size_t r = 0; r < SPARSE_ROWS; r++)
                    sums[r][v] = vec_fma(values[r], weights, sums[r][v]);
            }
        }
        DBN_UNROLLED_FOR(size_t r = 0; r < SPARSE_ROWS; r++)
            if (row + r < b.out.rows) end_sums(&b, row + r, sums[r], vectors);
    }
}

DBN_INLINE void dense_tile(const dbn_product *p, const block *b, size_t first, size_t rows,
                           size_t vectors) {
    size_t row_step = p->left.transposed ? 1 : p->left.matrix.stride;
    size_t depth_step = p->left.transposed ? p->left.matrix.stride : 1;
    const float *left =
        p->left.matrix.data + (p->first_row + first) * row_step + b->first_depth * depth_step;
    vec sums[NARROW_ROWS][DENSE_VECTORS];
    DBN_UNROLLED_FOR(size_t r = 0; r < rows; r++) begin_sums(b, first + r, sums[r], vectors);
    const float *right = b->right, *end = right + b->depth * b->right_stride;
#pragma GCC unroll 4
    for (; right != end; left += depth_step, right += b->right_stride) {
        vec weights[DENSE_VECTORS];
        DBN_UNROLLED_FOR(size_t v = 0; v < vectors; v++) weights[v] = load(right + v * LANES);
        DBN_UNROLLED_FOR(size_t r = 0; r < rows; r++) {
            vec value = splat(left[r * row_step]);
            DBN_UNROLLED_FOR(size_t v = 0; v < vectors; v++)
                sums[r][v] = vec_fma(value, weights[v], sums[r][v]);
        }
    }
    DBN_UNROLLED_FOR(size_t r = 0; r < rows; r++) end_sums(b, first + r, sums[r], vectors);
}

/* A tile's few sums would wait on each other, so a single row takes as many as a sparse one. */
DBN_INLINE void dense_row(const dbn_product *p, const block b, size_t vectors) {
    size_t row_step = p->left.transposed ? 1 : p->left.matrix.stride;
    size_t depth_step = p->left.transposed ? p->left.matrix.stride : 1;
    const float *left = p->left.matrix.data + p->first_row * row_step + b.first_depth * depth_step;
    vec sums[SPARSE_VECTORS];
    begin_sums(&b, 0, sums, vectors);
    for (size_t k = 0; k < b.depth; k++) {
        const float *right = in_one_register(b.right + k * b.right_stride);
        vec value = splat(left[k * depth_step]);
        DBN_UNROLLED_FOR(size_t v = 0; v < vectors; v++)
            sums[v] = vec_fma(value, load(right + v * LANES), sums[v]);
    }
    end_sums(&b, 0, sums, vectors);
}

/* Each shape is a function of its own. Inlined into one, their loops run out of registers. */
#define EACH_OF_16(X) \
    X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14) X(15) X(16)
#define WIDE_KERNELS(vectors) \
    static void sparse_##vectors(const dbn_product *p, const block *b) { \
        if (vectors <= SPARSE_VECTORS) sparse_panel(p, *b, vectors); \
    } \
    static void row_##vectors(const dbn_product *p, const block *b) { \
        if (vectors <= SPARSE_VECTORS) dense_row(p, *b, vectors); \
    }
#define SPARSE_NAME(vectors) sparse_##vectors,
#define ROW_NAME(vectors) row_##vectors,
EACH_OF_16(WIDE_KERNELS)

#define EACH_OF_4(X, rows) X(rows, 1) X(rows, 2) X(rows, 3) X(rows, 4)
#define EACH_OF_6_BY_4(X) \
    EACH_OF_4(X, 1) EACH_OF_4(X, 2) EACH_OF_4(X, 3) EACH_OF_4(X, 4) EACH_OF_4(X, 5) EACH_OF_4(X, 6)
#define EACH_TILE(X) EACH_OF_6_BY_4(X) X(7, 1) X(8, 1)
#define DENSE_KERNEL(rows, vectors) \
    static void dense_##rows##_##vectors(const dbn_product *p, const block *b, dbn_range range) { \
        if ((rows > DENSE_ROWS && vectors > 1) || vectors > DENSE_VECTORS) return; \
        const block own = *b; \
        for (size_t first = range.begin; first < range.end; first += rows) \
            dense_tile(p, &own, first, rows, vectors); \
    }
#define DENSE_NAME(rows, vectors) [rows][vectors] = dense_##rows##_##vectors,
EACH_TILE(DENSE_KERNEL)

static void sparse_block(const dbn_product *p, const block *b) {
    static void (*const kernels[])(const dbn_product *, const block *) = {EACH_OF_16(SPARSE_NAME)};
    kernels[dbn_ceil_div(b->out.cols, LANES) - 1](p, b);
}

static void row_block(const dbn_product *p, const block *b) {
    static void (*const kernels[])(const dbn_product *, const block *) = {EACH_OF_16(ROW_NAME)};
    kernels[dbn_ceil_div(b->out.cols, LANES) - 1](p, b);
}

static void dense_block(const dbn_product *p, const block *b) {
    static void (*const kernels[NARROW_ROWS + 1][5])(const dbn_product *, const block *,
                                                     dbn_range) = {EACH_TILE(DENSE_NAME)};
    /* Even tiles: a last one of a row or two would leave the multipliers waiting on each other. */
    size_t vectors = dbn_ceil_div(b->out.cols, LANES),
           tiles = dbn_ceil_div(b->out.rows, vectors == 1 ? NARROW_ROWS : DENSE_ROWS);
    size_t height = b->out.rows / tiles, in_taller = b->out.rows % tiles * (height + 1);
    if (in_taller) kernels[height + 1][vectors](p, b, dbn_upto(in_taller));
    kernels[height][vectors](p, b, (dbn_range){in_taller, b->out.rows});
}

static void multiply_by_blas(const dbn_product *p) {
    dbn_range rows = {p->first_row, p->first_row + p->out.rows}, depth = dbn_upto(p->left.depth);
    dbn_matrix left = p->left.transposed ? dbn_block(p->left.matrix, depth, rows)
                                         : dbn_block(p->left.matrix, rows, depth);
    for (size_t r = 0; p->bias && r < p->out.rows; r++)
        dbn_copy(dbn_row(p->out, r), p->bias, dbn_upto(p->out.cols));
    dbn_sgemm(left, p->left.transposed, p->right, p->transpose_right, p->out,
              p->blend ? p->keep : p->bias != NULL, p->blend ? p->scale : 1);
}

static dbn_matrix right_block(const dbn_product *p, size_t first_depth, size_t depth_step,
                              size_t first_col, size_t width) {
    dbn_range depth = dbn_range_from(first_depth, depth_step, p->left.depth);
    dbn_range cols = dbn_range_from(first_col, width, p->out.cols);
    return p->transpose_right ? dbn_block(p->right, cols, depth) : dbn_block(p->right, depth, cols);
}

void dbn_multiply(dbn_product product) {
    const dbn_product *p = &product;
    size_t depth = p->left.depth;
    bool sparse = p->left.starts;
    if (!p->out.rows || !p->out.cols) return;
    if (!sparse && p->left.scratch->may_use_blas &&
        dbn_blas_serves(p->out.rows, p->out.cols, depth)) {
        multiply_by_blas(p);
        return;
    }
    size_t vectors = dbn_ceil_div(p->out.cols, LANES);
    size_t panels =
        dbn_ceil_div(vectors, sparse || p->out.rows == 1 ? SPARSE_VECTORS : DENSE_VECTORS);
    size_t width = dbn_ceil_div(vectors, panels) * LANES;
    size_t blocks = dbn_ceil_div(depth, p->transpose_right ? TRANSPOSED_DEPTH : DENSE_DEPTH);
    size_t step = sparse ? SPARSE_DEPTH : dbn_ceil_div(depth, blocks * LANES) * LANES;
    panels = dbn_ceil_div(p->out.cols, width);
    for (size_t panel = 0; panel < panels; panel++) {
        /* An update goes backwards, to begin with the weights that were used last. */
        size_t col = (p->blend ? panels - 1 - panel : panel) * width;
        dbn_range cols = dbn_range_from(col, width, p->out.cols);
        dbn_matrix out = dbn_block(p->out, dbn_upto(p->out.rows), cols);
        for (size_t first = 0; first < depth; first += step) {
            dbn_matrix right = right_block(p, first, step, col, width);
            block b = {.right = right.data,
                       .right_stride = right.stride,
                       .first_depth = first,
                       .depth = dbn_min(step, depth - first),
                       .out = out,
                       .blend = p->blend,
                       .keep = first ? 1 : p->keep,
                       .scale = p->scale};
            if (first && !p->blend) b.start = out.data, b.start_stride = out.stride;
            else if (p->bias) b.start = p->bias + col;
            if (p->transpose_right) {
                dbn_transpose(right, p->left.scratch->panel, width);
                b.right = p->left.scratch->panel, b.right_stride = width;
            }
            (sparse ? sparse_block : p->out.rows == 1 ? row_block : dense_block)(p, &b);
        }
    }
}

void dbn_weighted_row_sum(dbn_product_scratch *scratch, const float *weights, dbn_matrix matrix,
                          dbn_range cols, float *out) {
    dbn_matrix right = dbn_block(matrix, dbn_upto(matrix.rows), cols);
    dbn_matrix column = {(float *)weights, matrix.rows, 1, 1};
    dbn_multiply((dbn_product){.left = dbn_dense_operand(scratch, column, true),
                               .right = right,
                               .out = {out, 1, right.cols, right.cols}});
}

dbn_product_scratch dbn_product_scratch_new(dbn_arena *arena, size_t rows, size_t cols) {
    size_t cells = rows * cols;
    dbn_product_scratch scratch = {
        .indices = DBN_NEW(arena, uint32_t, cells + LANES),
        .transpose = DBN_NEW(arena, float, dbn_padded(cols) * dbn_stride(rows)),
        .starts = DBN_NEW(arena, size_t, cells / SPARSE_DEPTH + rows + cols + 1),
        .panel = DBN_NEW(arena, float, dbn_max(TRANSPOSED_DEPTH, SPARSE_DEPTH) * PANEL_STRIDE),
    };
    for (size_t r = 0; r < SPARSE_ROWS; r++)
        scratch.values[r] = DBN_NEW(arena, float, cells + LANES);
    return scratch;
}

dbn_status dbn_multiply_alone(dbn_arena *arena, dbn_matrix left, bool transpose_left,
                              bool may_use_blas, size_t repeats, dbn_product product) {
    if (setjmp(arena->failed)) return DBN_NO_MEMORY;
    dbn_product_scratch scratch = dbn_product_scratch_new(arena, left.rows, left.cols);
    scratch.may_use_blas = may_use_blas;
    for (size_t i = 0; i < repeats; i++) {
        dbn_product once = product;
        once.left = dbn_operand_of(&scratch, left, transpose_left);
        dbn_multiply(once);
    }
    return DBN_OK;
}
