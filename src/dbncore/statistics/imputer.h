/* An imputer's bins and its linear model, with some rows. */
#pragma once
#include "statistics/bins.h"
#include "statistics/gaussian.h"
#include "statistics/linear_features.h"

typedef struct {
    dbn_columns columns;
    dbn_quantiles *encoders; /* one for each column */
    dbn_features features;
    dbn_table table;
} dbn_imputer;

/* Reads the state and the rows from the first two arguments. */
dbn_imputer dbn_imputer_of(dbn_call *call, const dbn_value *arguments);

static inline dbn_gaussian dbn_linear_model(dbn_call *call, dbn_value state,
                                            dbn_features features) {
    return dbn_as_gaussian(call, dbn_field_of(call, state, "gaussian"), features.columns.size);
}
