// Complex numbers in VECTOR_WIDTH lanes, with real and imaginary parts apart. On a GPU there is one lane.
#pragma once
#include "clarmor.h"

#define UNROLL _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")

// LOW and HIGH list the lanes of a vector's halves.
#if VECTOR_WIDTH == 1
typedef float floatv;
#elif VECTOR_WIDTH == 4
typedef float4 floatv;
#define LOW(X) X(0), X(1)
#define HIGH(X) X(2), X(3)
#elif VECTOR_WIDTH == 8
typedef float8 floatv;
#define LOW(X) X(0), X(1), X(2), X(3)
#define HIGH(X) X(4), X(5), X(6), X(7)
#else
typedef float16 floatv;
#define LOW(X) X(0), X(1), X(2), X(3), X(4), X(5), X(6), X(7)
#define HIGH(X) X(8), X(9), X(a), X(b), X(c), X(d), X(e), X(f)
#endif

typedef struct {
    floatv re, im;
} Lanes;

INLINE Lanes lanes(floatv re, floatv im) {
    const Lanes result = {re, im};
    return result;
}

INLINE Lanes spread(float2 z) { return lanes((floatv)z.x, (floatv)z.y); }
INLINE Lanes zero(void) { return spread((float2)0.0f); }
INLINE Lanes add(Lanes a, Lanes b) { return lanes(a.re + b.re, a.im + b.im); }
INLINE Lanes times(Lanes a, Lanes b) { return lanes(a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re); }
INLINE Lanes times_conj(Lanes a, Lanes b) { return lanes(a.re * b.re + a.im * b.im, a.im * b.re - a.re * b.im); }
INLINE Lanes times_real(Lanes a, Lanes b) { return lanes(a.re * b.re, a.im * b.re); }

// The inverse transform is the forward one with the parts swapped before and after, which costs nothing.
INLINE Lanes swapped(Lanes a, bool swap) { return swap ? lanes(a.im, a.re) : a; }

// In memory, lanes lie `across` elements apart, and only the first `count` exist.
#if VECTOR_WIDTH == 1

INLINE Lanes read_float2(global const float2* at, long across, int count) { return spread(*at); }
INLINE Lanes read_float(global const float* at, long across, int count) { return lanes(*at, 0.0f); }
INLINE void write_float2(global float2* at, long across, int count, Lanes v) { *at = (float2)(v.re, v.im); }

#else

#if defined(__clang__) && (defined(__x86_64__) || defined(__aarch64__))
// PoCL's `vload` is a row of scalar loads, which the optimiser does not always join again.
typedef floatv __attribute__((aligned(4))) Unaligned;
#define LOAD_VECTOR(index, at) ((global const Unaligned*)(at))[index]
#define STORE_VECTOR(vector, index, at) ((global Unaligned*)(at))[index] = (vector)
// Into the second-level cache. The address need not be valid.
#define PREFETCH(at) __builtin_prefetch((const void*)(size_t)(at), 0, 2)
#else
#define SIZED(name, width) name##width
#define WIDE(name, width) SIZED(name, width)
#define LOAD_VECTOR WIDE(vload, VECTOR_WIDTH)
#define STORE_VECTOR WIDE(vstore, VECTOR_WIDTH)
#define PREFETCH(at) (void)0
#endif

// Lanes that do not exist repeat the last one that does.
#define GATHER(lane) at[min(0x##lane, count - 1) * across]
#define PAIR(lane) v.re.s##lane, v.im.s##lane
#define SCATTER(lane) GATHER(lane) = (float2)(PAIR(lane))

INLINE Lanes read_float2(global const float2* at, long across, int count) {
    if (across == 0) return spread(*at);
    floatv low, high;
    if (across == 1 && count == VECTOR_WIDTH) {
        low = LOAD_VECTOR(0, (global const float*)at);
        high = LOAD_VECTOR(1, (global const float*)at);
    } else {
        low = (floatv)(LOW(GATHER));
        high = (floatv)(HIGH(GATHER));
    }
    return lanes((floatv)(low.even, high.even), (floatv)(low.odd, high.odd));
}

INLINE Lanes read_float(global const float* at, long across, int count) {
    if (across == 0) return lanes((floatv)*at, (floatv)0.0f);
    if (across == 1 && count == VECTOR_WIDTH) return lanes(LOAD_VECTOR(0, at), (floatv)0.0f);
    return lanes((floatv)(LOW(GATHER), HIGH(GATHER)), (floatv)0.0f);
}

INLINE void write_float2(global float2* at, long across, int count, Lanes v) {
    if (across == 1 && count == VECTOR_WIDTH) {
        STORE_VECTOR((floatv)(LOW(PAIR)), 0, (global float*)at);
        STORE_VECTOR((floatv)(HIGH(PAIR)), 1, (global float*)at);
    } else {
        // A repeated lane holds what the last one does, so writing it again is harmless.
        LOW(SCATTER), HIGH(SCATTER);
    }
}

#endif
