/* What each translation unit of a shared library starts with. A C folder has no need of it. */
#define FW_HIDDEN __attribute__((visibility("hidden")))
#define FW_WEAK __attribute__((weak))

/* A function that only calls kernels needs no optimising. Kernels get all of -O2: each part of it
   that takes time speeds some kernel by a tenth or more. Before version 12, the attribute would
   drop the flags of the command line. */
#if __GNUC__ >= 12 && !defined(__clang__)
#define FW_DRIVER __attribute__((optimize("Og")))
#else
#define FW_DRIVER
#endif
