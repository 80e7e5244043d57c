/* Counter-based random numbers: a key is derived from (seed, step, draw, row), and each unit's
 * bits are a hash of that key and its index. No generator state exists to share or to save. */
#pragma once
#include <stdint.h>
#include <string.h>

typedef uint64_t dbn_key;

/* The SplitMix64 finaliser (Steele, Lea and Flood 2014). */
static inline dbn_key dbn_subkey(dbn_key key, uint64_t counter) {
    uint64_t x = key + (counter + 1) * 0x9E3779B97F4A7C15u;
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9u;
    x = (x ^ x >> 27) * 0x94D049BB133111EBu;
    return x ^ x >> 31;
}

/* Keys noise by what a row holds, so that its score does not depend on where it stands. */
static inline dbn_key dbn_content_key(dbn_key key, const float *row, size_t count) {
    for (size_t i = 0; i < count; i++) {
        uint32_t bits;
        memcpy(&bits, &row[i], sizeof bits);
        if (row[i] != 0 && row[i] == row[i]) key = dbn_subkey(key, (uint64_t)i << 32 | bits);
    }
    return key;
}

/* In [0, 1): 24 bits cannot round up to 1. */
static inline float dbn_uniform(dbn_key key) { return (float)(key >> 40) * 0x1p-24f; }
