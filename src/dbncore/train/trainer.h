/* Drivers: each runs any job's batches on some number of workers. */
#pragma once
#include "train/pipeline.h"
#include "train/trading.h"

typedef struct dbn_trainer dbn_trainer;

typedef struct {
    const char *name;
    bool replicated;     /* each worker takes whole batches, with a pipeline of its own */
    bool private_layers; /* and trains its own copy of the parameters */
    void (*run)(void *trainer, dbn_team team);
} dbn_driver;

/* Returns NULL for an unknown name. */
const dbn_driver *dbn_find_driver(const char *name);

typedef struct {
    const dbn_driver *driver;
    size_t workers;
    size_t period;  /* batches a worker trains between two writes */
    float scale;    /* of its progress, that it writes at once */
    float catch_up; /* the fraction of the rest that it writes at each turn; 0 to drop that */
} dbn_parallel;

typedef struct {
    const int64_t *order;
    size_t n_rows, n_batches;          /* batches differ in size by at most one row */
    const float *rates, *norm_growths; /* one a batch */
    float weight_decay;
    dbn_key key;
    const int64_t *first_counts; /* batches that each worker has trained on in earlier epochs */
    double *losses;              /* written: each batch's weighted loss, then its weight */
} dbn_epoch;

/* A batch's place in the epoch's order. */
static inline size_t dbn_batch_start(const dbn_epoch *epoch, size_t batch) {
    return batch * (epoch->n_rows / epoch->n_batches) +
           dbn_min(batch, epoch->n_rows % epoch->n_batches);
}

/* One learning layer: the shared parameters, and for each worker its copy and that copy's value
 * when it was last refreshed. */
typedef struct {
    dbn_layer layer;
    float **local, **snapshot;
    float **backlog;     /* each NULL, unless the workers catch up */
    dbn_counter *tokens; /* one a slice: the number of writes it has had */
    size_t n_slices;
} dbn_shared;

struct dbn_trainer {
    dbn_job job;
    dbn_parallel parallel;
    dbn_pipeline **pipelines;
    dbn_trader *traders;
    dbn_shared *shared;
    size_t n_shared;
    dbn_epoch epoch;
    dbn_range batches;            /* the slice of the epoch being run */
    size_t refreshed;             /* the batch before which the parameters last changed outside */
    dbn_counter *turn, *finished; /* for the token that is not sliced */
    size_t *written;              /* and the round in which each worker last had it */
};

dbn_status dbn_trainer_new(dbn_arena *arena, dbn_job job, dbn_parallel parallel,
                           dbn_trainer **trainer);

/* Trains on some of an epoch's batches, beginning at a multiple of workers x period. Workers
 * reload the shared parameters first if `refresh` is set, as it must be after any outside change.
 */
void dbn_trainer_run(dbn_trainer *trainer, dbn_epoch epoch, dbn_range batches, bool refresh);

/* Sums of valid updates need not be valid: restores the limits on the shared parameters. */
void dbn_trainer_settle(dbn_trainer *trainer);

#define EACH_WORKER(worker, trainer, team) \
    for (size_t worker = (team).rank; worker < (trainer)->parallel.workers; worker += (team).size)

/* For drivers. Batch b belongs to worker b % workers if the driver is replicated. */
void dbn_train_batch(dbn_trainer *trainer, dbn_team team, size_t batch);
