// What every kernel may include as "clarmor.h".
//
// These are always defined, from the device's limits:
//   CLARMOR_CPU   1 in the CPU schedule, 0 in the GPU schedule
//   VECTOR_WIDTH  how many floats one work item should treat at once
#pragma once

// CPU compilers leave large functions as calls, which would pass every vector through memory.
#define INLINE static inline __attribute__((always_inline))

// Where the elements of a view lie in its buffer, in elements. Axes are listed fastest first.
typedef struct {
    long offset;
    long rank;
    long size[8];
    long stride[8];
} Layout;

// The place in the buffer of a view's element number `i`.
INLINE long layout_index(const Layout layout, ulong i) {
    long index = layout.offset;
#pragma unroll
    for (int axis = 0; axis < 8; axis++) {
        if (axis + 1 < layout.rank) {
            // GPUs emulate 64-bit division.
            const ulong size = layout.size[axis];
            const ulong slower = (i | size) >> 32 ? i / size : (uint)i / (uint)size;
            index += (long)(i - slower * size) * layout.stride[axis];
            i = slower;
        } else if (axis + 1 == layout.rank) {
            index += (long)i * layout.stride[axis];
        }
    }
    return index;
}

// The way through an array along one axis, for each voxel.
typedef struct {
    Layout start;
    long length;
    long stride;
} Along;

// The place in the buffer of a voxel's element number `n`, from 0 to `along.length` − 1.
INLINE long along_index(const Along along, ulong voxel, long n) {
    return layout_index(along.start, voxel) + n * along.stride;
}

// a·b
INLINE float2 complex_mul(float2 a, float2 b) {
    return (float2)(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x);
}

// a·conj(b)
INLINE float2 complex_mul_conj(float2 a, float2 b) {
    return (float2)(a.x * b.x + a.y * b.y, a.y * b.x - a.x * b.y);
}
