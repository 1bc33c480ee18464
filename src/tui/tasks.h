/* The table at the foot of the first screen: the busiest processes, or the workload's threads. */
#pragma once

#include "tui/app.h"

struct ct_ranked {
    struct ct_track *track;
    double busy;
};

struct ct_user {
    int64_t uid;
    struct ct_shown name;
};

struct ct_tasks {
    /* What the selected row stands for. */
    pid_t pid;
    struct ct_track *thread;

    CT_VEC(struct ct_ranked) ranking; /* of threads */
    int64_t ranked_ns;
    size_t ranked_count;
    CT_VEC(struct ct_user) users;
};

void ct_draw_processes(struct ct_tasks *tasks, struct ct_app *app, struct ct_rect rect);
void ct_draw_threads(struct ct_tasks *tasks, struct ct_app *app, struct ct_rect rect,
                     const ct_tracks *threads);
void ct_tasks_fini(struct ct_tasks *tasks);
