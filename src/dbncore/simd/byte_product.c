#include "simd/byte_product.h"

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
    for (const size_t *offset = left.offsets + range.begin, *end = left.offsets + range.end;
         offset != end; offset++, block += 4) {
        const int32_t *row = in_one_register(panel + *offset);
        ivec right[BYTE_VECTORS];
        DBN_UNROLLED_FOR(size_t v = 0; v < vectors; v++) right[v] = load_quads(row + v * LANES);
        EACH_SUM(r, v, vectors)
            sums[r][v] = add_dots(sums[r][v], splat_quad(block[r]), right[v], by);
    }
}

DBN_INLINE void fetch_upcoming(const dbn_byte_product *p, size_t col, size_t vectors) {
    for (size_t i = 0; i < DBN_MOST_UPCOMING && p->upcoming[i]; i++)
        DBN_UNROLLED_FOR(size_t r = 0; r < 4; r++) {
            const float *row = in_one_register(p->upcoming[i] + r * p->upcoming_stride + col);
            DBN_UNROLLED_FOR(size_t c = 0; c < vectors * LANES; c += DBN_PAD)
                __builtin_prefetch(row + c, 0, 2);
        }
}

DBN_INLINE void write_sums(tile sums, const dbn_byte_product *p, size_t col, size_t vectors,
                           size_t rows, bool has_start, bool has_copy) {
    const float *noise = noise_at(p->copy_key, col), *steps = in_one_register(p->steps + col);
    vec keep = splat(p->keep), gain = splat(p->copy_gain);
    int32_t *copy = has_copy ? p->copy + col : NULL;
    const float *start[4];
    float *out[4];
    DBN_UNROLLED_FOR(size_t r = 0; r < 4; r++) {
        start[r] = has_start ? in_one_register(p->start + r * p->start_stride + col) : NULL;
        out[r] = in_one_register(p->out.data + r * p->out.stride + col);
    }
    DBN_UNROLLED_FOR(size_t v = 0; v < vectors; v++) {
        vec step = load(steps + v * LANES), values[4] = {0};
        DBN_UNROLLED_FOR(size_t r = 0; r < 4; r++) {
            if (r >= rows) break;
            vec kept = has_start ? keep * load(start[r] + v * LANES) : splat(0);
            values[r] = vec_fma(__builtin_convertvector(sums[r][v], vec), step, kept);
            store(out[r] + v * LANES, values[r]);
        }
        if (has_copy)
            store_quads(copy + v * LANES, round_to_quads(values, gain, load(noise + v * LANES)));
    }
}

DBN_INLINE void multiply_panel(dbn_strip left, const dbn_byte_product *p, size_t col,
                               size_t vectors, dbn_dots by) {
    tile sums;
    EACH_SUM(r, v, vectors)
        sums[r][v] = p->corrections ? load_quads(p->corrections + col + v * LANES) : (ivec){0};
    fetch_upcoming(p, col, vectors);
    if (by != DBN_NARROW) add_blocks(sums, left, dbn_upto(left.count), p->right + col, vectors, by);
    for (size_t first = 0; by == DBN_NARROW && first < left.count; first += NARROW_DEPTH) {
        tile narrow;
        EACH_SUM(r, v, vectors) narrow[r][v] = (ivec){0};
        dbn_range range = {first, dbn_min(first + NARROW_DEPTH, left.count)};
        add_blocks(narrow, left, range, p->right + col, vectors, by);
        EACH_SUM(r, v, vectors) sums[r][v] += widen_sums(narrow[r][v]);
    }
    /* The usual cases get code without branches. */
    if (p->out.rows < 4) write_sums(sums, p, col, vectors, p->out.rows, p->start, p->copy);
    else if (p->copy) write_sums(sums, p, col, vectors, 4, true, true);
    else if (p->start) write_sums(sums, p, col, vectors, 4, true, false);
    else write_sums(sums, p, col, vectors, 4, false, false);
}

DBN_INLINE void multiply(dbn_strip left, const dbn_byte_product *restrict p, dbn_dots by) {
    size_t col = 0, cols = whole_vectors(p->out.cols);
    for (; col + DBN_BYTE_PANEL <= cols; col += DBN_BYTE_PANEL)
        multiply_panel(left, p, col, BYTE_VECTORS, by);
    if (BYTE_VECTORS > 2 && col + 2 * LANES <= cols) {
        multiply_panel(left, p, col, 2, by);
        col += 2 * LANES;
    }
    if (col < cols) multiply_panel(left, p, col, 1, by);
}

void dbn_multiply_bytes(const dbn_strip *left, const dbn_byte_product *product) {
    if (fuses) multiply(*left, product, DBN_FUSED);
    else if (HAS_NARROW_SUMS && product->has_bits) multiply(*left, product, DBN_NARROW);
    else multiply(*left, product, DBN_PLAIN);
}
