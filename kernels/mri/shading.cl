// The two passes over an image that shading correction takes. `size` has its sizes along x, y and z, and `coarse` those
// of a grid of blocks that divides it evenly, as far as whole voxels allow.
#include "clarmor.h"

#if T_IS_COMPLEX
#define MAGNITUDE(value) hypot((float)(value).x, (float)(value).y)
#define AS_OUT(value) convert_float2(value)
#else
#define MAGNITUDE(value) fabs((float)(value))
#define AS_OUT(value) (float)(value)
#endif

// The x, y and z of element `i` in a row of volumes of this `size`, and the number of its volume.
INLINE long4 place_of(ulong i, long4 size) {
    const long rows = i / size.x, planes = rows / size.y, volume = planes / size.z;
    return (long4)(i - rows * size.x, rows - planes * size.y, planes - volume * size.z, volume);
}

// The mean and the standard deviation of the magnitudes in each block.
kernel void block_moments(global const T* image, global float2* moments, long4 size, long4 coarse, ulong count) {
    const size_t i = get_global_id(0);
    if (i >= count) return;
    const long4 block = place_of(i, coarse), start = block * size / coarse, end = (block + 1) * size / coarse;
    image += block.w * size.x * size.y * size.z;
    // Values count from the first, in its unit, so that their squares neither cancel nor leave the range.
    const float first = MAGNITUDE(image[(start.z * size.y + start.y) * size.x + start.x]), unit = first >= FLT_MIN ? first : 1.0f;
    float sum = 0.0f, squares = 0.0f;
    for (long z = start.z; z < end.z; z++) {
        for (long y = start.y; y < end.y; y++) {
            for (long x = start.x; x < end.x; x++) {
                const float value = (MAGNITUDE(image[(z * size.y + y) * size.x + x]) - first) / unit;
                sum += value;
                squares += value * value;
            }
        }
    }
    const float voxels = (end.x - start.x) * (end.y - start.y) * (end.z - start.z), mean = sum / voxels;
    moments[i] = (float2)(first + unit * mean, unit * sqrt(fmax(squares / voxels - mean * mean, 0.0f)));
}

// Between which two of `blocks` the voxel `at` of `size` lies, and how near it is to the second. Beyond the middle of
// the outer blocks, that is less than 0 or more than 1.
INLINE float between(long at, long size, long blocks, long2* pair) {
    const float place = (at + 0.5f) * blocks / size - 0.5f;
    pair->x = clamp((long)floor(place), 0L, max(blocks - 2, 0L));
    pair->y = min(pair->x + 1, blocks - 1);
    return place - pair->x;
}

// Multiplies the image by a gain that is given on the blocks, for each of its slices of so many `volumes`. A GPU has an
// item for each voxel, and a CPU one for each row.
kernel void apply_gain(global const T* image, global const float* gain, global OUT* out, long4 size, long4 coarse,
                       long volumes, ulong count) {
    const long run = CLARMOR_CPU ? size.x : 1, first = get_global_id(0) * run;
    if (first >= count) return;
    const long4 place = place_of(first, size);
    gain += place.w / volumes * coarse.x * coarse.y * coarse.z;
    long2 columns, rows, planes;
    const float down = between(place.y, size.y, coarse.y, &rows), deep = between(place.z, size.z, coarse.z, &planes);
    const long4 starts = (planes.xxyy * coarse.y + rows.xyxy) * coarse.x;
    const float4 shares = (float4)(1 - down, down, 1 - down, down) * (float4)(1 - deep, 1 - deep, deep, deep);
    for (long n = 0; n < run; n++) {
        const float across = between(place.x + n, size.x, coarse.x, &columns);
        const long4 left = starts + columns.x, right = starts + columns.y;
        const float4 one = (float4)(gain[left.x], gain[left.y], gain[left.z], gain[left.w]);
        const float4 other = (float4)(gain[right.x], gain[right.y], gain[right.z], gain[right.w]);
        const float4 terms = shares * (one + across * (other - one));
        out[first + n] = AS_OUT(image[first + n]) * fmax(terms.x + terms.y + terms.z + terms.w, 0.0f);
    }
}
