/* What is on the scope, and the keys that change it. scope_panel.c draws it. */
#include "tui/dialog.h"

#include "base/text.h"
#include "report/devices.h"

enum {
    MOST_PINNED = 16
};

void ct_scope_fini(struct ct_scope *scope)
{
    ct_vec_free(&scope->channels);
}

static ssize_t find(const struct ct_scope *scope, const struct ct_track *track)
{
    ct_each(channel, &scope->channels)
        if (*channel == track)
            return channel - scope->channels.at;
    return -1;
}

bool ct_scope_has(const struct ct_scope *scope, const struct ct_track *track)
{
    return find(scope, track) >= 0;
}

static void take_off(struct ct_scope *scope, size_t index)
{
    if (scope->trigger.track == scope->channels.at[index])
        scope->trigger.track = NULL;
    ct_erase(&scope->channels, index, 1);
    scope->is_chosen = true;
}

/* The first that is pinned replaces the usual channels. */
static void pin(struct ct_scope *scope, struct ct_track *track)
{
    if (!scope->is_chosen)
        scope->channels.count = 0;
    scope->is_chosen = true;
    if (!ct_scope_has(scope, track) && scope->channels.count < MOST_PINNED)
        ct_push(&scope->channels, track);
}

static void pick_usual(struct ct_app *app)
{
    enum {
        USUAL = 3
    };
    static const char *const names[2][5] = {
        { "cpu.busy", "disk.write", "net.receive", "memory.used", "workload.cpu" },
        { "workload.cpu", "workload.memory", "workload.faults", "cpu.busy", "memory.used" },
    };
    const struct ct_catalog *catalog = &app->model->catalog;
    ct_tracks *channels = &app->scope.channels;
    channels->count = 0;
    for (size_t i = 0; i < CT_COUNT(names[0]) && channels->count < USUAL; i++) {
        struct ct_track *track =
            ct_find_track(catalog, names[ct_app_run_shown(app)->workload != NULL][i], NULL);
        if (track)
            ct_push(channels, track);
    }
    /* With --only, or in another tool's file, whatever there is will have to do. */
    if (!channels->count)
        ct_append(channels, catalog->tracks.at, CT_MIN(catalog->tracks.count, (size_t)MOST_PINNED));
}

static bool is_asked_for(const ct_strings *globs, const struct ct_track *track)
{
    char *title = ct_track_title(track);
    bool matches = ct_globs_match(globs, title);
    free(title);
    return matches;
}

void ct_scope_take_new(struct ct_app *app)
{
    struct ct_scope *scope = &app->scope;
    const ct_tracks *tracks = &app->model->catalog.tracks;
    const ct_strings *globs = &app->engine->settings->scope;
    bool has_changed =
        scope->tracks_seen < tracks->count || scope->run_id != ct_app_run_shown(app)->id;
    for (; scope->tracks_seen < tracks->count; scope->tracks_seen++) {
        struct ct_track *track = tracks->at[scope->tracks_seen];
        /* A device's lanes are enough without their sum. */
        bool is_sum = ct_track_is_all(track) && !track->parent && ct_is_of_device(track->signal);
        if ((globs->count && is_asked_for(globs, track)) ||
            (track->signal->flags & CT_PINNED && !is_sum &&
             (!globs->count || scope->has_new_items)))
            pin(scope, track);
    }
    scope->run_id = ct_app_run_shown(app)->id;
    if (has_changed && !scope->is_chosen)
        pick_usual(app);
}

void ct_scope_toggle(struct ct_app *app, struct ct_track *track)
{
    struct ct_scope *scope = &app->scope;
    ssize_t index = find(scope, track);
    if (index < 0 && scope->channels.count == CT_MAX_CHANNELS) {
        ct_app_say(app, "the scope is full, with %d channels; x takes one off", CT_MAX_CHANNELS);
        return;
    }
    if (index >= 0)
        take_off(scope, (size_t)index);
    else
        ct_push(&scope->channels, track);
    scope->is_chosen = true;
    scope->selected = index < 0 ? scope->channels.count - 1 : scope->selected;
    ct_app_say(app, "%s is %s the scope", ct_show_track(track).text, index < 0 ? "on" : "off");
}

void ct_scope_show_item(struct ct_app *app, const char *item, bool is_on)
{
    struct ct_scope *scope = &app->scope;
    scope->has_new_items |= is_on;
    ct_each(track, &app->model->catalog.tracks) {
        ssize_t index = find(scope, *track);
        if (!ct_streq(ct_or((*track)->signal->item, ""), item))
            continue;
        if (is_on && (*track)->signal->flags & CT_PINNED)
            pin(scope, *track);
        if (!is_on && index >= 0)
            take_off(scope, (size_t)index);
    }
    if (!scope->channels.count) {
        scope->is_chosen = false;
        pick_usual(app);
    }
}

void ct_scope_remember(struct ct_app *app)
{
    ct_strings *titles = &app->engine->settings->scope;
    if (!app->scope.is_chosen)
        return;
    ct_strings_free(titles);
    ct_each(channel, &app->scope.channels)
        ct_push(titles, ct_track_title(*channel));
}

static bool take_trigger(struct ct_app *app, struct ct_answer answer, struct ct_error *err)
{
    if (!ct_trigger_set(&app->scope.trigger, &app->model->catalog, ct_scope_selected(&app->scope),
                        answer.text, app->model->end_ns, err))
        return false;
    ct_app_show(app, &ct_scope_screen);
    app->view.motion = app->view.motion == CT_HELD ? CT_FOLLOWING : app->view.motion;
    return true;
}

bool ct_scope_act(struct ct_app *app, enum ct_action action)
{
    static const struct ct_question question = {
        "Trigger on the selected channel",
        "[rising|falling|above|below] LEVEL [auto|normal|single], where a state's level may be its "
        "name. A rule as for --trigger will do too. Nothing switches it off.",
        take_trigger, false
    };
    struct ct_scope *scope = &app->scope;
    const struct ct_track *track = ct_scope_selected(scope);
    if (action == CT_ACT_OVERLAY)
        scope->is_overlaid = !scope->is_overlaid;
    else if (action == CT_ACT_TRIGGER && track)
        ct_prompt_open(app, &question, scope->trigger.track == track ? scope->trigger.text : "");
    else if (action == CT_ACT_REMOVE && track && app->screen->class == &ct_scope_screen)
        take_off(scope, (size_t)find(scope, track));
    else
        return false;
    return true;
}

bool ct_scope_point(struct ct_app *app, struct ct_input input)
{
    struct ct_scope *scope = &app->scope;
    if (!scope->plot.height)
        return false;
    bool is_on_channel = false;
    for (size_t i = scope->channels.count; i--;)
        if (ct_rect_holds(scope->rows[i], input.x, input.y) && input.key == CT_KEY_CLICK) {
            scope->selected = i;
            is_on_channel = true;
        }
    if (!ct_rect_holds(scope->plot, input.x, input.y))
        return is_on_channel;
    if (input.key == CT_KEY_WHEEL_UP || input.key == CT_KEY_WHEEL_DOWN)
        ct_view_act(&app->view, app->model,
                    input.key == CT_KEY_WHEEL_UP ? CT_ACT_ZOOM_IN : CT_ACT_ZOOM_OUT, false);
    else
        ct_view_set_cursor(&app->view, input.key == CT_KEY_RIGHT_CLICK,
                           scope->from_ns + (input.x - scope->plot.x + 1) * 2 * app->view.step_ns);
    return true;
}
