/* Vectors of FW_LANES elements, in the vector extensions of gcc and clang.

   A vector of booleans is a vi32 of 0 and -1. The x86 builtins are called by name, because
   parsing <immintrin.h> takes longer than compiling a small model does. */
#ifndef FW_VECTOR_H
#define FW_VECTOR_H

#include "fw_scalar.h"

#define FW_VECTOR(name, element)                                                       \
    typedef element name __attribute__((vector_size(FW_LANES * sizeof(element))));     \
    typedef name name##_anywhere __attribute__((aligned(sizeof(element)), may_alias));
FW_VECTOR(vf32, float)
FW_VECTOR(vi8, int8_t)
FW_VECTOR(vi16, int16_t)
FW_VECTOR(vi32, int32_t)
FW_VECTOR(vu8, uint8_t)
FW_VECTOR(vu16, uint16_t)
FW_VECTOR(vu32, uint32_t)
/* A whole register of bytes, for loops that have nothing wider. */
typedef int8_t bi8 __attribute__((vector_size(4 * FW_LANES)));
typedef uint8_t bu8 __attribute__((vector_size(4 * FW_LANES)));
typedef bi8 bi8_anywhere __attribute__((aligned(1), may_alias));

#define FW_AVX512 (FW_LANES == 16 && __AVX512F__)
#define FW_AVX2 (FW_LANES == 8 && __AVX2__)

#define FW_EACH_LANE _Pragma("GCC unroll 16") for (int64_t lane = 0; lane < FW_LANES; lane++)
#define FW_LANE_BY_LANE _Pragma("GCC unroll 1") for (int64_t lane = 0; lane < FW_LANES; lane++)
#define FW_LOAD(type, address) ((type)(*(const type##_anywhere *)(address)))
#define FW_STORE(type, address, value) (*(type##_anywhere *)(address) = (value))
/* Subtracting zero keeps the sign of a zero, which adding it would not. */
#define FW_SPLAT(type, value) ((value) - (type){0})
#define FW_CONVERT(type, value) __builtin_convertvector(value, type)
/* `bits` is the integer vector type of the operands' size, and `mask` has that type. */
#define FW_BLEND(type, bits, mask, a, b) ((type)(((bits)(a) & (mask)) | ((bits)(b) & ~(mask))))

/* The lanes' numbers. A loop that counted them would be unrolled anew for each use. */
#if FW_LANES == 4
#define FW_NUMBERS ((vi32){0, 1, 2, 3})
#elif FW_LANES == 8
#define FW_NUMBERS ((vi32){0, 1, 2, 3, 4, 5, 6, 7})
#else
#define FW_NUMBERS ((vi32){0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15})
#endif

/* The lanes where start + lane * step >= 0. The step is below 2^20 in size. */
FW_INLINE vi32 fw_lanes_where(int64_t start, int32_t step) {
    return FW_NUMBERS * step + (int32_t)fw_max(fw_min(start, 1 << 30), -(1 << 30)) >= 0;
}

/* A number that compares with any position as `x` does, and cannot overflow a difference. */
FW_INLINE int64_t fw_near(int64_t x) { return fw_max(fw_min(x, 1LL << 61), -(1LL << 61)); }

FW_INLINE int fw_any(vi32 mask) {
#if FW_AVX2
    return __builtin_ia32_movmskps256((vf32)mask) != 0;
#elif FW_AVX512
    return __builtin_ia32_cvtd2mask512(mask) != 0;
#else
    int32_t any = 0;
    FW_EACH_LANE any |= mask[lane];
    return any != 0;
#endif
}

/* An address that may lie outside its buffer, where C allows no pointer to be made. */
#define FW_AT(buffer, offset, element) \
    ((void *)((uintptr_t)(buffer) + sizeof(element) * (uintptr_t)(offset)))

/* Masked accesses to four-byte elements. They touch no memory in the other lanes. */
FW_INLINE vf32 fw_load_masked(const void *buffer, int64_t offset, vi32 mask) {
    const float *address = FW_AT(buffer, offset, float);
#if FW_AVX512
    return __builtin_ia32_loadups512_mask(address, (vf32){0}, __builtin_ia32_cvtd2mask512(mask));
#elif FW_AVX2
    return __builtin_ia32_maskloadps256((const vf32 *)address, mask);
#else
    vi32 value = {0};
    FW_EACH_LANE if (mask[lane]) {
        int32_t bits;
        memcpy(&bits, address + lane, sizeof bits);
        value[lane] = bits;
    }
    return (vf32)value;
#endif
}

FW_INLINE void fw_store_masked(void *buffer, int64_t offset, vi32 mask, vf32 value) {
    float *address = FW_AT(buffer, offset, float);
#if FW_AVX512
    __builtin_ia32_storeups512_mask(address, value, __builtin_ia32_cvtd2mask512(mask));
#elif FW_AVX2
    __builtin_ia32_maskstoreps256((vf32 *)address, mask, value);
#else
    FW_EACH_LANE if (mask[lane]) {
        const int32_t bits = ((vi32)value)[lane];
        memcpy(address + lane, &bits, sizeof bits);
    }
#endif
}

/* The same for narrower elements, which only AVX-512 can mask. */
#if FW_AVX512 && defined(__AVX512BW__) && defined(__AVX512VL__)
#define FW_MASKED(bits, type, element, suffix)                                                \
    typedef element fw_plain##bits __attribute__((vector_size(sizeof(type))));                \
    FW_INLINE type fw_load_masked##bits(const void *buffer, int64_t offset, vi32 mask) {      \
        return (type)__builtin_ia32_loaddqu##suffix##_mask(                                   \
            FW_AT(buffer, offset, element), (fw_plain##bits){0}, __builtin_ia32_cvtd2mask512(mask)); \
    }                                                                                         \
    FW_INLINE void fw_store_masked##bits(void *buffer, int64_t offset, vi32 mask, type value) { \
        __builtin_ia32_storedqu##suffix##_mask(                                               \
            FW_AT(buffer, offset, element), (fw_plain##bits)value, __builtin_ia32_cvtd2mask512(mask)); \
    }
#else
#define FW_MASKED(bits, type, element, suffix)                                                \
    FW_INLINE type fw_load_masked##bits(const void *buffer, int64_t offset, vi32 mask) {      \
        type value = {0};                                                                     \
        FW_LANE_BY_LANE if (mask[lane]) value[lane] = *(element *)FW_AT(buffer, offset + lane, element); \
        return value;                                                                         \
    }                                                                                         \
    FW_INLINE void fw_store_masked##bits(void *buffer, int64_t offset, vi32 mask, type value) { \
        FW_LANE_BY_LANE if (mask[lane]) *(element *)FW_AT(buffer, offset + lane, element) = value[lane]; \
    }
#endif
FW_MASKED(8, vi8, char, qi128)
FW_MASKED(16, vi16, short, hi256)

/* The four-byte elements at each lane's own offset from `start`, or zero where the mask is. */
FW_INLINE vf32 fw_gather(const void *buffer, int64_t start, vi32 offsets, vi32 mask) {
    const float *address = FW_AT(buffer, start, float);
    vi32 value = {0};
#if FW_AVX512
    value = __builtin_ia32_gathersiv16si(value, address, offsets, __builtin_ia32_cvtd2mask512(mask), 4);
#elif FW_AVX2 && defined(__clang__)
    value = __builtin_ia32_gatherd_d256(value, (const int *)address, offsets, mask, 4);
#elif FW_AVX2
    value = __builtin_ia32_gathersiv8si(value, (const int *)address, offsets, mask, 4);
#else
    FW_EACH_LANE if (mask[lane]) {
        int32_t bits;
        memcpy(&bits, address + offsets[lane], sizeof bits);
        value[lane] = bits;
    }
#endif
    return (vf32)value;
}

/* The same with no mask. Plain loads overlap their cache misses, and x86's gathers do not. */
FW_INLINE vf32 fw_gather_all(const void *buffer, int64_t start, vi32 offsets) {
#if FW_AVX2 || FW_AVX512
#define FW_FOUR(n) from[at[n]], from[at[n + 1]], from[at[n + 2]], from[at[n + 3]]
    const float *from = FW_AT(buffer, start, float);
    int32_t at[FW_LANES];
    FW_STORE(vi32, at, offsets);
    __asm__("" : "+m"(at)); /* Reading them back is quicker than extracting them. */
#if FW_AVX512
    vf32 value = {FW_FOUR(0), FW_FOUR(4), FW_FOUR(8), FW_FOUR(12)};
#else
    vf32 value = {FW_FOUR(0), FW_FOUR(4)};
#endif
    __asm__("" : "+v"(value)); /* gcc 12 crashes where it follows these lanes into a cast. */
    return value;
#else
    return fw_gather(buffer, start, offsets, ~(vi32){0});
#endif
}

FW_INLINE vf32 fw_select(vi32 mask, vf32 a, vf32 b) {
#if FW_AVX2
    return __builtin_ia32_blendvps256(b, a, (vf32)mask);
#else
    return FW_BLEND(vf32, vi32, mask, a, b);
#endif
}

/* These two give `x` if either operand is NaN. */
FW_INLINE vf32 fw_at_least(vf32 x, vf32 low) {
#if FW_AVX2
    return __builtin_ia32_maxps256(low, x);
#elif FW_AVX512
    __asm__("vmaxps %0, %1, %0" : "+v"(x) : "v"(low));
    return x;
#else
    return fw_select(x < low, low, x);
#endif
}

FW_INLINE vf32 fw_at_most(vf32 x, vf32 high) {
#if FW_AVX2
    return __builtin_ia32_minps256(high, x);
#elif FW_AVX512
    __asm__("vminps %0, %1, %0" : "+v"(x) : "v"(high));
    return x;
#else
    return fw_select(x > high, high, x);
#endif
}

/* These two give NaN if either operand is NaN: a mask of ones is a NaN. */
FW_INLINE vf32 fw_maximum(vf32 a, vf32 b) { return (vf32)((vi32)fw_at_least(a, b) | (b != b)); }
FW_INLINE vf32 fw_minimum(vf32 a, vf32 b) { return (vf32)((vi32)fw_at_most(a, b) | (b != b)); }

FW_INLINE vf32 fw_clamp(vf32 x, float low, float high) {
    return fw_at_most(fw_at_least(x, FW_SPLAT(vf32, low)), FW_SPLAT(vf32, high));
}

FW_INLINE vf32 fw_abs(vf32 x) { return (vf32)((vi32)x & INT32_MAX); }

FW_INLINE vf32 fw_copysign(vf32 x, vf32 sign) {
    return (vf32)((vi32)fw_abs(x) | ((vi32)sign & INT32_MIN));
}

#if FW_AVX2
#define FW_ROUNDING(name, function, mode) \
    FW_INLINE vf32 name(vf32 x) { return __builtin_ia32_roundps256(x, 8 | mode); }
#elif FW_AVX512
#define FW_ROUNDING(name, function, mode) \
    FW_INLINE vf32 name(vf32 x) { return __builtin_ia32_rndscaleps_mask(x, 8 | mode, x, -1, 4); }
#else
#define FW_ROUNDING(name, function, mode)          \
    FW_INLINE vf32 name(vf32 x) {                  \
        FW_EACH_LANE x[lane] = function(x[lane]);  \
        return x;                                  \
    }
#endif
FW_ROUNDING(fw_roundeven, rintf, 0)
FW_ROUNDING(fw_floor, floorf, 1)
FW_ROUNDING(fw_ceil, ceilf, 2)
FW_ROUNDING(fw_trunc, truncf, 3)

FW_INLINE vf32 fw_sqrt(vf32 x) {
#if FW_AVX2 || FW_AVX512
    __asm__("vsqrtps %0, %0" : "+v"(x));
#else
    FW_EACH_LANE x[lane] = sqrtf(x[lane]);
#endif
    return x;
}

/* Conversions of narrow types. The compilers' own take several steps where x86 needs one. */
#define FW_X86 (FW_AVX2 || FW_AVX512)
#if FW_X86
typedef int64_t fw_bytes16 __attribute__((vector_size(16)));

/* Eight bytes go in the low half of a register. */
FW_INLINE fw_bytes16 fw_in_register(vi8 x) {
#if FW_AVX2
    return (fw_bytes16){(int64_t)x, 0};
#else
    return (fw_bytes16)x;
#endif
}

#define FW_WIDEN(name, narrow, exact, wide, instruction, operand) \
    FW_INLINE wide name(narrow x) {                               \
        wide result;                                              \
        __asm__(instruction " %1, %0" : "=v"(result) : "vm"(operand)); \
        return result;                                            \
    }
FW_WIDEN(fw_widen_f16, vu16, vu16, vf32, "vcvtph2ps", x)

FW_INLINE vu16 fw_narrow_f16(vf32 x) {
    vu16 result;
    __asm__("vcvtps2ph $0, %1, %0" : "=v"(result) : "v"(x));
    return result;
}
#else
#define FW_WIDEN(name, narrow, exact, wide, instruction, operand) \
    FW_INLINE wide name(narrow x) { return FW_CONVERT(wide, (exact)x); }

FW_INLINE vf32 fw_widen_f16(vu16 x) {
    vf32 result = {0};
    FW_EACH_LANE result[lane] = fw_from_f16(x[lane]);
    return result;
}

FW_INLINE vu16 fw_narrow_f16(vf32 x) {
    vu16 result = {0};
    FW_EACH_LANE result[lane] = fw_to_f16(x[lane]);
    return result;
}
#endif
FW_WIDEN(fw_widen_i8, vi8, vi8, vi32, "vpmovsxbd", fw_in_register(x))
FW_WIDEN(fw_widen_u8, vi8, vu8, vi32, "vpmovzxbd", fw_in_register(x))
FW_WIDEN(fw_widen_i16, vi16, vi16, vi32, "vpmovsxwd", x)
FW_WIDEN(fw_widen_u16, vi16, vu16, vi32, "vpmovzxwd", x)

/* As fw_to_i32. */
FW_INLINE vi32 fw_truncate(vf32 x) {
#if FW_X86
    vi32 result;
    __asm__("vcvttps2dq %1, %0" : "=v"(result) : "vm"(x));
    return result;
#else
    return FW_CONVERT(vi32, fw_select(fw_abs(x) < 0x1p31f, x, FW_SPLAT(vf32, -0x1p31f)));
#endif
}

#if FW_AVX2
/* Each half of the register gathers its own bytes, and then the halves are joined. */
#define FW_NARROW(name, narrow, picks, places)                           \
    FW_INLINE narrow name(vi32 x) {                                      \
        __asm__("vpshufb %1, %0, %0\n\tvpermd %0, %2, %0" : "+&x"(x) : "x"(picks), "x"(places)); \
        return (union { vi32 all; narrow low; }){x}.low;                 \
    }
FW_NARROW(fw_narrow_i16, vi16, (vi32)FW_SPLAT(vi32, 0x05040100) + (FW_NUMBERS & 1) * 0x08080808,
          ((vi32){0, 1, 4, 5}))
FW_NARROW(fw_narrow_i8, vi8, FW_SPLAT(vi32, 0x0c080400), ((vi32){0, 4}))
#else
FW_INLINE vi16 fw_narrow_i16(vi32 x) { return FW_CONVERT(vi16, x); }
#if FW_AVX512
FW_INLINE vi8 fw_narrow_i8(vi32 x) { return FW_CONVERT(vi8, x); }
#else
FW_INLINE vi8 fw_narrow_i8(vi32 x) { return FW_CONVERT(vi8, fw_narrow_i16(x)); }
#endif
#endif

/* As fw_to_bf16. */
FW_INLINE vu16 fw_narrow_bf16(vf32 x) {
    const vu32 bits = (vu32)x, rounded = bits + 0x7fff + (bits >> 16 & 1);
    return (vu16)fw_narrow_i16((vi32)(FW_BLEND(vu32, vi32, x != x, bits | 0x400000, rounded) >> 16));
}

/* One step of a product, and three of which the first two are a pair. The elements of `a` are
   lvalues, which each instruction broadcasts from memory: the compilers would use registers. */
#if FW_AVX512
#define FW_STEP(sum, a, b) __asm__("vfmadd231ps %2%{1to16%}, %1, %0" : "+v"(sum) : "v"(b), "m"(a))
/* One block, since gcc spills a sum that several of them update. */
#define FW_THREE_STEPS(sum, a0, a1, a2, b0, b1, b2)                                \
    do {                                                                           \
        vf32 first_, second_;                                                      \
        __asm__("vaddps %3%{1to16%}, %7, %1\n\tvaddps %4%{1to16%}, %6, %2\n\t"     \
                "vfmadd231ps %5%{1to16%}, %8, %0\n\tvfmadd231ps %1, %2, %0"        \
                : "+v"(sum), "=&v"(first_), "=&v"(second_)                         \
                : "m"(a0), "m"(a1), "m"(a2), "v"(b0), "v"(b1), "v"(b2));           \
    } while (0)
#else
#define FW_STEP(sum, a, b) (sum += (a) * (b))
#define FW_THREE_STEPS(sum, a0, a1, a2, b0, b1, b2) \
    (FW_STEP(sum, a2, b2), sum += ((a0) + (b1)) * ((a1) + (b0)))
#endif

/* Integer dot products. Each lane holds a group of b: two i16, or four i8. */
FW_INLINE vi32 fw_load_bits(const void *address) {
    vi32 bits;
    memcpy(&bits, address, sizeof bits);
    return bits;
}

FW_INLINE vi32 fw_load_i8_pairs(const int8_t *address) {
    vi16 pairs;
    memcpy(&pairs, address, sizeof pairs);
#if FW_X86
    vi32 result;
    __asm__("vpmovsxbw %1, %0" : "=v"(result) : "vm"(pairs));
    return result;
#else
    const vu32 wide = (vu32)FW_CONVERT(vi32, pairs);
    return (vi32)((wide >> 8 << 16) | ((vu32)((vi32)(wide << 24) >> 24) & 0xffff));
#endif
}

FW_INLINE vi32 fw_splat_group(const void *address) {
    int32_t bits;
    memcpy(&bits, address, sizeof bits);
    return FW_SPLAT(vi32, bits);
}

#if FW_X86 && (defined(__AVX512VNNI__) || (FW_AVX2 && defined(__AVXVNNI__)))
#ifdef __AVX512VNNI__
#define FW_VNNI(instruction, sum, a, b) \
    __asm__(instruction " %2, %1, %0" : "+v"(sum) : "v"(fw_splat_group(a)), "v"(b))
#else
#define FW_VNNI(instruction, sum, a, b) \
    __asm__("%{vex%} " instruction " %2, %1, %0" : "+x"(sum) : "x"(fw_splat_group(a)), "x"(b))
#endif
#define FW_DOT2(sum, a, b) FW_VNNI("vpdpwssd", sum, a, b)
#define FW_DOT4(sum, a, b) FW_VNNI("vpdpbusd", sum, a, b)
#else
#if FW_X86
/* One block, so that the compiler does not hold many products at once and spill the sums. */
#define FW_DOT2(sum, a, b)                                      \
    do {                                                        \
        vi32 product_;                                          \
        __asm__("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"      \
                : "+v"(sum), "=&v"(product_)                    \
                : "v"(fw_splat_group(a)), "v"(b));              \
    } while (0)
static const vi32 fw_ones __attribute__((unused)) = {
#define FW_EIGHT_ONES 0x10001, 0x10001, 0x10001, 0x10001, 0x10001, 0x10001, 0x10001, 0x10001,
    FW_EIGHT_ONES
#if FW_AVX512
    FW_EIGHT_ONES
#endif
};
/* For b within -64 and 64, where the sums of pairs cannot saturate. */
#define FW_DOT4_SMALL(sum, a, b)                                                          \
    do {                                                                                  \
        vi32 product_;                                                                    \
        __asm__("vpmaddubsw %3, %2, %1\n\tvpmaddwd %4, %1, %1\n\tvpaddd %1, %0, %0"       \
                : "+v"(sum), "=&v"(product_)                                              \
                : "v"(fw_splat_group(a)), "v"(b), "m"(fw_ones));                          \
    } while (0)
#else
#define FW_DOT2(sum, a, b) (sum += ((vi32)((vu32)(b) << 16) >> 16) * (a)[0] + ((b) >> 16) * (a)[1])
#endif
#define FW_DOT4(sum, a, b)               \
    for (int n_ = 0; n_ < 4; n_++)       \
    sum += ((vi32)((vu32)(b) << (24 - 8 * n_)) >> 24) * (uint8_t)(a)[n_]
#endif

/* The same for pairs of bf16, summed in f32. */
#if FW_X86 && defined(__AVX512BF16__)
#define FW_DOT_BF16(sum, a, b) \
    __asm__("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(fw_splat_group(a)), "v"(b))
#else
#define FW_DOT_BF16(sum, a, b)                            \
    (sum += (vf32)((vu32)(b) << 16) * fw_from_bf16((a)[0]) + \
            (vf32)((vu32)(b) & 0xffff0000u) * fw_from_bf16((a)[1]))
#endif

#ifndef FW_DOT4_SMALL
#define FW_DOT4_SMALL FW_DOT4
#endif

/* Dot products of four signed bytes at `a` and the four unsigned ones in each lane of `b`.

   FW_DOT_FIELDS takes `b` below 16, and eight calls at most before FW_SUM_OF_FIELDS gives their
   sums. FW_DOT_BYTES takes any `b`, and multiplies by it less FW_BYTES_BIAS. */
#ifdef FW_VNNI
#ifdef __AVX512VNNI__
#define FW_DOT_BYTES(sum, a, b) \
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(b), "v"(fw_splat_group(a)))
#else
#define FW_DOT_BYTES(sum, a, b) \
    __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(b), "x"(fw_splat_group(a)))
#endif
#define FW_BYTES_BIAS 0
#elif FW_X86
#define FW_DOT_FIELDS(sum, a, b)                                \
    do {                                                        \
        vi32 product_;                                          \
        __asm__("vpmaddubsw %3, %2, %1\n\tvpaddw %1, %0, %0"    \
                : "+v"(sum), "=&v"(product_)                    \
                : "v"(b), "v"(fw_splat_group(a)));              \
    } while (0)
FW_INLINE vi32 fw_add_pairs(vi32 x) {
    __asm__("vpmaddwd %1, %0, %0" : "+v"(x) : "m"(fw_ones));
    return x;
}
#define FW_SUM_OF_FIELDS fw_add_pairs
/* The sums of two products of whole bytes could saturate, so the top bits have their own. */
#define FW_DOT_BYTES(sum, a, b)                                         \
    do {                                                                \
        vi32 low_ = {0}, high_ = {0};                                   \
        FW_DOT_FIELDS(low_, a, (b) & 0x7f7f7f7f);                       \
        FW_DOT_FIELDS(high_, a, (b) & (int32_t)0x80808080);             \
        sum += fw_add_pairs(low_) + fw_add_pairs(high_);                \
    } while (0)
#define FW_BYTES_BIAS 0
#elif defined(__ARM_FEATURE_DOTPROD)
#define FW_DOT_FIELDS(sum, a, b) \
    __asm__("sdot %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(b), "w"(fw_splat_group(a)))
#define FW_DOT_BYTES(sum, a, b) FW_DOT_FIELDS(sum, a, (b) ^ (int32_t)0x80808080)
#define FW_BYTES_BIAS 128
#else
#define FW_DOT_BYTES(sum, a, b) \
    for (int n_ = 0; n_ < 4; n_++) sum += ((b) >> 8 * n_ & 255) * (a)[n_]
#define FW_BYTES_BIAS 0
#endif
#ifndef FW_DOT_FIELDS
#define FW_DOT_FIELDS FW_DOT_BYTES
#endif
#ifndef FW_SUM_OF_FIELDS
#define FW_SUM_OF_FIELDS(sum) (sum)
#endif
#define FW_SUM_OF_BYTES(sum) (sum)

/* The entries of a table of sixteen. */
FW_INLINE vf32 fw_look_up(const float *table, vi32 numbers) {
#if FW_X86 && !defined(__clang__)
    return __builtin_shuffle(FW_LOAD(vf32, table), FW_LOAD(vf32, table + 16 - FW_LANES), numbers);
#else
    vf32 entries = {0};
    FW_EACH_LANE entries[lane] = table[numbers[lane]];
    return entries;
#endif
}

/* Lanes picked by number from two vectors, laid end to end. `bits` is as for FW_BLEND. */
#ifdef __clang__
#define FW_SHUFFLE(bits, a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define FW_SHUFFLE(bits, a, b, ...) __builtin_shuffle(a, b, (bits){__VA_ARGS__})
#endif

/* Each lane swapped with the one `distance` away, for folding the lanes pairwise. */
FW_INLINE vf32 fw_swap(vf32 x, int32_t distance) {
#ifdef __clang__
    vf32 swapped = x;
    FW_EACH_LANE swapped[lane] = x[lane ^ distance];
    return swapped;
#else
    return __builtin_shuffle(x, FW_NUMBERS ^ distance);
#endif
}

FW_INLINE vf32 fw_reversed(vf32 x) { return fw_swap(x, FW_LANES - 1); }

#include "fw_wide.h"
#include "fw_math.h"

#endif
