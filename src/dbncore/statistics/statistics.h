/* Statistics of a table's columns, in float64. Matrices are unpadded rows. A failure to find memory
 * jumps to the arena's `failed`, which each function sets itself. */
#pragma once
#include <stdint.h>

#include "base/matrix.h"

/* Columns of whole numbers from 0 to below `limit`, each column in one piece. */
typedef struct {
    const int64_t *cells;
    size_t cols, rows, limit;
} dbn_codes;

static inline const int64_t *dbn_column(dbn_codes codes, size_t col) {
    return codes.cells + col * codes.rows;
}

/* A Gaussian, and rows with NaN in the cells to infer. */
typedef struct {
    const double *mean, *precision;
    size_t size, rows;
    double *cells;       /* each NaN becomes its conditional mean, or a draw */
    const double *noise; /* a standard normal for each cell, to draw by; or NULL */
    double *variances;   /* of each cell that was NaN */
    double *covariance;  /* of those cells, summed over the rows */
} dbn_conditionals;

dbn_status dbn_condition(dbn_arena *arena, dbn_conditionals request);

/* Tilts each row of probabilities over some values to its mean, unless that is NaN, or as near as
 * the values allow. It overwrites `values`. */
void dbn_tilt(double *probabilities, size_t rows, size_t size, double *values, const double *means);

/* For each pair of a column of `groups` and one of `codes`, writes how often another row of a row's
 * group has its code. That is NaN if under `min_paired` rows have another in their group. */
dbn_status dbn_agreements(dbn_arena *arena, dbn_codes groups, dbn_codes codes, double min_paired,
                          double *out);

/* Writes the excess of Pearson's chi-squared over its degrees of freedom, in units of those, for
 * all pairs of columns at once. */
dbn_status dbn_excess_dependence(dbn_arena *arena, dbn_codes codes, double *out);

/* `codes` has one column, and each column of `owners` says whose each row is. For each row, this
 * writes the fewest owners that its code has by any of them. */
dbn_status dbn_count_owners(dbn_arena *arena, dbn_codes codes, dbn_codes owners, int64_t *out);

/* Merges neighbouring codes until each has `threshold` owners, and writes each row's new code. */
dbn_status dbn_pool(dbn_arena *arena, dbn_codes codes, dbn_codes owners, size_t threshold,
                    int64_t *out);

/* The rows in the order of their codes. Those of code k run from starts[k] to starts[k + 1]. */
typedef struct {
    size_t *rows, *starts;
} dbn_sorted;

static inline dbn_sorted dbn_sorted_new(dbn_arena *arena, dbn_codes codes) {
    return (dbn_sorted){DBN_NEW(arena, size_t, codes.rows),
                        DBN_NEW(arena, size_t, codes.limit + 2)};
}

static inline void dbn_sort_by(const int64_t *column, dbn_codes codes, dbn_sorted sorted) {
    memset(sorted.starts, 0, (codes.limit + 2) * sizeof *sorted.starts);
    for (size_t r = 0; r < codes.rows; r++) sorted.starts[column[r] + 2]++;
    for (size_t k = 0; k < codes.limit; k++) sorted.starts[k + 2] += sorted.starts[k + 1];
    for (size_t r = 0; r < codes.rows; r++) sorted.rows[sorted.starts[column[r] + 1]++] = r;
}

#define DBN_EACH_SORTED(row, sorted, code) \
    for (const size_t *row = (sorted).rows + (sorted).starts[code]; \
         row < (sorted).rows + (sorted).starts[(code) + 1]; row++)
