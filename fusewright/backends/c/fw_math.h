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

/* exp(x) = 2^n * exp(r) with |r| <= ln(2) / 2. 2^n is applied in two halves, so that the result
   overflows and underflows as it should. The low bits of `shifted` are the sum of their biased
   exponents. At the lowest x, as under a mask, both halves are zero: underflowing would take some
   processors a hundred cycles. */
FW_INLINE vf32 fw_exp(vf32 x) {
    const float rounder = 0x1.8p23f + 2 * 127;
    x = fw_clamp(x, -176.0f, 89.0f);
    const vf32 shifted = x * 1.44269504f + rounder, n = shifted - rounder;
    const vf32 r = x - n * 0.693359375f + n * 2.12194440e-4f;
    const vu32 half = (vu32)shifted >> 1, rest = (vu32)shifted - half;
    return (fw_exp_slope(r) * r + 1.0f) * (vf32)(half << 23) * (vf32)(rest << 23);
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

#endif
