// Soft thresholding of the singular values of each block of an image series: the matrix A whose columns are
// the block's VOXELS in each frame. One work-group takes one block.
//
// One-sided Jacobi rotations make the columns orthogonal: C = A·V = U·Σ. The result U·max(Σ − t, 0)·Vᴴ is then
// Σ (1 − t/σ)·c·cᴴA / σ² over the columns c of C with a length σ above t, so V is never needed.
#include "vectors.h"

#define PACKS (VOXELS / VECTOR_WIDTH)
// Convergence is quadratic: blocks of noise take up to eight sweeps, and those of low rank fewer.
#define MOST_SWEEPS 12
#define EACH(index, count) for (int index = get_local_id(0); index < (count); index += ITEMS)
#define SYNC() barrier(CLK_GLOBAL_MEM_FENCE | CLK_LOCAL_MEM_FENCE)

typedef union {
    Lanes packs[PACKS];
    float parts[PACKS][2][VECTOR_WIDTH];
} Column;
#define PART(column, voxel, part) (column).parts[(voxel) / VECTOR_WIDTH][part][(voxel) % VECTOR_WIDTH]

INLINE float total(floatv v) {
#if VECTOR_WIDTH == 1
    return v;
#elif VECTOR_WIDTH == 4
    const float4 four = v;
#elif VECTOR_WIDTH == 8
    const float4 four = v.lo + v.hi;
#else
    const float4 four = v.lo.lo + v.lo.hi + v.hi.lo + v.hi.hi;
#endif
#if VECTOR_WIDTH > 1
    return (four.x + four.z) + (four.y + four.w);
#endif
}

// Where a block's voxel lies in its frame, or −1 if it lies outside. A block's sides are 2^`bits`.
INLINE long place_of(int voxel, int4 corner, int4 bits, int4 size) {
    const int x = corner.x + (voxel & ((1 << bits.x) - 1));
    const int y = corner.y + (voxel >> bits.x & ((1 << bits.y) - 1)), z = corner.z + (voxel >> (bits.x + bits.y));
    const bool is_inside = x >= 0 && y >= 0 && z >= 0 && x < size.x && y < size.y && z < size.z;
    return is_inside ? ((long)z * size.y + y) * size.x + x : -1;
}

// Makes two columns orthogonal. Returns whether they were far enough from that to matter.
INLINE bool rotate_pair(global Column* a, global Column* b, float negligible) {
    floatv a_squares = 0.0f, b_squares = 0.0f;
    Lanes products = zero();
    for (int pack = 0; pack < PACKS; pack++) {
        a_squares += squared(a->packs[pack]);
        b_squares += squared(b->packs[pack]);
        products = add(products, times_conj(b->packs[pack], a->packs[pack]));
    }
    const float alpha = total(a_squares), beta = total(b_squares), re = total(products.re), im = total(products.im);
    const float gamma = hypot(re, im), scale = sqrt(alpha) * sqrt(beta);
    if (!(gamma > 1e-6f * scale) || alpha + beta < negligible) return false;
    const float zeta = (beta - alpha) / (2.0f * gamma);
    const float tangent = copysign(1.0f, zeta) / (fabs(zeta) + sqrt(1.0f + zeta * zeta));
    const float cosine = 1.0f / sqrt(1.0f + tangent * tangent);
    const Lanes sine = spread((float2)(re, im) * (tangent * cosine / gamma));
    for (int pack = 0; pack < PACKS; pack++) {
        const Lanes first = a->packs[pack], second = b->packs[pack];
        a->packs[pack] = minus(scaled(first, cosine), times_conj(second, sine));
        b->packs[pack] = add(scaled(second, cosine), times(first, sine));
    }
    return gamma > 1e-3f * scale;
}

// The range counts blocks along x, along y, and along z and then series. `inner` series lie between frames.
kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1)))
void shrink_blocks(global const float2* v, global float2* z, global float2* scratch, int4 size, int4 bits, int4 shift,
                   int planes, int frames, int inner, global const float* thresholds, Layout threshold_layout) {
    local int last_busy_sweep;
    const long series = get_group_id(2) / planes, voxels = (long)size.x * size.y * size.z, stride = inner * voxels;
    const long start = series / inner * frames * stride + series % inner * voxels;
    const int4 corner = ((int4)((int)get_group_id(0), (int)get_group_id(1), (int)(get_group_id(2) % planes), 0) << bits) - shift;
    const long block = (get_group_id(2) * get_num_groups(1) + get_group_id(1)) * get_num_groups(0) + get_group_id(0);
    global Column* columns = (global Column*)scratch + block * frames;
    const float threshold = thresholds[layout_index(threshold_layout, series / inner)];

    EACH(voxel, VOXELS) {
        const long place = place_of(voxel, corner, bits, size);
        for (int frame = 0; frame < frames; frame++) {
            const float2 value = place < 0 ? (float2)0.0f : v[start + frame * stride + place];
            PART(columns[frame], voxel, 0) = value.x;
            PART(columns[frame], voxel, 1) = value.y;
        }
    }
    if (get_local_id(0) == 0) last_busy_sweep = -1;
    SYNC();

    // A round-robin tournament, in whose rounds no column meets two others. Columns too short to reach the
    // threshold even all together need not be orthogonal to each other.
    const int seats = frames + frames % 2 - 1;
    const float negligible = threshold * threshold / frames;
    for (int sweep = 0; sweep < MOST_SWEEPS; sweep++) {
        for (int turn = 0; turn < seats; turn++) {
            EACH(table, (seats + 1) / 2) {
                const int a = (turn + table) % seats, b = table == 0 ? seats : (turn + seats - table) % seats;
                if (b < frames && rotate_pair(columns + a, columns + b, negligible)) atomic_max(&last_busy_sweep, sweep);
            }
            SYNC();
        }
        const bool is_done = last_busy_sweep < sweep;
        SYNC();
        if (is_done) break;
    }

    // Each column takes the root of its factor, since it enters twice.
    EACH(frame, frames) {
        floatv squares = 0.0f;
        for (int pack = 0; pack < PACKS; pack++) squares += squared(columns[frame].packs[pack]);
        const float sigma = sqrt(total(squares)), factor = sigma > threshold ? sqrt(1.0f - threshold / sigma) / sigma : 0.0f;
        for (int pack = 0; pack < PACKS; pack++) columns[frame].packs[pack] = scaled(columns[frame].packs[pack], factor);
    }
    SYNC();

    EACH(frame, frames) {
        Column given, result;
        for (int voxel = 0; voxel < VOXELS; voxel++) {
            const long place = place_of(voxel, corner, bits, size);
            const float2 value = place < 0 ? (float2)0.0f : v[start + frame * stride + place];
            PART(given, voxel, 0) = value.x;
            PART(given, voxel, 1) = value.y;
        }
        for (int pack = 0; pack < PACKS; pack++) result.packs[pack] = zero();
        for (int k = 0; k < frames; k++) {
            Lanes products = zero();
            for (int pack = 0; pack < PACKS; pack++) products = add(products, times_conj(given.packs[pack], columns[k].packs[pack]));
            const Lanes amount = spread((float2)(total(products.re), total(products.im)));
            for (int pack = 0; pack < PACKS; pack++) result.packs[pack] = add(result.packs[pack], times(columns[k].packs[pack], amount));
        }
        for (int voxel = 0; voxel < VOXELS; voxel++) {
            const long place = place_of(voxel, corner, bits, size);
            if (place >= 0) z[start + frame * stride + place] = (float2)(PART(result, voxel, 0), PART(result, voxel, 1));
        }
    }
}
