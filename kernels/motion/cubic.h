// Cubic convolution (Keys 1981, a = −1/2) along the first DIMS axes of a complex image. It passes through the
// voxels with no prefilter, and its slope is continuous. A position outside the image counts as the nearest inside.
//
// A displacement field is DIMS whole images of floats, one after the other, in voxels.
#pragma once
#include "rows.h"

// Runs its body for this item's share of a row, one voxel at a time.
#define EACH_VOXEL(x, width) for (int x = get_global_id(0); x < (width); x += get_global_size(0))
#define EACH_DIM(dim) UNROLL for (int dim = 0; dim < DIMS; dim++)

// Unlike `clamp`, it takes a NaN to `low`.
#define WITHIN(value, low, high) ((value) > (low) ? ((value) < (high) ? (value) : (high)) : (low))

INLINE long volume_of(int4 size) { return (long)size.x * size.y * size.z; }

INLINE long offset_of(int4 voxel, int4 size) { return ((long)voxel.z * size.y + voxel.y) * size.x + voxel.x; }

INLINE float4 read_shift(global const float* at, long volume) {
    return (float4)(at[0], at[volume], DIMS > 2 ? at[2 * volume] : 0.0f, 0.0f);
}

INLINE void write_shift(global float* at, long volume, float4 shift) {
    at[0] = shift.x;
    at[volume] = shift.y;
    if (DIMS > 2) at[2 * volume] = shift.z;
}

INLINE void write_float(global float* at, int count, floatv values) {
#if VECTOR_WIDTH == 1
    *at = values;
#else
#define PLACE(lane) at[min(0x##lane, count - 1)] = values.s##lane
    LOW(PLACE), HIGH(PLACE);
#endif
}

typedef struct {
    int at[4];
    float fraction, weight[4], slope[4];
} Taps;

// The voxel and its shift stay apart, so that the fraction is as exact far from the origin as near it.
INLINE Taps taps_at(int voxel, float shift, int size) {
    const float kept = WITHIN(shift, (float)-voxel, (float)(size - 1 - voxel));
    const int whole = (int)kept - (kept < (int)kept);
    const float t = kept - whole, s = 1.0f - t, moves = kept == shift ? 1.0f : 0.0f;
    const int at = voxel + whole;
    const Taps taps = {
        {max(at - 1, 0), at, min(at + 1, size - 1), min(at + 2, size - 1)},
        t,
        {-0.5f * t * s * s, 1.0f + t * t * (1.5f * t - 2.5f), 1.0f + s * s * (1.5f * s - 2.5f), -0.5f * s * t * t},
        {moves * s * (1.5f * t - 0.5f), moves * t * (4.5f * t - 5.0f), moves * s * (5.0f - 4.5f * s), moves * t * (0.5f - 1.5f * s)}};
    return taps;
}

typedef struct {
    float2 value, slope[3];
} Sample;

INLINE float2 weighed(float8 four, const float* weight) {
    return weight[0] * four.s01 + weight[1] * four.s23 + weight[2] * four.s45 + weight[3] * four.s67;
}

// The image and its gradient at `voxel` + `shift`. Compilers drop the work for a gradient that is not used.
INLINE Sample interpolated(global const float2* image, int4 size, int4 voxel, float4 shift) {
    const Taps x = taps_at(voxel.x, shift.x, size.x), y = taps_at(voxel.y, shift.y, size.y), z = taps_at(voxel.z, shift.z, size.z);
    float8 columns = 0.0f, along_y = 0.0f, along_z = 0.0f;
    UNROLL for (int k = 0; k < (DIMS > 2 ? 4 : 1); k++) {
        float8 sum = 0.0f, rise = 0.0f;
        UNROLL for (int j = 0; j < 4; j++) {
            global const float2* row = image + offset_of((int4)(0, y.at[j], DIMS > 2 ? z.at[k] : voxel.z, 0), size);
            const float8 four = (float8)(row[x.at[0]], row[x.at[1]], row[x.at[2]], row[x.at[3]]);
            sum += y.weight[j] * four;
            rise += y.slope[j] * four;
        }
        columns += DIMS > 2 ? z.weight[k] * sum : sum;
        along_y += DIMS > 2 ? z.weight[k] * rise : rise;
        along_z += z.slope[k] * sum;
    }
    const Sample sample = {weighed(columns, x.weight),
                           {weighed(columns, x.slope), weighed(along_y, x.weight), weighed(along_z, x.weight)}};
    return sample;
}
