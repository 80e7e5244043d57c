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
static inline float dbn_gain_of(dbn_grid grid) { return (float)grid.levels / grid.largest; }

/* What a grid must hold. Extents of parts can be joined. */
typedef struct {
    int32_t largest; /* a size's bits, which compare as sizes do, with NaN above them all */
    bool has_negatives, has_more_than_bits;
    size_t n_used, n_large; /* in a sample: values that are not zero, and over half the largest */
} dbn_extent;

/* Values that prove to be only 0 and 1 are also written to `bits`, so need not be read again. */
dbn_extent dbn_extent_of(dbn_matrix values, dbn_quads bits);
dbn_extent dbn_join_extents(dbn_extent a, dbn_extent b);

/* The levels for values of which a quarter are large, and for those that a few outweigh. */
typedef struct {
    int even, uneven;
} dbn_levels;

/* For the left of a product: 0 and 1 for bits, and otherwise 0 to its levels; or 0 to 127 with a
 * zero in the middle if some values are negative. `largest` is NaN if any value is. */
dbn_grid dbn_grid_for(dbn_extent extent, dbn_levels levels);

void dbn_quantise(dbn_matrix from, dbn_grid grid, dbn_key key, dbn_quads to);

/* Gives each column signed bytes on a grid of its own, and writes its step. */
void dbn_quantise_columns(dbn_matrix from, int levels, dbn_key key, dbn_quads to, float *steps);

/* Writes the quads of a matrix's transpose. */
void dbn_transpose_quads(dbn_quads from, size_t rows, size_t cols, dbn_quads to);

/* Two periods of a Weyl sequence that is even over (-1/2, 1/2). A row reads it from a random start.
 */
enum { DBN_NOISE_PERIOD = 256 };
extern const float dbn_rounding_noise[2 * DBN_NOISE_PERIOD];

DBN_INLINE const float *noise_at(dbn_key start, size_t col) {
    return dbn_rounding_noise + (start + col) % DBN_NOISE_PERIOD;
}

/* Two rows of the four take the noise's opposite, so that their errors do not add up. */
DBN_INLINE ivec round_to_quads(const vec rows[4], vec gain, vec noise) {
    return pack_quads(nearest(rows[0], gain, noise), nearest(rows[1], gain, -noise),
                      nearest(rows[2], gain, noise), nearest(rows[3], gain, -noise));
}
