#include "train/trainer.h"

#include <stdio.h>

/* A worker waits for the one before it to finish one slice, not a whole write. */
enum { MIN_SLICE = 1024, MAX_SLICES = 64 };
/* Batches between renewals of the connections. The first weights grow so fast that each has one. */
enum { RENEWAL = 32 };

static size_t replicas(const dbn_trainer *trainer) {
    return trainer->parallel.driver->replicated ? trainer->parallel.workers : 1;
}

static void find_shared(dbn_arena *arena, dbn_trainer *trainer) {
    const dbn_job *job = &trainer->job;
    size_t n_layers = 0, workers = trainer->parallel.workers;
    for (size_t i = 0; i < job->n_stages; i++) n_layers += job->stages[i].n_layers;
    trainer->shared = DBN_NEW(arena, dbn_shared, n_layers);
    for (const dbn_stage *stage = job->stages; stage < job->stages + job->n_stages; stage++) {
        for (size_t i = 0; stage->learns && i < stage->n_layers; i++) {
            size_t size = dbn_layer_size(&stage->layers[i]);
            size_t slices = dbn_min(MAX_SLICES, dbn_ceil_div(size, MIN_SLICE));
            dbn_shared shared = {stage->layers[i],
                                 DBN_NEW(arena, float *, workers),
                                 DBN_NEW(arena, float *, workers),
                                 DBN_NEW(arena, float *, workers),
                                 DBN_NEW(arena, dbn_counter, slices),
                                 slices};
            for (size_t worker = 0; worker < workers; worker++) {
                shared.local[worker] = DBN_NEW(arena, float, size);
                shared.snapshot[worker] = DBN_NEW(arena, float, size);
                snprintf(arena->scope, sizeof arena->scope, "worker%zu", worker);
                if (trainer->parallel.catch_up)
                    shared.backlog[worker] = dbn_keep(arena, "backlog", trainer->n_shared, size);
            }
            trainer->shared[trainer->n_shared++] = shared;
        }
    }
}

/* The job's stages, with every use of a shared layer pointed at this worker's copy. */
static dbn_stage *private_stages(dbn_arena *arena, const dbn_trainer *trainer, size_t worker) {
    dbn_stage *stages = dbn_copy_stages(arena, &trainer->job);
    for (size_t s = 0; s < trainer->job.n_stages; s++) {
        for (size_t i = 0; i < stages[s].n_layers; i++) {
            dbn_layer *layer = &stages[s].layers[i];
            for (size_t k = 0; k < trainer->n_shared; k++)
                if (trainer->shared[k].layer.weights.data == layer->weights.data)
                    dbn_layer_bind(layer, trainer->shared[k].local[worker]);
        }
    }
    return stages;
}

static dbn_trainer *build(dbn_arena *arena, dbn_job job, dbn_parallel parallel) {
    dbn_trainer *trainer = DBN_NEW(arena, dbn_trainer, 1);
    *trainer = (dbn_trainer){.job = job,
                             .parallel = parallel,
                             .traders = dbn_traders_new(arena, parallel.workers),
                             .turn = DBN_NEW(arena, dbn_counter, 1),
                             .written = DBN_NEW(arena, size_t, parallel.workers),
                             .finished = DBN_NEW(arena, dbn_counter, 1),
                             .pipelines = DBN_NEW(arena, dbn_pipeline *, parallel.workers)};
    if (parallel.driver->private_layers) find_shared(arena, trainer);
    for (size_t worker = 0; worker < replicas(trainer); worker++)
        trainer->pipelines[worker] =
            dbn_pipeline_new(arena, &trainer->job, private_stages(arena, trainer, worker), worker,
                             parallel.workers / replicas(trainer));
    return trainer;
}

dbn_status dbn_trainer_new(dbn_arena *arena, dbn_job job, dbn_parallel parallel,
                           dbn_trainer **trainer) {
    switch (setjmp(arena->failed)) {
    case DBN_OK: *trainer = build(arena, job, parallel); return DBN_OK;
    case DBN_BAD_STATE: return DBN_BAD_STATE;
    default: return DBN_NO_MEMORY;
    }
}

/* Each thread fills its own workers' copies, which puts them in its cache and its memory node. */
static void refresh_and_run(void *argument, dbn_team team) {
    dbn_trainer *trainer = argument;
    for (dbn_shared *shared = trainer->shared; shared < trainer->shared + trainer->n_shared;
         shared++) {
        dbn_range all = dbn_upto(dbn_layer_size(&shared->layer));
        EACH_WORKER(worker, trainer, team) {
            dbn_copy(shared->local[worker], shared->layer.weights.data, all);
            dbn_copy(shared->snapshot[worker], shared->local[worker], all);
        }
    }
    dbn_barrier(team); /* before anyone writes */
    trainer->parallel.driver->run(trainer, team);
}

void dbn_trainer_run(dbn_trainer *trainer, dbn_epoch epoch, dbn_range batches, bool refresh) {
    trainer->epoch = epoch;
    trainer->batches = batches;
    if (refresh) trainer->refreshed = batches.begin;
    trainer->turn->value = trainer->finished->value = 0;
    for (dbn_shared *shared = trainer->shared; shared < trainer->shared + trainer->n_shared;
         shared++)
        for (size_t slice = 0; slice < shared->n_slices; slice++) shared->tokens[slice].value = 0;
    dbn_team_run(trainer->parallel.workers,
                 refresh ? refresh_and_run : trainer->parallel.driver->run, trainer);
}

void dbn_trainer_settle(dbn_trainer *trainer) { dbn_pipeline_settle(trainer->pipelines[0]); }

/* By the batch's number alone, so that it does not matter where the slices of an epoch fall. */
static bool renews(const dbn_trainer *trainer, size_t batch, uint64_t count) {
    size_t own = (batch - trainer->refreshed) / replicas(trainer);
    size_t period = trainer->parallel.driver->private_layers ? trainer->parallel.period : RENEWAL;
    return own % period % RENEWAL == 0 || count < RENEWAL;
}

void dbn_train_batch(dbn_trainer *trainer, dbn_team team, size_t batch) {
    const dbn_epoch *epoch = &trainer->epoch;
    size_t start = dbn_batch_start(epoch, batch);
    dbn_pipeline *pipeline = trainer->pipelines[batch % replicas(trainer)];
    dbn_task task = {.rows = epoch->order + start,
                     .size = dbn_batch_start(epoch, batch + 1) - start,
                     .index = batch,
                     .count = (uint64_t)epoch->first_counts[batch % replicas(trainer)] +
                              batch / replicas(trainer),
                     .rate = epoch->rates[batch],
                     .weight_decay = epoch->weight_decay,
                     .norm_growth = epoch->norm_growths[batch]};
    size_t next = start + replicas(trainer) * task.size;
    if (next + task.size <= epoch->n_rows) task.next_rows = epoch->order + next;
    task.renews = renews(trainer, batch, task.count);
    dbn_context context = {.team = team, .key = dbn_subkey(epoch->key, batch)};
    if (!dbn_pipeline_run(pipeline, context, task).scored || team.rank != 0) return;
    double loss = 0, weight = 0;
    for (size_t r = 0; r < task.size; r++) {
        double score = dbn_pipeline_score(pipeline, team, r);
        float row_weight = dbn_pipeline_weight(pipeline, (size_t)task.rows[r]);
        loss += row_weight * score;
        weight += row_weight;
    }
    epoch->losses[2 * batch] = loss;
    epoch->losses[2 * batch + 1] = weight;
}
