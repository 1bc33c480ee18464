/* The source `neuralspot`, which reads a firmware's console and nothing else. */
#include "sources/mcu/console.h"
#include "sources/mcu/inflow.h"
#include "sources/sources.h"

struct ct_self {
    struct ct_inflow inflow;
    struct ct_console console;
};

static void take_chunk(struct ct_inflow *inflow, const struct ct_chunk *chunk)
{
    double ns_per_byte = (double)(chunk->to_ns - chunk->from_ns) / (double)chunk->count;
    for (size_t done = 0, end; done < chunk->count; done = end) {
        const uint8_t *newline = memchr(chunk->bytes + done, '\n', chunk->count - done);
        end = newline ? (size_t)(newline + 1 - chunk->bytes) : chunk->count;
        ct_console_put(&inflow->host->self->console, chunk->bytes + done, end - done,
                       chunk->from_ns + (int64_t)(ns_per_byte * (double)end));
    }
}

static void rest(struct ct_inflow *inflow, enum ct_pause pause)
{
    struct ct_console *console = &inflow->host->self->console;
    ct_console_flush(console);
    struct ct_error err;
    if (pause != CT_PAUSE_FINAL || inflow->shape != CT_INFLOW_CAPTURE)
        return;
    if (console->neuralspot.snapshots)
        ct_fail(&err, "compare totals, not rates",
                "a saved log has no times, so its lines are "
                "spaced as they would be at %d baud",
                (int)inflow->baud);
    else
        ct_fail(&err, "it reads what ns_print_perf_profile and ns_print_cache_stats print",
                "%s holds none of neuralSPOT's figures", inflow->from);
    inflow->host->problem(inflow->host, "from", &err);
}

static bool open_source(struct ct_host *host, struct ct_error *err)
{
    struct ct_self *self = host->self = ct_new(struct ct_self);
    self->inflow = (struct ct_inflow){ take_chunk, rest, .baud = 115200 };
    if (ct_console_init(&self->console, host, "console", err) &&
        ct_inflow_open(&self->inflow, host, err))
        return true;
    free(self);
    return false;
}

static bool poll_source(struct ct_host *host, struct ct_error *err)
{
    return ct_inflow_poll(&host->self->inflow, err);
}

static void close_source(struct ct_host *host)
{
    ct_inflow_close(&host->self->inflow);
    free(host->self);
}

const struct ct_source ct_neuralspot_source = {
    .version = CT_SOURCE_VERSION,
    .size = sizeof(struct ct_source),
    .name = "neuralspot",
    .help = "Snapshots from the counters that neuralSPOT firmware prints",
    .prefixes = "ns.,log.",
    .flags = CT_SOURCE_BUFFERED | CT_SOURCE_FROM_START | CT_SOURCE_RUNS_AHEAD,
    .options =
        (const struct ct_option[]){ CT_INFLOW_OPTIONS, CT_NEURALSPOT_OPTION, { NULL, NULL } },
    .open = open_source,
    .poll = poll_source,
    .close = close_source,
};
