// Gridding in the GPU schedule; see nufft.h. Neighbouring items read neighbouring memory in both directions.
//
// One item sums the samples of a cell, unless more than CROWD of them touch it, as where spokes meet. Such
// cells are listed beforehand, and TEAM items share each. A frame's list has `room` words: its length, then cells.
#include "nufft.h"

// Runs its body for each run of samples, from `start` to before `end`, that touch the cell `at` and whose
// first cell lies in `row`, `dy` and `dz` before it. The first cells of a row are also touched from its end,
// one period on, so `own` is the cell's x in either period.
#define EACH_RUN(at) \
    for (int dz = 0; dz < DEPTH; dz++) \
    for (int dy = 0; dy < WIDTH; dy++) \
    for (int own = at.x; own - (WIDTH - 1) < size.x; own += size.x)
#define FIND_RUN(at) \
    const uint row = (wrapped(at.z - dz, size.z) * size.y + wrapped(at.y - dy, size.y)) * size.x; \
    const uint start = starts[row + max(own - (WIDTH - 1), 0)], end = starts[row + min(own + 1, size.x)]

// Adds every `step`-th sample of the run, from its number `first` on, to `total`.
// Summing by runs keeps the rounding small where thousands of spokes meet.
#define ADD_RUN(first, step) \
    Pack sum = 0.0f; \
    for (uint i = start + (first); i < end; i += (step)) { \
        const Place place = places[i]; \
        const float across = window(place.y + dy) * (RANK == 3 ? window(place.z + dz) : 1.0f); \
        sum += values[i] * (across * window(place.x + (int)(row + own - place.cell))); \
    } \
    total += sum

// Declares `at` for item (x, row).
#define FIND_CELL() \
    const int3 at = (int3)((int)get_global_id(0), (uint)get_global_id(1) % size.y, (uint)get_global_id(1) / size.y); \
    if (at.x >= size.x || at.z >= size.z) return; \
    const uint cell = (at.z * size.y + at.y) * size.x + at.x

kernel void clear_crowded(global uint* crowded, uint room) { crowded[get_global_id(0) * room] = 0; }

// Item (x, row, frame) lists its cell if that is crowded. The order of the list changes no result.
kernel void list_crowded(global const uint* restrict all_starts, int4 size, global uint* crowded, uint room) {
    FIND_CELL();
    global const uint* starts = all_starts + get_global_id(2) * ((ulong)size.x * size.y * size.z + 1);
    global uint* list = crowded + get_global_id(2) * room;
    ulong touches = 0;
    EACH_RUN(at) {
        FIND_RUN(at);
        touches += end - start;
    }
    if (touches > CROWD) list[1 + atomic_inc(list)] = cell;
}

// Item (x, row, block) sums the samples that touch its cell.
kernel void spread(TABLES, global const float2* restrict packs, global float2* restrict grid) {
    FIND_CELL();
    FIND_BLOCK(get_global_id(2));
    global const Pack* values = (global const Pack*)packs + block * count;

    Pack total = 0.0f;
    uint touches = 0;
    EACH_RUN(at) {
        FIND_RUN(at);
        touches += end - start;
        if (touches > CROWD) return;
        ADD_RUN(0, 1);
    }
    write_cell(grid, planes, cell, total);
}

// The work-groups of a block take the listed cells in turn.
kernel __attribute__((reqd_work_group_size(TEAM, 1, 1)))
void spread_crowded(TABLES, global const float2* restrict packs, global float2* restrict grid,
                    global const uint* restrict crowded, uint room) {
    FIND_BLOCK(get_global_id(1));
    global const Pack* values = (global const Pack*)packs + block * count;
    global const uint* list = crowded + frame * room;
    const uint item = get_local_id(0), length = list[0];
    local Pack totals[TEAM];

    for (uint entry = get_group_id(0); entry < length; entry += get_num_groups(0)) {
        const uint cell = list[1 + entry];
        const int3 at = (int3)(cell % size.x, cell / size.x % size.y, cell / size.x / size.y);
        Pack total = 0.0f;
        EACH_RUN(at) {
            FIND_RUN(at);
            ADD_RUN(item, TEAM);
        }
        totals[item] = total;
        barrier(CLK_LOCAL_MEM_FENCE);
        // An item for each float of the pack.
        if (item < 2 * LANES) {
            float sum = 0.0f;
            for (int member = 0; member < TEAM; member++) sum += ((local const float*)(totals + member))[item];
            const ulong plane = all_planes[block * LANES + item / 2];
            // The last block may repeat an array, and one writer is enough.
            const bool repeats = item >= 2 && plane == all_planes[block * LANES + item / 2 - 1];
            if (!repeats) ((global float*)(grid + plane * cells + cell))[item % 2] = sum;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}

// Item (i, block) sums the cells that its sample touches.
kernel void interpolate(TABLES, global const float2* restrict grid, global float2* restrict packs) {
    const ulong i = get_global_id(0);
    if (i >= count) return;
    FIND_BLOCK(get_global_id(1));
    const Place place = places[i];
    const int x = place.cell % size.x, y = place.cell / size.x % size.y, z = place.cell / size.x / size.y;

    float along[WIDTH];
    UNROLL for (int dx = 0; dx < WIDTH; dx++) along[dx] = window(place.x + dx);
    Pack sum = 0.0f;
    for (int dz = 0; dz < DEPTH; dz++) {
        const float deep = RANK == 3 ? window(place.z + dz) : 1.0f;
        for (int dy = 0; dy < WIDTH; dy++) {
            const uint row = (wrapped(z + dz, size.z) * size.y + wrapped(y + dy, size.y)) * size.x;
            const float across = deep * window(place.y + dy);
            UNROLL for (int dx = 0; dx < WIDTH; dx++) {
                sum += read_cell(grid, planes, row + wrapped(x + dx, size.x)) * (across * along[dx]);
            }
        }
    }
    ((global Pack*)packs)[block * count + i] = sum;
}
