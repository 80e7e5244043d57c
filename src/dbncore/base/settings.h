/* Named numbers and arrays, so that a new objective or optimiser needs no new binding. */
#pragma once
#include <stddef.h>
#include <string.h>

typedef struct {
    const char *name;
    double value; /* for an array, its length */
    const float *array;
} dbn_setting;

typedef struct {
    const dbn_setting *items;
    size_t count;
} dbn_settings;

/* A setting that was not given reads as zero, or as no array. */
static inline dbn_setting dbn_lookup(dbn_settings settings, const char *name) {
    for (size_t i = 0; i < settings.count; i++)
        if (!strcmp(settings.items[i].name, name)) return settings.items[i];
    return (dbn_setting){name, 0, NULL};
}

static inline float dbn_real(dbn_settings settings, const char *name) {
    return (float)dbn_lookup(settings, name).value;
}

static inline size_t dbn_count(dbn_settings settings, const char *name) {
    return (size_t)dbn_lookup(settings, name).value;
}

static inline const float *dbn_array(dbn_settings settings, const char *name) {
    return dbn_lookup(settings, name).array;
}
