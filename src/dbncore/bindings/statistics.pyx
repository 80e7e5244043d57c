"""Hands plain values and arrays to the core's statistics. Built once; holds no maths."""

from cpython.buffer cimport PyBUF_READ, PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from cpython.memoryview cimport PyMemoryView_FromMemory
from cpython.pycapsule cimport PyCapsule_GetPointer

from numbers import Real

import numpy as np

cdef extern from "statistics/call.h" nogil:
    ctypedef enum dbn_status:
        DBN_OK, DBN_NO_MEMORY
    ctypedef enum dbn_value_kind:
        DBN_NOTHING, DBN_REALS, DBN_INTEGERS, DBN_FLAGS, DBN_TEXT, DBN_GENERATOR, DBN_LIST
        DBN_RECORD
    ctypedef struct dbn_value:
        dbn_value_kind kind
        const char *name
        size_t rank, rows, cols
        void *data
    ctypedef struct dbn_arena:
        pass
    ctypedef struct dbn_call:
        dbn_arena scratch, results
    ctypedef struct dbn_statistic:
        const char *name
        size_t n_arguments
    const dbn_statistic *const *dbn_statistics
    void dbn_arena_free(dbn_arena *)
    dbn_status dbn_run_statistic(dbn_call *, const dbn_statistic *, const dbn_value *, dbn_value *)

cdef dict DTYPES = {DBN_REALS: np.float64, DBN_INTEGERS: np.int64, DBN_FLAGS: np.bool_}
cdef tuple NUMBERS = (Real, np.bool_)
cdef object Generator = np.random.Generator


cdef class Call:
    """The memory of one call. It copies what it is given, so no other thread can change that."""

    cdef dbn_call call
    cdef list held

    def __cinit__(self):
        self.held = []

    def __dealloc__(self):
        dbn_arena_free(&self.call.scratch)
        dbn_arena_free(&self.call.results)

    cdef char *hold(self, buffer) except NULL:
        cdef Py_buffer view
        self.held.append(buffer)
        PyObject_GetBuffer(buffer, &view, PyBUF_STRIDES)
        PyBuffer_Release(&view)
        return <char *>view.buf

    cdef char *text(self, text) except NULL:
        return self.hold(str(text).encode(errors="replace") + b"\0")

    cdef dbn_value items(self, dbn_value_kind kind, list items, list names) except *:
        room = bytearray(len(items) * sizeof(dbn_value) + 1)
        cdef dbn_value *values = <dbn_value *>self.hold(room)
        for i, item in enumerate(items):
            values[i] = self.value(item)
            values[i].name = self.text(names[i]) if names else NULL
        return dbn_value(kind, NULL, 1, len(items), 1, values)

    cdef dbn_value value(self, given) except *:
        """Anything that the core has no kind for, such as None or an estimator, is nothing."""
        cdef dbn_value found = dbn_value(DBN_NOTHING, NULL, 0, 0, 0, NULL)
        if isinstance(given, tuple) and hasattr(given, "_asdict"):
            given = given._asdict()
        if isinstance(given, dict):
            return self.items(DBN_RECORD, list(given.values()), list(given))
        if isinstance(given, (list, tuple, range)):
            return self.items(DBN_LIST, list(given), [])
        if isinstance(given, str):
            found.kind, found.data = DBN_TEXT, self.text(given)
        elif isinstance(given, Generator):
            self.held.append(given.bit_generator)
            found.kind = DBN_GENERATOR
            found.data = PyCapsule_GetPointer(self.held[-1].capsule, "BitGenerator")
        elif is_numeric(given):
            cells = np.array(given, np.float64, order="F")
            found.rows, found.cols = (*cells.shape, 1, 1)[:2]
            found.kind, found.data = DBN_REALS, self.hold(cells)
        return found


cdef bint is_numeric(given):
    if isinstance(given, np.ndarray):
        return given.dtype.kind in "biuf" and given.ndim <= 2
    return isinstance(given, NUMBERS)


cdef result_of(dbn_value value):
    cdef dbn_value *items = <dbn_value *>value.data
    if value.kind == DBN_NOTHING:
        return None
    if value.kind == DBN_LIST:
        return [result_of(items[i]) for i in range(value.rows)]
    if value.kind == DBN_RECORD:
        names = [items[i].name.decode() for i in range(value.rows)]
        keys = [int(name) if name.isdecimal() else name for name in names]
        return {key: result_of(items[i]) for i, key in enumerate(keys)}
    cells = np.frombuffer(PyMemoryView_FromMemory(
        <char *>value.data, value.rows * value.cols * sizeof(double), PyBUF_READ
    ))
    shape = (value.rows, value.cols)[:value.rank]
    array = np.array(cells.reshape(shape, order="F"), DTYPES[value.kind], order="C")
    return array if value.rank else array.item()


cdef run(const dbn_statistic *statistic, tuple arguments):
    name = statistic.name.decode()
    if <size_t>len(arguments) != statistic.n_arguments:
        raise TypeError(f"The core's {name} takes {statistic.n_arguments} arguments.")
    cdef Call owner = Call()
    cdef dbn_value result, given = owner.items(DBN_LIST, list(arguments), [])
    cdef dbn_status status
    with nogil:
        status = dbn_run_statistic(&owner.call, statistic, <dbn_value *>given.data, &result)
    dbn_arena_free(&owner.call.scratch)
    owner.held.clear()
    if status == DBN_NO_MEMORY:
        raise MemoryError("Not enough memory: use fewer rows or columns.")
    if status != DBN_OK:
        raise ValueError(f"The core's {name} was given values that do not fit together.")
    return result_of(result)


cdef function_for(const dbn_statistic *statistic):
    return lambda *arguments: run(statistic, arguments)


cdef dict by_name():
    cdef const dbn_statistic *const *group = dbn_statistics
    cdef const dbn_statistic *statistic
    found = {}
    while group[0] != NULL:
        statistic = group[0]
        while statistic.name != NULL:
            found[statistic.name.decode()] = function_for(statistic)
            statistic += 1
        group += 1
    return found


globals().update(by_name())
