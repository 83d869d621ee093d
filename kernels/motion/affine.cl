// A moving image as seen from the voxels of a fixed one, through an affine map of indices. The first twelve numbers
// of a map are its three rows.
#include "cubic.h"

INLINE float4 mapped(float16 map, float4 point) {
    point.w = 1.0f;
    return (float4)(dot(map.lo.lo, point), dot(map.lo.hi, point), dot(map.hi.lo, point), 0.0f);
}

// How far a position lies within the outermost voxels' centres.
INLINE float depth_of(float4 position, int4 size) {
    const float4 depth = fmin(position, convert_float4(size - 1) - position);
    return fmin(fmin(depth.x, depth.y), DIMS > 2 ? depth.z : depth.y);
}

// The columns of the least-squares problem: the residual's derivatives by each element of the map's rows, by the gain
// and by the offset, and then the residual.
#define COLUMNS (DIMS * (DIMS + 1) + 3)
#define PRODUCTS (COLUMNS * (COLUMNS + 1) / 2)
#define EACH_PRODUCT(body) \
    UNROLL for (int a = 0; a < COLUMNS; a++) UNROLL for (int b = 0; b <= a; b++) { const int product = a * (a + 1) / 2 + b; body; }

// An image's imaginary part says whether a voxel is filled, and is smoothed and interpolated along with its value.
kernel void mark_filled(global float2* image, int4 size) {
    const Row row = own_row(size.y, size.z, size);
    if (row.exists) EACH_VOXEL(x, size.x) image[row.start + x].y = image[row.start + x].x != 0.0f;
}

// Smoothing falsifies the rim of an image, and all that is near the zeros with which an earlier resampling padded it.
// Such voxels keep this much weight, and this much of a difference in filling halves it.
#define DOUBT 0.01f

INLINE float cauchy(float value, float scale) { return 1.0f / (1.0f + (value / scale) * (value / scale)); }

// Each item's share of the lower triangle of the columns' weighted products, for the residual gain·moving + offset − fixed.
// `map` takes indices from the fixed image's middle. If `outlier` is above zero, a residual of that size has half the
// weight, and doubtful voxels have less.
kernel void sum_products(global const float2* moving, int4 moving_size, global const float2* fixed, int4 size,
                         global const float* region, int has_region, int4 stride, float16 map, float gain, float offset,
                         float outlier, global float* partials) {
    const int4 samples = (size + stride - 1) / stride;
    const long items = get_global_size(0), item = get_global_id(0), total = volume_of(samples), span = (total + items - 1) / items;
    float sums[PRODUCTS];
    EACH_PRODUCT(sums[product] = 0.0f);
    for (long turn = 0; turn < span; turn++) {
        const long i = CLARMOR_CPU ? item * span + turn : turn * items + item;
        if (i >= total) break;
        const int4 voxel = stride * (int4)((int)(i % samples.x), (int)(i / samples.x % samples.y), (int)(i / samples.x / samples.y), 0);
        const float4 point = convert_float4(voxel) - 0.5f * convert_float4(size - 1), position = mapped(map, point);
        // Voxels fade in at the edge, so that the sums change smoothly with the map.
        const float inside = WITHIN(depth_of(position, moving_size) + 0.5f, 0.0f, 1.0f);
        if (inside == 0.0f || (has_region && !(fabs(region[offset_of(voxel, size)]) > 0.0f))) continue;

        const Sample sample = interpolated(moving, moving_size, (int4)0, position);
        const float2 wanted = fixed[offset_of(voxel, size)];
        const float residual = gain * sample.value.x + offset - wanted.x;
        const float rim = fmin(depth_of(position, moving_size), depth_of(convert_float4(voxel), size));
        const float trust = WITHIN(rim - 0.5f, DOUBT, 1.0f) * cauchy(sample.value.y - wanted.y, DOUBT);
        const float weight = outlier > 0.0f ? inside * trust * cauchy(residual, outlier) : inside;
        const float arms[] = {point.x, point.y, DIMS > 2 ? point.z : 1.0f, 1.0f};
        float columns[COLUMNS];
        EACH_DIM(dim) UNROLL for (int arm = 0; arm <= DIMS; arm++) columns[dim * (DIMS + 1) + arm] = gain * sample.slope[dim].x * arms[arm];
        columns[COLUMNS - 3] = sample.value.x;
        columns[COLUMNS - 2] = 1.0f;
        columns[COLUMNS - 1] = residual;
        EACH_PRODUCT(sums[product] += weight * columns[a] * columns[b]);
    }
    EACH_PRODUCT(partials[item * PRODUCTS + product] = sums[product]);
}

// Adds up each run of `count` partial sums. The range counts products, then runs.
kernel void add_products(global const float* partials, int count, global float* sums) {
    const long product = get_global_id(0), run = get_global_id(1);
    if (product >= PRODUCTS) return;
    float sum = 0.0f;
    for (long item = run * count; item < (run + 1) * count; item++) sum += partials[item * PRODUCTS + product];
    sums[run * PRODUCTS + product] = sum;
}

// Two frames: the fixed image, and gain·moving + offset on its grid. Where that has nothing to show they are equal.
kernel void pair_up(global const float2* moving, int4 moving_size, global const float2* fixed, int4 size, float16 map,
                    float gain, float offset, global float2* pair) {
    const Row row = own_row(size.y, size.z, size);
    if (!row.exists) return;
    EACH_VOXEL(x, size.x) {
        const float4 position = mapped(map, (float4)(x, row.y, row.z, 0.0f));
        const float moved = gain * interpolated(moving, moving_size, (int4)0, position).value.x + offset;
        const float wanted = fixed[row.start + x].x;
        pair[row.start + x] = (float2)(wanted, 0.0f);
        pair[volume_of(size) + row.start + x] = (float2)(depth_of(position, moving_size) >= -0.5f ? moved : wanted, 0.0f);
    }
}

kernel void keep_finite(global const float2* in, global float2* out, int4 size) {
    const Row row = own_row(size.y, size.z, size);
    if (row.exists) EACH_VOXEL(x, size.x) out[row.start + x] = all(isfinite(in[row.start + x])) ? in[row.start + x] : (float2)0.0f;
}

// The moving image at map·(p + u(p)), or zero outside its voxels, where u is the second of `fields` if there are any.
// `motion` is the map's part that moves the anatomy, in the fixed image's indices, and gives the whole displacement.
kernel void carry(global const float2* moving, int4 moving_size, int4 size, float16 map, float16 motion,
                  global const float* fields, int has_fields, global float2* moved, global float* displacements) {
    const Row row = own_row(size.y, size.z, size);
    if (!row.exists) return;
    const long volume = volume_of(size);
    EACH_VOXEL(x, size.x) {
        const float4 voxel = (float4)(x, row.y, row.z, 0.0f);
        const float4 point = has_fields ? voxel + read_shift(fields + DIMS * volume + row.start + x, volume) : voxel;
        const float4 position = mapped(map, point);
        const bool is_inside = depth_of(position, moving_size) >= -0.5f;
        moved[row.start + x] = is_inside ? interpolated(moving, moving_size, (int4)0, position).value : (float2)0.0f;
        write_shift(displacements + row.start + x, volume, mapped(motion, point) - voxel);
    }
}
