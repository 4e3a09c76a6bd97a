/* The thread pool. It allocates nothing. Only fw_run.h includes this. */
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

enum {
    /* A thread takes its share of a loop in about this many pieces, so others can take the rest. */
    PIECES = 32,
    /* Tiles. Short ones can be interrupted only between pieces, so no piece is larger. */
    LARGEST_PIECE = 64,
    /* Spins between looks at the clock. */
    SPINS = 256,
};

/* How long a worker waits for the next loop before it sleeps. Waking it costs a tenth of this. */
static const double PATIENCE_SECONDS = 300e-6;

/* The tiles that one thread starts with. */
typedef struct {
    _Alignas(CACHE_LINE) _Atomic int64_t next;
    int64_t end;
    fw_pool *pool;
    pthread_t thread;
} share;

struct fw_pool {
    int threads, started;
    pid_t process;
    pthread_mutex_t mutex;
    pthread_cond_t wake;
    atomic_int busy, stopping, sleepers;
    share *shares;
    /* The loop at hand. Workers may read it while it is `open` or they count as `active`. */
    _Alignas(CACHE_LINE) atomic_uint epoch;
    atomic_int open;
    fw_tiles *tiles;
    const fw_task *task;
    int64_t piece, scratch_bytes;
    char *scratch;
    _Alignas(CACHE_LINE) atomic_int active;
};

static double time_on(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static double now(void) { return time_on(CLOCK_MONOTONIC); }

static void relax(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

static int64_t piece_of(int64_t tiles) {
    return tiles / PIECES < LARGEST_PIECE ? 1 + tiles / PIECES : LARGEST_PIECE;
}

static int goes_on(fw_run *run);

static void take_tiles(fw_pool *pool, int self) {
    char *scratch = pool->scratch + self * pool->scratch_bytes;
    for (int turn = 0; turn < pool->threads; turn++) {
        share *from = &pool->shares[(self + turn) % pool->threads];
        int64_t begin;
        while ((begin = atomic_fetch_add(&from->next, pool->piece)) < from->end) {
            const int64_t end = begin + pool->piece;
            if (!goes_on(pool->task->run)) return;
            pool->tiles(pool->task, begin, end < from->end ? end : from->end, scratch);
        }
    }
}

static void await_loop(fw_pool *pool, unsigned seen) {
    const double deadline = now() + PATIENCE_SECONDS;
    do {
        for (int spin = 0; spin < SPINS; spin++, relax())
            if (pool->epoch != seen) return;
    } while (now() < deadline);
    pthread_mutex_lock(&pool->mutex);
    pool->sleepers++;
    while (pool->epoch == seen) pthread_cond_wait(&pool->wake, &pool->mutex);
    pool->sleepers--;
    pthread_mutex_unlock(&pool->mutex);
}

static void *work(void *own) {
    fw_pool *pool = ((share *)own)->pool;
    for (;;) {
        const unsigned seen = pool->epoch;
        if (pool->stopping) return NULL;
        pool->active++;
        if (pool->open) take_tiles(pool, (int)((share *)own - pool->shares));
        pool->active--;
        await_loop(pool, seen);
    }
}

static void announce(fw_pool *pool) {
    pool->epoch++;
    if (pool->sleepers) {
        pthread_mutex_lock(&pool->mutex);
        pthread_cond_broadcast(&pool->wake);
        pthread_mutex_unlock(&pool->mutex);
    }
}

/* A thread that cannot be started is no error: the others take its share. */
static void start_workers(fw_pool *pool) {
    sigset_t all, before;
    sigfillset(&all);
    /* POSIX leaves a fault undefined while its signal is blocked, and no handler could report it. */
    const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};
    for (size_t n = 0; n < sizeof faults / sizeof *faults; n++) sigdelset(&all, faults[n]);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    for (pool->started = 1; pool->started < pool->threads; pool->started++) {
        share *own = &pool->shares[pool->started];
        own->pool = pool;
        if (pthread_create(&own->thread, NULL, work, own)) break;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

/* A forked child has none of the threads, and may have their locks in any state. */
static void reset(fw_pool *pool) {
    pool->started = 0;
    pool->sleepers = 0;
    pool->active = 0;
    pool->open = 0;
    pool->stopping = 0;
    pthread_mutex_init(&pool->mutex, NULL);
    pthread_cond_init(&pool->wake, NULL);
    pool->process = getpid();
}

static size_t pool_bytes(int threads) { return sizeof(fw_pool) + (size_t)threads * sizeof(share); }

/* `memory` is aligned to a cache line, and has `pool_bytes`. */
static fw_pool *pool_in(void *memory, int threads) {
    fw_pool *pool = memset(memory, 0, sizeof *pool);
    pool->threads = threads;
    pool->shares = (share *)(pool + 1);
    reset(pool);
    return pool;
}

static void stop_workers(fw_pool *pool) {
    if (pool->process != getpid()) return;
    pool->stopping = 1;
    announce(pool);
    for (int n = 1; n < pool->started; n++) pthread_join(pool->shares[n].thread, NULL);
    pthread_mutex_destroy(&pool->mutex);
    pthread_cond_destroy(&pool->wake);
}

/* `busy` holds the process that set it, so a fork in the middle of a run leaves the pool free. */
static int lead(fw_pool *pool) {
    const int self = getpid();
    int holder = pool->busy;
    if (holder == self || !atomic_compare_exchange_strong(&pool->busy, &holder, self)) return 0;
    if (pool->process != self) reset(pool);
    if (!pool->started) start_workers(pool);
    return 1;
}

/* `scratch` has `scratch_bytes` for each thread. */
static void share_out(fw_pool *pool, fw_tiles *tiles, const fw_task *task, int64_t count,
                      char *scratch, int64_t scratch_bytes) {
    for (int n = 0; n < pool->threads; n++) {
        atomic_store_explicit(&pool->shares[n].next, count * n / pool->threads,
                              memory_order_relaxed);
        pool->shares[n].end = count * (n + 1) / pool->threads;
    }
    pool->tiles = tiles;
    pool->task = task;
    pool->piece = piece_of(count / pool->threads);
    pool->scratch = scratch;
    pool->scratch_bytes = scratch_bytes;
    pool->open = 1;
    announce(pool);
    take_tiles(pool, 0);
    pool->open = 0;
    for (int spin = 0; pool->active && spin < 16 * SPINS; spin++) relax();
    while (pool->active) {
        goes_on(task->run); /* Only this thread can see an interrupt, and tell the others. */
        sched_yield();
    }
}
