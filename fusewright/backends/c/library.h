/* What each translation unit of a shared library starts with. A C folder has no need of it. */
#define FW_HIDDEN __attribute__((visibility("hidden")))
#define FW_WEAK __attribute__((weak))

/* Less work for gcc, where it gains no speed. -O1 would save more, but it spills the sums of integer
   register tiles. Before version 12, the pragma would drop the flags of the command line. Other
   processors may need their instructions scheduled. */
#if __GNUC__ >= 12 && !defined(__clang__) && defined(__AVX2__)
#pragma GCC optimize("no-tree-bit-ccp", "no-tree-vrp", "no-tree-pre", "no-code-hoisting")
#pragma GCC optimize("no-thread-jumps", "no-crossjumping", "no-tree-tail-merge", "no-schedule-insns2")
#define FW_DRIVER __attribute__((optimize("Og")))
#else
#define FW_DRIVER
#endif
