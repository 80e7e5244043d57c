/* Taking cache lines back from other cores before writing them.
 *
 * A store to a line that another core has read waits for that core to give it up. On AMD's
 * processors few such stores overlap, and between chiplets each costs several times a flush
 * and a fetch from memory. Flushing changes no value, so a team measures whether it pays. */
#pragma once
#include "base/team.h"

typedef struct dbn_probe dbn_probe;

/* Returns NULL for one thread, or on a processor with no quick flush. */
dbn_probe *dbn_probes_new(dbn_arena *arena, size_t threads);

/* Every thread of the team must ask. The answer changes as the system moves them between cores. */
bool dbn_reclaiming_pays(dbn_team team, dbn_probe *probes);

/* Only after that has said so. The cells may be of any four-byte type. */
void dbn_reclaim(const void *cells, size_t rows, size_t cols, size_t stride);

/* The probe finds under 1 for cores that share a cache, and 2 to 3 for AMD cores that do not. */
#define DBN_USUAL_GAIN 1.25

/* For tests and benchmarks: sets the gain that the probe must find. */
void dbn_reclaim_above(double gain);
