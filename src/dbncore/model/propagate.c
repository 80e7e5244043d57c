#include "model/propagate.h"

dbn_response dbn_response_new(dbn_arena *arena, size_t rows, const dbn_side *side) {
    return (dbn_response){dbn_matrix_new(arena, rows, side->size),
                          dbn_matrix_new(arena, rows, side->size),
                          dbn_matrix_new(arena, rows, side->size)};
}

static void respond(dbn_context *context, const dbn_side *side, dbn_region own, dbn_response out) {
    dbn_key key = dbn_next_key(context);
    if (out.mean.data || out.sample.data)
        DBN_EACH(r, own.rows)
            dbn_activate(side, own.cols, dbn_row(out.input, r), dbn_row_key(context, key, r),
                         dbn_row(out.mean, r), dbn_row(out.sample, r));
    dbn_barrier(context->team);
}

static bool is_empty(dbn_region region) {
    return region.rows.begin == region.rows.end || region.cols.begin == region.cols.end;
}

static dbn_operand operand(dbn_context *context, dbn_matrix m, dbn_range rows, dbn_range cols) {
    return dbn_operand_of(&dbn_own(context)->products, dbn_block(m, rows, cols), false);
}

void dbn_up(dbn_context *context, const dbn_layer *layer, dbn_matrix visible, dbn_response hidden) {
    dbn_region own = dbn_own_region(context, &layer->hidden, visible.rows);
    dbn_range depth = dbn_upto(layer->visible.size);
    const float *bias = layer->hidden.bias;
    if (!is_empty(own))
        dbn_multiply((dbn_product){.left = operand(context, visible, own.rows, depth),
                                   .right = dbn_block(layer->weights, depth, own.cols),
                                   .out = dbn_block(hidden.input, own.rows, own.cols),
                                   .bias = bias ? bias + own.cols.begin : NULL});
    respond(context, &layer->hidden, own, hidden);
}

/* Leaves this thread's region of `out` equal to bias + hidden W'. */
static void multiply_down(dbn_context *context, const dbn_layer *layer, dbn_matrix hidden,
                          const float *bias, dbn_region own, dbn_matrix out) {
    dbn_team team = context->team;
    if (team.size == 1 || !dbn_shares_columns(context, &layer->hidden)) {
        dbn_range depth = dbn_upto(layer->hidden.size);
        if (is_empty(own)) return;
        dbn_multiply((dbn_product){.left = operand(context, hidden, own.rows, depth),
                                   .right = dbn_block(layer->weights, own.cols, depth),
                                   .transpose_right = true,
                                   .out = dbn_block(out, own.rows, own.cols),
                                   .bias = bias ? bias + own.cols.begin : NULL});
        return;
    }
    /* Each thread multiplies by the weights in its own cache, and the partial sums travel. */
    dbn_range depth = dbn_share(team, layer->hidden.size, DBN_PAD);
    dbn_matrix partial = {dbn_own(context)->partial_sums, hidden.rows, layer->visible.size,
                          out.stride};
    dbn_multiply((dbn_product){.left = operand(context, hidden, dbn_upto(hidden.rows), depth),
                               .right = dbn_block(layer->weights, dbn_upto(partial.cols), depth),
                               .transpose_right = true,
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

void dbn_down(dbn_context *context, const dbn_layer *layer, dbn_matrix hidden,
              dbn_response visible) {
    dbn_region own = dbn_own_region(context, &layer->visible, hidden.rows);
    multiply_down(context, layer, hidden, layer->visible.bias, own, visible.input);
    respond(context, &layer->visible, own, visible);
}

void dbn_through_weights(dbn_context *context, const dbn_layer *layer, dbn_matrix deltas,
                         dbn_matrix below) {
    dbn_region own = dbn_own_region(context, &layer->visible, deltas.rows);
    multiply_down(context, layer, deltas, NULL, own, below);
    dbn_barrier(context->team);
}

void dbn_through_units(dbn_context *context, const dbn_side *side, dbn_response response,
                       dbn_matrix deltas) {
    dbn_region own = dbn_own_region(context, side, deltas.rows);
    DBN_EACH(r, own.rows)
        dbn_backward(side, own.cols, dbn_row(response.input, r), dbn_row(response.mean, r),
                     dbn_row(deltas, r));
    dbn_barrier(context->team);
}

void dbn_mask(dbn_context *context, const dbn_side *side, dbn_key key, float chance, float scale,
              dbn_matrix from, dbn_matrix to) {
    dbn_region own = dbn_own_region(context, side, from.rows);
    DBN_EACH(r, own.rows) {
        dbn_key row_key = dbn_row_key(context, key, r);
        for (size_t c = own.cols.begin; c < own.cols.end; c += LANES) {
            vec kept = load(dbn_row(from, r) + c) * scale;
            store(dbn_row(to, r) + c, choose(vec_uniform(row_key, c) < chance, splat(0), kept));
        }
    }
    dbn_barrier(context->team);
}
