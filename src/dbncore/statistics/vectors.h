/* Arithmetic on columns of numbers. NaN is a missing value. */
#pragma once
#include "statistics/call.h"

/* Of zeros. */
static inline dbn_vector dbn_vector_new(dbn_call *call, size_t size) {
    return (dbn_vector){DBN_SCRATCH(call, double, size), size};
}

static inline dbn_table dbn_table_new(dbn_call *call, size_t rows, size_t cols) {
    return (dbn_table){dbn_alloc(&call->scratch, rows, cols * sizeof(double)), rows, cols};
}

/* An empty vector, to which so many values can be pushed. */
static inline dbn_vector dbn_room(dbn_call *call, size_t size) {
    return (dbn_vector){DBN_SCRATCH(call, double, size), 0};
}

static inline void dbn_push(dbn_vector *vector, double value) {
    vector->at[vector->size++] = value;
}

static inline dbn_vector dbn_head(dbn_vector vector, size_t size) {
    return (dbn_vector){vector.at, dbn_min(size, vector.size)};
}

static inline double dbn_square(double x) { return x * x; }
static inline double dbn_normal_below(double z) { return erfc(-z / sqrt(2)) / 2; }

/* A NaN passes through. */
static inline double dbn_clip(double x, double low, double high) {
    x = x < low ? low : x;
    return x > high ? high : x;
}

/* To so many decimals, or with -1 not at all. */
double dbn_round(double x, int decimals);

static inline void dbn_add_multiple(dbn_vector to, double factor, dbn_vector from) {
    DBN_UPTO(i, to.size) to.at[i] += factor * from.at[i];
}

void dbn_fill(dbn_vector vector, double value);
void dbn_assign(dbn_vector to, dbn_vector from);
dbn_vector dbn_vector_copy(dbn_call *call, dbn_vector vector);
dbn_table dbn_table_copy(dbn_call *call, dbn_table table);
/* Copies a row of a table into `row`, and returns that. */
dbn_vector dbn_read_row(dbn_table table, size_t index, dbn_vector row);
void dbn_write_row(dbn_table table, size_t index, dbn_vector row);

dbn_vector dbn_present(dbn_call *call, dbn_vector vector);
/* Between neighbours. */
dbn_vector dbn_differences(dbn_call *call, dbn_vector vector);
bool dbn_are_whole(dbn_vector vector);
size_t dbn_count_present(dbn_vector vector);
size_t dbn_count_equal(dbn_vector vector, double value);

/* These pass over missing values. */
double dbn_sum(dbn_vector vector);
double dbn_mean(dbn_vector vector);
double dbn_std(dbn_vector vector);
double dbn_least(dbn_vector vector);
double dbn_largest(dbn_vector vector);
size_t dbn_argmax(dbn_vector vector);

double dbn_dot(dbn_vector one, dbn_vector other);
/* The dot product of each pair of columns. */
dbn_table dbn_products(dbn_call *call, dbn_table table);
double dbn_correlation(dbn_vector one, dbn_vector other);
/* Subtracts the mean and divides by the length, which it returns. Missing values become 0. */
double dbn_normalise(dbn_vector vector);
/* Turns log-weights into weights that sum to 1, and returns the log of what they summed to. */
double dbn_softmax(dbn_vector vector);

/* Overwrites a symmetric matrix's upper triangle with the inverse of its Cholesky factor: R, where
 * R R' is the matrix's inverse. */
void dbn_invert_factor(dbn_table matrix);
/* Solves a symmetric, positive system in place. It overwrites the matrix. */
void dbn_solve(dbn_table matrix, dbn_vector vector);
