/* The probe source: what a workload says of itself through libcountertop. */
#include "sources/sources.h"

#include "sources/probe/board.h"
#include "sources/probe/finder.h"
#include "sources/probe/timebase.h"

#include <inttypes.h>

/* Rings are drained more often as they fill. Without any there is only a search to make. */
#define FASTEST_DRAIN_NS CT_MS
#define SLOWEST_DRAIN_NS (20 * CT_MS)
#define IDLE_POLL_NS (100 * CT_MS)

struct ct_self {
    struct ct_finder finder;
    ct_channels channels;
    struct ct_board board;
    struct ct_timebase timebase;
    CT_VEC(struct ct_ring_cursor *) heap; /* the cursors that have an entry, earliest first */
    int64_t drain_every_ns, checked_writers_ns;
    uint64_t reported_lost;
};

/* ---- Merging the rings in time order ---- */

static bool advance(struct ct_self *self, struct ct_ring_cursor *cursor)
{
    if (!ct_cursor_next(cursor))
        return false;
    cursor->time_ns =
        ct_timebase_place(&self->timebase, cursor->channel->uses_cycles, cursor->entry.stamp);
    return true;
}

static void sift_down(struct ct_self *self, size_t at)
{
    struct ct_ring_cursor **heap = self->heap.at, *moving = heap[at];
    for (size_t child; (child = 2 * at + 1) < self->heap.count; at = child) {
        child += child + 1 < self->heap.count && heap[child + 1]->time_ns < heap[child]->time_ns;
        if (heap[child]->time_ns >= moving->time_ns)
            break;
        heap[at] = heap[child];
    }
    heap[at] = moving;
}

static void merge_rings(struct ct_self *self)
{
    ct_each(channel, &self->channels)
        ct_each(cursor, &(*channel)->cursors)
            if (cursor->head != cursor->tail && advance(self, cursor))
                ct_push(&self->heap, cursor);
    for (size_t at = self->heap.count / 2; at-- > 0;)
        sift_down(self, at);
    while (self->heap.count) {
        struct ct_ring_cursor *cursor = self->heap.at[0];
        const struct ct_ring_entry *entry = &cursor->entry;
        int64_t length_ns = 0;
        if (ct_stamp_type(entry->stamp) == CT_RECORD_END)
            length_ns = ct_timebase_since(&self->timebase, cursor->channel->uses_cycles,
                                          entry->payload, entry->stamp);
        ct_board_take_entry(&self->board, cursor, length_ns);
        if (!advance(self, cursor))
            self->heap.at[0] = self->heap.at[--self->heap.count];
        sift_down(self, 0);
    }
}

/* Returns the share of the fullest ring that was in use. */
static double drain(struct ct_self *self)
{
    double fullest = 0;
    ct_each(channel, &self->channels) {
        ct_board_read_totals(*channel);
        double full = ct_channel_look(*channel);
        fullest = CT_MAX(fullest, full);
    }
    ct_timebase_update(&self->timebase);
    merge_rings(self);
    int64_t now_ns = self->timebase.now.ns;
    ct_each(channel, &self->channels)
        ct_board_take_totals(&self->board, *channel, now_ns);
    ct_board_emit_totals(&self->board, now_ns);
    return fullest;
}

/* ---- Keeping up with the programs ---- */

static void report_trouble(struct ct_host *host)
{
    struct ct_self *self = host->self;
    const struct ct_board *board = &self->board;
    struct ct_error err;
    ct_each(channel, &self->channels) {
        if (!(*channel)->damaged)
            continue;
        (*channel)->damaged = false;
        ct_fail(&err, "look for a stray write, or a probe in a signal handler",
                "the program's probe buffer is damaged, and some of it was passed over");
        host->problem(host, "buffer", &err);
    }
    uint64_t lost = board->lost + board->lost_unnamed;
    if (lost == self->reported_lost)
        return;
    self->reported_lost = lost;
    if (board->lost_unnamed)
        ct_fail(&err, "use fewer names, or set COUNTERTOP_PROBE_RECORDS higher",
                "snapshots, or probes beyond %d names, were dropped", CT_REGION_NAMES - 1);
    else
        ct_fail(&err, "probe less often, or set COUNTERTOP_PROBE_RECORDS above 65536 for bursts",
                "the program wrote probes faster than they could be read, and some were dropped");
    host->problem(host, NULL, &err);
}

/* Moves to the end the channels that nobody can write to, and returns how many are before them. */
static size_t set_aside_ended(struct ct_host *host)
{
    struct ct_self *self = host->self;
    struct ct_channel **channels = self->channels.at;
    size_t live = self->channels.count;
    if (host->now_ns - self->checked_writers_ns < IDLE_POLL_NS)
        return live;
    self->checked_writers_ns = host->now_ns;
    for (size_t i = live; i-- > 0;) {
        struct ct_channel *channel = channels[i];
        if (!ct_channel_has_writers(channel)) {
            channels[i] = channels[--live];
            channels[live] = channel;
        }
    }
    return live;
}

static void pace(struct ct_host *host, double fullest, bool found_new)
{
    struct ct_self *self = host->self;
    int64_t every_ns = CT_MAX(host->interval_ns, IDLE_POLL_NS);
    if (found_new || self->finder.callers.count || fullest > 1.0 / 8)
        every_ns = FASTEST_DRAIN_NS;
    else if (self->channels.count && fullest > 1.0 / 32)
        every_ns = CT_MIN(self->drain_every_ns, SLOWEST_DRAIN_NS);
    else if (self->channels.count)
        every_ns = CT_MIN(2 * self->drain_every_ns, CT_MIN(host->interval_ns, SLOWEST_DRAIN_NS));
    if (every_ns != self->drain_every_ns)
        host->poll_every(host, self->drain_every_ns = every_ns);
}

static bool probe_poll(struct ct_host *host, struct ct_error *err)
{
    (void)err;
    struct ct_self *self = host->self;
    size_t known = self->channels.count;
    ct_finder_find(&self->finder, host, &self->channels);
    bool found_new = self->channels.count > known;
    /* Whatever an ended program wrote is in its rings by now, and is drained before they go. */
    size_t live = set_aside_ended(host);
    double fullest = self->channels.count ? drain(self) : 0;
    report_trouble(host);
    while (self->channels.count > live) {
        struct ct_channel *ended = self->channels.at[--self->channels.count];
        ct_board_release(&self->board, ended);
        ct_channel_close(ended);
    }
    ct_each(channel, &self->channels) {
        if (!ct_channel_attach(*channel, true))
            ct_board_note_gap(&self->board, *channel);
        struct ct_host_finding finding;
        for (; host->finding(host, (*channel)->findings_told, &finding);
             (*channel)->findings_told++)
            ct_channel_tell(*channel, &finding);
    }
    self->board.previous_ns = host->now_ns;
    pace(host, fullest, found_new);
    return true;
}

/* ---- The source ---- */

static struct ct_self *new_self(void)
{
    struct ct_self *self = ct_new(struct ct_self);
    self->finder.listener = -1;
    ct_timebase_init(&self->timebase);
    return self;
}

static bool probe_prepare(struct ct_host *host, struct ct_error *err)
{
    /* Without the socket, a search still finds a program that runs for a second or two. */
    host->self = new_self();
    if (!ct_finder_listen(&host->self->finder, host, err))
        host->problem(host, NULL, err);
    return true;
}

static void probe_close(struct ct_host *host)
{
    struct ct_self *self = host->self;
    ct_each(channel, &self->channels) {
        ct_channel_attach(*channel, false);
        ct_channel_close(*channel);
    }
    ct_finder_close(&self->finder);
    ct_board_fini(&self->board);
    ct_vec_free(&self->channels);
    ct_vec_free(&self->heap);
    free(self);
    host->self = NULL;
}

static bool probe_open(struct ct_host *host, struct ct_error *err)
{
    if (!host->pid)
        return ct_fail(err, "name one with -p PID or -- CMD", "probes need a workload");
    struct ct_self *self = host->self = host->self ? host->self : new_self();
    self->board.host = host;
    self->board.opened_ns = self->board.previous_ns = self->checked_writers_ns = host->now_ns;
    if (self->finder.listener >= 0) {
        self->finder.next_search_ns = host->now_ns + CT_SECOND;
        host->poll_on(host, self->finder.listener);
    }
    return true;
}

static void probe_control(struct ct_host *host, enum ct_control control)
{
    ct_each(channel, &host->self->channels)
        ct_channel_attach(*channel, control == CT_START);
}

const struct ct_source ct_probe_source = {
    .version = CT_SOURCE_VERSION,
    .size = sizeof(struct ct_source),
    .name = "probe",
    .help = "Values, states, counters, spans and marks from a program that uses libcountertop",
    .prefixes = "probe.",
    .flags = CT_SOURCE_BUFFERED | CT_SOURCE_FROM_START,
    .prepare = probe_prepare,
    .open = probe_open,
    .poll = probe_poll,
    .close = probe_close,
    .control = probe_control,
};
