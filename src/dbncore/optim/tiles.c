#include "optim/tiles.h"

enum { TILE_ROWS = 48, TILE_COLS = 1024 };

dbn_tiler dbn_tiler_new(dbn_arena *arena, const dbn_stage *stage, size_t threads) {
    size_t widest = 0;
    for (size_t i = 0; i < stage->n_layers; i++)
        widest = dbn_max(widest, stage->layers[i].hidden.size);
    size_t size = dbn_max(TILE_ROWS * dbn_stride(dbn_min(widest, TILE_COLS)), dbn_padded(widest));
    dbn_tiler tiler = {DBN_NEW(arena, float, size *threads),
                       DBN_NEW(arena, float, arena->most_rows), size};
    for (size_t r = 0; r < arena->most_rows; r++) tiler.ones[r] = 1;
    return tiler;
}

dbn_region dbn_own_weights(const dbn_context *context, const dbn_layer *layer) {
    if (dbn_shares_columns(context, &layer->hidden))
        return dbn_own_region(context, &layer->hidden, layer->visible.size);
    return (dbn_region){dbn_share(context->team, layer->visible.size, DBN_PAD),
                        dbn_upto(layer->hidden.size)};
}

dbn_product dbn_gradient_product(dbn_context *context, const dbn_gradient *gradient,
                                 dbn_region region) {
    dbn_range batch = dbn_upto(gradient->inputs.rows);
    dbn_matrix inputs = dbn_block(gradient->inputs, batch, region.rows);
    return (dbn_product){.left = dbn_operand_of(&dbn_own(context)->products, inputs, true),
                         .right = dbn_block(gradient->deltas, batch, region.cols)};
}

void dbn_bias_gradient(const dbn_tiler *tiler, dbn_context *context, const dbn_gradient *gradient,
                       dbn_range cols, float *out) {
    const float *inputs = gradient->bias_inputs ? gradient->bias_inputs : tiler->ones;
    dbn_weighted_row_sum(&dbn_own(context)->products, inputs, gradient->deltas, cols, out);
}

static size_t whole_vectors(size_t count) { return dbn_ceil_div(count, LANES) * LANES; }

static float *own_tile(const dbn_tiler *tiler, const dbn_context *context) {
    return tiler->tiles + context->team.rank * tiler->tile_size;
}

void dbn_visit_weights(const dbn_tiler *tiler, dbn_context *context, const dbn_layer *layer,
                       const dbn_gradient *gradient, dbn_rule rule, const void *argument) {
    dbn_region own = dbn_own_weights(context, layer);
    dbn_product product = dbn_gradient_product(context, gradient, own);
    for (size_t col = own.cols.begin; col < own.cols.end; col += TILE_COLS) {
        dbn_range cols = {col, dbn_min(col + TILE_COLS, own.cols.end)};
        size_t width = cols.end - col;
        product.right = dbn_block(gradient->deltas, dbn_upto(gradient->deltas.rows), cols);
        for (size_t row = own.rows.begin; row < own.rows.end; row += TILE_ROWS) {
            product.first_row = row - own.rows.begin;
            product.out =
                (dbn_matrix){own_tile(tiler, context), dbn_min(TILE_ROWS, own.rows.end - row),
                             width, dbn_stride(width)};
            dbn_multiply(product);
            for (size_t r = 0; r < product.out.rows; r++)
                rule(argument, (dbn_run){(row + r) * layer->weights.stride + col,
                                         whole_vectors(width), dbn_row(product.out, r), true});
        }
    }
}

void dbn_visit_bias(const dbn_tiler *tiler, dbn_context *context, const dbn_layer *layer,
                    const dbn_gradient *gradient, dbn_rule rule, const void *argument) {
    dbn_range cols = dbn_share(context->team, layer->hidden.size, DBN_PAD);
    float *tile = own_tile(tiler, context);
    dbn_bias_gradient(tiler, context, gradient, cols, tile);
    rule(argument, (dbn_run){layer->visible.size * layer->weights.stride + cols.begin,
                             whole_vectors(cols.end - cols.begin), tile, false});
}

void dbn_visit_tail(dbn_context *context, const dbn_layer *layer, const dbn_gradient *gradient,
                    dbn_rule rule, const void *argument) {
    if (!gradient->tail) return;
    dbn_range own = dbn_share(context->team, dbn_tail_of(layer).size, DBN_PAD);
    rule(argument, (dbn_run){dbn_tail_offset(layer) + own.begin, own.end - own.begin,
                             gradient->tail + own.begin, false});
}

float **dbn_keep_per_parameter(dbn_arena *arena, const dbn_stage *stage, const char *name) {
    float **arrays = DBN_NEW(arena, float *, stage->n_layers);
    for (size_t i = 0; i < stage->n_layers; i++)
        arrays[i] = dbn_keep(arena, name, i, dbn_layer_size(&stage->layers[i]));
    return arrays;
}
