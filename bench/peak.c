/* Loops that show the most this CPU can do, for kernels.py. Each returns the FLOPs it did. */
#ifdef __AVX512F__
enum { LANES = 16 };
#elif defined(__AVX__)
enum { LANES = 8 };
#else
enum { LANES = 4 };
#endif
enum { SUMS = 12, STEPS = 20000000 };
typedef float vec __attribute__((vector_size(4 * LANES)));

vec memory[1 << 12], factor;

static double finish(const vec *sums, double steps) {
    for (int i = 0; i < SUMS; i++) memory[i] = sums[i];
    return 2.0 * LANES * SUMS * steps;
}

double from_registers(void) {
    vec sums[SUMS], scale = factor;
    for (int i = 0; i < SUMS; i++) sums[i] = memory[i];
    for (int step = 0; step < STEPS; step++) {
#pragma GCC unroll 12
        for (int i = 0; i < SUMS; i++) sums[i] = sums[i] * scale + scale;
    }
    return finish(sums, STEPS);
}

double from_cache(int bytes) {
    vec sums[SUMS] = {0}, scale = factor;
    int groups = bytes / (int)sizeof sums, rounds = STEPS / groups;
    for (int round = 0; round < rounds; round++) {
        for (const vec *row = memory; row < memory + groups * SUMS; row += SUMS) {
#pragma GCC unroll 12
            for (int i = 0; i < SUMS; i++) sums[i] += row[i] * scale;
        }
    }
    return finish(sums, (double)rounds * groups);
}
