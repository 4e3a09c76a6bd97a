/* ${name}: see ${name}.h. Compile this with the Makefile's MODEL_FLAGS. */
#ifndef FW_THREADS
#define FW_THREADS 0
#endif
#define FW_ARENA ${is_static}
#define FW_PROFILE 0
#define FW_WATCH 0
#define FW_PRIVATE
#include "fw_run.h"

#include "${name}.h"

${kernels}
enum { NEGATIVE_SIZE = -2, OTHER_STATE = -4 };

struct ${name}_context {
    fw_run run;
    const char *weights;
};

${name}_context *${name}_init(void *arena, const void *weights, int threads) {
    _Static_assert(sizeof(${name}_context) <= ${context_bytes}, "the context outgrew its place");
    if (!arena || threads < 1) return NULL;
    char *const end = (char *)arena + ${NAME}_ARENA_BYTES(threads);
    char *next = (char *)arena + -(uintptr_t)arena % CACHE_LINE;
    ${name}_context *context = memset(next, 0, sizeof *context);
    fw_run *run = &context->run;
    context->weights = weights;
    next += ${context_bytes};
#if FW_THREADS
    _Static_assert(sizeof(fw_pool) <= ${pool_bytes} && sizeof(share) <= CACHE_LINE, "the pool too");
    run->pool = pool_in(next, threads);
    next += pool_bytes(threads);
#endif
    run->arena = (block){next, end - next, 0};
#if FW_ARENA
    /* An arena takes nothing back, so what could grow gets its full size at once. */
    slot_at(run, ${slots});
    grow(run, &run->scratch, (int64_t)threads * ${scratch_bytes});
#endif
    return context;
}

${streams}${definitions}${run} {
${run_body}}

const char *${name}_message(int status) {
    switch (status) {
    case FW_OK: return "no error";
    case FW_NO_MEMORY: return "out of memory";
    case NEGATIVE_SIZE: return "a size is negative";
    case OTHER_STATE: return "the inputs do not fit the sizes of the stream's state";
${messages}    default: return "unknown status";
    }
}

void ${name}_finish(${name}_context *context) {
#if FW_THREADS
    stop_workers(context->run.pool);
#endif
    release_all(&context->run);
}
