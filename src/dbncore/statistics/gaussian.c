/* Given its other cells, a row's missing ones are Gaussian, with their block of the precision. */
#include "statistics/gaussian.h"

enum { MIN_ITERATIONS = 6, MIN_WARM_ITERATIONS = 2, MAX_ITERATIONS = 40 };
#define TOLERANCE 0.002
#define MAX_WORK 4e7 /* in entries of the missing cells' covariances, over all iterations */

dbn_gaussian dbn_as_gaussian(dbn_call *call, dbn_value value, size_t size) {
    return (dbn_gaussian){dbn_vector_in(call, value, "mean", size),
                          dbn_as_table(call, dbn_field_of(call, value, "precision"), size, size)};
}

/* One row, and what is known of its missing cells. */
typedef struct {
    dbn_vector cells, deviations, pulls;
    size_t *missing;
    dbn_table root; /* times its transpose, it is their covariance */
} inference;

static inference inference_new(dbn_call *call, size_t size) {
    return (inference){dbn_vector_new(call, size), dbn_vector_new(call, size),
                       dbn_vector_new(call, size), DBN_SCRATCH(call, size_t, size),
                       dbn_table_new(call, size, size)};
}

static void infer(inference *row, dbn_gaussian gaussian, dbn_generator *rng) {
    size_t n = 0;
    DBN_UPTO(c, row->cells.size) {
        double cell = row->cells.at[c];
        if (isnan(cell)) row->missing[n++] = c;
        row->deviations.at[c] = isnan(cell) ? 0 : cell - gaussian.mean.at[c];
    }
    row->root.rows = row->root.cols = n;
    DBN_UPTO(i, n) {
        dbn_vector precision = dbn_column(gaussian.precision, row->missing[i]);
        DBN_UPTO(j, i + 1) DBN_CELL(row->root, j, i) = precision.at[row->missing[j]];
        row->pulls.at[i] = dbn_dot(precision, row->deviations);
        row->cells.at[row->missing[i]] = gaussian.mean.at[row->missing[i]];
    }
    dbn_invert_factor(row->root);
    DBN_UPTO(k, n) {
        dbn_vector root = dbn_head(dbn_column(row->root, k), k + 1);
        double shift = (rng ? dbn_draw_normal(rng) : 0) - dbn_dot(root, row->pulls);
        DBN_UPTO(i, k + 1) row->cells.at[row->missing[i]] += root.at[i] * shift;
    }
}

dbn_table dbn_condition(dbn_call *call, dbn_gaussian gaussian, dbn_table rows, dbn_generator *rng) {
    dbn_table variances = dbn_table_new(call, rows.rows, rows.cols);
    inference row = inference_new(call, rows.cols);
    DBN_UPTO(r, rows.rows) {
        dbn_read_row(rows, r, row.cells);
        infer(&row, gaussian, rng);
        DBN_UPTO(i, row.root.cols) {
            size_t c = row.missing[i];
            DBN_CELL(rows, r, c) = row.cells.at[c];
            for (size_t k = i; k < row.root.cols; k++)
                DBN_CELL(variances, r, c) += dbn_square(DBN_CELL(row.root, i, k));
        }
    }
    return variances;
}

/* Adds R R' to the upper triangle of `sum`, for an upper triangular R. */
static void add_square(dbn_table root, dbn_table sum) {
    DBN_UPTO(i, root.cols)
        for (size_t k = i; k < root.cols; k++)
            dbn_add_multiple(dbn_head(dbn_column(sum, i), i + 1), DBN_CELL(root, i, k),
                             dbn_column(root, k));
}

/* What does not change between the iterations of EM. Missing cells count as zero here. */
typedef struct {
    dbn_table products;
    dbn_vector sums, counts;
} observed;

static observed observed_in(dbn_call *call, dbn_table rows, size_t n_rows) {
    dbn_table cells = dbn_table_new(call, n_rows, rows.cols);
    observed found = {.sums = dbn_vector_new(call, rows.cols),
                      .counts = dbn_vector_new(call, rows.cols)};
    DBN_UPTO(c, rows.cols) {
        dbn_vector own = dbn_head(dbn_column(rows, c), n_rows);
        DBN_UPTO(r, n_rows) DBN_CELL(cells, r, c) = isnan(own.at[r]) ? 0 : own.at[r];
        found.sums.at[c] = dbn_sum(own), found.counts.at[c] = dbn_count_present(own);
    }
    found.products = dbn_products(call, cells);
    return found;
}

/* Returns the upper triangle of the rows' expected covariance, and writes their expected mean. */
static dbn_table expected_moments(dbn_call *call, dbn_gaussian gaussian, dbn_table rows,
                                  size_t n_rows, observed seen) {
    size_t size = rows.cols;
    dbn_vector sums = dbn_vector_copy(call, seen.sums), halved = dbn_vector_new(call, size);
    /* The missing cells add this and its transpose to the products. */
    dbn_table added = dbn_table_new(call, size, size), block = dbn_table_new(call, size, size);
    inference row = inference_new(call, size);
    DBN_UPTO(r, n_rows) {
        dbn_read_row(rows, r, row.cells);
        infer(&row, gaussian, NULL);
        size_t n = block.rows = block.cols = row.root.cols;
        dbn_fill(dbn_cells(block), 0);
        add_square(row.root, block);
        dbn_assign(halved, row.cells);
        DBN_UPTO(i, n) halved.at[row.missing[i]] /= 2;
        DBN_UPTO(i, n) {
            size_t c = row.missing[i];
            sums.at[c] += row.cells.at[c];
            dbn_add_multiple(dbn_column(added, c), row.cells.at[c], halved);
            DBN_UPTO(j, i + 1)
                DBN_CELL(added, row.missing[j], c) += DBN_CELL(block, j, i) / (1 + (i == j));
        }
    }
    dbn_table covariance = dbn_table_new(call, size, size);
    DBN_UPTO(i, size) {
        gaussian.mean.at[i] = sums.at[i] / n_rows;
        DBN_UPTO(j, i + 1) {
            double sum =
                DBN_CELL(seen.products, j, i) + DBN_CELL(added, j, i) + DBN_CELL(added, i, j);
            DBN_CELL(covariance, j, i) = sum / n_rows - gaussian.mean.at[i] * gaussian.mean.at[j];
        }
    }
    return covariance;
}

/* One iteration, in place. Tells whether the features' own precisions have settled. */
static bool em_step(dbn_call *call, dbn_gaussian gaussian, dbn_table rows, size_t n_rows,
                    observed seen) {
    dbn_table covariance = expected_moments(call, gaussian, rows, n_rows, seen),
              precision = gaussian.precision;
    dbn_vector before = dbn_vector_new(call, rows.cols);
    /* The ridge follows each feature's own noise, so that an exact relation stays exact. But as the
     * features near the rows in number, every relation looks exact. */
    DBN_UPTO(c, rows.cols) {
        double features_per_row = rows.cols / fmax(seen.counts.at[c], 1);
        before.at[c] = DBN_CELL(precision, c, c);
        DBN_CELL(covariance, c, c) += fmin(features_per_row, 0.2) / before.at[c] + 1e-8 +
                                      0.5 * pow(fmin(features_per_row, 1), 3);
    }
    dbn_invert_factor(covariance);
    dbn_fill(dbn_cells(precision), 0);
    add_square(covariance, precision);
    bool has_settled = true;
    DBN_UPTO(i, rows.cols) {
        DBN_UPTO(j, i) DBN_CELL(precision, i, j) = DBN_CELL(precision, j, i);
        has_settled &= fabs(log(DBN_CELL(precision, i, i) / before.at[i])) < TOLERANCE;
    }
    return has_settled;
}

static dbn_value fit_gaussian(dbn_call *call, const dbn_value *arguments) {
    dbn_table rows = dbn_as_table(call, arguments[0], DBN_ANY, DBN_ANY);
    dbn_gaussian gaussian = {dbn_vector_new(call, rows.cols),
                             dbn_table_new(call, rows.cols, rows.cols)};
    DBN_UPTO(c, rows.cols) DBN_CELL(gaussian.precision, c, c) = 1;
    if (arguments[1].kind) gaussian = dbn_as_gaussian(call, arguments[1], rows.cols);

    double fewest = arguments[1].kind ? MIN_WARM_ITERATIONS : MIN_ITERATIONS, work = 0;
    size_t n_rows = 0;
    for (dbn_vector row = dbn_vector_new(call, rows.cols); n_rows < rows.rows; n_rows++) {
        double own = dbn_square(rows.cols - dbn_count_present(dbn_read_row(rows, n_rows, row)));
        if (n_rows >= 10 * rows.cols && work + own >= MAX_WORK / fewest) break;
        work += own;
    }
    observed seen = observed_in(call, rows, n_rows);
    size_t n_iterations = dbn_clip(MAX_WORK / (work + 1), fewest, MAX_ITERATIONS);
    DBN_UPTO_FREEING(call, i, n_iterations)
        if (em_step(call, gaussian, rows, n_rows, seen)) break;

    dbn_value found = {0};
    dbn_set(call, &found, "mean", dbn_of_vector(call, DBN_REALS, gaussian.mean));
    dbn_set(call, &found, "precision", dbn_of_table(call, DBN_REALS, gaussian.precision));
    return found;
}

static dbn_value fill_where_surer(dbn_call *call, const dbn_value *arguments) {
    dbn_table given = dbn_as_table(call, arguments[1], DBN_ANY, DBN_ANY);
    dbn_gaussian gaussian = dbn_as_gaussian(call, arguments[0], given.cols);
    dbn_table filled = dbn_as_table(call, arguments[2], given.rows, given.cols);
    dbn_vector limits = dbn_as_vector(call, arguments[3], given.cols);
    dbn_table variances = dbn_condition(call, gaussian, dbn_table_copy(call, given), NULL);
    DBN_UPTO(c, given.cols)
        DBN_UPTO(r, given.rows)
            if (isnan(DBN_CELL(given, r, c)) && DBN_CELL(variances, r, c) < limits.at[c])
                DBN_CELL(filled, r, c) = NAN;
    dbn_condition(call, gaussian, filled,
                  arguments[4].kind ? dbn_as_generator(call, arguments[4]) : NULL);
    return dbn_of_table(call, DBN_REALS, filled);
}

const dbn_statistic dbn_gaussian_statistics[] = {
    DBN_STATISTIC(fit_gaussian, 2), DBN_STATISTIC(fill_where_surer, 5), {0}};
