/* A plugin that makes one of the host's calls count= times, each with other arguments, and ends the
 * run. With call=add it has the host add so many items instead. With call=wait it then waits for
 * the user, and makes a file for each remove() and control(). */
#include "base/base.h"

#include <fcntl.h>
#include <unistd.h>

enum {
    NAME_SIZE = 32
};

static const struct ct_signal gauge = { "calls.level", .kind = CT_GAUGE },
                              state = { "calls.mode", .kind = CT_STATE },
                              profile = { "profile.calls", .kind = CT_EVENT, .flags = CT_PROFILE };
static char *items;
static bool is_done;

static long count_of(struct ct_host *host)
{
    return strtol(ct_or(host->option(host, "count"), "0"), NULL, 10);
}

static bool is_chosen(struct ct_host *host, const char *call)
{
    return ct_streq(ct_or(host->option(host, "call"), ""), call);
}

static ct_track_id track_of(struct ct_host *host, const struct ct_signal *signal)
{
    return host->track(host, signal, NULL, NULL);
}

static void sample_at(struct ct_host *host, uint32_t place)
{
    ct_emit(host, track_of(host, &profile), (struct ct_sample){ .place = place });
}

static uint32_t frame_of(struct ct_host *host, const char *function)
{
    return host->frame(host, &(struct ct_location){ function, .module = "calls" });
}

/* False if there is no such call. */
static bool call_once(struct ct_host *host, long i, const char *name)
{
    if (is_chosen(host, "track")) {
        ct_emit_unsigned(host, host->track(host, &gauge, name, NULL), 1);
    } else if (is_chosen(host, "rename")) {
        host->rename(host, host->track(host, &gauge, name, NULL), name + 1);
    } else if (is_chosen(host, "label")) {
        host->label(host, track_of(host, &state), i, name);
    } else if (is_chosen(host, "derive")) {
        if (i == 0)
            ct_emit_unsigned(host, track_of(host, &gauge), 1);
        host->derive(host, name, "2 * calls.level", NULL);
    } else if (is_chosen(host, "emit")) {
        ct_emit_unsigned(host, track_of(host, &gauge), (uint64_t)i);
    } else if (is_chosen(host, "place")) {
        sample_at(host, host->place(host, (uint64_t)i));
    } else if (is_chosen(host, "frame")) {
        sample_at(host, frame_of(host, name));
    } else if (is_chosen(host, "stack")) {
        sample_at(host, host->stack(host, frame_of(host, name), frame_of(host, "leaf")));
    } else if (is_chosen(host, "problem")) {
        host->problem(host, name, &(struct ct_error){ .cause = "it does not answer" });
    } else if (is_chosen(host, "snapshot")) {
        host->snapshot(host, name, host->now_ns);
    } else if (is_chosen(host, "import")) {
        host->import(host, ct_or(host->option(host, "file"), ""));
    } else if (is_chosen(host, "urgent")) {
        host->urgent(host);
        host->is_on_disk(host);
    } else if (is_chosen(host, "others")) {
        host->stage(host);
        host->has_room(host);
        host->finding(host, (size_t)i, &(struct ct_host_finding){ 0 });
        host->poll_every(host, host->interval_ns);
        host->poll_on(host, -1);
    } else {
        return is_chosen(host, "add") || is_chosen(host, "wait") || is_chosen(host, "set_env") ||
               is_chosen(host, "pass_fd");
    }
    return true;
}

static bool calls_prepare(struct ct_host *host, struct ct_error *err)
{
    (void)err;
    for (long i = 0; is_chosen(host, "set_env") && i < count_of(host); i++) {
        char name[NAME_SIZE];
        snprintf(name, sizeof name, "CALLS_%ld", i);
        host->set_env(host, name, "1");
    }
    for (long i = 0; is_chosen(host, "pass_fd") && i < count_of(host); i++)
        host->pass_fd(host, open("/dev/null", O_RDONLY | O_CLOEXEC));
    return true;
}

static bool calls_list(struct ct_host *host, struct ct_lister *lister, struct ct_error *err)
{
    (void)err;
    for (long i = 0, count = count_of(host); i < count; i++) {
        char name[NAME_SIZE];
        snprintf(name, sizeof name, "item%ld", i);
        if (!lister->offer(lister, &(struct ct_offer){ name, .help = "one of many" }))
            break;
    }
    return true;
}

static const char *calls_defaults(struct ct_host *host)
{
    size_t size;
    FILE *text = open_memstream(&items, &size);
    if (!text)
        return NULL;
    for (long i = 0; i < (is_chosen(host, "add") || is_chosen(host, "wait") ? count_of(host) : 1);
         i++)
        fprintf(text, "item%ld,", i);
    fclose(text);
    return items;
}

static bool calls_add(struct ct_host *host, const char *item, struct ct_error *err)
{
    (void)err;
    struct ct_signal signal = { item, .item = item, .kind = CT_GAUGE };
    ct_emit_unsigned(host, track_of(host, &signal), 1);
    return true;
}

static void calls_remove(struct ct_host *host, const char *item)
{
    ct_emit_gone(host, track_of(host, &(struct ct_signal){ item, .item = item, .kind = CT_GAUGE }));
    close(creat("removed", 0600));
}

static void calls_control(struct ct_host *host, enum ct_control control)
{
    (void)host;
    close(creat(control == CT_STOP ? "stopped" : "started", 0600));
}

static bool calls_poll(struct ct_host *host, struct ct_error *err)
{
    for (long i = 0, count = is_done ? 0 : count_of(host); i < count; i++) {
        char name[NAME_SIZE];
        snprintf(name, sizeof name, "calls.name%ld", i);
        if (!call_once(host, i, name))
            return ct_reject(err, "", "there is no such call");
    }
    is_done = true;
    if (!is_chosen(host, "wait"))
        host->finish(host);
    return true;
}

static void calls_close(struct ct_host *host)
{
    (void)host;
    free(items);
}

static const struct ct_option options[] = {
    { "call", "" }, { "count", "" }, { "file", "" }, { NULL, NULL }
};

const struct ct_source countertop_source = {
    .version = CT_SOURCE_VERSION,
    .size = sizeof(struct ct_source),
    .name = "host-calls",
    .flags = CT_SOURCE_FROM_START,
    .options = options,
    .prepare = calls_prepare,
    .defaults = calls_defaults,
    .list = calls_list,
    .add = calls_add,
    .remove = calls_remove,
    .control = calls_control,
    .poll = calls_poll,
    .close = calls_close,
};
