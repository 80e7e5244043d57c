/* What goes into a predictor's DeepLIFT pass, and what comes out of it. */
#include "statistics/vectors.h"

/* Logits matter only by their differences, so their directions sum to 0. */
static dbn_value unit_directions(dbn_call *call, const dbn_value *arguments) {
    dbn_table directions = dbn_as_table(call, arguments[0], DBN_ANY, DBN_ANY);
    bool are_logits = dbn_as_flag(call, arguments[1]);
    dbn_vector row = dbn_vector_new(call, directions.cols);
    DBN_UPTO(r, directions.rows) {
        dbn_read_row(directions, r, row);
        double mean = are_logits ? dbn_mean(row) : 0;
        DBN_UPTO(k, row.size) row.at[k] -= mean;
        double length = sqrt(dbn_dot(row, row));
        DBN_UPTO(k, row.size) row.at[k] /= length > 0 ? length : 1;
        dbn_write_row(directions, r, row);
    }
    return dbn_of_table(call, DBN_REALS, directions);
}

static dbn_value sums_by_column(dbn_call *call, const dbn_value *arguments) {
    dbn_table by_unit = dbn_as_table(call, arguments[0], DBN_ANY, DBN_ANY);
    dbn_vector columns = dbn_as_vector(call, arguments[1], by_unit.cols);
    dbn_table sums =
        dbn_table_new(call, by_unit.rows, dbn_as_index(call, arguments[2], UINT32_MAX));
    DBN_UPTO(u, by_unit.cols)
        dbn_add_multiple(dbn_column(sums, dbn_index(call, columns.at[u], sums.cols)), 1,
                         dbn_column(by_unit, u));
    return dbn_of_table(call, DBN_REALS, sums);
}

const dbn_statistic dbn_contribution_statistics[] = {
    DBN_STATISTIC(unit_directions, 2), DBN_STATISTIC(sums_by_column, 3), {0}};
