// The angle and the power of floats, by series with no branch. A CPU driver's own are exact to the last bit and
// many times slower than memory; these are within a few units in the last place. Doubles use the driver's.
#pragma once
#include "pack.h"

#if WORK_BYTES == 8

#define angle_of atan2
#define power_of pow

#else

typedef JOIN(int, LANES) Bits;
#define AS_BITS JOIN(as_int, LANES)
#define AS_LANES JOIN(as_float, LANES)

// atan2(y, x), from atan t = t − t³/3 + t⁵/5 − ... for |t| ≤ tan(π/8).
INLINE Lanes angle_of(Lanes y, Lanes x) {
    const Bits is_steep = fabs(y) > fabs(x);
    const Lanes smaller = is_steep ? fabs(x) : fabs(y), larger = is_steep ? fabs(y) : fabs(x);
    const Lanes ratio = smaller == larger ? (larger == 0 ? (Lanes)0 : (Lanes)1) : smaller / larger;
    const Bits is_wide = ratio > M_SQRT2_F - 1;
    const Lanes t = is_wide ? (ratio - 1) / (ratio + 1) : ratio;
    Lanes series = 0;
#pragma unroll
    for (int n = 15; n > 0; n -= 2) series = 1.0f / n - t * t * series;
    Lanes angle = t * series + (is_wide ? (Lanes)M_PI_4_F : (Lanes)0);
    angle = is_steep ? M_PI_2_F - angle : angle;
    angle = AS_BITS(x) < 0 ? M_PI_F - angle : angle;
    return AS_BITS(y) < 0 ? -angle : angle;
}

// 2ⁿ for whole n from −126 to 127.
INLINE Lanes two_to(Bits n) { return AS_LANES((n + 127) << 23); }

// x^y for |y| up to a few, beyond which the error of the logarithm grows with y.
// With x = m·2ⁿ and m within √2 of 1, it is 2^(y·n + y·log₂ m).
INLINE Lanes positive_power(Lanes x, Lanes y) {
    const Bits is_subnormal = x < FLT_MIN;
    const Bits bits = AS_BITS(is_subnormal ? x * 0x1p24f : x);
    const Bits shift = (bits - as_int(M_SQRT1_2_F)) >> 23;
    const Lanes m = AS_LANES(bits - (shift << 23)), n = CONVERT(float, 0)(shift - (is_subnormal & 24));

    // ln m = 2·(s + s³/3 + s⁵/5 + ...)
    const Lanes s = (m - 1) / (m + 1);
    Lanes series = 0;
#pragma unroll
    for (int k = 9; k > 0; k -= 2) series = 1.0f / k + s * s * series;
    const Lanes fine = y * (2 * M_LOG2E_F) * s * series;

    // Half of y's bits times n is exact, so the large part of the exponent brings no error.
    const Lanes y_high = AS_LANES(AS_BITS(y) & (int)0xfffff000), coarse = y_high * n;
    const Lanes whole = rounded(coarse + fine), rest = ((coarse - whole) + ((y - y_high) * n + fine)) * M_LN2_F;
    series = 1;
#pragma unroll
    for (int k = 7; k > 0; k--) series = 1 + rest * (1.0f / k) * series;
    const Bits scale = CONVERT(int, 0)(bounded(whole, -250, 250));
    return series * two_to(scale >> 1) * two_to(scale - (scale >> 1));
}

// pow(x, y) for one y in all lanes.
INLINE Lanes power_of(Lanes x, Lanes y) {
    if (!(fabs(y.s0) <= 8) || y.s0 == 0) return pow(x, y);
    const int whole = (int)y.s0;
    const Lanes size = fabs(x), at_zero = y.s0 < 0 ? INFINITY : 0;
    const Lanes power = size == 0 ? at_zero : size == INFINITY ? 1 / at_zero : size > 0 ? positive_power(size, y) : x;
    return x < 0 ? power * (whole != y.s0 ? NAN : whole & 1 ? -1.0f : 1.0f) : power;
}

#endif
