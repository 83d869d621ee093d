// One pass of a reduction: `length` values become `segments` results, each of at most `segment` values.
// The host repeats it until one is left. The order of the operations is fixed, so results repeat.
//
//   REDUCTION  one of the numbers below
//   TILE       the packs that a work item of `reduce_columns` keeps at once
//   GROUP      the work items in a group of `reduce_rows`
#include "pack.h"

#define OPERAND A
#include "operand.h"
#define OPERAND OUT
#include "operand.h"

#define SUM 0
#define NORM 1
#define MINIMUM 2
#define MAXIMUM 3
#define PEAK 4

// A NaN wins, as in NumPy. These serve scalars and vectors alike.
#if REDUCTION == MINIMUM
#define COMBINE(a, b) ((b) < (a) || (b) != (b) ? (b) : (a))
#elif REDUCTION == MAXIMUM || REDUCTION == PEAK
#define COMBINE(a, b) ((b) > (a) || (b) != (b) ? (b) : (a))
#else
#define COMBINE(a, b) ((a) + (b))
#endif

// A value that leaves the result as it is, given one of those that are reduced.
#define NEUTRAL(sample) (REDUCTION == MINIMUM || REDUCTION == MAXIMUM ? (sample) : (A_TYPE)0)

// The running results of each lane. A norm keeps small, ordinary and large squares apart.
#define SLOTS (REDUCTION == NORM ? 3 : OUT_TYPE_IS_COMPLEX ? 2 : 1)
#define EACH_SLOT _Pragma("unroll") for (int slot = 0; slot < SLOTS; slot++)
typedef struct {
    Lanes slot[SLOTS];
} State;

INLINE State state_of(Pack value) {
    State state;
#if REDUCTION == NORM
    const Lanes size = A_TYPE_IS_COMPLEX ? fabs(value.re) + fabs(value.im) : fabs(value.re);
    const Lanes scale = size > LARGE ? (Lanes)LOWER : size < SMALL ? (Lanes)RAISE : (Lanes)1;
    const Lanes re = value.re * scale, im = value.im * scale;
    const Lanes square = A_TYPE_IS_COMPLEX ? re * re + im * im : re * re;
    state.slot[0] = size < SMALL ? square : (Lanes)0;
    state.slot[1] = size < SMALL || size > LARGE ? (Lanes)0 : square;
    state.slot[2] = size > LARGE ? square : (Lanes)0;
#elif REDUCTION == PEAK
    state.slot[0] = A_TYPE_IS_COMPLEX ? modulus(value) : fabs(value.re);
#else
    EACH_SLOT state.slot[slot] = slot ? value.im : value.re;
#endif
    return state;
}

INLINE State with(State state, Pack value) {
    const State more = state_of(value);
    EACH_SLOT state.slot[slot] = COMBINE(state.slot[slot], more.slot[slot]);
    return state;
}

INLINE Pack result_of(State state) {
#if REDUCTION == NORM
    const Lanes ordinary = sqrt(state.slot[1]);
    // Nearly always taken, and it spares four square roots.
    if (all(state.slot[0] == (Lanes)0 && state.slot[2] == (Lanes)0)) return real_pack(ordinary);
    const Lanes moderate = modulus(pack(sqrt(state.slot[0]) * LOWER, ordinary));
    return real_pack(modulus(pack(moderate, sqrt(state.slot[2]) * RAISE)));
#else
    return pack(state.slot[0], state.slot[SLOTS - 1]);
#endif
}

// Over the middle axis of (blocks, length, columns). Lanes run across columns.
kernel void reduce_columns(global const A_TYPE* in, global OUT_TYPE* out, const long length,
                           const long segments, const int segment, const long columns, const long items) {
    const long item = get_global_id(0), tiles = (columns + TILE * LANES - 1) / (TILE * LANES);
    if (item >= items) return;
    const long result = item / tiles, column = item % tiles * (TILE * LANES);
    const long block = result / segments, first = result % segments * segment;
    const int rows = min(length - first, (long)segment), width = min(columns - column, (long)(TILE * LANES));
    const long start = (block * length + first) * columns + column;
#define EACH_PACK for (int p = 0; p < TILE && p * LANES < width; p++)

    State states[TILE];
    EACH_PACK states[p] = state_of(load_A(in, start + p * LANES, 1, width - p * LANES, (A_TYPE)0));
    if (!CLARMOR_CPU && columns % LANES == 0) {
        // With no branch in the loop, several loads are in flight.
#pragma unroll 4
        for (int row = 1; row < rows; row++) states[0] = with(states[0], load_whole_A(in, start + row * columns));
    } else {
        for (int row = 1; row < rows; row++) {
            const long at = start + row * columns;
            EACH_PACK states[p] = with(states[p], load_A(in, at + p * LANES, 1, width - p * LANES, (A_TYPE)0));
        }
    }
    EACH_PACK store_OUT(out, result * columns + column + p * LANES, 1, width - p * LANES, result_of(states[p]));
}

INLINE WORK across_lanes(Lanes lanes) {
#if LANES == 16
    const JOIN(WORK, 8) eight = COMBINE(lanes.lo, lanes.hi);
#elif LANES == 8
    const Lanes eight = lanes;
#endif
#if LANES >= 8
    const JOIN(WORK, 4) four = COMBINE(eight.lo, eight.hi);
#elif LANES == 4
    const Lanes four = lanes;
#endif
#if LANES >= 4
    const JOIN(WORK, 2) two = COMBINE(four.lo, four.hi);
#else
    const Lanes two = lanes;
#endif
    return COMBINE(two.lo, two.hi);
}

// Over the fastest axis of (rows, length). Lanes run along it, and 2^team_bits items share a segment.
kernel void reduce_rows(global const A_TYPE* in, global OUT_TYPE* out, const long length,
                        const long segments, const int segment, const int team_bits, const long results) {
    const int team = CLARMOR_CPU ? 1 : 1 << team_bits, member = get_local_id(0) & (team - 1);
    // Spare items repeat the last result, since all must reach the barriers.
    const long wanted = get_global_id(0) >> team_bits, result = min(wanted, results - 1);
    const long row = segments == 1 ? result : result / segments, first = (result - row * segments) * segment;
    const long start = row * length + first;
    const int count = min(length - first, (long)segment);

    const A_TYPE neutral = NEUTRAL(in[start]);
    State state = state_of(splat_A(neutral));
    int k = member * LANES;
    if (CLARMOR_CPU || start % LANES == 0) {
#pragma unroll 4
        for (; k <= count - LANES; k += team * LANES) state = with(state, load_whole_A(in, start + k));
    }
    for (; k < count; k += team * LANES) state = with(state, load_A(in, start + k, 1, count - k, neutral));

    WORK totals[SLOTS];
    EACH_SLOT totals[slot] = across_lanes(state.slot[slot]);
#if !CLARMOR_CPU
    local WORK exchange[SLOTS][GROUP];
    const int me = get_local_id(0);
    for (int distance = team / 2; distance > 0; distance /= 2) {
        // Each step writes another half of the team than the last step read, so one barrier does.
        if (member >= distance && member < 2 * distance) EACH_SLOT exchange[slot][me] = totals[slot];
        barrier(CLK_LOCAL_MEM_FENCE);
        if (member < distance) EACH_SLOT totals[slot] = COMBINE(totals[slot], exchange[slot][me + distance]);
    }
#endif
    EACH_SLOT state.slot[slot] = (Lanes)totals[slot];
    if (member == 0 && wanted < results) store_OUT(out, result, 1, 1, result_of(state));
}
