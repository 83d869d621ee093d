// kspace[coil a, anchor + target] = Σ over sources and coils b of weight · kspace[coil b, anchor + source]
//
// Sources are measured samples and targets are not, so k-space is filled in place. A cell is an anchor that
// slides along the run axis, on which nothing is skipped. An item takes POINTS positions of one cell, and
// OUTPUTS of its (target, coil) pairs.
#include "clarmor.h"

#define OUTPUTS 8

// Indices of samples count through one coil's volume.
typedef struct {
    int first_cell, cells;
    int run_start, run_end;
} Picture;

typedef struct {
    int anchor;
    int fit;
    int wanted;  // a bit for each target that is to be written
} Cell;

// Its sources and targets are ranges of `offsets`, each of which is a step across the run and one along it.
typedef struct {
    int first_source, sources;
    int first_target, targets;
    int first_weight;  // weights lie as (group of outputs, source, coil)
} Fit;

typedef union {
    float16 all;
    float2 each[OUTPUTS];
} Outputs;

kernel void fill(global float2* kspace, global const int* picture_table, global const int* cell_table,
                 global const int* fit_table, global const int* offsets, global const float* weights,
                 ulong weights_per_slice, uint pictures, uint frames, uint most_cells, uint groups,
                 uint items_per_run, int run_stride, int coils, ulong samples) {
    const ulong row = get_global_id(0) / items_per_run;
    const ulong place = row / groups;
    const uint index = place / most_cells;
    if (index >= pictures) return;
    const int group = row - place * groups, number = place - (ulong)index * most_cells;
    const Picture picture = ((global const Picture*)picture_table)[index];
    const int position = picture.run_start + POINTS * (int)(get_global_id(0) - row * items_per_run);
    if (number >= picture.cells || position >= picture.run_end) return;
    const Cell cell = ((global const Cell*)cell_table)[picture.first_cell + number];
    const Fit fit = ((global const Fit*)fit_table)[cell.fit];
    if (group * OUTPUTS >= fit.targets * coils) return;

    kspace += index * samples * coils;
    global const float16* weight = (global const float16*)weights + index / frames * weights_per_slice +
                                   fit.first_weight + (long)group * fit.sources * coils;
    float16 by_real[POINTS] = {0}, by_imaginary[POINTS] = {0};
    for (int source = 0; source < fit.sources; source++) {
        const int2 offset = vload2(fit.first_source + source, offsets);
        // Beyond the ends of the run, samples count as zero.
        int at[POINTS];
        bool inside[POINTS];
#pragma unroll
        for (int point = 0; point < POINTS; point++) {
            const int along = position + point + offset.y;
            inside[point] = along >= picture.run_start && along < picture.run_end;
            at[point] = cell.anchor + offset.x + (inside[point] ? along : position) * run_stride;
        }
        for (int coil = 0; coil < coils; coil++) {
            const float16 factors = *weight++;
#pragma unroll
            for (int point = 0; point < POINTS; point++) {
                const float2 value = kspace[coil * samples + at[point]];
                by_real[point] += factors * (inside[point] ? value.x : 0.0f);
                by_imaginary[point] += factors * (inside[point] ? value.y : 0.0f);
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
        const int at = cell.anchor + offsets[2 * (fit.first_target + target)];
#pragma unroll
        for (int point = 0; point < POINTS; point++) {
            if (position + point < picture.run_end) {
                kspace[coil * samples + (at + (position + point) * run_stride)] = sums[point].each[output];
            }
        }
    }
}
