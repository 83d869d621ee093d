// The arithmetic of operators that are built from others, and finite differences. One item for each element.
#include "clarmor.h"

kernel void multiply(global float2* data, float2 factor, ulong count) {
    const ulong i = get_global_id(0);
    if (i < count) data[i] = complex_mul(data[i], factor);
}

kernel void add_to(global float2* sum, global const float2* part, ulong count) {
    const ulong i = get_global_id(0);
    if (i < count) sum[i] += part[i];
}

// out[n] = in[n + 1] − in[n] along an axis of `length` points that lie `stride` apart. The last difference wraps
// round if `cyclic`, and is 0 if not.
kernel void difference(global const float2* in, global float2* out, long stride, long length, int cyclic, ulong count) {
    const ulong i = get_global_id(0);
    if (i >= count) return;
    const bool is_last = i / stride % length == length - 1;
    out[i] = is_last && !cyclic ? (float2)0.0f : in[is_last ? i - (length - 1) * stride : i + stride] - in[i];
}

kernel void difference_adjoint(global const float2* in, global float2* out, long stride, long length, int cyclic, ulong count) {
    const ulong i = get_global_id(0);
    if (i >= count) return;
    const long n = i / stride % length;
    const float2 before = n == 0 && !cyclic ? (float2)0.0f : in[n == 0 ? i + (length - 1) * stride : i - stride];
    out[i] = n == length - 1 && !cyclic ? before : before - in[i];
}
