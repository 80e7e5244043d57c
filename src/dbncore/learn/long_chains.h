/* Lets the chains of CD-k and PCD-k go by flips, in the batches in which that is quicker.
 *
 * The weights are fixed only between two updates, so each batch has to round them again. That pays
 * if the chains are long and few of their units flip, as they do late in training. */
#pragma once
#include "model/connection.h"

typedef struct dbn_long_chains dbn_long_chains;

/* Returns NULL if so many steps of so many chains could never pay. */
dbn_long_chains *dbn_long_chains_new(dbn_arena *arena, const dbn_layer *layer, size_t chains,
                                     size_t steps);

/* Returns the layer that this batch's chains should run on, or NULL for their usual one. It judges
 * by the hidden means of the batch's rows, not by a clock, so that a fit can be repeated. */
const dbn_layer *dbn_layer_by_flips(const dbn_long_chains *self, dbn_team team, dbn_matrix means);
