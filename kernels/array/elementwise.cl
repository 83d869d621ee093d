// out = APPLY(a, b, scalar) for each element, where APPLY is one of formulas.h.
//
// Each buffer is walked by its own layout, which broadcasts, crops, flips or permutes it.
//   KERNEL  its name, which tells the formulas apart in a profile
//   INPUTS  how many of `a` and `b` there are
//   DENSE   1 if every layout is the plain order of its buffer
//   SPAN    the elements of one work item: one pack on a GPU, many on a CPU
//   COUNTER an unsigned type that can count the elements; GPUs emulate 64-bit division
//   A_RANK, B_RANK, OUT_RANK  the rank of each layout
#include "formulas.h"

#define OPERAND A
#include "operand.h"
#define OPERAND B
#include "operand.h"
#define OPERAND OUT
#include "operand.h"

// Evenly spaced elements: the rest of a row.
typedef struct {
    long index, stride;
    int length;
} Run;

// The run that starts at element number `i`.
INLINE Run run_at(const Layout layout, const int rank, COUNTER i) {
    Run run = {i, 1, SPAN};
    if (DENSE) return run;
    run.index = layout.offset;
    run.stride = layout.stride[0];
#pragma unroll
    for (int axis = 0; axis < 8; axis++) {
        if (axis >= rank) continue;
        const COUNTER size = layout.size[axis], slower = axis + 1 < rank ? i / size : 0, at = i - slower * size;
        run.index += (long)at * layout.stride[axis];
        if (axis == 0 && rank > 1) run.length = min(size - at, (COUNTER)SPAN);
        i = slower;
    }
    return run;
}

kernel void KERNEL(
#if INPUTS >= 1
    global const A_TYPE* a, const Layout a_layout,
#endif
#if INPUTS >= 2
    global const B_TYPE* b, const Layout b_layout,
#endif
    global OUT_TYPE* out, const Layout out_layout, const JOIN(SCALAR, 2) scalar, const long count
) {
    const Pack s = pack(CONVERT(WORK, WORK_IS_INTEGER)((JOIN(SCALAR, LANES))scalar.x),
                        CONVERT(WORK, WORK_IS_INTEGER)((JOIN(SCALAR, LANES))scalar.y));
    long i = get_global_id(0) * SPAN;
    for (int left = min(count - i, (long)SPAN); left > 0;) {
        const Run to = run_at(out_layout, OUT_RANK, i);
        int length = min(left, to.length);
#if INPUTS >= 1
        const Run from_a = run_at(a_layout, A_RANK, i);
        length = min(length, from_a.length);
#endif
#if INPUTS >= 2
        const Run from_b = run_at(b_layout, B_RANK, i);
        length = min(length, from_b.length);
#endif
        // On a GPU the second condition tells the compiler that this is no loop.
        for (int k = 0; k < length && k < SPAN; k += LANES) {
            Pack x = s, y = s;
#if INPUTS >= 1
            x = load_A(a, from_a.index + k * from_a.stride, from_a.stride, length - k, (A_TYPE)0);
#endif
#if INPUTS >= 2
            y = load_B(b, from_b.index + k * from_b.stride, from_b.stride, length - k, (B_TYPE)0);
#endif
            store_OUT(out, to.index + k * to.stride, to.stride, length - k, APPLY(x, y, s));
        }
        if (DENSE) break;
        i += length;
        left -= length;
    }
}
