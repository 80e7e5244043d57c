#include "model/mixture_fit.h"

#include <math.h>

#include "model/context.h"

#define MIN_MEMBERSHIP 1e-9f /* most are far below it, and are not worth adding */

typedef struct {
    double *sizes, *sums; /* for each component, and a row of sums for each */
    double total, *overall, *squares;
} moments;

static moments moments_of(dbn_arena *arena, const dbn_layer *mixture, size_t rows,
                          const float *units, const float *memberships) {
    size_t size = mixture->visible.size, count = mixture->hidden.size;
    bool needs_squares = dbn_has_parameters(&mixture->visible);
    moments m = {DBN_NEW(arena, double, count), dbn_alloc(arena, count, size * sizeof(double)), 0,
                 DBN_NEW(arena, double, size), DBN_NEW(arena, double, size)};
    for (size_t r = 0; r < rows; r++) {
        const float *row = units + r * size;
        double row_weight = 0;
        for (size_t k = 0; k < count; k++) {
            double weight = memberships[r * count + k], *sums = m.sums + k * size;
            if (weight < MIN_MEMBERSHIP) continue;
            m.sizes[k] += weight, row_weight += weight;
            for (size_t i = 0; i < size; i++) sums[i] += weight * row[i];
        }
        m.total += row_weight;
        for (size_t i = 0; needs_squares && i < size; i++)
            m.squares[i] += row_weight * row[i] * row[i];
    }
    for (size_t k = 0; k < count; k++)
        for (size_t i = 0; i < size; i++) m.overall[i] += m.sums[k * size + i];
    return m;
}

static void estimate(dbn_arena *arena, const dbn_layer *mixture, size_t rows, const float *units,
                     const float *memberships) {
    size_t size = mixture->visible.size, count = mixture->hidden.size;
    moments m = moments_of(arena, mixture, rows, units, memberships);
    double *means = DBN_NEW(arena, double, size), *within = m.squares;
    float *inputs = DBN_NEW(arena, float, size);
    for (size_t k = 0; k < count; k++) {
        const double *sums = m.sums + k * size;
        /* One average row keeps each component finite, and its tails a little wide. */
        for (size_t i = 0; i < size; i++) {
            means[i] = (sums[i] + m.overall[i] / m.total) / (m.sizes[k] + 1);
            within[i] -= means[i] * (2 * sums[i] - m.sizes[k] * means[i]);
        }
        dbn_inputs_for_means(&mixture->visible, (double)rows, means, inputs);
        for (size_t i = 0; i < size; i++) dbn_row(mixture->weights, i)[k] = inputs[i];
    }
    /* The components share each Gaussian unit's variance. */
    DBN_EACH_SEGMENT(segment, &mixture->visible) {
        if (segment->type != &dbn_gaussian) continue;
        DBN_EACH(i, segment->range) {
            double precision = 1 / fmax(within[i] / m.total, exp(-dbn_gaussian.parameter->high));
            mixture->visible.parameter[i] = (float)log(precision);
            for (size_t k = 0; k < count; k++) dbn_row(mixture->weights, i)[k] *= (float)precision;
        }
    }
}

dbn_status dbn_estimate_mixture(dbn_arena *arena, const dbn_layer *mixture, size_t rows,
                                const float *units, const float *memberships) {
    if (setjmp(arena->failed)) return DBN_NO_MEMORY;
    estimate(arena, mixture, rows, units, memberships);
    return DBN_OK;
}

size_t dbn_spread_rows(dbn_matrix units, size_t count, bool some_random, dbn_key key,
                       double *distances, int64_t *picked) {
    dbn_range cols = dbn_upto(units.cols);
    double longest = 0;
    for (size_t r = 0; r < units.rows; r++) {
        longest = fmax(longest, dbn_dot(dbn_row(units, r), dbn_row(units, r), cols));
        distances[r] = INFINITY;
    }
    for (size_t n = 0, next = 0; n < count; n++) {
        const float *latest = dbn_row(units, next);
        double total = 0;
        picked[n] = (int64_t)next;
        for (size_t r = 0; r < units.rows; r++) {
            distances[r] =
                fmin(distances[r], dbn_squared_distance(dbn_row(units, r), latest, cols));
            total += distances[r];
        }
        for (size_t r = 0; r < units.rows; r++)
            if (distances[r] > distances[next]) next = r;
        if (!(distances[next] > 1e-4 * (1 + longest))) return n + 1;
        if (!some_random || n % 2 == 0) continue;
        double point = total * dbn_uniform(dbn_subkey(key, n));
        for (next = 0; next + 1 < units.rows && (point -= distances[next]) >= 0;) next++;
    }
    return count;
}
