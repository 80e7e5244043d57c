#include "model/rounding.h"

#include <math.h>

#include "model/context.h"

/* Of the change that rounding makes in a state's energy, at worst. Half its square is about the
 * Kullback-Leibler divergence from the true model: 0.045 nats. */
#define MAX_ENERGY_STD 0.3
#define MAX_STEP 0.01
#define NO_FRACTIONS 0x1.8p23f /* floats near it are whole, so adding it rounds */

enum { LINE = DBN_LINE / sizeof(uint16_t) };

static void *take(float *buffer, size_t *used, size_t n_floats) {
    size_t first = *used;
    *used += dbn_padded(n_floats);
    return buffer ? buffer + first : NULL;
}

static dbn_rounded_side side_in(float *buffer, size_t *used, size_t size, size_t other_size) {
    dbn_rounded_side side = {.size = size, .width = dbn_ceil_div(other_size, LINE) * LINE};
    side.low = take(buffer, used, size);
    side.high = take(buffer, used, size);
    side.centres = take(buffer, used, side.width);
    side.rest = take(buffer, used, side.width / 2);
    size_t row = DBN_PANEL / 2; /* in floats; aligned, since processors fetch lines in pairs */
    *used = dbn_ceil_div(*used, row) * row;
    side.weights = take(buffer, used, dbn_ceil_div(side.width, DBN_PANEL) * (size + 1) * row);
    return side;
}

dbn_rounded dbn_rounded_in(const dbn_layer *layer, float *buffer) {
    size_t n_visible = layer->visible.size, n_hidden = layer->hidden.size, used = 0;
    dbn_rounded rounded = {.step = take(buffer, &used, 1)};
    rounded.size = used;
    float *transpose = take(buffer, &rounded.size, dbn_padded(n_hidden) * dbn_stride(n_visible));
    rounded.transpose = (dbn_matrix){transpose, n_hidden, n_visible, dbn_stride(n_visible)};
    rounded.up = side_in(buffer, &used, n_visible, n_hidden);
    rounded.down = side_in(buffer, &used, n_hidden, n_visible);
    rounded.size = dbn_max(rounded.size, used);
    return rounded;
}

size_t dbn_rounded_size(const dbn_layer *layer) { return dbn_rounded_in(layer, NULL).size; }

static void write_values(const dbn_unit_layer *units, const dbn_rounded_side *side) {
    DBN_EACH_SEGMENT(segment, units)
        DBN_EACH(i, segment->range)
            side->low[i] = segment->type->low, side->high[i] = segment->type->high;
}

/* Sums each variable's largest standard deviation. That is infinite unless they are discrete. */
static double spread_of(const dbn_unit_layer *units) {
    double total = 0;
    DBN_EACH_SEGMENT(segment, units) {
        const dbn_unit_type *type = segment->type;
        double count = (double)(segment->range.end - segment->range.begin);
        total += type->one_hot    ? 1
                 : type->discrete ? count * (type->high - type->low) / 2
                                  : INFINITY;
    }
    return total;
}

bool dbn_has_discrete_units(const dbn_layer *layer) {
    return isfinite(spread_of(&layer->visible) + spread_of(&layer->hidden));
}

/* Loads the weights from LANES units of one side, a vector each, to LANES of the other's. */
DBN_INLINE void load_tile(dbn_matrix weights, bool goes_down, size_t from, size_t to,
                          vec tile[LANES]) {
    size_t row = goes_down ? to : from, col = goes_down ? from : to;
    size_t height = row < weights.rows && col < weights.cols ? weights.rows - row : 0;
    DBN_UNROLLED_FOR(size_t i = 0; i < LANES; i++)
        tile[i] = i < height ? load(weights.data + (row + i) * weights.stride + col) : splat(0);
    if (goes_down) vec_transpose(tile);
}

/* Writes how far some of the other side's inputs can range, where their centres will go. */
DBN_INLINE void find_ranges(const dbn_rounded_side *side, dbn_matrix weights, bool goes_down,
                            dbn_range cols) {
    DBN_EACH(c, cols) side->centres[c] = 0;
    for (size_t unit = 0; unit < side->size; unit += LANES)
        for (size_t c = cols.begin; c < cols.end; c += LANES) {
            vec tile[LANES], range = {0};
            load_tile(weights, goes_down, unit, c, tile);
            DBN_UNROLLED_FOR(size_t i = 0; i < LANES; i++)
                range += vec_abs(tile[i]) * (side->high[unit + i] - side->low[unit + i]);
            store(side->centres + c, load(side->centres + c) + range);
        }
}

static double widest_range(const dbn_rounded_side *side) {
    double widest = 0;
    for (size_t c = 0; c < side->width; c++)
        if (!(side->centres[c] <= widest))
            widest = isnan(side->centres[c]) ? INFINITY : side->centres[c];
    return widest;
}

/* Returns the step at which the widest range of any unit's input takes 16 bits, with room for the
 * roundings to add up; or 0 if that is too coarse. */
static float finest_step(const dbn_layer *layer, const dbn_rounded *rounded) {
    double widest = fmax(1e-6, fmax(widest_range(&rounded->up), widest_range(&rounded->down)));
    double room = 65000 - (double)dbn_max(rounded->up.size, rounded->down.size);
    /* A power of a fixed root of 2, so that every path's sums of floats lead to the same grid. */
    double step = room > 0 ? exp2(ceil(8 * log2(widest / room)) / 8) : INFINITY;
    double spread = sqrt(spread_of(&layer->visible) * spread_of(&layer->hidden) / 12);
    return step <= MAX_STEP && step * spread <= MAX_ENERGY_STD ? (float)step : 0;
}

/* Rounds the weights to a cache line of the other side's sums. */
DBN_INLINE void round_line(const dbn_rounded_side *given, dbn_matrix weights, bool goes_down,
                           size_t first, float step) {
    typedef uint16_t shorts __attribute__((vector_size(2 * LANES), may_alias));
    const dbn_rounded_side side = *given;
    uint16_t *line = dbn_panel_at(&side, first) + first % DBN_PANEL;
    vec rests[LINE / LANES] = {{0}}, spans[LINE / LANES] = {{0}}, gain = splat(1 / step);
    for (size_t unit = 0; unit < side.size; unit += LANES)
        for (size_t v = 0; v < LINE / LANES; v++) {
            vec tile[LANES], rest = {0}, span = {0};
            load_tile(weights, goes_down, unit, first + v * LANES, tile);
            DBN_UNROLLED_FOR(size_t i = 0; i < LANES; i++) {
                if (unit + i == side.size) break;
                vec weight = vec_fma(tile[i], gain, splat(NO_FRACTIONS)) - NO_FRACTIONS;
                vec low = weight * side.low[unit + i], change = weight * side.high[unit + i] - low;
                ((shorts *)(line + (unit + i) * DBN_PANEL))[v] =
                    __builtin_convertvector(__builtin_convertvector(change, ivec), shorts);
                rest += low, span += change;
            }
            rests[v] += rest, spans[v] += span;
        }
    /* The middle of an input's range lies half way from all units off to all of them on. */
    for (size_t v = 0; v < LINE / LANES; v++) {
        ivec half = __builtin_convertvector(spans[v], ivec) / 2;
        ((shorts *)(side.rest + first))[v] = __builtin_convertvector(-half, shorts);
        store(side.centres + first + v * LANES,
              step * (rests[v] + __builtin_convertvector(half, vec)));
    }
}

void dbn_round_weights(dbn_team team, const dbn_layer *layer, const dbn_rounded *rounded) {
    dbn_range hidden = dbn_part(team, rounded->up.width, LINE),
              visible = dbn_part(team, rounded->down.width, LINE);
    if (team.rank == 0)
        write_values(&layer->visible, &rounded->up), write_values(&layer->hidden, &rounded->down);
    dbn_barrier(team);
    find_ranges(&rounded->up, layer->weights, false, hidden);
    find_ranges(&rounded->down, layer->weights, true, visible);
    dbn_barrier(team);
    if (team.rank == 0) *rounded->step = finest_step(layer, rounded);
    dbn_barrier(team);
    if (!*rounded->step) return;
    for (size_t first = hidden.begin; first < hidden.end; first += LINE)
        round_line(&rounded->up, layer->weights, false, first, *rounded->step);
    for (size_t first = visible.begin; first < visible.end; first += LINE)
        round_line(&rounded->down, layer->weights, true, first, *rounded->step);
}

void dbn_round_or_transpose(const dbn_layer *layer, float *buffer) {
    dbn_rounded rounded = dbn_rounded_in(layer, buffer);
    if (dbn_has_discrete_units(layer)) dbn_round_weights(DBN_ALONE, layer, &rounded);
    if (*rounded.step) return;
    memset(buffer, 0, rounded.size * sizeof *buffer);
    dbn_transpose(layer->weights, rounded.transpose.data, rounded.transpose.stride);
}
