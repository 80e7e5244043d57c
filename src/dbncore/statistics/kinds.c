/* What kind of numbers a whole table holds, as its summary shows: probabilities, intensities or
 * codes. */
#include "statistics/sorting.h"

/* Intensities are many columns on one scale, with a background of zeros. */
enum { MIN_INTENSITY_COLUMNS = 16 };
#define MIN_BACKGROUND 0.25
#define MIN_USUAL_PEAK 0.75 /* of the median column's largest cell, beside the largest of all */

enum { MIN_SITES = 10, MIN_CODED_ROWS = 30, MAX_CODES = 32 };
#define MAX_ZERO_CODES 0.7 /* with more zeros than this, the cells are counts */

typedef struct {
    dbn_vector means, variances, present, zeros, maxima;
    double least, largest, n_rows, n_ones;
} totals;

static totals totals_of(dbn_call *call, dbn_value summary) {
    totals all = {.means = dbn_vector_in(call, summary, "mean", DBN_ANY)};
    size_t n_columns = all.means.size;
    all.variances = dbn_vector_in(call, summary, "variance", n_columns);
    all.present = dbn_vector_in(call, summary, "present", n_columns);
    all.zeros = dbn_vector_in(call, summary, "zeros", n_columns);
    all.maxima = dbn_vector_in(call, summary, "maximum", n_columns);
    all.least = dbn_least(dbn_vector_in(call, summary, "minimum", n_columns));
    all.largest = dbn_largest(all.maxima);
    all.n_rows = dbn_real_in(call, summary, "n_rows");
    all.n_ones = dbn_sum(dbn_vector_in(call, summary, "ones", n_columns));
    return all;
}

static dbn_value are_probabilities(dbn_call *call, const dbn_value *arguments) {
    totals all = totals_of(call, arguments[0]);
    bool is_at_ends = dbn_sum(all.zeros) + all.n_ones >= MIN_BACKGROUND * dbn_sum(all.present);
    /* Bits of the same means would vary more, but not by much. */
    double variance_of_bits = dbn_sum(all.means) - dbn_dot(all.means, all.means);
    bool is_near_ends =
        all.means.size >= MIN_INTENSITY_COLUMNS && dbn_sum(all.variances) > variance_of_bits / 2;
    bool is_in_range = all.least >= 0 && all.largest <= 1;
    return dbn_of_number(call, DBN_FLAGS, is_in_range && (is_at_ends || is_near_ends));
}

static dbn_value are_intensities(dbn_call *call, const dbn_value *arguments) {
    totals all = totals_of(call, arguments[0]);
    dbn_vector peaks = dbn_room(call, all.maxima.size);
    DBN_UPTO(c, all.maxima.size)
        if (all.maxima.at[c] > 0) dbn_push(&peaks, all.maxima.at[c]);
    bool has_background = dbn_sum(all.zeros) >= MIN_BACKGROUND * dbn_sum(all.present);
    bool has_one_scale = peaks.size >= MIN_INTENSITY_COLUMNS &&
                         dbn_median(call, peaks) >= MIN_USUAL_PEAK * all.largest;
    return dbn_of_number(call, DBN_FLAGS, all.least >= 0 && has_background && has_one_scale);
}

static dbn_value possible_codes(dbn_call *call, const dbn_value *arguments) {
    totals all = totals_of(call, arguments[0]);
    double span = all.largest - all.least;
    bool is_large = all.means.size >= MIN_SITES && all.n_rows >= MIN_CODED_ROWS;
    bool is_counted = dbn_mean(all.zeros) > MAX_ZERO_CODES * all.n_rows;
    bool has_few =
        (all.least == 0 || all.least == 1) && span == floor(span) && span >= 2 && span < MAX_CODES;
    dbn_vector codes =
        dbn_vector_new(call, is_large && has_few && !is_counted ? (size_t)span + 1 : 0);
    DBN_UPTO(k, codes.size) codes.at[k] = all.least + k;
    return dbn_of_vector(call, DBN_INTEGERS, codes);
}

static dbn_value typical_entry(dbn_call *call, const dbn_value *arguments) {
    totals all = totals_of(call, arguments[0]);
    double squares = 0, n_entries = dbn_sum(all.present) - dbn_sum(all.zeros);
    DBN_UPTO(c, all.means.size)
        squares += (all.variances.at[c] + dbn_square(all.means.at[c])) * all.present.at[c];
    return dbn_of_number(call, DBN_REALS, sqrt(squares / fmax(n_entries, 1)));
}

const dbn_statistic dbn_kind_statistics[] = {DBN_STATISTIC(are_probabilities, 1),
                                             DBN_STATISTIC(are_intensities, 1),
                                             DBN_STATISTIC(possible_codes, 1),
                                             DBN_STATISTIC(typical_entry, 1),
                                             {0}};
