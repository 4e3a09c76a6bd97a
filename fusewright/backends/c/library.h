/* What each translation unit of a shared library starts with. A C folder has no need of it. */
#define FW_HIDDEN __attribute__((visibility("hidden")))
#define FW_WEAK __attribute__((weak))

/* Less work for gcc, where it gains no speed. The pragma keeps the register allocation of -O2, which
   the flag -O1 would not, and only the expensive optimisations form multiply-adds. Before version
   12, it would drop the other flags. Other processors may need their instructions scheduled. */
#if __GNUC__ >= 12 && !defined(__clang__) && defined(__AVX2__)
#pragma GCC optimize("O1", "expensive-optimizations", "align-loops", "no-tree-bit-ccp")
#define FW_DRIVER __attribute__((optimize("Og")))
#else
#define FW_DRIVER
#endif
