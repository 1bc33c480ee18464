#include "support/watched.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/units.h"
#include "sources/sources.h"
#include "support/run.h"
#include "support/scratch.h"
#include "target/target.h"

#include <criterion/criterion.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#define PATIENCE_NS (60 * CT_SECOND)

const char *puppet_path(void)
{
    if (access(scratch("puppet"), F_OK) != 0)
        run_ok("cp '%s'/fixtures/watch/* %s && chmod a+rx %s/*", BUILD_DIR, scratch(""),
               scratch(""));
    return scratch("puppet");
}

static struct watched start(const char *path, bool is_held)
{
    int in[2], out[2];
    cr_assert(pipe2(in, O_CLOEXEC) == 0 && pipe2(out, O_CLOEXEC) == 0);
    struct watched watched = { .pid = fork(), .to = in[1], .from = out[0] };
    if (watched.pid == 0) {
        dup2(in[0], STDIN_FILENO);
        dup2(out[1], STDOUT_FILENO);
        prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY); /* for gdb, where Yama is on */
        if (is_held)
            ptrace(PTRACE_TRACEME, 0, NULL, NULL);
        execl(path, path, NULL);
        _exit(127);
    }
    close(in[0]);
    close(out[1]);
    int status;
    if (is_held)
        cr_assert(waitpid(watched.pid, &status, 0) == watched.pid && WIFSTOPPED(status));

    watched.rig = rig_new(&ct_watch_source);
    watched.rig->stage = is_held ? CT_HELD_AFTER_EXEC : CT_RUNNING;
    watched.rig->host.pid = watched.pid;
    watched.rig->host.target = ct_target_new_process(watched.pid, "");
    cr_assert(rig_open(watched.rig), "%s", watched.rig->err.cause);
    return watched;
}

struct watched watched_launch(const char *path)
{
    return start(path, true);
}

struct watched watched_attach(const char *command)
{
    struct watched watched = start(puppet_path(), false);
    watched_do(&watched, command);
    return watched;
}

void watched_add(struct watched *watched, const char *item)
{
    if (rig_add(watched->rig, item))
        return;
    const struct ct_error *err = &watched->rig->err;
    if (strstr(err->cause, "hardware watchpoint") || strstr(err->cause, "tracing needs"))
        cr_skip_test("this machine cannot trace: %s", err->cause);
    cr_assert_fail("%s: %s (%s)", item, err->cause, err->remedy);
}

static void release(struct watched *watched)
{
    if (watched->rig->stage != CT_RUNNING)
        cr_assert_eq(ptrace(PTRACE_DETACH, watched->pid, NULL, NULL), 0);
    watched->rig->stage = CT_RUNNING;
}

/* Returns whether fd is readable. */
static bool poll_beside(struct watched *watched, int fd)
{
    struct pollfd fds[] = { { fd, POLLIN, 0 }, { watched->rig->poll_fd, POLLIN, 0 } };
    poll(fds, CT_COUNT(fds), 100);
    if (!rig_poll(watched->rig))
        cr_assert_fail("%s", watched->rig->err.cause);
    return fds[0].revents;
}

void watched_poll(struct watched *watched)
{
    poll_beside(watched, -1);
}

static void command_puppet(struct watched *watched, const char *command, bool polls)
{
    release(watched);
    cr_assert_gt(dprintf(watched->to, "%s\n", command), 0);
    while (polls && !poll_beside(watched, watched->from))
        continue;
    char answer[80];
    cr_assert_gt(read(watched->from, answer, sizeof answer), 0, "no answer to %s", command);
}

void watched_do(struct watched *watched, const char *command)
{
    command_puppet(watched, command, true);
}

void watched_do_unseen(struct watched *watched, const char *command)
{
    command_puppet(watched, command, false);
}

static struct ct_sample await_like(struct watched *watched, const char *name, struct ct_sample like)
{
    struct ct_sample last = { .edge = CT_EDGE_BEGIN };
    for (int64_t end_ns = ct_now_ns() + PATIENCE_NS; ct_now_ns() < end_ns; watched_poll(watched)) {
        const struct rig_track *track = rig_track(watched->rig, name, NULL);
        if (track && track->samples.count)
            last = ct_last(&track->samples);
        if (last.edge == like.edge && last.value.i == like.value.i &&
            (last.quality == CT_MISSING) == (like.quality == CT_MISSING))
            return last;
    }
    cr_assert_fail("%s stayed at %" PRId64 " with quality %d, awaiting %" PRId64, name,
                   last.value.i, last.quality, like.value.i);
    return last;
}

struct ct_sample watched_await(struct watched *watched, const char *name, int64_t value)
{
    return await_like(watched, name, (struct ct_sample){ .value.i = value });
}

void watched_await_gap(struct watched *watched, const char *name)
{
    await_like(watched, name, (struct ct_sample){ .quality = CT_MISSING });
}

void watched_await_end(struct watched *watched, const char *name)
{
    await_like(watched, name, (struct ct_sample){ .quality = CT_MISSING, .edge = CT_EDGE_GONE });
}

void watched_finish(struct watched *watched)
{
    if (!watched->rig->is_open)
        return;
    release(watched);
    ct_close(&watched->to);
    siginfo_t end;
    cr_assert_eq(waitid(P_PID, (id_t)watched->pid, &end, WEXITED | WNOWAIT), 0);
    cr_assert(end.si_code == CLD_EXITED && end.si_status == 0, "it ended with %d", end.si_status);
    cr_assert(rig_poll(watched->rig));
    ct_watch_source.close(&watched->rig->host);
    watched->rig->is_open = false;
    waitpid(watched->pid, NULL, 0);
}

void watched_free(struct watched *watched)
{
    watched_finish(watched);
    ct_target_free(watched->rig->host.target);
    rig_free(watched->rig);
    ct_close(&watched->from);
}

const char *watched_accesses(struct watched *watched, const char *name)
{
    const struct rig_track *track = rig_track(watched->rig, name, NULL);
    cr_assert_not_null(track, "there is no %s", name);
    ct_bytes text = { 0 };
    for (size_t i = 0; track && i < track->samples.count; i++) {
        const struct ct_sample *sample = &track->samples.at[i];
        struct ct_shown word =
            sample->quality == CT_MISSING
                ? ct_show(" ?")
                : ct_show(" %s%" PRId64, sample->quality == CT_ESTIMATED ? "~" : "",
                          sample->value.i);
        if (sample->tid)
            ct_append(&text, word.text + !text.count, strlen(word.text) - !text.count);
    }
    ct_push(&text, 0);
    return *ct_push(&watched->rig->texts, (char *)text.at);
}
