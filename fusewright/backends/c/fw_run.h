/* The definitions of fw_runtime.h, for one translation unit to include before anything else.

   FW_THREADS  0 leaves out the thread pool, and with it all that is not standard C.
   FW_ARENA    1 takes a run's memory from a block of the caller's, and never from the heap.
   FW_PROFILE  1 lets a run time its kernels. It needs FW_THREADS.
   FW_WATCH    1 lets the caller interrupt a run. It needs FW_THREADS. */
#ifndef _DEFAULT_SOURCE
#define _DEFAULT_SOURCE
#endif
#include "fw_runtime.h"

#include <string.h>

enum { CACHE_LINE = 64, HUGE_PAGE = 2 << 20, LARGE_BLOCK = 16 << 20 };

#if FW_THREADS
#include "fw_pool.h"
#endif

typedef struct {
    void *memory;
    int64_t bytes;
    /* When it was last needed, or 0 for since the last `fw_run_trim`. */
    double needed;
} block;

struct fw_run {
    /* Whether it may hold a LARGE_BLOCK. It comes first, where Python reads it without a call. */
    int64_t is_large;
#if FW_THREADS
    fw_pool *pool;
    /* Whether this run holds the pool. */
    int leads;
    atomic_int status;
#else
    int status;
#endif
    /* What is left of the arena, the threads' scratch space, and a `block` for each slot. */
    block arena, scratch, slots;
    double *seconds, marked;
#if FW_WATCH
    /* The thread `watcher` calls `poll` once the time is `due`, which is 0 at a run's start. */
    int (*poll)(void);
    uintptr_t watcher;
    double due;
#endif
};

static size_t round_up(size_t bytes, size_t step) { return (bytes + step - 1) / step * step; }

#if FW_ARENA
static void *allocate(fw_run *run, size_t bytes) {
    const block left = run->arena;
    bytes = round_up(bytes, CACHE_LINE);
    if (bytes > (size_t)left.bytes) return NULL;
    run->arena = (block){(char *)left.memory + bytes, left.bytes - (int64_t)bytes, 0};
    return left.memory;
}

static void release(void *memory) { (void)memory; }
#else
#include <stdlib.h>
#ifdef __linux__
#include <sys/mman.h>
#endif
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

static void *allocate(fw_run *run, size_t bytes) {
    const size_t alignment = bytes >= HUGE_PAGE ? HUGE_PAGE : CACHE_LINE;
    void *memory = aligned_alloc(alignment, round_up(bytes ? bytes : 1, alignment));
#ifdef MADV_HUGEPAGE
    if (memory && alignment == HUGE_PAGE) madvise(memory, bytes, MADV_HUGEPAGE);
#endif
#ifdef __SANITIZE_ADDRESS__
    if (memory) __asan_poison_memory_region((char *)memory + bytes, -bytes % alignment);
#endif
    (void)run;
    return memory;
}

static void release(void *memory) { free(memory); }
#endif

/* A much smaller block would do for a run that asks for so little of it. */
static void note_need(block *held, int64_t bytes) {
    if (bytes > held->bytes / 4) held->needed = 0;
}

/* Makes room, and loses what was held. */
static void *grow(fw_run *run, block *held, int64_t bytes) {
    if (bytes < 0) return NULL;
    if (!held->memory || held->bytes < bytes) {
        release(held->memory);
        *held = (block){allocate(run, (size_t)bytes), bytes, 0};
        if (bytes >= LARGE_BLOCK) run->is_large = 1;
    }
    note_need(held, bytes);
    return held->memory;
}

/* Makes room, and keeps what was held. Doubling keeps the copying linear. */
static void *enlarge(fw_run *run, block *held, int64_t bytes) {
    block larger = {NULL, 0, 0};
    if (bytes < 0) return NULL;
    note_need(held, bytes);
    if (held->memory && bytes <= held->bytes) return held->memory;
    if (!grow(run, &larger, bytes < 2 * held->bytes ? 2 * held->bytes : bytes)) return NULL;
    if (held->memory) memcpy(larger.memory, held->memory, (size_t)held->bytes);
    release(held->memory);
    *held = larger;
    return held->memory;
}

static block *slot_at(fw_run *run, int slot) {
    const int64_t before = run->slots.bytes;
    char *slots = enlarge(run, &run->slots, (slot + 1) * (int64_t)sizeof(block));
    if (!slots) return NULL;
    memset(slots + before, 0, (size_t)(run->slots.bytes - before));
    return (block *)run->slots.memory + slot;
}

static void release_all(fw_run *run) {
    const block *slots = run->slots.memory;
    for (size_t n = 0; n < (size_t)run->slots.bytes / sizeof(block); n++) release(slots[n].memory);
    release(run->slots.memory);
    release(run->scratch.memory);
}

#if FW_WATCH
#ifndef CLOCK_MONOTONIC_COARSE
#define CLOCK_MONOTONIC_COARSE CLOCK_MONOTONIC
#endif
/* A shorter run never polls, which may mean waiting for Python's lock. */
static const double POLL_SECONDS = 0.1;

static int is_watched(const fw_run *run) { return run->watcher == (uintptr_t)pthread_self(); }

static void watch(fw_run *run) {
    const double time = time_on(CLOCK_MONOTONIC_COARSE);
    if (time < run->due) return;
    if (run->due && run->poll()) fw_fail(run, FW_INTERRUPTED);
    run->due = time + POLL_SECONDS;
}
#endif

static int goes_on(fw_run *run) {
#if FW_WATCH
    if (is_watched(run)) watch(run);
#endif
    return run->status == FW_OK;
}

static void work_alone(fw_tiles *tiles, const fw_task *task, int64_t count, char *scratch) {
    int64_t piece = count;
#if FW_WATCH
    if (is_watched(task->run)) piece = piece_of(count);
#endif
    for (int64_t begin = 0; begin < count && goes_on(task->run); begin += piece)
        tiles(task, begin, count - begin > piece ? begin + piece : count, scratch);
}

void fw_begin(fw_run *run) {
    run->status = FW_OK;
#if FW_WATCH
    run->due = 0;
#endif
#if FW_PROFILE
    if (run->seconds) run->marked = now();
#endif
}

int fw_end(fw_run *run) {
#if FW_THREADS
    if (run->leads) run->pool->busy = 0;
    run->leads = 0;
#endif
    return run->status;
}

void fw_fail(fw_run *run, int status) {
#if FW_THREADS
    int ok = FW_OK;
    atomic_compare_exchange_strong(&run->status, &ok, status);
#else
    if (run->status == FW_OK) run->status = status;
#endif
}

int fw_abort(fw_run *run, int status) {
    fw_fail(run, status);
    return fw_end(run);
}

int fw_status(fw_run *run) { return goes_on(run) ? FW_OK : run->status; }

void fw_mark(fw_run *run, int kernel) {
#if FW_PROFILE
    if (!run->seconds) return;
    const double time = now();
    run->seconds[kernel] += time - run->marked;
    run->marked = time;
#else
    (void)run, (void)kernel;
#endif
}

void *fw_reserve(fw_run *run, int slot, int64_t bytes) {
    block *held = slot_at(run, slot);
    return held ? grow(run, held, bytes) : NULL;
}

void *fw_enlarge(fw_run *run, int slot, int64_t bytes) {
    return enlarge(run, (block *)run->slots.memory + slot, bytes);
}

int fw_parallel(fw_tiles *tiles, const fw_task *task, int64_t count, int64_t scratch_bytes) {
    fw_run *run = task->run;
    if (count <= 0) return run->status;
    int threads = 1;
#if FW_THREADS
    fw_pool *pool = run->pool;
    if (count > 1 && pool && pool->threads > 1 && (run->leads || (run->leads = lead(pool))))
        threads = pool->threads;
#endif
    char *scratch = grow(run, &run->scratch, scratch_bytes * threads);
    if (!scratch) fw_fail(run, task->no_memory ? task->no_memory : FW_NO_MEMORY);
#if FW_THREADS
    else if (threads > 1) share_out(pool, tiles, task, count, scratch, scratch_bytes);
#endif
    else work_alone(tiles, task, count, scratch);
    return run->status;
}
