/* Usage: library-calls CALL WIDTH. Makes one of libcountertop's calls many times: over so many
 * names or threads if it is being recorded, and over so many events if not. */
#include <countertop/probe.h>

#include "base/base.h"

#include <pthread.h>

enum {
    PER_NAME = 50,
    PER_SET = 2000,
    MOST_THREADS = 4096,
};

static struct ct_counters counters;
static struct ct_capture capture;
static pthread_barrier_t all_have_rings;

/* False if there is no such call. */
static bool probe_once(const char *call, struct ct_probe *probe, int i)
{
    struct ct_probe_finding finding;
    if (ct_streq(call, "value"))
        ct_probe_put_value(probe, i);
    else if (ct_streq(call, "integer"))
        ct_probe_put_integer(probe, i);
    else if (ct_streq(call, "state"))
        ct_probe_put_state(probe, i % 2, i % 2 ? "busy" : "idle");
    else if (ct_streq(call, "count"))
        ct_probe_put_count(probe, 1);
    else if (ct_streq(call, "mark"))
        ct_probe_put_mark(probe, "a frame was dropped");
    else if (ct_streq(call, "begin+end"))
        ct_probe_end(ct_probe_put_begin(probe));
    else if (ct_streq(call, "begin+end_with"))
        ct_probe_end_with(ct_probe_put_begin(probe), 4096, 1);
    else if (ct_streq(call, "get_finding"))
        ct_probe_get_finding((size_t)i, &finding);
    else if (!ct_streq(call, "snapshot"))
        return false;
    else if (i == 0)
        ct_probe_snapshot(probe->name);
    return true;
}

static bool over_names(const char *call, int width)
{
    bool is_known = true;
    for (int n = 0; n < width; n++) {
        char name[32];
        snprintf(name, sizeof name, "pipeline.stage%d", n);
        struct ct_probe probe = { .name = name };
        for (int i = 0; i < PER_NAME; i++)
            is_known &= probe_once(call, &probe, i);
    }
    return is_known;
}

static void *work(void *unused)
{
    for (int i = 0; i < PER_NAME; i++) {
        ct_probe_scope("work");
    }
    pthread_barrier_wait(&all_have_rings);
    return unused;
}

static bool over_threads(int width)
{
    static pthread_t threads[MOST_THREADS];
    if (width > MOST_THREADS || pthread_barrier_init(&all_have_rings, NULL, (unsigned)width))
        return false;
    for (int i = 0; i < width; i++)
        if (pthread_create(&threads[i], NULL, work, NULL))
            return false;
    for (int i = 0; i < width; i++)
        pthread_join(threads[i], NULL);
    return true;
}

static bool count_once(const char *call, const char *events)
{
    struct ct_counters other;
    bool is_good = true;
    if (ct_streq(call, "open+close")) {
        is_good = ct_counters_open(&other, events, CT_THIS_THREAD);
        ct_counters_close(&other);
    } else if (ct_streq(call, "start+stop")) {
        ct_counters_start(&counters);
        ct_counters_stop(&counters);
    } else if (ct_streq(call, "reset")) {
        ct_counters_reset(&counters);
    } else if (ct_streq(call, "capture+delta+value")) {
        struct ct_capture now = ct_counters_capture(&counters);
        struct ct_capture delta = ct_capture_delta(&capture, &now);
        for (uint32_t i = 0; i < delta.count; i++)
            is_good &= ct_count_value(&delta.counts[i], &(uint64_t){ 0 });
    } else if (ct_streq(call, "print")) {
        ct_capture_print(stdout, &capture);
    } else {
        return false;
    }
    return is_good;
}

static bool over_events(const char *call, int width)
{
    char events[CT_COUNTERS_MAX * sizeof "page-faults"] = "", *end = events;
    for (int i = 0; i < CT_MIN(width, CT_COUNTERS_MAX); i++)
        end = stpcpy(end, i ? ",page-faults" : "page-faults");
    bool is_good = ct_counters_open(&counters, events, CT_THIS_THREAD);
    ct_counters_start(&counters);
    capture = ct_counters_capture(&counters);
    for (int i = 0; i < PER_SET && is_good; i++)
        is_good = count_once(call, events);
    ct_counters_close(&counters);
    return is_good;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    int width = (int)strtol(argv[2], NULL, 10);
    if (!ct_probe_attached())
        return !over_events(argv[1], width);
    return ct_streq(argv[1], "scope") ? !over_threads(width) : !over_names(argv[1], width);
}
