/* Transcendental functions of vectors, for fw_vector.h.

   The coefficients are minimax fits of the relative error, by Lawson's algorithm. */
#ifndef FW_MATH_H
#define FW_MATH_H

/* (exp(r) - 1) / r, for |r| <= ln(2) / 2. */
FW_INLINE vf32 fw_exp_slope(vf32 r) {
    vf32 p = r * 1.381455922e-3f + 8.368735808e-3f;
    p = p * r + 4.166838989e-2f;
    p = p * r + 1.666652048e-1f;
    p = p * r + 4.999999344e-1f;
    return p * r + 1.0f;
}

/* exp(x - n * ln(2)), for the whole number n that is nearest to x / ln(2). */
FW_INLINE vf32 fw_exp_near_one(vf32 x, vf32 n) {
    const vf32 r = x - n * 0.693359375f + n * 2.12194440e-4f;
    return fw_exp_slope(r) * r + 1.0f;
}

/* exp(x) = 2^n * exp(r) with |r| <= ln(2) / 2. 2^n is applied in two halves, so that the result
   overflows and underflows as it should. The low bits of `shifted` are the sum of their biased
   exponents. At the lowest x, as under a mask, both halves are zero: underflowing would take some
   processors a hundred cycles. AVX-512 scales in one step, and masks the lanes that give zero.
   So does AVX2 where every lane's 2^n is a normal number, which gives the same bits. */
FW_INLINE vf32 fw_exp(vf32 x) {
#if FW_AVX2
    if (!fw_any(fw_abs(x) > 86.0f)) {
        const float rounder = 0x1.8p23f + 127;
        const vf32 shifted = x * 1.44269504f + rounder;
        return fw_exp_near_one(x, shifted - rounder) * (vf32)((vu32)shifted << 23);
    }
#endif
    const float rounder = 0x1.8p23f + 2 * 127;
#if FW_AVX512
    const uint16_t kept = __builtin_ia32_cmpps512_mask(x, FW_SPLAT(vf32, -104.0f), 5, -1, 4);
    x = fw_at_most(x, FW_SPLAT(vf32, 89.0f));
#else
    x = fw_clamp(x, -176.0f, 89.0f);
#endif
    const vf32 shifted = x * 1.44269504f + rounder, n = shifted - rounder;
    const vf32 near_one = fw_exp_near_one(x, n);
#if FW_AVX512
    return __builtin_ia32_scalefps512_mask(near_one, n, (vf32){0}, kept, 4);
#else
    const vu32 half = (vu32)shifted >> 1, rest = (vu32)shifted - half;
    return near_one * (vf32)(half << 23) * (vf32)(rest << 23);
#endif
}

/* log(x) = n * ln(2) + log(1 + f), with 1 + f between sqrt(1/2) and sqrt(2). */
FW_INLINE vf32 fw_log(vf32 x) {
    const vi32 subnormal = x < 0x1p-126f;
    const vi32 bits = (vi32)fw_select(subnormal, x * 0x1p23f, x) - 0x3f3504f3;
    const vf32 n = FW_CONVERT(vf32, (bits >> 23) - (subnormal & 23));
    const vf32 f = (vf32)((bits & 0x7fffff) + 0x3f3504f3) - 1.0f;
    vf32 p = f * -7.622779651e-2f + 1.290524246e-1f;
    p = p * f - 1.324296882e-1f;
    p = p * f + 1.418168085e-1f;
    p = p * f - 1.660906492e-1f;
    p = p * f + 2.000198205e-1f;
    p = p * f - 2.500158426e-1f;
    p = p * f + 3.333332555e-1f;
    p = p * f - 4.999998832e-1f;
    const vf32 y = p * f * f - n * 2.12194440e-4f + f + n * 0.693359375f;
    const vf32 edge = fw_select(x == 0.0f, FW_SPLAT(vf32, -INFINITY), (vf32)((vi32)x | (x < 0.0f)));
    return fw_select((x > 0.0f) & (x < INFINITY), y, edge);
}

FW_INLINE vf32 fw_expm1(vf32 x) {
    return fw_select(fw_abs(x) < 0.3465f, fw_exp_slope(x) * x, fw_exp(x) - 1.0f);
}

/* The second factor makes up for what rounding 1 + x lost. */
FW_INLINE vf32 fw_log1p(vf32 x) {
    const vf32 sum = 1.0f + x, kept = sum - 1.0f;
    return fw_select((kept == 0.0f) | (x == INFINITY), x, fw_log(sum) * (x / kept));
}

/* sin(x - (turns + offset) * pi), negated for odd turns. The parts of pi are short enough for
   their products to be exact while |x| < FW_LARGEST_ANGLE. */
#define FW_LARGEST_ANGLE 20000.0f
FW_INLINE vf32 fw_sine(vf32 x, float offset) {
    const float rounder = 0x1.8p23f;
    const vf32 shifted = (x * 0.318309886f - offset) + rounder, n = shifted - rounder + offset;
    const vf32 r = x - n * 0x1.92p1f - n * 0x1.fb8p-11f + n * 0x1.5ep-22f - n * 0x1.0b4612p-33f;
    const vf32 z = r * r;
    vf32 p = z * -2.388595050e-8f + 2.752522018e-6f;
    p = p * z - 1.984086509e-4f;
    p = p * z + 8.333331085e-3f;
    p = p * z - 1.666666663e-1f;
    return (vf32)((vu32)(p * z * r + r) ^ (vu32)shifted << 31);
}

/* The polynomial falls one place short of 1, which the cosine of 0 must be. */
#define FW_TRIGONOMETRY(name, function, offset)                                       \
    FW_INLINE vf32 name(vf32 x) {                                                     \
        const vi32 is_large = fw_abs(x) >= FW_LARGEST_ANGLE;                          \
        vf32 y = fw_clamp(fw_sine(x, offset), -1.0f, 1.0f);                           \
        if (offset != 0) y = fw_select(fw_abs(x) < 0x1p-12f, FW_SPLAT(vf32, 1.0f), y); \
        if (fw_any(is_large))                                                         \
            for (int lane = 0; lane < FW_LANES; lane++)                               \
                if (is_large[lane]) y[lane] = function(x[lane]);                      \
        return y;                                                                     \
    }
FW_TRIGONOMETRY(fw_sin, sinf, 0.0f)
FW_TRIGONOMETRY(fw_cos, cosf, -0.5f)

/* These two are x * P(x^2) / Q(x^2). At the limit on x that is just past 1, so they reach 1. */
FW_INLINE vf32 fw_erf(vf32 x) {
    x = fw_clamp(x, -4.2f, 4.2f);
    const vf32 z = x * x;
    vf32 p = z * 2.050085999e-6f + 2.848835612e-4f, q = z * 3.809174554e-5f + 1.162542342e-3f;
    p = p * z + 3.765643236e-3f, q = q * z + 1.496926898e-2f;
    p = p * z + 5.274880492e-2f, q = q * z + 1.141093559e-1f;
    p = p * z + 1.904070459e-1f, q = q * z + 5.020765917e-1f;
    return fw_clamp(x * (p * z + 1.128379146f) / (q * z + 1.0f), -1.0f, 1.0f);
}

FW_INLINE vf32 fw_tanh(vf32 x) {
    x = fw_clamp(x, -10.0f, 10.0f);
    const vf32 z = x * x;
    vf32 p = z * 1.335468268e-8f + 2.060909894e-5f, q = z * 7.776567375e-7f + 3.285636519e-4f;
    p = p * z + 3.495589187e-3f, q = q * z + 2.587698627e-2f;
    p = p * z + 1.338102654e-1f, q = q * z + 4.671434214e-1f;
    return fw_clamp(x * (p * z + 1.0f) / (q * z + 1.0f), -1.0f, 1.0f);
}

FW_INLINE vf32 fw_tan(vf32 x) { return fw_sin(x) / fw_cos(x); }

/* The angle of (run, rise), for a `run` of zero or more. */
FW_INLINE vf32 fw_angle(vf32 rise, vf32 run) {
    const vf32 size = fw_abs(rise);
    const vi32 is_steep = size > run;
    const vf32 t = fw_select(is_steep, run, size) / fw_select(is_steep, size, run), z = t * t;
    vf32 p = z * 2.920680555e-3f - 1.636788275e-2f;
    p = p * z + 4.321178970e-2f;
    p = p * z - 7.552208484e-2f;
    p = p * z + 1.066600203e-1f;
    p = p * z - 1.421105467e-1f;
    p = p * z + 1.999377276e-1f;
    p = p * z - 3.333315273e-1f;
    const vf32 angle = p * z * t + t;
    return fw_copysign(fw_select(is_steep, 1.57079637f - angle, angle), rise);
}

FW_INLINE vf32 fw_atan(vf32 x) { return fw_angle(x, FW_SPLAT(vf32, 1.0f)); }
FW_INLINE vf32 fw_asin(vf32 x) { return fw_angle(x, fw_sqrt((1.0f - x) * (1.0f + x))); }
FW_INLINE vf32 fw_acos(vf32 x) { return 2.0f * fw_angle(fw_sqrt(1.0f - x), fw_sqrt(1.0f + x)); }

/* exp(|x|) / 2, which is finite for a little longer than exp(|x|). */
FW_INLINE vf32 fw_half_exp(vf32 x) {
    const vi32 is_large = fw_abs(x) > 80.0f;
    const vf32 power = fw_exp(fw_select(is_large, fw_abs(x) - 16.0f, fw_abs(x)));
    return power * fw_select(is_large, FW_SPLAT(vf32, 4443055.26f), FW_SPLAT(vf32, 0.5f));
}

FW_INLINE vf32 fw_cosh(vf32 x) {
    const vf32 half = fw_half_exp(x);
    return half + 0.25f / half;
}

FW_INLINE vf32 fw_sinh(vf32 x) {
    const vf32 half = fw_half_exp(x), z = x * x;
    const vf32 p = ((z * (1.0f / 362880) + 1.0f / 5040) * z + 1.0f / 120) * z + 1.0f / 6;
    return fw_select(z < 1.0f, p * z * x + x, fw_copysign(half - 0.25f / half, x));
}

/* log(1 + excess), which for a large x is log(2 * x). */
FW_INLINE vf32 fw_area(vf32 x, vf32 excess) {
    const vi32 is_large = x > 0x1p28f;
    return fw_log1p(fw_select(is_large, x, excess)) + (vf32)(is_large & 0x3f317218);
}

FW_INLINE vf32 fw_asinh(vf32 x) {
    const vf32 size = fw_abs(x), z = x * x;
    return fw_copysign(fw_area(size, size + z / (1.0f + fw_sqrt(1.0f + z))), x);
}

FW_INLINE vf32 fw_acosh(vf32 x) { return fw_area(x, x - 1.0f + fw_sqrt(x - 1.0f) * fw_sqrt(x + 1.0f)); }

FW_INLINE vf32 fw_atanh(vf32 x) {
    return fw_copysign(0.5f * fw_log1p(2.0f * fw_abs(x) / (1.0f - fw_abs(x))), x);
}

/* The functions of f64 take half a vector. Their coefficients are those of Taylor's series. */
#define FW_SPLAT64(value) FW_SPLAT(hf64, (double)(value))
#define FW_SERIES(z, ...)                                                        \
    __extension__({                                                              \
        const double terms_[] = {__VA_ARGS__};                                   \
        const int last_ = sizeof terms_ / sizeof *terms_ - 1;                    \
        hf64 sum_ = FW_SPLAT64(terms_[last_]);                                   \
        _Pragma("GCC unroll 16") for (int n_ = last_ - 1; n_ >= 0; n_--)         \
            sum_ = sum_ * (z) + terms_[n_];                                      \
        sum_;                                                                    \
    })
#define FW_LN2_HIGH 0x1.62e42feep-1
#define FW_LN2_LOW 0x1.a39ef35793c76p-33

FW_INLINE hf64 fw_exp_slope64(hf64 r) {
    return FW_SERIES(r, 1, 1.0 / 2, 1.0 / 6, 1.0 / 24, 1.0 / 120, 1.0 / 720, 1.0 / 5040, 1.0 / 40320,
                     1.0 / 362880, 1.0 / 3628800, 1.0 / 39916800, 1.0 / 479001600, 1.0 / 6227020800);
}

FW_INLINE hf64 fw_exp64(hf64 x) {
    const double rounder = 0x1.8p52 + 2 * 1023;
    x = fw_minimum64(fw_maximum64(x, FW_SPLAT64(-1418)), FW_SPLAT64(710));
    const hf64 shifted = x * 1.4426950408889634 + rounder, n = shifted - rounder;
    const hf64 r = x - n * FW_LN2_HIGH - n * FW_LN2_LOW;
    const hu64 half = (hu64)shifted >> 1, rest = (hu64)shifted - half;
    return (fw_exp_slope64(r) * r + 1.0) * (hf64)(half << 52) * (hf64)(rest << 52);
}

/* log(1 + f) = 2 * atanh(s), where s = f / (2 + f) and so 2 * s = f - s * f. */
FW_INLINE hf64 fw_log64(hf64 x) {
    const hi64 subnormal = (hi64)(x < 0x1p-1022);
    const hu64 bits = (hu64)fw_select64(subnormal, x * 0x1p52, x) + 0x00095f619980c433;
    const hf64 n = (hf64)(((bits >> 52) + (hu64)(~subnormal & 52)) | 0x4330000000000000) - (0x1p52 + 1075);
    const hf64 f = (hf64)((bits & 0xfffffffffffff) + 0x3fe6a09e667f3bcd) - 1.0;
    const hf64 s = f / (2.0 + f), z = s * s;
    const hf64 p = FW_SERIES(z, 2.0 / 3, 2.0 / 5, 2.0 / 7, 2.0 / 9, 2.0 / 11, 2.0 / 13, 2.0 / 15,
                             2.0 / 17, 2.0 / 19, 2.0 / 21);
    const hf64 y = n * FW_LN2_LOW + s * (p * z - f) + f + n * FW_LN2_HIGH;
    const hf64 edge = fw_select64((hi64)(x == 0.0), FW_SPLAT64(-INFINITY), (hf64)((hi64)x | (hi64)(x < 0.0)));
    return fw_select64((hi64)((x > 0.0) & (x < (double)INFINITY)), y, edge);
}

FW_INLINE hf64 fw_expm164(hf64 x) {
    return fw_select64((hi64)(fw_abs64(x) < 0.3465), fw_exp_slope64(x) * x, fw_exp64(x) - 1.0);
}

FW_INLINE hf64 fw_log1p64(hf64 x) {
    const hf64 sum = 1.0 + x, kept = sum - 1.0;
    return fw_select64((hi64)((kept == 0.0) | (x == (double)INFINITY)), x, fw_log64(sum) * (x / kept));
}

FW_INLINE hf64 fw_tanh64(hf64 x) {
    const hf64 less = fw_expm164(-2.0 * fw_abs64(x));
    return fw_copysign64(less / (less + 2.0), x);
}

/* As fw_sine. */
FW_INLINE hf64 fw_sine64(hf64 x, double offset) {
    const double rounder = 0x1.8p52;
    const hf64 shifted = (x * 0.3183098861837907 - offset) + rounder, n = shifted - rounder + offset;
    const hf64 r = x - n * 0x1.921fb544p1 - n * 0x1.0b4611a6p-33 - n * 0x1.3198a2e037073p-68, z = r * r;
    const hf64 p = FW_SERIES(z, -1.0 / 6, 1.0 / 120, -1.0 / 5040, 1.0 / 362880, -1.0 / 39916800,
                             1.0 / 6227020800, -1.0 / 1307674368000, 1.0 / 355687428096000,
                             -1.0 / 121645100408832000.0, 1.0 / 51090942171709440000.0);
    return (hf64)((hu64)(p * z * r + r) ^ (hu64)shifted << 63);
}

#define FW_TRIGONOMETRY64(name, function, offset)                                                \
    FW_INLINE hf64 name(hf64 x) {                                                                \
        const hi64 is_large = (hi64)(fw_abs64(x) >= (double)FW_LARGEST_ANGLE);                   \
        hf64 y = fw_maximum64(fw_minimum64(fw_sine64(x, offset), FW_SPLAT64(1)), FW_SPLAT64(-1)); \
        if (offset != 0) y = fw_select64((hi64)(fw_abs64(x) < 0x1p-27), FW_SPLAT64(1), y);       \
        if (fw_any((vi32)is_large))                                                              \
            for (int lane = 0; lane < FW_HALF; lane++)                                           \
                if (is_large[lane]) y[lane] = function(x[lane]);                                 \
        return y;                                                                                \
    }
FW_TRIGONOMETRY64(fw_sin64, sin, 0.0)
FW_TRIGONOMETRY64(fw_cos64, cos, -0.5)

/* exp(y * log(|x|)) in f64, with the signs and the special cases of C's powf. */
FW_INLINE vf32 fw_powf(vf32 x, vf32 y) {
    const vf32 size = fw_abs(x), one = FW_SPLAT(vf32, 1.0f);
    const vf64 exponent = FW_BY_HALVES(vf64, fw_f32_to_f64((hf32)fw_half_of((vi32)y, h)) *
                                       fw_log64(fw_f32_to_f64((hf32)fw_half_of((vi32)size, h))));
    vf32 power = fw_narrow_f32(FW_BY_HALVES(vf64, fw_exp64(exponent.half[h])));
    const vi32 is_whole = fw_trunc(y) == y, is_odd = is_whole & (fw_trunc(y * 0.5f) != y * 0.5f);
    const vi32 is_complex = (x < 0.0f) & (x > -INFINITY) & ~is_whole;
    power = fw_select((size == 1.0f) | (y == 0.0f), one, power);
    return (vf32)((vi32)power | ((vi32)x & is_odd & INT32_MIN) | is_complex);
}

#endif
