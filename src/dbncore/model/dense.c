/* The connection with a float32 weight for every pair of units. */
#include "model/connection.h"

enum { MAX_ROWS_BY_DOTS = 2 };

static bool is_empty(dbn_region region) {
    return region.rows.begin == region.rows.end || region.cols.begin == region.cols.end;
}

/* For a product that is one vector wide, finding the zeros costs more than skipping them saves. */
static dbn_operand left_side(dbn_context *context, dbn_matrix m, bool transposed, size_t width) {
    dbn_product_scratch *scratch = &dbn_own(context)->products;
    return width <= LANES ? dbn_dense_operand(scratch, m, transposed)
                          : dbn_operand_of(scratch, m, transposed);
}

static dbn_operand operand(dbn_context *context, dbn_matrix m, dbn_range rows, dbn_range cols,
                           size_t width) {
    return left_side(context, dbn_block(m, rows, cols), false, width);
}

/* Each thread multiplies by the weights in its own cache, and the partial sums travel. */
static void pass_by_parts(dbn_context *context, const dbn_layer *layer, bool goes_down,
                          dbn_matrix from, const float *bias, dbn_region own, dbn_matrix out) {
    dbn_team team = context->team;
    dbn_region part = dbn_own_weights(context, layer);
    dbn_range depth = goes_down ? part.cols : part.rows;
    dbn_matrix partial = {dbn_own(context)->partial_sums, from.rows,
                          goes_down ? layer->visible.size : layer->hidden.size, out.stride};
    dbn_multiply(
        (dbn_product){.left = operand(context, from, dbn_upto(from.rows), depth, partial.cols),
                      .right = dbn_block(layer->weights, part.rows, part.cols),
                      .transpose_right = goes_down,
                      .out = partial,
                      .bias = team.rank == 0 ? bias : NULL});
    dbn_barrier(team);
    DBN_EACH(r, own.rows) {
        for (size_t c = own.cols.begin; c < own.cols.end; c += LANES) {
            vec sum = {0};
            for (size_t rank = 0; rank < team.size; rank++)
                sum += load(context->team_scratch[rank].partial_sums + r * out.stride + c);
            store(dbn_row(out, r) + c, sum);
        }
    }
}

static void up(dbn_context *context, const dbn_layer *layer, dbn_matrix visible, const float *bias,
               dbn_region own, dbn_matrix out) {
    dbn_range depth = dbn_upto(layer->visible.size);
    if (context->team.size > 1 && layer->connection->reads_bytes &&
        dbn_splits_columns(context, &layer->visible, visible.rows)) {
        pass_by_parts(context, layer, false, visible, bias, own, out);
        return;
    }
    if (is_empty(own)) return;
    dbn_multiply(
        (dbn_product){.left = operand(context, visible, own.rows, depth, layer->hidden.size),
                      .right = dbn_block(layer->weights, depth, own.cols),
                      .out = dbn_block(out, own.rows, own.cols),
                      .bias = bias ? bias + own.cols.begin : NULL});
}

/* For a row or two, dot products along the weights cost less than transposing them. */
static void down_by_dots(const dbn_layer *layer, dbn_matrix hidden, const float *bias,
                         dbn_region own, dbn_matrix out) {
    size_t size = layer->hidden.size, last = layer->visible.size - 1;
    for (size_t first = own.cols.begin; first < own.cols.end; first += LANES)
        DBN_EACH(r, own.rows) {
            vec sums[LANES] = {{0}}, total = bias ? load(bias + first) : splat(0);
            const float *weights[LANES];
            DBN_UNROLLED_FOR(size_t i = 0; i < LANES; i++)
                weights[i] = dbn_row(layer->weights, dbn_min(first + i, last));
            for (size_t c = 0; c < size; c += LANES) {
                vec values = load_upto(dbn_row(hidden, r) + c, size - c);
                DBN_UNROLLED_FOR(size_t i = 0; i < LANES; i++)
                    sums[i] = vec_fma(values, load(weights[i] + c), sums[i]);
            }
            DBN_UNROLLED_FOR(size_t i = 0; i < LANES; i++)
                if (first + i > last) sums[i] = splat(0);
            vec_transpose(sums);
            DBN_UNROLLED_FOR(size_t i = 0; i < LANES; i++) total += sums[i];
            store(dbn_row(out, r) + first, total);
        }
}

static void down(dbn_context *context, const dbn_layer *layer, dbn_matrix hidden, const float *bias,
                 dbn_region own, dbn_matrix out) {
    /* Only in training, since a prediction's bits may not depend on its batch. */
    if (hidden.rows <= MAX_ROWS_BY_DOTS && dbn_own(context)->products.may_use_blas) {
        down_by_dots(layer, hidden, bias, own, out);
        return;
    }
    if (context->team.size > 1 && dbn_cuts_columns(context, layer)) {
        pass_by_parts(context, layer, true, hidden, bias, own, out);
        return;
    }
    dbn_range depth = dbn_upto(layer->hidden.size);
    if (is_empty(own)) return;
    dbn_multiply(
        (dbn_product){.left = operand(context, hidden, own.rows, depth, layer->visible.size),
                      .right = dbn_block(layer->weights, own.cols, depth),
                      .transpose_right = true,
                      .out = dbn_block(out, own.rows, own.cols),
                      .bias = bias ? bias + own.cols.begin : NULL});
}

/* The product that gives a region of the weights' gradient; the caller sets its output. */
static dbn_product gradient_product(dbn_context *context, const dbn_gradient *gradient,
                                    dbn_region region) {
    dbn_range batch = dbn_upto(gradient->inputs.rows);
    dbn_matrix inputs = dbn_block(gradient->inputs, batch, region.rows);
    return (dbn_product){.left = left_side(context, inputs, true, gradient->deltas.cols),
                         .right = dbn_block(gradient->deltas, batch, region.cols)};
}

static void update(dbn_context *context, const dbn_layer *layer, const dbn_gradient *gradient,
                   const dbn_rule *rule) {
    dbn_region own = dbn_own_weights(context, layer);
    dbn_product product = gradient_product(context, gradient, own);
    dbn_reclaim_shared(context, dbn_block(layer->weights, own.rows, own.cols));
    for (size_t col = own.cols.begin; col < own.cols.end; col += DBN_TILE_COLS) {
        dbn_range cols = dbn_range_from(col, DBN_TILE_COLS, own.cols.end);
        size_t width = cols.end - col;
        product.right = dbn_block(gradient->deltas, dbn_upto(gradient->deltas.rows), cols);
        for (size_t row = own.rows.begin; row < own.rows.end; row += DBN_TILE_ROWS) {
            size_t height = dbn_min(DBN_TILE_ROWS, own.rows.end - row);
            product.first_row = row - own.rows.begin;
            product.out = (dbn_matrix){dbn_own(context)->tile, height, width, dbn_stride(width)};
            dbn_multiply(product);
            for (size_t r = 0; r < height; r++) {
                size_t offset = (row + r) * layer->weights.stride + col;
                rule->apply(rule->argument,
                            &(dbn_run){offset, whole_vectors(width), dbn_row(product.out, r), true,
                                       offset + layer->weights.stride});
            }
        }
    }
}

/* The product lands in the weights, and rows with no input are never touched. */
static void descend(dbn_context *context, const dbn_layer *layer, const dbn_gradient *gradient,
                    float keep, float scale) {
    dbn_region own = dbn_own_weights(context, layer);
    dbn_product product = gradient_product(context, gradient, own);
    product.out = dbn_block(layer->weights, own.rows, own.cols);
    dbn_reclaim_shared(context, product.out);
    product.blend = true;
    product.keep = keep;
    product.scale = scale;
    dbn_multiply(product);
}

const dbn_connection dbn_dense = {
    .name = "dense", .up = up, .down = down, .update = update, .descend = descend};
