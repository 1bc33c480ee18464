/* GPUs and NPUs, from what DRM tells each client in fdinfo. The device itself is never opened. */
#include "base/clock.h"
#include "base/file.h"
#include "base/map.h"
#include "base/units.h"
#include "sources/accelerator/fdinfo.h"
#include "sources/accelerator/hardware.h"
#include "sources/process/procfs.h"
#include "sources/scan.h"
#include "sources/sources.h"

#include <errno.h>
#include <unistd.h>

/* Finding clients means reading every descriptor's link, which may take one part in so many of a
 * CPU. */
#define REST_PER_SEARCH 500
#define FASTEST_POLL_NS (250 * CT_MS)

#define SHARE(signal, what) \
    { signal, "%", what, .kind = CT_GAUGE, .type = CT_REAL, .flags = CT_AVERAGED, .high = 100 }
#define BYTES(signal, what) { signal, "B", what, .kind = CT_GAUGE, .flags = CT_SAMPLED }
static const struct ct_signal engine_signal = SHARE("drm.unit.busy", "How busy an engine is");
static const struct ct_signal region_signal = BYTES("drm.bank.used", "Memory that clients hold");
static const struct ct_signal use_signal =
    SHARE("drm.client.busy", "How busy a process keeps an engine");
static const struct ct_signal held_signal =
    BYTES("drm.client.used", "A device's memory that a process holds");

struct client {
    uint32_t pid, fd;
    char node[32]; /* "/dev/dri/renderD128" */
    uint64_t key;
    char name[CT_TASK_NAME];
    struct ct_fdinfo last; /* with the highest counts so far, since they may step back */
    int64_t read_ns;
};

/* What the clients add up to on one track. */
struct sum {
    ct_track_id track;
    double value;
    bool is_share, is_of_process, is_touched, is_gone;
};

struct ct_self {
    struct ct_procfs procfs;
    CT_VEC(struct client) clients;
    CT_VEC(struct sum) sums; /* by track */
    ct_strings devices;
    int64_t search_ns;
    bool was_denied;
};

static uint64_t key_of(const struct ct_fdinfo *info)
{
    return ct_hash(info->client, info->address);
}

static bool read_info(struct ct_self *self, uint32_t pid, uint32_t fd, struct ct_fdinfo *info)
{
    const char *text = ct_procfs_read(&self->procfs, NULL, "%u/fdinfo/%u", pid, fd);
    return text && ct_fdinfo_parse(info, text);
}

/* Some drivers, such as xe, wake the device to answer. */
static bool is_asleep(const struct ct_host *host, const struct client *client)
{
    char *folder =
        ct_format("%s/sys/class/%s/%s/device", host->root,
                  strstr(client->node, "accel") ? "accel" : "drm", basename(client->node));
    bool is_so = ct_device_is_asleep(folder);
    free(folder);
    return is_so;
}

/* False once it has been closed. A sleeping device's counts stand still. */
static bool read_again(struct ct_host *host, const struct client *client, struct ct_fdinfo *info)
{
    *info = client->last;
    if (is_asleep(host, client))
        return faccessat(host->self->procfs.fd,
                         ct_show("%u/fdinfo/%u", client->pid, client->fd).text, F_OK, 0) == 0;
    return read_info(host->self, client->pid, client->fd, info) && key_of(info) == client->key;
}

/* ---- Finding clients ---- */

/* A client is counted once, however many descriptors and processes have it. */
static void consider(struct ct_host *host, uint32_t pid, uint32_t fd)
{
    struct ct_self *self = host->self;
    struct client client = { pid, .fd = fd };
    char *target = client.node;
    if (readlinkat(self->procfs.fd, ct_show("%u/fd/%u", pid, fd).text, target,
                   sizeof client.node - 1) < 0 ||
        !(ct_starts_with(target, "/dev/dri/") || ct_starts_with(target, "/dev/accel/")) ||
        is_asleep(host, &client) || !read_info(self, pid, fd, &client.last))
        return;
    client.key = key_of(&client.last);
    ct_each(known, &self->clients)
        if (known->key == client.key)
            return;
    const char *name = ct_or(ct_procfs_read(&self->procfs, NULL, "%u/comm", pid), "?");
    snprintf(client.name, sizeof client.name, "%.*s", (int)strcspn(name, "\n"), name);
    ct_push(&self->clients, client);
}

static void search(struct ct_host *host)
{
    struct ct_self *self = host->self;
    ct_ids pids = { 0 }, fds = { 0 };
    int64_t began_ns = ct_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    ct_procfs_list(&self->procfs, ".", &pids);
    ct_each(pid, &pids) {
        if (!ct_procfs_list(&self->procfs, ct_show("%u/fd", *pid).text, &fds)) {
            self->was_denied |= errno == EACCES;
            continue;
        }
        ct_each(fd, &fds)
            consider(host, *pid, *fd);
    }
    ct_vec_free(&pids);
    ct_vec_free(&fds);
    int64_t rest_ns = (ct_clock_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns) * REST_PER_SEARCH;
    self->search_ns = host->now_ns + CT_CLAMP(rest_ns, FASTEST_POLL_NS, 10 * CT_SECOND);
}

/* ---- Reading them ---- */

static void add(struct ct_host *host, const struct ct_signal *signal, const struct client *client,
                const char *part, double value)
{
    struct ct_self *self = host->self;
    bool is_of_process = signal == &use_signal || signal == &held_signal;
    const struct ct_fdinfo *info = &client->last;
    char *device = ct_format("%s%s%s", info->driver, *info->address ? " " : "", info->address);
    if (ct_strings_find(&self->devices, device) < 0)
        ct_strings_add(&self->devices, device);
    char *instance = ct_format("gpu%zd.%s%s%s%s", ct_strings_find(&self->devices, device), part,
                               is_of_process ? " " : "", is_of_process ? client->name : "",
                               is_of_process ? ct_show(":%u", client->pid).text : "");
    struct ct_signal declared = *signal;
    declared.caveat = self->was_denied && !is_of_process ? "your own processes only" : NULL;
    ct_track_id track = host->track(host, &declared, instance, device);
    ct_extend(&self->sums, (size_t)track + 1);
    struct sum *sum = &self->sums.at[track];
    *sum = (struct sum){ track, sum->value + value, signal->type == CT_REAL, is_of_process,
                         .is_touched = true };
    free(instance);
    free(device);
}

static double busy_percent(const struct ct_drm_engine *before, struct ct_drm_engine *now,
                           int64_t elapsed_ns)
{
    now->ns = CT_MAX(now->ns, before->ns);
    now->cycles = CT_MAX(now->cycles, before->cycles);
    double busy = (double)(now->has_ns ? now->ns - before->ns : now->cycles - before->cycles);
    double whole = now->has_ns         ? (double)elapsed_ns
                   : now->total_cycles ? (double)ct_rise(before->total_cycles, now->total_cycles)
                                       : (double)now->top_hz * ct_seconds(elapsed_ns);
    return whole > 0 ? 100 * busy / whole / (double)CT_MAX(now->capacity, 1) : 0;
}

static void account(struct ct_host *host, struct client *client, struct ct_fdinfo *info)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < info->engine_count; i++) {
        /* An engine that has been idle until now may have been left out. */
        struct ct_drm_engine *engine = &info->engines[i], before = { 0 };
        for (size_t j = 0; j < client->last.engine_count; j++)
            if (ct_streq(client->last.engines[j].name, engine->name))
                before = client->last.engines[j];
        if (!client->read_ns || !(engine->has_ns || engine->total_cycles || engine->top_hz))
            continue;
        double percent = busy_percent(&before, engine, host->now_ns - client->read_ns);
        add(host, &engine_signal, client, engine->name, percent);
        if (engine->ns || engine->cycles)
            add(host, &use_signal, client, engine->name, percent);
    }
    for (size_t i = 0; i < info->region_count; i++) {
        bytes += info->regions[i].bytes;
        if (info->regions[i].bytes)
            add(host, &region_signal, client, info->regions[i].name,
                (double)info->regions[i].bytes);
    }
    if (bytes)
        add(host, &held_signal, client, "memory", (double)bytes);
    client->last = *info;
    client->read_ns = host->now_ns;
}

/* An NPU counts the time that each client waits, so its sum can pass 100%. */
static void emit_sums(struct ct_host *host)
{
    ct_each(sum, &host->self->sums) {
        if (sum->is_of_process && !sum->is_touched && !sum->is_gone)
            ct_emit_gone(host, sum->track);
        sum->is_gone = sum->is_of_process && !sum->is_touched;
        if (!sum->is_gone && sum->is_share)
            ct_emit_real(host, sum->track, CT_MIN(sum->value, 100));
        else if (!sum->is_gone)
            ct_emit_unsigned(host, sum->track, (uint64_t)CT_MIN(sum->value, 0x1p63));
        sum->value = 0;
        sum->is_touched = false;
    }
}

static bool drm_poll(struct ct_host *host, struct ct_error *err)
{
    struct ct_self *self = host->self;
    size_t before = self->clients.count, kept = 0;
    if (host->now_ns >= self->search_ns)
        search(host);
    if (!self->clients.count && !self->sums.count)
        ct_fail(err, self->was_denied ? "run as root to see other users' processes" : "",
                "no process has a GPU or NPU open whose driver gives its use in fdinfo");
    if (host->is_named && !self->sums.count && (!self->clients.count || !before))
        host->problem(host, NULL, self->clients.count ? NULL : err);
    ct_each(client, &self->clients) {
        struct ct_fdinfo info;
        if (!read_again(host, client, &info))
            continue;
        account(host, client, &info);
        self->clients.at[kept++] = *client;
    }
    self->clients.count = kept;
    emit_sums(host);
    return true;
}

static bool drm_open(struct ct_host *host, struct ct_error *err)
{
    struct ct_procfs procfs;
    if (!ct_procfs_open(&procfs, host->root, err))
        return false;
    host->self = ct_new(struct ct_self);
    host->self->procfs = procfs;
    host->poll_every(host, CT_MAX(host->interval_ns, FASTEST_POLL_NS));
    return true;
}

static void drm_close(struct ct_host *host)
{
    ct_procfs_close(&host->self->procfs);
    ct_vec_free(&host->self->clients);
    ct_vec_free(&host->self->sums);
    ct_strings_free(&host->self->devices);
    free(host->self);
}

const struct ct_source ct_drm_source = {
    .version = CT_SOURCE_VERSION,
    .size = sizeof(struct ct_source),
    .name = "drm",
    .help = "GPUs and NPUs, by engine and by process",
    .prefixes = "drm.",
    .open = drm_open,
    .poll = drm_poll,
    .close = drm_close,
};
