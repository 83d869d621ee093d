// The stages of a mixed-radix FFT of LENGTH points, in place, for both schedules.
//
// SPLIT stages (decimation in frequency) lead from natural order to digit-reversed order, and the CORE stage
// ends the transform. A filter is applied right there, in registers, and MERGE stages (decimation in time)
// lead back to natural order. So a convolution never reorders anything.
//
// The host defines the butterflies dft2, dft3, ..., and:
//   SPLITS(X), MERGES(X)    X(radix, step, offset of its twiddles, whether it is the outermost) for each stage
//   CORE_RADIX, and CORE_BLOCK(f), the digit reversal: where the core finds the inputs for frequency f
// The schedule defines:
//   EACH_BUTTERFLY(count), which runs its body for this item's butterflies `b`, and SYNC()
//   CELL(base, k, step): point base + k·step of the line in progress
//   SOURCE(b, k, step) and SINK(b, k, step, place, v): point b + k·step before and after the transform
#pragma once
#include "lanes.h"

#include "butterflies.h"

// Point j + start of the transform is this element of an array of `size` that is centred at size / 2, or
// lies in the padding if that is not below `size`. As j < step, the compiler knows all but one comparison.
INLINE int centred(int j, int start, int step, int size) {
    const int first = start + size / 2;
    if (first >= LENGTH) return j + (first - LENGTH);
    if (first + step <= LENGTH) return j + first;
    return j + first - (j + first >= LENGTH ? LENGTH : 0);
}

#define PASTE(a, b) a##b
#define DFT(radix) PASTE(dft, radix)
#define EACH_POINT(radix) UNROLL for (int k = 0; k < (radix); k++)
#define TWIDDLE(radix, step, offset) \
    UNROLL for (int k = 1; k < radix; k++) v[k] = times(v[k], spread(twiddles[offset + (k - 1) * step + j]));

#define SPLIT(radix, step, offset, is_first) \
    EACH_BUTTERFLY(LENGTH / radix) { \
        const int j = is_first ? b : (uint)b % step, base = (b - j) * radix + j; \
        Lanes v[radix]; \
        EACH_POINT(radix) v[k] = is_first ? SOURCE(b, k, step) : CELL(base, k, step); \
        DFT(radix)(v); \
        TWIDDLE(radix, step, offset) \
        EACH_POINT(radix) CELL(base, k, step) = v[k]; \
    } \
    SYNC();

#define MERGE(radix, step, offset, is_last) \
    SYNC(); \
    EACH_BUTTERFLY(LENGTH / radix) { \
        const int j = is_last ? b : (uint)b % step, base = (b - j) * radix + j; \
        Lanes v[radix]; \
        EACH_POINT(radix) v[k] = CELL(base, k, step); \
        TWIDDLE(radix, step, offset) \
        DFT(radix)(v); \
        EACH_POINT(radix) { \
            if (is_last) SINK(b, k, step, CELL(base, k, step), v[k]); \
            else CELL(base, k, step) = v[k]; \
        } \
    }

// Core butterfly b gives the frequencies b + k·CORE_STEP.
#define CORE_STEP (LENGTH / CORE_RADIX)

#define FILTER() \
    EACH_POINT(CORE_RADIX) { \
        const int n = centred(b, k * CORE_STEP, CORE_STEP, LENGTH); \
        const Lanes weight = filter_READ(lines.filter + (long)n * filter_ALONG, filter_ACROSS, lines.count); \
        v[k] = swapped(FILTER_PRODUCT(v[k], weight), true); \
    }
#if !FILTERED
#define CORE() DFT(CORE_RADIX)(v);
#elif CORE_RADIX > 24
// One copy of so long a butterfly is all that the instruction cache holds.
#define CORE() ROLLED for (int way = 0; way < 2; way++) { DFT(CORE_RADIX)(v); if (way == 0) { FILTER() } }
#else
#define CORE() DFT(CORE_RADIX)(v); FILTER() DFT(CORE_RADIX)(v);
#endif

#define TRANSFORM() \
    SPLITS(SPLIT) \
    EACH_BUTTERFLY(CORE_STEP) { \
        const int base = CORE_BLOCK((uint)b) * CORE_RADIX; \
        Lanes v[CORE_RADIX]; \
        EACH_POINT(CORE_RADIX) v[k] = CORE_STEP == 1 ? SOURCE(b, k, 1) : CELL(base, k, 1); \
        CORE() \
        EACH_POINT(CORE_RADIX) { \
            if (!FILTERED || CORE_STEP == 1) SINK(b, k, CORE_STEP, CELL(base, k, 1), v[k]); \
            else CELL(base, k, 1) = v[k]; \
        } \
    } \
    MERGES(MERGE)
