// Gibbs ringing is removed by sub-voxel shifts. SHIFTS is their number, and shift n is (n − SHIFTS/2)/SHIFTS voxels.
#include "lanes.h"

// A voxel's neighbours within this distance are looked at.
#define REACH 4

INLINE floatv distance_between(Lanes a, Lanes b) {
    const floatv re = a.re - b.re, im = a.im - b.im;
    return sqrt(re * re + im * im);
}

// For `count` voxels of a row, the value from the shift that oscillates least on one side of them. They lie at `place` on
// lines of `line.x` voxels that are `line.y` elements apart.
INLINE void unring_run(global const float2* shifted, long shift_stride, global float2* sum, long2 line, long place,
                       int is_first, int count) {
    long offsets[2 * REACH + 1];
    UNROLL for (int n = 0; n <= 2 * REACH; n++) {
        const long other = place + n - REACH;
        offsets[n] = (n - REACH + (other < 0 ? line.x : other >= line.x ? -line.x : 0)) * line.y;
    }
    floatv least = INFINITY;
    Lanes best = zero();
    for (int number = 0; number < SHIFTS; number++, shifted += shift_stride) {
        Lanes near[2 * REACH + 1];
        UNROLL for (int n = 0; n <= 2 * REACH; n++) near[n] = read_float2(shifted + offsets[n], 1, count);
        // The steps next to the voxel are left out, since it may lie on the edge itself.
        floatv before = 0.0f, after = 0.0f;
        UNROLL for (int n = 0; n < REACH - 1; n++) {
            before += distance_between(near[n], near[n + 1]);
            after += distance_between(near[REACH + 1 + n], near[REACH + 2 + n]);
        }
        // Linear interpolation leads back to the voxel's own place.
        const float shift = (float)(number - SHIFTS / 2) / SHIFTS, share = fabs(shift);
        const Lanes own = near[REACH], other = shift > 0.0f ? near[REACH - 1] : near[REACH + 1];
        const floatv variation = fmin(before, after);
        best.re = select(best.re, own.re + share * (other.re - own.re), isless(variation, least));
        best.im = select(best.im, own.im + share * (other.im - own.im), isless(variation, least));
        least = fmin(least, variation);
    }
    write_float2(sum, 1, count, is_first ? best : add(best, read_float2(sum, 1, count)));
}

// Adds the image, less its ringing along one axis, to `sum`. A GPU has an item for each voxel, and a CPU one for each row.
kernel void unring(global const float2* shifted, Along shifts, global float2* sum, long2 line, long width, int is_first,
                   ulong count) {
    const long first = get_global_id(0) * (CLARMOR_CPU ? width : 1), end = first + (CLARMOR_CPU ? width : 1);
    if (first >= count) return;
    shifted += along_index(shifts, first, 0) - first;
    for (long voxel = first; voxel < end;) {
        const long place = voxel / line.y % line.x;
        // Along a row, the neighbours of the voxels at its ends wrap round, and so lie in no run.
        const long room = line.y > 1 ? end - voxel : place < REACH ? 1 : min(end - voxel, line.x - REACH - place);
        const int run = clamp(room, 1L, (long)VECTOR_WIDTH);
        if (run == VECTOR_WIDTH) unring_run(shifted + voxel, shifts.stride, sum + voxel, line, place, is_first, VECTOR_WIDTH);
        else unring_run(shifted + voxel, shifts.stride, sum + voxel, line, place, is_first, run);
        voxel += run;
    }
}

// Holds each value of `smooth`, which is `coarse` zero-filled along one axis, between its two neighbours in `coarse`.
kernel void hold_between(global const float2* coarse, Along from, global const float2* smooth, Along over,
                         global float2* fine, Along to, ulong count) {
    const size_t line = get_global_id(0);
    if (line >= count) return;
    coarse += along_index(from, line, 0);
    smooth += along_index(over, line, 0);
    fine += along_index(to, line, 0);
    for (long n = 0; n < to.length; n++) {
        // Both grids have their centres at the same place. One period is added to keep this positive.
        const long below = ((n - to.length / 2 + to.length) * from.length / to.length + from.length / 2) % from.length;
        const float2 start = coarse[below * from.stride], step = coarse[(below + 1) % from.length * from.stride] - start;
        const float size = hypot(step.x, step.y);
        const float2 unit = size >= FLT_MIN ? step / size : (float2)0.0f;
        fine[n * to.stride] = start + unit * clamp(dot(smooth[n * over.stride] - start, unit), 0.0f, size);
    }
}
