// What the gridding kernels of both schedules share.
//
// A sample touches WIDTH cells along each axis of a periodic grid. The samples are sorted by the first of
// those cells, x fastest, so the samples of a run of cells are neighbours. A kernel can then find all that
// touch a cell and add them in a fixed order, with no atomics.
//
// Arrays that share a trajectory, such as coils, go through LANES at a time, as one `Pack`.
//
// The host defines RANK (2 or 3), WIDTH (up to 8), LANES, the vector type PACK, and SERIES(X): the window's
// coefficients as a polynomial in 1 − z², highest first.
#pragma once
#include "clarmor.h"

#define UNROLL _Pragma("unroll")
#define DEPTH (RANK == 3 ? WIDTH : 1)

typedef PACK Pack;
typedef union {
    Pack all;
    float2 lane[LANES];
} Lanes;

// A sample: the distance in cells from it to its first cell, along x, y and z, and that cell's index.
typedef struct __attribute__((aligned(16))) {
    float x, y, z;
    uint cell;
} Place;

// The window at a distance in cells, for a float or a vector of them.
#define HORNER(coefficient) sum = sum * u + coefficient;
#define DEFINE_WINDOW(name, type) \
    INLINE type name(type distance) { \
        const type z = distance * (2.0f / WIDTH), u = (1.0f - z) * (1.0f + z); \
        type sum = 0.0f; \
        SERIES(HORNER) \
        return sum; \
    }
DEFINE_WINDOW(window, float)

// For an index that is less than one period off.
INLINE int wrapped(int index, int size) { return index < 0 ? index + size : index >= size ? index - size : index; }

// The parameters that spreading and interpolation start with. Each frame has a trajectory of its own and
// `blocks` packs for each of its `count` samples. `planes` names the array in each lane of each block; the last
// block of a frame is filled up by repeating an array.
#define TABLES \
    global const uint* restrict all_places, global const uint* restrict all_starts, \
    global const uint* restrict all_planes, int4 size, uint count, uint blocks

// Declares the tables of one block. The samples of cell `c` are those from `starts[c]` to before `starts[c + 1]`.
#define FIND_BLOCK(index) \
    const ulong block = (index), frame = (uint)block / blocks, cells = (ulong)size.x * size.y * size.z; \
    global const Place* places = (global const Place*)all_places + frame * count; \
    global const uint* starts = all_starts + frame * (cells + 1); \
    ulong planes[LANES]; \
    UNROLL for (int lane = 0; lane < LANES; lane++) planes[lane] = all_planes[block * LANES + lane] * cells

INLINE Pack read_cell(global const float2* grid, const ulong* planes, uint cell) {
    Lanes value;
    UNROLL for (int lane = 0; lane < LANES; lane++) value.lane[lane] = grid[planes[lane] + cell];
    return value.all;
}

INLINE void write_cell(global float2* grid, const ulong* planes, uint cell, Pack pack) {
    const Lanes value = {pack};
    UNROLL for (int lane = 0; lane < LANES; lane++) grid[planes[lane] + cell] = value.lane[lane];
}
