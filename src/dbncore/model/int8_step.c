/* The 8-bit connection's step on the weights. */
#include "model/int8.h"

#define FULLEST_PAIRED 0.7f
enum { CACHED_QUADS = 16384 }; /* of a gradient's deltas, worked through at a time */

/* Levels on each side of zero. A gradient is far noisier than its rounding, so it takes as few as
 * let x86 without VNNI add in 16 bits. */
enum { INPUT_LEVELS = 31, DELTA_LEVELS = 63 };

/* Hands the rule the gradient of a strip of the weights. */
static void apply_rule(const dbn_layer *layer, const dbn_byte_product *product, dbn_matrix weights,
                       const dbn_rule *rule) {
    size_t offset = (size_t)(weights.data - layer->weights.data);
    for (size_t r = 0; r < weights.rows; r++)
        rule->apply(rule->argument,
                    &(dbn_run){offset + r * weights.stride, whole_vectors(weights.cols),
                               dbn_row(product->out, r), true,
                               product->upcoming[0] - layer->weights.data + r * weights.stride});
}

/* With a rule, as `update`; without, as `descend`. */
static void step(dbn_context *context, const dbn_layer *layer, const dbn_gradient *gradient,
                 const dbn_rule *rule, float keep, float scale) {
    member *me = member_of(context, layer);
    dbn_region own = dbn_own_weights(context, layer);
    dbn_range batch = dbn_upto(gradient->inputs.rows);
    dbn_matrix inputs = dbn_block(gradient->inputs, batch, own.rows);
    dbn_range made = dbn_part(context->team, own.cols.end, DBN_PAD);
    int8 *self = layer->state;
    dbn_quads right = self->deltas;
    dbn_key key = dbn_subkey(dbn_next_key(context), context->team.rank);
    dbn_quantise_columns(dbn_block(gradient->deltas, batch, made), DELTA_LEVELS, dbn_subkey(key, 0),
                         dbn_quads_at(right, 0, made.begin), self->delta_steps + made.begin);
    operand left = dbn_round_operand(context, layer, false, inputs,
                                     (dbn_levels){INPUT_LEVELS, INPUT_LEVELS}, false);
    size_t depth = dbn_ceil_div(batch.end, 4), strips = dbn_ceil_div(inputs.cols, 4);
    dbn_strip_room room = me->room;
    for (size_t i = 0; i < strips; i++)
        me->strips[i] =
            dbn_list_down(dbn_quads_at(left.quads, 0, 4 * i), depth, right.stride, &room);
    dbn_barrier(context->team);
    bool is_paired = !left.grid.zero && strips && dbn_multiplies_pairs() &&
                     dbn_fullness_of(me->strips, strips).pairs < FULLEST_PAIRED;
    if (is_paired)
        dbn_pair_up(right, batch.end, own.cols.end, (dbn_quads){me->paired, right.stride});
    float left_step = scale * dbn_step_of(left.grid) * (is_paired ? DBN_PAIR_SCALE : 1);
    for (size_t c = 0; c < own.cols.end; c += LANES)
        store(me->steps + c, left_step * load(self->delta_steps + c));
    const int32_t *corrections =
        dbn_correct_for(left.grid.zero, right, depth, own.cols.end, me->corrections);

    size_t width = dbn_min(DBN_TILE_COLS, dbn_max(256, CACHED_QUADS / depth / 64 * 64));
    /* Each step starts with the weights that the last one left in cache. */
    bool backwards = me->goes_backwards = !me->goes_backwards;
    ptrdiff_t ahead = (backwards ? -4 : 4) * (ptrdiff_t)layer->weights.stride;
    for (size_t n = 0, panels = dbn_ceil_div(own.cols.end, width); n < panels; n++) {
        size_t c = (backwards ? panels - 1 - n : n) * width;
        dbn_range cols = dbn_range_from(c, width, own.cols.end);
        dbn_byte_product product = {.right = is_paired ? me->paired + c / 2 : right.data + c,
                                    .corrections = corrections ? corrections + c : NULL,
                                    .steps = me->steps + c,
                                    .keep = keep,
                                    .largest_term = largest_byte(left.grid) * DELTA_LEVELS,
                                    .copy_gain = dbn_gain_of(me->grid),
                                    .upcoming_stride = layer->weights.stride};
        for (size_t k = 0; k < strips; k++) {
            size_t i = backwards ? strips - 1 - k : k;
            if (!rule && keep == 1 && !me->strips[i].count) continue;
            dbn_range rows = dbn_range_from(own.rows.begin + 4 * i, 4, own.rows.end);
            dbn_quads copy = copy_at(layer, rows.begin, cols.begin);
            dbn_key copy_key = dbn_subkey(key, 1 + c * strips + i);
            dbn_matrix weights = dbn_block(layer->weights, rows, cols);
            ptrdiff_t next = weights.data - layer->weights.data + ahead;
            product.upcoming[0] = layer->weights.data + next;
            for (size_t s = 0; rule && s < 2 && rule->state[s]; s++)
                product.upcoming[1 + s] = rule->state[s] + next;
            product.out = weights;
            if (rule)
                product.out.data = dbn_own(context)->tile,
                product.out.stride = dbn_stride(weights.cols);
            else if (!is_paired) product.copy = copy.data, product.copy_key = copy_key;
            if (is_paired) {
                dbn_list_pairs(&me->strips[i], right.stride, DELTA_LEVELS, me->pairs);
                dbn_multiply_pairs(me->pairs, &product);
            } else {
                dbn_multiply_bytes(&me->strips[i], &product);
            }
            if (rule) apply_rule(layer, &product, weights, rule);
            if (!product.copy) dbn_quantise(weights, me->grid, copy_key, copy);
        }
    }
}

static bool steps_in_floats(const dbn_context *context, const dbn_layer *layer,
                            const dbn_gradient *gradient) {
    return member_of(context, layer)->is_coarse || gradient->inputs.rows > MOST_DEPTH;
}

void dbn_int8_update(dbn_context *context, const dbn_layer *layer, const dbn_gradient *gradient,
                     const dbn_rule *rule) {
    if (!steps_in_floats(context, layer, gradient)) step(context, layer, gradient, rule, 0, 1);
    else dbn_dense.update(context, layer, gradient, rule);
}

void dbn_int8_descend(dbn_context *context, const dbn_layer *layer, const dbn_gradient *gradient,
                      float keep, float scale) {
    if (!steps_in_floats(context, layer, gradient))
        step(context, layer, gradient, NULL, keep, scale);
    else dbn_dense.descend(context, layer, gradient, keep, scale);
}
