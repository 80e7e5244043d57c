/* What held-out rows say of a predictor's outputs, which are its last layer's inputs. */
#include "statistics/supervision.h"

enum { N_FRACTIONS = 11, N_CONFIDENCES = 5, MAX_NEWTON_STEPS = 30 };
#define MIN_FRACTION 0.05
#define PRIOR_STD 0.3      /* of the log of the logits' scale */
#define GAUSSIAN_SPAN 3.29 /* standard deviations, from the 5th percentile to the 95th */
#define MAX_LOG_SCALE 1.5
#define MAX_LOG_COUNT 20 /* as in learn/prediction.c */

static bool has_classes(const dbn_supervision *known) {
    return known->labels.at || known->is_multilabel;
}

/* The log-likelihood of scaled logits, and its first two derivatives in the scale. */
typedef struct {
    double value, slope, curvature;
} likelihood;

static void add_choice(likelihood *sum, double weight, dbn_vector logits, size_t chosen,
                       double scale) {
    double largest = dbn_largest(logits), total = 0, mean = 0, square = 0;
    DBN_UPTO(k, logits.size) {
        double logit = logits.at[k] - largest, odds = logit ? exp(scale * logit) : 1;
        total += odds, mean += odds * logit, square += odds * logit * logit;
    }
    sum->value += weight * (scale * (logits.at[chosen] - largest) - log(total));
    sum->slope += weight * (logits.at[chosen] - largest - mean / total);
    sum->curvature -= weight * (square / total - dbn_square(mean / total));
}

static likelihood likelihood_at(dbn_call *call, const dbn_supervision *known, dbn_table logits,
                                double scale) {
    likelihood sum = {0};
    dbn_vector row = dbn_vector_new(call, logits.cols);
    DBN_UPTO(r, logits.rows) {
        dbn_read_row(logits, r, row);
        if (known->labels.at)
            add_choice(&sum, known->weights.at[r], row, known->labels.at[r], scale);
        else
            DBN_UPTO(k, row.size) {
                double pair[] = {0, row.at[k]};
                add_choice(&sum, known->weights.at[r], (dbn_vector){pair, 2},
                           DBN_CELL(known->targets, r, k) > 0.5, scale);
            }
    }
    return sum;
}

static double deviance(const dbn_supervision *known, double output, double target, size_t col) {
    double error = output - target;
    if (known->quantiles.size)
        return ((error > 0) - known->quantiles.at[col % known->quantiles.size]) * error;
    if (!known->is_poisson) return error * error;
    return exp(fmin(output, MAX_LOG_COUNT)) + target * (log(fmax(target, 1e-30)) - output - 1);
}

/* The log-likelihood up to a constant, at the noise or confidence that suits it. */
static double evidence_for(dbn_call *call, const dbn_supervision *known, dbn_table outputs) {
    double best = -INFINITY, total = 1e-30;
    if (has_classes(known)) {
        DBN_UPTO(i, N_CONFIDENCES)
            best = fmax(best, likelihood_at(call, known, outputs, exp2(i / 2.0 - 1)).value);
        return best;
    }
    DBN_UPTO(k, outputs.cols)
        DBN_UPTO(r, outputs.rows)
            total += known->weights.at[r] *
                     deviance(known, DBN_CELL(outputs, r, k), DBN_CELL(known->targets, r, k), k);
    return -(known->quantiles.size ? 1 : 0.5) * dbn_sum(known->weights) * log(total);
}

/* The posterior mean under a flat prior, which a few rows cannot push to an end. */
static dbn_value linear_share(dbn_call *call, const dbn_value *arguments) {
    dbn_supervision known = dbn_as_supervision(call, arguments[0]);
    dbn_table nonlinear = dbn_as_table(call, arguments[1], known.rows, known.size);
    dbn_table linear = dbn_as_table(call, arguments[2], known.rows, known.size);
    dbn_vector fractions = dbn_vector_new(call, N_FRACTIONS),
               evidence = dbn_vector_new(call, N_FRACTIONS);
    dbn_add_multiple(dbn_cells(linear), -1, dbn_cells(nonlinear));
    DBN_UPTO_FREEING(call, i, N_FRACTIONS) {
        dbn_table blend = dbn_table_copy(call, nonlinear);
        fractions.at[i] = i / (N_FRACTIONS - 1.0);
        dbn_add_multiple(dbn_cells(blend), fractions.at[i], dbn_cells(linear));
        evidence.at[i] = evidence_for(call, &known, blend);
    }
    dbn_softmax(evidence);
    double fraction = dbn_dot(evidence, fractions);
    return dbn_of_number(call, DBN_REALS, fraction >= MIN_FRACTION ? dbn_round(fraction, 3) : 0);
}

/* Newton's method on the log of the scale, which halves its bracket where a step would leave it. */
static double likeliest_scale(dbn_call *call, const dbn_supervision *known, dbn_table logits) {
    double low = -MAX_LOG_SCALE, high = MAX_LOG_SCALE, at = 0,
           precision = 1 / dbn_square(PRIOR_STD);
    DBN_UPTO(step, MAX_NEWTON_STEPS) {
        double scale = exp(at);
        likelihood own = likelihood_at(call, known, logits, scale);
        double slope = scale * own.slope - precision * at;
        double next = at - slope / (scale * own.slope + scale * scale * own.curvature - precision);
        if (slope > 0) low = at;
        else high = at;
        if (!(next >= low && next <= high)) next = (low + high) / 2;
        if (fabs(next - at) < 1e-6) break;
        at = next;
    }
    return exp(at);
}

static double weighted_quantile(dbn_call *call, dbn_vector values, dbn_vector weights,
                                double fraction) {
    size_t *order = dbn_order(call, values);
    double total = dbn_sum(weights), below = 0;
    DBN_UPTO(i, values.size)
        if ((below += weights.at[order[i]]) / total >= fraction) return values.at[order[i]];
    return 0;
}

static dbn_value calibration(dbn_call *call, const dbn_value *arguments) {
    dbn_supervision known = dbn_as_supervision(call, arguments[0]);
    dbn_table outputs = dbn_as_table(call, arguments[1], known.rows, known.size);
    double scale = has_classes(&known) ? likeliest_scale(call, &known, outputs) : 1;
    dbn_vector shifts = dbn_vector_new(call, outputs.cols);
    DBN_UPTO_FREEING(call, k, known.quantiles.size ? known.targets.cols : 0) {
        dbn_vector errors = dbn_column(known.targets, k);
        dbn_add_multiple(errors, -1, dbn_column(outputs, k));
        shifts.at[k] = weighted_quantile(call, errors, known.weights,
                                         known.quantiles.at[k % known.quantiles.size]);
    }
    return DBN_TUPLE(call, dbn_of_number(call, DBN_REALS, scale),
                     dbn_of_vector(call, DBN_REALS, shifts));
}

static double accuracy(dbn_call *call, const dbn_supervision *known, dbn_table outputs) {
    dbn_vector row = dbn_vector_new(call, outputs.cols);
    double n_right = 0;
    DBN_UPTO(r, outputs.rows) {
        dbn_read_row(outputs, r, row);
        bool is_right = !known->labels.at || dbn_argmax(row) == known->labels.at[r];
        DBN_UPTO(k, known->targets.cols)
            is_right &= (row.at[k] > 0) == DBN_CELL(known->targets, r, k);
        n_right += is_right;
    }
    return n_right / outputs.rows;
}

static double r_squared(const dbn_supervision *known, dbn_table outputs) {
    double total = 0;
    DBN_UPTO(k, outputs.cols) {
        dbn_vector predicted = dbn_column(outputs, k), targets = dbn_column(known->targets, k);
        double errors = 0, variance = dbn_square(dbn_std(targets));
        DBN_UPTO(r, outputs.rows) {
            double mean =
                known->is_poisson ? exp(fmin(predicted.at[r], MAX_LOG_COUNT)) : predicted.at[r];
            errors += dbn_square(mean - targets.at[r]);
        }
        total += 1 - errors / outputs.rows / (variance > 0 ? variance : 1);
    }
    return total / outputs.cols;
}

static dbn_value loss_and_score(dbn_call *call, const dbn_value *arguments) {
    dbn_supervision known = dbn_as_supervision(call, arguments[0]);
    dbn_table outputs = dbn_as_table(call, arguments[1], known.rows, known.size);
    double total = dbn_dot(known.weights, dbn_as_vector(call, arguments[2], known.rows)),
           weight = dbn_sum(known.weights);
    double score =
        has_classes(&known) ? accuracy(call, &known, outputs) : r_squared(&known, outputs);
    return DBN_TUPLE(call, dbn_of_number(call, DBN_REALS, total / (weight ? weight : 1)),
                     dbn_of_number(call, DBN_REALS, score));
}

static dbn_value loss_range(dbn_call *call, const dbn_value *arguments) {
    dbn_supervision known = dbn_as_supervision(call, arguments[0]);
    double perfect = 0, trivial = 0;
    DBN_UPTO_FREEING(call, k, known.targets.cols) {
        dbn_vector targets = dbn_column(known.targets, k);
        if (!known.quantiles.size && !known.is_poisson) { /* a Gaussian of variance 1 */
            perfect += log(2 * M_PI) / 2, trivial += (log(2 * M_PI) + 1) / 2;
            continue;
        }
        double best = 0; /* the log of the mean count, which is the unit */
        if (known.quantiles.size)
            best = dbn_quantile(dbn_sorted(call, targets),
                                known.quantiles.at[k % known.quantiles.size], NULL);
        DBN_UPTO(r, targets.size)
            trivial += deviance(&known, best, targets.at[r], k) / targets.size;
    }
    return DBN_TUPLE(call, dbn_of_number(call, DBN_REALS, perfect),
                     dbn_of_number(call, DBN_REALS, trivial));
}

static dbn_value target_scaling(dbn_call *call, const dbn_value *arguments) {
    dbn_table sample = dbn_as_table(call, arguments[1], DBN_ANY, DBN_ANY);
    dbn_vector means = dbn_vector_in(call, arguments[0], "mean", sample.cols);
    dbn_vector variances = dbn_vector_in(call, arguments[0], "variance", sample.cols);
    bool is_poisson =
        !strcmp(dbn_as_text(call, dbn_field_of(call, arguments[2], "name")), "poisson");
    bool is_robust = dbn_vector_in(call, arguments[2], "quantiles", DBN_ANY).size;
    double scale_if_constant = dbn_as_real(call, arguments[3]);
    dbn_table scaling = dbn_table_new(call, 2, sample.cols);
    DBN_UPTO_FREEING(call, k, sample.cols) {
        double offset = is_poisson ? 0 : means.at[k];
        double scale = is_poisson ? means.at[k] : sqrt(variances.at[k]);
        if (is_robust) { /* A few wild targets must not sway a quantile. */
            dbn_vector sorted = dbn_sorted(call, dbn_column(sample, k));
            double span = dbn_quantile(sorted, 0.95, NULL) - dbn_quantile(sorted, 0.05, NULL);
            offset = dbn_quantile(sorted, 0.5, NULL);
            if (span > 0) scale = span / GAUSSIAN_SPAN;
        }
        DBN_CELL(scaling, 0, k) = offset;
        DBN_CELL(scaling, 1, k) = scale > 0 ? scale : scale_if_constant;
    }
    return dbn_of_table(call, DBN_REALS, scaling);
}

const dbn_statistic dbn_held_out_statistics[] = {
    DBN_STATISTIC(loss_range, 1),     DBN_STATISTIC(linear_share, 3),
    DBN_STATISTIC(calibration, 2),    DBN_STATISTIC(loss_and_score, 3),
    DBN_STATISTIC(target_scaling, 4), {0}};
