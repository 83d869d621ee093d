// Shrinkage by the magnitude of a neighbourhood: z = v·(1 − t/m) down to zero, where m² is the mean of |v|² under
// the window (1, 2, 1)/4 along each axis of an image, and along frames. Edges repeat.
#include "rows.h"

typedef struct {
    int4 size;
    Row row;
    // From this frame to the one before and the one after, in elements.
    long before, after;
} Place;

// The sum under the window (1, 2, 1) along a row.
INLINE floatv row_energy(global const float2* v, int left, int right, int count) {
    return squared(read_float2(v - left, 1, count)) + 2.0f * squared(read_float2(v, 1, count)) +
           squared(read_float2(v + right, 1, count));
}

INLINE void shrink_run(int at, int count, Place place, global const float2* v, global float2* z, float threshold) {
    const int4 size = place.size;
    const int left = at > 0, right = at + count < size.x, depth = size.z > 1, span = place.before != place.after;
    const long i = place.row.start + at, up = place.row.y > 0 ? size.x : 0, down = place.row.y + 1 < size.y ? size.x : 0;
    floatv sum = 0.0f;
    float total = 0.0f;
    for (int frame = -span; frame <= span; frame++) {
        for (int plane = -depth; plane <= depth; plane++) {
            const long planes = clamp(place.row.z + plane, 0, size.z - 1) - place.row.z;
            global const float2* centre = v + i + planes * size.y * size.x + (frame < 0 ? place.before : frame * place.after);
            const float weight = (2 - frame * frame) * (2 - plane * plane);
            sum += weight * (row_energy(centre - up, left, right, count) + 2.0f * row_energy(centre, left, right, count) +
                             row_energy(centre + down, left, right, count));
            total += 16.0f * weight;
        }
    }
    write_float2(z + i, 1, count, scaled(read_float2(v + i, 1, count), 1.0f - into_ball(sum * (1.0f / total), threshold)));
}

// There are `frames` frames, which lie `apart` images apart.
kernel void shrink_pooled(global const float2* v, global float2* z, int4 size, int frames, int apart,
                          global const float* thresholds, Layout threshold_layout) {
    const Row row = own_row(size.y, size.z, size);
    if (!row.exists) return;
    const int frame = (uint)row.image / apart % frames;
    const long stride = (long)apart * size.z * size.y * size.x;
    const Place place = {size, row, frame > 0 ? -stride : 0, frame + 1 < frames ? stride : 0};
    const float threshold = thresholds[layout_index(threshold_layout, row.image)];
    EACH_RUN(size.x, 1, 1, shrink_run(first, count, place, v, z, threshold));
}
