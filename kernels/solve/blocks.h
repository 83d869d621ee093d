// Vector work on a batch of independent problems, in both schedules.
//
// Each problem is `size` complex elements in a row. It is cut into blocks, one for each work-group:
// dimension 0 of the range counts blocks and dimension 1 problems. The cut depends on `size` alone, so a
// problem's sums are the same whatever else is in the batch.
//
// A sum over a problem takes two kernels. In the first, each group leaves its block's sum in `partials`;
// in the next, each group adds those up for itself. So no scalar ever visits the host.
#pragma once
#include "vectors.h"

// ITEMS, a power of two, is 1 in the CPU schedule.
#define BLOCK_KERNEL kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1))) void
#define PROBLEM get_group_id(1)
#define IS_LEADER (get_global_id(0) == 0)

// Runs its body on this item's share of the block: `count` elements from index `i` on.
#define EACH_PACK(size) \
    for (long span_ = block_span(size), i = PROBLEM * (size) + get_group_id(0) * span_ + get_local_id(0) * VECTOR_WIDTH, \
              end_ = PROBLEM * (size) + min((long)(size), (long)(get_group_id(0) + 1) * span_), count; \
         count = VECTOR_WIDTH == 1 ? 1 : min(end_ - i, (long)VECTOR_WIDTH), i < end_; i += ITEMS * VECTOR_WIDTH)
#define GET(array) read_float2((array) + i, 1, count)
#define PUT(array, v) write_float2((array) + i, 1, count, v)

INLINE long block_span(ulong size) { return ((size + get_num_groups(0) - 1) / get_num_groups(0) + 31) / 32 * 32; }

// Re(conj(a)·b) in each lane that exists.
INLINE floatv inner(Lanes a, Lanes b, int count) {
    const floatv product = a.re * b.re + a.im * b.im;
#if VECTOR_WIDTH == 1
    return product;
#else
#define NUMBER(lane) 0x##lane
    return (floatv)(LOW(NUMBER), HIGH(NUMBER)) < (floatv)count ? product : (floatv)0.0f;
#endif
}

INLINE float combined(float a, float b, bool largest) { return largest ? fmax(a, b) : a + b; }

// The sum or the largest of all items' `value`, for each of them. `cells` has room for ITEMS.
INLINE float across_items(float value, bool largest, local float* cells) {
#if ITEMS > 1
    const int item = get_local_id(0);
    cells[item] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item < 16) {
        for (int other = item + 16; other < ITEMS; other += 16) value = combined(value, cells[other], largest);
        cells[item] = value;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    value = cells[0];
    for (int other = 1; other < min(ITEMS, 16); other++) value = combined(value, cells[other], largest);
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
    return value;
}

// Leaves the block's sum or largest value in `partials`.
INLINE void put_partial(global float* partials, floatv values, bool largest, local float* cells) {
#if VECTOR_WIDTH == 1
    float value = values;
#else
    float value = 0.0f;
#define TAKE(lane) value = combined(value, values.s##lane, largest)
    LOW(TAKE), HIGH(TAKE);
#endif
    value = across_items(value, largest, cells);
    if (get_local_id(0) == 0) partials[PROBLEM * get_num_groups(0) + get_group_id(0)] = value;
}

// The problem's sum or largest value, from the partials of an earlier kernel.
INLINE float get_total(global const float* partials, bool largest, local float* cells) {
    const uint blocks = get_num_groups(0);
    float value = 0.0f;
    for (uint block = get_local_id(0); block < blocks; block += ITEMS) {
        value = combined(value, partials[PROBLEM * blocks + block], largest);
    }
    return across_items(value, largest, cells);
}
