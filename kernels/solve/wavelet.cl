// One level of an orthogonal, periodic wavelet transform along one axis, on the box `box` at the corner of
// each image. A line of n elements has m = floor(n/2) pairs:
//
//     low[j] = Σ h[k]·x[(2j + k + shift) mod 2m]      high[j] = Σ (−1)^k h[TAPS−1−k]·x[(2j + k + shift) mod 2m]
//
// and is stored as low, high, and then the last element as it is if n is odd. So the transform is orthogonal
// at any size, and `synthesise` is both its inverse and its adjoint.
#include "rows.h"

#if TAPS == 2
constant float h[] = {M_SQRT1_2_F, M_SQRT1_2_F};
#else
// (1 + √3, 3 + √3, 3 − √3, 1 − √3) / 4√2
constant float h[] = {0.48296291314453416f, 0.8365163037378079f, 0.2241438680420134f, -0.12940952255126037f};
#endif
#define G(k) ((k) % 2 ? -h[TAPS - 1 - (k)] : h[TAPS - 1 - (k)])

// A line, or neighbouring lines, and how a run's lanes lie on them.
typedef struct {
    global const float2* from;
    global float2* to;
    long stride;
    int pairs, shift;
    // Whether lanes are consecutive pairs of one line, rather than one pair of consecutive lines.
    bool along;
    float low_threshold, high_threshold;
} Lines;

INLINE int wrapped(int index, int length) { return index < 0 ? index + length : index < length ? index : index - length; }

INLINE Lanes thresholded(Lanes v, float threshold) { return threshold > 0.0f ? shrunk(v, threshold) : v; }

INLINE void carry(Lines lines, int first, int count) {
    const long last = first + 2 * lines.pairs * lines.stride;
    write_float2(lines.to + last, 1, count, thresholded(read_float2(lines.from + last, 1, count), lines.high_threshold));
}

INLINE void analyse_run(int at, int count, Lines lines, int pair) {
    const int j = lines.along ? at : pair, first = lines.along ? 0 : at;
    if (j == lines.pairs) {
        carry(lines, first, count);
        return;
    }
    Lanes low = zero(), high = zero();
    UNROLL for (int k = 0; k < TAPS; k++) {
        const long index = first + wrapped(2 * j + k + lines.shift, 2 * lines.pairs) * lines.stride;
        const Lanes v = read_float2(lines.from + index, lines.along ? 2 : 1, count);
        low = plus(low, h[k], v);
        high = plus(high, G(k), v);
    }
    write_float2(lines.to + first + j * lines.stride, 1, count, thresholded(low, lines.low_threshold));
    write_float2(lines.to + first + (lines.pairs + j) * lines.stride, 1, count, thresholded(high, lines.high_threshold));
}

INLINE void synthesise_run(int at, int count, Lines lines, int pair) {
    const int j = lines.along ? at : pair, first = lines.along ? 0 : at;
    if (j == lines.pairs) {
        carry(lines, first, count);
        return;
    }
    Lanes even = zero(), odd = zero();
    UNROLL for (int k = 0; k < TAPS; k += 2) {
        global const float2* source = lines.from + first + wrapped(j - k / 2, lines.pairs) * lines.stride;
        const Lanes low = read_float2(source, 1, count), high = read_float2(source + lines.pairs * lines.stride, 1, count);
        even = plus(plus(even, h[k], low), G(k), high);
        odd = plus(plus(odd, h[k + 1], low), G(k + 1), high);
    }
    const int across = lines.along ? 2 : 1, index = 2 * j + lines.shift;
    write_float2(lines.to + first + index * lines.stride, across, count, even);
    write_float2(lines.to + first + wrapped(index + 1, 2 * lines.pairs) * lines.stride, across, count, odd);
}

// Declares `row`, `pair` and `lines` for this item. Along `axis` the range counts pairs, with the odd element.
#define FIND_LINES() \
    const int length = axis == 0 ? box.x : axis == 1 ? box.y : box.z, items = (length + 1) / 2; \
    const Row row = own_row(axis == 1 ? items : box.y, axis == 2 ? items : box.z, size); \
    if (!row.exists) return; \
    const int pair = axis == 0 ? 0 : axis == 1 ? row.y : row.z; \
    const long stride = axis == 0 ? 1 : axis == 1 ? size.x : (long)size.x * size.y, start = row.start - pair * stride; \
    Lines lines = {from + start, to + start, stride, length / 2, shift, false, 0.0f, 0.0f}

// A level's last pass gives its details, which is all outside the box `coarse`. It shrinks them if `shrinks`.
kernel void analyse(global const float2* from, global float2* to, int4 size, int4 box, int axis, int shift,
                    int4 coarse, int shrinks, global const float* thresholds, Layout threshold_layout) {
    FIND_LINES();
    if (shrinks) {
        const bool is_coarse = (axis == 1 || row.y < coarse.y) && (axis == 2 || row.z < coarse.z);
        lines.high_threshold = thresholds[layout_index(threshold_layout, row.image)];
        lines.low_threshold = is_coarse ? 0.0f : lines.high_threshold;
    }
    if (axis == 0) {
        lines.along = true, lines.stride = 1;
        EACH_RUN(items, 0, TAPS / 2 - 1 + shift + length % 2, analyse_run(first, count, lines, 0));
    } else {
        EACH_RUN(box.x, 0, 0, analyse_run(first, count, lines, pair));
    }
}

kernel void synthesise(global const float2* from, global float2* to, int4 size, int4 box, int axis, int shift) {
    FIND_LINES();
    if (axis == 0) {
        lines.along = true, lines.stride = 1;
        EACH_RUN(items, TAPS / 2 - 1, shift + length % 2, synthesise_run(first, count, lines, 0));
    } else {
        EACH_RUN(box.x, 0, 0, synthesise_run(first, count, lines, pair));
    }
}
