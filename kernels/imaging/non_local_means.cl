// Each voxel becomes the mean of those within `search` of it, weighted by exp(−max(d − allowance, 0)), where
// d is the sum of (scale · difference)² over their two patches. The volumes come from `extend`.
//
// A patch is WIDTH × HEIGHT × DEPTH voxels. A work item takes ROWS × PLANES strips at once, whose patches
// overlap, and sums them one axis at a time.
#include "volume.h"

#define UNROLLED(n, count) _Pragma("unroll") for (int n = 0; n < (count); n++)
#if CLARMOR_CPU
#define EACH(n, count) for (int n = 0; n < (count); n++)
#else
// Only with constant indices do a GPU's private arrays stay in registers.
#define EACH UNROLLED
#endif

// The distances within one plane between the patches of ROWS voxels and of those `shift` elements further.
INLINE void plane_distances(global const T* corner, long row, long shift, T scale, Vector distances[ROWS]) {
    Vector along_x[ROWS + HEIGHT - 1];
    EACH(y, ROWS + HEIGHT - 1) {
        global const T* own = corner + y * row;
        Vector sum = 0;
        UNROLLED(x, WIDTH) {
            const Vector difference = scale * (LOAD(own + x) - LOAD(own + x + shift));
            sum += difference * difference;
        }
        along_x[y] = sum;
    }
    EACH(y, ROWS) {
        Vector sum = along_x[y];
        UNROLLED(k, HEIGHT - 1) sum += along_x[y + k + 1];
        distances[y] = sum;
    }
}

// exp(−max(excess, 0)). Below e⁻⁶⁰ a weight counts for nothing, and subnormal numbers are slow.
INLINE Vector weight_of(Vector excess) {
    return excess < 60 ? exp(-clamp(excess, (Vector)0, (Vector)60)) : (Vector)0;
}

kernel void non_local_means(global const T* in, global T* out, const long4 size, const long4 extended,
                            const long4 tiles, const long4 search, const T scale, const T allowance) {
    const Strip strip = own_strip(tiles);
    const long first_y = strip.y * ROWS, first_z = strip.z * PLANES;
    const long row = extended.x, plane = extended.x * extended.y;
    in += index_of(extended, search.x, first_y + search.y, first_z + search.z, strip.volume);
    for (long x = strip.x; x < strip.end; x += LANES) {
        global const T* centre = in + x + DEPTH / 2 * plane + HEIGHT / 2 * row + WIDTH / 2;
        Vector sums[PLANES][ROWS], weights[PLANES][ROWS];
        EACH(z, PLANES) EACH(y, ROWS) sums[z][y] = weights[z][y] = 0;

        for (long dz = -search.z; dz <= search.z; dz++)
        for (long dy = -search.y; dy <= search.y; dy++)
        for (long dx = -search.x; dx <= search.x; dx++) {
            const long shift = dz * plane + dy * row + dx;
            Vector distances[PLANES + DEPTH - 1][ROWS];
            EACH(z, PLANES + DEPTH - 1) plane_distances(in + x + z * plane, row, shift, scale, distances[z]);
            EACH(z, PLANES) EACH(y, ROWS) {
                Vector excess = -allowance;
                UNROLLED(k, DEPTH) excess += distances[z + k][y];
                const Vector weight = weight_of(excess);
                sums[z][y] += weight * LOAD(centre + z * plane + y * row + shift);
                weights[z][y] += weight;
            }
        }
        EACH(z, PLANES) EACH(y, ROWS) {
            if (first_y + y < size.y && first_z + z < size.z) {
                global T* to = out + index_of(size, x, first_y + y, first_z + z, strip.volume);
                store_some(sums[z][y] / weights[z][y], to, size.x - x);
            }
        }
    }
}
