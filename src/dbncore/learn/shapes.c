#include "learn/shapes.h"

/* q(y) is linear in the precision, so the gradient in its log is -precision D[dq / dprecision]. */
static void span_gradient(const dbn_side *side, bool is_kinked, dbn_range cols, dbn_matrix values,
                          const float *signed_weights, float *gradient) {
    for (size_t c = cols.begin; c < cols.end; c += LANES) {
        size_t count = cols.end - c;
        vec sum = {0};
        for (size_t r = 0; r < values.rows; r++) {
            vec y = load_upto(dbn_row(values, r) + c, count);
            sum += is_kinked ? signed_weights[r] * vec_abs(y) : signed_weights[r] * y * y;
        }
        vec precision = vec_exp(load_upto(side->log_precision + c, count));
        store_upto(gradient + c, (is_kinked ? -DBN_KINK_SCALE : -0.5f) * precision * sum, count);
    }
}

void dbn_shape_gradients(dbn_context *context, const dbn_side *side, dbn_matrix values,
                         const float *signed_weights, float *gradient) {
    DBN_BY_COLUMNS(cols, context, side->size)
        DBN_EACH_SEGMENT(segment, side)
            if (segment->type->has_precision || dbn_is_kinked(segment->type))
                span_gradient(side, dbn_is_kinked(segment->type), dbn_overlap(segment->range, cols),
                              values, signed_weights, gradient);
}

void dbn_shape_values(dbn_context *context, const dbn_side *side, dbn_matrix inputs,
                      dbn_matrix means, dbn_matrix values) {
    DBN_BY_ROW(r, context, means.rows) {
        dbn_copy(dbn_row(values, r), dbn_row(means, r), dbn_upto(side->size));
        DBN_EACH_SEGMENT(segment, side) {
            dbn_span span = {segment->range, dbn_row(inputs, r), side->log_precision};
            if (dbn_is_kinked(segment->type)) segment->type->mean_sizes(&span, dbn_row(values, r));
        }
    }
}
