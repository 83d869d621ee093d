// Moves packs to and from one buffer. Include it once for each, with OPERAND defined as its name:
// for A it defines load_A, store_A and so on, for elements of type A_TYPE.
#include "pack.h"

#define OF(suffix) JOIN(OPERAND, suffix)
#define NAMED(prefix) JOIN(prefix, OPERAND)
#define ELEMENT OF(_TYPE)
#define PART OF(_TYPE_REAL)
#if OF(_TYPE_IS_COMPLEX)
#define PARTS TWICE_LANES
#else
#define PARTS LANES
#endif
#define STORED JOIN(PART, PARTS)

INLINE Pack NAMED(unpack_)(STORED stored) {
#if OF(_TYPE_IS_COMPLEX)
    return pack(CONVERT(WORK, 0)(stored.even), CONVERT(WORK, 0)(stored.odd));
#elif OF(_IS_MASK)
    return real_pack(CONVERT(WORK, 0)(-(stored != (STORED)0)));
#else
    return real_pack(CONVERT(WORK, WORK_IS_INTEGER)(stored));
#endif
}

INLINE Pack NAMED(splat_)(ELEMENT value) {
#if OF(_TYPE_IS_COMPLEX)
    return pack((Lanes)value.x, (Lanes)value.y);
#else
    return NAMED(unpack_)((STORED)value);
#endif
}

// A GPU needs `index` to be a multiple of LANES, and then moves the pack in one access.
INLINE Pack NAMED(load_whole_)(global const ELEMENT* data, long index) {
#if CLARMOR_CPU && defined(__clang__) && (defined(__x86_64__) || defined(__aarch64__))
    // PoCL's `vload` is a row of scalar loads, which the optimiser does not always join again.
    typedef STORED __attribute__((aligned(1))) Unaligned;
    // A CPU's own prefetching stops at the end of each page.
    __builtin_prefetch((const void*)((size_t)(data + index) + 2048));
    return NAMED(unpack_)(*(global const Unaligned*)(data + index));
#elif CLARMOR_CPU
    return NAMED(unpack_)(JOIN(vload, PARTS)(0, (global const PART*)(data + index)));
#else
    return NAMED(unpack_)(*(global const STORED*)(data + index));
#endif
}

// The first `count` of the elements index, index + stride, ... Further lanes hold `filler`.
INLINE Pack NAMED(load_)(global const ELEMENT* data, long index, long stride, int count, ELEMENT filler) {
    if (count >= LANES && stride == 1 && (CLARMOR_CPU || index % LANES == 0)) {
        return NAMED(load_whole_)(data, index);
    }
    if (count >= LANES && stride == 0) return NAMED(splat_)(data[index]);
    if (count >= LANES && stride == -1 && (CLARMOR_CPU || (index + 1) % LANES == 0)) {
        const Pack backwards = NAMED(load_whole_)(data, index + 1 - LANES);
        return pack(backwards.re.REVERSED, backwards.im.REVERSED);
    }
    union {
        STORED stored;
        ELEMENT lane[LANES];
    } gathered;
#pragma unroll
    for (int lane = 0; lane < LANES; lane++) {
        gathered.lane[lane] = lane < count ? data[index + lane * stride] : filler;
    }
    return NAMED(unpack_)(gathered.stored);
}

// Writes the first `count` lanes to index, index + stride, ...
INLINE void NAMED(store_)(global ELEMENT* data, long index, long stride, int count, Pack value) {
#if OF(_TYPE_IS_COMPLEX)
    STORED stored = (STORED)0;
    stored.even = CONVERT(PART, 0)(value.re);
    stored.odd = CONVERT(PART, 0)(value.im);
#elif OF(_TYPE_IS_INTEGER) && !WORK_IS_INTEGER
    // PoCL saturates one lane at a time, so narrow types are bounded first.
    const WORK values = 1 << 8 * min((int)sizeof(PART), 2), least = (PART)-1 < 0 ? -values / 2 : 0;
    const STORED stored = sizeof(PART) > 2 ? CONVERT(PART, 1)(value.re)
        : CONVERT(PART, 0)(CONVERT(int, 0)(rounded(bounded(value.re, least, least + values - 1))));
#else
    const STORED stored = CONVERT(PART, OF(_TYPE_IS_INTEGER))(value.re);
#endif
    if (count >= LANES && stride == 1 && CLARMOR_CPU && !STREAMS) {
        JOIN(vstore, PARTS)(stored, 0, (global PART*)(data + index));
    } else if (count >= LANES && stride == 1 && index % LANES == 0) {
        STORE_ALIGNED(stored, (global STORED*)(data + index));
    } else {
        const union {
            STORED stored;
            ELEMENT lane[LANES];
        } scattered = {stored};
#pragma unroll
        for (int lane = 0; lane < LANES; lane++) {
            if (lane < count) data[index + lane * stride] = scattered.lane[lane];
        }
    }
}

#undef STORED
#undef PARTS
#undef PART
#undef ELEMENT
#undef NAMED
#undef OF
#undef OPERAND
