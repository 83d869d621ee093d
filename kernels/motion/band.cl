// A banded matrix along one axis of real images: out[i] = Σ_k weights[i·taps + k] · in[firsts[i] + k].
#include "cubic.h"

INLINE void across_rows(int count, global const float* in, long stride, global const float* weights, int taps, global float* out) {
    floatv sum = 0.0f;
    for (int tap = 0; tap < taps; tap++) sum += weights[tap] * read_float(in + tap * stride, 1, count).re;
    write_float(out, count, sum);
}

kernel void band(global const float* in, global float* out, int4 from, int4 to, int axis, global const int* firsts,
                 global const float* weights, int taps) {
    const Row row = own_row(to.y, to.z, to);
    if (!row.exists) return;
    const int4 start = (int4)(0, axis == 1 ? firsts[row.y] : row.y, axis == 2 ? firsts[row.z] : row.z, 0);
    in += row.image * volume_of(from) + offset_of(start, from);
    if (axis > 0) {
        const long stride = axis == 1 ? from.x : (long)from.x * from.y;
        weights += (axis == 1 ? row.y : row.z) * taps;
        EACH_RUN(to.x, 0, 0, across_rows(count, in + first, stride, weights, taps, out + row.start + first));
        return;
    }
    EACH_VOXEL(x, to.x) {
        float sum = 0.0f;
        for (int tap = 0; tap < taps; tap++) sum += weights[x * taps + tap] * in[firsts[x] + tap];
        out[row.start + x] = sum;
    }
}
