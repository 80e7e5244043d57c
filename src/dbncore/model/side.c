#include "model/side.h"

#define CERTAIN 1e30f /* an input that outweighs any other */

static bool find_span(const dbn_side *side, const dbn_segment *segment, dbn_range cols,
                      const float *input, dbn_span *span) {
    *span = (dbn_span){dbn_overlap(segment->range, cols), input, side->log_precision};
    return span->range.begin < span->range.end;
}

void dbn_activate(const dbn_side *side, dbn_range cols, const float *input, dbn_key key,
                  float *mean, float *sample) {
    dbn_span span;
    DBN_EACH_SEGMENT(segment, side)
        if (find_span(side, segment, cols, input, &span))
            segment->type->activate(span, key, mean, sample);
}

void dbn_backward(const dbn_side *side, dbn_range cols, const float *input, const float *mean,
                  float *delta) {
    dbn_span span;
    DBN_EACH_SEGMENT(segment, side)
        if (find_span(side, segment, cols, input, &span))
            segment->type->backward(span, mean, delta);
}

double dbn_log_normaliser(const dbn_side *side, dbn_range cols, const float *input) {
    dbn_span span;
    double sum = 0;
    DBN_EACH_SEGMENT(segment, side)
        if (find_span(side, segment, cols, input, &span))
            sum += segment->type->log_normaliser(span);
    return sum;
}

double dbn_log_weight(const dbn_side *side, dbn_range cols, const float *input,
                      const float *value) {
    vec_total total = {0};
    DBN_EACH_SEGMENT(segment, side) {
        dbn_range range = dbn_overlap(segment->range, cols);
        for (size_t i = range.begin; i < range.end; i += LANES) {
            size_t count = range.end - i;
            vec y = load_upto(value + i, count), slope = load_upto(input + i, count);
            if (segment->type->has_precision)
                slope -= 0.5f * y * vec_exp(load_upto(side->log_precision + i, count));
            total_add(&total, slope * y);
        }
    }
    return total_of(&total);
}

void dbn_pin(const dbn_side *side, const float *observed, float *input) {
    DBN_EACH_SEGMENT(segment, side)
        for (size_t i = segment->range.begin; segment->type->one_hot && i < segment->range.end; i++)
            if (observed[i] == observed[i]) input[i] = observed[i] > 0.5f ? CERTAIN : -CERTAIN;
}

void dbn_clamp(dbn_range cols, const float *observed, float *values) {
    for (size_t i = cols.begin; values && i < cols.end; i += LANES) {
        vec seen = load(observed + i);
        store(values + i, choose(seen == seen, seen, load(values + i)));
    }
}

bool dbn_has_groups(const dbn_side *side) {
    DBN_EACH_SEGMENT(segment, side)
        if (segment->type->one_hot) return true;
    return false;
}
