/* A state that grows in place has only `now`. Any other is written to `next`, and then they swap. */
typedef struct {
    block now, next;
    int64_t shape[${rank}];
} state;

struct ${name}_stream {
    int has_run;
    state states[${count}];
};

${name}_stream *${name}_stream_new(void) { return calloc(1, sizeof(${name}_stream)); }

void ${name}_stream_reset(${name}_stream *stream) { stream->has_run = 0; }

void ${name}_stream_free(${name}_stream *stream) {
    for (int n = 0; stream && n < ${count}; n++) {
        free(stream->states[n].now.memory);
        free(stream->states[n].next.memory);
    }
    free(stream);
}

/* Gives 0 if there is no room. It keeps what the block holds, and adds zeros. */
static int make_room(block *own, int64_t bytes) {
    if (own->memory && bytes <= own->bytes) return 1;
    char *const larger = realloc(own->memory, (size_t)bytes + 1);
    if (!larger) return 0;
    memset(larger + own->bytes, 0, (size_t)(bytes - own->bytes));
    *own = (block){larger, bytes, 0};
    return 1;
}

/* Readies a state whose input has this shape and these bytes. It gives a status. */
static int take(state *own, int has_run, const int64_t *shape, int rank, int64_t bytes) {
    if (has_run && memcmp(shape, own->shape, (size_t)rank * sizeof *shape)) return OTHER_STATE;
    if (!make_room(&own->now, bytes)) return FW_NO_MEMORY;
    if (!has_run) memset(own->now.memory, 0, (size_t)bytes);
    return FW_OK;
}

static void keep(state *own, int swaps, const int64_t *shape, int rank) {
    const block old = own->now;
    if (swaps) own->now = own->next, own->next = old;
    memcpy(own->shape, shape, (size_t)rank * sizeof *shape);
}

