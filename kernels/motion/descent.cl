// Gradient descent with momentum on the coefficients of B-spline fields, in the order group, frame, axis, knot.
//
// Each coefficient steps by its gradient over a bound on its curvature. So faint structures move as quickly as bright
// ones, and no line search has to add up the metric.
#include "cubic.h"

// No step is longer than this share of the knots' spacing, within which the images' slopes still hold.
#define LONGEST_STEP 0.1f

// A field cannot fold if neighbouring coefficients differ by less than the spacing over DIMS (Chun and Fessler 2009).
#define STEEPEST (0.9f / DIMS)

// Runs its body for the knots next to `knot`. One beyond the edge is `knot` itself, so their difference is zero.
#define EACH_NEIGHBOUR(next, knot, knots, body) \
    EACH_DIM(axis_) UNROLL for (int side_ = -1; side_ <= 1; side_ += 2) { \
        const int4 next = clamp(knot + side_ * (int4)(axis_ == 0, axis_ == 1, axis_ == 2, 0), (int4)0, knots - 1); \
        body; \
    }

// Σ (c − its neighbour)
INLINE float roughness(global const float* c, int4 knot, int4 knots) {
    const float own = c[offset_of(knot, knots)];
    float sum = 0.0f;
    EACH_NEIGHBOUR(next, knot, knots, sum += own - c[offset_of(next, knots)]);
    return sum;
}

INLINE int frame_at(int frame, int frames, int cyclic) { return cyclic ? (frame + frames) % frames : clamp(frame, 0, frames - 1); }

// The same along time, for the coefficient whose first frame is `c`.
INLINE float unrest(global const float* c, long stride, int frame, int frames, int cyclic) {
    return 2.0f * c[frame * stride] - c[frame_at(frame - 1, frames, cyclic) * stride] - c[frame_at(frame + 1, frames, cyclic) * stride];
}

// `weights` are those of stretching, bending and acceleration. `areas` are the squares of each axis's voxel size,
// and `spacings` the knots' in voxels.
kernel void propose(global const float* ahead, global const float* forces, int4 knots, int frames, int cyclic,
                    float4 weights, float4 areas, float4 spacings, global float* proposals) {
    const Row row = own_row(knots.y, knots.z, knots);
    if (!row.exists) return;
    const int dim = (uint)row.image % DIMS, frame = (uint)row.image / DIMS % frames;
    const long volume = volume_of(knots), stride = DIMS * volume, group = (uint)row.image / DIMS / frames;
    const float spacing = dim == 0 ? spacings.x : dim == 1 ? spacings.y : spacings.z;
    const float4 weight = weights * (dim == 0 ? areas.x : dim == 1 ? areas.y : areas.z);
    const float bound = 4 * DIMS * weight.x + 16 * DIMS * DIMS * weight.y + 16.0f * weight.z;
    global const float* c = ahead + row.image * volume;
    forces += (group * (frames + 1) * DIMS + dim) * volume;
    EACH_VOXEL(x, knots.x) {
        const int4 knot = (int4)(x, row.y, row.z, 0);
        const long i = offset_of(knot, knots);
        const float rough = roughness(c, knot, knots), limit = STEEPEST * spacing;
        float bent = 0.0f, excess = 0.0f, strains = 0.0f;
        EACH_NEIGHBOUR(next, knot, knots, {
            const float difference = c[i] - c[offset_of(next, knots)];
            bent += rough - roughness(c, next, knots);
            excess += difference - clamp(difference, -limit, limit);
            strains += fabs(difference) > limit ? 1.0f : 0.0f;
        });
#define UNREST(step) unrest(c + i - frame * stride, stride, frame_at(frame + (step), frames, cyclic), frames, cyclic)
        const float gradient = forces[frame * stride + i] + weight.x * rough + weight.y * bent +
                               weight.z * (2.0f * UNREST(0) - UNREST(-1) - UNREST(1));
        const float curvature = forces[frames * stride + i] + bound, longest = LONGEST_STEP * spacing;
        const float step = curvature > 0.0f ? clamp(gradient / curvature, -longest, longest) : 0.0f;
        // A coefficient that has strayed from its neighbours only comes back, half way, as they do too.
        proposals[row.start + x] = c[i] - (strains > 0.0f ? 0.5f * excess / strains : step);
    }
}

// Takes the proposals less their mean over the frames, or with the first frame held if it is `anchored`.
// The range counts the `stride` coefficients of a frame, then groups.
kernel void accept(global const float* proposals, global float* coefficients, global float* ahead, long stride, int frames,
                   int anchored, float momentum) {
    if (get_global_id(0) >= stride) return;
    const long start = get_global_id(1) * frames * stride + get_global_id(0), end = start + frames * stride;
    float sum = 0.0f;
    for (long i = start; i < end; i += stride) sum += proposals[i];
    for (long i = start; i < end; i += stride) {
        const float now = !anchored ? proposals[i] - sum / frames : i > start ? proposals[i] : 0.0f;
        ahead[i] = now + momentum * (now - coefficients[i]);
        coefficients[i] = now;
    }
}
