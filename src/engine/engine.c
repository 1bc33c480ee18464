#include "engine/engine.h"

#include "base/file.h"
#include "base/units.h"
#include "engine/alarms.h"
#include "engine/forwarder.h"
#include "engine/inherited.h"
#include "engine/relay.h"
#include "engine/snapshots.h"
#include "engine/warnings.h"
#include "model/derive.h"

#include <errno.h>
#include <sys/signalfd.h>
#include <unistd.h>

/* How long after a beat its samples have usually arrived. */
#define SETTLE_NS (2 * CT_MS)
/* A program that asks for snapshots in a loop must not fill the disk. */
#define SNAPSHOT_HOLD_OFF_NS (10 * CT_MS)

static bool has_rule_on_output(const struct ct_settings *settings)
{
    struct ct_brief brief = ct_settings_brief(settings);
    ct_strings names = { 0 };
    ct_brief_name_signals(&brief, &names);
    bool has = ct_strings_find(&names, "log.output") >= 0;
    ct_strings_free(&names);
    return has;
}

struct ct_engine *ct_engine_new(struct ct_settings *settings, enum ct_purpose purpose)
{
    static const int always[] = { SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGPIPE, SIGXFSZ };
    static const int on_screen[] = { SIGQUIT, SIGWINCH, SIGTSTP, SIGCONT };
    struct ct_engine *engine = ct_new(struct ct_engine);
    engine->settings = settings;
    engine->purpose = purpose;
    engine->workload = CT_NO_WORKLOAD;
    engine->model = ct_model_new();
    engine->model->history.budget = (size_t)settings->history_bytes;
    /* A profile is made from the samples themselves, and the report at the end is of them all. */
    if (!settings->history_bytes && purpose == CT_TO_TOTAL &&
        settings->profiles.count + settings->functions.count)
        engine->model->history.budget = 256 << 20;
    ct_recorder_init(&engine->recorder, engine->model, settings, &engine->news);

    sigset_t taken;
    sigemptyset(&taken);
    for (size_t i = 0; i < CT_COUNT(always); i++) {
        /* Under nohup a hang-up is to be ignored, and blocking it would let us see it. */
        if (always[i] != SIGHUP || !ct_was_signal_ignored(SIGHUP))
            sigaddset(&taken, always[i]);
    }
    for (size_t i = 0; purpose == CT_TO_SHOW && i < CT_COUNT(on_screen); i++)
        sigaddset(&taken, on_screen[i]);
    signal(SIGCHLD, SIG_DFL); /* if ignored, a child would be reaped before its totals are read */
    sigprocmask(SIG_BLOCK, &taken, NULL);
    sigaddset(&taken, SIGTSTP); /* without a dashboard, only while the caller blocks it */
    engine->signal_fd = signalfd(-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        engine->launch.stdio[fd] = fd;
    if (settings->output && ct_streq(settings->output, "-"))
        engine->launch.stdio[STDOUT_FILENO] = STDERR_FILENO;
    engine->pty = CT_NO_PTY;
    if (purpose == CT_TO_SHOW)
        engine->launch.pty = &engine->pty;
    else
        engine->launch.captures_output = settings->capture || has_rule_on_output(settings);
    return engine;
}

/* ---- Starting and stopping ---- */

static bool prepare(struct ct_engine *engine, struct ct_error *err)
{
    const struct ct_settings *settings = engine->settings;
    bool ok = ct_focus_set(&engine->model->focus, &settings->areas, settings->cpus, err);
    ct_each(formula, &settings->formulas)
        ok = ok && ct_model_derive_text(engine->model, *formula, err);
    ok = ok && ct_alarms_start(engine, err);
    if (ok && settings->keep_bytes && !(settings->output && ct_ends_with(settings->output, "/")))
        return ct_reject(err, "record with -o DIR/, with the slash", "--keep needs a folder");
    return ok && (!settings->output || ct_recorder_start(&engine->recorder, settings->output, err));
}

bool ct_engine_start(struct ct_engine *engine, struct ct_error *err)
{
    struct ct_model *model = engine->model;
    bool is_first = !model->catalog.runs.count;
    if (model->catalog.runs.count == CT_MAX_RUNS)
        return ct_reject(err, "quit, and start again", "one recording holds at most %d runs",
                         CT_MAX_RUNS);
    ct_engine_stop(engine);
    if (is_first && !prepare(engine, err))
        return false;
    ct_each(track, &model->catalog.tracks)
        ct_model_interrupt(model, *track, model->end_ns, CT_EDGE_GONE);
    engine->crew = ct_new(struct ct_crew);
    if (!ct_crew_start(engine->crew, engine->settings, model, engine->purpose, engine->launch,
                       err)) {
        ct_engine_stop(engine);
        engine->never_began = is_first;
        if (is_first)
            ct_recorder_abandon(&engine->recorder);
        return false;
    }
    ct_crew_drain(engine->crew);
    ct_crew_clear_replies(engine->crew);
    ct_warnings_start(engine);
    if (engine->settings->off.count)
        ct_crew_apply_switches(engine->crew);
    ct_recorder_tick(&engine->recorder, ct_now_ns(), true);
    if (is_first)
        engine->snapshot_due_ns = engine->settings->snapshot_every_ns;
    return true;
}

/* A wait for output to be written ends at SIGINT or SIGTERM, since its reader may never resume. */
static int open_interrupt_fd(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    return signalfd(-1, &signals, SFD_CLOEXEC);
}

static void close_relay(struct ct_engine *engine)
{
    struct ct_workload *workload = &engine->workload;
    struct ct_error err;
    if (workload->relay_fd < 0)
        return;
    if (workload->exited) {
        int interrupt_fd = open_interrupt_fd();
        ct_forwarder_flush(workload->relay_fd, interrupt_fd);
        ct_close(&interrupt_fd);
    }
    int errnum = ct_relay_check(workload->relay_fd, &err);
    if (errnum == EPIPE) {
        engine->has_broken_pipe = true;
    } else if (errnum) {
        ct_news_problem(&engine->news, &err);
        engine->has_lost_output = true;
    }
    ct_close(&workload->relay_fd);
}

void ct_engine_close_pty(struct ct_engine *engine)
{
    int interrupt_fd = open_interrupt_fd();
    ct_pty_close(&engine->pty, interrupt_fd);
    ct_close(&interrupt_fd);
}

void ct_engine_stop(struct ct_engine *engine)
{
    if (engine->player) {
        ct_player_end(engine->player);
        ct_player_fini(engine->player);
        free(engine->player);
        engine->player = NULL;
        if (engine->model->diagnosis)
            ct_diagnosis_conclude(engine->model->diagnosis, ct_model_range(engine->model));
        ct_alarms_tend(engine, true);
    }
    if (!engine->crew)
        return;
    bool is_free = ct_crew_stop(engine->crew);
    ct_engine_save_requested_snapshots(engine);
    engine->workload = engine->crew->workload;
    if (is_free)
        free(engine->crew);
    engine->crew = NULL;
    close_relay(engine);
    ct_alarms_tend(engine, true);
    ct_warnings_tend(engine, true);
}

bool ct_engine_listen(struct ct_engine *engine, int fd, const char *name, struct ct_error *err)
{
    if (isatty(fd))
        return ct_reject(err, "pipe in `countertop record -o -`", "%s is a terminal", name);
    engine->feed = CT_FEED_STREAM;
    if (!prepare(engine, err))
        return false;
    engine->player = ct_new(struct ct_player);
    ct_player_init(engine->player, engine->model, &engine->settings->only,
                   (struct ct_range){ -CT_FOREVER, CT_FOREVER });
    ct_player_begin(engine->player, fd, name);
    /* The screen waits for the first frame, so that ssh can still ask for a password. */
    while (!engine->player->has_frame) {
        struct pollfd fds[] = { { fd, POLLIN, 0 }, { engine->signal_fd, POLLIN, 0 } };
        poll(fds, CT_COUNT(fds), -1);
        struct signalfd_siginfo info = { 0 };
        bool is_ended =
            read(engine->signal_fd, &info, sizeof info) > 0 &&
            (info.ssi_signo == SIGINT || info.ssi_signo == SIGTERM || info.ssi_signo == SIGHUP);
        if (is_ended)
            ct_fail(err, "", "interrupted before anything had come");
        if (is_ended || !ct_player_step(engine->player, err)) {
            ct_recorder_abandon(&engine->recorder);
            return false;
        }
    }
    engine->heard_ns = ct_now_ns();
    return true;
}

void ct_engine_replay(struct ct_engine *engine, struct ct_recording *recording, const char *path)
{
    ct_model_free(engine->model);
    engine->feed = CT_FEED_FILE;
    engine->recording = recording;
    engine->recorder.model = engine->model = recording->model;
    engine->path = ct_strdup(path);
    engine->heard_ns = ct_now_ns();
}

/* A signal may appear at any time, so a formula that lacks one is told of once, and only at the end
 * is it a failure. */
static void check_formulas(struct ct_engine *engine)
{
    struct ct_model *model = engine->model;
    struct ct_slip slip = { 0 };
    bool was_told = engine->has_bad_formula;
    if (!engine->formulas_checked &&
        !(ct_model_check_globs(model, "only", &engine->settings->only, &slip.problem) &&
          ct_model_check_globs(model, "off", &engine->settings->off, &slip.problem)))
        ct_news_problem(&engine->news, &slip.problem);
    engine->has_bad_formula = !ct_model_check_formulas(model, &slip.problem) ||
                              (model->diagnosis && !ct_diagnosis_check(model->diagnosis, &slip));
    engine->formulas_checked = true;
    if (engine->has_bad_formula && !was_told)
        ct_push(&engine->news.messages,
                (struct ct_message){ true, slip.problem, slip.rule, slip.at });
}

/* A pipe's reader may never take the rest, so one more signal ends us as it would any filter. */
static void heed_signals(struct ct_engine *engine)
{
    for (struct signalfd_siginfo info; read(engine->signal_fd, &info, sizeof info) > 0;)
        continue;
    sigset_t ending;
    sigemptyset(&ending);
    sigaddset(&ending, SIGINT);
    sigaddset(&ending, SIGTERM);
    sigprocmask(SIG_UNBLOCK, &ending, NULL);
}

void ct_engine_finish(struct ct_engine *engine)
{
    ct_engine_stop(engine);
    if (engine->recorder.writer && ct_writer_is_pipe(engine->recorder.writer))
        heed_signals(engine);
    if (engine->model->catalog.runs.count && !engine->never_began)
        check_formulas(engine);
    ct_recorder_fini(&engine->recorder);
}

bool ct_engine_has_failed(const struct ct_engine *engine)
{
    return engine->recorder.has_failed || engine->recorder.has_unsaved_snapshot ||
           engine->has_lost_output || engine->has_bad_formula;
}

void ct_engine_free(struct ct_engine *engine)
{
    if (engine->recording)
        ct_recording_close(engine->recording);
    else
        ct_model_free(engine->model);
    ct_vec_free(&engine->news.messages);
    ct_strings_free(&engine->warnings.sources);
    ct_close(&engine->signal_fd);
    free(engine->path);
    free(engine);
}

struct ct_recording *ct_engine_open_other(const char *path, struct ct_error *err)
{
    return ct_recording_open(path, &(struct ct_reading_options){ .lazily = true }, err);
}

/* ---- The loop ---- */

static unsigned take_signals(struct ct_engine *engine)
{
    unsigned events = 0;
    for (struct signalfd_siginfo info; read(engine->signal_fd, &info, sizeof info) > 0;) {
        int signal = (int)info.ssi_signo;
        if (signal == SIGUSR1)
            ct_engine_snapshot(engine, NULL, engine->model->end_ns);
        else if (signal == SIGINT && info.ssi_code == SI_KERNEL)
            events |= ct_was_signal_ignored(SIGINT) ? 0 : CT_INTERRUPTED; /* as after `&` */
        else if (signal != SIGPIPE && signal != SIGXFSZ) /* a failed write tells of those */
            events |= signal == SIGWINCH  ? CT_RESIZED
                      : signal == SIGTSTP ? CT_ASKED_TO_SUSPEND
                      : signal == SIGCONT ? CT_RESUMED
                                          : CT_ASKED_TO_END;
    }
    return events;
}

static void take_requests(struct ct_engine *engine)
{
    struct ct_crew *crew = engine->crew;
    ct_each(reply, &crew->depot.replies) {
        if (!reply->failed || reply->intake->is_optional)
            continue;
        ct_news_problem(&engine->news, &reply->problem);
        ct_wishes *wishes = ct_settings_items(engine->settings, reply->intake->name);
        if (reply->item && wishes)
            ct_wishes_remove(wishes, reply->item);
    }
    ct_crew_clear_replies(crew);

    int64_t hold_off_ns = SNAPSHOT_HOLD_OFF_NS * (engine->recorder.writer ? 1 : 100);
    if (crew->depot.unsaved_snapshot && ct_now_ns() - engine->snapshot_taken_ns >= hold_off_ns) {
        ct_crew_poll_now(crew);
        ct_engine_save_requested_snapshots(engine);
    }
}

/* Without -o the first starts a recording, since a file for each would repeat all the history. */
static void take_periodic_snapshot(struct ct_engine *engine)
{
    struct ct_recorder *recorder = &engine->recorder;
    int64_t period_ns = engine->settings->snapshot_every_ns;
    const struct ct_note *snapshot = ct_engine_mark_snapshot(engine, NULL);
    struct ct_error err;
    if (!recorder->writer && engine->snapshot_due_ns == period_ns) {
        if (ct_recorder_start(recorder, NULL, &err))
            ct_news_say(&engine->news, "recording the snapshots to %s", recorder->path);
        else
            ct_recorder_report_unsaved(recorder, snapshot->name, &err);
    }
    engine->crew->depot.is_urgent = true;
    int64_t missed_count = (engine->model->end_ns - engine->snapshot_due_ns) / period_ns;
    engine->snapshot_due_ns += (missed_count + 1) * period_ns;
}

static unsigned tend_sources(struct ct_engine *engine, bool may_have_exited)
{
    const struct ct_settings *settings = engine->settings;
    struct ct_crew *crew = engine->crew;
    struct ct_model *model = engine->model;
    ct_crew_drain(crew);
    take_requests(engine);
    ct_warnings_tend(engine, false);
    if (engine->snapshot_due_ns && model->end_ns >= engine->snapshot_due_ns)
        take_periodic_snapshot(engine);
    if (!engine->formulas_checked && model->end_ns > CT_SECOND + 2 * settings->interval_ns)
        check_formulas(engine);
    if (crew->workload.pid ? may_have_exited && ct_workload_has_exited(&crew->workload)
                           : crew->agency.is_finished) {
        ct_engine_stop(engine);
        return CT_FEED_ENDED;
    }
    bool is_up =
        settings->duration_ns && model->end_ns - crew->run.start_ns >= settings->duration_ns;
    return is_up ? CT_ASKED_TO_END : 0;
}

static unsigned tend_stream(struct ct_engine *engine)
{
    struct ct_player *player = engine->player;
    struct ct_error err;
    bool ok = true;
    /* A stream that pours in must still leave time for the keys. */
    int64_t until_ns = ct_now_ns() + 20 * CT_MS;
    for (uint64_t before = 0; ok && before != player->frames_read;) {
        before = player->frames_read;
        ok = ct_player_step(player, &err);
        if (before != player->frames_read)
            engine->heard_ns = ct_now_ns();
        engine->has_backlog = engine->heard_ns > until_ns;
        if (engine->has_backlog)
            break;
    }
    if (!ok)
        ct_news_problem(&engine->news, &err);
    if (ok && !player->frames.at_end)
        return 0;
    ct_engine_stop(engine);
    return CT_FEED_ENDED;
}

static int64_t next_due_ns(const struct ct_engine *engine)
{
    const struct ct_crew *crew = engine->crew;
    int64_t due_ns = engine->has_backlog && engine->player ? 0 : engine->recorder.due_ns;
    if (crew && engine->settings->duration_ns)
        due_ns = CT_MIN(due_ns, crew->origin_ns + engine->settings->duration_ns);
    if (crew && engine->snapshot_due_ns)
        due_ns = CT_MIN(due_ns, crew->depot.zero_ns + engine->snapshot_due_ns);
    due_ns = CT_MIN(due_ns, ct_warnings_due_ns(engine));
    return CT_MIN(due_ns, ct_alarms_due_ns(engine));
}

unsigned ct_engine_wait(struct ct_engine *engine, struct pollfd *fds, size_t count,
                        int64_t deadline_ns)
{
    enum {
        SIGNALS,
        DISK,
        SOURCES,
        ENDING,
        OWN
    };
    struct ct_crew *crew = engine->crew;
    struct pollfd all[OWN + CT_MAX_ENGINES] = {
        [SIGNALS] = { engine->signal_fd, POLLIN, 0 },
        [DISK] = { engine->recorder.bell, POLLIN, 0 },
        [SOURCES] = { crew             ? crew->agency.bell
                      : engine->player ? engine->player->frames.fd
                                       : -1,
                      POLLIN, 0 },
        [ENDING] = { crew ? crew->workload.exit_fd : -1, POLLIN, 0 },
    };
    for (size_t i = 0; i < count; i++)
        all[OWN + i] = fds[i];
    /* The recorder is content to be a little late, if that saves waking twice. */
    int64_t due_ns = next_due_ns(engine);
    int64_t wake_ns = deadline_ns < due_ns + SETTLE_NS ? deadline_ns : due_ns;
    int64_t wait_ns = wake_ns - ct_now_ns();
    struct timespec timeout = ct_timespec(CT_MAX(wait_ns, 0));
    ppoll(all, OWN + count, &timeout, NULL);
    if (crew && all[ENDING].revents && crew->workload.launched)
        crew->run.elapsed_ns = ct_now_ns() - crew->origin_ns;
    for (size_t i = 0; i < count; i++)
        fds[i] = all[OWN + i];

    if (all[DISK].revents)
        ct_bell_hush(engine->recorder.bell);
    if (crew && all[SOURCES].revents)
        ct_bell_hush(crew->agency.bell);
    uint64_t urgent_calls = crew ? crew->agency.urgent_calls : 0;
    unsigned events = all[SIGNALS].revents ? take_signals(engine) : 0;
    if (crew) {
        events |= tend_sources(engine, all[ENDING].revents || all[ENDING].fd < 0);
    } else if (engine->player) {
        events |= tend_stream(engine);
    } else if (engine->recording) {
        int64_t end_ns = engine->model->end_ns;
        ct_recording_follow(engine->recording);
        engine->heard_ns = engine->model->end_ns > end_ns ? ct_now_ns() : engine->heard_ns;
    }
    if (engine->crew || engine->player)
        events |= ct_alarms_tend(engine, false);
    ct_recorder_tick(&engine->recorder, ct_now_ns(), engine->crew && engine->crew->depot.is_urgent);
    if (engine->crew)
        engine->crew->depot.is_urgent = false;
    if (engine->crew && ct_recorder_is_settled(&engine->recorder))
        engine->crew->agency.urgent_calls_met = urgent_calls;
    return events;
}

bool ct_engine_is_fed(const struct ct_engine *engine)
{
    return engine->crew || engine->player || (engine->recording && engine->recording->is_growing);
}

int64_t ct_engine_next_beat(const struct ct_engine *engine, int64_t now_ns, int64_t period_ns)
{
    int64_t origin_ns = engine->crew ? engine->crew->origin_ns + SETTLE_NS - period_ns : 0;
    return now_ns + period_ns - (now_ns - origin_ns) % period_ns;
}
