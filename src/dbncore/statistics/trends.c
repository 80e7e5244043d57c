/* The trends that a regressor follows beyond the range of its training rows, from its outputs'
 * partial dependence on each column. */
#include "statistics/sorting.h"

enum { N_POINTS = 5 };
static const double fractions[N_POINTS] = {0.02, 0.25, 0.5, 0.75, 0.98};
#define MIN_CORRELATION 0.9

typedef struct {
    dbn_table sample, points; /* the points have a column for each of `columns` */
    dbn_codes columns;
} grid;

static grid grid_of(dbn_call *call, const dbn_value *arguments) {
    grid g = {.sample = dbn_as_table(call, arguments[0], DBN_ANY, DBN_ANY),
              .columns = dbn_codes_of(call, dbn_as_vector(call, arguments[1], DBN_ANY))};
    dbn_require(call, g.columns.size && g.columns.limit <= g.sample.cols);
    g.points = dbn_table_new(call, N_POINTS, g.columns.size);
    DBN_UPTO_FREEING(call, k, g.columns.size) {
        dbn_vector sorted = dbn_sorted(call, dbn_column(g.sample, g.columns.at[k]));
        DBN_UPTO(i, N_POINTS) DBN_CELL(g.points, i, k) = dbn_quantile(sorted, fractions[i], NULL);
    }
    return g;
}

static dbn_value probing_rows(dbn_call *call, const dbn_value *arguments) {
    grid g = grid_of(call, arguments);
    dbn_table rows = dbn_as_table(call, arguments[2], DBN_ANY, g.sample.cols);
    dbn_table probes = dbn_table_new(call, g.columns.size * N_POINTS * rows.rows, rows.cols);
    DBN_UPTO(c, rows.cols)
        DBN_UPTO(r, probes.rows) {
            size_t point = r / rows.rows;
            DBN_CELL(probes, r, c) = g.columns.at[point / N_POINTS] == c
                                         ? g.points.at[point]
                                         : DBN_CELL(rows, r % rows.rows, c);
        }
    return dbn_of_table(call, DBN_REALS, probes);
}

/* The column that each one closely follows, or else itself. */
static dbn_codes partners_of(dbn_call *call, grid g) {
    dbn_table cells = dbn_table_new(call, g.sample.rows, g.columns.size);
    DBN_UPTO(k, cells.cols) {
        DBN_UPTO(r, cells.rows)
            DBN_CELL(cells, r, k) =
                dbn_clip(DBN_CELL(g.sample, r, g.columns.at[k]), DBN_CELL(g.points, 0, k),
                         DBN_CELL(g.points, N_POINTS - 1, k));
        dbn_normalise(dbn_column(cells, k));
    }
    dbn_table correlations = dbn_products(call, cells);
    dbn_codes partners = dbn_codes_new(call, g.sample.cols, g.sample.cols);
    DBN_UPTO(c, partners.size) partners.at[c] = c;
    DBN_UPTO(k, cells.cols) {
        dbn_vector own = dbn_column(correlations, k);
        DBN_UPTO(j, own.size) own.at[j] = j == k ? MIN_CORRELATION : fabs(own.at[j]);
        partners.at[g.columns.at[k]] = g.columns.at[dbn_argmax(own)];
    }
    return partners;
}

static double gentler(double one, double other) {
    if (!(one * other > 0)) return 0;
    return fabs(one) < fabs(other) ? one : other;
}

static dbn_value trends(dbn_call *call, const dbn_value *arguments) {
    grid g = grid_of(call, arguments);
    dbn_table outputs = dbn_as_table(call, arguments[2], DBN_ANY, DBN_ANY);
    size_t n_rows = outputs.rows / N_POINTS / g.columns.size;
    dbn_table below = dbn_table_new(call, g.sample.cols, outputs.cols),
              above = dbn_table_copy(call, below);
    DBN_UPTO(unit, outputs.cols)
        DBN_UPTO(k, g.columns.size) {
            double means[N_POINTS], slopes[N_POINTS - 1], *points = dbn_column(g.points, k).at;
            DBN_UPTO(i, N_POINTS)
                means[i] = dbn_mean(
                    (dbn_vector){&DBN_CELL(outputs, (k * N_POINTS + i) * n_rows, unit), n_rows});
            DBN_UPTO(i, N_POINTS - 1)
                slopes[i] = points[i + 1] > points[i]
                                ? (means[i + 1] - means[i]) / (points[i + 1] - points[i])
                                : 0;
            DBN_CELL(below, g.columns.at[k], unit) = gentler(slopes[0], slopes[1]);
            DBN_CELL(above, g.columns.at[k], unit) =
                gentler(slopes[N_POINTS - 2], slopes[N_POINTS - 3]);
        }
    return DBN_TUPLE(call, dbn_of_codes(call, partners_of(call, g)),
                     dbn_of_table(call, DBN_REALS, below), dbn_of_table(call, DBN_REALS, above));
}

const dbn_statistic dbn_trend_statistics[] = {
    DBN_STATISTIC(probing_rows, 3), DBN_STATISTIC(trends, 3), {0}};
