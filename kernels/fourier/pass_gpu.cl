// One pass of a Fourier transform in the GPU schedule; hooks.h says what it computes.
//
// A work-group takes LINES lines, and THREADS items share each. Butterflies are done in registers. The first
// stage reads and the last writes global memory, and between stages the items exchange points through local
// memory, or through `scratch` if SPILLS says that the lines are too long for that.

#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define ROUNDS(count) (((count) + THREADS - 1) / THREADS)

// The stages that touch the input and the output.
#define INPUT_STEP (LENGTH / FIRST_RADIX)
#define OUTPUT_RADIX (FILTERED ? FIRST_RADIX : CORE_RADIX)
#define OUTPUT_STEP (LENGTH / OUTPUT_RADIX)

#define SLOTS MAX(ROUNDS(INPUT_STEP) * FIRST_RADIX, ROUNDS(OUTPUT_STEP) * OUTPUT_RADIX)
#define HELD_SPACE
#include "hooks.h"

// Unrolled rounds make every slot a register; many of them would only bloat the code.
#if SLOTS <= 64
#define EACH_ROUND UNROLL for
#else
#define EACH_ROUND ROLLED for
#endif
#define EACH_BUTTERFLY(butterflies) \
    EACH_ROUND(int turn = 0, b = thread; turn < ROUNDS(butterflies); turn++, b += THREADS) \
        if (lines.count > 0 && ((turn + 1) * THREADS <= (butterflies) || b < (butterflies)))

// With GAP, an unused cell after each block of the core keeps its items in different banks.
#define PADDED(point) ((point) + GAP * (int)((uint)(point) / CORE_RADIX))
#define CELL(base, k, step) cells[(PADDED(base) + (k) * PADDED(step)) * (ROWS ? 1 : LINES)]
#if SPILLS
#define SYNC() barrier(CLK_GLOBAL_MEM_FENCE)
#else
// A pass may work in place, where one item overwrites what another has read.
#define SYNC() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#endif

#define SOURCE(b, k, step) source(&lines, &held, centred(b, (k) * (step), step, INPUT_SIZE), turn * FIRST_RADIX + (k))
#define SINK(b, k, step, place, v) \
    sink(&lines, &held, centred(b, (k) * (step), step, OUTPUT_SIZE), turn * OUTPUT_RADIX + (k), v, scale)
#include "stages.h"

#define IS_WITHIN(n, size) ((size) == LENGTH || (n) < (size))

INLINE Lanes source(const Lines* lines, Held* held, int n, int slot) {
    return IS_WITHIN(n, INPUT_SIZE) ? load_hook(lines, held, n, slot) : zero();
}

INLINE void sink(const Lines* lines, Held* held, int n, int slot, Lanes v, float scale) {
    if (IS_WITHIN(n, OUTPUT_SIZE)) store_hook(lines, held, n, slot, v, scale);
}

// Local memory is fastest when a point is moved as one word.
typedef Lanes __attribute__((aligned(8))) Cell;

kernel __attribute__((reqd_work_group_size(LINES * THREADS, 1, 1))) void pass(PARAMETERS) {
    // Neighbouring items touch neighbouring addresses: along a line if lines are ROWS, else across lines.
    const uint item = get_local_id(0), group = get_group_id(0), tiles = (lane_count + LINES - 1) / LINES;
    const int line = ROWS ? item / THREADS : item % LINES, thread = ROWS ? item % THREADS : item / LINES;
    const ulong first_lane = (ulong)(OUTER_AXES ? group % tiles : group) * LINES + line;
    uint outer = group / tiles;
    FIND_LINES();

#if SPILLS
    global Cell* cells = (global Cell*)scratch + (ulong)group * LINES * PITCH + line * (ROWS ? PITCH : 1);
#else
    local Cell exchange[LINES * PITCH];
    local Cell* cells = exchange + line * (ROWS ? PITCH : 1);
#endif

    Held held;
#if HOLDS_INPUT
    EACH_BUTTERFLY(INPUT_STEP) EACH_POINT(FIRST_RADIX) {
        const int n = centred(b, k * INPUT_STEP, INPUT_STEP, INPUT_SIZE);
        if (IS_WITHIN(n, INPUT_SIZE)) hold_input(&lines, &held, n, turn * FIRST_RADIX + k);
    }
#endif

#if SUMS
    EACH_ROUND(int slot = 0; slot < OUTPUT_SETS * SLOTS; slot++) held.sum[slot] = zero();
    ROLLED for (int term = 0; term < terms; term++) {
        TRANSFORM()
        next_term(&lines);
        // After a merge, each item's next writes are to the very cells that it has just read.
        if (!FILTERED) SYNC();
    }
    EACH_BUTTERFLY(OUTPUT_STEP) EACH_POINT(OUTPUT_RADIX) {
        const int n = centred(b, k * OUTPUT_STEP, OUTPUT_STEP, OUTPUT_SIZE);
        if (IS_WITHIN(n, OUTPUT_SIZE)) write_sum(&lines, &held, n, turn * OUTPUT_RADIX + k, scale);
    }
#else
    TRANSFORM()
#endif
}
