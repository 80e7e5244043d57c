/* How an imputer's two models read its rows. */
#include "statistics/imputer.h"

#define SUSPECT_WIDTHS 0.5 /* this and the next are outside a column's range */
#define WILD_WIDTHS 10
#define MAX_RESIDUAL 8 /* in standard deviations, given the row's other cells */

dbn_imputer dbn_imputer_of(dbn_call *call, const dbn_value *arguments) {
    dbn_columns columns = dbn_columns_of(call, arguments[0]);
    dbn_imputer imputer = {columns, DBN_SCRATCH(call, dbn_quantiles, columns.size),
                           dbn_features_of(call, arguments[0], columns.size),
                           dbn_as_table(call, arguments[1], DBN_ANY, columns.size)};
    dbn_value encoders = dbn_field_of(call, arguments[0], "encoders");
    DBN_UPTO(c, columns.size)
        imputer.encoders[c] = dbn_as_quantiles(call, dbn_item(call, encoders, c));
    return imputer;
}

/* How far a number lies outside the range of some sorted ones, in widths of that. */
static double widths_outside(dbn_vector known, double value) {
    if (!known.size) return 0;
    double low = known.at[0], high = known.at[known.size - 1];
    return high > low ? fmax(low - value, value - high) / (high - low) : 0;
}

static dbn_value fit_imputer(dbn_call *call, const dbn_value *arguments) {
    dbn_columns columns = dbn_columns_of(call, arguments[0]);
    dbn_table table = dbn_as_table(call, arguments[1], DBN_ANY, columns.size);
    dbn_table kept = dbn_as_table(call, arguments[2], table.rows, table.cols);
    dbn_people people = dbn_as_people(call, arguments[3], table.rows);
    size_t n_bins = dbn_clip(cbrt(table.rows) + 1e-9, 3, 20);
    dbn_value encoders = {.kind = DBN_LIST};
    DBN_UPTO_FREEING(call, c, table.cols) {
        dbn_vector values = dbn_column(table, c);
        dbn_quantiles own = dbn_binned(call, dbn_column(kept, c), columns.at[c].is_number, n_bins,
                                       &people, dbn_count_decimals(values));
        dbn_append(call, &encoders, dbn_of_quantiles(call, own));
        DBN_UPTO(r, columns.at[c].is_number ? table.rows : 0)
            if (widths_outside(own.cells.values, values.at[r]) > WILD_WIDTHS) values.at[r] = NAN;
    }
    return DBN_TUPLE(call, encoders, dbn_choose_features(call, columns, table, kept),
                     dbn_of_table(call, DBN_REALS, table));
}

static dbn_value bins_of(dbn_call *call, const dbn_value *arguments) {
    dbn_imputer imputer = dbn_imputer_of(call, arguments);
    DBN_UPTO_FREEING(call, c, imputer.table.cols) {
        dbn_vector values = dbn_column(imputer.table, c);
        dbn_codes bins = dbn_bins_of(call, imputer.encoders[c].cells, values);
        DBN_UPTO(r, values.size) {
            bool is_new = !imputer.columns.at[c].is_number && values.at[r] == DBN_UNSEEN;
            values.at[r] = is_new || isnan(values.at[r]) ? NAN : (double)bins.at[r];
        }
    }
    return dbn_of_table(call, DBN_REALS, imputer.table);
}

static dbn_value linear_features(dbn_call *call, const dbn_value *arguments) {
    dbn_table table = dbn_as_table(call, arguments[1], DBN_ANY, DBN_ANY);
    dbn_features features = dbn_features_of(call, arguments[0], table.cols);
    return dbn_of_table(call, DBN_REALS, dbn_read_features(call, features, table));
}

/* The suspect feature that the rest of its row contradicts most, or `row.size` if none does. */
static size_t worst_suspect(dbn_call *call, dbn_gaussian gaussian, dbn_vector row,
                            const bool *is_suspect) {
    dbn_vector deviations = dbn_vector_copy(call, row);
    dbn_condition(call, gaussian, (dbn_table){deviations.at, 1, row.size}, NULL);
    dbn_add_multiple(deviations, -1, gaussian.mean);
    size_t worst = row.size;
    double largest = MAX_RESIDUAL;
    DBN_UPTO(k, row.size) {
        if (!is_suspect[k] || isnan(row.at[k])) continue;
        dbn_vector precision = dbn_column(gaussian.precision, k);
        double residual = fabs(dbn_dot(deviations, precision)) / sqrt(precision.at[k]);
        if (residual > largest) worst = k, largest = residual;
    }
    return worst;
}

static dbn_value without_wild_cells(dbn_call *call, const dbn_value *arguments) {
    dbn_imputer imputer = dbn_imputer_of(call, arguments);
    dbn_gaussian gaussian = dbn_linear_model(call, arguments[0], imputer.features);
    dbn_table features = dbn_read_features(call, imputer.features, imputer.table);
    dbn_vector row = dbn_vector_new(call, features.cols);
    bool *is_suspect = DBN_SCRATCH(call, bool, features.cols);
    const size_t *columns = imputer.features.columns.at;
    DBN_UPTO(r, features.rows) {
        size_t n_suspects = 0;
        DBN_UPTO(k, dbn_count_numbers(imputer.features)) {
            dbn_vector known = imputer.encoders[columns[k]].cells.values;
            n_suspects += is_suspect[k] =
                widths_outside(known, DBN_CELL(imputer.table, r, columns[k])) > SUSPECT_WIDTHS;
        }
        if (n_suspects) dbn_read_row(features, r, row);
        DBN_UPTO_FREEING(call, i, n_suspects) {
            size_t worst = worst_suspect(call, gaussian, row, is_suspect);
            if (worst == row.size) n_suspects = 0;
            else row.at[worst] = DBN_CELL(imputer.table, r, columns[worst]) = NAN;
        }
    }
    return dbn_of_table(call, DBN_REALS, imputer.table);
}

const dbn_statistic dbn_imputer_statistics[] = {DBN_STATISTIC(fit_imputer, 4),
                                                DBN_STATISTIC(bins_of, 2),
                                                DBN_STATISTIC(linear_features, 2),
                                                DBN_STATISTIC(without_wild_cells, 2),
                                                {0}};
