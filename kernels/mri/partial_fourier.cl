// The steps of partial Fourier that lie between its transforms. Each item takes one element.
#include "clarmor.h"

// The nearest value with the phase of `unit`, or the opposite one: P·Re(conj(P)·x).
INLINE float2 along(float2 unit, float2 value) {
    return unit * (unit.x * value.x + unit.y * value.y);
}

// Turns the image of the centre of k-space into its phase, and projects the zero-filled image onto that.
kernel void start(global const float2* restrict measured, global float2* restrict phase,
                  global float2* restrict estimate, ulong count) {
    const ulong i = get_global_id(0);
    if (i >= count) return;
    // Scaled first, so that the squares of very large or very small data stay within range.
    float2 unit = phase[i];
    unit /= fmax(fmax(fabs(unit.x), fabs(unit.y)), FLT_MIN);
    unit /= sqrt(fmax(unit.x * unit.x + unit.y * unit.y, FLT_MIN));
    phase[i] = unit;
    estimate[i] = along(unit, measured[i]);
}

// `estimate` comes as the image of the filled-in samples alone.
kernel void project(global const float2* restrict measured, global const float2* restrict phase,
                    global float2* restrict estimate, ulong count) {
    const ulong i = get_global_id(0);
    if (i < count) estimate[i] = along(phase[i], measured[i] + estimate[i]);
}

// Puts the measured samples among the filled-in ones.
kernel void restore(global const float2* restrict input, global const float* restrict mask, Layout layout,
                    global float2* restrict output, ulong count) {
    const ulong i = get_global_id(0);
    if (i < count && mask[layout_index(layout, i)] != 0.0f) output[i] = input[i];
}
