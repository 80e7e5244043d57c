"""Hands NumPy's buffers to the C core. Built once for each SIMD path; holds no maths."""

from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from cpython.time cimport monotonic
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

cimport declarations as c

import numpy as np

cdef extern from "Python.h":
    int PyErr_CheckSignals()

# In the order of DBN_CELL_TYPES.
CELL_TYPES = tuple(map(np.dtype, ("u1", "i1", "u2", "i2", "i4", "i8", "f4", "f8")))

c.dbn_team_init()


def unit_traits():
    """Return each unit type's traits (units/unit.h), by its name."""
    cdef const c.dbn_unit *unit
    traits = {}
    while c.dbn_units[<size_t>len(traits)] != NULL:
        unit = c.dbn_units[<size_t>len(traits)]
        traits[unit.name.decode()] = (
            unit.low, unit.high, unit.discrete, unit.one_hot, unit.has_precision,
            not unit.lacks_energy, unit.input_limit != 0, unit.gain, unit.resting_input,
            unit.head_start,
        )
    return traits


UNIT_NUMBERS = {name: number for number, name in enumerate(unit_traits())}


def max_threads():
    return c.dbn_max_threads()


def thread_limit():
    return c.dbn_thread_limit()


def padded(size_t count):
    return c.dbn_padded(count)


def stride(size_t count):
    return c.dbn_stride(count)


def use_blas(size_t sgemm_address, size_t least_size):
    c.dbn_blas_use(<void *>sgemm_address, least_size)


def use_fused_dots(bint use):
    c.dbn_use_fused_dots(use)


def reclaim_above(double gain=c.DBN_USUAL_GAIN):
    c.dbn_reclaim_above(gain)


def zeros(size_t count):
    """Return float32 zeros that start on a cache line."""
    room = np.zeros(count + 15, np.float32)
    cdef size_t skip = -<size_t>address(room) % 64 // 4
    return room[skip:skip + count]


cdef char *address(array) except? NULL:
    cdef Py_buffer view
    if array is None:
        return NULL
    PyObject_GetBuffer(array, &view, PyBUF_STRIDES)
    PyBuffer_Release(&view)
    return <char *>view.buf


cdef char *checked(array, dtype, size_t count) except? NULL:
    if array is not None and not (
        array.dtype == dtype and array.flags.c_contiguous and array.size == count
    ):
        raise ValueError(f"The core needs {count} contiguous {np.dtype(dtype)} values.")
    return address(array)


cdef const void *known(const void *found, name) except NULL:
    if found == NULL:
        raise ValueError(f"The core has nothing called {name!r}.")
    return found


cdef const c.dbn_unit *find_unit(name) except NULL:
    return c.dbn_units[<size_t>UNIT_NUMBERS[name]]


cdef c.dbn_source as_source(table) except *:
    cdef c.dbn_source source = c.dbn_source(
        NULL, CELL_TYPES.index(table.dtype), table.shape[0], table.shape[1], 0, 0, NULL, NULL, False
    )
    if isinstance(table, np.ndarray):
        source.cells = address(table)
        source.row_step, source.col_step = table.strides
    else:
        source.cells = checked(table.data, table.dtype, len(table.data))
        source.row_starts = checked(table.indptr, table.indices.dtype, source.rows + 1)
        source.col_indices = checked(table.indices, table.indptr.dtype, len(table.data))
        source.wide_indices = table.indices.itemsize == 8
    return source


def summarise(table, order, size_t begin, size_t end, summary):
    cdef c.dbn_source source = as_source(table)
    scratch = zeros(2 * c.DBN_SUMMARY_ROWS * source.cols)
    cdef double *cells = <double *>address(scratch)
    cdef double *totals = <double *>checked(summary, np.float64, 8 * source.cols)
    cdef int64_t *rows = NULL if order is None else <int64_t *>checked(order, np.int64, len(order))
    with nogil:
        c.dbn_summarise_any(&source, rows, c.dbn_range(begin, end), cells, totals)


cdef double last_signal_check = 0


cdef int interrupted() noexcept nogil:
    global last_signal_check
    cdef double now = monotonic()
    if now < last_signal_check + 0.05:
        return 0
    with gil:
        last_signal_check = now
        return PyErr_CheckSignals() != 0


cdef int check(c.dbn_status status) except -1:
    if status == c.DBN_NO_MEMORY:
        raise MemoryError("Not enough memory: use smaller layers, batches or fewer workers.")
    if status == c.DBN_BAD_STATE:
        raise ValueError("The stored training state does not fit this model: call fit to restart.")
    return -1 if status == c.DBN_INTERRUPTED else 0  # the signal handler's exception is pending


cdef class Job:
    """Data and stages in the core's terms, with everything they point to kept alive."""

    cdef c.dbn_arena arena
    cdef c.dbn_job job
    cdef list held

    def __init__(self, data, stages, size_t batch_size):
        self.held = [data, stages]
        self.set_data(data)
        cdef c.dbn_stage *items = <c.dbn_stage *>self.room(len(stages) * sizeof(c.dbn_stage))
        for i, stage in enumerate(stages):
            self.set_stage(&items[i], stage)
        self.job.stages, self.job.n_stages, self.job.batch_size = items, len(stages), batch_size

    def __dealloc__(self):
        c.dbn_arena_free(&self.arena)

    cdef char *room(self, size_t size) except NULL:
        self.held.append(bytearray(size + 1))
        return address(self.held[-1])

    cdef set_data(self, data):
        cdef c.dbn_data *out = &self.job.data
        out.labelled = as_source(data.table)
        if data.unlabelled is not None:
            out.unlabelled = as_source(data.unlabelled)
        cdef size_t rows = out.labelled.rows, size = len(data.recipe.offset)
        runs = data.recipe.runs
        if runs is not None and runs[-1, 1] != size:
            raise ValueError(f"The core needs a kind for each of {size} units.")
        out.encoding = c.dbn_encoding_of(
            size,
            <int64_t *>checked(data.recipe.column, np.int64, size),
            <c.dbn_kind_run *>checked(runs, np.int64, np.size(runs)),
            <double *>checked(data.recipe.offset, np.float64, size),
            <double *>checked(data.recipe.scale, np.float64, size),
        )
        out.target_size = data.target_size
        out.labels = <int32_t *>checked(data.labels, np.int32, rows)
        out.targets = <float *>checked(data.targets, np.float32, rows * out.target_size)
        out.weights = <float *>checked(data.weights, np.float32, rows)

    cdef set_stage(self, c.dbn_stage *out, stage):
        name = stage.objective.name.encode()
        out.objective = c.dbn_find_objective(name)
        if out.objective == NULL:
            out.objective = <const c.dbn_objective *>known(c.dbn_find_measure(name), name)
        out.n_layers, out.learns = len(stage.layers), stage.learns
        out.layers = <c.dbn_layer *>self.room(out.n_layers * sizeof(c.dbn_layer))
        connections = stage.connections or ["dense"] * len(stage.layers)
        for i, layer in enumerate(stage.layers):
            self.set_layer(&out.layers[i], layer, connections[i])
        if stage.restraint is not None:
            out.layers[0].restraint = <c.dbn_restraint *>self.as_settings(
                c.dbn_restraint_schema, stage.restraint
            )
        out.settings = self.as_settings(out.objective.schema, stage.objective)
        out.norm_limits = <float *>checked(stage.norm_limits, np.float32, out.n_layers)

    cdef set_layer(self, c.dbn_layer *out, layer, connection):
        out.visible = self.as_side(layer.visible, layer.base)
        out.hidden = self.as_side(layer.hidden, layer.hidden_base)
        out.connection = <const c.dbn_connection *>known(
            c.dbn_find_connection(connection.encode()), connection
        )
        c.dbn_layer_bind(out, <float *>checked(layer.buffer, np.float32, c.dbn_layer_size(out)))
        if layer.mixture is not None:
            out.mixture = <c.dbn_layer *>self.room(sizeof(c.dbn_layer))
            self.set_layer(<c.dbn_layer *>out.mixture, layer.mixture, "dense")

    cdef c.dbn_side as_side(self, segments, base) except *:
        cdef c.dbn_side side
        cdef c.dbn_segment *items = <c.dbn_segment *>self.room(
            len(segments) * sizeof(c.dbn_segment)
        )
        side.segments, side.n_segments, side.size = items, len(segments), 0
        for i, (name, count) in enumerate(segments):
            items[i] = c.dbn_segment(find_unit(name), c.dbn_range(side.size, side.size + count))
            side.size += count
        side.base = <float *>checked(base, np.float32, side.size)
        return side

    cdef char *as_settings(self, c.dbn_schema schema, record) except NULL:
        cdef char *settings = self.room(schema.size)
        cdef const c.dbn_field *field = schema.fields
        given = dict(vars(record))
        while field.name != NULL:
            name = field.name.decode()
            if name not in given:
                raise TypeError(f"The core's {record.name} needs the setting {name!r}.")
            self.set_field(settings + field.offset, field.kind, name, given.pop(name))
            field += 1
        if given:
            raise TypeError(f"The core's {record.name} has no setting {min(given)!r}.")
        return settings

    cdef set_field(self, char *place, c.dbn_kind kind, name, value):
        if kind == c.DBN_FLAG and type(value) is bool:
            place[0] = value
        elif kind == c.DBN_COUNT and type(value) is int:
            (<size_t *>place)[0] = value
        elif kind == c.DBN_REAL and type(value) in (int, float):
            (<float *>place)[0] = value
        elif kind == c.DBN_FLOATS and np.ndim(value) == 1 and len(value):
            self.held.append(np.array(value, np.float32))
            (<c.dbn_floats *>place)[0] = c.dbn_floats(<float *>address(self.held[-1]), len(value))
        else:
            raise TypeError(f"The core cannot take {value!r} for the setting {name!r}.")

    def evaluate(self, size_t n_rows, rows, size_t threads, uint64_t key, output, scores):
        cdef size_t width = 0 if output is None else output.shape[1]
        cdef c.dbn_request request
        request.rows = <int64_t *>checked(rows, np.int64, n_rows)
        request.n_rows, request.threads, request.key = n_rows, threads, key
        request.output = c.dbn_matrix(
            <float *>checked(output, np.float32, n_rows * width), n_rows, width, width
        )
        request.scores = <double *>checked(scores, np.float64, n_rows)
        request.interrupted = interrupted
        cdef c.dbn_status status
        with nogil:
            status = c.dbn_evaluate(&self.arena, self.job, request)
            c.dbn_arena_free(&self.arena)
        check(status)


cdef float *keep(void *owner, const char *slot, size_t count) noexcept nogil:
    with gil:
        try:
            return <float *>address((<Trainer>owner).kept(slot.decode(), count))
        except (ValueError, MemoryError) as error:
            (<Trainer>owner).out_of_memory = isinstance(error, MemoryError)
            return NULL


cdef class Trainer(Job):
    """A job that learns. `memory` maps names to the state that outlives it."""

    cdef c.dbn_trainer *trainer
    cdef dict memory
    cdef bint out_of_memory
    cdef size_t replicas

    def __init__(self, data, stages, batch_size, optimizer, parallel, dict memory):
        super().__init__(data, stages, batch_size)
        self.memory, self.replicas = memory, parallel.replicas
        self.arena.keeper, self.arena.owner = keep, <void *>self
        self.job.optimizer = <const c.dbn_optimizer *>known(
            c.dbn_find_optimizer(optimizer.name.encode()), optimizer.name
        )
        self.job.optimizer_settings = self.as_settings(self.job.optimizer.schema, optimizer)
        cdef c.dbn_parallel team = c.dbn_parallel(
            <const c.dbn_driver *>known(c.dbn_find_driver(parallel.mode.encode()), parallel.mode),
            parallel.workers, parallel.period, parallel.scale, parallel.catch_up,
        )
        cdef c.dbn_status status = c.dbn_trainer_new(&self.arena, self.job, team, &self.trainer)
        check(c.DBN_NO_MEMORY if self.out_of_memory else status)

    cdef kept(self, slot, size_t count):
        stored = self.memory.get(slot)
        if stored is None or <size_t>checked(stored, np.float32, count) % 64:
            self.memory[slot] = zeros(count)
            if stored is not None:
                self.memory[slot][:] = stored
        self.held.append(self.memory[slot])
        return self.memory[slot]

    def run(self, epoch, size_t begin, size_t end, bint refresh):
        cdef size_t n_rows = len(epoch.order), n_batches = len(epoch.rates)
        cdef c.dbn_epoch plan = c.dbn_epoch(
            <int64_t *>checked(epoch.order, np.int64, n_rows), n_rows, n_batches,
            <float *>checked(epoch.rates, np.float32, n_batches),
            <float *>checked(epoch.norm_growths, np.float32, n_batches),
            epoch.weight_decay, epoch.key,
            <int64_t *>checked(epoch.first_counts, np.int64, self.replicas),
            <double *>checked(epoch.losses, np.float64, 2 * n_batches),
        )
        with nogil:
            c.dbn_trainer_run(self.trainer, plan, c.dbn_range(begin, end), refresh)

    def settle(self):
        c.dbn_trainer_settle(self.trainer)


def count_neighbours(
    const uint8_t[:, ::1] codes, size_t most_differences, size_t begin, size_t end, size_t threads
):
    """Count, for each of some rows, the rows that differ from it in at most so many columns."""
    cdef size_t rows = codes.shape[0], cols = codes.shape[1]
    end = min(end, rows)
    counts = np.zeros(end - begin, np.int64)
    cdef c.dbn_neighbours request = c.dbn_neighbours(
        &codes[0, 0], rows, cols, min(most_differences, cols), c.dbn_range(begin, end),
        <int64_t *>address(counts),
    )
    cdef Job owner = Job.__new__(Job)
    cdef c.dbn_status status
    with nogil:
        status = c.dbn_count_neighbours(&owner.arena, request, threads or 1)
    check(status)
    return counts


def inputs_for_means(name, const double[::1] means):
    cdef const c.dbn_unit *unit = find_unit(name)
    cdef double[::1] inputs = np.empty(len(means))
    cdef Py_ssize_t i
    for i in range(len(means)):
        inputs[i] = unit.input_for_mean(means[i])
    return np.asarray(inputs)


def apply_unit(name, const float[::1] inputs, const float[::1] log_precision, uint64_t key):
    """Return the means, samples, summed log-normaliser and slopes of one span of units."""
    cdef const c.dbn_unit *unit = find_unit(name)
    cdef float[:, ::1] out = np.ones((3, len(inputs)), np.float32)
    cdef c.dbn_span span = c.dbn_span(c.dbn_range(0, len(inputs)), &inputs[0], &log_precision[0])
    unit.activate(&span, key, &out[0, 0], &out[1, 0])
    unit.backward(&span, &out[0, 0], &out[2, 0])
    mean, sample, slope = np.asarray(out)
    return mean, sample, unit.log_normaliser(&span), slope


cdef c.dbn_matrix as_matrix(array) except *:
    return c.dbn_matrix(
        <float *>address(array), array.shape[0], array.shape[1], array.strides[0] // 4
    )


def multiply(
    left, right, out, *, bint transpose_left=False, bint transpose_right=False, bias=None,
    blend=None, bint blas=False, size_t repeats=1,
):
    """Run the core's product on padded float32 views. `blend` is (keep, scale)."""
    cdef c.dbn_product product = c.dbn_product(
        0, as_matrix(right), as_matrix(out), transpose_right, blend is not None,
        <float *>address(bias), 0, 0,
    )
    product.keep, product.scale = blend or (0, 1)
    cdef c.dbn_matrix operand = as_matrix(left)
    cdef Job owner = Job.__new__(Job)
    cdef c.dbn_status status
    with nogil:
        status = c.dbn_multiply_alone(&owner.arena, operand, transpose_left, blas, repeats, product)
    check(status)
