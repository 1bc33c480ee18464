/* Keeps a model up to date, from live sources, a stream or a file, and keeps it on disk. It all
 * happens inside ct_engine_wait, on the caller's thread. */
#pragma once

#include "engine/crew.h"
#include "engine/recorder.h"
#include "recording/player.h"
#include "recording/recording.h"

#include <poll.h>

/* In one program. It is also the most descriptors that a caller may add to a wait. */
#define CT_MAX_ENGINES 8

enum ct_feed {
    CT_FEED_SOURCES,
    CT_FEED_STREAM,
    CT_FEED_FILE,
};

/* What ct_engine_wait has seen. */
enum ct_engine_event {
    CT_ASKED_TO_END = 1 << 0, /* by a signal, or the duration is up */
    CT_FEED_ENDED = 1 << 1,   /* the workload exited, or the stream was closed */
    CT_INTERRUPTED = 1 << 2,  /* by the terminal's Ctrl-C, which the workload may have had too */
    CT_RESIZED = 1 << 3,
    CT_ASKED_TO_SUSPEND = 1 << 4,
    CT_RESUMED = 1 << 5,
    CT_ASKED_TO_HOLD = 1 << 6, /* the picture, by a trigger that fired at alarms.hold_ns */
};

struct ct_engine {
    struct ct_settings *settings; /* borrowed, and kept in step with what the user switches */
    enum ct_purpose purpose;
    enum ct_feed feed;
    struct ct_model *model;
    struct ct_news news;
    struct ct_recorder recorder;
    struct ct_workload workload; /* as it was when the last run stopped */
    int64_t heard_ns;            /* when a stream or a growing file last brought something */

    struct ct_crew *crew; /* NULL between runs */
    struct ct_player *player;
    struct ct_recording *recording;
    char *path;

    struct ct_launch launch;
    struct ct_pty pty;    /* of a command that is launched under the dashboard */
    bool has_lost_output; /* captured output could not be written to its destination */
    bool has_broken_pipe; /* its reader has exited, which is not reported as an error */
    int signal_fd;
    int64_t snapshot_due_ns, snapshot_taken_ns;
    bool has_backlog; /* of the stream */
    bool never_began; /* the first run could not be started */
    bool formulas_checked, has_bad_formula;
    struct {
        size_t notes_seen, files;
        int64_t hold_ns;
    } alarms;
    struct {
        ct_strings sources;  /* that the user asked for */
        uint64_t told, seen; /* revisions of the catalog */
        int64_t due_ns;      /* for what has been seen to be told; 0 if there is nothing */
    } warnings;
};

/* Takes over the signals that end, suspend and resize a program, and SIGUSR1. */
struct ct_engine *ct_engine_new(struct ct_settings *settings, enum ct_purpose purpose);
/* Stops, and waits for the disk. The news is still to be read, and then the engine freed. */
void ct_engine_finish(struct ct_engine *engine);
/* Whether the news has told of a failure that calls for a non-zero exit status. */
bool ct_engine_has_failed(const struct ct_engine *engine);
void ct_engine_free(struct ct_engine *engine);

/* Begins a run of the settings' workload, after any earlier ones. */
bool ct_engine_start(struct ct_engine *engine, struct ct_error *err);
void ct_engine_stop(struct ct_engine *engine);
/* Once the dashboard has left the user's terminal, puts the command's output there. */
void ct_engine_close_pty(struct ct_engine *engine);
/* Instead of runs: shows the recording in a borrowed pipe as it arrives, or takes over an open one.
 */
bool ct_engine_listen(struct ct_engine *engine, int fd, const char *name, struct ct_error *err);
void ct_engine_replay(struct ct_engine *engine, struct ct_recording *recording, const char *path);

/* Sleeps until there is work, one of the caller's descriptors is ready, or the deadline on the
 * monotonic clock, and does the work. Returns a set of enum ct_engine_event. */
unsigned ct_engine_wait(struct ct_engine *engine, struct pollfd *fds, size_t count,
                        int64_t deadline_ns);
/* Whether more may still come. */
bool ct_engine_is_fed(const struct ct_engine *engine);
/* The first time after now_ns at which a poll's samples should have arrived, at least period_ns on.
 */
int64_t ct_engine_next_beat(const struct ct_engine *engine, int64_t now_ns, int64_t period_ns);

/* Takes a snapshot now, or in a file at time_ns. name may be NULL. The news tells the outcome. */
void ct_engine_snapshot(struct ct_engine *engine, const char *name, int64_t time_ns);
void ct_engine_annotate(struct ct_engine *engine, struct ct_note *note, const char *name,
                        const char *text);
/* Opens another recording beside this one, for the caller to close. */
struct ct_recording *ct_engine_open_other(const char *path, struct ct_error *err);
