// The proximal operators of norms. A group is `length` elements that lie `stride` apart; dimension 0 of the
// range counts neighbouring groups, in lanes, and dimension 1 the rest.
#include "vectors.h"

#define FIND_GROUPS() \
    const long first = get_global_id(0) * VECTOR_WIDTH, start = get_global_id(1) * stride * length + first; \
    if (first >= stride) return; \
    const int count = min(stride - first, (long)VECTOR_WIDTH); \
    const float threshold = thresholds[layout_index(threshold_layout, get_global_id(1))]
#define EACH_MEMBER for (long i = start; i < start + length * stride; i += stride)

// Σ over groups of their length: each length falls by the threshold, down to zero.
kernel void shrink(global const float2* v, global float2* z, long stride, int length, global const float* thresholds,
                   Layout threshold_layout) {
    FIND_GROUPS();
    floatv squares = 0.0f;
    EACH_MEMBER squares += squared(read_float2(v + i, 1, count));
    const floatv factor = 1.0f - into_ball(squares, threshold);
    EACH_MEMBER write_float2(z + i, 1, count, scaled(read_float2(v + i, 1, count), factor));
}

// ½‖x‖²
kernel void damp(global const float2* v, global float2* z, long stride, int length, global const float* thresholds,
                 Layout threshold_layout) {
    FIND_GROUPS();
    EACH_MEMBER write_float2(z + i, 1, count, scaled(read_float2(v + i, 1, count), 1.0f / (1.0f + threshold)));
}
