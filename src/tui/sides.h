/* The two things that the Compare screen compares, and the dialogs that choose them. */
#pragma once

#include "report/compare.h"
#include "tui/app.h"

/* An instant of this model or of another recording. */
struct ct_moment {
    struct ct_recording *recording; /* its own, or NULL for the model on the screen */
    int64_t time_ns;                /* CT_FOREVER follows the instant that is shown */
    bool is_whole;                  /* it stands for every run of its recording */
    struct ct_shown title;
};

struct ct_sides {
    struct ct_moment moments[2];
    uint64_t revision;
};

/* The cursors if there are two; else the latest snapshot, or the start, and now. */
void ct_sides_take_delta(struct ct_sides *sides, const struct ct_app *app);
/* Asks for one side: a moment of this run, a file that an earlier one left, or any path. */
void ct_sides_ask(struct ct_sides *sides, struct ct_app *app, int side);
void ct_sides_fini(struct ct_sides *sides);

/* What a side covers: its run, up to its moment. */
struct ct_stretch ct_sides_stretch(const struct ct_sides *sides, const struct ct_app *app,
                                   int side);
struct ct_comparison ct_sides_compare(const struct ct_sides *sides, const struct ct_app *app);
