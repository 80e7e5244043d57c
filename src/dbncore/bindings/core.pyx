"""Hands NumPy's buffers to the C core. Built once for each SIMD path; holds no maths.

Each buffer's type, layout and length are checked here. train/validation.h checks that they fit
together, and that every index stays within its array.
"""

from cpython.time cimport monotonic
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcmp, memset

cimport declarations as c

from types import SimpleNamespace

import numpy as np

include "buffers.pxi"

cdef extern from "Python.h":
    int PyErr_CheckSignals()
    int raise_if_interrupted "PyErr_CheckSignals" () except -1

cdef extern from *:
    "static _Thread_local double last_signal_check;"
    double last_signal_check

# In the order of DBN_CELL_TYPES.
CELL_TYPES = tuple(map(np.dtype, ("u1", "i1", "u2", "i2", "i4", "i8", "f4", "f8")))
MIN_WIDE_COLUMNS = c.DBN_MIN_WIDE_COLUMNS

cdef enum:
    LARGE_PAGE = 1 << 21  # bytes
    CELLS_BETWEEN_SIGNALS = 1 << 26  # so that Ctrl-C is heard on a table of any size
    MAX_UNITS = 0x7fffffff  # the sparse connection numbers them in 32 bits

c.dbn_team_init()


def unit_traits():
    """Return each unit type's traits (units/unit.h), by its name."""
    cdef const c.dbn_unit_type *unit
    traits = {}
    while c.dbn_unit_types[<size_t>len(traits)] != NULL:
        unit = c.dbn_unit_types[<size_t>len(traits)]
        traits[unit.name.decode()] = (
            unit.low, unit.high, unit.discrete, unit.one_hot,
            unit.parameter.name.decode() if unit.parameter else None,
            unit.parameter != NULL and unit.parameter.fixes_scale,
            not unit.lacks_energy, unit.input_limit != 0, unit.gain, unit.resting_input,
            unit.bias_shift,
        )
    return traits


UNIT_NUMBERS = {name: number for number, name in enumerate(unit_traits())}


def max_threads():
    return c.dbn_max_threads()


def thread_limit():
    return c.dbn_thread_limit()


def stride(size_t count):
    return c.dbn_stride(count)


def use_blas(size_t sgemm_address, size_t min_size):
    c.dbn_blas_use(<void *>sgemm_address, min_size)


def use_fused_dots(bint use):
    c.dbn_use_fused_dots(use)


def reclaim_above(double gain=c.DBN_USUAL_GAIN):
    c.dbn_reclaim_above(gain)


def trade_above(double ratio=c.DBN_USUAL_SPEED_RATIO):
    c.dbn_trade_above(ratio)


def zeros(size_t count, size_t alignment=64):
    """Return float32 zeros that start at a multiple of so many bytes: a cache line."""
    room = np.zeros(count + alignment // 4, np.float32)
    cdef size_t skip = -<size_t>address(room) % alignment // 4
    return room[skip:skip + count]


cdef zeros_in_large_pages(size_t count):
    """Rows read at random crowd parts of the cache, unless they are contiguous in real memory."""
    if 8 * count < <size_t>LARGE_PAGE:
        return zeros(count)
    # NumPy asks the system for large pages from 4 MB up.
    return zeros(count + <size_t>LARGE_PAGE // 4, LARGE_PAGE)[:count]


def padded(values):
    """Return a float32 copy of a matrix, whose rows are padded as the kernels need."""
    n_rows, n_cols = values.shape
    step = c.dbn_stride(n_cols)
    rows = zeros(n_rows * step).reshape(n_rows, step)[:, :n_cols]
    rows[:] = values
    return rows


cdef refuse(c.dbn_check *found):
    place = found.place.decode() or "this job"
    raise ValueError(f"The core cannot run {place}: {found.problem.decode()}.")


cdef check_rows(const c.dbn_data *data, const int64_t *order, size_t begin, size_t end):
    cdef c.dbn_check found
    if not c.dbn_check_rows(&found, data, order, c.dbn_range(begin, end)):
        refuse(&found)


cdef const void *known(const void *found, name) except NULL:
    if found == NULL:
        raise ValueError(f"The core has nothing called {name!r}.")
    return found


cdef const c.dbn_unit_type *find_unit(name) except NULL:
    if name not in UNIT_NUMBERS:
        known(NULL, name)
    return c.dbn_unit_types[<size_t>UNIT_NUMBERS[name]]


cdef c.dbn_source as_source(table, list held) except *:
    is_dense = isinstance(table, ndarray)
    if not (is_dense or getattr(table, "format", None) == "csr") or not (
        len(table.shape) == 2 and table.dtype in CELL_TYPES
    ):
        raise ValueError(
            f"The core needs a table as a 2-D array or CSR of numbers; got {describe(table)}."
        )
    cdef c.dbn_source source
    memset(&source, 0, sizeof(source))
    source.cell_type = CELL_TYPES.index(table.dtype)
    source.rows, source.cols = table.shape
    if is_dense:
        held.append(table)
        source.cells = address(table)
        source.row_step, source.col_step = table.strides
        return source
    cells, starts, indices = table.data, table.indptr, table.indices
    held += cells, starts, indices
    source.n_stored, source.wide_indices = length_of(cells), indices.dtype == INT64
    dtype = INT64 if source.wide_indices else INT32
    source.cells = checked("the CSR data", cells, table.dtype, (source.n_stored,))
    source.row_starts = checked("indptr", starts, dtype, (source.rows + 1,))
    source.col_indices = checked("indices", indices, dtype, (source.n_stored,))
    return source


cdef unscaled(size_t count):
    return SimpleNamespace(offset=np.zeros(count), scale=np.ones(count), column=None, kind=None)


def summarise(table, order):
    """Return the totals that model/source.h lists, for the rows in `order` or else for all."""
    cdef c.dbn_data data
    memset(&data, 0, sizeof(data))
    held = []
    data.labelled = as_source(table, held)
    cdef size_t cols = data.labelled.cols
    cdef size_t count = data.labelled.rows if order is None else length_of(order)
    cdef int64_t *rows = <int64_t *>checked("the rows", order, INT64, (count,), OPTIONAL)
    check_rows(&data, rows, 0, count)
    summary = zeros(16 * cols).view(FLOAT64).reshape(8, cols)
    summary[0], summary[1] = np.inf, -np.inf
    scratch = zeros(2 * c.DBN_SUMMARY_ROWS * cols)
    cdef double *totals = <double *>address(summary)
    cdef double *cells = <double *>address(scratch)
    cdef size_t step = CELLS_BETWEEN_SIGNALS // (cols or 1) + 1
    cdef c.dbn_range span = c.dbn_range(0, 0)
    while span.end < count:
        span = c.dbn_range(span.end, min(span.end + step, count))
        memset(cells, 0, c.DBN_SUMMARY_ROWS * cols * sizeof(double))
        with nogil:
            c.dbn_summarise_any(&data.labelled, rows, span, cells, totals)
        raise_if_interrupted()
    return summary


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
    return -1 if status == c.DBN_INTERRUPTED else 0  # the signal handler's exception is pending


cdef class Job:
    """Data and stages in the core's terms, with everything they point to kept alive."""

    cdef c.dbn_arena arena
    cdef c.dbn_job job
    cdef list held
    cdef readonly size_t width  # of the last stage's output
    cdef size_t n_choices
    cdef object table
    cdef bint is_ready

    def __init__(self, data, stages, batch_size):
        self.assemble(data, stages, batch_size, None)
        self.is_ready = True

    def __cinit__(self):
        self.held = []

    def __dealloc__(self):
        c.dbn_arena_free(&self.arena)

    cdef char *room(self, size_t size) except NULL:
        self.held.append(bytearray(size + 1))
        return address(self.held[-1])

    cdef char *hold(self, name, array, dtype, tuple shape, int how=0) except? NULL:
        # The array itself, since its owner may be given another.
        self.held.append(array)
        return checked(name, array, dtype, shape, how)

    cdef assemble(self, data, stages, batch_size, optimizer):
        if self.held:
            raise ValueError("The core cannot set up a job twice.")
        self.held.append(data)
        stages = list(stages)
        self.set_data(data)
        cdef c.dbn_stage *items = <c.dbn_stage *>self.room(len(stages) * sizeof(c.dbn_stage))
        for i, stage in enumerate(stages):
            self.set_stage(&items[i], stage, optimizer is not None)
        self.job.stages, self.job.n_stages = items, len(stages)
        self.job.batch_size = counted("a batch size", batch_size, 1)
        if optimizer is not None:
            self.job.optimizer = <const c.dbn_optimizer *>known(
                c.dbn_find_optimizer(optimizer.name.encode()), optimizer.name
            )
            self.job.optimizer_settings = self.as_settings(self.job.optimizer.schema, optimizer)
        cdef c.dbn_check found
        if not c.dbn_check_job(&found, &self.job):
            refuse(&found)
        # In training it changes what momentum and decay do, so a stage has to allow it.
        if found.suits_sparse and (optimizer is None or stages[0].allows_sparse):
            items[0].layers[0].connection = c.dbn_find_connection("sparse")
        self.width, self.n_choices, self.table = found.width, found.n_choices, data.table

    cdef set_data(self, data):
        cdef c.dbn_data *out = &self.job.data
        out.labelled = as_source(data.table, self.held)
        if data.unlabelled is not None:
            out.unlabelled = as_source(data.unlabelled, self.held)
        encoding, rows = data.encoding or unscaled(out.labelled.cols), (out.labelled.rows,)
        size = length_of(encoding.offset)
        cdef char *offset = self.hold("the encoding's offset", encoding.offset, FLOAT64, (size,))
        cdef char *scale = self.hold("the encoding's scale", encoding.scale, FLOAT64, (size,))
        cdef char *column = self.hold(
            "the encoding's column", encoding.column, INT64, (size,), OPTIONAL
        )
        cdef char *kinds = self.hold("the encoding's kind", encoding.kind, INT64, (size,), OPTIONAL)
        cdef char *runs = self.room(size * sizeof(c.dbn_kind_run)) if kinds != NULL else NULL
        out.encoding = c.dbn_encoding_of(
            size, <int64_t *>column, <int64_t *>kinds, <c.dbn_kind_run *>runs, <double *>offset,
            <double *>scale,
        )
        out.target_size = counted("a target size", data.target_size, 0, MAX_UNITS)
        out.labels = <int32_t *>self.hold("the labels", data.labels, INT32, rows, OPTIONAL)
        out.targets = <float *>self.hold(
            "the targets", data.targets, FLOAT32, (*rows, out.target_size), OPTIONAL
        )
        out.weights = <float *>self.hold("the weights", data.weights, FLOAT32, rows, OPTIONAL)

    cdef set_stage(self, c.dbn_stage *out, stage, bint trains):
        name, layers = stage.objective.name, list(stage.layers)
        out.objective = c.dbn_find_objective(name.encode())
        if out.objective == NULL:
            out.objective = <const c.dbn_objective *>known(c.dbn_find_measure(name.encode()), name)
            if trains:  # a measure cannot share a batch among threads
                raise ValueError(f"The core cannot run the measure {name!r} while it trains.")
        connections = stage.connections or ["dense"] * len(layers)
        if not 0 < len(layers) == len(connections):
            raise ValueError(
                f"The core's {name} needs layers, and a connection for each; "
                f"got {len(layers)} and {len(connections)}."
            )
        out.n_layers, out.learns = len(layers), stage.learns
        out.layers = <c.dbn_layer *>self.room(out.n_layers * sizeof(c.dbn_layer))
        for i, layer in enumerate(layers):
            self.set_layer(&out.layers[i], layer, connections[i], WRITTEN if out.learns else 0)
            if layer.mixture is not None:
                out.layers[i].mixture = <c.dbn_layer *>self.room(sizeof(c.dbn_layer))
                self.set_layer(<c.dbn_layer *>out.layers[i].mixture, layer.mixture, "dense", 0)
        if stage.regularizer is not None:
            out.layers[0].regularizer = <c.dbn_regularizer *>self.as_settings(
                c.dbn_regularizer_schema, stage.regularizer
            )
        out.settings = self.as_settings(out.objective.schema, stage.objective)
        out.norm_limits = <float *>self.hold(
            "the norm limits", stage.norm_limits, FLOAT32, (out.n_layers,), OPTIONAL
        )

    cdef set_layer(self, c.dbn_layer *out, layer, connection, int how):
        out.visible, out.hidden = self.as_units(layer.visible), self.as_units(layer.hidden)
        out.visible.base = <float *>self.hold(
            "the visible base", layer.base, FLOAT32, (out.visible.size,)
        )
        out.hidden.base = <float *>self.hold(
            "the hidden base", layer.hidden_base, FLOAT32, (out.hidden.size,)
        )
        out.connection = <const c.dbn_connection *>known(
            c.dbn_find_connection(connection.encode()), connection
        )
        shape = (c.dbn_layer_size(out),)
        c.dbn_layer_bind(
            out, <float *>self.hold("a layer's buffer", layer.buffer, FLOAT32, shape, how)
        )
        if out.connection.prepare != NULL:
            self.prepare(out, layer.prepared)

    cdef prepare(self, c.dbn_layer *out, dict cache):
        """Use the layer's prepared weights, or make new ones if it has been edited since."""
        cdef size_t size = out.connection.prepared_size(out)
        cdef size_t n_bytes = 4 * out.weights.rows * out.weights.stride
        cdef bytes weights
        weights, prepared = cache.get(__name__, (b"", None))  # each path has a layout of its own
        if <size_t>len(weights) != n_bytes or memcmp(<char *>weights, out.weights.data, n_bytes):
            weights, prepared = (<char *>out.weights.data)[:n_bytes], zeros_in_large_pages(size)
            out.connection.prepare(out, <float *>address(prepared))
            cache[__name__] = weights, prepared
        out.prepared = <float *>self.hold("the prepared weights", prepared, FLOAT32, (size,))
        counted("the alignment of the prepared weights", <size_t>out.prepared % 64, 0, 0)

    cdef c.dbn_unit_layer as_units(self, segments) except *:
        cdef c.dbn_unit_layer units
        memset(&units, 0, sizeof(units))
        cdef size_t end
        cdef c.dbn_segment *items = <c.dbn_segment *>self.room(
            len(segments) * sizeof(c.dbn_segment)
        )
        units.segments, units.n_segments = items, len(segments)
        for i, (name, count) in enumerate(segments):
            end = units.size + counted("a number of units", count, 0, MAX_UNITS)
            items[i] = c.dbn_segment(find_unit(name), c.dbn_range(units.size, end))
            units.size = end
        counted("a number of units", units.size, 1, MAX_UNITS)
        return units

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
            (<size_t *>place)[0] = counted(name, value)
        elif kind == c.DBN_REAL and type(value) in (int, float):
            (<float *>place)[0] = value
        elif kind == c.DBN_FLOATS and np.ndim(value) == 1 and len(value):
            self.held.append(np.array(value, np.float32))
            (<c.dbn_floats *>place)[0] = c.dbn_floats(<float *>address(self.held[-1]), len(value))
        elif kind == c.DBN_MATRIX and np.ndim(value) == 2:
            self.held.append(padded(value))
            (<c.dbn_matrix *>place)[0] = as_matrix(name, self.held[-1])
        elif not (kind == c.DBN_MATRIX and value is None):
            raise TypeError(f"The core cannot take {value!r} for the setting {name!r}.")

    cdef check_choices(self):
        cdef const c.dbn_data *data = &self.job.data
        is_plain = isinstance(self.table, ndarray) and data.encoding.is_identity
        first = self.table[:, :1].astype(FLOAT32) if is_plain else np.empty(0)
        are_valid = first.size and 0 <= first.min() <= first.max() < self.n_choices
        if data.unlabelled.rows or not are_valid:
            raise ValueError(f"The core needs each row to name one of {self.n_choices} components.")

    def evaluate(self, n_rows, rows, threads, uint64_t key, output, scores):
        if not self.is_ready or self.job.optimizer != NULL:
            raise ValueError("The core can only evaluate a job that is set up and does not train.")
        cdef c.dbn_request request
        cdef size_t width = length_of(output, 1)
        request.n_rows, request.key = counted("a number of rows", n_rows), key
        request.threads = counted("a number of threads", threads, 1)
        request.rows = <int64_t *>checked("the rows", rows, INT64, (n_rows,), OPTIONAL)
        request.output = c.dbn_matrix(
            <float *>checked("the output", output, FLOAT32, (n_rows, width), OPTIONAL | WRITTEN),
            request.n_rows, width, width,
        )
        request.scores = <double *>checked(
            "the scores", scores, FLOAT64, (n_rows,), OPTIONAL | WRITTEN
        )
        request.interrupted = interrupted
        if width > self.width:
            raise ValueError(f"The core cannot fill an output of width {width} from {self.width}.")
        check_rows(&self.job.data, request.rows, 0, request.n_rows)
        if self.n_choices:
            self.check_choices()
        cdef c.dbn_arena arena  # the call's own, so that threads may share the job
        memset(&arena, 0, sizeof(arena))
        cdef c.dbn_status status
        with nogil:
            status = c.dbn_evaluate(&arena, self.job, request)
            c.dbn_arena_free(&arena)
        check(status)


cdef float *keep(void *owner, const char *slot, size_t count) noexcept nogil:
    with gil:
        try:
            return <float *>address((<Trainer>owner).kept(slot.decode(), count))
        except (ValueError, MemoryError) as error:
            (<Trainer>owner).cause = error
            return NULL


cdef class Trainer(Job):
    """A job that learns. `memory` maps names to the state that outlives it."""

    cdef c.dbn_trainer *trainer
    cdef dict memory
    cdef object cause  # of a failure to keep memory
    cdef size_t replicas

    def __init__(self, data, stages, batch_size, optimizer, parallel, dict memory not None):
        if optimizer is None:
            raise ValueError("The core cannot train without an optimiser.")
        self.assemble(data, stages, batch_size, optimizer)
        cdef const c.dbn_data *rows = &self.job.data
        check_rows(rows, NULL, 0, rows.labelled.rows + rows.unlabelled.rows)
        cdef c.dbn_parallel team = c.dbn_parallel(
            <const c.dbn_driver *>known(c.dbn_find_driver(parallel.mode.encode()), parallel.mode),
            counted("a number of workers", parallel.workers, 1, MAX_UNITS),
            min(counted("a period", parallel.period, 1), <size_t>MAX_UNITS),
            parallel.scale, parallel.catch_up,
        )
        self.memory, self.replicas = memory, team.workers if team.driver.replicated else 1
        self.arena.keeper, self.arena.owner = keep, <void *>self
        cdef c.dbn_status status = c.dbn_trainer_new(&self.arena, self.job, team, &self.trainer)
        if status == c.DBN_BAD_STATE and not isinstance(self.cause, MemoryError):
            raise ValueError(
                "The stored training state does not fit this model: call fit to restart. "
                f"{self.cause}"
            )
        check(c.DBN_NO_MEMORY if self.cause else status)
        self.is_ready = True

    cdef kept(self, slot, size_t count):
        stored = self.memory.get(slot)
        if stored is None or (
            <size_t>checked(slot, stored, FLOAT32, (count,)) % 64 or not stored.flags.writeable
        ):
            self.memory[slot] = zeros(count)
            if stored is not None:
                self.memory[slot][:] = stored
        self.held.append(self.memory[slot])
        return self.memory[slot]

    cdef require_idle(self):
        if not self.is_ready:
            raise ValueError("The core's trainer is not set up, or is busy on another thread.")

    def run(self, epoch, begin, end, bint refresh):
        order, rates, growths = epoch.order, epoch.rates, epoch.norm_growths
        counts, losses = epoch.first_counts, epoch.losses
        n_rows, n_batches = length_of(order), length_of(rates)
        cdef c.dbn_epoch plan = c.dbn_epoch(
            <int64_t *>checked("the order", order, INT64, (n_rows,)), n_rows, n_batches,
            <float *>checked("the rates", rates, FLOAT32, (n_batches,)),
            <float *>checked("the norm growths", growths, FLOAT32, (n_batches,)),
            epoch.weight_decay, epoch.key,
            <int64_t *>checked("the first counts", counts, INT64, (self.replicas,)),
            <double *>checked("the losses", losses, FLOAT64, (n_batches, 2), WRITTEN),
        )
        cdef c.dbn_range batches = c.dbn_range(
            counted("a first batch", begin), counted("a last batch", end)
        )
        self.require_idle()
        cdef c.dbn_check found
        if not c.dbn_check_epoch(&found, &self.job, &plan, batches):
            refuse(&found)
        self.is_ready = False
        with nogil:
            c.dbn_trainer_run(self.trainer, plan, batches, refresh)
        self.is_ready = True

    def settle(self):
        self.require_idle()
        c.dbn_trainer_settle(self.trainer)


def count_neighbours(codes, size_t max_differences, size_t begin, size_t end, size_t threads):
    """Count, for each of some rows, the rows that differ from it in at most so many columns."""
    cdef size_t rows = length_of(codes), cols = length_of(codes, 1)
    cdef char *cells = checked("the codes", codes, CELL_TYPES[0], (rows, cols))
    counted("a number of codes", rows * cols, 1)
    end = min(end, rows)
    counts = np.zeros(end - counted("a first row", begin, 0, end), np.int64)
    cdef c.dbn_neighbours request = c.dbn_neighbours(
        <uint8_t *>cells, rows, cols, min(max_differences, cols), c.dbn_range(begin, end),
        <int64_t *>address(counts),
    )
    cdef Job owner = Job.__new__(Job)
    cdef c.dbn_status status
    with nogil:
        status = c.dbn_count_neighbours(&owner.arena, request, threads or 1)
    check(status)
    return counts


cdef int add_array(void *table, c.dbn_array array) except -1:
    name = array.prefix.decode() + array.name.decode()
    if array.rows:
        (<dict>table)[name] = 4 * array.offset, (array.rows, array.cols), (4 * array.stride, 4)
    else:
        (<dict>table)[name] = 4 * array.offset, (array.cols,), (4,)
    return 0


def layer_table(visible, hidden):
    """Return a layer's number of floats, and each array's offset, shape and strides in bytes."""
    cdef Job owner = Job.__new__(Job)
    cdef c.dbn_layer layer
    layer.visible, layer.hidden = owner.as_units(visible), owner.as_units(hidden)
    table = {}
    c.dbn_visit_arrays(&layer, add_array, <void *>table)
    return c.dbn_layer_size(&layer), table


def temper_parameters(layer, double beta):
    """Change the parameters that a layer's unit types declare, to those at `beta`."""
    cdef Job owner = Job.__new__(Job)
    cdef c.dbn_layer bound
    owner.set_layer(&bound, layer, "dense", WRITTEN)
    cdef const char *problem = c.dbn_temper_parameters(&bound.visible, beta)
    if problem == NULL:
        problem = c.dbn_temper_parameters(&bound.hidden, beta)
    if problem != NULL:
        raise ValueError(problem.decode())


def inputs_for_means(segments, means, double n_rows):
    """Return float32 inputs at which independent units have about these means: (..., n_units)."""
    cdef Job owner = Job.__new__(Job)
    cdef c.dbn_unit_layer units = owner.as_units(segments)
    means = np.ascontiguousarray(means, FLOAT64)
    shape = (*means.shape[:-1], units.size)
    cdef double *source = <double *>checked("the means", means, FLOAT64, shape)
    inputs = np.empty(shape, FLOAT32)
    cdef float *target = <float *>address(inputs)
    cdef size_t row
    for row in range(<size_t>inputs.size // units.size):
        c.dbn_inputs_for_means(&units, n_rows, source + row * units.size, target + row * units.size)
    return inputs


def apply_unit(name, inputs, parameters, uint64_t key):
    """Return the means, samples, summed log-normaliser and slopes of one span of units."""
    cdef const c.dbn_unit_type *unit = find_unit(name)
    cdef size_t count = counted("a number of inputs", length_of(inputs), 1)
    cdef c.dbn_span span = c.dbn_span(
        c.dbn_range(0, count),
        <float *>checked("the inputs", inputs, FLOAT32, (count,)),
        <float *>checked("the parameters", parameters, FLOAT32, (count,)),
    )
    results = np.ones((3, count), FLOAT32)
    cdef float *out = <float *>address(results)
    unit.activate(&span, key, out, out + count)
    unit.backward(&span, out, out + 2 * count)
    mean, sample, slope = results
    return mean, sample, unit.log_normaliser(&span), slope


cdef c.dbn_matrix as_matrix(name, array) except *:
    """The kernels take whole vectors, so each row's padding must lie within the array's owner."""
    cdef size_t rows = length_of(array), cols = length_of(array, 1), step, reach
    if rows and cols and array.ndim == 2 and array.dtype == FLOAT32 and array.flags.aligned:
        owner = array.base if isinstance(array.base, ndarray) else array
        row_step, col_step = array.strides
        if (col_step == 4 or cols == 1) and row_step >= 4 * c.dbn_padded(cols) and owner.flags.forc:
            step = row_step // 4
            reach = <size_t>address(array) + 4 * ((rows - 1) * step + c.dbn_padded(cols))
            if reach <= <size_t>address(owner) + owner.nbytes:
                return c.dbn_matrix(<float *>address(array), rows, cols, step)
    raise ValueError(f"The core needs {name} as padded float32 rows; got {describe(array)}.")


def multiply(
    left, right, out, *, bint transpose_left=False, bint transpose_right=False, bias=None,
    blend=None, bint blas=False, size_t repeats=1,
):
    """Run the core's product on padded float32 views. `blend` is (keep, scale)."""
    cdef c.dbn_matrix operand = as_matrix("the left side", left)
    cdef c.dbn_product product = c.dbn_product(
        0, as_matrix("the right side", right), as_matrix("the product", out), transpose_right,
        blend is not None, NULL, 0, 0,
    )
    product.keep, product.scale = blend or (0, 1)
    rows, depth = left.shape[::-1] if transpose_left else left.shape
    inner, cols = right.shape[::-1] if transpose_right else right.shape
    if depth != inner or out.shape != (rows, cols) or not out.flags.writeable:
        raise ValueError(
            f"The core cannot write the product of {rows} x {depth} and {inner} x {cols} "
            f"to {describe(out)}."
        )
    cdef c.dbn_matrix row
    if bias is not None:
        row = as_matrix("the bias", bias)
        product.bias = row.data
        if bias.shape != (1, cols):
            raise ValueError(f"The core needs the bias in shape {(1, cols)}; got {bias.shape}.")
    cdef Job owner = Job.__new__(Job)
    cdef c.dbn_status status
    with nogil:
        status = c.dbn_multiply_alone(&owner.arena, operand, transpose_left, blas, repeats, product)
    check(status)


def estimate_mixture(mixture, units, memberships):
    """Write the components that are likeliest, given each row's weight in each."""
    cdef Job owner = Job.__new__(Job)
    cdef c.dbn_layer bound
    owner.set_layer(&bound, mixture, "dense", WRITTEN)
    units = np.ascontiguousarray(units, FLOAT32)
    memberships = np.ascontiguousarray(memberships, FLOAT32)
    cdef size_t rows = counted("a number of rows", length_of(units), 1)
    cdef char *values = checked("the units", units, FLOAT32, (rows, bound.visible.size))
    cdef char *weights = checked("the memberships", memberships, FLOAT32, (rows, bound.hidden.size))
    check(c.dbn_estimate_mixture(&owner.arena, &bound, rows, <float *>values, <float *>weights))


def spread_rows(units, size_t count, bint some_random, uint64_t key):
    """Return the numbers of up to `count` rows that lie far apart."""
    units = np.ascontiguousarray(units, FLOAT32)
    cdef size_t rows = counted("a number of rows", length_of(units), 1), cols = length_of(units, 1)
    cdef c.dbn_matrix matrix = c.dbn_matrix(
        <float *>checked("the units", units, FLOAT32, (rows, cols)), rows, cols, cols
    )
    picked, room = np.empty(count, INT64), np.empty(rows, FLOAT64)
    return picked[:c.dbn_spread_rows(
        matrix, count, some_random, key, <double *>address(room), <int64_t *>address(picked)
    )]
