/* A one-hot group (a Potts variable), whose mean is the softmax. It is also a classifier's output.
 */
#include <math.h>

#include "units/unit.h"

static float largest_input(dbn_span span) {
    float largest = span.input[span.range.begin];
    for (size_t i = span.range.begin + 1; i < span.range.end; i++)
        largest = span.input[i] > largest ? span.input[i] : largest;
    return largest;
}

/* Sums exp(a - largest), and stores the terms if asked. */
DBN_INLINE double sum_weights(dbn_span span, float largest, float *weights) {
    vec sum = {0};
    for (size_t i = span.range.begin; i < span.range.end; i += LANES) {
        size_t count = span.range.end - i;
        vec weight = vec_exp(load_upto(span.input + i, count) - largest);
        sum += choose(first_lanes(count), weight, splat(0));
        if (weights) store_upto(weights + i, weight, count);
    }
    return vec_sum(sum);
}

static void activate(dbn_span span, dbn_key key, float *mean, float *sample) {
    size_t begin = span.range.begin, end = span.range.end;
    float *chance = mean ? mean : sample;
    if (!chance) return;
    float total = (float)sum_weights(span, largest_input(span), chance);
    for (size_t i = begin; i < end; i += LANES)
        store_upto(chance + i, load_upto(chance + i, end - i) / total, end - i);
    if (!sample) return;
    /* Rounding can leave some of u over: the last possible state takes it. */
    float u = dbn_uniform(dbn_subkey(key, begin));
    size_t chosen = begin;
    for (size_t i = begin; i < end && u >= 0; u -= chance[i++])
        if (chance[i] > 0) chosen = i;
    for (size_t i = begin; i < end; i++) sample[i] = i == chosen;
}

static double log_normaliser(dbn_span span) {
    float largest = largest_input(span);
    return largest + log(sum_weights(span, largest, NULL));
}

static void backward(dbn_span span, const float *mean, float *delta) {
    float expected = (float)dbn_dot(mean, delta, span.range);
    for (size_t i = span.range.begin; i < span.range.end; i++)
        delta[i] = mean[i] * (delta[i] - expected);
}

const dbn_unit dbn_categorical = {.name = "categorical",
                                  .low = 0,
                                  .high = 1,
                                  .discrete = true,
                                  .one_hot = true,
                                  .gain = 4,
                                  .input_for_mean = log,
                                  .activate = activate,
                                  .log_normaliser = log_normaliser,
                                  .backward = backward};
