// Work on a stack of images, row by row, in both schedules.
//
// Dimension 1 of the range counts rows, and dimension 2 planes and then images. Along a row, a GPU has an
// item for each element, and a CPU one item that takes the row in runs of up to VECTOR_WIDTH.
#pragma once
#include "vectors.h"

// Evaluates `call`, an expression in `first` and `count`, on this item's share of 0..width. The `head` first and `tail` last
// elements come one by one, so that a run never has to wrap round or meet a boundary.
// A whole run has a call of its own, in which `count` is a constant.
#define EACH_RUN(width, head, tail, call) \
    for (int first = get_global_id(0), left_; first < (width); first += VECTOR_WIDTH == 1 ? get_global_size(0) : left_) { \
        left_ = first < (head) ? 1 : clamp((width) - (tail) - first, 1, VECTOR_WIDTH); \
        if (left_ == VECTOR_WIDTH) { const int count = VECTOR_WIDTH; call; } \
        else { const int count = left_; call; } \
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
