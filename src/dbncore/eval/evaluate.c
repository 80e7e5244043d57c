#include "eval/evaluate.h"

typedef struct {
    dbn_job job;
    dbn_request request;
    dbn_pipeline **pipelines;
    atomic_bool stop;
} evaluation;

static void run(void *argument, dbn_team team) {
    evaluation *self = argument;
    const dbn_request *request = &self->request;
    dbn_pipeline *pipeline = self->pipelines[team.rank];
    dbn_context context = {.team = DBN_ALONE,
                           .key = request->key,
                           .stop = &self->stop,
                           .interrupted = team.rank == 0 ? request->interrupted : NULL};
    dbn_range own = dbn_part(team, request->n_rows, 1);
    for (size_t first = own.begin; first < own.end; first += self->job.batch_size) {
        if (first > own.begin && dbn_should_stop(&context)) return;
        dbn_task task = {.rows = request->rows ? request->rows + first : NULL,
                         .size = dbn_min(self->job.batch_size, own.end - first),
                         .renews = first == own.begin};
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
    evaluation self = {job, request, DBN_NEW(arena, dbn_pipeline *, request.threads), false};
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
