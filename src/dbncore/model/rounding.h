/* An RBM's weights as 16-bit integers, laid out for adding a unit's row when it flips.
 *
 * Both directions share one grid, so a chain on them is an exact Gibbs sampler of the RBM with the
 * rounded weights. The grid is as fine as lets every possible input fit. Where that is too coarse,
 * or the units are not discrete, the weights are only transposed. */
#pragma once
#include "base/team.h"
#include "model/layer.h"
#include "simd/row_sums.h"

/* The weights from the units of one side. */
typedef struct {
    size_t size;
    size_t width;      /* of the other side's sums: whole cache lines */
    float *low, *high; /* each unit's two values */
    float *centres;    /* the other side's inputs at which its sums are zero */
    uint16_t *rest;    /* those sums when every unit is off */
    uint16_t *weights; /* by panel and then by unit: what it adds as it turns on */
} dbn_rounded_side;

/* Returns the panel that holds a column. After its units' rows it has one of zeros. */
static inline uint16_t *dbn_panel_at(const dbn_rounded_side *side, size_t col) {
    return side->weights + col / DBN_PANEL * (side->size + 1) * DBN_PANEL;
}

/* Views on one buffer, whose layout depends only on the numbers of units. */
typedef struct {
    float *step; /* the grid's; or 0, and then `transpose` is in the place of the two sides */
    dbn_rounded_side up, down;
    dbn_matrix transpose;
    size_t size; /* of the buffer, in floats */
} dbn_rounded;

/* With no buffer it gives the sizes alone. */
dbn_rounded dbn_rounded_in(const dbn_layer *layer, float *buffer);
size_t dbn_rounded_size(const dbn_layer *layer);

bool dbn_has_discrete_units(const dbn_layer *layer);

/* For discrete units. Leaves a step of 0 if the grid would be too coarse. Every thread of the team
 * calls it, and the caller supplies the barrier that follows. */
void dbn_round_weights(dbn_team team, const dbn_layer *layer, const dbn_rounded *rounded);

/* Fills a buffer of zeros, for any layer. */
void dbn_round_or_transpose(const dbn_layer *layer, float *buffer);
