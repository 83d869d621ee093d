// Between samples in the order of acquisition and packs in the order of the grid; see nufft.h.
// Item (i, block) takes sample `i`, whose place among the sorted ones is its rank, and whose gain is the square
// root of its weight.
#include "nufft.h"

#define ORDER \
    global const uint* restrict ranks, global const float* restrict gains, global const uint* restrict planes, \
    uint count, uint blocks

#define FIND_SAMPLE() \
    const ulong i = get_global_id(0), block = get_global_id(1); \
    if (i >= count) return; \
    const ulong own = (ulong)((uint)block / blocks) * count + i, sorted = block * count + ranks[own]

#define SAMPLE(lane) samples[(ulong)planes[block * LANES + lane] * count + i]

kernel void pack(ORDER, global const float2* restrict samples, global float2* restrict packs) {
    FIND_SAMPLE();
    Lanes value;
    UNROLL for (int lane = 0; lane < LANES; lane++) value.lane[lane] = SAMPLE(lane);
    ((global Pack*)packs)[sorted] = value.all * gains[own];
}

kernel void unpack(ORDER, global const float2* restrict packs, global float2* restrict samples) {
    FIND_SAMPLE();
    const Lanes value = {((global const Pack*)packs)[sorted] * gains[own]};
    UNROLL for (int lane = 0; lane < LANES; lane++) SAMPLE(lane) = value.lane[lane];
}

// The rest works on weights, of which a frame has one array.
#if LANES == 1

kernel void pack_weights(ORDER, global float2* restrict packs) {
    FIND_SAMPLE();
    packs[sorted] = (float2)(gains[own] * gains[own], 0.0f);
}

kernel void unpack_weights(ORDER, global const float2* restrict packs, global float* restrict weights) {
    FIND_SAMPLE();
    weights[own] = packs[sorted].x;
}

// One step of the density iteration: weights are divided by the density that they give.
kernel void reweigh(global float2* restrict weights, global const float2* restrict density, float unit, ulong count) {
    const ulong i = get_global_id(0);
    if (i < count && density[i].x > 0.0f) weights[i].x *= unit / density[i].x;
}

kernel void real_part(global const float2* restrict input, global float* restrict output, ulong count) {
    const ulong i = get_global_id(0);
    if (i < count) output[i] = input[i].x;
}

#endif
