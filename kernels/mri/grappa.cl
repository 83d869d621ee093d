// kspace[coil a, anchor + target] = Σ over sources and coils b of weight · kspace[coil b, anchor + source]
//
// Sources are measured samples and targets are not, so k-space is filled in place. A cell is a row of anchors
// along the run axis, on which nothing is skipped. An item takes POINTS anchors of one cell, and OUTPUTS of
// their (target, coil) pairs. Anchors and offsets count through the samples of one coil.
#include "clarmor.h"

#define OUTPUTS 8

typedef struct {
    int first_cell, cells;
} Picture;

typedef struct {
    int first_anchor, anchors;
    int fit;
    int wanted;  // a bit for each target that is to be written
} Cell;

typedef struct {
    int first_offset;  // those of its sources, then those of its targets
    int sources, targets;
    int first_weight;  // weights lie as (group of outputs, source, coil, output)
} Fit;

typedef union {
    float16 all;
    float2 each[OUTPUTS];
} Outputs;

kernel void fill(global float2* kspace, global const int* picture_table, global const int* cell_table,
                 global const int* fit_table, global const int* offsets, global const float* weights,
                 ulong weights_per_slice, uint pictures, uint frames, uint most_cells, uint groups,
                 uint items_per_cell, int run_stride, int coils, ulong samples) {
    const ulong row = get_global_id(0) / items_per_cell;
    const ulong place = row / groups;
    const uint index = place / most_cells;
    if (index >= pictures) return;
    const int group = row - place * groups, number = place - (ulong)index * most_cells;
    const Picture picture = ((global const Picture*)picture_table)[index];
    if (number >= picture.cells) return;
    const Cell cell = ((global const Cell*)cell_table)[picture.first_cell + number];
    const Fit fit = ((global const Fit*)fit_table)[cell.fit];
    const int first = POINTS * (int)(get_global_id(0) - row * items_per_cell);
    if (first >= cell.anchors || group * OUTPUTS >= fit.targets * coils) return;

    // Anchors that the cell lacks repeat its last, so writing their results again is harmless.
    int anchors[POINTS];
#pragma unroll
    for (int point = 0; point < POINTS; point++) {
        anchors[point] = cell.first_anchor + min(first + point, cell.anchors - 1) * run_stride;
    }
    kspace += index * samples * coils;
    offsets += fit.first_offset;
    global const float16* weight = (global const float16*)weights + index / frames * weights_per_slice +
                                   fit.first_weight + (long)group * fit.sources * coils;
    float16 by_real[POINTS] = {0}, by_imaginary[POINTS] = {0};
    for (int source = 0; source < fit.sources; source++) {
        const int offset = offsets[source];
        for (int coil = 0; coil < coils; coil++) {
            const float16 factors = *weight++;
#pragma unroll
            for (int point = 0; point < POINTS; point++) {
                const float2 value = kspace[coil * samples + (anchors[point] + offset)];
                by_real[point] += factors * value.x;
                by_imaginary[point] += factors * value.y;
            }
        }
    }

    Outputs sums[POINTS];
#pragma unroll
    for (int point = 0; point < POINTS; point++) {
        float16 sum = by_real[point];
        sum.even -= by_imaginary[point].odd;
        sum.odd += by_imaginary[point].even;
        sums[point].all = sum;
    }
#pragma unroll
    for (int output = 0; output < OUTPUTS; output++) {
        const int target = (group * OUTPUTS + output) / coils, coil = group * OUTPUTS + output - target * coils;
        if (target >= fit.targets || !(cell.wanted >> target & 1)) continue;
        const int offset = offsets[fit.sources + target];
#pragma unroll
        for (int point = 0; point < POINTS; point++) {
            kspace[coil * samples + (anchors[point] + offset)] = sums[point].each[output];
        }
    }
}
