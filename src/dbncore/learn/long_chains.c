#include "learn/long_chains.h"

#include "model/flips.h"
#include "model/rounding.h"
#include "simd/pair_product.h"

/* Costs for one chain, in sweeps by flips in which every hidden unit flips. */
#define SWEEP_IN_FLOATS 0.55f
#define SWEEP_IN_BYTES (dbn_multiplies_pairs() ? 0.25f : 0.12f)
#define FIRST_SWEEP 1.0f
#define ROUNDING 15.0f /* which all the chains share */

enum {
    MIN_UNITS = 64, /* on each side; with fewer, finding the flips costs more than a product */
    JUDGED_ROWS = 16,
};

struct dbn_long_chains {
    dbn_layer layer;
    float max_flip_rate;
};

dbn_long_chains *dbn_long_chains_new(dbn_arena *arena, const dbn_layer *layer, size_t chains,
                                     size_t steps) {
    float by_products = layer->connection->reads_bytes ? SWEEP_IN_BYTES : SWEEP_IN_FLOATS;
    float max_flip_rate = by_products - (FIRST_SWEEP + ROUNDING / (float)chains) / (float)steps;
    if (max_flip_rate <= 0 || dbn_min(layer->visible.size, layer->hidden.size) < MIN_UNITS ||
        !dbn_has_discrete_units(layer))
        return NULL;
    dbn_long_chains *self = DBN_NEW(arena, dbn_long_chains, 1);
    *self = (dbn_long_chains){*layer, max_flip_rate};
    self->layer.connection = &dbn_flips;
    self->layer.prepared = DBN_NEW(arena, float, dbn_rounded_size(layer));
    self->layer.state = dbn_flips.create(arena, &self->layer, 1);
    return self;
}

/* The fraction of the units in which two draws from these means differ. */
static float flip_rate(const dbn_unit_layer *units, dbn_matrix means) {
    float total = 0;
    for (size_t r = 0; r < means.rows; r++)
        DBN_EACH_SEGMENT(segment, units) {
            float low = segment->type->low, high = segment->type->high, variances = 0;
            DBN_EACH(i, segment->range)
                variances += (dbn_row(means, r)[i] - low) * (high - dbn_row(means, r)[i]);
            total += 2 * variances / ((high - low) * (high - low));
        }
    return total / (float)(means.rows * units->size);
}

const dbn_layer *dbn_layer_by_flips(const dbn_long_chains *self, dbn_team team, dbn_matrix means) {
    if (!self || means.rows < team.size) return NULL;
    const dbn_layer *layer = &self->layer;
    dbn_matrix judged = dbn_top(means, dbn_min(means.rows, JUDGED_ROWS));
    if (!(flip_rate(&layer->hidden, judged) < self->max_flip_rate)) return NULL;
    dbn_renew_flips(team, layer);
    return *dbn_rounded_in(layer, layer->prepared).step ? layer : NULL;
}
