// Continues each volume beyond its edges, so that a filter can read around any voxel with no test.
// The original starts at voxel `margin` of the result.
#include "volume.h"

kernel void extend(global const T* in, global T* out, const long4 size, const long4 extended,
                   const long4 margin, const int mirrors) {
    const Strip strip = own_strip(extended);
    const long y = folded(strip.y - margin.y, size.y, mirrors);
    const long z = folded(strip.z - margin.z, size.z, mirrors);
    global const T* row = in + index_of(size, 0, y, z, strip.volume);
    for (long x = strip.x; x < strip.end; x++) {
        out[strip.start + x] = row[folded(x - margin.x, size.x, mirrors)];
    }
}
