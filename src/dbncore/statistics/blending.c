/* What an imputer's RBM and its linear model expect of missing cells, and how they are blended. */
#include "statistics/censoring.h"
#include "statistics/imputer.h"
#include "statistics/tilting.h"

enum { N_LOG_ODDS = 18 };
#define PRIOR_STD 1.2 /* of the log-odds, which are in favour of the RBM */
#define TEMPERATURE 2 /* since squared errors have heavier tails than a Gaussian's */
#define TIE_ODDS 4
#define SPIKE_ODDS 10
#define TIED_PRECISION 200 /* the other features all but fix one whose precision is higher */
#define MIN_HEAP 0.01
#define MAX_BELL_HEAP 0.2

static double logistic(double x) { return 1 / (1 + exp(-x)); }

/* Of the linear model's features. The tables have a column for each. */
typedef struct {
    dbn_imputer imputer;
    dbn_gaussian gaussian;
    dbn_table *probabilities; /* the RBM's, of each column's bins */
    dbn_vector *bin_means;    /* each feature's mean in each bin of its column */
    dbn_table rbm, linear;
    dbn_table shift; /* lowers the log-odds where a row leaves the linear model far surer */
} estimates;

/* The arguments are the state, the rows and the probabilities. Draws mostly follow the linear
 * model, so for them its means are bent. For expected values, held-out cells weigh the RBM's bend
 * in. */
static estimates estimate(dbn_call *call, const dbn_value *arguments, bool is_for_draws) {
    dbn_imputer imputer = dbn_imputer_of(call, arguments);
    size_t n_rows = imputer.table.rows, n_features = imputer.features.columns.size;
    estimates e = {imputer,
                   dbn_linear_model(call, arguments[0], imputer.features),
                   DBN_SCRATCH(call, dbn_table, imputer.table.cols),
                   DBN_SCRATCH(call, dbn_vector, n_features),
                   dbn_table_new(call, n_rows, n_features),
                   dbn_read_features(call, imputer.features, imputer.table),
                   {0}};
    e.shift = dbn_condition(call, e.gaussian, e.linear, NULL);
    DBN_UPTO(c, imputer.table.cols)
        e.probabilities[c] = dbn_as_table(call, dbn_item(call, arguments[2], c), n_rows,
                                          imputer.encoders[c].cells.bins.limit);
    DBN_UPTO(k, n_features)
        e.bin_means[k] = dbn_vector_new(call, e.probabilities[imputer.features.columns.at[k]].cols);
    DBN_UPTO_FREEING(call, k, n_features) {
        size_t c = imputer.features.columns.at[k];
        dbn_quantiles own = imputer.encoders[c];
        own.cells.values = dbn_read_feature(call, imputer.features, k, own.cells.values);
        if (is_for_draws && k < dbn_count_numbers(imputer.features))
            dbn_bend_if_censored(call, own.cells.values, dbn_column(e.linear, k),
                                 dbn_column(e.shift, k));
        dbn_vector means = dbn_column(e.rbm, k), squares = dbn_vector_new(call, n_rows);
        DBN_UPTO(bin, e.bin_means[k].size) {
            dbn_vector values = dbn_bin_values(&own, bin),
                       probabilities = dbn_column(e.probabilities[c], bin);
            e.bin_means[k].at[bin] = dbn_mean(values);
            dbn_add_multiple(means, e.bin_means[k].at[bin], probabilities);
            dbn_add_multiple(squares, dbn_dot(values, values) / values.size, probabilities);
        }
        DBN_UPTO(r, n_rows) {
            double linear_variance = DBN_CELL(e.shift, r, k),
                   variance = fabs(squares.at[r] - dbn_square(means.at[r]));
            DBN_CELL(e.shift, r, k) =
                2 * log(fmin(1, (2 * linear_variance + 1e-12) / (variance + 1e-12)));
        }
    }
    return e;
}

static double blended(const estimates *e, size_t row, size_t feature, double log_odds) {
    double linear = DBN_CELL(e->linear, row, feature);
    return linear + logistic(log_odds + DBN_CELL(e->shift, row, feature)) *
                        (DBN_CELL(e->rbm, row, feature) - linear);
}

/* Changes the bins' probabilities as little as gives them these means. The RBM knows a column's
 * shape, but from few rows it learns every relation too weakly. A number's own mean comes last,
 * since it matters more than that of its normal score. */
static void tilt_to(dbn_call *call, const estimates *e, dbn_table means, size_t first_feature) {
    for (size_t k = means.cols; k-- > first_feature;) {
        size_t c = e->imputer.features.columns.at[k];
        dbn_vector wanted = dbn_column(means, k);
        DBN_UPTO(r, wanted.size)
            if (!isnan(DBN_CELL(e->imputer.table, r, c))) wanted.at[r] = NAN;
        dbn_tilt(call, e->probabilities[c], e->bin_means[k], wanted);
    }
}

/* The limit that sorted values seem to have at their first or last: where they heap up, or zero. */
static double bound_at(dbn_vector values, bool is_upper) {
    double end = is_upper ? dbn_largest(values) : dbn_least(values);
    if (dbn_count_equal(values, end) > fmax(2, MIN_HEAP * values.size)) return end;
    if (is_upper) return end <= 0 ? 0 : INFINITY;
    return end >= 0 ? 0 : -INFINITY;
}

/* Puts numbers in the missing cells, within their columns' bounds. */
static void fill_numbers(dbn_imputer imputer, dbn_table table, dbn_table standardised,
                         bool is_drawn) {
    dbn_features features = imputer.features;
    DBN_UPTO(k, dbn_count_numbers(features)) {
        dbn_quantiles own = imputer.encoders[features.columns.at[k]];
        dbn_vector cells = dbn_column(table, features.columns.at[k]);
        double low = bound_at(own.cells.values, false), high = bound_at(own.cells.values, true);
        DBN_UPTO(r, cells.size) {
            double value =
                DBN_CELL(standardised, r, k) * features.stds.at[k] + features.means.at[k];
            if (isnan(cells.at[r]))
                cells.at[r] = dbn_round(dbn_clip(value, low, high), is_drawn ? own.decimals : -1);
        }
    }
}

/* Puts the likeliest level in the missing cells. A bin may hold many. */
static void fill_levels(dbn_call *call, const dbn_quantiles *own, dbn_table probabilities,
                        dbn_vector cells) {
    dbn_vector best = dbn_vector_new(call, cells.size), given = dbn_vector_copy(call, cells);
    DBN_UPTO(bin, probabilities.cols) {
        dbn_distinct levels = dbn_distinct_of(call, dbn_bin_values(own, bin));
        size_t mode = dbn_argmax(levels.counts);
        DBN_UPTO(r, levels.counts.size ? cells.size : 0) {
            if (!isnan(given.at[r])) continue;
            double probability =
                DBN_CELL(probabilities, r, bin) * levels.counts.at[mode] / levels.ranks.size;
            if (!bin || probability > best.at[r])
                cells.at[r] = levels.values.at[mode], best.at[r] = probability;
        }
    }
}

static dbn_value expected_cells(dbn_call *call, const dbn_value *arguments) {
    estimates e = estimate(call, arguments, false);
    dbn_table table = e.imputer.table, means = dbn_table_new(call, table.rows, e.rbm.cols);
    dbn_vector log_odds = dbn_vector_in(call, arguments[0], "log_odds", means.cols);
    DBN_UPTO(k, means.cols)
        DBN_UPTO(r, means.rows) DBN_CELL(means, r, k) = blended(&e, r, k, log_odds.at[k]);
    fill_numbers(e.imputer, table, means, false);
    tilt_to(call, &e, means, dbn_first_indicator(e.imputer.features));
    DBN_UPTO_FREEING(call, c, table.cols)
        if (!e.imputer.columns.at[c].is_number)
            fill_levels(call, &e.imputer.encoders[c], e.probabilities[c], dbn_column(table, c));
    return dbn_of_table(call, DBN_REALS, table);
}

/* Log-odds for drawing from the bins: a Gaussian's draws have no skew and no spike. */
static double odds_for_shape(dbn_call *call, dbn_vector values) {
    if (dbn_largest(dbn_distinct_of(call, values).counts) >= MAX_BELL_HEAP * values.size)
        return SPIKE_ODDS;
    double mean = dbn_mean(values), std = dbn_std(values), skew = 0;
    DBN_UPTO(i, values.size)
        skew += dbn_square((values.at[i] - mean) / std) * (values.at[i] - mean) / std;
    return fabs(skew / values.size) > 0.3 + 4 / sqrt(values.size) ? TIE_ODDS : -TIE_ODDS;
}

/* Turns a draw from one row of probabilities into one from another, changing it as seldom as can
 * be. */
static size_t redrawn(size_t bin, dbn_table before, dbn_table after, size_t row, dbn_vector gains,
                      dbn_generator *rng) {
    if (dbn_draw_fraction(rng) * DBN_CELL(before, row, bin) <= DBN_CELL(after, row, bin))
        return bin;
    DBN_UPTO(b, gains.size)
        gains.at[b] = fmax(DBN_CELL(after, row, b) - DBN_CELL(before, row, b), 1e-300);
    return dbn_draw_weighted(rng, gains);
}

/* A poor model may steady a mean, but its draws would bias every estimate. So they follow the
 * better one, and in a tie the linear model. */
static dbn_table drawn_from_bins(dbn_call *call, estimates *e, dbn_table log_odds, dbn_table bins,
                                 dbn_generator *rng) {
    dbn_table drawn = dbn_table_copy(call, e->imputer.table),
              means = dbn_table_new(call, drawn.rows, e->rbm.cols);
    dbn_table *before = DBN_SCRATCH(call, dbn_table, drawn.cols);
    DBN_UPTO(c, drawn.cols) before[c] = dbn_table_copy(call, e->probabilities[c]);
    DBN_UPTO(k, means.cols)
        DBN_UPTO(r, means.rows)
            DBN_CELL(means, r, k) = blended(e, r, k, DBN_CELL(log_odds, r, k) - TIE_ODDS);
    tilt_to(call, e, means, 0);
    DBN_UPTO_FREEING(call, c, drawn.cols) {
        dbn_quantiles own = e->imputer.encoders[c];
        dbn_vector gains = dbn_vector_new(call, before[c].cols);
        DBN_UPTO(r, drawn.rows) {
            if (!isnan(DBN_CELL(drawn, r, c))) continue;
            size_t bin = dbn_index(call, DBN_CELL(bins, r, c), gains.size);
            bin = redrawn(bin, before[c], e->probabilities[c], r, gains, rng);
            DBN_CELL(drawn, r, c) = dbn_value_in(call, &own, bin, dbn_draw_fraction(rng));
        }
    }
    return drawn;
}

static dbn_value drawn_cells(dbn_call *call, const dbn_value *arguments) {
    estimates e = estimate(call, arguments, true);
    dbn_table given = e.imputer.table, log_odds = dbn_table_copy(call, e.shift);
    dbn_vector fitted_odds = dbn_vector_in(call, arguments[0], "log_odds", log_odds.cols);
    DBN_UPTO(k, log_odds.cols)
        DBN_UPTO(r, given.rows) DBN_CELL(log_odds, r, k) += 2 * fitted_odds.at[k];
    dbn_generator *rng = dbn_as_generator(call, arguments[4]);
    dbn_table drawn = drawn_from_bins(
        call, &e, log_odds, dbn_as_table(call, arguments[3], given.rows, given.cols), rng);

    /* Each number keeps that draw with some probability, and the linear model draws the rest. */
    size_t n_numbers = dbn_count_numbers(e.imputer.features),
           *columns = e.imputer.features.columns.at;
    dbn_vector chances = dbn_vector_new(call, given.rows);
    DBN_UPTO(r, given.rows) chances.at[r] = dbn_draw_fraction(rng);
    DBN_UPTO_FREEING(call, k, n_numbers) {
        double tie = odds_for_shape(call, e.imputer.encoders[columns[k]].cells.values);
        DBN_UPTO(r, given.rows)
            if (chances.at[r] > logistic(DBN_CELL(log_odds, r, k) + DBN_CELL(e.shift, r, k) + tie))
                DBN_CELL(drawn, r, columns[k]) = DBN_CELL(given, r, columns[k]);
    }
    dbn_table features = dbn_read_features(call, e.imputer.features, drawn);
    dbn_condition(call, e.gaussian, features, rng);

    /* Numbers drawn from two bins keep to an exact relation only as far as the bins do. */
    DBN_UPTO_FREEING(call, k, n_numbers) {
        if (!(DBN_CELL(e.gaussian.precision, k, k) > TIED_PRECISION)) continue;
        DBN_UPTO(r, given.rows)
            if (isnan(DBN_CELL(given, r, columns[k])))
                DBN_CELL(features, r, k) = DBN_CELL(drawn, r, columns[k]) = NAN;
        dbn_condition(call, e.gaussian, features, rng);
    }
    fill_numbers(e.imputer, drawn, features, true);
    return dbn_of_table(call, DBN_REALS, drawn);
}

static double candidate_odds(size_t index) { return -5 + 0.5 * index; }

/* It overwrites the evidence for each candidate. */
static double posterior_mean(dbn_vector evidence, double prior_mean) {
    DBN_UPTO(i, N_LOG_ODDS)
        evidence.at[i] -= dbn_square((candidate_odds(i) - prior_mean) / PRIOR_STD) / 2;
    dbn_softmax(evidence);
    double mean = 0;
    DBN_UPTO(i, N_LOG_ODDS) mean += evidence.at[i] * candidate_odds(i);
    return mean;
}

static dbn_value fit_log_odds(dbn_call *call, const dbn_value *arguments) {
    estimates e = estimate(call, arguments, false);
    dbn_features features = e.imputer.features;
    dbn_table hidden = dbn_as_table(call, arguments[3], e.rbm.rows, e.imputer.table.cols);
    dbn_table truth = dbn_read_features(call, features, hidden),
              evidence = dbn_table_new(call, N_LOG_ODDS, truth.cols);
    DBN_UPTO(k, truth.cols)
        DBN_UPTO(i, N_LOG_ODDS) {
            double errors = 1e-12, count = 0;
            DBN_UPTO(r, truth.rows)
                if (!isnan(DBN_CELL(truth, r, k)))
                    errors +=
                        dbn_square(blended(&e, r, k, candidate_odds(i)) - DBN_CELL(truth, r, k)),
                        count++;
            DBN_CELL(evidence, i, k) = -0.5 * count / TEMPERATURE * log(errors);
        }
    /* A feature with few hidden cells is weighed as those of its kind are. */
    size_t starts[] = {0, dbn_count_numbers(features), dbn_first_indicator(features), truth.cols};
    dbn_vector log_odds = dbn_vector_new(call, truth.cols);
    DBN_UPTO(kind, 3) {
        dbn_vector shared = dbn_vector_new(call, N_LOG_ODDS);
        for (size_t k = starts[kind]; k < starts[kind + 1]; k++)
            dbn_add_multiple(shared, 1, dbn_column(evidence, k));
        double usual = posterior_mean(shared, 0);
        for (size_t k = starts[kind]; k < starts[kind + 1]; k++)
            log_odds.at[k] = posterior_mean(dbn_column(evidence, k), usual);
    }
    return dbn_of_vector(call, DBN_REALS, log_odds);
}

const dbn_statistic dbn_blending_statistics[] = {DBN_STATISTIC(expected_cells, 3),
                                                 DBN_STATISTIC(drawn_cells, 5),
                                                 DBN_STATISTIC(fit_log_odds, 4),
                                                 {0}};
