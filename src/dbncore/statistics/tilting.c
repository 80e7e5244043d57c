/* Exponential tilting: the least change to a distribution that gives it another mean. */
#include <math.h>

#include "statistics/statistics.h"

enum { MAX_STEPS = 20 };
#define MARGIN 1e-3    /* of the values' range, by which a mean keeps inside it */
#define FLOOR 1e-7     /* on a probability, which tilting could never raise from zero */
#define MAX_STEP 6.0   /* in the log-odds of the largest value against the least */
#define TOLERANCE 1e-3 /* in the log-odds of the mean's place in the range */

static double log_odds(double p) { return log(p / (1 - p)); }

/* Newton's method on those log-odds, which for two values are linear in the tilt. */
static void tilt_row(double *p, const double *places, size_t size, double wanted) {
    for (size_t i = 0; i < size; i++) p[i] = fmax(p[i], FLOOR);
    for (int step = 0; step <= MAX_STEPS; step++) {
        double total = 0, mean = 0, square = 0;
        for (size_t i = 0; i < size; i++) total += p[i];
        for (size_t i = 0; i < size; i++) {
            p[i] /= total;
            mean += p[i] * places[i];
            square += p[i] * places[i] * places[i];
        }
        double error = log_odds(wanted) - log_odds(mean);
        if (step == MAX_STEPS || !(fabs(error) > TOLERANCE)) return;
        double tilt = error * mean * (1 - mean) / fmax(square - mean * mean, 1e-300);
        tilt = fmax(-MAX_STEP, fmin(MAX_STEP, tilt));
        for (size_t i = 0; i < size; i++)
            if (places[i]) p[i] *= exp(tilt * places[i]);
    }
}

void dbn_tilt(double *probabilities, size_t rows, size_t size, double *values,
              const double *means) {
    double low = INFINITY, high = -INFINITY;
    for (size_t i = 0; i < size; i++) low = fmin(low, values[i]), high = fmax(high, values[i]);
    if (!(high > low)) return;
    for (size_t i = 0; i < size; i++) values[i] = (values[i] - low) / (high - low);
    for (size_t r = 0; r < rows; r++) {
        if (isnan(means[r])) continue;
        double place = fmax(MARGIN, fmin(1 - MARGIN, (means[r] - low) / (high - low)));
        tilt_row(probabilities + r * size, values, size, place);
    }
}
