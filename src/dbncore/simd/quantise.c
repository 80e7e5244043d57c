#include "simd/quantise.h"

#define LEAST_LARGEST 1e-30f
#define GOLDEN 0x9E3779B9u

enum { FINE = 256 }; /* parts of a step that rounding tells apart */

/* Sizes compare as their bits do, and NaN is above them all. */
DBN_INLINE ivec larger_size(ivec size, vec x) {
    ivec other = (ivec)vec_abs(x);
    DBN_UNROLLED_FOR(int lane = 0; lane < LANES; lane++)
        size[lane] = other[lane] > size[lane] ? other[lane] : size[lane];
    return size;
}

dbn_grid dbn_grid_for(dbn_matrix values) {
    ivec sizes = (ivec)splat(LEAST_LARGEST), signs = {0}, between = {0};
    for (size_t r = 0; r < values.rows; r++) {
        const float *row = dbn_row(values, r);
        for (size_t c = 0; c < values.cols; c += LANES) {
            vec x = load_upto(row + c, values.cols - c);
            sizes = larger_size(sizes, x);
            signs |= (ivec)x;
            between |= (ivec)(x - x * x);
        }
    }
    int32_t size = 0, sign = 0, any_between = 0;
    for (int lane = 0; lane < LANES; lane++) {
        size = sizes[lane] > size ? sizes[lane] : size;
        sign |= signs[lane], any_between |= between[lane];
    }
    float largest;
    memcpy(&largest, &size, sizeof largest);
    if (!any_between) return (dbn_grid){1, 1, 0};
    return sign < 0 ? (dbn_grid){largest, 63, 64} : (dbn_grid){largest, 127, 0};
}

DBN_INLINE ivec rounded(vec fine, uvec offset) {
    return (ivec)((uvec) __builtin_convertvector(fine, ivec) + offset) >> 8;
}

/* The noise along a row is a Weyl sequence from a random start. Two rows of the four take its
 * complement, so that their errors do not add up. */
DBN_INLINE void quantise_rows(dbn_matrix from, const float *gains, float gain, int zero,
                              dbn_key key, int32_t *to, size_t rows) {
    uvec noise = (uvec)lane_numbers() * GOLDEN + (uint32_t)key;
    for (size_t c = 0; c < from.cols; c += LANES, noise += LANES * GOLDEN) {
        vec scale = gains ? load(gains + c) : splat(gain);
        uvec offset = (noise >> 24) + (uint32_t)(zero * FINE);
        ivec bytes[4];
        DBN_UNROLLED_FOR(size_t r = 0; r < 4; r++)
            bytes[r] = r < rows ? rounded(load(from.data + r * from.stride + c) * scale,
                                          r % 2 ? offset ^ (FINE - 1) : offset)
                                : (ivec){0};
        store_quads(to + c, pack_quads(bytes[0], bytes[1], bytes[2], bytes[3]));
    }
}

DBN_INLINE void quantise(dbn_matrix from, const float *gains, float gain, int zero, dbn_key key,
                         dbn_quads to) {
    for (size_t r = 0; r < from.rows; r += 4, to.data += to.stride) {
        dbn_matrix rows = dbn_rows(from, r, dbn_min(4, from.rows - r));
        if (rows.rows == 4) quantise_rows(rows, gains, gain, zero, dbn_subkey(key, r), to.data, 4);
        else quantise_rows(rows, gains, gain, zero, dbn_subkey(key, r), to.data, rows.rows);
    }
}

void dbn_quantise(dbn_matrix from, dbn_grid grid, dbn_key key, dbn_quads to) {
    quantise(from, NULL, (float)(FINE * grid.levels) / grid.largest, grid.zero, key, to);
}

void dbn_quantise_columns(dbn_matrix from, dbn_key key, dbn_quads to, float scale, float *steps) {
    for (size_t c = 0; c < from.cols; c += LANES) {
        ivec sizes = (ivec)splat(LEAST_LARGEST);
        for (size_t r = 0; r < from.rows; r++)
            sizes = larger_size(sizes, load(from.data + r * from.stride + c));
        store(steps + c, 127 * FINE / (vec)sizes);
    }
    quantise(from, steps, 0, 0, key, to);
    for (size_t c = 0; c < from.cols; c += LANES) store(steps + c, scale * FINE / load(steps + c));
}
