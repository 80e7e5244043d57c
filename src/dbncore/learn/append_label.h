/* The visible units of a top RBM that holds the label: the layer below, then the one-hot label. */
#pragma once
#include "learn/objective.h"

/* Writes the first `size` columns of `codes`, then the batch's targets, and returns those rows. */
dbn_matrix dbn_join_label(dbn_context *context, const dbn_batch *batch, dbn_matrix codes,
                          size_t size, dbn_matrix joined);
