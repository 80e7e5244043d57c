/* What a table's columns are like, alone and together. */
#include "statistics/sorting.h"

#define MAX_NEIGHBOURS 0.55 /* of pairs of cells one apart, for each pair of equal ones */
#define MAX_OUTSIDE 0.8
#define MAX_SHIFT 6 /* this and the next are in the standard deviations of training */
#define MIN_STD 0.02
#define MIN_PIXEL_CORRELATION 0.45
#define MIN_NON_ZERO 0.05
enum { MIN_COMPARED_CELLS = 12, MIN_PROBED_ROWS = 30, PROBED_COLUMNS = 15 };

/* The rows of what dbn_summarise_any writes. The sums are of cells less the shift. */
enum { LEAST, LARGEST, SHIFT, SUM, SQUARES, PRESENT, ZEROS, ONES, N_TOTALS };

static dbn_value summary(dbn_call *call, const dbn_value *arguments) {
    size_t n_parts = dbn_length(call, arguments[0]);
    size_t n_columns =
        dbn_as_table(call, dbn_item(call, dbn_item(call, arguments[0], 0), 1), N_TOTALS, DBN_ANY)
            .cols;
    enum { COUNT, MINIMUM, MAXIMUM, MEAN, VARIANCE, N_ZEROS, N_ONES, N_FIELDS };
    dbn_table merged = dbn_table_new(call, n_columns, N_FIELDS);
    dbn_fill(dbn_column(merged, MINIMUM), INFINITY);
    dbn_fill(dbn_column(merged, MAXIMUM), -INFINITY);
    double n_rows = 0;
    DBN_UPTO(i, n_parts) {
        dbn_value part = dbn_item(call, arguments[0], i);
        n_rows += dbn_as_real(call, dbn_item(call, part, 0));
        dbn_table totals = dbn_as_table(call, dbn_item(call, part, 1), N_TOTALS, n_columns);
        DBN_UPTO(c, n_columns) {
            const double *own = dbn_column(totals, c).at;
            if (!own[PRESENT]) continue;
            double offset = own[SUM] / own[PRESENT],
                   variance = fmax(own[SQUARES] / own[PRESENT] - offset * offset, 0);
            double fraction = own[PRESENT] / (DBN_CELL(merged, c, COUNT) += own[PRESENT]);
            double change = own[SHIFT] + offset - DBN_CELL(merged, c, MEAN);
            DBN_CELL(merged, c, MEAN) += fraction * change;
            DBN_CELL(merged, c, VARIANCE) =
                fraction * variance +
                (1 - fraction) * (DBN_CELL(merged, c, VARIANCE) + fraction * change * change);
            DBN_CELL(merged, c, MINIMUM) = fmin(DBN_CELL(merged, c, MINIMUM), own[LEAST]);
            DBN_CELL(merged, c, MAXIMUM) = fmax(DBN_CELL(merged, c, MAXIMUM), own[LARGEST]);
            DBN_CELL(merged, c, N_ZEROS) += own[ZEROS];
            DBN_CELL(merged, c, N_ONES) += own[ONES];
        }
    }
    dbn_value found = DBN_TUPLE(call, dbn_of_number(call, DBN_INTEGERS, n_rows));
    DBN_UPTO(field, N_FIELDS)
        dbn_append(call, &found, dbn_of_vector(call, DBN_REALS, dbn_column(merged, field)));
    dbn_vector is_binary = dbn_vector_new(call, n_columns), stds = dbn_vector_new(call, n_columns);
    DBN_UPTO(c, n_columns) {
        double n_bits = DBN_CELL(merged, c, N_ZEROS) + DBN_CELL(merged, c, N_ONES);
        is_binary.at[c] = DBN_CELL(merged, c, MINIMUM) >= 0 && n_bits == DBN_CELL(merged, c, COUNT);
        double std = sqrt(DBN_CELL(merged, c, VARIANCE));
        double rounding = std > 1 ? 1e-15 : 1e-12; /* long serial numbers do vary */
        stds.at[c] = std > rounding * fabs(DBN_CELL(merged, c, MEAN)) ? std : 1;
    }
    dbn_append(call, &found, dbn_of_vector(call, DBN_FLAGS, is_binary));
    dbn_append(call, &found, dbn_of_vector(call, DBN_REALS, stds));
    return found;
}

/* The sample suggests a group, and the whole table's counts confirm it. */
static dbn_value one_hot_groups(dbn_call *call, const dbn_value *arguments) {
    dbn_table sample = dbn_as_table(call, arguments[0], DBN_ANY, DBN_ANY);
    dbn_vector ones = dbn_vector_in(call, arguments[1], "ones", sample.cols);
    dbn_vector is_candidate = dbn_as_vector(call, arguments[2], sample.cols);
    dbn_vector firsts = dbn_vector_new(call, sample.cols),
               totals = dbn_vector_new(call, sample.rows);
    dbn_fill(firsts, -1);
    for (size_t first = 0, end; first < sample.cols; first = end) {
        dbn_fill(totals, 0);
        for (end = first; end < sample.cols && is_candidate.at[end]; end++) {
            if (dbn_largest(totals) > 1 || dbn_least(totals) >= 1 ||
                dbn_count_present(totals) < totals.size)
                break;
            dbn_add_multiple(totals, 1, dbn_column(sample, end));
        }
        if (end - first <= 2 || dbn_count_equal(totals, 1) < totals.size) end = first + 1;
        else if (dbn_sum((dbn_vector){ones.at + first, end - first}) ==
                 dbn_real_in(call, arguments[1], "n_rows"))
            dbn_fill((dbn_vector){firsts.at + first, end - first}, first);
    }
    return dbn_of_vector(call, DBN_INTEGERS, firsts);
}

/* A quantity is about as common as its neighbours are, and a code is not. */
static dbn_value are_codes(dbn_call *call, const dbn_value *arguments) {
    dbn_table sample = dbn_as_table(call, arguments[0], DBN_ANY, DBN_ANY);
    dbn_vector inner_codes = dbn_as_vector(call, arguments[1], DBN_ANY);
    double n_neighbours = 0, n_equals = 0;
    DBN_UPTO(c, sample.cols) {
        double last = 0;
        DBN_UPTO(k, inner_codes.size) {
            double count = dbn_count_equal(dbn_column(sample, c), inner_codes.at[k]);
            n_neighbours += count * last, n_equals += count * (count - 1), last = count;
        }
    }
    return dbn_of_number(call, DBN_FLAGS,
                         dbn_are_whole(dbn_cells(sample)) &&
                             n_neighbours < MAX_NEIGHBOURS * n_equals);
}

static size_t count_non_zero(dbn_vector cells) {
    return dbn_count_present(cells) - dbn_count_equal(cells, 0);
}

/* Zeros survive scaling, so they do not count. */
static bool lies_outside(dbn_vector cells, dbn_vector others) {
    double low = dbn_least(others), high = dbn_largest(others), n_beyond = 0;
    DBN_UPTO(r, cells.size) n_beyond += cells.at[r] && (cells.at[r] < low || cells.at[r] > high);
    bool is_known = dbn_min(count_non_zero(cells), count_non_zero(others)) >= MIN_COMPARED_CELLS;
    return is_known && n_beyond > MAX_OUTSIDE * count_non_zero(cells);
}

static dbn_value lie_apart(dbn_call *call, const dbn_value *arguments) {
    dbn_table one = dbn_as_table(call, arguments[0], DBN_ANY, DBN_ANY);
    dbn_table other = dbn_as_table(call, arguments[1], DBN_ANY, one.cols);
    dbn_vector found = dbn_vector_new(call, one.cols);
    DBN_UPTO(c, one.cols)
        found.at[c] = lies_outside(dbn_column(one, c), dbn_column(other, c)) ||
                      lies_outside(dbn_column(other, c), dbn_column(one, c));
    return dbn_of_vector(call, DBN_FLAGS, found);
}

static dbn_value are_on_another_scale(dbn_call *call, const dbn_value *arguments) {
    dbn_vector offsets = dbn_as_vector(call, arguments[1], DBN_ANY);
    dbn_vector scales = dbn_as_vector(call, arguments[2], offsets.size);
    double *means = dbn_vector_in(call, arguments[0], "mean", offsets.size).at;
    double *variances = dbn_vector_in(call, arguments[0], "variance", offsets.size).at;
    dbn_vector found = dbn_vector_new(call, offsets.size);
    DBN_UPTO(c, offsets.size) {
        double shift = fabs(means[c] - offsets.at[c]) * scales.at[c],
               std = sqrt(variances[c]) * scales.at[c];
        bool is_shrunk = std > 1e-9 && std < MIN_STD && shift > 0.5;
        found.at[c] = is_shrunk || shift > MAX_SHIFT * fmax(1, std / 2);
    }
    return dbn_of_vector(call, DBN_FLAGS, found);
}

static dbn_value are_pixels(dbn_call *call, const dbn_value *arguments) {
    dbn_table cells = dbn_as_table(call, arguments[0], DBN_ANY, DBN_ANY);
    if (cells.rows < MIN_PROBED_ROWS) return dbn_of_number(call, DBN_FLAGS, true);
    dbn_vector lengths = dbn_vector_new(call, cells.cols), n_set = dbn_vector_new(call, cells.cols);
    DBN_UPTO(c, cells.cols) {
        n_set.at[c] = count_non_zero(dbn_column(cells, c));
        lengths.at[c] = dbn_normalise(dbn_column(cells, c));
    }
    size_t *busiest = dbn_order_down(call, lengths);
    dbn_vector closest = dbn_vector_new(call, dbn_min(PROBED_COLUMNS, cells.cols));
    DBN_UPTO(k,
             closest.size) { /* Columns that are hardly ever set would match another by accident. */
        if (n_set.at[busiest[k]] / cells.rows < MIN_NON_ZERO) continue;
        DBN_UPTO(c, cells.cols)
            if (c != busiest[k])
                closest.at[k] = fmax(closest.at[k],
                                     dbn_dot(dbn_column(cells, c), dbn_column(cells, busiest[k])));
    }
    return dbn_of_number(call, DBN_FLAGS, dbn_median(call, closest) >= MIN_PIXEL_CORRELATION);
}

const dbn_statistic dbn_profile_statistics[] = {DBN_STATISTIC(summary, 1),
                                                DBN_STATISTIC(one_hot_groups, 3),
                                                DBN_STATISTIC(are_codes, 2),
                                                DBN_STATISTIC(lie_apart, 2),
                                                DBN_STATISTIC(are_on_another_scale, 3),
                                                DBN_STATISTIC(are_pixels, 1),
                                                {0}};
