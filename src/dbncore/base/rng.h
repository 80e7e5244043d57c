/* Counter-based random numbers: a key is derived from (seed, step, draw, row), and each unit's
 * bits are a hash of that key and its index. No generator state exists to share or to save. */
#pragma once
#include <stdint.h>

typedef uint64_t dbn_key;

/* The SplitMix64 finaliser (Steele, Lea and Flood 2014). */
static inline dbn_key dbn_subkey(dbn_key key, uint64_t counter) {
    uint64_t x = key + (counter + 1) * 0x9E3779B97F4A7C15u;
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9u;
    x = (x ^ x >> 27) * 0x94D049BB133111EBu;
    return x ^ x >> 31;
}

/* In [0, 1): 24 bits cannot round up to 1. */
static inline float dbn_uniform(dbn_key key) { return (float)(key >> 40) * 0x1p-24f; }
