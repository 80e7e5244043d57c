/* Memory for one job: taken while the job is built, freed all at once. */
#pragma once
#include <setjmp.h>
#include <stddef.h>

#include "base/status.h"

enum { DBN_LINE = 64 }; /* bytes in a cache line */

/* Returns `count` floats that outlive the job, or NULL. The same `slot` gives the same floats. */
typedef float *(*dbn_keeper)(void *owner, const char *slot, size_t count);

typedef struct {
    void *blocks;
    dbn_keeper keeper;
    void *owner;
    char scope[48];            /* prefix of the slots being handed out */
    size_t max_rows, max_cols; /* of any matrix so far; they size the product scratch */
    jmp_buf failed; /* a failed request jumps here with its status, so builders need no checks */
} dbn_arena;

/* Zeroed scratch, aligned to a cache line. */
void *dbn_alloc(dbn_arena *arena, size_t count, size_t size);
/* State that must survive a checkpoint, such as momentum. Zero when first asked for. */
float *dbn_keep(dbn_arena *arena, const char *name, size_t index, size_t count);
/* Frees what was taken since `blocks` was `mark`. */
void dbn_arena_free_to(dbn_arena *arena, void *mark);
void dbn_arena_free(dbn_arena *arena);

#define DBN_NEW(arena, type, count) ((type *)dbn_alloc(arena, count, sizeof(type)))
