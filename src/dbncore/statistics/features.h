#pragma once
#include "statistics/sorting.h"

/* Moves each sorted value that occurs once half way to its neighbour, towards the median. So what a
 * network stores of a column is no one row's value. */
dbn_vector dbn_without_unique_values(dbn_call *call, dbn_vector sorted);
