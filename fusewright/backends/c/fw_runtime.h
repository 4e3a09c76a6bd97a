/* What generated code needs around it: threads, memory and a status. */
#ifndef FW_RUNTIME_H
#define FW_RUNTIME_H

#include <stddef.h>
#include <stdint.h>

/* A model that is one translation unit defines FW_PRIVATE, and so exports none of these names. */
#if !defined(FW_PRIVATE)
#define FW_API
#elif defined(__GNUC__)
#define FW_API static __attribute__((unused))
#else
#define FW_API static
#endif

/* A run's status is one of these, or the number of a message, counted from 1. */
enum { FW_OK = 0, FW_NO_MEMORY = -1, FW_INTERRUPTED = -3 };

/* Threads that share out loops. They start on first use, sleep between runs, and start anew in
   a forked child. A run that finds the pool busy does its work on its own thread. */
typedef struct fw_pool fw_pool;

/* The memory and the status of one run at a time. The memory is kept for the next run. */
typedef struct fw_run fw_run;

/* What a loop's tiles work on. */
typedef struct {
    fw_run *run;
    void *const *buffers;
    const int64_t *sizes;
    /* The status if there is no room for the scratch space; 0 stands for FW_NO_MEMORY. */
    int no_memory;
} fw_task;

/* Runs the tiles from `begin` up to `end`, with `scratch` to itself. */
typedef void fw_tiles(const fw_task *task, int64_t begin, int64_t end, char *scratch);

FW_API void fw_begin(fw_run *run);
/* Ends the run, and gives its status. */
FW_API int fw_end(fw_run *run);
/* Sets the status unless it is set already. Any thread of the run may call it. */
FW_API void fw_fail(fw_run *run, int status);
/* Sets the status and ends the run. */
FW_API int fw_abort(fw_run *run, int status);
/* Marks the end of a kernel, for profiles. */
FW_API void fw_mark(fw_run *run, int kernel);
/* The run's buffer number `slot`, with room for `bytes`; NULL if there is not that much. */
FW_API void *fw_reserve(fw_run *run, int slot, int64_t bytes);
/* Makes room for `bytes` in a buffer that is reserved, and keeps what it holds. It may move. */
FW_API void *fw_enlarge(fw_run *run, int slot, int64_t bytes);
/* The status so far. A run that is watched may be interrupted here. */
FW_API int fw_status(fw_run *run);
/* Runs `count` tiles and waits for them. It gives the run's status. */
FW_API int fw_parallel(fw_tiles *tiles, const fw_task *task, int64_t count, int64_t scratch_bytes);

/* The ops that a tile may run before it asks for the status. They take about a millisecond, and a
   hundred at worst. */
enum { FW_CREDIT = 4194304 };

#ifdef __GNUC__
__attribute__((cold, noinline, unused)) static
#else
static inline
#endif
int fw_ask(fw_run *run) { return fw_status(run); }

/* Pays for some ops. Unless it gives FW_OK, the run has failed, and the tile should return. */
static inline int fw_spend(fw_run *run, int64_t *credit, int64_t work) {
    if ((*credit -= work) >= 0) return FW_OK;
    *credit = FW_CREDIT;
    return fw_ask(run);
}

static inline int64_t fw_strip_end(int64_t at, int64_t end, int64_t most) {
    return end - at > most ? at + most : end;
}

#endif
