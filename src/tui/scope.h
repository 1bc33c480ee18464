/* The oscilloscope, which the Overview and Scope screens share: its channels and its panel. */
#pragma once

#include "tui/trigger.h"
#include "tui/widgets.h"

#define CT_MAX_CHANNELS 32

struct ct_app;

struct ct_scope {
    ct_tracks channels;
    bool is_chosen;     /* by the user or a source; until then the channels follow the run */
    bool has_new_items; /* which are wanted, whatever --scope listed */
    size_t selected, first;
    bool is_overlaid;
    struct ct_trigger trigger;
    size_t tracks_seen; /* of the catalog's */
    uint64_t run_id;    /* that the usual channels were picked for */

    /* As last drawn, for the mouse. */
    struct ct_rect plot;
    int64_t from_ns, to_ns;
    struct ct_rect rows[CT_MAX_CHANNELS];
};

void ct_scope_fini(struct ct_scope *scope);
/* Looks at the tracks that have appeared, and pins those that ask for it. */
void ct_scope_take_new(struct ct_app *app);
bool ct_scope_has(const struct ct_scope *scope, const struct ct_track *track);
/* Puts a track on, or takes it off, and says so. */
void ct_scope_toggle(struct ct_app *app, struct ct_track *track);
/* Follows an item, such as a watch, that was switched. */
void ct_scope_show_item(struct ct_app *app, const char *item, bool is_on);
/* Writes the choice of channels into the settings. */
void ct_scope_remember(struct ct_app *app);

/* Each is false if that was not for the scope. */
bool ct_scope_act(struct ct_app *app, enum ct_action action);
bool ct_scope_point(struct ct_app *app, struct ct_input input);

static inline struct ct_track *ct_scope_selected(const struct ct_scope *scope)
{
    return scope->channels.count
               ? scope->channels.at[CT_MIN(scope->selected, scope->channels.count - 1)]
               : NULL;
}

/* With has_focus the selected channel is marked, and the trigger steadies the picture. */
void ct_scope_draw(struct ct_app *app, struct ct_rect rect, bool has_focus);

/* A zoom of a long recording has pages to load, so the traces of the next one in and the next one
 * out are worked out while nobody types. That takes this many turns, each of one trace. */
size_t ct_scope_preparations(const struct ct_app *app);
void ct_scope_prepare(struct ct_app *app, size_t turn);
