/* A Gaussian over features that are about standardised. */
#pragma once
#include "statistics/random.h"
#include "statistics/vectors.h"

typedef struct {
    dbn_vector mean;
    dbn_table precision;
} dbn_gaussian;

dbn_gaussian dbn_as_gaussian(dbn_call *call, dbn_value value, size_t size);

/* Gives each NaN its mean given the rest of its row or, with a generator, a joint draw. Returns the
 * variance of each such cell. */
dbn_table dbn_condition(dbn_call *call, dbn_gaussian gaussian, dbn_table rows, dbn_generator *rng);
