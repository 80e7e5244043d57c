#include "statistics/censoring.h"

#include "statistics/sorting.h"

enum { MIN_DISTINCT = 10, BISECTIONS = 40 };
/* A smaller heap hardly bends the means, and a larger one leaves too few rows to fix the slope. */
#define MIN_HEAP 0.2
#define MAX_HEAP 0.8
#define MIN_NOISE 0.01 /* of the uncut Gaussian's variance */

/* The mean of max(0, z + e), for a standard normal e. */
static double mean_if_cut(double z) {
    return z * dbn_normal_below(z) + exp(-z * z / 2) / sqrt(2 * M_PI);
}

static double normal_quantile(double fraction) {
    double z = 0, step = 4;
    DBN_UPTO(i, BISECTIONS) z += (step /= 2) * (dbn_normal_below(z) < fraction ? 1 : -1);
    return z;
}

void dbn_bend_if_censored(dbn_call *call, dbn_vector values, dbn_vector means,
                          dbn_vector variances) {
    dbn_distinct distinct = dbn_distinct_of(call, values);
    if (distinct.counts.size < MIN_DISTINCT) return;
    size_t last = distinct.counts.size - 1;
    size_t heap = distinct.counts.at[0] >= distinct.counts.at[last] ? 0 : last;
    double uncut = 1 - distinct.counts.at[heap] / values.size;
    if (1 - uncut < MIN_HEAP || 1 - uncut > MAX_HEAP) return;

    double end = distinct.values.at[heap], sign = heap ? -1 : 1;
    double mean = dbn_mean(values), variance = dbn_square(dbn_std(values));
    double centre = normal_quantile(uncut), std = sign * (mean - end) / mean_if_cut(centre);
    /* Least squares finds the uncut slope times the fraction that is not cut (Greene 1981). */
    double least_residual = fmax(variance - dbn_square(uncut * std), MIN_NOISE * variance);
    DBN_UPTO(r, means.size) {
        double explained = fmax(0, variance - variances.at[r]) / (uncut * uncut);
        double noise = sqrt(fmax(std * std - explained, MIN_NOISE * std * std));
        double uncut_mean = centre * std + sign * (means.at[r] - mean) / uncut;
        double bent = end + sign * noise * mean_if_cut(uncut_mean / noise);
        /* A line that fits better than any cut Gaussian allows is the relation itself: a sum, say.
         */
        double trust = dbn_square(fmin(1, variances.at[r] / least_residual));
        means.at[r] += trust * (bent - means.at[r]);
    }
}
