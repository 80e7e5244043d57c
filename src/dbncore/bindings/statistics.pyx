"""Hands NumPy's buffers to the core's statistics of tables. Built once; holds no maths."""

from libc.stdint cimport int64_t

import numpy as np

include "buffers.pxi"

cdef extern from "statistics/statistics.h" nogil:
    ctypedef struct dbn_arena:
        pass
    ctypedef struct dbn_codes:
        const int64_t *cells
        size_t cols, rows, limit
    ctypedef struct dbn_conditionals:
        const double *mean
        const double *precision
        size_t size, rows
        double *cells
        const double *noise
        double *variances
        double *covariance
    void dbn_arena_free(dbn_arena *)
    int dbn_condition(dbn_arena *, dbn_conditionals)
    void dbn_tilt(double *, size_t, size_t, double *, const double *)
    int dbn_agreements(dbn_arena *, dbn_codes, dbn_codes, double, double *)
    int dbn_excess_dependence(dbn_arena *, dbn_codes, double *)
    int dbn_count_owners(dbn_arena *, dbn_codes, dbn_codes, int64_t *)
    int dbn_pool(dbn_arena *, dbn_codes, dbn_codes, size_t, int64_t *)


cdef class Call:
    """The memory of one call. It copies what it is given, so no other thread can change that."""

    cdef dbn_arena arena
    cdef list held

    def __cinit__(self):
        self.held = []

    def __dealloc__(self):
        dbn_arena_free(&self.arena)

    cdef double *reals(self, name, values, tuple shape) except NULL:
        self.held.append(np.array(values, FLOAT64, order="C"))
        return <double *>checked(name, self.held[-1], FLOAT64, shape)

    cdef dbn_codes codes(self, name, columns, cols, rows) except *:
        cells = np.array(columns, INT64, order="C", ndmin=2)
        shape = (length_of(cells) if cols is None else cols, rows)
        self.held.append(cells)
        counted(name, cells.min(initial=0))
        return dbn_codes(
            <int64_t *>checked(name, cells, INT64, shape), shape[0], rows,
            counted(name, cells.max(initial=0), 0, 0x7fffffff) + 1,
        )


cdef int check(int status) except -1:
    if status:
        raise MemoryError("Not enough memory: use fewer rows or columns.")
    return 0


def condition(mean, precision, rows, noise=None):
    """Return the rows with their NaN cells inferred, the variances, and the summed covariance."""
    cdef Call call = Call()
    filled, size = np.array(rows, FLOAT64, order="C"), len(mean)
    shape = (len(filled), size)
    variances, covariance = np.zeros(shape), np.zeros((size, size))
    cdef dbn_conditionals request = dbn_conditionals(
        call.reals("the mean", mean, (size,)), call.reals("the precision", precision, (size, size)),
        size, shape[0], <double *>checked("the rows", filled, FLOAT64, shape),
        NULL, <double *>address(variances), <double *>address(covariance),
    )
    if noise is not None:
        request.noise = call.reals("the noise", noise, shape)
    cdef int status
    with nogil:
        status = dbn_condition(&call.arena, request)
    check(status)
    return filled, variances, covariance


def tilt(probabilities, values, means):
    """Return each row of probabilities over some values, tilted to have its mean or left if NaN."""
    cdef Call call = Call()
    found, shape = np.array(probabilities, FLOAT64, order="C"), (len(means), len(values))
    dbn_tilt(
        <double *>checked("the probabilities", found, FLOAT64, shape), shape[0], shape[1],
        call.reals("the values", values, shape[1:]), call.reals("the means", means, shape[:1]),
    )
    return found


def agreements(groups, codes, double min_paired):
    """Return how often another row of a row's group has its code, for each pair of columns."""
    cdef Call call = Call()
    n_rows = np.shape(groups)[-1]
    cdef dbn_codes first = call.codes("the groups", groups, None, n_rows)
    cdef dbn_codes second = call.codes("the codes", codes, None, n_rows)
    found = np.empty((first.cols, second.cols))
    check(dbn_agreements(&call.arena, first, second, min_paired, <double *>address(found)))
    return found


def excess_dependence(codes):
    """Return how far pairs of columns depend on each other, beyond chance and in units of it."""
    cdef Call call = Call()
    cdef double found
    cdef dbn_codes columns = call.codes("the codes", codes, None, np.shape(codes)[-1])
    check(dbn_excess_dependence(&call.arena, columns, &found))
    return found


def count_owners(codes, owners):
    """Return, for each row, the fewest owners that its code has by any column of `owners`."""
    cdef Call call = Call()
    found = np.empty(len(codes), INT64)
    check(dbn_count_owners(
        &call.arena, call.codes("the codes", codes, 1, len(found)),
        call.codes("the owners", owners, None, len(found)), <int64_t *>address(found),
    ))
    return found


def pool(codes, owners, size_t threshold):
    """Merge neighbouring codes until each has so many owners, and number them from 0."""
    cdef Call call = Call()
    found = np.empty(len(codes), INT64)
    check(dbn_pool(
        &call.arena, call.codes("the codes", codes, 1, len(found)),
        call.codes("the owners", owners, None, len(found)), threshold, <int64_t *>address(found),
    ))
    return found
