/* An example of running ${name}. Tensors' files are raw, as NumPy's `tofile` writes them. */
#include "${name}.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { INPUTS = ${inputs}, OUTPUTS = ${outputs}, MOST_THREADS = 64, SHOWN = 8 };

static const char USAGE[] =
    ${usage};

static void fail(const char *subject, const char *cause) {
    fprintf(stderr, "main: %s: %s\n", subject, cause);
    exit(1);
}

static void read_file(const char *path, void *memory, size_t bytes) {
    FILE *file = fopen(path, "rb");
    if (!file) fail(path, "cannot open it");
    if (fread(memory, 1, bytes, file) != bytes || fgetc(file) != EOF) {
        fprintf(stderr, "main: %s: expected %zu bytes\n", path, bytes);
        exit(1);
    }
    fclose(file);
}

static void write_file(const char *path, const void *memory, size_t bytes) {
    FILE *file = fopen(path, "wb");
    if (!file || fwrite(memory, 1, bytes, file) != bytes || fclose(file))
        fail(path, "cannot write it");
}

static long number(const char *text) {
    char *end;
    const long value = strtol(text, &end, 10);
    if (end == text || *end || value < 0) fail(text, "expected a number");
    return value;
}

#define SHOW(label, values, count)                             \
    do {                                                       \
        const int64_t shown = count < SHOWN ? count : SHOWN;   \
        printf("%s:", label);                                  \
        for (int64_t n = 0; n < shown; n++)                    \
            printf(" %g", (double)values[n]);                  \
        puts(shown < count ? " ..." : "");                     \
    } while (0)

int main(int argc, char **argv) {
    static _Alignas(64) char weights[${NAME}_WEIGHTS_BYTES + 1];
    static char arena[${NAME}_ARENA_BYTES(MOST_THREADS)];
    const char *weights_path = "${name}.weights";
    long threads = 1;
${sizes}
    int at = 1;
    for (; at + 1 < argc && argv[at][0] == '-'; at += 2) {
        if (!strcmp(argv[at], "-w")) weights_path = argv[at + 1];
        else if (!strcmp(argv[at], "-t")) threads = number(argv[at + 1]);
${size_flags}        else fail("usage", USAGE);
    }
    const int files = argc - at;
    if (files && (argv[at][0] == '-' || (files != INPUTS && files != INPUTS + OUTPUTS)))
        fail("usage", USAGE);
    if (threads < 1 || threads > MOST_THREADS) fail("-t", "expected 1 to 64 threads");

${buffers}
    read_file(weights_path, weights, ${NAME}_WEIGHTS_BYTES);
${reads}
    ${name}_context *context = ${name}_init(arena, weights, (int)threads);
${stream}    const int status = ${name}_run(${arguments});
    if (status) fail("the run failed", ${name}_message(status));

${results}    ${name}_finish(context);
${frees}    return 0;
}
