/* Keeps draws of Gaussian columns where such columns lie: positive, whole, 0 to 1. */
#include "statistics/features.h"

static dbn_value find_support(dbn_call *call, const dbn_value *arguments) {
    dbn_table sample = dbn_as_table(call, arguments[0], DBN_ANY, DBN_ANY);
    double *least = dbn_vector_in(call, arguments[1], "minimum", sample.cols).at;
    double *largest = dbn_vector_in(call, arguments[1], "maximum", sample.cols).at;
    dbn_vector is_real = dbn_as_vector(call, arguments[2], sample.cols);
    dbn_table support = dbn_table_new(call, 3, sample.cols);
    DBN_UPTO_FREEING(call, c, sample.cols) {
        double *own = dbn_column(support, c).at;
        own[0] = -INFINITY, own[1] = INFINITY;
        if (!is_real.at[c]) continue;
        dbn_vector cells = dbn_room(call, sample.rows + 2);
        DBN_UPTO(r, sample.rows) dbn_push(&cells, DBN_CELL(sample, r, c));
        if (!dbn_count_equal(cells, least[c])) dbn_push(&cells, least[c]);
        if (!dbn_count_equal(cells, largest[c])) dbn_push(&cells, largest[c]);
        if (dbn_are_whole(cells)) {
            cells = dbn_without_unique_values(call, dbn_sorted(call, cells));
            double first = ceil(dbn_least(cells)), last = floor(dbn_largest(cells));
            own[0] = fmin(first, last), own[1] = fmax(first, last), own[2] = true;
            continue;
        }
        if (least[c] >= 0) own[0] = 0;
        if (largest[c] <= 0) own[1] = 0;
        else if (least[c] >= 0 && largest[c] <= 1) own[1] = 1;
    }
    return dbn_of_table(call, DBN_REALS, support);
}

static dbn_value within_support(dbn_call *call, const dbn_value *arguments) {
    dbn_table values = dbn_as_table(call, arguments[1], DBN_ANY, DBN_ANY);
    dbn_table support = dbn_as_table(call, arguments[0], 3, values.cols);
    bool is_drawn = dbn_as_flag(call, arguments[2]);
    DBN_UPTO(c, values.cols) {
        double low = DBN_CELL(support, 0, c), high = DBN_CELL(support, 1, c),
               is_whole = DBN_CELL(support, 2, c);
        double first = low - is_whole / 2, last = high + is_whole / 2;
        DBN_UPTO(r, values.rows) {
            double value = DBN_CELL(values, r, c);
            if (is_drawn && value < first) value = 2 * first - value;
            if (is_drawn && value > last) value = 2 * last - value;
            DBN_CELL(values, r, c) =
                dbn_clip(is_drawn && is_whole ? nearbyint(value) : value, low, high);
        }
    }
    return dbn_of_table(call, DBN_REALS, values);
}

/* A whole number stands for all that is within a half of it. */
static dbn_value folding_intervals(dbn_call *call, const dbn_value *arguments) {
    dbn_table support = dbn_as_table(call, arguments[0], 3, DBN_ANY);
    dbn_vector offsets = dbn_as_vector(call, arguments[1], support.cols);
    dbn_vector scales = dbn_as_vector(call, arguments[2], support.cols);
    dbn_value found = {.kind = DBN_LIST};
    bool folds = false;
    DBN_UPTO(u, support.cols) {
        double *own = dbn_column(support, u).at, is_whole = own[2];
        folds |= is_whole || isfinite(own[0]) || isfinite(own[1]);
        own[0] = (own[0] - is_whole / 2 - offsets.at[u]) * scales.at[u];
        own[1] = (own[1] + is_whole / 2 - offsets.at[u]) * scales.at[u];
        own[2] = is_whole * scales.at[u];
    }
    dbn_vector row = dbn_vector_new(call, support.cols);
    DBN_UPTO(k, folds ? 3 : 0)
        dbn_append(call, &found, dbn_of_vector(call, DBN_REALS, dbn_read_row(support, k, row)));
    return found;
}

const dbn_statistic dbn_support_statistics[] = {DBN_STATISTIC(find_support, 3),
                                                DBN_STATISTIC(within_support, 3),
                                                DBN_STATISTIC(folding_intervals, 3),
                                                {0}};
