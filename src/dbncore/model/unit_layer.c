#include "model/unit_layer.h"

#include <math.h>

#define CERTAIN 1e30f /* an input that outweighs any other */

static bool find_span(const dbn_unit_layer *units, const dbn_segment *segment, dbn_range cols,
                      const float *input, dbn_span *span) {
    *span = (dbn_span){dbn_overlap(segment->range, cols), input, units->parameter};
    return span->range.begin < span->range.end;
}

void dbn_activate(const dbn_unit_layer *units, dbn_range cols, const float *input, dbn_key key,
                  float *mean, float *sample) {
    dbn_span span;
    DBN_EACH_SEGMENT(segment, units)
        if (find_span(units, segment, cols, input, &span))
            segment->type->activate(&span, key, mean, sample);
}

void dbn_backward(const dbn_unit_layer *units, dbn_range cols, const float *input,
                  const float *mean, float *delta) {
    dbn_span span;
    DBN_EACH_SEGMENT(segment, units)
        if (find_span(units, segment, cols, input, &span))
            segment->type->backward(&span, mean, delta);
}

double dbn_log_normaliser(const dbn_unit_layer *units, dbn_range cols, const float *input) {
    dbn_span span;
    double sum = 0;
    DBN_EACH_SEGMENT(segment, units)
        if (find_span(units, segment, cols, input, &span))
            sum += segment->type->log_normaliser(&span);
    return sum;
}

double dbn_log_weight(const dbn_unit_layer *units, dbn_range cols, const float *input,
                      const float *value) {
    vec_total total = {0};
    const dbn_segment *end = units->segments + units->n_segments;
    DBN_EACH_SEGMENT(segment, units) {
        dbn_range range = segment->range;
        /* Neighbours with no parameter make one dot product, however many groups they are. */
        while (!segment->type->parameter && segment + 1 < end && !segment[1].type->parameter)
            range.end = (++segment)->range.end;
        range = dbn_overlap(range, cols);
        if (segment->type->parameter) {
            /* A copy, so that `total` can stay in registers for the other types. */
            vec_total sum = total;
            dbn_span span = {range, input, units->parameter};
            segment->type->parameter->add_log_weights(&span, value, &sum);
            total = sum;
            continue;
        }
        total_add_products(&total, input, value, range);
    }
    return total_of(&total);
}

/* The log-probability that a one-hot group's chosen unit is one that `observed` allows. */
static double log_probability_allowed(const dbn_unit_layer *units, dbn_range group,
                                      const float *input, const float *observed) {
    double total = dbn_log_normaliser(units, group, input), probability = 0;
    for (size_t i = group.begin; i < group.end; i++) {
        if (observed[i] > 0.5f) return input[i] - total;
        if (isnan(observed[i])) probability += exp(input[i] - total);
    }
    return log(probability);
}

double dbn_log_observed(const dbn_unit_layer *units, const float *input, const float *observed) {
    double sum = 0;
    DBN_EACH_SEGMENT(segment, units) {
        if (segment->type->one_hot) {
            sum += log_probability_allowed(units, segment->range, input, observed);
            continue;
        }
        for (size_t begin = segment->range.begin, end; begin < segment->range.end;
             begin = end + 1) {
            for (end = begin; end < segment->range.end && !isnan(observed[end]);) end++;
            if (end > begin)
                sum += dbn_log_probability(units, (dbn_range){begin, end}, input, observed);
        }
    }
    return sum;
}

void dbn_pin(const dbn_unit_layer *units, const float *observed, float *input) {
    DBN_EACH_SEGMENT(segment, units)
        for (size_t i = segment->range.begin; segment->type->one_hot && i < segment->range.end; i++)
            if (observed[i] == observed[i]) input[i] = observed[i] > 0.5f ? CERTAIN : -CERTAIN;
}

void dbn_clamp(dbn_range cols, const float *observed, float *values) {
    for (size_t i = cols.begin; values && i < cols.end; i += LANES) {
        vec seen = load(observed + i);
        store(values + i, choose(seen == seen, seen, load(values + i)));
    }
}

const char *dbn_temper_parameters(const dbn_unit_layer *units, double beta) {
    DBN_EACH_SEGMENT(segment, units) {
        const dbn_unit_parameter *declared = segment->type->parameter;
        for (size_t i = segment->range.begin; declared && i < segment->range.end; i++) {
            const char *problem = declared->temper(units->parameter + i, beta);
            if (problem) return problem;
        }
    }
    return NULL;
}

void dbn_inputs_for_means(const dbn_unit_layer *units, double n_rows, const double *means,
                          float *inputs) {
    /* One imaginary row at each end of a bounded support keeps the inputs finite. */
    double bounded_margin = fmax(1 / (n_rows + 2), 1e-4);
    DBN_EACH_SEGMENT(segment, units) {
        const dbn_unit_type *type = segment->type;
        double margin = isfinite(type->high) ? bounded_margin : 0.01;
        double low = type->low + margin, high = type->high - margin;
        for (size_t i = segment->range.begin; i < segment->range.end; i++) {
            double mean = means[i] < low ? low : means[i];
            inputs[i] = (float)type->input_for_mean(mean > high ? high : mean);
        }
    }
}

double dbn_count_states(const dbn_unit_layer *units) {
    double count = 1;
    DBN_EACH_SEGMENT(segment, units) {
        double size = (double)(segment->range.end - segment->range.begin);
        count *= segment->type->one_hot ? size : segment->type->discrete ? exp2(size) : INFINITY;
    }
    return count;
}

void dbn_write_state(const dbn_unit_layer *units, size_t number, float *state) {
    DBN_EACH_SEGMENT(segment, units) {
        const dbn_unit_type *type = segment->type;
        size_t begin = segment->range.begin, size = segment->range.end - begin;
        size_t chosen = type->one_hot ? number % size : 0;
        for (size_t i = 0; i < size; i++)
            state[begin + i] =
                (type->one_hot ? i == chosen : number >> i & 1) ? type->high : type->low;
        number = type->one_hot ? number / size : number >> size;
    }
}

bool dbn_has_parameters(const dbn_unit_layer *units) {
    DBN_EACH_SEGMENT(segment, units)
        if (segment->type->parameter) return true;
    return false;
}

bool dbn_has_groups(const dbn_unit_layer *units) {
    DBN_EACH_SEGMENT(segment, units)
        if (segment->type->one_hot) return true;
    return false;
}

bool dbn_has_mean_statistics(const dbn_unit_layer *units) {
    DBN_EACH_SEGMENT(segment, units)
        if (segment->type->parameter && segment->type->parameter->mean_statistics) return true;
    return false;
}

bool dbn_has_input_limit(const dbn_unit_layer *units) {
    DBN_EACH_SEGMENT(segment, units)
        if (segment->type->input_limit) return true;
    return false;
}
