/* How far columns of codes depend on each other. */
#pragma once
#include "statistics/sorting.h"

enum { DBN_MIN_PAIRED_ROWS = 50, DBN_MAX_COMPARED_CELLS = 100000000 };

/* How often another row of a row's group has its code. That is NaN if few rows have another in
 * their group. */
double dbn_agreement(dbn_call *call, dbn_groups groups, dbn_codes codes);
