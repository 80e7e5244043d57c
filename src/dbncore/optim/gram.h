/* Small symmetric matrices, one in each vector lane, stored in full with `size` vectors a row. */
#pragma once
#include "simd/vec.h"

/* Solves (matrix + damping I) x = (0, ..., 0, 1)'. Destroys the matrix. */
void dbn_solve_for_last(vec *matrix, size_t size, vec damping, vec *x);

/* Leaves the eigenvalues, in no order, on the diagonal, and row i of `vectors` the i-th
 * eigenvector. The matrix should have a trace of about 1. */
void dbn_diagonalise(vec *matrix, size_t size, vec *vectors);

/* Moves the `count` largest eigenvalues and their vectors to the front. */
void dbn_keep_largest(vec *matrix, size_t size, vec *vectors, size_t count);
