/* Index arithmetic, and the scalar operations that C lacks. */
#ifndef FW_SCALAR_H
#define FW_SCALAR_H

#include <math.h>
#include <stdint.h>
#include <string.h>

#ifdef __GNUC__
#define FW_INLINE static inline __attribute__((always_inline, unused))
#define FW_PREFETCH(address) __builtin_prefetch((const void *)(address), 0, 2)
#define FW_SELDOM(condition) __builtin_expect(condition, 0)
#else
#define FW_INLINE static inline
#define FW_PREFETCH(address) (void)(address)
#define FW_SELDOM(condition) (condition)
#endif

/* Indices. Divisors are never negative, division rounds down, and dividing by zero gives zero. */
FW_INLINE int64_t fw_div(int64_t a, int64_t b) { return b ? a / b - (a % b < 0) : 0; }
FW_INLINE int64_t fw_mod(int64_t a, int64_t b) { return b ? a % b + (a % b < 0 ? b : 0) : 0; }
FW_INLINE int64_t fw_udiv(uint64_t a, uint64_t b) { return b ? (int64_t)(a / b) : 0; }
FW_INLINE int64_t fw_umod(uint64_t a, uint64_t b) { return b ? (int64_t)(a % b) : 0; }
FW_INLINE int64_t fw_min(int64_t a, int64_t b) { return a < b ? a : b; }
FW_INLINE int64_t fw_max(int64_t a, int64_t b) { return a < b ? b : a; }
FW_INLINE int64_t fw_broadcast(int64_t a, int64_t b) { return a == 1 ? b : a; }

FW_INLINE uint32_t fw_bits_of(float x) {
    uint32_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

FW_INLINE float fw_float_of(uint32_t bits) {
    float x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

/* Halves are held as their bits. Narrowing rounds to nearest, and ties to even. */
FW_INLINE float fw_from_bf16(uint16_t half) { return fw_float_of((uint32_t)half << 16); }

FW_INLINE uint16_t fw_to_bf16(float x) {
    const uint32_t bits = fw_bits_of(x);
    if (x != x) return (uint16_t)(bits >> 16 | 0x40);
    return (uint16_t)((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

FW_INLINE float fw_from_f16(uint16_t half) {
    const uint32_t sign = (uint32_t)(half & 0x8000) << 16, rest = (uint32_t)(half & 0x7fff) << 13;
    if (rest >= 0x1fu << 23) return fw_float_of(sign | 0x7f800000 | rest);
    return fw_float_of(sign | fw_bits_of(fw_float_of(rest) * 0x1p112f));
}

FW_INLINE uint16_t fw_to_f16(float x) {
    const uint32_t sign = fw_bits_of(x) >> 16 & 0x8000, bits = fw_bits_of(x) & 0x7fffffff;
    const float size = fw_float_of(bits);
    if (x != x) return (uint16_t)(sign | 0x7e00);
    if (size >= 65520.0f) return (uint16_t)(sign | 0x7c00);
    /* Beside 0.5, a float's last bit is worth a subnormal half's last bit. */
    if (size < 0x1p-14f) return (uint16_t)(sign | (fw_bits_of(size + 0.5f) - fw_bits_of(0.5f)));
    return (uint16_t)(sign | (bits - (112u << 23) + 0xfff + (bits >> 13 & 1)) >> 13);
}

/* C leaves a float that its integer type cannot hold undefined. It gives what x86 gives. */
FW_INLINE int32_t fw_to_i32(double x) { return fabs(x) < 0x1p31 ? (int32_t)x : INT32_MIN; }
FW_INLINE int64_t fw_to_i64(double x) { return fabs(x) < 0x1p63 ? (int64_t)x : INT64_MIN; }
FW_INLINE int64_t fw_to_u64(double x) {
    return x >= 0x1p63 && x < 0x1p64 ? (int64_t)(uint64_t)x : fw_to_i64(x);
}

/* A negative exponent rounds toward zero. */
FW_INLINE int64_t fw_ipow(int64_t base, int64_t exponent) {
    if (exponent < 0) return base == 1 || base == -1 ? (exponent & 1 ? base : 1) : 0;
    uint64_t power = 1;
    for (uint64_t factor = (uint64_t)base; exponent; exponent >>= 1, factor *= factor)
        if (exponent & 1) power *= factor;
    return (int64_t)power;
}

#endif
