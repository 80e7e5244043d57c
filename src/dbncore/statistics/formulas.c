#include "statistics/formulas.h"

#include "statistics/bins.h"

enum { MIN_ROWS = 20, MAX_ROWS = 2000 };
#define MAX_RESIDUAL 0.01 /* this and the next are in standard deviations */
#define MIN_WEIGHT 0.005

typedef struct {
    dbn_codes columns;
    dbn_vector decimals, weights;
    double constant;
    bool is_product;
} formula;

/* The value that a row's other cells give to the column at this place in a formula. */
static double solved(const formula *f, dbn_table table, size_t row, size_t place) {
    double rest = f->constant;
    DBN_UPTO(k, f->columns.size) {
        double cell = DBN_CELL(table, row, f->columns.at[k]);
        if (k != place) rest -= f->weights.at[k] * (f->is_product ? log(cell) : cell);
    }
    double value = rest / f->weights.at[place];
    return dbn_round(f->is_product ? exp(value) : value, f->decimals.at[place]);
}

/* The least-squares weights of some columns for another, from the products of all. */
static dbn_vector regress(dbn_call *call, dbn_table products, size_t target, const size_t *parts,
                          size_t count) {
    dbn_table own = dbn_table_new(call, count, count);
    dbn_vector weights = dbn_vector_new(call, count);
    DBN_UPTO(i, count) {
        weights.at[i] = DBN_CELL(products, parts[i], target);
        DBN_UPTO(j, count) DBN_CELL(own, j, i) = DBN_CELL(products, parts[j], parts[i]);
    }
    dbn_solve(own, weights);
    return weights;
}

/* Completes a formula whose columns and weights are set, and lists it if every row keeps it. */
static void try_formula(dbn_call *call, formula f, dbn_table table, dbn_value *found) {
    f.decimals = dbn_vector_new(call, f.columns.size);
    dbn_vector totals = dbn_vector_new(call, table.rows);
    DBN_UPTO(k, f.columns.size) {
        dbn_vector cells = dbn_column(table, f.columns.at[k]);
        double *weight = &f.weights.at[k];
        if (fabs(*weight - nearbyint(*weight)) < 1e-3) *weight = nearbyint(*weight);
        f.decimals.at[k] = dbn_count_decimals(cells);
        DBN_UPTO(r, cells.size)
            totals.at[r] += *weight * (f.is_product ? log(cells.at[r]) : cells.at[r]);
    }
    f.constant = dbn_median(call, totals);
    double last_digit = f.decimals.at[0] >= 0 ? pow(10, -f.decimals.at[0]) : 0;
    DBN_UPTO(r, table.rows) {
        double real = DBN_CELL(table, r, f.columns.at[0]);
        if (!(fabs(solved(&f, table, r, 0) - real) <= 1.5 * last_digit + 1e-6 * fabs(real))) return;
    }
    dbn_value saved = {0};
    dbn_set(call, &saved, "columns", dbn_of_codes(call, f.columns));
    dbn_set(call, &saved, "decimals", dbn_of_vector(call, DBN_INTEGERS, f.decimals));
    dbn_set(call, &saved, "weights", dbn_of_vector(call, DBN_REALS, f.weights));
    dbn_set(call, &saved, "constant", dbn_of_number(call, DBN_REALS, f.constant));
    dbn_set(call, &saved, "is_product", dbn_of_number(call, DBN_FLAGS, f.is_product));
    dbn_append(call, found, saved);
}

/* Regresses each column on the narrower ones that are free, and keeps what fits every row. */
static void search(dbn_call *call, dbn_table table, dbn_codes columns, bool is_product,
                   dbn_value *found) {
    size_t count = columns.size, n_free = 0, *free_columns = DBN_SCRATCH(call, size_t, count);
    dbn_table terms = dbn_table_new(call, table.rows, count);
    dbn_vector stds = dbn_vector_new(call, count);
    DBN_UPTO(c, count) {
        dbn_vector cells = dbn_column(table, columns.at[c]), own = dbn_column(terms, c);
        if (is_product && !(dbn_least(cells) > 0)) continue;
        DBN_UPTO(r, own.size) own.at[r] = is_product ? log(cells.at[r]) : cells.at[r];
        stds.at[c] = dbn_std(own);
        dbn_normalise(own);
    }
    dbn_table products = dbn_products(call, terms);
    size_t *order = dbn_order(call, stds);
    DBN_UPTO_FREEING(call, i, count) {
        size_t target = order[i], *parts = DBN_SCRATCH(call, size_t, n_free), n_parts = 0;
        if (!(stds.at[target] > 0)) continue;
        dbn_vector weights = regress(call, products, target, free_columns, n_free);
        for (size_t k = n_free; k--;)
            if (fabs(weights.at[k]) > MIN_WEIGHT) parts[n_parts++] = free_columns[k];
        weights = regress(call, products, target, parts, n_parts);

        formula f = {.columns = dbn_codes_new(call, n_parts + 1, table.cols),
                     .weights = dbn_vector_new(call, n_parts + 1),
                     .is_product = is_product};
        f.columns.at[0] = columns.at[target], f.weights.at[0] = 1;
        double unexplained = 1;
        DBN_UPTO(k, n_parts) {
            unexplained -= weights.at[k] * DBN_CELL(products, parts[k], target);
            f.columns.at[k + 1] = columns.at[parts[k]];
            f.weights.at[k + 1] = -weights.at[k] * stds.at[target] / stds.at[parts[k]];
        }
        if (unexplained > dbn_square(MAX_RESIDUAL)) free_columns[n_free++] = target;
        else if (n_parts > 1) try_formula(call, f, table, found);
    }
}

dbn_value dbn_find_formulas(dbn_call *call, dbn_table table, const size_t *columns, size_t count) {
    size_t n_rows = dbn_min(table.rows, MAX_ROWS), n_complete = 0;
    dbn_codes full = {DBN_SCRATCH(call, size_t, count), 0, table.cols};
    DBN_UPTO(k, count)
        if (dbn_count_present(dbn_head(dbn_column(table, columns[k]), n_rows)) > 0.75 * n_rows)
            full.at[full.size++] = columns[k];
    size_t *rows = DBN_SCRATCH(call, size_t, n_rows);
    DBN_UPTO(r, n_rows) {
        bool is_complete = true;
        DBN_UPTO(k, full.size) is_complete &= !isnan(DBN_CELL(table, r, full.at[k]));
        if (is_complete) rows[n_complete++] = r;
    }
    dbn_value found = {.kind = DBN_LIST};
    if (n_complete < MIN_ROWS + full.size) return found;
    dbn_table complete = dbn_table_new(call, n_complete, table.cols);
    DBN_UPTO(k, full.size)
        DBN_UPTO(r, n_complete)
            DBN_CELL(complete, r, full.at[k]) = DBN_CELL(table, rows[r], full.at[k]);
    search(call, complete, full, true, &found);
    search(call, complete, full, false, &found);
    return found;
}

static formula as_formula(dbn_call *call, dbn_value saved, size_t n_columns) {
    dbn_codes columns = dbn_codes_of(call, dbn_vector_in(call, saved, "columns", DBN_ANY));
    formula f = {columns, dbn_vector_in(call, saved, "decimals", columns.size),
                 dbn_vector_in(call, saved, "weights", columns.size),
                 dbn_real_in(call, saved, "constant"),
                 dbn_as_flag(call, dbn_field_of(call, saved, "is_product"))};
    dbn_require(call, columns.limit <= n_columns);
    DBN_UPTO(k, columns.size) dbn_require(call, fabs(f.decimals.at[k]) <= DBN_MAX_DECIMALS);
    return f;
}

void dbn_apply_formulas(dbn_call *call, dbn_value formulas, dbn_table table, dbn_table given,
                        bool *is_in_formula) {
    size_t count = dbn_length(call, formulas);
    DBN_UPTO(i, 2 * count) { /* Twice, since one may use the result of a later one. */
        formula f = as_formula(call, dbn_item(call, formulas, i % count), table.cols);
        DBN_UPTO(k, f.columns.size) is_in_formula[f.columns.at[k]] = true;
        DBN_UPTO(r, table.rows) {
            size_t place = 0;
            while (place < f.columns.size && !isnan(DBN_CELL(given, r, f.columns.at[place])))
                place++;
            if (place == f.columns.size) continue;
            double value = solved(&f, table, r, place),
                   *cell = &DBN_CELL(table, r, f.columns.at[place]);
            if (isfinite(value + *cell)) *cell = value;
        }
    }
}
