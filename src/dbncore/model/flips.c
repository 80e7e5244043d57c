#include "model/flips.h"

#include "model/rounding.h"

enum {
    WORD = 64,
    LISTED_AT_ONCE = 4,
    ROW_BYTES = DBN_PANEL * sizeof(uint16_t),
    SOURCES = 2, /* matrices whose rows are kept: the chains, and their proposals */
};

#define NOT_DISCRETE SIZE_MAX /* in place of a row's number of flips */

/* What a row keeps of one matrix. */
typedef struct {
    const float *source; /* or NULL, before it has seen one */
    uint64_t *bits;
    uint16_t *sums;
} kept_row;

typedef struct {
    dbn_rounded_side rounded;
    size_t words;              /* of a row's bits */
    kept_row (*kept)[SOURCES]; /* by row, the latest first */
} direction;

typedef struct {
    dbn_rounded rounded;
    direction up, down;
    size_t max_rows;
    dbn_flip_list *lists; /* one a row */
    uint64_t *bits;       /* room for each row's new states */
    dbn_layer mirror;
} flips;

static direction direction_new(dbn_arena *arena, dbn_rounded_side rounded, size_t rows) {
    direction d = {rounded, dbn_ceil_div(rounded.size, WORD),
                   dbn_alloc(arena, rows, sizeof *d.kept)};
    for (size_t source = 0; source < SOURCES; source++) {
        uint64_t *bits = dbn_alloc(arena, rows, d.words * sizeof *bits);
        uint16_t *sums = dbn_alloc(arena, rows, rounded.width * sizeof *sums);
        for (size_t r = 0; r < rows; r++)
            d.kept[r][source] = (kept_row){NULL, bits + r * d.words, sums + r * rounded.width};
    }
    return d;
}

static void *create(dbn_arena *arena, const dbn_layer *layer, size_t threads) {
    size_t rows = arena->max_rows;
    flips *self = DBN_NEW(arena, flips, 1);
    self->rounded = dbn_rounded_in(layer, layer->prepared), self->max_rows = rows;
    self->mirror = (dbn_layer){.visible = layer->hidden,
                               .hidden = layer->visible,
                               .connection = &dbn_dense,
                               .weights = self->rounded.transpose};
    if (!dbn_has_discrete_units(layer)) return self;
    self->up = direction_new(arena, self->rounded.up, rows);
    self->down = direction_new(arena, self->rounded.down, rows);
    size_t most = dbn_stride(dbn_max(layer->visible.size, layer->hidden.size) + DBN_PAD);
    self->bits = dbn_alloc(arena, rows, dbn_ceil_div(most, WORD) * sizeof *self->bits);
    self->lists = DBN_NEW(arena, dbn_flip_list, rows);
    uint32_t *room = dbn_alloc(arena, 2 * rows, most * sizeof *room);
    for (size_t r = 0; r < rows; r++, room += 2 * most)
        self->lists[r] = (dbn_flip_list){room, room + most, 0, 0};
    return self;
}

static void turn_all_off(const direction *d, const kept_row *kept) {
    memset(kept->bits, 0, d->words * sizeof *kept->bits);
    memcpy(kept->sums, d->rounded.rest, d->rounded.width * sizeof *kept->sums);
}

/* Moves what the row keeps of this matrix to the front, or else what it has kept longest. */
static const kept_row *kept_for(const direction *d, const float *source, size_t r) {
    kept_row *kept = d->kept[r], latest = kept[0];
    if (latest.source != source) kept[0] = kept[1], kept[1] = latest;
    if (!kept->source) turn_all_off(d, kept);
    kept->source = source;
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

/* Appends the rows of a word's few units. It writes some places past the last of them, since a loop
 * that ended on time would be mispredicted for every word. */
static void list_few(uint64_t units, size_t first, uint32_t *rows) {
    do {
        DBN_UNROLLED_FOR(size_t i = 0; i < LISTED_AT_ONCE; i++) {
            size_t unit = first + (size_t)__builtin_ctzll(units | 1ull << 63);
            *rows++ = (uint32_t)(unit * ROW_BYTES);
            units &= units - 1;
        }
    } while (units);
}

/* The same for many, with no branch. */
static void list_many(uint64_t units, size_t first, uint32_t *rows) {
    uvec offsets = ((uvec)lane_numbers() + (uint32_t)first) * ROW_BYTES;
    DBN_UNROLLED_FOR(size_t i = 0; i < WORD; i += LANES, offsets += LANES * ROW_BYTES)
        rows += vec_compress((vec)offsets, (unsigned)(units >> i) & ((1u << LANES) - 1), rows);
}

/* Lists the rows of the units that are on in one state alone, and returns their number. */
static size_t list_units(const direction *d, const uint64_t *on, const uint64_t *off,
                         uint32_t *rows) {
    size_t words = d->words, total = 0;
    for (size_t w = 0; w < words; w++) total += (size_t)__builtin_popcountll(on[w] & ~off[w]);
    bool are_many = LANES >= 8 && total >= LISTED_AT_ONCE * words; /* x86 compresses in one step */
    for (size_t w = 0; w < words; w++) {
        uint64_t units = on[w] & ~off[w];
        if (are_many) list_many(units, w * WORD, rows);
        else list_few(units, w * WORD, rows);
        rows += __builtin_popcountll(units);
    }
    *rows = (uint32_t)(d->rounded.size * ROW_BYTES);
    return total;
}

/* Lists the flips that lead from the kept states to the new ones, which it then keeps. */
static void list_flips(const direction *d, const uint64_t *now, const kept_row *kept,
                       dbn_flip_list *list) {
    uint64_t *before = kept->bits;
    int surplus = 0;
    for (size_t w = 0; w < d->words; w++)
        surplus += __builtin_popcountll(now[w] ^ before[w]) - __builtin_popcountll(now[w]);
    if (surplus > 0) turn_all_off(d, kept);
    list->n_on = list_units(d, now, before, list->on);
    list->n_off = list_units(d, before, now, list->off);
    memcpy(before, now, d->words * sizeof *before);
}

/* Every row visits one panel of the weights while that is in the cache. */
DBN_INLINE void add_panel(const flips *self, const direction *d, size_t col, size_t width,
                          dbn_range rows) {
    const uint16_t *panel = dbn_panel_at(&d->rounded, col);
    DBN_EACH(r, rows)
        if (self->lists[r].n_on != NOT_DISCRETE)
            dbn_add_rows(panel, width, &self->lists[r], d->kept[r]->sums + col);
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
    if (goes_down && *self->rounded.step) dbn_dense.down(context, layer, from, bias, own, out);
    else dbn_dense.up(context, goes_down ? &self->mirror : layer, from, bias, own, out);
}

static void pass(dbn_context *context, const dbn_layer *layer, bool goes_down, dbn_matrix from,
                 const float *bias, dbn_region own, dbn_matrix out) {
    flips *self = layer->state;
    float step = *self->rounded.step;
    if (!step) {
        multiply(context, layer, goes_down, from, bias, own, out);
        return;
    }
    const direction *d = goes_down ? &self->down : &self->up;
    uint64_t *bits = self->bits + own.rows.begin * dbn_max(self->up.words, self->down.words);
    bool needs_floats = false;
    DBN_EACH(r, own.rows) {
        if (read_states(d, dbn_row(from, r), bits))
            list_flips(d, bits, kept_for(d, from.data, r), &self->lists[r]);
        else self->lists[r].n_on = NOT_DISCRETE, needs_floats = true;
    }
    if (needs_floats) multiply(context, layer, goes_down, from, bias, own, out);
    for (size_t col = 0; col < d->rounded.width; col += DBN_PANEL) {
        if (col + DBN_PANEL <= d->rounded.width) add_panel(self, d, col, DBN_PANEL, own.rows);
        else add_panel(self, d, col, DBN_PANEL / 2, own.rows);
    }
    DBN_EACH(r, own.rows)
        if (self->lists[r].n_on != NOT_DISCRETE)
            write_inputs(d->kept[r]->sums, d->rounded.centres, bias, step, dbn_padded(own.cols.end),
                         dbn_row(out, r));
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
                                  .prepare = dbn_round_or_transpose};

void dbn_renew_flips(dbn_team team, const dbn_layer *layer) {
    const flips *self = layer->state;
    DBN_EACH(r, dbn_part(team, self->max_rows, 1))
        for (size_t source = 0; source < SOURCES; source++)
            self->up.kept[r][source].source = self->down.kept[r][source].source = NULL;
    dbn_round_weights(team, layer, &self->rounded);
    dbn_barrier(team);
}
