// A bound on ‖M·F·S‖² for each problem: the largest eigenvalue of SᴴS in any voxel, by Gershgorin's circles.
// That is exact for one set of maps and for orthogonal sets. A problem has `pictures` × sets × coils × size maps.
#include "blocks.h"

BLOCK_KERNEL voxel_gains(global const float2* maps, int pictures, int sets, int coils, global float* partials, ulong size) {
    local float cells[ITEMS];
    const long set_stride = coils * size;
    floatv largest = 0.0f;
    for (int picture = 0; picture < pictures; picture++) {
        global const float2* own = maps + (PROBLEM * pictures + picture) * sets * set_stride;
        EACH_PACK(size) {
            global const float2* voxel = own + (i - PROBLEM * size);
            for (int row = 0; row < sets; row++) {
                floatv circle = 0.0f;
                for (int column = 0; column < sets; column++) {
                    Lanes sum = zero();
                    for (long coil = 0; coil < set_stride; coil += size) {
                        sum = add(sum, times_conj(read_float2(voxel + row * set_stride + coil, 1, count),
                                                  read_float2(voxel + column * set_stride + coil, 1, count)));
                    }
                    circle += row == column ? sum.re : hypot(sum.re, sum.im);
                }
                largest = fmax(largest, circle);
            }
        }
    }
    put_partial(partials, largest, true, cells);
}

BLOCK_KERNEL largest_gain(global const float* partials, global float* gains, ulong size) {
    local float cells[ITEMS];
    const float largest = get_total(partials, true, cells);
    if (IS_LEADER) gains[PROBLEM] = largest;
}
