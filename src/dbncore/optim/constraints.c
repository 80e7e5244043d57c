#include "optim/constraints.h"

#include <math.h>

/* Units are standardised, so these keep a variance between 1/400 and 100 times the data's. */
#define LEAST_LOG_PRECISION (-4.6f)
#define MOST_LOG_PRECISION 6.0f
#define MOST_KINKED_LOG_PRECISION 1.5f

/* How far weights from units of the given type can raise an input. A weight that could raise it
 * without bound is set to zero; the others first shrink towards harmless by `shrink`. */
DBN_INLINE vec reach(float *weights, size_t count, const dbn_unit *type, vec shrink, vec *raising) {
    vec weight = load_upto(weights, count);
    vec positive = vec_max(splat(0), weight - shrink), negative = vec_min(splat(0), weight);
    if (type->low < 0) negative = vec_min(splat(0), weight + shrink);
    if (isinf(type->high)) positive = splat(0);
    if (isinf(type->low)) negative = splat(0);
    store_upto(weights, positive + negative, count);
    vec most = (isinf(type->high) ? 0 : type->high) * positive +
               (isinf(type->low) ? 0 : type->low) * negative;
    *raising += choose(most > 0, splat(1), splat(0));
    return most;
}

/* A projection in two passes: the excess is first shared among the bias and the weights that cause
 * it, and the bias then gives up whatever remains. Lanes are hidden units. */
static void limit_hidden(const dbn_layer *layer, float limit, size_t first, size_t count) {
    vec shrink = {0}, bias = load_upto(layer->hidden.bias + first, count);
    for (int pass = 0; pass < 2; pass++) {
        vec most = {0}, raising = splat(1);
        DBN_EACH_SEGMENT(other, &layer->visible)
            DBN_EACH(r, other->range)
                most +=
                    reach(dbn_row(layer->weights, r) + first, count, other->type, shrink, &raising);
        shrink = vec_max(splat(0), bias + most - limit) / (pass ? splat(1) : raising);
        bias -= shrink;
    }
    store_upto(layer->hidden.bias + first, bias, count);
}

/* The same for one visible unit, with lanes along its row. */
static void limit_visible(const dbn_layer *layer, float limit, size_t row) {
    float shrink = 0, *bias = layer->visible.bias + row;
    for (int pass = 0; pass < 2; pass++) {
        vec most = {0}, raising = {0};
        DBN_EACH_SEGMENT(other, &layer->hidden)
            for (size_t c = other->range.begin; c < other->range.end; c += LANES)
                most += reach(dbn_row(layer->weights, row) + c, other->range.end - c, other->type,
                              splat(shrink), &raising);
        shrink =
            (float)(fmax(0, *bias + vec_sum(most) - limit) / (pass ? 1 : 1 + vec_sum(raising)));
        *bias -= shrink;
    }
}

static void keep_side_valid(dbn_context *context, const dbn_layer *layer, const dbn_side *side) {
    bool changed = false;
    DBN_EACH_SEGMENT(segment, side) {
        float limit = segment->type->input_limit;
        dbn_range own = dbn_overlap(segment->range, dbn_part(context->team, side->size, DBN_PAD));
        bool has_shape = segment->type->has_precision || dbn_is_kinked(segment->type);
        float most = dbn_is_kinked(segment->type) ? MOST_KINKED_LOG_PRECISION : MOST_LOG_PRECISION;
        changed |= limit || has_shape;
        if (has_shape)
            DBN_EACH(i, own) {
                if (side->log_precision[i] < LEAST_LOG_PRECISION)
                    side->log_precision[i] = LEAST_LOG_PRECISION;
                if (side->log_precision[i] > most) side->log_precision[i] = most;
            }
        if (limit && side == &layer->visible)
            DBN_EACH(row, own) limit_visible(layer, limit, row);
        else if (limit)
            for (size_t c = own.begin; c < own.end; c += LANES)
                limit_hidden(layer, limit, c, own.end - c);
    }
    if (changed) dbn_barrier(context->team);
}

void dbn_keep_valid(dbn_context *context, const dbn_layer *layer, bool both_sides) {
    keep_side_valid(context, layer, &layer->hidden);
    if (both_sides) keep_side_valid(context, layer, &layer->visible);
}

void dbn_limit_norms(dbn_context *context, const dbn_layer *layer, float limit) {
    dbn_range own = dbn_part(context->team, layer->hidden.size, DBN_PAD);
    dbn_matrix weights = layer->weights;
    float *restrict scale = dbn_own(context)->partial_sums;
    DBN_EACH(c, own) scale[c] = 0;
    for (size_t r = 0; r < weights.rows; r++) {
        const float *row = weights.data + r * weights.stride;
        DBN_EACH(c, own) scale[c] += row[c] * row[c];
    }
    DBN_EACH(c, own) scale[c] = scale[c] > limit * limit ? limit / sqrtf(scale[c]) : 1;
    for (size_t r = 0; r < weights.rows; r++) {
        float *row = weights.data + r * weights.stride;
        DBN_EACH(c, own) row[c] *= scale[c];
    }
    dbn_barrier(context->team);
}
