// target[block, a, sample] = Σ over b of matrix[a, b] · source[block, b, sample]
//
// Each slice may have its own matrix, and the slices may share one source.
#include "clarmor.h"

// The neighbouring samples that one item takes, with real and imaginary parts in turn.
#if VECTOR_WIDTH == 1
#define SAMPLES 1
typedef float2 Samples;
#define LOAD vload2
#define STORE vstore2
#else
#define SAMPLES 4
typedef float8 Samples;
#define LOAD vload8
#define STORE vstore8
#endif

// The target coils that share each load.
#define AT_ONCE 4

typedef union {
    Samples all;
    float2 each[SAMPLES];
} Lanes;

INLINE Samples load(global const float2* from, int count) {
    if (count == SAMPLES) return LOAD(0, (global const float*)from);
    Lanes lanes = {(Samples)0};
    for (int lane = 0; lane < count; lane++) lanes.each[lane] = from[lane];
    return lanes.all;
}

INLINE void store(global float2* to, Samples values, int count) {
    if (count == SAMPLES) {
        STORE(values, 0, (global float*)to);
        return;
    }
    const Lanes lanes = {values};
    for (int lane = 0; lane < count; lane++) to[lane] = lanes.each[lane];
}

kernel void mix_coils(global const float2* matrix, global const float2* source, global float2* target,
                      ulong blocks, ulong source_blocks, ulong blocks_per_matrix, int rows, int coils,
                      ulong samples) {
    const ulong items_per_block = (samples + SAMPLES - 1) / SAMPLES;
    const ulong block = get_global_id(0) / items_per_block;
    if (block >= blocks) return;
    const ulong sample = (get_global_id(0) - block * items_per_block) * SAMPLES;
    const int count = min((ulong)SAMPLES, samples - sample);
    matrix += block / blocks_per_matrix * rows * coils;
    source += block % source_blocks * coils * samples + sample;
    target += block * rows * samples + sample;

    for (int first = 0; first < rows; first += AT_ONCE) {
        Samples by_real[AT_ONCE] = {0}, by_imaginary[AT_ONCE] = {0};
        for (int b = 0; b < coils; b++) {
            const Samples values = load(source + b * samples, count);
#pragma unroll
            for (int a = 0; a < AT_ONCE; a++) {
                const float2 weight = matrix[min(first + a, rows - 1) * coils + b];
                by_real[a] += weight.x * values;
                by_imaginary[a] += weight.y * values;
            }
        }
#pragma unroll
        for (int a = 0; a < AT_ONCE; a++) {
            Samples sum = by_real[a];
            sum.even -= by_imaginary[a].odd;
            sum.odd += by_imaginary[a].even;
            if (first + a < rows) store(target + (first + a) * samples, sum, count);
        }
    }
}
