// Work on a stack of images, row by row, in both schedules.
//
// Dimension 1 of the range counts rows, and dimension 2 planes and then images. Along a row, a GPU has an
// item for each element, and a CPU one item that takes the row in runs of up to VECTOR_WIDTH.
#pragma once
#include "vectors.h"

// Calls `function(first, count, ...)` on this item's share of 0..width. The `head` first and `tail` last
// elements come one by one, so that a run never has to wrap round or meet a boundary.
#define EACH_RUN(width, head, tail, function, ...) \
    for (int at_ = get_global_id(0), count_; at_ < (width); at_ += VECTOR_WIDTH == 1 ? get_global_size(0) : count_) { \
        count_ = at_ < (head) ? 1 : clamp((width) - (tail) - at_, 1, VECTOR_WIDTH); \
        if (count_ == VECTOR_WIDTH) function(at_, VECTOR_WIDTH, __VA_ARGS__); \
        else function(at_, count_, __VA_ARGS__); \
    }

typedef struct {
    int y, z;
    long image, start;
    bool exists;
} Row;

// This item's row among `rows` × `planes` of each image, whose whole size is `size`.
INLINE Row own_row(int rows, int planes, int4 size) {
    Row row;
    row.y = get_global_id(1);
    row.z = (uint)get_global_id(2) % planes;
    row.image = (uint)get_global_id(2) / planes;
    row.start = ((row.image * size.z + row.z) * size.y + row.y) * size.x;
    row.exists = row.y < rows;
    return row;
}
