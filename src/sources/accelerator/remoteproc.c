/* DSPs and helper cores that Linux runs through remoteproc. It knows their state, but not their
 * load. */
#include "base/file.h"
#include "sources/accelerator/hardware.h"
#include "sources/sources.h"

#include <syslog.h>

static const struct ct_signal state_signal = {
    .name = "remoteproc.unit.state",
    .help = "A helper core's state; one that has hung may still be running",
    .kind = CT_STATE,
    .flags = CT_SAMPLED | CT_PINNED,
};

static const struct ct_signal error_signal = {
    .name = "remoteproc.error",
    .help = "A helper core has crashed",
    .kind = CT_EVENT,
};

struct core {
    char *folder, *name;
    ct_track_id track;
    ssize_t state;
};

struct ct_self {
    CT_VEC(struct core) cores;
    ct_strings states; /* a state's value is its place here */
};

static void tell_crash(struct ct_host *host, const struct core *core)
{
    char *firmware = ct_read_text("%s/firmware", core->folder);
    char *text = ct_format("%s has crashed%s%s", core->name, firmware ? ", running " : "",
                           ct_or(firmware, ""));
    ct_emit(host, host->track(host, &error_signal, core->name, "remoteproc"),
            (struct ct_sample){ .value.u = LOG_ERR, .text = text });
    free(text);
    free(firmware);
}

static void poll_core(struct ct_host *host, struct core *core)
{
    ct_strings *states = &host->self->states;
    char *word = ct_read_text("%s/state", core->folder);
    if (!word) {
        ct_emit_missing(host, core->track);
        return;
    }
    /* debugfs says "running (2)". */
    word[strcspn(word, " ")] = '\0';
    if (ct_strings_find(states, word) < 0)
        ct_strings_add(states, word);
    ssize_t state = ct_strings_find(states, word);
    bool has_changed = state != core->state;
    if (has_changed)
        host->label(host, core->track, state, word);
    ct_emit_unsigned(host, core->track, (uint64_t)state);
    if (has_changed && ct_streq(word, "crashed"))
        tell_crash(host, core);
    /* The board may be next. */
    if (has_changed && core->state >= 0)
        host->urgent(host);
    core->state = state;
    free(word);
}

static bool remoteproc_poll(struct ct_host *host, struct ct_error *err)
{
    (void)err;
    ct_each(core, &host->self->cores)
        poll_core(host, core);
    return true;
}

static bool remoteproc_open(struct ct_host *host, struct ct_error *err)
{
    static const char *const usual[] = { "offline", "suspended", "running",  "crashed",
                                         "deleted", "attached",  "detached", "invalid" };
    ct_strings folders = { 0 };
    ct_find_paths(&folders, host->root, CT_REMOTEPROCS);
    if (!folders.count)
        ct_find_paths(&folders, host->root, CT_OLD_REMOTEPROCS);
    if (!folders.count)
        return ct_fail(err, "load the board's remoteproc driver; before Linux 4.10, run as root",
                       "there is no core under %s/sys/class/remoteproc", host->root);
    struct ct_self *self = host->self = ct_new(struct ct_self);
    for (size_t i = 0; i < CT_COUNT(usual); i++)
        ct_strings_add(&self->states, usual[i]);
    ct_each(folder, &folders) {
        /* The numbers follow the order of probing, so the name is the better one where it is. */
        char *name = ct_read_text("%s/name", *folder);
        ct_each(other, &self->cores)
            if (name && ct_streq(other->name, name))
                ct_replace(&name, NULL);
        name = name ? name : ct_strdup(basename(*folder));
        ct_push(&self->cores,
                (struct core){ *folder, name, host->track(host, &state_signal, name, "remoteproc"),
                               -1 });
        host->track(host, &error_signal, name, "remoteproc");
    }
    ct_vec_free(&folders);
    return true;
}

static void remoteproc_close(struct ct_host *host)
{
    ct_each(core, &host->self->cores) {
        free(core->folder);
        free(core->name);
    }
    ct_vec_free(&host->self->cores);
    ct_strings_free(&host->self->states);
    free(host->self);
}

const struct ct_source ct_remoteproc_source = {
    .version = CT_SOURCE_VERSION,
    .size = sizeof(struct ct_source),
    .name = "remoteproc",
    .help = "The states of DSPs and helper cores",
    .prefixes = "remoteproc.",
    .open = remoteproc_open,
    .poll = remoteproc_poll,
    .close = remoteproc_close,
};
