/* ${name}: a neural network for ${target}, written by fusewright ${version}. */
#ifndef ${NAME}_H
#define ${NAME}_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The size of ${name}.weights. Read or map that file, best at a multiple of 64 bytes. */
#define ${NAME}_WEIGHTS_BYTES ((size_t)${weight_bytes})

/* The size of the arena for a number of threads. It may have any alignment.
   ${memory_note} */
#define ${NAME}_ARENA_BYTES(threads) ((size_t)${arena_bytes} + (size_t)(threads) * ${thread_bytes})

${declarations}
/* One context serves one run at a time. Contexts may share their weights. */
typedef struct ${name}_context ${name}_context;

/* Makes a context in the arena. The caller owns the arena and the weights, and keeps both until
   ${name}_finish. Gives NULL if `threads` is below 1. A build without FW_THREADS uses one. */
${name}_context *${name}_init(void *arena, const void *weights, int threads);

${stream_declarations}/* Gives 0, or else a status for ${name}_message. Tensors are dense and row-major, and no output
   may overlap another tensor. */
${run};

const char *${name}_message(int status);

/* Stops the context's threads. The arena is then the caller's again. */
void ${name}_finish(${name}_context *context);

#ifdef __cplusplus
}
#endif

#endif
