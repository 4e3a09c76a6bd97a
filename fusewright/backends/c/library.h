/* What each translation unit of a shared library starts with. A C folder has no need of it. */
#define FW_HIDDEN __attribute__((visibility("hidden")))
#define FW_WEAK __attribute__((weak))

/* Less work for gcc, where it gains no speed. Before version 12, these would drop the flags of the
   command line. Other processors may need their instructions scheduled. */
#if __GNUC__ >= 12 && !defined(__clang__) && defined(__AVX2__)
#pragma GCC optimize("no-tree-bit-ccp", "no-schedule-insns2", "no-ipa-icf", "no-ipa-modref")
/* Only the expensive optimisations form multiply-adds. */
#define FW_SIMPLE __attribute__((optimize("O1", "expensive-optimizations", "align-loops")))
#else
#define FW_SIMPLE
#endif
