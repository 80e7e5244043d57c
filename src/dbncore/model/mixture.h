/* A mixture of independent units: a layer whose hidden side is one categorical variable. It can be
 * sampled and scored exactly, so chains can jump to it and annealing can start from it. */
#pragma once
#include "model/propagate.h"

typedef struct {
    const dbn_layer *layer;
    dbn_matrix components;  /* a row of visible inputs for each */
    float *log_normalisers; /* of each component */
    float *log_shares;      /* which add up to 1 */
    dbn_matrix input;       /* of the hidden side, for a batch */
    dbn_matrix chances;     /* the log-chance of each component, for each row of a batch */
} dbn_mixture;

dbn_mixture dbn_mixture_new(dbn_arena *arena, const dbn_layer *layer, size_t rows);

/* Sets each row's chances, given the cells of `observed` that are not NaN. At first none is. */
void dbn_mixture_given(dbn_context *context, const dbn_mixture *mixture, dbn_matrix observed);

/* Draws a component by each row's chances, and the row from it. `observed` may be absent. */
void dbn_mixture_draw(dbn_context *context, const dbn_mixture *mixture, dbn_matrix observed,
                      dbn_matrix visible);

/* Returns a component drawn by these log-chances. Overwrites `room`, which may be the same. */
size_t dbn_pick(const dbn_mixture *mixture, const float *log_chances, dbn_key key, float *room);
