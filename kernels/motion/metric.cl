// How far warped frames y_t(p) = x_t(p + u_t(p)) are from a reference r: ½ Σ_t |y_t − r|², and its derivative by u.
// r is their mean, or the first frame if that is `anchored`.
//
// Images lie in the order group, frame, channel, and the channels of a frame share its field. They are looked at in
// `samples`, of which number i lies at the voxel `origin` + i·`stride`.
#include "cubic.h"

// Each image gives 1 + DIMS arrays: its values, and their slope along each axis.
kernel void look(global const float2* images, global const float* fields, int4 size, int4 samples, int4 origin,
                 int4 stride, int channels, global float2* seen) {
    const Row row = own_row(samples.y, samples.z, samples);
    if (!row.exists) return;
    const long volume = volume_of(samples), start = row.start - row.image * volume;
    fields += (uint)row.image / channels * DIMS * volume + start;
    seen += row.image * (1 + DIMS) * volume + start;
    EACH_VOXEL(x, samples.x) {
        const int4 voxel = origin + stride * (int4)(x, row.y, row.z, 0);
        const Sample sample = interpolated(images + row.image * volume_of(size), size, voxel, read_shift(fields + x, volume));
        seen[x] = sample.value;
        EACH_DIM(dim) seen[(1 + dim) * volume + x] = sample.slope[dim];
    }
}

typedef struct {
    long volume;
    int frames, channels, anchored;
} Group;

INLINE floatv along(Lanes a, Lanes b) { return a.re * b.re + a.im * b.im; }

INLINE void pull_run(int count, Group group, global const float2* seen, floatv weight, global float* forces, global float* variances) {
    const long volume = group.volume, image = (1 + DIMS) * volume;
    const int referees = group.anchored ? 1 : group.frames;
    floatv variance = 0.0f, curvature[DIMS];
    EACH_DIM(dim) curvature[dim] = 0.0f;
    for (int channel = 0; channel < group.channels; channel++) {
#define SEEN(frame, array) read_float2(seen + ((frame) * group.channels + channel) * image + (array) * volume, 1, count)
        // Measured from the first frame, the mean of equal frames has no rounding error, so they feel no force.
        const Lanes base = SEEN(0, 0);
        Lanes reference = zero();
        for (int frame = 1; frame < referees; frame++) reference = plus(reference, 1.0f / referees, minus(SEEN(frame, 0), base));
        for (int frame = 0; frame < group.frames; frame++) {
            const Lanes residual = minus(minus(SEEN(frame, 0), base), reference);
            Lanes slope[DIMS];
            EACH_DIM(dim) slope[dim] = SEEN(frame, 1 + dim);
            variance += squared(residual);
            EACH_DIM(dim) {
                global float* force = forces + (frame * DIMS + dim) * volume;
                const floatv before = channel > 0 ? read_float(force, 1, count).re : (floatv)0.0f;
                write_float(force, count, before + weight * along(slope[dim], residual));
                EACH_DIM(other) curvature[dim] += fabs(along(slope[dim], slope[other]));
            }
        }
    }
    EACH_DIM(dim) write_float(forces + (group.frames * DIMS + dim) * volume, count, curvature[dim] * weight / (float)group.frames);
    write_float(variances, count, variance / (float)group.frames);
}

// The derivative, times `gain`, where `region` is not zero. The images of its range are the groups.
//
// After the last frame's forces comes a bound on the Gauss-Newton curvature, the mean over the frames of the
// absolute row sums of ∇y·∇yᵀ. One bound for all frames lets a step keep their mean displacement at zero.
kernel void pull(global const float2* seen, global const float* region, int has_region, int4 size, int4 samples, int4 origin,
                 int4 stride, int frames, int channels, int anchored, float gain, global float* forces, global float* variances) {
    const Row row = own_row(samples.y, samples.z, samples);
    if (!row.exists) return;
    const Group group = {volume_of(samples), frames, channels, anchored};
    const long start = row.start - row.image * group.volume;
    seen += row.image * frames * channels * (1 + DIMS) * group.volume + start;
    forces += row.image * (frames + 1) * DIMS * group.volume + start;
    if (has_region) region += row.image * volume_of(size) + offset_of(origin + stride * (int4)(0, row.y, row.z, 0), size);
#define INSIDE (has_region ? fabs(read_float(region + first * stride.x, stride.x, count).re) : (floatv)1.0f)
#define WEIGHT (INSIDE > 0.0f ? (floatv)gain : (floatv)0.0f)
    EACH_RUN(samples.x, 0, 0, pull_run(count, group, seen + first, WEIGHT, forces + first, variances + row.start + first));
}
