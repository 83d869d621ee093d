// Divides each voxel of a coil-combined image by the squared norm of its coil maps. Where there are no maps it is 0.
#include "clarmor.h"

kernel void divide_by_map_power(global float2* image, global const float2* maps, Along coils, ulong count) {
    const size_t i = get_global_id(0);
    if (i >= count) return;
    float power = 0.0f;
    for (int coil = 0; coil < coils.length; coil++) {
        const float2 map = maps[along_index(coils, i, coil)];
        power += dot(map, map);
    }
    image[i] = power > 0.0f ? image[i] / power : (float2)0.0f;
}
