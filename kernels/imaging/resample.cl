// out[v] = in interpolated at offset + v.x·along_x + v.y·along_y + v.z·along_z, and 0 outside its voxels.
//
// Positions are fixed-point numbers with 32 bits of fraction: a float's would be too coarse on a large image.
// TAPS is 1 for the nearest voxel, 2 for linear interpolation and 4 for cubic B-splines.
#include "volume.h"

#define ONE (1L << 32)

#if TAPS > 1

#define EACH_TAP(k) _Pragma("unroll") for (int k = 0; k < TAPS; k++)

typedef struct {
    long index[TAPS];
    T_REAL weight[TAPS];
} Taps;

INLINE Taps taps_at(long position, long size) {
    Taps taps;
    const long first = (position >> 32) - (TAPS / 2 - 1);
    if (first >= 0 && first + TAPS <= size) {
        EACH_TAP(k) taps.index[k] = first + k;
    } else {
        EACH_TAP(k) taps.index[k] = folded(first + k, size, true);
    }
    const T_REAL t = (T_REAL)(uint)position * 0x1p-32f, s = 1 - t;
#if TAPS == 2
    taps.weight[0] = s;
    taps.weight[1] = t;
#else
    const T_REAL sixth = (T_REAL)1 / 6;
    taps.weight[0] = sixth * s * s * s;
    taps.weight[1] = sixth * (4 + t * t * (3 * t - 6));
    taps.weight[2] = sixth * (4 + s * s * (3 * s - 6));
    taps.weight[3] = sixth * t * t * t;
#endif
    return taps;
}

INLINE T interpolated(global const T* volume, const long4 size, const long4 at) {
    const Taps x = taps_at(at.x, size.x), y = taps_at(at.y, size.y), z = taps_at(at.z, size.z);
#define ROW(j, k) (volume + (z.index[k] * size.y + y.index[j]) * size.x)
#if CLARMOR_CPU && !T_IS_COMPLEX
    // Away from the edges the taps along x are one vector.
    if (x.index[TAPS - 1] - x.index[0] == TAPS - 1) {
        JOIN(T, TAPS) sums = 0;
        EACH_TAP(k) {
            JOIN(T, TAPS) plane = 0;
            EACH_TAP(j) plane += y.weight[j] * JOIN(vload, TAPS)(0, ROW(j, k) + x.index[0]);
            sums += z.weight[k] * plane;
        }
        sums *= JOIN(vload, TAPS)(0, x.weight);
#if TAPS == 4
        sums.lo += sums.hi;
#endif
        return sums.x + sums.y;
    }
#endif
    T sum = 0;
    EACH_TAP(k) EACH_TAP(j) {
        T row = 0;
        EACH_TAP(i) row += x.weight[i] * ROW(j, k)[x.index[i]];
        sum += z.weight[k] * y.weight[j] * row;
    }
    return sum;
}

#else

INLINE long nearest(long position, long size) { return min((position + ONE / 2) >> 32, size - 1); }

INLINE T interpolated(global const T* volume, const long4 size, const long4 at) {
    return volume[index_of(size, nearest(at.x, size.x), nearest(at.y, size.y), nearest(at.z, size.z), 0)];
}

#endif

INLINE bool within(long position, long size) { return (ulong)(position + ONE / 2) <= (ulong)(size * ONE); }

kernel void resample(global const T* in, global T* out, const long4 in_size, const long4 out_size,
                     const long4 offset, const long4 along_x, const long4 along_y, const long4 along_z) {
    const Strip strip = own_strip(out_size);
    global const T* volume = in + index_of(in_size, 0, 0, 0, strip.volume);
    long4 at = offset + strip.x * along_x + strip.y * along_y + strip.z * along_z;
    for (long x = strip.x; x < strip.end; x++, at += along_x) {
        const bool is_inside = within(at.x, in_size.x) && within(at.y, in_size.y) && within(at.z, in_size.z);
        out[strip.start + x] = is_inside ? interpolated(volume, in_size, at) : (T)0;
    }
}
