#include "simd/byte_product.h"

enum { FETCHED_AHEAD = 64 }; /* columns of the weights that a step lands in */

static bool fuses;

void dbn_use_fused_dots(bool use) { fuses = use; }

dbn_strip dbn_list_columns(dbn_quads quads, size_t depth, size_t right_stride, dbn_strip room) {
    size_t count = 0;
    for (size_t k = 0; k < depth; k++, quads.data += quads.stride) {
        uint64_t halves[2];
        memcpy(halves, quads.data, sizeof halves);
        memcpy(room.blocks + 4 * count, quads.data, sizeof halves);
        room.offsets[count] = k * right_stride;
        count += (halves[0] | halves[1]) != 0;
    }
    room.count = count;
    return room;
}

dbn_strip dbn_list_rows(const int32_t *quads, size_t depth, size_t right_stride, dbn_strip room) {
    room = dbn_list_columns((dbn_quads){(int32_t *)quads, 4}, depth, right_stride, room);
    for (size_t i = 0; i < 4 * room.count; i += FLIPPED_QUADS)
        flip_blocks(room.blocks + i, room.blocks + i, 0);
    return room;
}

void dbn_transpose_quads(dbn_quads from, size_t rows, size_t cols, dbn_quads to) {
    for (size_t r = 0; r < rows; r += 4)
        for (size_t c = 0; c < cols; c += FLIPPED_QUADS) {
            int32_t blocks[FLIPPED_QUADS];
            flip_blocks(dbn_quads_at(from, r, c).data, blocks, 0);
            DBN_UNROLLED_FOR(size_t i = 0; i < FLIPPED_QUADS; i += 4)
                memcpy(dbn_quads_at(to, c + i, r).data, blocks + i, 4 * sizeof *blocks);
        }
}

const int32_t *dbn_correct_for(int zero, dbn_quads right, size_t depth, size_t cols,
                               int32_t *corrections) {
    for (size_t c = 0; zero && c < cols; c += LANES) {
        ivec sums = {0};
        for (size_t k = 0; k < depth; k++)
            sums = add_dots(sums, splat_quad(0x01010101),
                            load_quads(right.data + k * right.stride + c), DBN_PLAIN);
        store_quads(corrections + c, -zero * sums);
    }
    return zero ? corrections : NULL;
}

typedef ivec tile[4][BYTE_VECTORS];

#define EACH_SUM(r, v, vectors) \
    DBN_UNROLLED_FOR(size_t r = 0; r < 4; r++) \
        DBN_UNROLLED_FOR(size_t v = 0; v < (vectors); v++)

/* Indexed addresses decode more slowly, and the compiler would keep one for each vector. */
DBN_INLINE void *in_one_register(const void *address) {
    __asm__("" : "+r"(address));
    return (void *)address;
}

DBN_INLINE void add_blocks(tile sums, dbn_strip left, dbn_range range, const int32_t *panel,
                           size_t vectors, dbn_dots by) {
    const int32_t *block = left.blocks + 4 * range.begin;
    panel = in_one_register(panel);
    for (const size_t *offset = left.offsets + range.begin, *end = left.offsets + range.end;
         offset != end; offset++, block += 4) {
        const int32_t *row = in_one_register(panel + *offset);
        ivec right[BYTE_VECTORS];
        DBN_UNROLLED_FOR(size_t v = 0; v < vectors; v++) right[v] = load_quads(row + v * LANES);
        EACH_SUM(r, v, vectors)
            sums[r][v] = add_dots(sums[r][v], splat_quad(block[r]), right[v], by);
    }
}

DBN_INLINE void find_sums(tile sums, dbn_strip left, const dbn_byte_product *p, size_t col,
                          size_t vectors, dbn_dots by) {
    const int32_t *panel = p->right + col;
    if (by != DBN_NARROW) {
        EACH_SUM(r, v, vectors) sums[r][v] = (ivec){0};
        add_blocks(sums, left, dbn_upto(left.count), panel, vectors, by);
    } else {
        for (size_t first = 0; first == 0 || first < left.count; first += NARROW_DEPTH) {
            tile narrow;
            EACH_SUM(r, v, vectors) narrow[r][v] = (ivec){0};
            dbn_range range = {first, dbn_min(first + NARROW_DEPTH, left.count)};
            add_blocks(narrow, left, range, panel, vectors, by);
            EACH_SUM(r, v, vectors)
                sums[r][v] =
                    first ? sums[r][v] + widen_sums(narrow[r][v]) : widen_sums(narrow[r][v]);
        }
    }
    if (p->corrections)
        EACH_SUM(r, v, vectors) sums[r][v] += load_quads(p->corrections + col + v * LANES);
}

DBN_INLINE void fetch(const float *strip, size_t stride, size_t vectors) {
    DBN_UNROLLED_FOR(size_t r = 0; r < 4; r++, strip = in_one_register(strip + stride))
        DBN_UNROLLED_FOR(size_t c = 0; c < vectors * LANES; c += DBN_PAD)
            __builtin_prefetch(strip + c);
}

DBN_INLINE void multiply_panel(dbn_strip left, const dbn_byte_product *p, size_t col,
                               size_t vectors, dbn_dots by, size_t rows, bool descends) {
    tile sums;
    size_t stride = p->out.stride;
    if (descends) fetch(p->out.data + FETCHED_AHEAD + col, stride, vectors);
    for (size_t i = 0; !descends && i < DBN_MOST_UPCOMING && p->upcoming[i]; i++)
        fetch(p->upcoming[i] + col, p->upcoming_stride, vectors);
    find_sums(sums, left, p, col, vectors, by);

    const float *steps = in_one_register(p->steps + col), *noise = noise_at(p->copy_key, col);
    const float *bias = p->bias ? p->bias + col : NULL;
    int32_t *copy = descends ? p->copy + col : NULL;
    vec keep = splat(p->keep), gain = splat(p->copy_gain);
    float *out[4] = {in_one_register(p->out.data + col)};
    DBN_UNROLLED_FOR(size_t r = 1; r < 4; r++) out[r] = in_one_register(out[r - 1] + stride);
    DBN_UNROLLED_FOR(size_t v = 0; v < vectors; v++) {
        vec step = load(steps + v * LANES), values[4] = {0};
        vec start = !descends && bias ? load(bias + v * LANES) : splat(0);
        DBN_UNROLLED_FOR(size_t r = 0; r < 4; r++) {
            if (r >= rows) break;
            if (descends) start = keep * load(out[r] + v * LANES);
            values[r] = vec_fma(__builtin_convertvector(sums[r][v], vec), step, start);
            store(out[r] + v * LANES, values[r]);
        }
        if (descends)
            store_quads(copy + v * LANES, round_to_quads(values, gain, load(noise + v * LANES)));
    }
}

DBN_INLINE void multiply(dbn_strip left, const dbn_byte_product *p, dbn_dots by, bool descends) {
    size_t col = 0, cols = whole_vectors(p->out.cols);
    for (; p->out.rows == 4 && col + DBN_BYTE_PANEL <= cols; col += DBN_BYTE_PANEL)
        multiply_panel(left, p, col, BYTE_VECTORS, by, 4, descends);
    for (; col + 2 * LANES <= cols; col += 2 * LANES)
        multiply_panel(left, p, col, 2, by, p->out.rows, descends);
    if (col < cols) multiply_panel(left, p, col, 1, by, p->out.rows, descends);
}

/* Each is a function of its own. Inlined into one, their loops run out of registers. */
#define KERNEL(name, by, descends) \
    __attribute__((noinline)) static void name(const dbn_strip *left, const dbn_byte_product *p) { \
        multiply(*left, p, by, descends); \
    }
KERNEL(multiply_plain, DBN_PLAIN, false)
KERNEL(multiply_narrow, DBN_NARROW, false)
KERNEL(multiply_fused, DBN_FUSED, false)
KERNEL(descend_plain, DBN_PLAIN, true)
KERNEL(descend_narrow, DBN_NARROW, true)
KERNEL(descend_fused, DBN_FUSED, true)

void dbn_multiply_bytes(const dbn_strip *left, const dbn_byte_product *p) {
    if (fuses) (p->copy ? descend_fused : multiply_fused)(left, p);
    else if (HAS_NARROW_SUMS && p->has_bits) (p->copy ? descend_narrow : multiply_narrow)(left, p);
    else (p->copy ? descend_plain : multiply_plain)(left, p);
}
