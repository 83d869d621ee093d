// The median of the box of WIDTH × HEIGHT × DEPTH voxels around each voxel, from volumes that `extend` made.
// Neither method branches on the data, so each lane finds the median of its own voxel.
#include "volume.h"

#define COUNT (WIDTH * HEIGHT * DEPTH)

#ifdef NETWORK

// NETWORK is a row of ORDER(i, j) that leaves the median in the middle. All values stay in registers.
INLINE Vector median_of(global const T* corner, long row, long plane) {
    Vector values[COUNT];
#pragma unroll
    for (int n = 0; n < COUNT; n++) {
        values[n] = LOAD(corner + n / (WIDTH * HEIGHT) * plane + n / WIDTH % HEIGHT * row + n % WIDTH);
    }
    Vector a, b;
#define ORDER(i, j) a = values[i], b = values[j], values[i] = b < a ? b : a, values[j] = b < a ? a : b;
    NETWORK
    return values[COUNT / 2];
}

#else

// KEY is the unsigned type of T's size.
typedef VECTOR_OF(KEY) Keys;
#define TOP_BIT ((KEY)1 << (8 * sizeof(KEY) - 1))

// Unsigned numbers in the order of the values. Negative floats are stored as sign and magnitude.
INLINE Keys key_of(Vector value) {
    const Keys bits = JOIN(as_, VECTOR_OF(KEY))(value);
    if (T_IS_INTEGER) return (T)-1 < 0 ? bits ^ (Keys)TOP_BIT : bits;
    return bits >= (Keys)TOP_BIT ? ~bits : bits ^ (Keys)TOP_BIT;
}

INLINE Vector value_of(Keys key) {
    Keys bits = key >= (Keys)TOP_BIT ? key ^ (Keys)TOP_BIT : ~key;
    if (T_IS_INTEGER) bits = (T)-1 < 0 ? key ^ (Keys)TOP_BIT : key;
    return JOIN(as_, VECTOR_OF(T))(bits);
}

// For boxes too large for registers: bit by bit, the greatest key that more than half of the box reaches.
INLINE Vector median_of(global const T* corner, long row, long plane) {
    Keys median = 0;
    for (KEY bit = TOP_BIT; bit; bit >>= 1) {
        const Keys trial = median | (Keys)bit;
        VECTOR_OF(int) reached = 0;
        for (int z = 0; z < DEPTH; z++) {
            for (int y = 0; y < HEIGHT; y++) {
                global const T* from = corner + z * plane + y * row;
                Keys in_row = 0;
                for (int x = 0; x < WIDTH; x++) in_row += key_of(LOAD(from + x)) >= trial ? (Keys)1 : (Keys)0;
                reached += JOIN(convert_, VECTOR_OF(int))(in_row);
            }
        }
        median = JOIN(convert_, VECTOR_OF(KEY))(reached > COUNT / 2) != (Keys)0 ? trial : median;
    }
    return value_of(median);
}

#endif

kernel void median(global const T* in, global T* out, const long4 size, const long4 extended) {
    const Strip strip = own_strip(size);
    global const T* corner = in + index_of(extended, 0, strip.y, strip.z, strip.volume);
    for (long x = strip.x; x < strip.end; x += LANES) {
        const Vector medians = median_of(corner + x, extended.x, extended.x * extended.y);
        store_some(medians, out + strip.start + x, size.x - x);
    }
}
