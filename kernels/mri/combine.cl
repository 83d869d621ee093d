// Divides each voxel of a coil-combined image by the squared norm of its coil maps. Where there are no maps it is 0.
#include "clarmor.h"

kernel void divide_by_map_power(global float2* image, global const float2* maps, Layout first_coil,
                                long coil_stride, int coils, ulong count) {
    const size_t i = get_global_id(0);
    if (i >= count) return;
    maps += layout_index(first_coil, i);
    float power = 0.0f;
    for (int coil = 0; coil < coils; coil++) power += dot(maps[coil * coil_stride], maps[coil * coil_stride]);
    image[i] = power > 0.0f ? image[i] / power : (float2)0.0f;
}
