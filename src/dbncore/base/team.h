/* A team of OpenMP threads that run one function together. */
#pragma once
#include <stdatomic.h>

#include "base/matrix.h"

typedef struct {
    _Alignas(64) atomic_size_t value;
} dbn_counter;

typedef struct {
    size_t rank, size;
    dbn_counter *arrivals;
} dbn_team;

#define DBN_ALONE ((dbn_team){0, 1, NULL})

/* Runs `body` on up to `threads` threads, with denormals flushed. The runtime may grant fewer,
 * so `body` must go by team.size. */
void dbn_team_run(size_t threads, void (*body)(void *argument, dbn_team team), void *argument);
void dbn_team_init(void);
size_t dbn_max_threads(void);
size_t dbn_thread_limit(void);
/* A clock to compare threads by, which stands still if there can be only one. */
double dbn_seconds(void);

/* One step of a wait that has taken so many: it spins briefly, then yields the core. */
void dbn_pause(size_t spins);
/* Pauses until the counter has reached `value`. */
void dbn_wait_until(dbn_counter *counter, size_t value);
void dbn_barrier(dbn_team team);

/* This thread's part of 0..count, cut at multiples of `grain`. */
static inline dbn_range dbn_part(dbn_team team, size_t count, size_t grain) {
    size_t grains = dbn_ceil_div(count, grain);
    return (dbn_range){dbn_min(count, grains * team.rank / team.size * grain),
                       dbn_min(count, grains * (team.rank + 1) / team.size * grain)};
}

/* Offers this core to another thread, if one wants it. */
void dbn_yield(void);
