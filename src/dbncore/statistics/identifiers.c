/* Tells from their values the columns that identify rows or people. */
#include "statistics/people.h"

enum { MIN_KEYS = 8, MIN_SERIAL = 1000000 };

static dbn_value are_long_keys(dbn_call *call, const dbn_value *arguments) {
    dbn_distinct distinct = dbn_distinct_of(call, dbn_as_vector(call, arguments[0], DBN_ANY));
    dbn_vector values = distinct.values, counts = distinct.counts;
    dbn_require(call, values.size > 2);
    /* Then chance would repeat none. */
    bool is_sparse = values.at[values.size - 1] - values.at[0] > dbn_square(dbn_sum(counts));
    bool are_round = true;
    DBN_UPTO(k, values.size) are_round &= fmod(values.at[k], 10) == 0;
    bool is_long =
        dbn_as_flag(call, arguments[1]) || (dbn_median(call, values) > MIN_SERIAL && !are_round);
    dbn_vector inner_counts = {counts.at + 1, counts.size - 2};
    bool is_heaped = values.at[0] > MIN_SERIAL && dbn_largest(inner_counts) >= DBN_MIN_PEOPLE;
    bool recur = dbn_median(call, counts) > 1 || is_heaped;
    return dbn_of_number(call, DBN_FLAGS, is_sparse && is_long && recur);
}

static bool is_own_date(dbn_call *call, dbn_vector all_values, dbn_vector all_dates) {
    dbn_vector own = dbn_room(call, all_values.size), days = dbn_room(call, all_values.size);
    DBN_UPTO(r, all_values.size) {
        if (isnan(all_values.at[r] + all_dates.at[r])) continue;
        dbn_push(&own, all_values.at[r]);
        dbn_push(&days, all_dates.at[r]);
    }
    dbn_distinct values = dbn_distinct_of(call, own), dates = dbn_distinct_of(call, days);
    dbn_codes pairs = dbn_pair_codes(call, values.ranks, dates.ranks);
    double n_values = values.values.size,
           n_recurring = fmin(n_values, own.size - n_values - MIN_KEYS);
    if (dates.values.size < fmax(MIN_KEYS, n_values / 2)) return false;
    if (pairs.limit - n_values >= 0.05 * n_recurring) return false;

    dbn_vector intervals = dbn_differences(call, dates.values);
    bool is_calendar = dbn_median(call, intervals) <= 1.5 * dbn_least(intervals);
    DBN_UPTO(r, pairs.size) {
        own.at[pairs.at[r]] = values.ranks.at[r];
        days.at[pairs.at[r]] = dates.ranks.at[r];
    }
    double correlation = dbn_correlation(dbn_head(own, pairs.limit), dbn_head(days, pairs.limit));
    return !is_calendar && fabs(correlation) < 0.99; /* otherwise it only counts the days */
}

static dbn_value has_own_date(dbn_call *call, const dbn_value *arguments) {
    dbn_vector values = dbn_as_vector(call, arguments[0], DBN_ANY);
    dbn_table dates = dbn_as_table(call, arguments[1], values.size, DBN_ANY);
    bool found = false;
    DBN_UPTO_FREEING(call, c, dates.cols)
        found = found || is_own_date(call, values, dbn_column(dates, c));
    return dbn_of_number(call, DBN_FLAGS, found);
}

static dbn_value is_numbering(dbn_call *call, const dbn_value *arguments) {
    dbn_vector cells = dbn_as_vector(call, arguments[0], DBN_ANY);
    dbn_vector values = dbn_distinct_of(call, cells).values;
    double n_people = dbn_as_real(call, arguments[1]), step = 0;
    bool has_one_each = values.size == n_people && dbn_count_present(cells) == cells.size;
    if (!has_one_each || n_people < MIN_KEYS || !dbn_are_whole(values))
        return dbn_of_number(call, DBN_FLAGS, false);
    DBN_UPTO(k, values.size - 1) /* Euclid's algorithm, for the step that divides every interval */
        for (double other = values.at[k + 1] - values.at[k]; other > 0;) {
            double remainder = fmod(step, other);
            step = other, other = remainder;
        }
    double n_steps = (values.at[values.size - 1] - values.at[0]) / step;
    return dbn_of_number(call, DBN_FLAGS, n_steps < dbn_square(n_people) / 20);
}

const dbn_statistic dbn_identifier_statistics[] = {DBN_STATISTIC(are_long_keys, 2),
                                                   DBN_STATISTIC(has_own_date, 2),
                                                   DBN_STATISTIC(is_numbering, 2),
                                                   {0}};
