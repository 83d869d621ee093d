// FISTA (Beck and Teboulle 2009) with the step `stretch`/L. The host applies N and the proximal operators.
#include "blocks.h"

// The first gradient step, from zero.
BLOCK_KERNEL fista_start(global const float2* b, global const float* slopes, global float2* x, global float2* y, ulong size) {
    EACH_PACK(size) {
        const Lanes first = scaled(GET(b), 1.0f / slopes[PROBLEM]);
        PUT(x, first);
        PUT(y, first);
    }
}

// Continuation: the weight falls geometrically from `opening` × the size of b, as `remaining` goes from 1 to 0.
BLOCK_KERNEL fista_threshold(global const float* weights, global const float* levels, global const float* slopes,
                             float stretch, float opening, float remaining, global float* thresholds, ulong size) {
    if (!IS_LEADER) return;
    thresholds[PROBLEM] = stretch * eased(weights[PROBLEM], opening * levels[PROBLEM], remaining) / slopes[PROBLEM];
}

// q holds N y, and becomes y − step·(N y + λ y − b).
BLOCK_KERNEL fista_descend(global float2* q, global const float2* y, global const float2* b, global const float* l2,
                           Layout l2_layout, global const float* slopes, float stretch, ulong size) {
    const float step = stretch / slopes[PROBLEM], kept = 1.0f - step * l2[layout_index(l2_layout, PROBLEM)];
    EACH_PACK(size) PUT(q, plus(scaled(GET(y), kept), step, minus(GET(b), GET(q))));
}

// y holds the new iterate, which goes to x; y goes on beyond it.
BLOCK_KERNEL fista_extrapolate(global float2* x, global float2* y, float momentum, ulong size) {
    EACH_PACK(size) {
        const Lanes now = GET(y);
        PUT(y, plus(now, momentum, minus(now, GET(x))));
        PUT(x, now);
    }
}

// Several penalties take turns as in Dykstra's method: each sees the gradient step less what the others took
// from it last time, their `share`. The fixed point is that of the proximal operator of their sum.

BLOCK_KERNEL share_clear(global float2* share, ulong size) { EACH_PACK(size) PUT(share, zero()); }

BLOCK_KERNEL share_take(global float2* q, global const float2* share, ulong size) {
    EACH_PACK(size) PUT(q, minus(GET(q), GET(share)));
}

// y is one penalty's result from q. Notes its share, and gives the next penalty's back.
BLOCK_KERNEL share_pass(global float2* q, global const float2* y, global float2* share, global const float2* next, ulong size) {
    EACH_PACK(size) {
        const Lanes result = GET(y);
        PUT(share, minus(GET(q), result));
        PUT(q, add(result, GET(next)));
    }
}
