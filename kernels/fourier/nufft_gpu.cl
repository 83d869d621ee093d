// Gridding in the GPU schedule; see nufft.h. Neighbouring items read neighbouring memory in both directions.
#include "nufft.h"

// Item (x, row, block) sums the samples that touch its cell.
kernel void spread(TABLES, global const float2* restrict packs, global float2* restrict grid) {
    const int x = get_global_id(0), y = (uint)get_global_id(1) % size.y, z = (uint)get_global_id(1) / size.y;
    if (x >= size.x || z >= size.z) return;
    FIND_BLOCK(get_global_id(2));
    global const Pack* values = (global const Pack*)packs + block * count;

    Pack total = 0.0f;
    for (int dz = 0; dz < DEPTH; dz++) {
        for (int dy = 0; dy < WIDTH; dy++) {
            const uint row = (wrapped(z - dz, size.z) * size.y + wrapped(y - dy, size.y)) * size.x;
            // Summing by rows keeps the rounding small where thousands of spokes meet.
            Pack sum = 0.0f;
            // The first cells of a row are also touched from its end, one period on.
            for (int own = x; own - (WIDTH - 1) < size.x; own += size.x) {
                const uint end = starts[row + min(own + 1, size.x)];
                for (uint i = starts[row + max(own - (WIDTH - 1), 0)]; i < end; i++) {
                    const Place place = places[i];
                    const float across = window(place.y + dy) * (RANK == 3 ? window(place.z + dz) : 1.0f);
                    sum += values[i] * (across * window(place.x + (int)(row + own - place.cell)));
                }
            }
            total += sum;
        }
    }
    write_cell(grid, planes, (z * size.y + y) * size.x + x, total);
}

// Item (i, block) sums the cells that its sample touches.
kernel void interpolate(TABLES, global const float2* restrict grid, global float2* restrict packs) {
    const ulong i = get_global_id(0);
    if (i >= count) return;
    FIND_BLOCK(get_global_id(1));
    const Place place = places[i];
    const int x = place.cell % size.x, y = place.cell / size.x % size.y, z = place.cell / size.x / size.y;

    float along[WIDTH];
    UNROLL for (int dx = 0; dx < WIDTH; dx++) along[dx] = window(place.x + dx);
    Pack sum = 0.0f;
    for (int dz = 0; dz < DEPTH; dz++) {
        const float deep = RANK == 3 ? window(place.z + dz) : 1.0f;
        for (int dy = 0; dy < WIDTH; dy++) {
            const uint row = (wrapped(z + dz, size.z) * size.y + wrapped(y + dy, size.y)) * size.x;
            const float across = deep * window(place.y + dy);
            UNROLL for (int dx = 0; dx < WIDTH; dx++) {
                sum += read_cell(grid, planes, row + wrapped(x + dx, size.x)) * (across * along[dx]);
            }
        }
    }
    ((global Pack*)packs)[block * count + i] = sum;
}
