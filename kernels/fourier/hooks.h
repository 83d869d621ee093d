// What a pass does to a line on its way in and out:
//
//     output[set] = scale · Σ_terms Π after[set] · T(Σ_set input[set] · Π before[set])
//
// T is a Fourier transform along the line, or with FILTERED the transform, a product with `filter`, and the
// inverse. For SENSE the terms are coils, the sets are map sets, and the factors are the maps.
//
// The host defines:
//   OPERANDS(X)        X(name, type, qualifier) for each array, with name_ALONG and name_ACROSS, its
//                      strides along a line and from one lane to the next, and name_READ
//   BEFORE(X), AFTER(X)    X(name, product) for each factor
//   INPUT_SIZE, OUTPUT_SIZE    the ends of a line, which is padded to LENGTH and cropped about its centre
//   INPUT_SETS, OUTPUT_SETS, SUMS (whether there are several terms), OUTER_AXES
//   HOLDS_INPUT        the input is the same in every term, so it is read once
//   HOLDS_FACTOR       the operand `both` multiplies before, and its conjugate after, so it is read once
#pragma once
#include "lanes.h"

// Each array comes with its strides: s0 between sets, s1 between terms, then those of the outer axes.
#define PARAMETER(name, type, qualifier) global type* qualifier name, long8 name##_strides,
#define PARAMETERS \
    OPERANDS(PARAMETER) global const float2* restrict twiddles, global float2* restrict scratch, \
    uint8 outer_sizes, ulong lane_count, int terms, float scale

// Where the current term of the current lines starts in each array.
#define FIELD(name, type, qualifier) global type* name; long name##_set, name##_term;
typedef struct {
    OPERANDS(FIELD)
    int count;  // how many of the lanes exist
} Lines;

// Declares `lines`: those from `first_lane` on, at index `outer` of the outer axes.
#define OUTER(axis) (axis < OUTER_AXES ? next_index(&outer, outer_sizes.s##axis, axis + 1 == OUTER_AXES) : 0)
#define SEEK(name, type, qualifier) \
    lines.name = name + (long)first_lane * name##_ACROSS + i0 * name##_strides.s2 + i1 * name##_strides.s3 + \
                 i2 * name##_strides.s4 + i3 * name##_strides.s5 + i4 * name##_strides.s6 + i5 * name##_strides.s7; \
    lines.name##_set = name##_strides.s0; \
    lines.name##_term = name##_strides.s1;
#define FIND_LINES() \
    const long i0 = OUTER(0), i1 = OUTER(1), i2 = OUTER(2), i3 = OUTER(3), i4 = OUTER(4), i5 = OUTER(5); \
    Lines lines; \
    OPERANDS(SEEK) \
    lines.count = (int)clamp((long)lane_count - (long)first_lane, 0l, (long)VECTOR_WIDTH)

INLINE uint next_index(uint* outer, uint size, bool is_last) {
    const uint index = is_last ? *outer : *outer % size;
    *outer /= size;
    return index;
}

#define ADVANCE(name, type, qualifier) lines->name += lines->name##_term;
INLINE void next_term(Lines* lines) { OPERANDS(ADVANCE) }

#define AT(name, n, set) (lines->name + (long)(n) * name##_ALONG + (set) * lines->name##_set)
#define READ(name, n, set) name##_READ(AT(name, n, set), name##_ACROSS, lines->count)
#define MULTIPLY(name, product) v = product(v, READ(name, n, set));

// What a work item keeps from load to store, or from term to term. It has a slot for each element of its own.
typedef struct {
    Lanes input[HOLDS_INPUT ? INPUT_SETS * SLOTS : 1];
    Lanes factor[HOLDS_FACTOR ? INPUT_SETS * SLOTS : 1];
    Lanes sum[SUMS ? OUTPUT_SETS * SLOTS : 1];
} Held;

INLINE void hold_input(const Lines* lines, HELD_SPACE Held* held, int n, int slot) {
    UNROLL for (int set = 0; set < INPUT_SETS; set++) held->input[set * SLOTS + slot] = READ(input, n, set);
}

// Element `n` of the line that is transformed.
INLINE Lanes load_hook(const Lines* lines, HELD_SPACE Held* held, int n, int slot) {
    Lanes sum;
    UNROLL for (int set = 0; set < INPUT_SETS; set++) {
        Lanes v = HOLDS_INPUT ? held->input[set * SLOTS + slot] : READ(input, n, set);
#if HOLDS_FACTOR
        const Lanes factor = READ(both, n, set);
        held->factor[set * SLOTS + slot] = factor;
        v = times(v, factor);
#endif
        BEFORE(MULTIPLY)
        sum = set == 0 ? v : add(sum, v);
    }
    return swapped(sum, INVERSE);
}

INLINE void write_output(const Lines* lines, int n, int set, Lanes v, float scale) {
    write_float2(AT(output, n, set), output_ACROSS, lines->count, lanes(v.re * scale, v.im * scale));
}

// Takes element `n` of the transformed line.
INLINE void store_hook(const Lines* lines, HELD_SPACE Held* held, int n, int slot, Lanes result, float scale) {
    UNROLL for (int set = 0; set < OUTPUT_SETS; set++) {
        Lanes v = swapped(result, INVERSE || FILTERED);
        AFTER(MULTIPLY)
#if HOLDS_FACTOR
        v = times_conj(v, held->factor[set * SLOTS + slot]);
#endif
#if SUMS
        held->sum[set * SLOTS + slot] = add(held->sum[set * SLOTS + slot], v);
#else
        write_output(lines, n, set, v, scale);
#endif
    }
}

INLINE void write_sum(const Lines* lines, HELD_SPACE Held* held, int n, int slot, float scale) {
    UNROLL for (int set = 0; set < OUTPUT_SETS; set++) write_output(lines, n, set, held->sum[set * SLOTS + slot], scale);
}
