#include "eval/evaluate.h"

enum { FEWEST_ROWS = 8 }; /* in a batch; with so few, each chain takes a sixth longer */

typedef struct {
    dbn_job job;
    dbn_request request;
    dbn_pipeline **pipelines;
    atomic_bool stop;
    dbn_counter taken; /* batches */
} evaluation;

/* One thread's view of the batches, which come in rounds of one for each thread. */
typedef struct {
    size_t round, first_row;
} cursor;

/* Cores differ in speed, so a round takes three quarters of the rows that are left, and the quicker
 * threads take more batches (factoring: Hummel, Schonberg and Flynn 1992). */
static size_t batch_size_from(const evaluation *self, size_t threads, size_t first_row) {
    size_t share = dbn_ceil_div(self->request.n_rows - first_row, threads);
    size_t most = dbn_ceil_div(3 * share, 4 * FEWEST_ROWS) * FEWEST_ROWS;
    return dbn_min(self->job.batch_size, threads > 1 ? dbn_min(share, most) : share);
}

/* Returns an empty range when no rows are left. */
static dbn_range take_batch(evaluation *self, size_t threads, cursor *at) {
    size_t batch = self->taken.value++, end = self->request.n_rows;
    for (; at->round < batch / threads; at->round++)
        at->first_row =
            dbn_min(end, at->first_row + threads * batch_size_from(self, threads, at->first_row));
    size_t size = batch_size_from(self, threads, at->first_row);
    return dbn_range_from(dbn_min(end, at->first_row + batch % threads * size), size, end);
}

static void run(void *argument, dbn_team team) {
    evaluation *self = argument;
    const dbn_request *request = &self->request;
    dbn_pipeline *pipeline = self->pipelines[team.rank];
    dbn_context context = {.team = DBN_ALONE,
                           .key = request->key,
                           .stop = &self->stop,
                           .interrupted = team.rank == 0 ? request->interrupted : NULL};
    cursor at = {0};
    for (bool is_first = true; is_first || !dbn_should_stop(&context); is_first = false) {
        dbn_range rows = take_batch(self, team.size, &at);
        size_t first = rows.begin;
        if (first == rows.end) return;
        dbn_task task = {.rows = request->rows ? request->rows + first : NULL,
                         .size = rows.end - first,
                         .renews = is_first};
        context.first_row = first;
        dbn_matrix output = dbn_pipeline_run(pipeline, context, task).output;
        for (size_t r = 0; r < task.size; r++) {
            if (request->output.data)
                dbn_copy(dbn_row(request->output, first + r), dbn_row(output, r),
                         dbn_upto(dbn_min(output.cols, request->output.cols)));
            if (request->scores)
                request->scores[first + r] = dbn_pipeline_score(pipeline, DBN_ALONE, r);
        }
    }
}

static dbn_status build_and_run(dbn_arena *arena, dbn_job job, dbn_request request) {
    evaluation self = {.job = job,
                       .request = request,
                       .pipelines = DBN_NEW(arena, dbn_pipeline *, request.threads)};
    for (size_t rank = 0; rank < request.threads; rank++)
        self.pipelines[rank] =
            dbn_pipeline_new(arena, &self.job, dbn_copy_stages(arena, &job), rank, 1);
    dbn_team_run(request.threads, run, &self);
    return self.stop ? DBN_INTERRUPTED : DBN_OK;
}

dbn_status dbn_evaluate(dbn_arena *arena, dbn_job job, dbn_request request) {
    if (setjmp(arena->failed)) return DBN_NO_MEMORY;
    return build_and_run(arena, job, request);
}

#define MEASURES(ROW) \
    ROW(energy) \
    ROW(free_energy) \
    ROW(enumeration) \
    ROW(substitution) \
    ROW(pseudo_likelihood) \
    ROW(slopes) \
    ROW(conditional_anneal) \
    ROW(bound_step) \
    ROW(folding) \
    ROW(deep_lift) \
    ROW(anneal) \
    ROW(deep_clamp)

#define DECLARE(measure) extern const dbn_objective dbn_##measure;
#define MATCH(measure) \
    if (!strcmp(name, dbn_##measure.name)) return &dbn_##measure;

MEASURES(DECLARE)

const dbn_objective *dbn_find_measure(const char *name) {
    MEASURES(MATCH)
    return NULL;
}
