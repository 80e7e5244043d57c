/* How an outlier detector encodes its cells, and where it draws its limit. */
#include "statistics/bins.h"
#include "statistics/random.h"

#define PILOT_FENCE 3   /* in distances from the median free energy to the 95th percentile */
#define CHANGE_COST 1e4 /* in nats, of a new level in a column that never varied */
/* Beyond so many standard deviations, a distance counts by its logarithm. */
#define LINEAR_RANGE 50
#define MIN_NOISE 0.03
#define ROUNDING 1e-5
#define TRIMMED 0.25 /* of the rows, which are not central */
#define FENCE 2      /* in interquartile ranges */
#define MIN_IQR 0.25 /* in nats, for a table of equal rows */
#define FALSE_ALARMS 0.01
#define MIN_SPACING 0.4
#define MIN_JUMP 0.4
#define STRAY_SPACING 2.3 /* what each adds to a sum of spacings that chance seldom passes */
/* With so few rows, new ones lie twice as far out as those that were fitted. */
#define OPTIMISM 40
#define OVERFIT 2 /* nats for each pair of units and row: the most that tables of noise needed */
#define MIN_GROWTH 1.5 /* of a tail's steps, with each halving of its rows */
#define MAX_GROWTH 2.5
enum { ROWS_FOR_A_STRAY = 20 };
enum { HALVINGS = 5 }; /* which lead from one row in eight to one in 256 */

static double robust_scale(dbn_call *call, dbn_vector centred) {
    dbn_vector sorted = dbn_sorted(call, centred), sizes = dbn_room(call, sorted.size);
    double low = dbn_quantile(sorted, 0.01, nearbyint),
           high = dbn_quantile(sorted, 0.99, nearbyint);
    double scale = (dbn_quantile(sorted, 0.75, nearbyint) - dbn_quantile(sorted, 0.25, nearbyint)) /
                   DBN_GAUSSIAN_IQR;
    DBN_UPTO(i, sorted.size) {
        if (sorted.at[i]) dbn_push(&sizes, fabs(sorted.at[i]));
        sorted.at[i] = dbn_clip(sorted.at[i], low, high);
    }
    if (!scale && sizes.size)
        scale = dbn_median(call, sizes); /* Most are alike, so measure by the others. */
    return fmax(scale, dbn_std(sorted) / 3);
}

/* A robust centre and scale, and noise that hides the rounding from a Gaussian unit. */
static dbn_value number_encoder(dbn_call *call, dbn_vector values) {
    double center = 0, scale = 0, noise = 1;
    if (dbn_count_present(values)) {
        center = dbn_median(call, values);
        DBN_UPTO(r, values.size) values.at[r] -= center;
        scale = robust_scale(call, values);
        /* In a column that never varied, any change beyond rounding is unusual. */
        if (!scale) scale = ROUNDING * (center ? fabs(center) : 1);
        dbn_vector steps = dbn_differences(call, dbn_distinct_of(call, values).values);
        noise =
            dbn_clip((steps.size ? dbn_median(call, steps) / scale : 1) / sqrt(12), MIN_NOISE, 1);
    }
    dbn_value found = {0};
    dbn_set(call, &found, "center", dbn_of_number(call, DBN_REALS, center));
    dbn_set(call, &found, "scale", dbn_of_number(call, DBN_REALS, scale));
    dbn_set(call, &found, "noise", dbn_of_number(call, DBN_REALS, noise));
    return found;
}

/* Pools the rare levels. A new one is as likely as all those that were too rare to keep. */
static dbn_value level_encoder(dbn_call *call, dbn_vector codes, dbn_vector kept) {
    dbn_distinct distinct = dbn_distinct_of(call, kept);
    dbn_bins bins = dbn_level_bins(call, distinct);
    dbn_vector counts = distinct.counts, sizes = dbn_vector_new(call, bins.bins.limit);
    dbn_vector costs = dbn_room(call, counts.size + 1);
    DBN_UPTO(k, counts.size) sizes.at[bins.bins.at[k]] += counts.at[k];
    DBN_UPTO(k, counts.size) dbn_push(&costs, log(sizes.at[bins.bins.at[k]] / counts.at[k]));
    bool is_constant = counts.size == 1 && counts.at[0] == codes.size;
    dbn_push(&costs, is_constant ? CHANGE_COST
                                 : log(codes.size / (dbn_count_equal(codes, DBN_UNSEEN) + 0.5)));
    dbn_value found = dbn_of_bins(call, bins);
    dbn_set(call, &found, "costs", dbn_of_vector(call, DBN_REALS, costs));
    return found;
}

static dbn_value fit_robust_encoders(dbn_call *call, const dbn_value *arguments) {
    dbn_columns columns = dbn_columns_of(call, arguments[0]);
    dbn_table table = dbn_as_table(call, arguments[1], DBN_ANY, columns.size);
    dbn_table kept = dbn_as_table(call, arguments[2], table.rows, table.cols);
    dbn_value encoders = {.kind = DBN_LIST};
    DBN_UPTO_FREEING(call, c, table.cols) {
        dbn_vector own = dbn_column(kept, c);
        dbn_append(call, &encoders,
                   columns.at[c].is_number ? number_encoder(call, own)
                                           : level_encoder(call, dbn_column(table, c), own));
    }
    return encoders;
}

static dbn_value robust_cells(dbn_call *call, const dbn_value *arguments) {
    dbn_table table = dbn_as_table(call, arguments[1], DBN_ANY, dbn_length(call, arguments[0]));
    dbn_table costs = dbn_table_new(call, table.rows, table.cols);
    DBN_UPTO_FREEING(call, c, table.cols) {
        dbn_value encoder = dbn_item(call, arguments[0], c);
        double *cells = dbn_column(table, c).at;
        if (!dbn_field_of(call, encoder, "bins")
                 .kind) { /* A column that was empty tells nothing. */
            double center = dbn_real_in(call, encoder, "center"),
                   scale = dbn_real_in(call, encoder, "scale");
            DBN_UPTO(r, table.rows)
                cells[r] =
                    scale ? LINEAR_RANGE * asinh((cells[r] - center) / scale / LINEAR_RANGE) : 0;
            continue;
        }
        dbn_bins bins = dbn_as_bins(call, encoder);
        dbn_vector own_costs = dbn_vector_in(call, encoder, "costs", bins.values.size + 1);
        DBN_UPTO(r, table.rows) {
            if (isnan(cells[r])) continue;
            size_t k = dbn_count_below(bins.values, cells[r]);
            bool is_known = k < bins.values.size && bins.values.at[k] == cells[r];
            DBN_CELL(costs, r, c) = own_costs.at[is_known ? k : bins.values.size];
            cells[r] = is_known ? (double)bins.bins.at[k] : NAN;
        }
    }
    return DBN_TUPLE(call, dbn_of_table(call, DBN_REALS, table),
                     dbn_of_table(call, DBN_REALS, costs));
}

/* For a detector's first RBM. Its rows have the least sums of squares over the numbers. */
static dbn_value are_central(dbn_call *call, const dbn_value *arguments) {
    dbn_table numbers = dbn_as_table(call, arguments[0], DBN_ANY, DBN_ANY);
    dbn_vector distances = dbn_vector_new(call, numbers.rows),
               row = dbn_vector_new(call, numbers.cols);
    DBN_UPTO(i, numbers.rows * numbers.cols) numbers.at[i] = dbn_square(numbers.at[i]);
    DBN_UPTO(r, numbers.rows) distances.at[r] = dbn_sum(dbn_read_row(numbers, r, row));
    double limit = dbn_quantile(dbn_sorted(call, distances), 1 - TRIMMED, NULL);
    DBN_UPTO(r, numbers.rows) distances.at[r] = distances.at[r] <= limit;
    return dbn_of_vector(call, DBN_FLAGS, distances);
}

static dbn_value with_noise(dbn_call *call, const dbn_value *arguments) {
    dbn_table cells = dbn_as_table(call, arguments[1], DBN_ANY, dbn_length(call, arguments[0]));
    dbn_generator *rng = dbn_as_generator(call, arguments[2]);
    DBN_UPTO(c, cells.cols) {
        dbn_value noise = dbn_field_of(call, dbn_item(call, arguments[0], c), "noise");
        double std = noise.kind ? dbn_as_real(call, noise) : 0;
        DBN_UPTO(r, std ? cells.rows : 0) DBN_CELL(cells, r, c) += std * dbn_draw_normal(rng);
        if (!dbn_count_present(dbn_column(cells, c))) dbn_fill(dbn_column(cells, c), 0);
    }
    return dbn_of_table(call, DBN_REALS, cells);
}

/* Counts the highest of some sorted energies that lie beyond a gap too wide for chance. Under a
 * Pareto tail, the spacings here are independent and alike, and exponential. A few stray rows may
 * lie in the gap below a cluster, which shows by being narrower than that gap. */
static size_t count_beyond_gap(dbn_call *call, dbn_vector sorted, double first, double third) {
    size_t count = sorted.size - dbn_count_below(sorted, third) - 1, n_beyond = 0;
    dbn_vector spacings = dbn_vector_new(call, count);
    double *logs = DBN_SCRATCH(call, double, count + 1); /* from the highest down */
    DBN_UPTO(i, count + 1) logs[i] = log(sorted.at[sorted.size - 1 - i] - first + MIN_IQR);
    DBN_UPTO(i, count) spacings.at[i] = (i + 1) * (logs[i] - logs[i + 1]);
    double usual = fmax(dbn_median(call, spacings) / log(2), MIN_SPACING);
    double by_chance = -log(FALSE_ALARMS / 10);
    DBN_UPTO(i, count) {
        size_t n_strays = i / ROWS_FOR_A_STRAY;
        double gap = logs[i] - logs[i + 1];
        double with_strays = logs[i] - logs[dbn_min(i + 1 + n_strays, count)];
        bool is_gap = gap > MIN_JUMP && spacings.at[i] > usual * by_chance;
        bool is_cluster = with_strays > fmax(MIN_JUMP, logs[i / 4] - logs[i]) &&
                          (i + 1) * with_strays > usual * (by_chance + STRAY_SPACING * n_strays);
        if (is_gap || is_cluster) n_beyond = i + 1;
    }
    return n_beyond;
}

/* A high quantile of the rows below any gap. It lies no further out than the ordinary rows' tail
 * would end, as a generalised Pareto. */
static double limit_of(dbn_call *call, dbn_vector sorted) {
    dbn_require(call, sorted.size > 0);
    double first = dbn_quantile(sorted, 0.25, ceil), median = dbn_quantile(sorted, 0.5, ceil);
    double third = dbn_quantile(sorted, 0.75, ceil), eighth = dbn_quantile(sorted, 0.875, ceil);
    double fence = third + FENCE * fmax(third - first, MIN_IQR);
    dbn_vector ordinary =
        dbn_head(sorted, sorted.size - count_beyond_gap(call, sorted, first, third));
    double step = fmax(eighth - third, MIN_IQR), end = eighth;
    double growth = dbn_clip(step / fmax(third - median, MIN_IQR), MIN_GROWTH, MAX_GROWTH);
    DBN_UPTO(i, HALVINGS) end += step *= growth;
    double limit = fmax(fence, fmin(dbn_quantile(ordinary, 1 - FALSE_ALARMS, ceil), end));
    limit += (limit - median) * OPTIMISM / sorted.size;
    /* Among many rows, a new one seldom lies beyond all but the oddest. */
    if (sorted.size * FALSE_ALARMS > 2) limit = fmin(limit, sorted.at[sorted.size - 2]);
    return limit;
}

/* New rows are less likely than those that were fitted, by about the parameters for each row
 * (Akaike 1974). An RBM learns up to one for each pair of units, even of independent ones. */
static dbn_value automatic_limit(dbn_call *call, const dbn_value *arguments) {
    dbn_vector sorted = dbn_sorted(call, dbn_as_vector(call, arguments[0], DBN_ANY));
    double limit = limit_of(call, sorted), median = dbn_quantile(sorted, 0.5, NULL);
    double overfit = OVERFIT * dbn_square(dbn_as_real(call, arguments[1])) / sorted.size;
    double margin = dbn_as_real(call, arguments[2]);
    return dbn_of_number(call, DBN_REALS, limit + (margin - 1) * (limit - median) + overfit);
}

static dbn_value are_plausible(dbn_call *call, const dbn_value *arguments) {
    dbn_vector energies = dbn_as_vector(call, arguments[0], DBN_ANY);
    dbn_vector central = dbn_sorted(call, dbn_as_vector(call, arguments[1], DBN_ANY));
    double median = dbn_quantile(central, 0.5, NULL);
    double fence = median + PILOT_FENCE * (dbn_quantile(central, 0.95, NULL) - median);
    DBN_UPTO(r, energies.size) energies.at[r] = energies.at[r] <= fence;
    return dbn_of_vector(call, DBN_FLAGS, energies);
}

const dbn_statistic dbn_outlier_statistics[] = {DBN_STATISTIC(fit_robust_encoders, 3),
                                                DBN_STATISTIC(robust_cells, 2),
                                                DBN_STATISTIC(are_central, 1),
                                                DBN_STATISTIC(with_noise, 3),
                                                DBN_STATISTIC(automatic_limit, 3),
                                                DBN_STATISTIC(are_plausible, 2),
                                                {0}};
