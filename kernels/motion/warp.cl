// The warp y(p) = x(p + u(p)), and its adjoint as a gather.
//
// To gather, a voxel must know which voxels took from it. `mark_reach` notes for each tile how far away those can lie,
// as integer maxima, which do not depend on the order of the work. That holds for any field, even one that folds.
//
// With `frames` above zero the kernels take differences along the motion: y_t(p) = x_{t+1}(p + u_t(p)) − x_t(p).
#include "cubic.h"

// For each axis, a tile has the greatest offset from a taker to a voxel of it, and the negative of the least.
#define BOUNDS (2 * DIMS)

INLINE long tile_at(long field, int4 size, int x, int y, int z) {
    const int4 tiles = (size + TILE - 1) / TILE;
    return BOUNDS * (field * volume_of(tiles) + offset_of((int4)(x, y, z, 0), tiles));
}

// The image one `step` along a series of `frames` that lie `apart` images apart, or −1 beyond its ends.
INLINE long neighbour(long image, int step, int frames, int apart, int cyclic) {
    if (frames == 0) return image;
    const int frame = (uint)image / apart % frames, other = frame + step;
    if (other >= 0 && other < frames) return image + step * apart;
    return cyclic ? image - (long)step * (frames - 1) * apart : -1;
}

kernel void warp(global const float2* in, global float2* out, global const float* fields, Layout field_layout, int4 size,
                 int frames, int apart, int cyclic) {
    const Row row = own_row(size.y, size.z, size);
    if (!row.exists) return;
    const long volume = volume_of(size), source = neighbour(row.image, 1, frames, apart, cyclic);
    global const float* shifts = fields + layout_index(field_layout, row.image) * DIMS * volume + row.start - row.image * volume;
    EACH_VOXEL(x, size.x) {
        float2 value = 0.0f;
        if (source >= 0) {
            value = interpolated(in + source * volume, size, (int4)(x, row.y, row.z, 0), read_shift(shifts + x, volume)).value;
            if (frames > 0) value -= in[row.start + x];
        }
        out[row.start + x] = value;
    }
}

kernel void clear_reach(global int* reach, ulong count) {
    if (get_global_id(0) < count) reach[get_global_id(0)] = INT_MIN / 2;
}

// The images of its range are the fields.
kernel void mark_reach(global const float* fields, global int* reach, int4 size) {
    const Row row = own_row(size.y, size.z, size);
    if (!row.exists) return;
    const long volume = volume_of(size);
    EACH_VOXEL(x, size.x) {
        const int4 voxel = (int4)(x, row.y, row.z, 0);
        const float4 shift = read_shift(fields + row.image * DIMS * volume + offset_of(voxel, size), volume);
        const Taps u = taps_at(x, shift.x, size.x), v = taps_at(row.y, shift.y, size.y), w = taps_at(row.z, shift.z, size.z);
        const int4 low = (int4)(u.at[0], v.at[0], DIMS > 2 ? w.at[0] : row.z, 0);
        const int4 high = (int4)(u.at[3], v.at[3], DIMS > 2 ? w.at[3] : row.z, 0);
        const int4 first = low / TILE, last = high / TILE, ahead = high - voxel, behind = voxel - low;
        const int bounds[] = {ahead.x, behind.x, ahead.y, behind.y, ahead.z, behind.z};
        for (int k = first.z; k <= last.z; k++) {
            for (int j = first.y; j <= last.y; j++) {
                for (int i = first.x; i <= last.x; i++) {
                    global int* tile = reach + tile_at(row.image, size, i, j, k);
                    UNROLL for (int bound = 0; bound < BOUNDS; bound++) atomic_max(tile + bound, bounds[bound]);
                }
            }
        }
    }
}

// The weight of `taps_at` for a voxel at this distance from the position.
INLINE floatv keys(floatv distance) {
    const floatv a = fabs(distance), rest = 2.0f - a;
    return a < 1.0f ? 1.0f + a * a * (1.5f * a - 2.5f) : a < 2.0f ? (0.5f - 0.5f * a) * rest * rest : (floatv)0.0f;
}

// What `voxel` gave to the one `offset` before it, which has this `shift`. An edge also stands for the voxel beyond it.
INLINE floatv given(floatv voxel, float offset, floatv shift, float last, bool is_edge) {
    const floatv low = offset - voxel, high = low + last, distance = WITHIN(shift, low, high) - offset;
    if (!is_edge) return keys(distance);
    return keys(distance) + (voxel == 0.0f ? keys(distance + 1.0f) : (floatv)0.0f) + (voxel == last ? keys(distance - 1.0f) : (floatv)0.0f);
}

typedef struct {
    Lanes value;
    floatv shift[DIMS];
} Takers;

// The run from `first` on in a row of `width`. Where it leaves the row, its values are zero.
INLINE Takers takers_at(global const float2* values, global const float* shifts, long volume, int first, int width) {
    Takers takers;
    if (first >= 0 && first + VECTOR_WIDTH <= width) {
        takers.value = read_float2(values + first, 1, VECTOR_WIDTH);
        EACH_DIM(dim) takers.shift[dim] = read_float(shifts + dim * volume + first, 1, VECTOR_WIDTH).re;
        return takers;
    }
#if VECTOR_WIDTH == 1
    takers.value = zero();
    EACH_DIM(dim) takers.shift[dim] = 0.0f;
#else
#define VALUE(lane) ((uint)(first + 0x##lane) < (uint)width ? values[first + 0x##lane] : (float2)0.0f)
#define SHIFT(lane) shifts[dim * volume + clamp(first + 0x##lane, 0, width - 1)]
    const floatv low = (floatv)(LOW(VALUE)), high = (floatv)(HIGH(VALUE));
    takers.value = lanes((floatv)(low.even, high.even), (floatv)(low.odd, high.odd));
    EACH_DIM(dim) takers.shift[dim] = (floatv)(LOW(SHIFT), HIGH(SHIFT));
#endif
    return takers;
}

#if VECTOR_WIDTH == 1
#define LANE_NUMBERS 0.0f
#else
#define NUMBER(lane) 0x##lane
#define LANE_NUMBERS (floatv)(LOW(NUMBER), HIGH(NUMBER))
#endif

// The adjoint's values in the run from `voxel` on, which lies within one tile.
INLINE Lanes gathered(global const float2* image, global const float* field, global const int* tile, int4 size, int4 voxel) {
    const int4 last = size - 1, is_edge = voxel == 0 || voxel + (int4)(VECTOR_WIDTH, 1, 1, 0) > last;
    const floatv columns = (float)voxel.x + LANE_NUMBERS;
    const int first_z = DIMS > 2 ? max(voxel.z - tile[BOUNDS - 2], 0) : voxel.z;
    const int last_z = DIMS > 2 ? min(voxel.z + tile[BOUNDS - 1], last.z) : voxel.z;
    Lanes sum = zero();
    for (int z = first_z; z <= last_z; z++) {
        for (int y = max(voxel.y - tile[2], 0); y <= min(voxel.y + tile[3], last.y); y++) {
            const long row = offset_of((int4)(0, y, z, 0), size);
            for (int x = voxel.x - tile[0]; x <= voxel.x + tile[1]; x++) {
                const Takers takers = takers_at(image + row, field + row, volume_of(size), x, size.x);
                floatv weight = given(columns, voxel.x - x, takers.shift[0], last.x, is_edge.x) *
                                given((floatv)voxel.y, voxel.y - y, takers.shift[1], last.y, is_edge.y);
                if (DIMS > 2) weight *= given((floatv)voxel.z, voxel.z - z, takers.shift[DIMS - 1], last.z, is_edge.z);
                sum = add(sum, scaled(takers.value, weight));
            }
        }
    }
    return sum;
}

// `write_float2` counts on the lanes beyond `count` to repeat the last one, which these do not.
INLINE void write_run(global float2* at, int count, Lanes values) {
#if VECTOR_WIDTH > 1
#define KEEP(lane) (0x##lane < count ? (void)(at[0x##lane] = (float2)(PAIR_OF(lane))) : (void)0)
#define PAIR_OF(lane) values.re.s##lane, values.im.s##lane
    if (count < VECTOR_WIDTH) {
        LOW(KEEP), HIGH(KEEP);
        return;
    }
#endif
    write_float2(at, 1, VECTOR_WIDTH, values);
}

kernel void warp_adjoint(global const float2* in, global float2* out, global const float* fields, Layout field_layout,
                         int4 size, int frames, int apart, int cyclic, global const int* reach) {
    const Row row = own_row(size.y, size.z, size);
    if (!row.exists) return;
    const long volume = volume_of(size), source = neighbour(row.image, -1, frames, apart, cyclic);
    const long field = layout_index(field_layout, max(source, 0L));
    const bool has_difference = frames > 0 && neighbour(row.image, 1, frames, apart, cyclic) >= 0;
    for (int x = get_global_id(0) * VECTOR_WIDTH; x < size.x; x += get_global_size(0) * VECTOR_WIDTH) {
        const int4 voxel = (int4)(x, row.y, row.z, 0), place = voxel / TILE;
        const int count = min(size.x - x, VECTOR_WIDTH);
        global const int* tile = reach + tile_at(field, size, place.x, place.y, place.z);
        Lanes sum = source < 0 ? zero() : gathered(in + source * volume, fields + field * DIMS * volume, tile, size, voxel);
        if (has_difference) sum = minus(sum, read_float2(in + row.start + x, 1, count));
        write_run(out + row.start + x, count, sum);
    }
}

// ---- From the fields that take a common grid to each frame, those that take each frame to the next.

// Each step shrinks the error by the field's gradient, which is under a half.
#define INVERSION_STEPS 4

INLINE float4 shift_between(global const float* field, int4 size, int4 voxel, float4 shift) {
    const Taps x = taps_at(voxel.x, shift.x, size.x), y = taps_at(voxel.y, shift.y, size.y), z = taps_at(voxel.z, shift.z, size.z);
#define CORNER(i, j, k) read_shift(field + offset_of((int4)(x.at[i], y.at[j], z.at[k], 0), size), volume_of(size))
#define PLANE(k) mix(mix(CORNER(1, 1, k), CORNER(2, 1, k), x.fraction), mix(CORNER(1, 2, k), CORNER(2, 2, k), x.fraction), y.fraction)
    return DIMS > 2 ? mix(PLANE(1), PLANE(2), z.fraction) : PLANE(1);
}

// The voxel p of a frame lies at the q with q + u_t(q) = p, and in the next frame at q + u_{t+1}(q).
kernel void frame_to_frame(global const float* fields, global float* steps, int4 size, int frames) {
    const Row row = own_row(size.y, size.z, size);
    if (!row.exists) return;
    const long volume = volume_of(size);
    global const float* own = fields + row.image * DIMS * volume;
    global const float* next = fields + neighbour(row.image, 1, frames, 1, true) * DIMS * volume;
    EACH_VOXEL(x, size.x) {
        const int4 voxel = (int4)(x, row.y, row.z, 0);
        float4 back = -read_shift(own + offset_of(voxel, size), volume);
        ROLLED for (int step = 1; step < INVERSION_STEPS; step++) back = -shift_between(own, size, voxel, back);
        const float4 change = shift_between(next, size, voxel, back) - shift_between(own, size, voxel, back);
        write_shift(steps + row.image * DIMS * volume + offset_of(voxel, size), volume, change);
    }
}
