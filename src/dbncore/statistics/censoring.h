/* A column that heaps up at its least or its largest value is like a Gaussian that was cut off
 * there (Tobin 1958). Its conditional mean bends towards the heap, which no line does. */
#pragma once
#include "statistics/vectors.h"

/* Bends a linear model's conditional means of a column, if its training `values` have such a heap.
 * `variances` are that model's conditional ones. */
void dbn_bend_if_censored(dbn_call *call, dbn_vector values, dbn_vector means,
                          dbn_vector variances);
