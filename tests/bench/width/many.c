/* A plugin that gives a small machine the width of a large one: cores=, threads= and signals=. */
#include <countertop/source.h>

#include <stdlib.h>

enum {
    MOST = 100000
};

struct ct_self {
    ct_track_id tracks[MOST];
    size_t cores, count; /* the cores come first */
    uint64_t polls;
};

static void declare(struct ct_host *host, const char *key, struct ct_signal signal,
                    const char *instance)
{
    struct ct_self *self = host->self;
    const char *option = host->option(host, key);
    for (long i = 0; option && i < strtol(option, NULL, 10) && self->count < MOST; i++) {
        char name[32], parent[32];
        snprintf(name, sizeof name, "%s%ld", instance ? instance : "many.signal", 1000 + i);
        snprintf(parent, sizeof parent, "package%ld", i / 128);
        signal.name = instance ? signal.name : name;
        self->tracks[self->count++] =
            host->track(host, &signal, instance ? name : NULL, instance ? parent : NULL);
    }
}

static bool many_open(struct ct_host *host, struct ct_error *err)
{
    if (!(host->self = calloc(1, sizeof *host->self)))
        return ct_fail(err, "", "out of memory");
    declare(host, "cores",
            (struct ct_signal){ "cpu.busy", "%", .kind = CT_GAUGE, .type = CT_REAL,
                                .flags = CT_AVERAGED, .high = 100 },
            "cpu");
    host->self->cores = host->self->count;
    declare(host, "threads", (struct ct_signal){ .name = "workload.cpu", .unit = "ns" }, "worker:");
    declare(host, "signals", (struct ct_signal){ 0 }, NULL);
    return true;
}

static bool many_poll(struct ct_host *host, struct ct_error *err)
{
    (void)err;
    struct ct_self *self = host->self;
    for (size_t i = 0; i < self->count; i++) {
        uint64_t noise = (self->polls * 7919 + i) * 2654435761U >> 16;
        if (i < self->cores)
            ct_emit_real(host, self->tracks[i], (double)(noise % 11 * 10));
        else
            ct_emit_unsigned(host, self->tracks[i], (self->polls * 1000 + noise % 1000) * (i + 1));
    }
    self->polls++;
    return true;
}

static void many_close(struct ct_host *host)
{
    free(host->self);
}

static const struct ct_option options[] = {
    { "cores", "" }, { "threads", "" }, { "signals", "" }, { NULL, NULL }
};

const struct ct_source countertop_source = {
    .version = CT_SOURCE_VERSION,
    .size = sizeof(struct ct_source),
    .name = "many",
    .options = options,
    .open = many_open,
    .poll = many_poll,
    .close = many_close,
};
