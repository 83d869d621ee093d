// What the filters share. Volumes of T lie one after another, with x fastest and then y and z.
//
// A CPU gives each work item a whole row, which it walks in vectors of LANES voxels. A GPU gives it one voxel.
#pragma once
#include "clarmor.h"

#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)

#if LANES == 1
#define VECTOR_OF(type) type
#define LOAD_PRIVATE(from) (*(from))
#define STORE(value, to) (*(to) = (value))
#else
#define VECTOR_OF(type) JOIN(type, LANES)
#define LOAD_PRIVATE(from) JOIN(vload, LANES)(0, from)
#define STORE(value, to) JOIN(vstore, LANES)(value, 0, to)
#endif

typedef VECTOR_OF(T_REAL) Vector;

#if CLARMOR_CPU && defined(__clang__)
// PoCL's `vload` is a row of scalar loads, which the optimiser does not always join again.
typedef Vector __attribute__((aligned(1))) Unaligned;
#define LOAD(from) (*(global const Unaligned*)(from))
#else
#define LOAD LOAD_PRIVATE
#endif

// The first `count` lanes from memory, and zeros in the rest.
INLINE Vector load_some(global const T_REAL* from, long count) {
    if (count >= LANES) return LOAD(from);
    T_REAL lanes[LANES];
    for (int lane = 0; lane < LANES; lane++) lanes[lane] = lane < count ? from[lane] : 0;
    return LOAD_PRIVATE(lanes);
}

INLINE void store_some(Vector value, global T_REAL* to, long count) {
    if (count >= LANES) {
        STORE(value, to);
        return;
    }
    T_REAL lanes[LANES];
    STORE(value, lanes);
    for (int lane = 0; lane < LANES && lane < count; lane++) to[lane] = lanes[lane];
}

// Divides `*number` by `divisor`, and returns the remainder. GPUs emulate 64-bit division.
INLINE long split(long* number, long divisor) {
    const long whole = *number;
    *number = (whole | divisor) >> 32 ? whole / divisor : (uint)whole / (uint)divisor;
    return whole - *number * divisor;
}

// The index within 0..size that stands for `i`. Beyond a b c lies c b a, or b a if the edge `mirrors`.
INLINE long folded(long i, long size, bool mirrors) {
    if (i >= 0 && i < size) return i;
    if (size == 1) return 0;
    const long period = 2 * (size - mirrors);
    if (i < -period || i >= period) i %= period;
    if (i < 0) i += period;
    return i < size ? i : period - !mirrors - i;
}

// A work item's voxels: from `x` to just before `end` in one row, which starts at element `start`.
typedef struct {
    long x, end, y, z, volume, start;
} Strip;

// `size` holds the sizes along x, y and z, and the number of volumes. Spare items get no voxels.
INLINE Strip own_strip(const long4 size) {
    Strip strip;
    long rest = get_global_id(0);
    strip.x = CLARMOR_CPU ? 0 : split(&rest, size.x);
    strip.start = rest * size.x;
    strip.y = split(&rest, size.y);
    strip.z = split(&rest, size.z);
    strip.volume = rest;
    strip.end = rest >= size.w ? 0 : CLARMOR_CPU ? size.x : strip.x + 1;
    return strip;
}

INLINE long index_of(const long4 size, long x, long y, long z, long volume) {
    return ((volume * size.z + z) * size.y + y) * size.x + x;
}
