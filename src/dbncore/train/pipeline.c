#include "train/pipeline.h"

#include <math.h>
#include <stdio.h>

#include "model/blocks.h"
#include "optim/constraints.h"

enum {
    MIN_KEPT_ROWS = 16,       /* for each thread; fewer leave the kernels' vectors part empty */
    MIN_ROWS_FOR_BLOCKS = 16, /* that repay looking for them */
    BYTES_A_VALUE =
        16, /* of weights, that cost as much to pass between cores as one unit's value */
};

typedef struct {
    const dbn_stage *stage;
    void *objective, *optimizer;
    dbn_gradient **gradients; /* by rank: all describe the same matrices, but each writes its own */
} link;

struct dbn_pipeline {
    const dbn_job *job;
    link *links;
    dbn_matrix input, targets;
    dbn_sparse_batch sparse_batch; /* in place of the input, if the first layer is sparse */
    float *row_weights, *target_weights;
    dbn_scratch *scratch;
    double **cells;
    dbn_probe *probes;
    bool keeps_rows;
};

/* Call once every stage has made its matrices. */
static dbn_scratch scratch_new(dbn_arena *arena, const dbn_job *job, size_t threads) {
    size_t rows = arena->max_rows, cols = arena->max_cols;
    dbn_scratch scratch = {.products = dbn_product_scratch_new(arena, rows, cols),
                           .scores = DBN_NEW(arena, double, job->batch_size)};
    if (!job->optimizer) return scratch;
    /* sgemm rounds by the shape it is given, and a prediction may not depend on its batch. */
    scratch.products.may_use_blas = true;
    scratch.partial_sums = DBN_NEW(arena, float, (threads > 1 ? rows : 1) * dbn_stride(cols));
    size_t tile = DBN_TILE_ROWS * dbn_stride(dbn_min(cols, DBN_TILE_COLS));
    scratch.tile = DBN_NEW(arena, float, dbn_max(tile, dbn_padded(cols)));
    float *ones = DBN_NEW(arena, float, rows);
    for (size_t r = 0; r < rows; r++) ones[r] = 1;
    scratch.ones = ones;
    return scratch;
}

dbn_stage *dbn_copy_stages(dbn_arena *arena, const dbn_job *job) {
    dbn_stage *stages = DBN_NEW(arena, dbn_stage, job->n_stages);
    for (size_t s = 0; s < job->n_stages; s++) {
        stages[s] = job->stages[s];
        stages[s].layers = DBN_NEW(arena, dbn_layer, stages[s].n_layers);
        memcpy(stages[s].layers, job->stages[s].layers, stages[s].n_layers * sizeof(dbn_layer));
    }
    return stages;
}

#define EACH_LAYER(layer, stage) \
    for (dbn_layer *layer = (stage)->layers; layer < (stage)->layers + (stage)->n_layers; layer++)

/* Threads that keep their rows must all read every weight, and the others every unit's values. */
static bool should_keep_rows(const dbn_job *job, size_t threads) {
    size_t weight_bytes = 0, units = 0;
    for (size_t i = 0; i < job->n_stages; i++)
        EACH_LAYER(layer, &job->stages[i]) {
            size_t size = layer->connection->reads_bytes ? 1 : sizeof(float);
            weight_bytes += size * layer->visible.size * layer->hidden.size;
            units += layer->visible.size + layer->hidden.size;
        }
    size_t rows = job->batch_size / threads;
    return job->optimizer && rows >= MIN_KEPT_ROWS && weight_bytes <= BYTES_A_VALUE * rows * units;
}

dbn_pipeline *dbn_pipeline_new(dbn_arena *arena, const dbn_job *job, const dbn_stage *stages,
                               size_t replica, size_t threads) {
    size_t rows = job->batch_size;
    dbn_pipeline *self = DBN_NEW(arena, dbn_pipeline, 1);
    *self = (dbn_pipeline){.job = job,
                           .links = DBN_NEW(arena, link, job->n_stages),
                           .input = dbn_matrix_new(arena, rows, job->data.encoding.size),
                           .row_weights = DBN_NEW(arena, float, rows),
                           .target_weights = DBN_NEW(arena, float, rows),
                           .scratch = DBN_NEW(arena, dbn_scratch, threads),
                           .cells = DBN_NEW(arena, double *, threads),
                           .probes = dbn_probes_new(arena, threads),
                           .keeps_rows = should_keep_rows(job, threads)};
    if (job->data.target_size) self->targets = dbn_matrix_new(arena, rows, job->data.target_size);
    for (size_t i = 0, learners = 0; i < job->n_stages; i++) {
        const dbn_stage *stage = &stages[i];
        if (stage->learns)
            snprintf(arena->scope, sizeof arena->scope, "worker%zu.stage%zu", replica, learners++);
        link *link = &self->links[i];
        link->stage = stage;
        link->objective = stage->objective->create(arena, stage, rows);
        link->gradients = DBN_NEW(arena, dbn_gradient *, threads);
        for (size_t rank = 0; rank < threads; rank++)
            link->gradients[rank] = DBN_NEW(arena, dbn_gradient, stage->n_layers);
        if (stage->learns)
            link->optimizer =
                job->optimizer->create(arena, stage, job->optimizer_settings, threads);
    }
    for (size_t i = 0; i < job->n_stages; i++)
        EACH_LAYER(layer, &stages[i]) {
            const dbn_connection *connection = layer->connection;
            if (connection->create) layer->state = connection->create(arena, layer, threads);
            if (!job->optimizer && connection == &dbn_dense && rows >= MIN_ROWS_FOR_BLOCKS)
                dbn_use_blocks(arena, layer);
            if (connection->is_sparse)
                self->sparse_batch = dbn_sparse_batch_new(arena, rows, self->input.cols);
        }
    for (size_t rank = 0; rank < threads; rank++) {
        self->scratch[rank] = scratch_new(arena, job, threads);
        self->cells[rank] = DBN_NEW(arena, double, job->data.labelled.cols);
    }
    return self;
}

float dbn_pipeline_weight(const dbn_pipeline *self, size_t number) {
    const dbn_data *data = &self->job->data;
    return data->weights && number < data->labelled.rows ? data->weights[number] : 1;
}

static void gather_target(const dbn_data *data, size_t number, float *target) {
    size_t size = data->target_size;
    memset(target, 0, size * sizeof *target);
    if (number >= data->labelled.rows) return;
    if (data->labels) target[data->labels[number]] = 1;
    else dbn_copy(target, data->targets + number * size, dbn_upto(size));
}

static void gather(dbn_pipeline *self, const dbn_context *context, dbn_task task) {
    const dbn_data *data = &self->job->data;
    double *cells = self->cells[context->team.rank];
    dbn_range own = dbn_own_rows(context, task.size);
    DBN_EACH(r, own) {
        size_t number = task.rows ? (size_t)task.rows[r] : context->first_row + r;
        self->row_weights[r] = dbn_pipeline_weight(self, number) / (float)task.size;
        self->target_weights[r] = number < data->labelled.rows ? self->row_weights[r] : 0;
        if (data->target_size) gather_target(data, number, dbn_row(self->targets, r));
        if (task.rows && r + 2 < own.end) {
            size_t upcoming = (size_t)task.rows[r + 2];
            const dbn_source *source = dbn_locate(data, &upcoming);
            dbn_prefetch_row(source, upcoming);
        }
        const dbn_source *source = dbn_locate(data, &number);
        if (self->sparse_batch.units)
            dbn_encode_sparse_row(source, number, &data->encoding, cells, self->sparse_batch, r);
        else dbn_encode_row(source, number, &data->encoding, cells, dbn_row(self->input, r));
    }
    dbn_barrier(context->team);
}

static void renew(dbn_context *context, const dbn_layer *layer) {
    if (!layer->connection->renew) return;
    layer->connection->renew(context, layer);
    dbn_barrier(context->team);
}

/* The whole team has read the factors, and the next batch overwrites them. */
static void reclaim_factors(const dbn_context *context, const dbn_gradient *gradient) {
    const dbn_matrix factors[] = {gradient->inputs, gradient->deltas};
    for (const dbn_matrix *m = factors; m < factors + 2; m++)
        dbn_reclaim_shared(context,
                           dbn_block(*m, dbn_own_rows(context, m->rows), dbn_upto(m->cols)));
}

static void learn(const dbn_pipeline *self, const link *link, dbn_context *context, dbn_task task) {
    const dbn_gradient *gradients = link->gradients[context->team.rank];
    self->job->optimizer->step(link->optimizer, context,
                               (dbn_step){gradients, task.rate, task.weight_decay, task.count});
    dbn_barrier(context->team);
    const dbn_objective *objective = link->stage->objective;
    if (objective->after_step) objective->after_step(link->objective, context);
    for (size_t i = 0; i < link->stage->n_layers; i++) {
        const dbn_layer *layer = &link->stage->layers[i];
        const float *limits = link->stage->norm_limits;
        bool is_limited = limits && isfinite(limits[i] * task.norm_growth);
        if (is_limited) dbn_limit_norms(context, layer, limits[i] * task.norm_growth);
        dbn_keep_valid(context, layer, gradients[i].tail);
        if (is_limited || self->job->optimizer->moves_weights_itself ||
            dbn_has_input_limit(&layer->visible) || dbn_has_input_limit(&layer->hidden))
            renew(context, layer);
        if (!layer->connection->is_sparse) reclaim_factors(context, &gradients[i]);
    }
}

dbn_result dbn_pipeline_run(dbn_pipeline *self, dbn_context context, dbn_task task) {
    context.team_scratch = self->scratch, context.sparse_batch = &self->sparse_batch;
    context.keeps_rows = self->keeps_rows;
    dbn_range next = dbn_own_rows(&context, task.size);
    if (task.next_rows)
        context.upcoming = (dbn_upcoming){.source = &self->job->data.labelled,
                                          .rows = task.next_rows + next.begin,
                                          .count = next.end - next.begin};
    if (task.renews) dbn_own(&context)->reclaims = dbn_reclaiming_pays(context.team, self->probes);
    gather(self, &context, task);
    /* Past that barrier, nobody is still reading the last batch's scores. */
    memset(dbn_own(&context)->scores, 0, task.size * sizeof(double));
    dbn_batch batch = {dbn_top(self->targets, task.size),
                       self->row_weights,
                       self->target_weights,
                       task.count,
                       task.index,
                       false};
    dbn_matrix values = dbn_top(self->input, task.size);
    dbn_key key = context.key;
    for (size_t i = 0; i < self->job->n_stages; i++) {
        const link *link = &self->links[i];
        context.key = dbn_subkey(key, i), context.draws = 0;
        if (task.renews)
            EACH_LAYER(layer, link->stage) renew(&context, layer);
        values = link->stage->objective->run(link->objective, &context, &batch, values,
                                             link->gradients[context.team.rank]);
        if (link->stage->learns) learn(self, link, &context, task);
    }
    return (dbn_result){values, !batch.unscored};
}

double dbn_pipeline_score(const dbn_pipeline *self, dbn_team team, size_t row) {
    double score = 0;
    for (size_t rank = 0; rank < team.size; rank++) score += self->scratch[rank].scores[row];
    return score;
}

void dbn_pipeline_settle(const dbn_pipeline *self) {
    dbn_context context = {.team = DBN_ALONE};
    for (size_t i = 0; i < self->job->n_stages; i++) {
        const dbn_stage *stage = &self->job->stages[i];
        for (size_t k = 0; stage->learns && k < stage->n_layers; k++)
            dbn_keep_valid(&context, &stage->layers[k], self->links[i].gradients[0][k].tail);
    }
}
