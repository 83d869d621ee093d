// Power iteration on a normal operator N, for each problem. The host applies N between the kernels: q = N v.
#include "blocks.h"

// Random values of magnitude 1, which are the same for every problem.
BLOCK_KERNEL probe(global float2* v, ulong size) {
    EACH_PACK(size) {
        for (int lane = 0; lane < count; lane++) {
            // The finaliser of MurmurHash3.
            uint bits = (uint)(i + lane - PROBLEM * size) + 1;
            bits = (bits ^ bits >> 16) * 0x85ebca6bu;
            bits = (bits ^ bits >> 13) * 0xc2b2ae35u;
            v[i + lane] = (float2)(bits >> 31 ? M_SQRT1_2_F : -M_SQRT1_2_F, bits >> 30 & 1 ? M_SQRT1_2_F : -M_SQRT1_2_F);
        }
    }
}

// Partial sums of v·q and v·v. Elements that the operator does not see, where q is 0, are left out.
BLOCK_KERNEL rayleigh_sums(global const float2* v, global const float2* q, global float* products,
                           global float* squares, ulong size) {
    local float cells[ITEMS];
    floatv product = 0.0f, square = 0.0f;
    EACH_PACK(size) {
        const Lanes before = GET(v), after = GET(q);
        product += inner(before, after, count);
        square += after.re != 0.0f || after.im != 0.0f ? inner(before, before, count) : (floatv)0.0f;
    }
    put_partial(products, product, false, cells);
    put_partial(squares, square, false, cells);
}

// v = q/μ with μ = v·q / v·v, and the estimate is `margin`·μ.
BLOCK_KERNEL power_step(global float2* v, global const float2* q, global const float* products,
                        global const float* squares, float margin, global float* estimates, ulong size) {
    local float cells[ITEMS];
    const float product = get_total(products, false, cells), square = get_total(squares, false, cells);
    const float quotient = product > 0.0f ? product / square : 0.0f;
    EACH_PACK(size) PUT(v, scaled(GET(q), quotient > 0.0f ? 1.0f / quotient : 0.0f));
    if (IS_LEADER) estimates[PROBLEM] = margin * quotient;
}
