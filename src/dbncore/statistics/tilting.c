#include "statistics/tilting.h"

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

void dbn_tilt(dbn_call *call, dbn_table probabilities, dbn_vector values, dbn_vector means) {
    double low = dbn_least(values), high = dbn_largest(values);
    if (!(high > low)) return;
    dbn_vector places = dbn_vector_new(call, values.size), row = dbn_vector_new(call, values.size);
    DBN_UPTO(i, values.size) places.at[i] = (values.at[i] - low) / (high - low);
    DBN_UPTO(r, probabilities.rows) {
        if (isnan(means.at[r])) continue;
        double place = dbn_clip((means.at[r] - low) / (high - low), MARGIN, 1 - MARGIN);
        tilt_row(dbn_read_row(probabilities, r, row).at, places.at, row.size, place);
        dbn_write_row(probabilities, r, row);
    }
}

static dbn_value tilt(dbn_call *call, const dbn_value *arguments) {
    dbn_table probabilities = dbn_as_table(call, arguments[0], DBN_ANY, DBN_ANY);
    dbn_tilt(call, probabilities, dbn_as_vector(call, arguments[1], probabilities.cols),
             dbn_as_vector(call, arguments[2], probabilities.rows));
    return dbn_of_table(call, DBN_REALS, probabilities);
}

const dbn_statistic dbn_tilting_statistics[] = {DBN_STATISTIC(tilt, 3), {0}};
