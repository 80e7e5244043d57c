#include "simd/byte_product.h"

static bool fuses;

void dbn_use_fused_dots(bool use) { fuses = use; }

void dbn_list_blocks(const int32_t *blocks, size_t step, size_t depth, size_t right_stride,
                     dbn_strip *strip) {
    int32_t *listed = strip->blocks;
    size_t *offsets = strip->offsets, count = 0;
    for (size_t k = 0; k < depth; k++, blocks += step) {
        uint64_t halves[2];
        memcpy(halves, blocks, sizeof halves);
        memcpy(listed + 4 * count, blocks, sizeof halves);
        offsets[count] = k * right_stride;
        count += (halves[0] | halves[1]) != 0;
    }
    strip->count = count;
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

DBN_INLINE void multiply_panel(dbn_strip left, const dbn_byte_product *p, size_t col,
                               size_t vectors, dbn_dots by) {
    tile sums;
    EACH_SUM(r, v, vectors)
        sums[r][v] = p->corrections ? load_quads(p->corrections + col + v * LANES) : (ivec){0};
    /* The weights that the next strip will land in arrive while these sums are made. */
    DBN_UNROLLED_FOR(size_t r = 0; r < 4; r++) {
        if (!p->ahead) break;
        const float *row = in_one_register(p->start + p->ahead + r * p->start_stride + col);
        DBN_UNROLLED_FOR(size_t c = 0; c < vectors * LANES; c += DBN_PAD)
            __builtin_prefetch(row + c, 0, 2);
    }
    if (by != DBN_NARROW) add_blocks(sums, left, dbn_upto(left.count), p->right + col, vectors, by);
    for (size_t first = 0; by == DBN_NARROW && first < left.count; first += NARROW_DEPTH) {
        tile narrow;
        EACH_SUM(r, v, vectors) narrow[r][v] = (ivec){0};
        dbn_range range = {first, dbn_min(first + NARROW_DEPTH, left.count)};
        add_blocks(narrow, left, range, p->right + col, vectors, by);
        EACH_SUM(r, v, vectors) sums[r][v] += widen_sums(narrow[r][v]);
    }
    DBN_UNROLLED_FOR(size_t r = 0; r < 4; r++) {
        if (r == p->out.rows) break;
        const float *start =
            p->start ? in_one_register(p->start + r * p->start_stride + col) : NULL;
        const float *steps = in_one_register(p->steps + col);
        float *out = in_one_register(p->out.data + r * p->out.stride + col);
        DBN_UNROLLED_FOR(size_t v = 0; v < vectors; v++) {
            vec change = __builtin_convertvector(sums[r][v], vec), step = load(steps + v * LANES);
            store(out + v * LANES,
                  vec_fma(change, step, p->start ? p->keep * load(start + v * LANES) : splat(0)));
        }
    }
}

DBN_INLINE void multiply(dbn_strip left, const dbn_byte_product p, dbn_dots by) {
    size_t col = 0, cols = whole_vectors(p.out.cols);
    for (; col + DBN_BYTE_PANEL <= cols; col += DBN_BYTE_PANEL)
        multiply_panel(left, &p, col, BYTE_VECTORS, by);
    if (BYTE_VECTORS > 2 && col + 2 * LANES <= cols) {
        multiply_panel(left, &p, col, 2, by);
        col += 2 * LANES;
    }
    if (col < cols) multiply_panel(left, &p, col, 1, by);
}

void dbn_multiply_bytes(const dbn_strip *left, const dbn_byte_product *product) {
    if (fuses) multiply(*left, *product, DBN_FUSED);
    else if (HAS_NARROW_SUMS && product->has_bits) multiply(*left, *product, DBN_NARROW);
    else multiply(*left, *product, DBN_PLAIN);
}
