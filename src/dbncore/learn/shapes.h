/* The likelihood's gradient in the log-precisions, which shape Gaussian and kinked units. */
#pragma once
#include "learn/objective.h"

/* Each row of `values` counts by its signed weight. For Gaussian hidden units means will do, since
 * the variance that y^2 would add is the same in both phases; kinked ones need mean sizes. */
void dbn_shape_gradients(dbn_context *context, const dbn_side *side, dbn_matrix values,
                         const float *signed_weights, float *gradient);

/* Writes the mean size of each kinked unit, and copies the means of the rest. */
void dbn_shape_values(dbn_context *context, const dbn_side *side, dbn_matrix inputs,
                      dbn_matrix means, dbn_matrix values);
