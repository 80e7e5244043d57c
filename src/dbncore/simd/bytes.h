/* Vectors of quads: four bytes in each lane. Four neighbouring quads are a 4 x 4 block.
 *
 * Each path defines:
 *   nearest(x, gain, offset)   the integer nearest to x gain + offset
 *   pack_quads(a, b, c, d)     a quad of each lane's four values, saturated to signed bytes
 *   flip_blocks(from, to, bit) transposes the blocks in FLIPPED_QUADS quads, and toggles `bit` in
 *                              every byte
 *   add_dots(sums, left, right, by)  adds each lane's four products, unsigned times signed
 * No pair of products may pass 32767, since x86 without VNNI saturates there. */
#pragma once
#include "simd/vec.h"

/* Only AVX2: with AVX-512, simd/pair_product.h gains little on Intel and loses on AMD. */
#define HAS_PAIRS (LANES == 8)

typedef enum {
    DBN_PLAIN,  /* the path's own instructions */
    DBN_NARROW, /* the same, in 16-bit sums that widen_sums must read before they overflow */
    DBN_FUSED,  /* VNNI, or Arm's dot product, which only some CPUs of a path have */
} dbn_dots;

enum { FLIPPED_QUADS = LANES < 4 ? 4 : LANES };

typedef int32_t unaligned_ivec __attribute__((vector_size(4 * LANES), aligned(4), may_alias));

DBN_INLINE ivec load_quads(const int32_t *from) { return *(const unaligned_ivec *)from; }
DBN_INLINE void store_quads(int32_t *to, ivec x) { *(unaligned_ivec *)to = x; }
DBN_INLINE ivec splat_quad(int32_t quad) { return (ivec){0} + quad; }

DBN_INLINE ivec add_to_bytes(ivec quads, int term) {
    typedef uint8_t bytes __attribute__((vector_size(4 * LANES)));
    return (ivec)((bytes)quads + (uint8_t)term);
}

#if defined(DBN_AVX512) || defined(DBN_AVX2)

#define HAS_NARROW_SUMS true
#define WEIGHT_ZERO 128 /* makes a weight unsigned, to stand on the left */
#if defined(DBN_AVX512)
#define BYTE_VECTORS 4
#define X86(name, ...) (ivec) _mm512_##name(__VA_ARGS__)
#define FUSED_DOTS "vpdpbusd %2, %1, %0"
typedef __m512i native;
#else
#define BYTE_VECTORS 2
#define X86(name, ...) (ivec) _mm256_##name(__VA_ARGS__)
#if __has_include(<avxvnniintrin.h>)
#define FUSED_DOTS "%{vex%} vpdpbusd %2, %1, %0"
#endif
typedef __m256i native;
#endif

DBN_INLINE ivec flipped(ivec blocks) {
    ivec order = 0x0C080400 + (lane_numbers() & 3) * 0x01010101;
    return X86(shuffle_epi8, (native)blocks, (native)order);
}

DBN_INLINE ivec nearest(vec x, vec gain, vec offset) {
    return X86(cvtps_epi32, vec_fma(x, gain, offset));
}

DBN_INLINE ivec pack_quads(ivec a, ivec b, ivec c, ivec d) {
    return flipped(X86(packs_epi16, (native)X86(packs_epi32, (native)a, (native)b),
                       (native)X86(packs_epi32, (native)c, (native)d)));
}

DBN_INLINE ivec widen_sums(ivec sums) {
    return X86(madd_epi16, (native)sums, (native)splat_quad(0x00010001));
}

DBN_INLINE ivec add_dots(ivec sums, ivec left, ivec right, dbn_dots by) {
#ifdef FUSED_DOTS
    if (by == DBN_FUSED) {
        __asm__(FUSED_DOTS : "+v"(sums) : "v"(left), "v"(right));
        return sums;
    }
#endif
    ivec pairs = X86(maddubs_epi16, (native)left, (native)right);
    /* Left to itself the compiler reorders the sums, or copies each to another register. */
    if (by == DBN_NARROW) __asm__("vpaddw %1, %0, %0" : "+v"(sums) : "v"(pairs));
    else __asm__("vpaddd %1, %0, %0" : "+v"(sums) : "v"(widen_sums(pairs)));
    return sums;
}

#elif defined(DBN_NEON)

#define HAS_NARROW_SUMS false
#define WEIGHT_ZERO 0 /* both sides are signed here, which seven-bit activations allow */
#define BYTE_VECTORS 4

DBN_INLINE ivec flipped(ivec blocks) {
    ivec order = 0x0C080400 + lane_numbers() * 0x01010101;
    return (ivec)vqtbl1q_s8((int8x16_t)blocks, (uint8x16_t)order);
}

DBN_INLINE ivec nearest(vec x, vec gain, vec offset) {
    return vcvtnq_s32_f32(vec_fma(x, gain, offset));
}

DBN_INLINE ivec pack_quads(ivec a, ivec b, ivec c, ivec d) {
    int16x8_t first = vqmovn_high_s32(vqmovn_s32(a), b), last = vqmovn_high_s32(vqmovn_s32(c), d);
    return flipped((ivec)vqmovn_high_s16(vqmovn_s16(first), last));
}

DBN_INLINE ivec widen_sums(ivec sums) { return sums; }

DBN_INLINE ivec add_dots(ivec sums, ivec left, ivec right, dbn_dots by) {
    if (by == DBN_FUSED) { /* sdot, by its encoding's extension so that any Armv8 build takes it */
        __asm__(".arch armv8.2-a+dotprod\n sdot %0.4s, %1.16b, %2.16b"
                : "+w"(sums)
                : "w"(left), "w"(right));
        return sums;
    }
    int8x16_t a = (int8x16_t)left, b = (int8x16_t)right;
    return vpadalq_s16(sums,
                       vpaddq_s16(vmull_s8(vget_low_s8(a), vget_low_s8(b)), vmull_high_s8(a, b)));
}

#else /* The portable twin. */

#define HAS_NARROW_SUMS false
#define WEIGHT_ZERO 128
#define BYTE_VECTORS 2

DBN_INLINE ivec nearest(vec x, vec gain, vec offset) {
    float sum = fmaf(x[0], gain[0], offset[0]);
    return (ivec){fabsf(sum) < 0x1p31f ? (int32_t)rintf(sum) : INT32_MIN};
}

DBN_INLINE ivec pack_quads(ivec a, ivec b, ivec c, ivec d) {
    int32_t values[4] = {a[0], b[0], c[0], d[0]};
    int8_t bytes[4];
    for (int i = 0; i < 4; i++)
        bytes[i] = (int8_t)(values[i] > 127 ? 127 : values[i] < -128 ? -128 : values[i]);
    memcpy(&a, bytes, sizeof bytes);
    return a;
}

DBN_INLINE ivec widen_sums(ivec sums) { return sums; }

DBN_INLINE ivec add_dots(ivec sums, ivec left, ivec right, dbn_dots by) {
    (void)by;
    uint8_t a[4];
    int8_t b[4];
    memcpy(a, &left, sizeof a);
    memcpy(b, &right, sizeof b);
    return sums + (a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3]);
}

#endif

DBN_INLINE void flip_blocks(const int32_t *from, int32_t *to, uint8_t bit) {
#if LANES > 1
    store_quads(to, flipped(load_quads(from)) ^ (int32_t)(bit * 0x01010101u));
#else
    uint8_t before[16], after[16];
    memcpy(before, from, sizeof before);
    for (int i = 0; i < 16; i++) after[i] = before[i % 4 * 4 + i / 4] ^ bit;
    memcpy(to, after, sizeof after);
#endif
}
