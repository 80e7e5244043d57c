/* How far a model's samples differ from some rows, beyond what sampling noise explains. */
#include "statistics/sorting.h"

enum { MAX_CORRELATED_UNITS = 200 };
#define MIN_VARIANCE 0.02 /* since a rare unit's correlations are noise */

static double beyond_noise(double square, double noise) { return sqrt(fmax(0, square - noise)); }

/* Of each pair of some columns. */
static dbn_vector correlations_of(dbn_call *call, dbn_table table, const size_t *columns,
                                  size_t count) {
    dbn_table chosen = dbn_table_new(call, table.rows, count);
    DBN_UPTO(k, count) {
        dbn_assign(dbn_column(chosen, k), dbn_column(table, columns[k]));
        dbn_normalise(dbn_column(chosen, k));
    }
    dbn_table products = dbn_products(call, chosen);
    dbn_vector found = dbn_room(call, count * count / 2);
    DBN_UPTO(i, count)
        for (size_t j = i + 1; j < count; j++) dbn_push(&found, DBN_CELL(products, i, j));
    return found;
}

/* Returns the two as rows of one table, and adds their squared distance to `square`. */
static dbn_value side_by_side(dbn_call *call, dbn_vector one, dbn_vector other, double *square) {
    dbn_table both = dbn_table_new(call, 2, one.size);
    dbn_write_row(both, 0, one);
    dbn_write_row(both, 1, other);
    DBN_UPTO(i, one.size) *square += dbn_square(one.at[i] - other.at[i]);
    return dbn_of_table(call, DBN_REALS, both);
}

static dbn_vector of_each_column(dbn_call *call, dbn_table table, double (*measure)(dbn_vector)) {
    dbn_vector found = dbn_vector_new(call, table.cols);
    DBN_UPTO(c, table.cols) found.at[c] = measure(dbn_column(table, c));
    return found;
}

static dbn_value compare_moments(dbn_call *call, const dbn_value *arguments) {
    dbn_table rows = dbn_as_table(call, arguments[0], DBN_ANY, DBN_ANY);
    dbn_table samples = dbn_as_table(call, arguments[1], DBN_ANY, rows.cols);
    dbn_vector stds = of_each_column(call, rows, dbn_std),
               sample_stds = of_each_column(call, samples, dbn_std);
    size_t *busiest = dbn_order_down(call, stds), count = 0;
    while (count < dbn_min(rows.cols, MAX_CORRELATED_UNITS) &&
           dbn_square(stds.at[busiest[count]]) > MIN_VARIANCE)
        count++;

    double mean_error = 0, correlation_error = 0,
           noise = 4 * (1.0 / rows.rows + 1.0 / samples.rows);
    dbn_value means = side_by_side(call, of_each_column(call, rows, dbn_mean),
                                   of_each_column(call, samples, dbn_mean), &mean_error);
    dbn_value correlations =
        side_by_side(call, correlations_of(call, rows, busiest, count),
                     correlations_of(call, samples, busiest, count), &correlation_error);
    mean_error /= fmax((dbn_dot(stds, stds) + dbn_dot(sample_stds, sample_stds)) / 2, 1e-12);
    correlation_error /= fmax(1, correlations.cols);
    return DBN_TUPLE(call, means, dbn_of_number(call, DBN_REALS, beyond_noise(mean_error, noise)),
                     correlations,
                     dbn_of_number(call, DBN_REALS, beyond_noise(correlation_error, noise)));
}

static dbn_value compare_clusters(dbn_call *call, const dbn_value *arguments) {
    dbn_table one = dbn_as_table(call, arguments[0], DBN_ANY, DBN_ANY);
    dbn_table other = dbn_as_table(call, arguments[1], DBN_ANY, one.cols);
    dbn_vector own = of_each_column(call, one, dbn_mean),
               others = of_each_column(call, other, dbn_mean);
    double distance = 0, noise = 0, unused = 0;
    DBN_UPTO(k, one.cols) {
        distance += fabs(own.at[k] - others.at[k]) / 2;
        noise += sqrt((1.0 / one.rows + 1.0 / other.rows) * (own.at[k] + others.at[k]) / 2) / 2;
    }
    return DBN_TUPLE(
        call, dbn_of_number(call, DBN_REALS, beyond_noise(distance * distance, 2 * noise * noise)),
        side_by_side(call, own, others, &unused));
}

static dbn_value nearest_distance(dbn_call *call, const dbn_value *arguments) {
    dbn_table products = dbn_products(call, dbn_as_table(call, arguments[0], DBN_ANY, DBN_ANY));
    dbn_vector lengths = dbn_vector_new(call, products.cols),
               nearest = dbn_vector_new(call, products.cols);
    DBN_UPTO(i, lengths.size) lengths.at[i] = DBN_CELL(products, i, i);
    double rounding = 1e-5 * dbn_mean(lengths);
    dbn_fill(nearest, INFINITY);
    DBN_UPTO(i, lengths.size)
        DBN_UPTO(j, lengths.size) {
            double square = lengths.at[i] + lengths.at[j] - 2 * DBN_CELL(products, j, i);
            if (square > rounding) nearest.at[i] = fmin(nearest.at[i], square);
        }
    return dbn_of_number(call, DBN_REALS,
                         isfinite(dbn_largest(nearest)) ? sqrt(dbn_median(call, nearest)) : 0);
}

const dbn_statistic dbn_comparison_statistics[] = {DBN_STATISTIC(compare_moments, 2),
                                                   DBN_STATISTIC(compare_clusters, 2),
                                                   DBN_STATISTIC(nearest_distance, 1),
                                                   {0}};
