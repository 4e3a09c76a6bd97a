/* The runtime of a model's shared library, and the calls that Python makes besides fw_main. */
#define FW_THREADS 1
#define FW_ARENA 0
#define FW_PROFILE 1
#define FW_WATCH 1
#include "fw_run.h"

fw_pool *fw_pool_new(int threads) {
    void *memory = allocate(NULL, pool_bytes(threads));
    return memory ? pool_in(memory, threads) : NULL;
}

void fw_pool_free(fw_pool *pool) {
    if (pool) stop_workers(pool);
    free(pool);
}

fw_run *fw_run_new(fw_pool *pool) {
    fw_run *run = calloc(1, sizeof *run);
    if (run) run->pool = pool;
    return run;
}

void fw_run_free(fw_run *run) {
    if (run) release_all(run);
    free(run);
}

/* It gives whether the block is still large. */
static int trim(block *held, double time, double patience) {
    if (held->bytes < LARGE_BLOCK) return 0;
    if (!held->needed) held->needed = time;
    if (time - held->needed < patience) return 1;
    release(held->memory);
    *held = (block){NULL, 0, 0};
    return 0;
}

/* Between runs: frees each large block that no run has needed for `patience` seconds. */
void fw_run_trim(fw_run *run, double patience) {
    const double time = now();
    block *slots = run->slots.memory;
    run->is_large = trim(&run->scratch, time, patience);
    for (size_t n = 0; n < (size_t)run->slots.bytes / sizeof(block); n++)
        run->is_large |= trim(&slots[n], time, patience);
}

/* Long runs on the thread `watcher` call `poll` now and then, and end if it gives other than 0. */
void fw_run_watch(fw_run *run, int (*poll)(void), uintptr_t watcher) {
    run->poll = poll;
    run->watcher = watcher;
}

/* From now on, add each kernel's time to its entry of `seconds`. NULL stops that. */
void fw_run_profile(fw_run *run, double *seconds) { run->seconds = seconds; }
