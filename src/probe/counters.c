/* A program's own counters, through perf_event_open. Each is opened alone, so that the kernel can
 * take any number of them in turn. */
#include <countertop/probe.h>

#include "base/clock.h"
#include "probe/refusal.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

static bool note_problem(struct ct_counters *counters, const char *name, const struct ct_error *err)
{
    if (!*counters->problem || err->bad_input)
        snprintf(counters->problem, sizeof counters->problem, "%.48s: %.340s; %s", name, err->cause,
                 err->remedy);
    return false;
}

static bool encode(const char *name, struct perf_event_attr *attr)
{
    char bare[sizeof((struct ct_count *)0)->name];
    const char *modifiers = ct_modifiers_find(name);
    snprintf(bare, sizeof bare, "%.*s", (int)(modifiers - name), name);
    return ct_generic_encode(bare, attr) &&
           (!*modifiers || ct_modifiers_apply(modifiers + 1, attr));
}

static int open_event(struct perf_event_attr *attr, struct ct_error *err)
{
    bool kernel_only = ct_attr_is_kernel_only(attr);
    if (kernel_only && attr->exclude_kernel) {
        ct_fail(err, "leave out the `u`", "it happens only in kernel mode");
        return -1;
    }
    int fd = ct_perf_event_open(attr, 0, -1, -1, 0);
    if (fd < 0 && errno == EACCES && !kernel_only && !attr->exclude_user) {
        attr->exclude_kernel = attr->exclude_hv = 1;
        fd = ct_perf_event_open(attr, 0, -1, -1, 0);
    }
    if (fd < 0) {
        struct ct_refusal refusal = { .errnum = errno,
                                      .hardware = ct_attr_is_hardware(attr),
                                      .kernel_too = !attr->exclude_kernel };
        ct_refusal_investigate(&refusal);
        ct_refusal_explain(&refusal, err);
    }
    return fd;
}

/* False only for bad input. An event that cannot count keeps its place, as unavailable. */
static bool add_event(struct ct_counters *counters, const char *name, size_t length,
                      enum ct_counters_scope scope)
{
    struct ct_error err;
    struct ct_count count = { .bits = 64 };
    struct perf_event_attr attr = {
        .disabled = 1,
        .inherit = scope == CT_WITH_NEW_THREADS,
        .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
    };
    memcpy(count.name, name, CT_MIN(length, sizeof count.name - 1));
    if (counters->zero.count == CT_COUNTERS_MAX) {
        ct_reject(&err, "open a second set", "a set holds %d events", CT_COUNTERS_MAX);
        return note_problem(counters, count.name, &err);
    }
    if (!encode(count.name, &attr)) {
        ct_reject(&err, "use a generic name such as cycles or LLC-load-misses, or rNNN",
                  "there is no such event");
        return note_problem(counters, count.name, &err);
    }
    int fd = open_event(&attr, &err);
    if (fd < 0)
        note_problem(counters, count.name, &err);
    count.available = fd >= 0;
    count.user_only = attr.exclude_kernel && !attr.exclude_user && !ct_attr_is_clock(&attr);
    counters->fds[counters->zero.count] = fd;
    counters->zero.counts[counters->zero.count++] = count;
    return true;
}

bool ct_counters_open(struct ct_counters *counters, const char *events,
                      enum ct_counters_scope scope)
{
    static const char separators[] = ", \t\r\n";
    memset(counters, 0, sizeof *counters);
    for (const char *at = ct_or(events, ""); *(at += strspn(at, separators));) {
        size_t length = strcspn(at, separators);
        if (!add_event(counters, at, length, scope)) {
            ct_counters_close(counters);
            return false;
        }
        at += length;
    }
    for (size_t i = 0; i < counters->zero.count; i++)
        if (counters->fds[i] >= 0)
            return true;
    if (!counters->zero.count)
        snprintf(counters->problem, sizeof counters->problem, "the list of events is empty");
    return false;
}

bool ct_counters_open_cache(struct ct_counters *counters, enum ct_counters_scope scope)
{
    return ct_counters_open(counters,
                            "L1-icache-loads,L1-icache-load-misses,L1-dcache-loads,"
                            "L1-dcache-load-misses,LLC-loads,LLC-load-misses",
                            scope);
}

void ct_counters_close(struct ct_counters *counters)
{
    for (size_t i = 0; i < counters->zero.count; i++)
        if (counters->fds[i] >= 0)
            close(counters->fds[i]);
    memset(&counters->zero, 0, sizeof counters->zero);
}

static void tell_all(const struct ct_counters *counters, unsigned long request)
{
    for (size_t i = 0; i < counters->zero.count; i++)
        if (counters->fds[i] >= 0)
            ioctl(counters->fds[i], request, 0);
}

void ct_counters_start(struct ct_counters *counters)
{
    tell_all(counters, PERF_EVENT_IOC_ENABLE);
}

void ct_counters_stop(struct ct_counters *counters)
{
    tell_all(counters, PERF_EVENT_IOC_DISABLE);
}

static struct ct_capture read_all(const struct ct_counters *counters)
{
    struct ct_capture now = counters->zero;
    for (size_t i = 0; i < now.count; i++) {
        struct {
            uint64_t value, enabled_ns, running_ns;
        } reading = { 0 };
        struct ct_count *count = &now.counts[i];
        count->available = counters->fds[i] >= 0 &&
                           read(counters->fds[i], &reading, sizeof reading) == sizeof reading;
        count->value = reading.value;
        count->enabled_ns = reading.enabled_ns;
        count->running_ns = reading.running_ns;
    }
    return now;
}

/* The kernel's own reset would leave the two times, and the counts of threads that have ended. */
void ct_counters_reset(struct ct_counters *counters)
{
    counters->zero = read_all(counters);
    counters->zero.resets++;
}

struct ct_capture ct_counters_capture(const struct ct_counters *counters)
{
    struct ct_capture now = read_all(counters);
    now.time_ns = (uint64_t)ct_now_ns();
    return ct_capture_delta(&counters->zero, &now);
}
