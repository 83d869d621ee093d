// Brings each problem's right-hand side to a size near 1 and the solution back, so that sums of squares
// neither overflow nor underflow, whatever the data's unit. Scales are powers of two, so nothing is rounded.
#include "blocks.h"

BLOCK_KERNEL find_largest(global const float2* data, global float* partials, ulong size) {
    local float cells[ITEMS];
    floatv largest = 0.0f;
    EACH_PACK(size) {
        const Lanes v = GET(data);
        largest = fmax(largest, fmax(fabs(v.re), fabs(v.im)));
    }
    put_partial(partials, largest, true, cells);
}

BLOCK_KERNEL scale_down(global float2* data, global const float* partials, global float* scales, ulong size) {
    local float cells[ITEMS];
    const float largest = get_total(partials, true, cells);
    const float scale = largest >= FLT_MIN ? as_float(as_uint(fmin(largest, 0x1p126f)) & 0x7f800000u) : 1.0f;
    EACH_PACK(size) PUT(data, scaled(GET(data), 1.0f / scale));
    if (IS_LEADER) scales[PROBLEM] = scale;
}

BLOCK_KERNEL scale_up(global float2* data, global const float* scales, ulong size) {
    EACH_PACK(size) PUT(data, scaled(GET(data), scales[PROBLEM]));
}

// Undoes `scale_up`.
BLOCK_KERNEL scale_back(global float2* data, global const float* scales, ulong size) {
    EACH_PACK(size) PUT(data, scaled(GET(data), 1.0f / scales[PROBLEM]));
}

BLOCK_KERNEL start_at_zero(global float2* x, ulong size) { EACH_PACK(size) PUT(x, zero()); }

BLOCK_KERNEL start_at_guess(global float2* x, global const float2* guess, global const float* scales, ulong size) {
    EACH_PACK(size) PUT(x, scaled(GET(guess), 1.0f / scales[PROBLEM]));
}
