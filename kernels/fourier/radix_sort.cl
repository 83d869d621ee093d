// One pass of a stable sort of (key, value) entries, by the DIGIT_BITS of the key from `shift` on.
//
// The second dimension of each range counts lists, which have `count` entries each. An item owns `run` entries
// in a row, and has a counter for each digit. The sum of all counters before one, in the order (digit, item), is
// where those entries go. It is found in two levels: within `segments` of `span` counters, and over the segments.
#include "clarmor.h"

#define DIGITS (1 << DIGIT_BITS)
#define SIZES uint count, uint run, uint span, uint segments

// Declares this item's entries, from `first` to before `end`.
#define FIND_RUN() \
    const ulong list = get_global_id(1), item = get_global_id(0), items = (count + run - 1) / run; \
    if (item >= items) return; \
    const ulong first = list * count + item * run, end = min(first + run, (list + 1) * count); \
    counters += list * items * DIGITS

kernel void count_digits(SIZES, uint shift, global const uint* restrict entries, global uint* restrict counters) {
    FIND_RUN();
    uint found[DIGITS];
    for (int digit = 0; digit < DIGITS; digit++) found[digit] = 0;
    for (ulong i = first; i < end; i++) found[(entries[2 * i] >> shift) % DIGITS]++;
    for (int digit = 0; digit < DIGITS; digit++) counters[digit * items + item] = found[digit];
}

// Replaces each value by the sum of those before it, and gives the sum of all.
INLINE uint accumulate(global uint* values, ulong count) {
    uint sum = 0;
    for (ulong i = 0; i < count; i++) {
        const uint value = values[i];
        values[i] = sum;
        sum += value;
    }
    return sum;
}

kernel void sum_counters(SIZES, global uint* restrict counters, global uint* restrict sums) {
    const ulong list = get_global_id(1), segment = get_global_id(0), all = (ulong)((count + run - 1) / run) * DIGITS;
    if (segment >= segments) return;
    const ulong first = segment * span;
    sums[list * segments + segment] = accumulate(counters + list * all + first, min((ulong)span, all - first));
}

kernel void sum_segments(SIZES, global uint* sums) {
    if (get_global_id(0) == 0) accumulate(sums + get_global_id(1) * segments, segments);
}

kernel void move_entries(SIZES, uint shift, global const uint* restrict entries, global const uint* restrict counters,
                         global const uint* restrict sums, global uint* restrict moved) {
    FIND_RUN();
    uint next[DIGITS];
    for (int digit = 0; digit < DIGITS; digit++) {
        const uint counter = digit * items + item;
        next[digit] = sums[list * segments + counter / span] + counters[counter];
    }
    for (ulong i = first; i < end; i++) {
        const uint2 entry = ((global const uint2*)entries)[i];
        ((global uint2*)moved)[list * count + next[(entry.x >> shift) % DIGITS]++] = entry;
    }
}
