/* Holds a wave still, by drawing it from the instant at which it last met a condition. */
#pragma once

#include "model/catalog.h"
#include "tui/view.h"

struct ct_trigger {
    const struct ct_track *track; /* NULL if it is off */
    char rule[512];               /* as --trigger would take it */
    double level;                 /* NaN if the user typed the rule itself */
    enum {
        CT_TRIGGER_AUTO,   /* the picture runs on when nothing meets the condition */
        CT_TRIGGER_NORMAL, /* it waits */
        CT_TRIGGER_SINGLE, /* it is held at the first time */
    } mode;
    char text[80];
    int64_t searched_ns, fired_ns; /* fired_ns may be CT_NO_TIME */
};

/* Takes a slope and a level, or a rule, and then a mode. Empty text switches it off. It is armed
 * from now_ns. */
bool ct_trigger_set(struct ct_trigger *trigger, const struct ct_catalog *catalog,
                    const struct ct_track *track, const char *text, int64_t now_ns,
                    struct ct_error *err);
/* Where the picture should end: at the view's instant, or so that the latest firing is a quarter of
 * the way across. A single shot holds the view there. */
int64_t ct_trigger_steady(struct ct_trigger *trigger, struct ct_model *model, struct ct_view *view);
void ct_trigger_rearm(struct ct_trigger *trigger, int64_t now_ns);
