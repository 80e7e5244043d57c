#include "statistics/vectors.h"

double dbn_round(double x, int decimals) {
    if (decimals < 0) return x;
    double factor = 1;
    while (decimals--) factor *= 10;
    return nearbyint(x * factor) / factor;
}

void dbn_fill(dbn_vector vector, double value) {
    DBN_UPTO(i, vector.size) vector.at[i] = value;
}

void dbn_assign(dbn_vector to, dbn_vector from) {
    DBN_UPTO(i, from.size) to.at[i] = from.at[i];
}

dbn_vector dbn_vector_copy(dbn_call *call, dbn_vector vector) {
    dbn_vector copy = dbn_vector_new(call, vector.size);
    dbn_assign(copy, vector);
    return copy;
}

dbn_table dbn_table_copy(dbn_call *call, dbn_table table) {
    return (dbn_table){dbn_vector_copy(call, dbn_cells(table)).at, table.rows, table.cols};
}

dbn_vector dbn_read_row(dbn_table table, size_t index, dbn_vector row) {
    DBN_UPTO(c, table.cols) row.at[c] = DBN_CELL(table, index, c);
    return row;
}

void dbn_write_row(dbn_table table, size_t index, dbn_vector row) {
    DBN_UPTO(c, table.cols) DBN_CELL(table, index, c) = row.at[c];
}

dbn_vector dbn_present(dbn_call *call, dbn_vector vector) {
    dbn_vector present = dbn_room(call, vector.size);
    DBN_UPTO(i, vector.size)
        if (!isnan(vector.at[i])) dbn_push(&present, vector.at[i]);
    return present;
}

dbn_vector dbn_differences(dbn_call *call, dbn_vector vector) {
    dbn_vector found = dbn_room(call, vector.size);
    for (size_t i = 1; i < vector.size; i++) dbn_push(&found, vector.at[i] - vector.at[i - 1]);
    return found;
}

bool dbn_are_whole(dbn_vector vector) {
    DBN_UPTO(i, vector.size)
        if (vector.at[i] > floor(vector.at[i])) return false;
    return true;
}

size_t dbn_count_present(dbn_vector vector) {
    size_t count = 0;
    DBN_UPTO(i, vector.size) count += !isnan(vector.at[i]);
    return count;
}

size_t dbn_count_equal(dbn_vector vector, double value) {
    size_t count = 0;
    DBN_UPTO(i, vector.size) count += vector.at[i] == value;
    return count;
}

double dbn_sum(dbn_vector vector) {
    double sum = 0;
    DBN_UPTO(i, vector.size) sum += isnan(vector.at[i]) ? 0 : vector.at[i];
    return sum;
}

/* The second pass takes back the first one's rounding, so that a constant is its own mean. */
double dbn_mean(dbn_vector vector) {
    double count = dbn_count_present(vector), rough = dbn_sum(vector) / count, excess = 0;
    DBN_UPTO(i, vector.size) excess += isnan(vector.at[i]) ? 0 : vector.at[i] - rough;
    return rough + excess / count;
}

double dbn_std(dbn_vector vector) {
    double mean = dbn_mean(vector), squares = 0;
    DBN_UPTO(i, vector.size) squares += isnan(vector.at[i]) ? 0 : dbn_square(vector.at[i] - mean);
    return sqrt(squares / dbn_count_present(vector));
}

double dbn_least(dbn_vector vector) {
    double least = INFINITY;
    DBN_UPTO(i, vector.size) least = vector.at[i] < least ? vector.at[i] : least;
    return least;
}

double dbn_largest(dbn_vector vector) {
    double largest = -INFINITY;
    DBN_UPTO(i, vector.size) largest = vector.at[i] > largest ? vector.at[i] : largest;
    return largest;
}

size_t dbn_argmax(dbn_vector vector) {
    double largest = dbn_largest(vector);
    DBN_UPTO(i, vector.size)
        if (vector.at[i] == largest) return i;
    return 0;
}

/* Several sums at once, which the compiler can keep in vectors. */
double dbn_dot(dbn_vector one, dbn_vector other) {
    enum { SUMS = 8 };
    double sums[SUMS] = {0};
    size_t i = 0;
    for (; i + SUMS <= one.size; i += SUMS)
#pragma GCC unroll 8
        DBN_UPTO(k, SUMS) sums[k] += one.at[i + k] * other.at[i + k];
    for (; i < one.size; i++) sums[0] += one.at[i] * other.at[i];
    for (size_t k = 1; k < SUMS; k++) sums[0] += sums[k];
    return sums[0];
}

dbn_table dbn_products(dbn_call *call, dbn_table table) {
    enum { CACHED_ROWS = 256 };
    dbn_table products = dbn_table_new(call, table.cols, table.cols);
    for (size_t first = 0; first < table.rows; first += CACHED_ROWS) {
        size_t count = dbn_min(CACHED_ROWS, table.rows - first);
        DBN_UPTO(i, table.cols)
            DBN_UPTO(j, i + 1)
                DBN_CELL(products, j, i) +=
                    dbn_dot((dbn_vector){&DBN_CELL(table, first, i), count},
                            (dbn_vector){&DBN_CELL(table, first, j), count});
    }
    DBN_UPTO(i, table.cols)
        DBN_UPTO(j, i) DBN_CELL(products, i, j) = DBN_CELL(products, j, i);
    return products;
}

double dbn_correlation(dbn_vector one, dbn_vector other) {
    double mean = dbn_mean(one), other_mean = dbn_mean(other), sum = 0;
    DBN_UPTO(i, one.size) sum += (one.at[i] - mean) * (other.at[i] - other_mean);
    return sum / one.size / (dbn_std(one) * dbn_std(other));
}

double dbn_normalise(dbn_vector vector) {
    double mean = dbn_mean(vector);
    DBN_UPTO(i, vector.size) vector.at[i] = isnan(vector.at[i]) ? 0 : vector.at[i] - mean;
    double length = sqrt(dbn_dot(vector, vector));
    if (length > 0)
        DBN_UPTO(i, vector.size) vector.at[i] /= length;
    return length;
}

double dbn_softmax(dbn_vector vector) {
    double largest = dbn_largest(vector), total = 0;
    DBN_UPTO(i, vector.size) total += vector.at[i] = exp(vector.at[i] - largest);
    DBN_UPTO(i, vector.size) vector.at[i] /= total;
    return largest + log(total);
}

void dbn_invert_factor(dbn_table matrix) {
    DBN_UPTO(i, matrix.cols) {
        double *own = dbn_column(matrix, i).at;
        DBN_UPTO(j, i + 1) {
            dbn_vector earlier = dbn_column(matrix, j);
            double left = own[j] - dbn_dot((dbn_vector){own, j}, earlier);
            /* Rounding can take the pivot of an exact relation below zero. */
            own[j] = j < i ? left / earlier.at[j] : sqrt(fmax(left, 1e-14 * own[i]));
        }
    }
    DBN_UPTO(i, matrix.cols) {
        double *own = dbn_column(matrix, i).at;
        DBN_UPTO(k, i) {
            double factor = -own[k] / own[i];
            own[k] = 0;
            dbn_add_multiple((dbn_vector){own, k + 1}, factor, dbn_column(matrix, k));
        }
        own[i] = 1 / own[i];
    }
}

void dbn_solve(dbn_table matrix, dbn_vector vector) {
    dbn_invert_factor(matrix);
    for (size_t k = vector.size; k--;)
        vector.at[k] = dbn_dot(dbn_head(dbn_column(matrix, k), k + 1), vector);
    DBN_UPTO(k, vector.size) {
        double factor = vector.at[k];
        vector.at[k] = 0;
        dbn_add_multiple(dbn_head(vector, k + 1), factor, dbn_column(matrix, k));
    }
}
