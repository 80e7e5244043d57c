/* What an RBM's weights say of the interactions between its visible units. */
#include "statistics/sorting.h"

#define MAX_FREQUENCY 12 /* beyond it the integrand below is under 1e-8 */
#define MARGIN 20 /* between a hidden unit's largest input and the period of the midpoint rule */

/* Adds to the coefficient of each pair of spins i < j < `end`. Those of j lie from sums + j * step.
 */
static void add_pairs(dbn_table tangents, dbn_vector terms, dbn_vector scaled, size_t end,
                      double *sums, size_t step) {
    DBN_UPTO(j, end) {
        DBN_UPTO(f, terms.size) scaled.at[f] = terms.at[f] * DBN_CELL(tangents, f, j);
        DBN_UPTO(i, j) sums[j * step + i] += dbn_dot(scaled, dbn_column(tangents, i));
    }
}

/* Each hidden unit adds log cosh(c + w.s) to log p. That is the integral over k > 0 of
 * (1 - cos(k (c + w.s))) / (k sinh(pi k / 2)), and the cosine factors over the spins. So the
 * coefficients are exact, where Decelle et al. (2024) take the other spins' sum for a Gaussian. */
static void add_hidden_unit(dbn_call *call, dbn_vector weights, double bias, bool are_triples,
                            double *sums) {
    size_t size = weights.size;
    double total = 0;
    DBN_UPTO(i, size) total += fabs(weights.at[i]);
    double step =
        2 * M_PI / (fabs(bias) + fmin(total, 7 * sqrt(dbn_dot(weights, weights))) + MARGIN);
    size_t count = dbn_index(call, ceil(MAX_FREQUENCY / step - 0.5), UINT32_MAX);
    dbn_table tangents = dbn_table_new(call, count, size);
    dbn_vector terms = dbn_vector_new(call, count), own = dbn_vector_new(call, count),
               scaled = dbn_vector_new(call, count);
    DBN_UPTO(f, count) {
        double k = (f + 0.5) * step;
        terms.at[f] =
            step / (k * sinh(M_PI * k / 2)) * (are_triples ? -sin(k * bias) : cos(k * bias));
        DBN_UPTO(i, size) {
            double cosine = cos(k * weights.at[i]);
            DBN_CELL(tangents, f, i) = sin(k * weights.at[i]) / cosine;
            terms.at[f] *= cosine;
        }
    }
    if (!are_triples) add_pairs(tangents, terms, scaled, size, sums, size);
    DBN_UPTO(last, are_triples ? size : 0) {
        DBN_UPTO(f, count) own.at[f] = terms.at[f] * DBN_CELL(tangents, f, last);
        add_pairs(tangents, own, scaled, last, sums + last * size * size, size);
    }
}

static dbn_value spin_couplings(dbn_call *call, const dbn_value *arguments) {
    dbn_table weights = dbn_as_table(call, arguments[0], DBN_ANY, DBN_ANY);
    dbn_vector biases = dbn_as_vector(call, arguments[1], weights.cols);
    bool are_triples = dbn_as_real(call, arguments[2]) == 3;
    size_t size = weights.rows;
    dbn_table sums = dbn_table_new(call, size * size, are_triples ? size : 1);
    DBN_UPTO_FREEING(call, h, weights.cols)
        add_hidden_unit(call, dbn_column(weights, h), biases.at[h], are_triples, sums.at);
    /* Each entry copies the one whose indices fall. */
    DBN_UPTO(last, sums.cols)
        DBN_UPTO(j, size)
            DBN_UPTO(i, size) {
                size_t high = dbn_max(i, j), low = dbn_min(i, j), source = high * size + low;
                if (are_triples) {
                    size_t middle = dbn_max(low, dbn_min(high, last));
                    source = (dbn_max(high, last) * size + middle) * size + dbn_min(low, last);
                }
                DBN_CELL(sums, j * size + i, last) = sums.at[source];
            }
    return dbn_of_vector(call, DBN_REALS, dbn_cells(sums));
}

static dbn_value coupling_strengths(dbn_call *call, const dbn_value *arguments) {
    dbn_table left = dbn_as_table(call, arguments[0], DBN_ANY, DBN_ANY);
    dbn_table right = dbn_as_table(call, arguments[1], left.rows, left.cols);
    dbn_codes columns = dbn_codes_of(call, dbn_as_vector(call, arguments[2], left.cols));
    size_t size = columns.limit;
    dbn_table strengths = dbn_table_new(call, size, size);
    DBN_UPTO(j, left.cols)
        DBN_UPTO(i, j) {
            if (columns.at[i] == columns.at[j]) continue;
            double square = dbn_square(dbn_dot(dbn_column(left, j), dbn_column(right, i)));
            DBN_CELL(strengths, columns.at[i], columns.at[j]) += square;
            DBN_CELL(strengths, columns.at[j], columns.at[i]) += square;
        }
    DBN_UPTO(i, size * size) strengths.at[i] = sqrt(strengths.at[i]);
    dbn_vector totals = dbn_vector_new(call, size);
    DBN_UPTO(i, size) totals.at[i] = dbn_sum(dbn_column(strengths, i));
    double total = dbn_sum(totals);
    if (dbn_as_flag(call, arguments[3]) && size > 2 && total > 0) /* Dunn, Wahl and Gloor (2008) */
        DBN_UPTO(j, size)
            DBN_UPTO(i, size)
                if (i != j)
                    DBN_CELL(strengths, i, j) -=
                        totals.at[i] * totals.at[j] / total * size / (size - 1);
    return dbn_of_table(call, DBN_REALS, strengths);
}

/* A unit that is `low` or `high` is its midpoint, plus its radius times a spin. */
static dbn_value in_spins(dbn_call *call, const dbn_value *arguments) {
    dbn_table weights = dbn_as_table(call, arguments[0], DBN_ANY, DBN_ANY);
    dbn_vector visible_bias = dbn_as_vector(call, arguments[1], weights.rows);
    dbn_vector hidden_bias = dbn_as_vector(call, arguments[2], weights.cols);
    dbn_table visible_ends = dbn_as_table(call, arguments[3], 2, weights.rows);
    dbn_table hidden_ends = dbn_as_table(call, arguments[4], 2, weights.cols);
    dbn_vector midpoints = dbn_vector_new(call, weights.rows),
               radii = dbn_vector_new(call, weights.rows);
    DBN_UPTO(v, weights.rows) {
        midpoints.at[v] = dbn_mean(dbn_column(visible_ends, v));
        radii.at[v] = DBN_CELL(visible_ends, 1, v) - midpoints.at[v];
    }
    double constant = dbn_dot(visible_bias, midpoints);
    DBN_UPTO(h, weights.cols) {
        dbn_vector own = dbn_column(weights, h);
        double midpoint = dbn_mean(dbn_column(hidden_ends, h));
        double radius = DBN_CELL(hidden_ends, 1, h) - midpoint;
        double input = hidden_bias.at[h] + dbn_dot(midpoints, own);
        constant += input * midpoint;
        hidden_bias.at[h] = input * radius;
        dbn_add_multiple(visible_bias, midpoint, own);
        DBN_UPTO(v, own.size) own.at[v] *= radii.at[v] * radius;
    }
    DBN_UPTO(v, weights.rows) visible_bias.at[v] *= radii.at[v];
    return DBN_TUPLE(
        call, dbn_of_table(call, DBN_REALS, weights), dbn_of_vector(call, DBN_REALS, visible_bias),
        dbn_of_vector(call, DBN_REALS, hidden_bias), dbn_of_number(call, DBN_REALS, constant));
}

const dbn_statistic dbn_coupling_statistics[] = {DBN_STATISTIC(spin_couplings, 3),
                                                 DBN_STATISTIC(coupling_strengths, 4),
                                                 DBN_STATISTIC(in_spins, 5),
                                                 {0}};
