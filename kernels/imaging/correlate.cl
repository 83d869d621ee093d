// sum[i] = Σ weights[radius + k] · in[i + k] along the middle axis of (blocks, length, columns).
//
// A complex array counts as a real one with twice the columns. A work item has SPAN values of one block.
#include "volume.h"

// What becomes of the sum.
#define KEEP 0
#define START_MAGNITUDE 1
#define ADD_TO_MAGNITUDE 2

// The most values around the end of a row that are gathered on the stack, to be summed as vectors.
#define WINDOW 128

// √(a² + b²) for a, b ≥ 0, with no overflow or underflow.
INLINE Vector hypotenuse(Vector a, Vector b) {
    const Vector larger = a > b ? a : b, smaller = a > b ? b : a;
    const Vector ratio = smaller / (larger == 0 ? (Vector)1 : larger);
    return larger * sqrt(1 + ratio * ratio);
}

// The sums from value number `i` of a block on, where the filter may reach beyond the edges.
INLINE Vector sums_at_edge(global const T_REAL* block, global const T_REAL* weights, int radius,
                           bool mirrors, long length, long columns, long i) {
    long row = i, column = split(&row, columns);
    Vector sum = 0;
    if (LANES == 1 || column + LANES <= columns) {
        for (int k = -radius; k <= radius; k++) {
            sum += weights[k] * LOAD(block + folded(row + k, length, mirrors) * columns + column);
        }
        return sum;
    }
    if (columns == 1 && LANES + 2 * radius <= WINDOW) {
        T_REAL window[WINDOW];
        for (int k = 0; k < LANES + 2 * radius; k++) window[k] = block[folded(i + k - radius, length, mirrors)];
        for (int k = -radius; k <= radius; k++) sum += weights[k] * LOAD_PRIVATE(window + radius + k);
        return sum;
    }
    T_REAL sums[LANES];
    for (int lane = 0; lane < LANES; lane++) {
        sums[lane] = 0;
        for (int k = -radius; k <= radius; k++) {
            sums[lane] += weights[k] * block[folded(row + k, length, mirrors) * columns + column];
        }
        if (++column == columns) column = 0, row++;
    }
    return LOAD_PRIVATE(sums);
}

kernel void correlate(global const T* in, global T* out, global const T_REAL* weights, const int radius,
                      const int mirrors, const int action, const long blocks, const long length,
                      const long columns) {
    const long values = length * columns, reach = radius * columns;
    long block = get_global_id(0);
    const long first = split(&block, (values + SPAN - 1) / SPAN) * SPAN;
    if (block >= blocks) return;
    global const T_REAL* from = (global const T_REAL*)in + block * values;
    global T_REAL* to = (global T_REAL*)out + block * values;
    weights += radius;

    for (long i = first; i < min(first + SPAN, values); i += LANES) {
        Vector sum = 0;
        if (i >= reach && i + LANES + reach <= values) {
            for (int k = -radius; k <= radius; k++) sum += weights[k] * LOAD(from + i + k * columns);
        } else {
            sum = sums_at_edge(from, weights, radius, mirrors, length, columns, i);
        }
        if (action != KEEP) sum = fabs(sum);
        if (action == ADD_TO_MAGNITUDE) sum = hypotenuse(load_some(to + i, values - i), sum);
        store_some(sum, to + i, values - i);
    }
}
