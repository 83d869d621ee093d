// The tables of nufft.h, from a trajectory: samples are placed on the grid, sorted by cell, and indexed.
// The second dimension of each range counts frames, which have `count` samples each.
#include "clarmor.h"

// `trajectory` is (frame, axis, sample). `ratio` + `rest` is cells over voxels, to twice a float's precision.
#define PLACING \
    global const float* restrict trajectory, Layout layout, uint count, int rank, int width, int4 cells, \
    float4 voxels, float4 ratio, float4 rest

// Gives the first cell that the frequency `k` touches along one axis, and sets the distance to it.
INLINE int first_cell(float k, int width, int cells, float voxels, float ratio, float rest, float* distance) {
    if (fabs(k) >= voxels) k = fmod(k, voxels);
    // One float would lose 1e-5 of a turn at the edge of a large grid, so the product's rounding is kept.
    const float product = k * ratio, whole = floor(product);
    const float fraction = (product - whole) + (fma(k, ratio, -product) + k * rest);
    const float steps = floor(fraction + (1.0f - 0.5f * width));
    *distance = steps - fraction;
    return (uint)((int)(whole + steps) + cells / 2 + 2 * cells) % cells;
}

// Declares `distance` and `cell`.
#define ALONG(axis, s) \
    first_cell(trajectory[layout_index(layout, (frame * rank + axis) * count + sample)], width, cells.s, \
               voxels.s, ratio.s, rest.s, distance + axis)
#define PLACE() \
    float distance[3] = {0.0f, 0.0f, 0.0f}; \
    const uint cell = ALONG(0, x) + cells.x * (ALONG(1, y) + cells.y * (rank == 3 ? ALONG(2, z) : 0))

// An entry is two words: a sample's cell and its number.
kernel void enter_samples(PLACING, global uint* restrict entries) {
    const ulong sample = get_global_id(0), frame = get_global_id(1);
    if (sample >= count) return;
    PLACE();
    ((global uint2*)entries)[frame * count + sample] = (uint2)(cell, (uint)sample);
}

kernel void place_samples(PLACING, global const uint* restrict sorted, global uint* restrict places,
                          global uint* restrict ranks) {
    const ulong i = get_global_id(0), frame = get_global_id(1);
    if (i >= count) return;
    const uint sample = sorted[2 * (frame * count + i) + 1];
    PLACE();
    const uint4 place = (uint4)(as_uint(distance[0]), as_uint(distance[1]), as_uint(distance[2]), cell);
    ((global uint4*)places)[frame * count + i] = place;
    ranks[frame * count + sample] = i;
}

// With `is_weighted` 0, `weights` is any array.
kernel void find_gains(global const float* weights, Layout layout, int is_weighted, uint count, global float* gains) {
    const ulong at = get_global_id(1) * count + get_global_id(0);
    if (get_global_id(0) < count) gains[at] = is_weighted ? sqrt(weights[layout_index(layout, at)]) : 1.0f;
}

// Each item finds where the samples of `run` cells start: the first by bisection, the others by walking on.
kernel void find_starts(global const uint* restrict sorted, global uint* restrict starts, uint count, uint cells,
                        uint run) {
    const ulong first = get_global_id(0) * run, frame = get_global_id(1);
    if (first > cells) return;
    sorted += 2 * frame * count;
    uint start = 0;
    for (uint end = count; start < end;) {
        const uint middle = start + (end - start) / 2;
        if (sorted[2ul * middle] < first) start = middle + 1;
        else end = middle;
    }
    for (ulong cell = first; cell < first + run && cell <= cells; cell++) {
        while (start < count && sorted[2ul * start] < cell) start++;
        starts[frame * (cells + 1ul) + cell] = start;
    }
}
