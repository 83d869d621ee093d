// The typical magnitude of each group of images and the mean slope of its phase, and the means to take both out.
// Values that are not finite count as zero.
#include "blocks.h"

// What is summed over a group: |x|, |x|², and x[i + 1]·conj(x[i]) along each axis.
enum { MAGNITUDES, SQUARES, TURNS, MOMENTS = TURNS + 6 };
#define PARTIALS(moment) (partials + (moment) * get_num_groups(0) * get_num_groups(1))

INLINE Lanes finite_or_zero(Lanes a) {
    const floatv size = 0.5f * fabs(a.re) + 0.5f * fabs(a.im), nothing = 0.0f;
    return lanes(size <= FLT_MAX ? a.re : nothing, size <= FLT_MAX ? a.im : nothing);
}

BLOCK_KERNEL find_peak(global const float2* images, global float* peaks, ulong size) {
    local float cells[ITEMS];
    floatv largest = FLT_MIN;
    EACH_PACK(size) {
        const Lanes value = finite_or_zero(GET(images));
        largest = fmax(largest, fmax(fabs(value.re), fabs(value.im)));
    }
    put_partial(peaks, largest, true, cells);
}

INLINE float2 in_units(float2 value, float unit) { return all(isfinite(value)) ? unit * value : (float2)0.0f; }

// The sums are in units of the peak.
BLOCK_KERNEL sum_moments(global const float2* images, global const float* peaks, int4 space, global float* partials, ulong size) {
    local float cells[ITEMS];
    const float unit = 1.0f / get_total(peaks, true, cells);
    const long strides[] = {1, space.x, (long)space.x * space.y}, lengths[] = {space.x, space.y, space.z};
    float sums[MOMENTS] = {0.0f};
    EACH_PACK(size) for (long at = i; at < i + count; at++) {
        const float2 here = in_units(images[at], unit);
        sums[MAGNITUDES] += sqrt(dot(here, here));
        sums[SQUARES] += dot(here, here);
        UNROLL for (int axis = 0; axis < 3; axis++) {
            if (at / strides[axis] % lengths[axis] == lengths[axis] - 1) continue;
            const float2 turn = complex_mul_conj(in_units(images[at + strides[axis]], unit), here);
            sums[TURNS + 2 * axis] += turn.x;
            sums[TURNS + 2 * axis + 1] += turn.y;
        }
    }
    UNROLL for (int moment = 0; moment < MOMENTS; moment++) {
        put_partial(PARTIALS(moment), (floatv)(sums[moment] / VECTOR_WIDTH), false, cells);
    }
}

// The turn of the phase from voxel to voxel along each axis, then Σ|x|²/Σ|x|, which no empty background lowers.
BLOCK_KERNEL conclude(global const float* partials, global const float* peaks, int is_complex, global float4* summaries, ulong size) {
    local float cells[ITEMS];
    const float peak = get_total(peaks, true, cells);
    float sums[MOMENTS];
    UNROLL for (int moment = 0; moment < MOMENTS; moment++) sums[moment] = get_total(PARTIALS(moment), false, cells);
    if (!IS_LEADER) return;
#define TURN(axis) (is_complex ? atan2(sums[TURNS + 2 * axis + 1], sums[TURNS + 2 * axis]) : 0.0f)
    const float typical = sums[MAGNITUDES] > 0.0f ? fmax(peak * (sums[SQUARES] / sums[MAGNITUDES]), FLT_MIN) : 1.0f;
    summaries[PROBLEM] = (float4)(TURN(0), TURN(1), TURN(2), typical);
}

// One image for each group: exp(i·turn·p). The range counts voxels, then groups.
kernel void draw_ramps(global const float4* summaries, int4 space, global float2* ramps) {
    const long voxel = get_global_id(0), volume = (long)space.x * space.y * space.z, group = get_global_id(1);
    if (voxel >= volume) return;
    const float4 turn = summaries[group];
    const float angle = turn.x * (voxel % space.x) + turn.y * (voxel / space.x % space.y) + turn.z * (voxel / space.x / space.y);
    ramps[group * volume + voxel] = (float2)(cos(angle), sin(angle));
}

// Takes out the ramp, or with `restores` puts it back; with `scales` the typical magnitude too. A problem is one image.
BLOCK_KERNEL modulate(global const float2* in, global float2* out, global const float2* ramps, global const float4* summaries,
                      uint images, int restores, int scales, ulong size) {
    const long group = (uint)PROBLEM / images, to_ramp = (group - (long)PROBLEM) * (long)size;
    const float typical = scales ? summaries[group].w : 1.0f, factor = restores ? typical : 1.0f / typical;
    EACH_PACK(size) {
        const Lanes value = scaled(scales ? finite_or_zero(GET(in)) : GET(in), factor);
        const Lanes ramp = read_float2(ramps + (i + to_ramp), 1, count);
        PUT(out, restores ? times(value, ramp) : times_conj(value, ramp));
    }
}
