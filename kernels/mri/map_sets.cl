// One image from those of several map sets: their root sum of squares, with the phase of the strongest.
#include "clarmor.h"

kernel void join_sets(global const float2* sets, Along along, global float2* image, ulong count) {
    const size_t i = get_global_id(0);
    if (i >= count) return;
    float2 strongest = 0;
    float largest = 0, total = 0;
    for (int set = 0; set < along.length; set++) {
        const float2 voxel = sets[along_index(along, i, set)];
        const float magnitude = hypot(voxel.x, voxel.y);
        total = hypot(total, magnitude);
        if (magnitude > largest) largest = magnitude, strongest = voxel;
    }
    image[i] = largest > 0.0f ? strongest * (total / largest) : strongest;
}
