/* Exponential tilting: the least change to a distribution that gives it another mean. */
#pragma once
#include "statistics/vectors.h"

/* Tilts each row of probabilities over some values to its mean, unless that is NaN, or as near as
 * the values allow. */
void dbn_tilt(dbn_call *call, dbn_table probabilities, dbn_vector values, dbn_vector means);
