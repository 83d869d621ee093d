// What `elementwise` can compute, from the packs `a` and `b` of its inputs and the scalar `s`.
#pragma once
#include "pack.h"
#if !WORK_IS_INTEGER
#include "elementary.h"
#endif

#define FORMULA(name) INLINE Pack formula_##name(const Pack a, const Pack b, const Pack s)

FORMULA(copy) { return a; }
FORMULA(fill) { return s; }
FORMULA(real_part) { return real_pack(a.re); }
FORMULA(imaginary_part) { return real_pack(a.im); }
FORMULA(conjugate) { return pack(a.re, -a.im); }

// A selection, not a product: a NaN outside the mask goes too.
FORMULA(mask) { return pack(b.re != (Lanes)0 ? a.re : (Lanes)0, b.re != (Lanes)0 ? a.im : (Lanes)0); }

// `s` holds the two bounds.
FORMULA(threshold) { return real_pack(a.re > s.re && a.re <= s.im ? (Lanes)1 : (Lanes)0); }

#if WORK_IS_INTEGER

FORMULA(negate) { return real_pack(sub_sat((Lanes)0, a.re)); }
FORMULA(magnitude) { return real_pack(max(a.re, sub_sat((Lanes)0, a.re))); }
FORMULA(add) { return real_pack(add_sat(a.re, b.re)); }

// Narrower types are widened first. NVIDIA's `mad_sat` wraps for 64 bits, so overflow is read off the high half.
INLINE Lanes product(Lanes a, Lanes b) {
#if WORK_BYTES == 8
    const bool is_signed = (WORK)-1 < 0;
    const Lanes high = mul_hi(a, b), top = is_signed ? (WORK)LONG_MAX : (WORK)ULONG_MAX;
    const Lanes low = JOIN(JOIN(as_, WORK), LANES)(JOIN(as_ulong, LANES)(a) * JOIN(as_ulong, LANES)(b));
    return high == (is_signed ? low >> 63 : (Lanes)0) ? low : high < (Lanes)0 ? ~top : top;
#else
    return a * b;
#endif
}

FORMULA(multiply) { return real_pack(product(a.re, b.re)); }
FORMULA(scale) { return real_pack(product(a.re, s.re)); }

#else

// A real factor has no imaginary zero to multiply by, which would turn an infinity into NaN.
INLINE Pack product(Pack a, bool a_is_complex, Pack b, bool b_is_complex) {
    if (!b_is_complex) return pack(a.re * b.re, a.im * b.re);
    if (!a_is_complex) return pack(a.re * b.re, a.re * b.im);
    return pack(a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re);
}

INLINE Lanes magnitude(Pack a) { return A_TYPE_IS_COMPLEX ? modulus(a) : fabs(a.re); }

FORMULA(negate) { return pack(-a.re, -a.im); }
FORMULA(magnitude) { return real_pack(magnitude(a)); }
FORMULA(squared_magnitude) { return real_pack(a.re * a.re + a.im * a.im); }
FORMULA(phase) { return real_pack(angle_of(a.im, a.re)); }
FORMULA(add) { return pack(a.re + b.re, a.im + b.im); }
FORMULA(subtract) { return pack(a.re - b.re, a.im - b.im); }
FORMULA(multiply) { return product(a, A_TYPE_IS_COMPLEX, b, B_TYPE_IS_COMPLEX); }
FORMULA(multiply_conjugate) { return product(a, A_TYPE_IS_COMPLEX, pack(b.re, -b.im), B_TYPE_IS_COMPLEX); }
FORMULA(scale) { return product(a, A_TYPE_IS_COMPLEX, s, OUT_TYPE_IS_COMPLEX && s.im.s0 != 0); }

// By a real size, which is zero only where `a` is.
FORMULA(divide) {
    const Lanes size = b.re == (Lanes)0 ? (Lanes)1 : b.re;
    return pack(a.re / size, a.im / size);
}

// Small whole exponents go by repeated squaring, which is faster and keeps (-2)³ and i² exact.
FORMULA(power) {
    const WORK exponent = s.re.s0;
    if (exponent >= 0 && exponent <= 16 && exponent == (int)exponent) {
        Pack result = real_pack((Lanes)1), square = a;
        for (int bits = (int)exponent; bits; bits >>= 1) {
            if (bits & 1) result = product(result, A_TYPE_IS_COMPLEX, square, A_TYPE_IS_COMPLEX);
            square = product(square, A_TYPE_IS_COMPLEX, square, A_TYPE_IS_COMPLEX);
        }
        return result;
    }
    const Lanes base = A_TYPE_IS_COMPLEX ? modulus(a) : a.re;
    const Lanes size = exponent == 0.5f ? sqrt(base) : power_of(base, s.re);
    if (!A_TYPE_IS_COMPLEX) return real_pack(size);
    const Lanes angle = angle_of(a.im, a.re) * s.re;
    return pack(size * cos(angle), size * sin(angle));
}

#endif
