/* The features of an imputer's linear model, which is a Gaussian. Bins cannot follow a linear
 * relation more finely than their width, nor beyond the training rows. */
#pragma once
#include "statistics/columns.h"
#include "statistics/sorting.h"

/* The columns of numbers, then the normal scores of the skewed ones, then indicators of levels. */
typedef struct {
    dbn_codes columns;   /* that each feature reads */
    dbn_table quantiles; /* a row for each skewed column, with its values at the normal scores */
    dbn_vector levels;   /* that the indicators stand for */
    dbn_vector means, stds;
} dbn_features;

static inline size_t dbn_first_indicator(dbn_features f) { return f.columns.size - f.levels.size; }
static inline size_t dbn_count_numbers(dbn_features f) {
    return dbn_first_indicator(f) - f.quantiles.rows;
}

/* The quantiles come from the values that may be kept. */
dbn_value dbn_choose_features(dbn_call *call, dbn_columns columns, dbn_table table, dbn_table kept);
dbn_features dbn_features_of(dbn_call *call, dbn_value state, size_t n_columns);

/* Standardised: one feature of some values of its column, and all those of some rows. */
dbn_vector dbn_read_feature(dbn_call *call, dbn_features features, size_t index, dbn_vector values);
dbn_table dbn_read_features(dbn_call *call, dbn_features features, dbn_table table);
