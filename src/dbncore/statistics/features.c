/* Measures the features that a network's encoders are made of, from a sample of the rows. */
#include "statistics/features.h"

#define HEAVY_TAIL \
    2               /* standard deviation, over what the quartiles would suggest for a Gaussian \
                     */
#define MARGIN 0.25 /* of a clipped column's range, by which a new row may lie outside it */
#define DAY 86400.0
enum {
    MIN_CELLS_FOR_QUARTILES = 10,
    ROWS_FOR_A_BIN = 16,
    BINS_IN_A_TABLE = 200,
    MIN_BINS = 3,
    MAX_BINS = 48
};
enum { MIN_ROWS = 20 }; /* a model of fewer rows gives them all away, whatever it stores */

/* The daily, weekly and yearly cycles, and their harmonics. Three tell seven days apart. */
static const struct {
    double period;
    size_t harmonics;
} cycles[] = {{DAY, 4}, {7 * DAY, 3}, {365.2425 * DAY, 4}};
enum { MAX_WAVES = 2 * (4 + 3 + 4) };

dbn_vector dbn_without_unique_values(dbn_call *call, dbn_vector sorted) {
    if (sorted.size < MIN_ROWS) return sorted;
    dbn_vector moved = dbn_vector_copy(call, sorted);
    const double *at = sorted.at;
    DBN_UPTO(i, sorted.size) {
        bool repeats = (i && at[i - 1] == at[i]) || (i + 1 < sorted.size && at[i + 1] == at[i]);
        if (!repeats) moved.at[i] = (at[i] + at[i < sorted.size / 2 ? i + 1 : i - 1]) / 2;
    }
    return dbn_sorted(call, moved);
}

static dbn_vector sorted_cells(dbn_call *call, dbn_table sample, size_t col) {
    dbn_vector sorted = dbn_sorted(call, dbn_column(sample, col));
    return sorted.size ? sorted : dbn_vector_new(call, 1);
}

/* The standard deviation that the quartiles of sorted values suggest. */
static double width_of_body(dbn_call *call, dbn_vector sorted) {
    double low = dbn_quantile(sorted, 0.25, nearbyint),
           high = dbn_quantile(sorted, 0.75, nearbyint);
    if (high > low) return (high - low) / DBN_GAUSSIAN_IQR;
    dbn_vector distances = dbn_room(call, sorted.size);
    DBN_UPTO(i, sorted.size)
        if (sorted.at[i] != low) dbn_push(&distances, fabs(sorted.at[i] - low));
    return distances.size ? dbn_median(call, distances) : 0;
}

static dbn_value are_heavy_tailed(dbn_call *call, const dbn_value *arguments) {
    dbn_table sample = dbn_as_table(call, arguments[0], DBN_ANY, DBN_ANY);
    dbn_vector stds = dbn_as_vector(call, arguments[1], sample.cols),
               found = dbn_vector_new(call, sample.cols);
    DBN_UPTO_FREEING(call, c, sample.cols) {
        dbn_vector sorted = sorted_cells(call, sample, c);
        double width = width_of_body(call, sorted);
        found.at[c] =
            sorted.size >= MIN_CELLS_FOR_QUARTILES && width > 0 && HEAVY_TAIL * width < stds.at[c];
    }
    return dbn_of_vector(call, DBN_FLAGS, found);
}

/* Each unit is a function of (cell - offset) * scale. */
typedef struct {
    dbn_vector columns, offsets, scales, means;
} units;

static units room_for(dbn_call *call, size_t count) {
    return (units){dbn_room(call, count), dbn_room(call, count), dbn_room(call, count),
                   dbn_room(call, count)};
}

static void add_unit(units *found, size_t col, double offset, double scale, dbn_vector values,
                     double (*function)(double)) {
    double total = 0;
    DBN_UPTO(i, values.size) total += function((values.at[i] - offset) * scale);
    dbn_push(&found->columns, col);
    dbn_push(&found->offsets, offset);
    dbn_push(&found->scales, scale);
    dbn_push(&found->means, total / values.size);
}

static dbn_value of_units(dbn_call *call, units found) {
    return DBN_TUPLE(call, dbn_of_vector(call, DBN_INTEGERS, found.columns),
                     dbn_of_vector(call, DBN_REALS, found.offsets),
                     dbn_of_vector(call, DBN_REALS, found.scales),
                     dbn_of_vector(call, DBN_REALS, found.means));
}

static dbn_value compressed(dbn_call *call, const dbn_value *arguments) {
    dbn_table sample = dbn_as_table(call, arguments[0], DBN_ANY, DBN_ANY);
    dbn_vector stds = dbn_as_vector(call, arguments[1], sample.cols);
    units found = room_for(call, sample.cols);
    DBN_UPTO_FREEING(call, c, sample.cols) {
        dbn_vector values = dbn_without_unique_values(call, sorted_cells(call, sample, c));
        double width = width_of_body(call, values);
        add_unit(&found, c, dbn_quantile(values, 0.5, nearbyint), 1 / (width ? width : stds.at[c]),
                 values, asinh);
    }
    return of_units(call, found);
}

static dbn_vector bin_edges(dbn_call *call, dbn_vector sorted, size_t n_bins) {
    dbn_vector edges = dbn_distinct_of(call, sorted).values, apart = dbn_room(call, edges.size);
    if (edges.size > n_bins + 1) {
        edges.size = n_bins + 1;
        DBN_UPTO(k, edges.size)
            edges.at[k] = sorted.at[(size_t)nearbyint(k * ((sorted.size - 1.0) / n_bins))];
    }
    DBN_UPTO(k, edges.size) /* by more than rounding */
        if (!k || edges.at[k] - edges.at[k - 1] > 1e-9 * fabs(edges.at[k]))
            dbn_push(&apart, edges.at[k]);
    return apart;
}

static double ramp(double x) { return dbn_clip(x, 0, 1); }

static dbn_value piecewise_linear(dbn_call *call, const dbn_value *arguments) {
    dbn_table sample = dbn_as_table(call, arguments[0], DBN_ANY, DBN_ANY);
    double affordable = fmin(dbn_as_real(call, arguments[1]) / ROWS_FOR_A_BIN, BINS_IN_A_TABLE);
    size_t n_bins = fmax(0, fmin(MAX_BINS, affordable / dbn_as_real(call, arguments[2])));
    units found = room_for(call, n_bins * sample.cols);
    DBN_UPTO_FREEING(call, c, n_bins < MIN_BINS ? 0 : sample.cols) {
        dbn_vector values = dbn_without_unique_values(call, sorted_cells(call, sample, c));
        dbn_vector edges = bin_edges(call, values, n_bins);
        DBN_UPTO(k, edges.size < 3 ? 0 : edges.size - 1) {
            double scale = 1 / fmax(edges.at[k + 1] - edges.at[k], 1e-150);
            if (edges.at[k] >= values.at[values.size / 2])
                add_unit(&found, c, edges.at[k], scale, values, ramp);
            else add_unit(&found, c, edges.at[k + 1], -scale, values, ramp);
        }
    }
    return of_units(call, found);
}

static double wave(double turns) { return sin(2 * M_PI * (turns - floor(turns))); }

static dbn_value fourier(dbn_call *call, const dbn_value *arguments) {
    dbn_table sample = dbn_as_table(call, arguments[0], DBN_ANY, DBN_ANY);
    units found = room_for(call, MAX_WAVES * sample.cols);
    DBN_UPTO_FREEING(call, c, sample.cols) {
        dbn_vector values = sorted_cells(call, sample, c);
        double step = dbn_least(dbn_differences(call, dbn_distinct_of(call, values).values));
        double span = values.at[values.size - 1] - values.at[0];
        DBN_UPTO(k, sizeof cycles / sizeof *cycles) {
            if (!(2.1 * step < cycles[k].period && cycles[k].period < span / 1.5)) continue;
            DBN_UPTO(harmonic, cycles[k].harmonics) {
                double length = cycles[k].period / (harmonic + 1);
                add_unit(&found, c, 0, 1 / length, values, wave);
                add_unit(&found, c, -length / 4, 1 / length, values, wave);
            }
        }
    }
    return of_units(call, found);
}

static dbn_value clipping_bounds(dbn_call *call, const dbn_value *arguments) {
    dbn_vector clips = dbn_as_vector(call, arguments[1], DBN_ANY);
    double *least = dbn_vector_in(call, arguments[0], "minimum", clips.size).at;
    double *largest = dbn_vector_in(call, arguments[0], "maximum", clips.size).at;
    dbn_table bounds = dbn_table_new(call, 2, clips.size);
    DBN_UPTO(c, clips.size) {
        double margin = MARGIN * (largest[c] - least[c]), *own = dbn_column(bounds, c).at;
        if (!clips.at[c] || !(margin >= 0)) own[0] = -INFINITY, own[1] = INFINITY;
        else if (!margin) own[0] = own[1] = least[c];
        else { /* Exact bounds would give away the two extreme rows' values. */
            double step = exp2(logb(margin) - 4);
            own[0] = floor((least[c] - margin) / step) * step;
            own[1] = ceil((largest[c] + margin) / step) * step;
        }
    }
    return dbn_of_table(call, DBN_REALS, bounds);
}

const dbn_statistic dbn_feature_statistics[] = {
    DBN_STATISTIC(are_heavy_tailed, 2), DBN_STATISTIC(compressed, 2),
    DBN_STATISTIC(piecewise_linear, 3), DBN_STATISTIC(fourier, 1),
    DBN_STATISTIC(clipping_bounds, 2),  {0}};
