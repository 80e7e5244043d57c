/* A one-hot group (a Potts variable), whose mean is the softmax. It is also a classifier's output.
 */
#include <math.h>

#include "units/unit.h"

DBN_INLINE float largest_input(dbn_span span) {
    vec largest = splat(-INFINITY);
    for (size_t i = span.range.begin; i < span.range.end; i += LANES) {
        size_t count = span.range.end - i;
        largest =
            choose(first_lanes(count), vec_max(largest, load_upto(span.input + i, count)), largest);
    }
    return vec_largest(largest);
}

/* Sums exp(a - largest), and stores the terms if asked. */
DBN_INLINE float sum_weights(dbn_span span, float largest, float *weights) {
    vec sum = {0};
    for (size_t i = span.range.begin; i < span.range.end; i += LANES) {
        size_t count = span.range.end - i;
        vec weight = vec_exp(load_upto(span.input + i, count) - largest);
        sum += choose(first_lanes(count), weight, splat(0));
        if (weights) store_upto(weights + i, weight, count);
    }
    return vec_running_sums(sum)[LANES - 1];
}

/* The last possible state whose running sum starts at or below `point`: rounding can leave some of
 * the total over. It has no branch that the draw decides. */
static int32_t state_at(const float *weights, size_t size, float point) {
    vec chosen = {0};
    for (size_t i = 0; i < size; i += LANES) {
        vec weight = load_upto(weights + i, size - i), sums = vec_running_sums(weight);
        vec states = __builtin_convertvector(lane_numbers() + (int32_t)i, vec);
        chosen = choose((sums - weight <= point) & (weight > 0), states, chosen);
        point -= sums[LANES - 1];
    }
    return (int32_t)vec_largest(chosen);
}

static void activate(const dbn_span *given, dbn_key key, float *mean, float *sample) {
    const dbn_span span = *given;
    size_t begin = span.range.begin, size = span.range.end - begin;
    float *weights = mean ? mean : sample;
    if (!weights) return;
    float total = sum_weights(span, largest_input(span), weights);
    int32_t chosen =
        sample ? state_at(weights + begin, size, total * dbn_uniform(dbn_subkey(key, begin))) : 0;
    for (size_t i = 0; i < size; i += LANES) {
        if (mean)
            store_upto(mean + begin + i, load_upto(mean + begin + i, size - i) / total, size - i);
        if (sample)
            store_upto(sample + begin + i,
                       choose(lane_numbers() == chosen - (int32_t)i, splat(1), splat(0)), size - i);
    }
}

/* Each lane holds a row, so that no sum or search runs across a vector. */
static void draw_rows(dbn_range range, dbn_matrix input, const dbn_row_keys *keys,
                      dbn_matrix sample) {
    size_t size = range.end - range.begin;
    vec levels[DBN_MAX_DRAWN_TOGETHER];
    for (size_t first = 0; first < size; first += LANES) {
        vec block[LANES];
        DBN_UNROLLED_FOR(size_t r = 0; r < LANES; r++)
            block[r] = load_upto(dbn_row(input, dbn_min(r, input.rows - 1)) + range.begin + first,
                                 size - first);
        vec_transpose(block);
        DBN_UNROLLED_FOR(size_t i = 0; i < LANES; i++) levels[first + i] = block[i];
    }
    vec largest = levels[0], total = {0};
    for (size_t i = 1; i < size; i++) largest = vec_max(largest, levels[i]);
    for (size_t i = 0; i < size; i++) levels[i] = total += vec_quick_exp(levels[i] - largest);
    /* The product is below the total, so a state of no weight is never chosen. */
    vec point = total * uniform_by_row(keys, range.begin);
    ivec chosen = {0};
    for (size_t i = 0; i + 1 < size; i++) chosen -= levels[i] <= point;
    for (size_t r = 0; r < input.rows; r++) {
        float *row = dbn_row(sample, r) + range.begin;
        if (size < LANES) store_few(row, splat(0), size);
        else
            for (size_t i = 0; i < size; i += LANES)
                store(row + dbn_min(i, size - LANES), splat(0));
        row[chosen[r]] = 1;
    }
}

static double log_normaliser(const dbn_span *given) {
    const dbn_span span = *given;
    float largest = largest_input(span);
    return largest + log((double)sum_weights(span, largest, NULL));
}

static void backward(const dbn_span *given, const float *mean, float *delta) {
    const dbn_span span = *given;
    float expected = (float)dbn_dot(mean, delta, span.range);
    for (size_t i = span.range.begin; i < span.range.end; i++)
        delta[i] = mean[i] * (delta[i] - expected);
}

const dbn_unit_type dbn_categorical = {.name = "categorical",
                                       .low = 0,
                                       .high = 1,
                                       .discrete = true,
                                       .one_hot = true,
                                       .gain = 4,
                                       .input_for_mean = log,
                                       .activate = activate,
                                       .draw_rows = draw_rows,
                                       .log_normaliser = log_normaliser,
                                       .backward = backward};
