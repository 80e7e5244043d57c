#include "base/arena.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

void *dbn_alloc(dbn_arena *arena, size_t count, size_t size) {
    if (size && count > SIZE_MAX / 2 / size) longjmp(arena->failed, DBN_NO_MEMORY);
    /* calloc leaves pages untouched, so worst-case scratch costs nothing until it is used. */
    void **block = calloc(1, count * size + 2 * DBN_LINE);
    if (!block) longjmp(arena->failed, DBN_NO_MEMORY);
    *block = arena->blocks;
    arena->blocks = block;
    return (char *)block + DBN_LINE - (uintptr_t)block % DBN_LINE;
}

float *dbn_keep(dbn_arena *arena, const char *name, size_t index, size_t count) {
    char slot[128];
    snprintf(slot, sizeof slot, "%s.%s%zu", arena->scope, name, index);
    float *kept = arena->keeper(arena->owner, slot, count);
    if (!kept) longjmp(arena->failed, DBN_BAD_STATE);
    return kept;
}

void dbn_arena_free(dbn_arena *arena) { dbn_arena_free_to(arena, NULL); }

void dbn_arena_free_to(dbn_arena *arena, void *mark) {
    while (arena->blocks != mark) {
        void **block = arena->blocks;
        arena->blocks = *block;
        free(block);
    }
}
