/* The connection for long chains on fixed weights, which pays only for the units that flip.
 *
 * Each row keeps its last states as bits, and the other side's inputs as sums of 16-bit weights. A
 * pass adds the weights of the units that turned on and subtracts those that turned off, or starts
 * afresh if that is less work. Integer sums are exact, so what a row keeps changes only the time.
 *
 * Where the weights cannot be rounded, or a row's values are not discrete, it multiplies floats. */
#include "model/connection.h"
#include "model/rounding.h"

enum {
    WORD = 64,
    LISTED_AT_ONCE = 4,
    SOURCES = 2, /* matrices whose rows are kept: the chains, and their proposals */
};

typedef struct {
    const float *source;
    size_t rows;    /* that have been seen */
    uint64_t *bits; /* of each row */
    uint16_t *sums;
} kept_rows;

typedef struct {
    dbn_rounded_side rounded;
    size_t words; /* of a row's bits */
    kept_rows kept[SOURCES];
    size_t latest;
} direction;

typedef struct {
    float step;
    direction up, down;
    dbn_flip_list *lists; /* one a row */
    uint64_t *bits;       /* of the row in hand */
    dbn_layer mirror;
} flips;

static direction direction_new(dbn_arena *arena, dbn_rounded_side rounded) {
    direction d = {.rounded = rounded, .words = dbn_ceil_div(rounded.size, WORD)};
    for (kept_rows *kept = d.kept; kept < d.kept + SOURCES; kept++) {
        kept->bits = dbn_alloc(arena, arena->max_rows, d.words * sizeof *kept->bits);
        kept->sums = dbn_alloc(arena, arena->max_rows, rounded.width * sizeof *kept->sums);
    }
    return d;
}

static void *create(dbn_arena *arena, const dbn_layer *layer, size_t threads) {
    dbn_rounded rounded = dbn_rounded_in(layer, layer->prepared);
    flips *self = DBN_NEW(arena, flips, 1);
    self->mirror = (dbn_layer){.visible = layer->hidden,
                               .hidden = layer->visible,
                               .connection = &dbn_dense,
                               .weights = rounded.transpose};
    if (!(self->step = *rounded.step)) return self;
    self->up = direction_new(arena, rounded.up), self->down = direction_new(arena, rounded.down);
    size_t most = dbn_stride(dbn_max(layer->visible.size, layer->hidden.size) + LISTED_AT_ONCE);
    self->bits = DBN_NEW(arena, uint64_t, dbn_ceil_div(most, WORD));
    self->lists = DBN_NEW(arena, dbn_flip_list, arena->max_rows);
    uint32_t *room = dbn_alloc(arena, 2 * arena->max_rows, most * sizeof *room);
    for (size_t r = 0; r < arena->max_rows; r++, room += 2 * most)
        self->lists[r] = (dbn_flip_list){room, room + most, 0, 0};
    return self;
}

static kept_rows *kept_for(direction *d, dbn_matrix from) {
    if (d->kept[d->latest].source != from.data) d->latest = (d->latest + 1) % SOURCES;
    kept_rows *kept = &d->kept[d->latest];
    kept->source = from.data;
    for (; kept->rows < from.rows; kept->rows++)
        memcpy(kept->sums + kept->rows * d->rounded.width, d->rounded.rest,
               d->rounded.width * sizeof *d->rounded.rest);
    return kept;
}

/* Writes a bit for each unit that is on, and tells whether all the others are off. */
static bool read_states(const direction *d, const float *row, uint64_t *bits) {
    ivec is_discrete = ~(ivec){0};
    for (size_t first = 0; first < d->rounded.size; first += WORD) {
        uint64_t word = 0;
        if (first + WORD <= d->rounded.size) {
            DBN_UNROLLED_FOR(size_t i = 0; i < WORD; i += LANES) {
                vec values = load(row + first + i);
                ivec is_on = values == load(d->rounded.high + first + i);
                is_discrete &= is_on | (values == load(d->rounded.low + first + i));
                word |= lane_bits(is_on) << i;
            }
        } else {
            for (size_t i = first; i < d->rounded.size; i += LANES) {
                vec values = load_upto(row + i, d->rounded.size - i);
                ivec is_on = values == load(d->rounded.high + i);
                is_discrete &= is_on | (values == load(d->rounded.low + i));
                word |= lane_bits(is_on & first_lanes(d->rounded.size - i)) << (i - first);
            }
        }
        bits[first / WORD] = word;
    }
    return !lane_bits(~is_discrete);
}

/* Lists the units that are on in one state alone. It writes a few places past the last of them,
 * since a loop that ended on time would be mispredicted for every word. */
static size_t list_units(const uint64_t *on, const uint64_t *off, size_t words, uint32_t *units) {
    size_t count = 0;
    for (size_t w = 0; w < words; w++) {
        uint64_t left = on[w] & ~off[w];
        uint32_t *next = units + count;
        count += (size_t)__builtin_popcountll(left);
        do {
            DBN_UNROLLED_FOR(size_t i = 0; i < LISTED_AT_ONCE; i++) {
                *next++ = (uint32_t)(w * WORD + (size_t)__builtin_ctzll(left | 1ull << 63));
                left &= left - 1;
            }
        } while (left);
    }
    return count;
}

/* Lists the flips that lead from the kept states to the new ones, which it then keeps. */
static void list_flips(const direction *d, const uint64_t *now, uint64_t *before, uint16_t *sums,
                       dbn_flip_list *list) {
    int surplus = 0;
    for (size_t w = 0; w < d->words; w++)
        surplus += __builtin_popcountll(now[w] ^ before[w]) - __builtin_popcountll(now[w]);
    if (surplus > 0) {
        memset(before, 0, d->words * sizeof *before);
        memcpy(sums, d->rounded.rest, d->rounded.width * sizeof *sums);
    }
    list->n_on = list_units(now, before, d->words, list->on);
    list->n_off = list_units(before, now, d->words, list->off);
    memcpy(before, now, d->words * sizeof *before);
}

static void write_inputs(const uint16_t *restrict sums, const float *restrict centres,
                         const float *restrict bias, float step, size_t count,
                         float *restrict out) {
    for (size_t c = 0; c < count; c++)
        out[c] = (bias ? bias[c] : 0) + (centres[c] + step * (float)(int16_t)sums[c]);
}

static void multiply(dbn_context *context, const dbn_layer *layer, bool goes_down, dbn_matrix from,
                     const float *bias, dbn_region own, dbn_matrix out) {
    flips *self = layer->state;
    if (goes_down && self->step) dbn_dense.down(context, layer, from, bias, own, out);
    else dbn_dense.up(context, goes_down ? &self->mirror : layer, from, bias, own, out);
}

#define NOT_DISCRETE SIZE_MAX /* in place of a row's number of flips */

static void pass(dbn_context *context, const dbn_layer *layer, bool goes_down, dbn_matrix from,
                 const float *bias, dbn_region own, dbn_matrix out) {
    flips *self = layer->state;
    if (!self->step) {
        multiply(context, layer, goes_down, from, bias, own, out);
        return;
    }
    direction *d = goes_down ? &self->down : &self->up;
    kept_rows *kept = kept_for(d, from);
    bool needs_floats = false;
    for (size_t r = 0; r < from.rows; r++) {
        if (read_states(d, dbn_row(from, r), self->bits))
            list_flips(d, self->bits, kept->bits + r * d->words, kept->sums + r * d->rounded.width,
                       &self->lists[r]);
        else self->lists[r].n_on = NOT_DISCRETE, needs_floats = true;
    }
    if (needs_floats) multiply(context, layer, goes_down, from, bias, own, out);
    /* Every row visits one panel of the weights while that is in the cache. */
    for (size_t col = 0, n_to = dbn_padded(own.cols.end); col < n_to; col += d->rounded.panel) {
        size_t width = dbn_min(d->rounded.panel, d->rounded.width - col);
        for (size_t r = 0; r < from.rows; r++) {
            if (self->lists[r].n_on == NOT_DISCRETE) continue;
            uint16_t *sums = kept->sums + r * d->rounded.width + col;
            dbn_add_rows(d->rounded.weights + col * d->rounded.size, width, self->lists[r], r > 0,
                         sums);
            write_inputs(sums, d->rounded.centres + col, bias ? bias + col : NULL, self->step,
                         dbn_min(width, n_to - col), dbn_row(out, r) + col);
        }
    }
}

static void up(dbn_context *context, const dbn_layer *layer, dbn_matrix visible, const float *bias,
               dbn_region own, dbn_matrix out) {
    pass(context, layer, false, visible, bias, own, out);
}

static void down(dbn_context *context, const dbn_layer *layer, dbn_matrix hidden, const float *bias,
                 dbn_region own, dbn_matrix out) {
    pass(context, layer, true, hidden, bias, own, out);
}

const dbn_connection dbn_flips = {.name = "flips",
                                  .up = up,
                                  .down = down,
                                  .create = create,
                                  .prepared_size = dbn_rounded_size,
                                  .prepare = dbn_round_weights};
