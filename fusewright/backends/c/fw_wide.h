/* Vectors of eight-byte elements, for fw_vector.h.

   Such a vector is two halves, each of a register's width. gcc would keep one twice as wide in
   memory, and compare its lanes one by one. */
#ifndef FW_WIDE_H
#define FW_WIDE_H

#define FW_HALF (FW_LANES / 2)
#define FW_HALF_VECTOR(name, element)                                             \
    typedef element name __attribute__((vector_size(FW_HALF * sizeof(element)))); \
    typedef name name##_anywhere __attribute__((aligned(sizeof(element)), may_alias));
FW_HALF_VECTOR(hf32, float)
FW_HALF_VECTOR(hf64, double)
FW_HALF_VECTOR(hi32, int32_t)
FW_HALF_VECTOR(hi64, int64_t)
FW_HALF_VECTOR(hu32, uint32_t)
FW_HALF_VECTOR(hu64, uint64_t)
typedef struct { hf64 half[2]; } vf64;
typedef struct { hi64 half[2]; } vi64;

/* A vector from an expression for its half number `h`. */
#define FW_BY_HALVES(type, ...)                              \
    __extension__({                                          \
        type whole_;                                         \
        { enum { h = 0 }; whole_.half[h] = (__VA_ARGS__); }  \
        { enum { h = 1 }; whole_.half[h] = (__VA_ARGS__); }  \
        whole_;                                              \
    })
#define FW_WIDE_LANE(x) ((__typeof__((x).half[0][0]) *)&(x))[lane]
#define FW_EACH_OF_HALF _Pragma("GCC unroll 8") for (int lane = 0; lane < FW_HALF; lane++)

#if FW_LANES == 4
#define FW_EVEN_LANES 0, 2, 4, 6
#elif FW_LANES == 8
#define FW_EVEN_LANES 0, 2, 4, 6, 8, 10, 12, 14
#else
#define FW_EVEN_LANES 0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30
#endif

/* It narrows integers and masks alike. */
FW_INLINE vi32 fw_low_words(vi64 x) {
    return FW_SHUFFLE(vi32, (vi32)x.half[0], (vi32)x.half[1], FW_EVEN_LANES);
}

FW_INLINE hi32 fw_half_of(vi32 x, int h) { return (union { vi32 all; hi32 half[2]; }){x}.half[h]; }

FW_INLINE vi32 fw_joined(hi32 low, hi32 high) {
    vi32 all;
#if FW_AVX2
    __asm__("vinserti128 $1, %2, %t1, %0" : "=x"(all) : "x"(low), "x"(high));
#elif FW_AVX512
    __asm__("vinserti64x4 $1, %2, %g1, %0" : "=v"(all) : "v"(low), "v"(high));
#else
    FW_EACH_OF_HALF all[lane] = low[lane], all[FW_HALF + lane] = high[lane];
#endif
    return all;
}

/* Conversions of half a vector. The compilers' own take it in quarters. */
#if FW_X86
#define FW_CONVERSION(name, from, to, instruction)                 \
    FW_INLINE to name(from x) {                                    \
        to result;                                                 \
        __asm__(instruction " %1, %0" : "=v"(result) : "v"(x));    \
        return result;                                             \
    }
#else
#define FW_CONVERSION(name, from, to, instruction) \
    FW_INLINE to name(from x) { return FW_CONVERT(to, x); }
#endif
FW_CONVERSION(fw_i32_to_i64, hi32, hi64, "vpmovsxdq")
FW_CONVERSION(fw_u32_to_i64, hu32, hi64, "vpmovzxdq")
FW_CONVERSION(fw_i32_to_f64, hi32, hf64, "vcvtdq2pd")
FW_CONVERSION(fw_f32_to_f64, hf32, hf64, "vcvtps2pd")
FW_CONVERSION(fw_f64_to_f32, hf64, hf32, "vcvtpd2ps")

FW_INLINE vf32 fw_narrow_f32(vf64 x) {
    return (vf32)fw_joined((hi32)fw_f64_to_f32(x.half[0]), (hi32)fw_f64_to_f32(x.half[1]));
}

/* These two are as fw_to_i32 and fw_to_i64. */
FW_INLINE vi32 fw_truncate64(vf64 x) {
    hi32 whole[2];
    _Pragma("GCC unroll 2") for (int h = 0; h < 2; h++)
#if FW_X86
        __asm__("vcvttpd2dq %1, %0" : "=v"(whole[h]) : "v"(x.half[h]));
#else
        FW_EACH_OF_HALF whole[h][lane] = fw_to_i32(x.half[h][lane]);
#endif
    return fw_joined(whole[0], whole[1]);
}

FW_INLINE vi64 fw_truncate_to_i64(vf32 x) {
    const vi32 narrow = fw_truncate(x);
    vi64 wide = FW_BY_HALVES(vi64, fw_i32_to_i64(fw_half_of(narrow, h)));
    if (FW_SELDOM(fw_any(narrow == INT32_MIN))) FW_EACH_LANE FW_WIDE_LANE(wide) = fw_to_i64(x[lane]);
    return wide;
}

/* An f64 has the bits to round every quotient of two i32 the right way. */
FW_INLINE vi32 fw_divide(vi32 a, vi32 b) {
    return fw_truncate64(
        FW_BY_HALVES(vf64, fw_i32_to_f64(fw_half_of(a, h)) / fw_i32_to_f64(fw_half_of(b, h))));
}

/* start + lane * step. */
FW_INLINE vi64 fw_ramp(int64_t start, int64_t step) {
    return FW_BY_HALVES(vi64, FW_CONVERT(hi64, fw_half_of(FW_NUMBERS, h)) * step + start);
}

/* These are as their namesakes for f32. */
FW_INLINE hf64 fw_select64(hi64 mask, hf64 a, hf64 b) {
#if FW_AVX2
    return __builtin_ia32_blendvpd256(b, a, (hf64)mask);
#else
    return FW_BLEND(hf64, hi64, mask, a, b);
#endif
}

#if FW_X86
#define FW_EXTREME64(name, instruction, wins)                   \
    FW_INLINE hf64 name(hf64 a, hf64 b) {                       \
        __asm__(instruction " %0, %1, %0" : "+v"(a) : "v"(b));  \
        return (hf64)((hi64)a | (hi64)(b != b));                \
    }
#define FW_UNARY64(name, function, instruction)       \
    FW_INLINE hf64 name(hf64 x) {                     \
        __asm__(instruction " %0, %0" : "+v"(x));     \
        return x;                                     \
    }
#else
#define FW_EXTREME64(name, instruction, wins) \
    FW_INLINE hf64 name(hf64 a, hf64 b) { return fw_select64((hi64)((b wins a) | (b != b)), b, a); }
#define FW_UNARY64(name, function, instruction)       \
    FW_INLINE hf64 name(hf64 x) {                     \
        FW_EACH_OF_HALF x[lane] = function(x[lane]);  \
        return x;                                     \
    }
#endif
/* With AVX-512, a narrower vector too may be given a register that vroundpd cannot name. */
#if FW_AVX512 || defined(__AVX512VL__)
#define FW_ROUND64 "vrndscalepd"
#else
#define FW_ROUND64 "vroundpd"
#endif
FW_EXTREME64(fw_maximum64, "vmaxpd", >)
FW_EXTREME64(fw_minimum64, "vminpd", <)
FW_UNARY64(fw_sqrt64, sqrt, "vsqrtpd")
FW_UNARY64(fw_roundeven64, rint, FW_ROUND64 " $8,")
FW_UNARY64(fw_floor64, floor, FW_ROUND64 " $9,")
FW_UNARY64(fw_ceil64, ceil, FW_ROUND64 " $10,")
FW_UNARY64(fw_trunc64, trunc, FW_ROUND64 " $11,")

FW_INLINE hf64 fw_abs64(hf64 x) { return (hf64)((hi64)x & INT64_MAX); }

FW_INLINE hf64 fw_copysign64(hf64 x, hf64 sign) {
    return (hf64)((hi64)fw_abs64(x) | ((hi64)sign & INT64_MIN));
}

#endif
