from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

cdef extern from "base/arena.h" nogil:
    ctypedef enum dbn_status:
        DBN_OK, DBN_NO_MEMORY, DBN_BAD_STATE, DBN_INTERRUPTED
    ctypedef struct dbn_arena:
        float *(*keeper)(void *, const char *, size_t) noexcept nogil
        void *owner
    void dbn_arena_free(dbn_arena *)

cdef extern from "base/matrix.h" nogil:
    ctypedef struct dbn_range:
        size_t begin, end
    ctypedef struct dbn_matrix:
        float *data
        size_t rows, cols, stride
    size_t dbn_padded(size_t)
    size_t dbn_stride(size_t)

cdef extern from "base/settings.h" nogil:
    ctypedef struct dbn_floats:
        const float *values
        size_t count
    ctypedef enum dbn_kind:
        DBN_FLAG, DBN_COUNT, DBN_REAL, DBN_FLOATS, DBN_MATRIX
    ctypedef struct dbn_field:
        const char *name
        dbn_kind kind
        size_t offset
    ctypedef struct dbn_schema:
        const dbn_field *fields
        size_t size

cdef extern from "base/team.h" nogil:
    void dbn_team_init()
    size_t dbn_max_threads()
    size_t dbn_thread_limit()

cdef extern from "base/reclaim.h" nogil:
    const double DBN_USUAL_GAIN
    void dbn_reclaim_above(double)

cdef extern from "train/trading.h" nogil:
    const double DBN_USUAL_SPEED_RATIO
    void dbn_trade_above(double)

cdef extern from "base/blas.h" nogil:
    void dbn_blas_use(void *, size_t)

cdef extern from "simd/product.h" nogil:
    ctypedef struct dbn_product:
        size_t first_row
        dbn_matrix right, out
        bint transpose_right, blend
        const float *bias
        float keep, scale
    dbn_status dbn_multiply_alone(dbn_arena *, dbn_matrix, bint, bint, size_t, dbn_product)

cdef extern from "simd/byte_product.h" nogil:
    void dbn_use_fused_dots(bint)

cdef extern from "units/unit.h" nogil:
    ctypedef struct dbn_span:
        dbn_range range
        const float *input
        const float *parameter
    ctypedef struct dbn_unit_parameter:
        const char *name
        bint fixes_scale
    ctypedef struct dbn_unit_type:
        const char *name
        const dbn_unit_parameter *parameter
        float low, high, input_limit
        bint discrete, one_hot, lacks_energy
        double gain, resting_input, bias_shift
        void (*activate)(const dbn_span *, uint64_t, float *, float *) noexcept nogil
        double (*log_normaliser)(const dbn_span *) noexcept nogil
        void (*backward)(const dbn_span *, const float *, float *) noexcept nogil
    const dbn_unit_type **dbn_unit_types

cdef extern from "model/connection.h" nogil:
    ctypedef struct dbn_layer
    ctypedef struct dbn_connection:
        size_t (*prepared_size)(const dbn_layer *) noexcept nogil
        void (*prepare)(const dbn_layer *, float *) noexcept nogil
    ctypedef struct dbn_segment:
        const dbn_unit_type *type
        dbn_range range
    ctypedef struct dbn_unit_layer:
        const dbn_segment *segments
        size_t n_segments, size
        const float *base
    const char *dbn_temper_parameters(const dbn_unit_layer *, double)
    void dbn_inputs_for_means(const dbn_unit_layer *, double, const double *, float *)
    ctypedef struct dbn_regularizer:
        pass
    const dbn_schema dbn_regularizer_schema
    ctypedef struct dbn_layer:
        dbn_unit_layer visible, hidden
        const dbn_connection *connection
        const dbn_layer *mixture
        const dbn_regularizer *regularizer
        dbn_matrix weights
        float *prepared
    const dbn_connection *dbn_find_connection(const char *)
    size_t dbn_layer_size(const dbn_layer *)
    void dbn_layer_bind(dbn_layer *, float *)

cdef extern from "model/layer.h":
    ctypedef struct dbn_array:
        const char *prefix
        const char *name
        size_t offset, cols, rows, stride
    int dbn_visit_arrays(
        const dbn_layer *, int (*)(void *, dbn_array) except -1, void *
    ) except -1

cdef extern from "model/sparse_batch.h" nogil:
    ctypedef struct dbn_source:
        const char *cells
        int cell_type
        size_t rows, cols
        ptrdiff_t row_step, col_step
        const void *row_starts
        const void *col_indices
        bint wide_indices
        size_t n_stored
    ctypedef struct dbn_kind_run:
        pass
    ctypedef struct dbn_encoding:
        size_t size
        bint is_identity
    dbn_encoding dbn_encoding_of(
        size_t, const int64_t *, const int64_t *, dbn_kind_run *, const double *, const double *
    )
    enum: DBN_SUMMARY_ROWS
    enum: DBN_MIN_WIDE_COLUMNS
    void dbn_summarise_any(const dbn_source *, const int64_t *, dbn_range, double *, double *)

cdef extern from "optim/optimizer.h" nogil:
    ctypedef struct dbn_objective:
        dbn_schema schema
    ctypedef struct dbn_optimizer:
        dbn_schema schema
    ctypedef struct dbn_stage:
        const dbn_objective *objective
        dbn_layer *layers
        size_t n_layers
        const void *settings
        bint learns
        const float *norm_limits
    const dbn_objective *dbn_find_objective(const char *)
    const dbn_optimizer *dbn_find_optimizer(const char *)

cdef extern from "train/trainer.h" nogil:
    ctypedef struct dbn_data:
        dbn_source labelled, unlabelled
        dbn_encoding encoding
        const int32_t *labels
        const float *targets
        const float *weights
        size_t target_size
    ctypedef struct dbn_job:
        dbn_data data
        const dbn_stage *stages
        size_t n_stages, batch_size
        const dbn_optimizer *optimizer
        const void *optimizer_settings
    ctypedef struct dbn_driver:
        bint replicated
    ctypedef struct dbn_trainer:
        pass
    ctypedef struct dbn_parallel:
        const dbn_driver *driver
        size_t workers, period
        float scale, catch_up
    ctypedef struct dbn_epoch:
        const int64_t *order
        size_t n_rows, n_batches
        const float *rates
        const float *norm_growths
        float weight_decay
        uint64_t key
        const int64_t *first_counts
        double *losses
    const dbn_driver *dbn_find_driver(const char *)
    dbn_status dbn_trainer_new(dbn_arena *, dbn_job, dbn_parallel, dbn_trainer **)
    void dbn_trainer_run(dbn_trainer *, dbn_epoch, dbn_range, bint)
    void dbn_trainer_settle(dbn_trainer *)

cdef extern from "train/validation.h" nogil:
    ctypedef struct dbn_check:
        char place[64]
        char problem[256]
        size_t width, n_choices
        bint suits_sparse
    bint dbn_check_job(dbn_check *, const dbn_job *)
    bint dbn_check_rows(dbn_check *, const dbn_data *, const int64_t *, dbn_range)
    bint dbn_check_epoch(dbn_check *, const dbn_job *, const dbn_epoch *, dbn_range)

cdef extern from "eval/evaluate.h" nogil:
    ctypedef struct dbn_request:
        const int64_t *rows
        size_t n_rows, threads
        uint64_t key
        dbn_matrix output
        double *scores
        int (*interrupted)() noexcept nogil
    dbn_status dbn_evaluate(dbn_arena *, dbn_job, dbn_request)
    const dbn_objective *dbn_find_measure(const char *)

cdef extern from "eval/neighbours.h" nogil:
    ctypedef struct dbn_neighbours:
        const uint8_t *codes
        size_t rows, cols, max_differences
        dbn_range asked
        int64_t *counts
    dbn_status dbn_count_neighbours(dbn_arena *, dbn_neighbours, size_t)

cdef extern from "model/mixture_fit.h" nogil:
    dbn_status dbn_estimate_mixture(
        dbn_arena *, const dbn_layer *, size_t, const float *, const float *
    )
    size_t dbn_spread_rows(dbn_matrix, size_t, bint, uint64_t, double *, int64_t *)
