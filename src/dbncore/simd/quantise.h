/* Rounds float32 matrices to bytes. Rounding is random, so that it is right on average, and exact
 * for whole multiples of a step. Every path draws the same noise. */
#pragma once
#include "base/rng.h"
#include "simd/bytes.h"

/* Row i holds rows 4 i to 4 i + 3 of a matrix: a quad for each column. */
typedef struct {
    int32_t *data;
    size_t stride;
} dbn_quads;

static inline dbn_quads dbn_quads_at(dbn_quads quads, size_t row, size_t col) {
    return (dbn_quads){quads.data + row / 4 * quads.stride + col, quads.stride};
}

/* A value x becomes the byte zero + x levels / largest. */
typedef struct {
    float largest;
    int levels, zero;
} dbn_grid;

static inline float dbn_step_of(dbn_grid grid) { return grid.largest / (float)grid.levels; }

/* For the left of a product: 0 and 1 for bits, and otherwise 0 to 127, with a zero in the middle
 * if some values are negative. `largest` is NaN if any value is. */
dbn_grid dbn_grid_for(dbn_matrix values);

void dbn_quantise(dbn_matrix from, dbn_grid grid, dbn_key key, dbn_quads to);

/* Gives each column signed bytes on a grid of its own, and writes its step times `scale`. */
void dbn_quantise_columns(dbn_matrix from, dbn_key key, dbn_quads to, float scale, float *steps);
