#include "simd/product.h"

#include "base/blas.h"

enum { DENSE_DEPTH = 128 }; /* as SPARSE_DEPTH, for the dense kernel's narrower panels */
enum { PANEL_STRIDE = SPARSE_VECTORS * LANES };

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

DBN_INLINE vec begin_sum(const block *b, size_t row, size_t vector) {
    return b->start ? load(b->start + row * b->start_stride + vector * LANES) : splat(0);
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
    const uint32_t *indices = p->left.scratch->indices;
    const float *values = p->left.scratch->values;
    size_t blocks = p->left.blocks;
    const size_t *starts = p->left.starts + p->first_row * blocks + b.first_depth / SPARSE_DEPTH;
    bool idle_rows_stay = b.blend ? b.keep == 1 : b.start == b.out.data;
    for (size_t row = 0; row < b.out.rows; row++, starts += blocks) {
        size_t entry = starts[0], end = starts[1];
        if (entry == end && idle_rows_stay) continue;
        vec sums[SPARSE_VECTORS];
        DBN_UNROLLED_FOR(size_t v = 0; v < vectors; v++) sums[v] = begin_sum(&b, row, v);
        for (; entry < end; entry++) {
            const float *right = b.right + indices[entry] * b.right_stride;
            /* Keeps the address in one register: indexed loads decode more slowly. */
            __asm__("" : "+r"(right));
            vec value = splat(values[entry]);
            DBN_UNROLLED_FOR(size_t v = 0; v < vectors; v++)
                sums[v] = vec_fma(value, load(right + v * LANES), sums[v]);
        }
        end_sums(&b, row, sums, vectors);
    }
}

DBN_INLINE void dense_tile(const dbn_product *p, const block *b, size_t first, size_t rows,
                           size_t vectors) {
    size_t row_step = p->left.transposed ? 1 : p->left.matrix.stride;
    size_t depth_step = p->left.transposed ? p->left.matrix.stride : 1;
    const float *left =
        p->left.matrix.data + (p->first_row + first) * row_step + b->first_depth * depth_step;
    vec sums[DENSE_ROWS][DENSE_VECTORS];
    DBN_UNROLLED_FOR(size_t r = 0; r < rows; r++)
        DBN_UNROLLED_FOR(size_t v = 0; v < vectors; v++) sums[r][v] = begin_sum(b, first + r, v);
    const float *right = b->right;
    for (size_t k = 0; k < b->depth; k++, left += depth_step, right += b->right_stride) {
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

DBN_INLINE void dense_panel(const dbn_product *p, const block b, size_t vectors) {
    size_t tiles = dbn_ceil_div(b.out.rows, DENSE_ROWS);
    /* Even tiles: a last one of a row or two would leave the multipliers waiting on each other. */
    size_t least = b.out.rows / tiles, taller = b.out.rows % tiles;
    for (size_t tile = 0, first = 0; tile < tiles; tile++) {
        size_t rows = least + (tile < taller);
        DBN_UNROLLED_FOR(size_t height = DENSE_ROWS; height; height--)
            if (rows == height) dense_tile(p, &b, first, height, vectors);
        first += rows;
    }
}

/* The unrolled loops give each panel width its own code, with the sums in registers. */
static __attribute__((noinline)) void sparse_block(const dbn_product *p, const block *b) {
    size_t vectors = dbn_ceil_div(b->out.cols, LANES);
    DBN_UNROLLED_FOR(size_t width = SPARSE_VECTORS; width; width--)
        if (vectors == width) sparse_panel(p, *b, width);
}

static __attribute__((noinline)) void dense_block(const dbn_product *p, const block *b) {
    size_t vectors = dbn_ceil_div(b->out.cols, LANES);
    DBN_UNROLLED_FOR(size_t width = DENSE_VECTORS; width; width--)
        if (vectors == width) dense_panel(p, *b, width);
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
    dbn_range depth = {first_depth, dbn_min(first_depth + depth_step, p->left.depth)};
    dbn_range cols = {first_col, dbn_min(first_col + width, p->out.cols)};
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
    size_t panels = dbn_ceil_div(vectors, sparse ? SPARSE_VECTORS : DENSE_VECTORS);
    size_t width = dbn_ceil_div(vectors, panels) * LANES;
    size_t step = sparse ? SPARSE_DEPTH
                         : dbn_ceil_div(depth, dbn_ceil_div(depth, DENSE_DEPTH) * LANES) * LANES;
    for (size_t col = 0; col < p->out.cols; col += width) {
        dbn_range cols = {col, dbn_min(col + width, p->out.cols)};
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
            (sparse ? sparse_block : dense_block)(p, &b);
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
    return (dbn_product_scratch){
        .indices = DBN_NEW(arena, uint32_t, cells + LANES),
        .values = DBN_NEW(arena, float, cells + LANES),
        .starts = DBN_NEW(arena, size_t, cells / SPARSE_DEPTH + rows + cols + 1),
        .columns = DBN_NEW(arena, float, LANES *dbn_stride(rows)),
        .panel = DBN_NEW(arena, float, dbn_max(DENSE_DEPTH, SPARSE_DEPTH) * PANEL_STRIDE),
    };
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
