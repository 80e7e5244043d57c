#include "model/side.h"

#include <math.h>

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
            segment->type->activate(&span, key, mean, sample);
}

void dbn_backward(const dbn_side *side, dbn_range cols, const float *input, const float *mean,
                  float *delta) {
    dbn_span span;
    DBN_EACH_SEGMENT(segment, side)
        if (find_span(side, segment, cols, input, &span))
            segment->type->backward(&span, mean, delta);
}

double dbn_log_normaliser(const dbn_side *side, dbn_range cols, const float *input) {
    dbn_span span;
    double sum = 0;
    DBN_EACH_SEGMENT(segment, side)
        if (find_span(side, segment, cols, input, &span))
            sum += segment->type->log_normaliser(&span);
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
            if (dbn_is_kinked(segment->type)) {
                vec kink = dbn_kink(vec_exp(load_upto(side->log_precision + i, count)));
                slope -= 0.5f * y + choose(y < 0, -kink, kink);
            }
            total_add(&total, slope * y);
        }
    }
    return total_of(&total);
}

/* The log-probability that a one-hot group's chosen unit is one that `observed` allows. */
static double log_chance_allowed(const dbn_side *side, dbn_range group, const float *input,
                                 const float *observed) {
    double total = dbn_log_normaliser(side, group, input), chance = 0;
    for (size_t i = group.begin; i < group.end; i++) {
        if (observed[i] > 0.5f) return input[i] - total;
        if (isnan(observed[i])) chance += exp(input[i] - total);
    }
    return log(chance);
}

double dbn_log_observed(const dbn_side *side, const float *input, const float *observed) {
    double sum = 0;
    DBN_EACH_SEGMENT(segment, side) {
        if (segment->type->one_hot) {
            sum += log_chance_allowed(side, segment->range, input, observed);
            continue;
        }
        for (size_t begin = segment->range.begin, end; begin < segment->range.end;
             begin = end + 1) {
            for (end = begin; end < segment->range.end && !isnan(observed[end]);) end++;
            if (end > begin)
                sum += dbn_log_probability(side, (dbn_range){begin, end}, input, observed);
        }
    }
    return sum;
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

bool dbn_has_kinks(const dbn_side *side) {
    DBN_EACH_SEGMENT(segment, side)
        if (dbn_is_kinked(segment->type)) return true;
    return false;
}

bool dbn_has_input_limit(const dbn_side *side) {
    DBN_EACH_SEGMENT(segment, side)
        if (segment->type->input_limit) return true;
    return false;
}
