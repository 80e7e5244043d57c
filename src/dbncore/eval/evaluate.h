/* Runs a job that does not learn over every row, with the rows shared among threads. */
#pragma once
#include "train/pipeline.h"

typedef struct {
    const int64_t *rows; /* NULL for the first n_rows */
    size_t n_rows, threads;
    dbn_key key;
    dbn_matrix output;        /* unpadded; gets the last stage's first columns, if present */
    double *scores;           /* one a row, if not NULL */
    int (*interrupted)(void); /* asked on the calling thread, several times a second */
} dbn_request;

dbn_status dbn_evaluate(dbn_arena *arena, dbn_job job, dbn_request request);

/* Stages that only make sense here. Returns NULL for an unknown name. */
const dbn_objective *dbn_find_measure(const char *name);
