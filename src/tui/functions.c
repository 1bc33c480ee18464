/* The Functions screen: which code ran, waited and was called in the stretch that is selected. */
#include "tui/functions.h"

#include "base/text.h"
#include "engine/switches.h"
#include "report/calls.h"
#include "tui/dialog.h"
#include "tui/profile_view.h"
#include "tui/timed.h"

#define REFRESH_NS (500 * CT_MS)
/* Pieces of waits, the latest of all samples, come this long after their time. */
#define SETTLING_NS (2 * CT_WAIT_PIECE_NS)

enum tab {
    FUNCTIONS,
    FLAME,
    WAITING,
    CALLS,
    LINES,
    MODULES,
    THREADS,
    CORES,
    TABS
};

static const struct {
    const char *name;
    enum ct_profile_cut cut;
} tabs[] = {
    { "functions", CT_BY_FUNCTION }, { "flame", CT_PROFILE_CUTS }, { "waiting", CT_PROFILE_CUTS },
    { "calls", CT_PROFILE_CUTS },    { "lines", CT_BY_LINE },      { "modules", CT_BY_MODULE },
    { "threads", CT_BY_THREAD },     { "cores", CT_BY_CORE },
};

struct functions_screen {
    struct ct_screen screen;
    enum tab tab;
    bool has_chosen_tab;
    size_t turn; /* of the profiles */

    /* The answer is kept, since making it takes a pass over every sample of the stretch. */
    uint64_t subject;  /* the profile and the areas */
    uint64_t question; /* those, the tab and the filter */
    struct ct_range range;
    int64_t end_ns, due_ns;
    struct ct_profile_view view;
    ct_call_rows calls;
    struct ct_shown slowdown;
};

static struct functions_screen *own(struct ct_screen *screen)
{
    return ct_container_of(screen, struct functions_screen, screen);
}

/* ---- The answer ---- */

static const struct ct_track *track_shown(const struct functions_screen *self,
                                          const struct ct_catalog *catalog)
{
    ct_tracks profiles = ct_profile_tracks(catalog);
    while (self->tab == WAITING && profiles.count && !ct_track_is_waiting(*profiles.at))
        ct_erase(&profiles, 0, 1);
    const struct ct_track *track =
        profiles.count && self->tab != CALLS ? profiles.at[self->turn % profiles.count] : NULL;
    ct_vec_free(&profiles);
    return track;
}

/* Another tab or filter needs no samples, and a cursor that moves only those that it passed. */
static void answer_profile(struct functions_screen *self, struct ct_app *app,
                           const struct ct_track *track, bool is_same_subject)
{
    struct ct_profile *profile = &self->view.profile;
    if (track && is_same_subject && self->end_ns == app->model->end_ns &&
        !ct_engine_is_fed(app->engine)) {
        ct_profile_move(profile, app->model, self->range);
        return;
    }
    ct_profile_fini(profile);
    *profile = track ? ct_query_profile(app->model, track, self->range) : (struct ct_profile){ 0 };
}

static void answer_calls(struct functions_screen *self, struct ct_model *model)
{
    self->calls = ct_query_call_rows(model, self->range);
    self->slowdown = ct_show_slowdown(model, self->range, &self->calls);
    for (size_t i = self->calls.count; i--;)
        if (!ct_text_matches(self->screen.filter, self->calls.at[i].function))
            ct_erase(&self->calls, i, 1);
}

static void refresh(struct functions_screen *self, struct ct_app *app)
{
    const struct ct_track *track = track_shown(self, &app->model->catalog);
    struct ct_range range = ct_view_range(&app->view);
    uint64_t subject = track ? track->id : 0;
    ct_each(area, &app->engine->settings->areas)
        subject = ct_hash(subject, *area);
    uint64_t question = ct_hash(subject << 8 | self->tab, self->screen.filter);
    bool has_moved = range.from_ns != self->range.from_ns || range.to_ns != self->range.to_ns;
    bool may_have_grown =
        self->end_ns != app->model->end_ns && self->end_ns < range.to_ns + SETTLING_NS;
    bool is_running = app->view.motion == CT_PLAYING ||
                      (app->view.motion == CT_FOLLOWING && ct_engine_is_fed(app->engine));
    bool is_due = app->clock_ns >= self->due_ns || !ct_engine_is_fed(app->engine);
    if (question == self->question && !(has_moved && !is_running) &&
        !((has_moved || may_have_grown) && is_due))
        return;

    self->view.list = &self->screen.list;
    const struct ct_profile_row *row = ct_profile_view_row(&self->view);
    uint64_t selected = row ? row->key : 0;
    ct_profile_view_clear(&self->view);
    ct_vec_free(&self->calls);
    self->question = question;
    self->range = range;
    answer_profile(self, app, track, subject == self->subject);
    self->subject = subject;
    self->end_ns = app->model->end_ns;
    if (self->tab == CALLS)
        answer_calls(self, app->model);
    else if (self->tab == FLAME || self->tab == WAITING)
        ct_flame_fill(&self->view.flame, &self->view.profile);
    else
        ct_profile_view_cut(&self->view, tabs[self->tab].cut, self->screen.filter, selected);
    if (self->tab == WAITING)
        ct_profile_view_list_waits(&self->view, self->screen.filter);
    self->due_ns = app->clock_ns + CT_MAX(REFRESH_NS, 50 * (ct_now_ns() - app->clock_ns));
}

/* ---- Drawing ---- */

static void draw_nothing(const struct functions_screen *self, struct ct_app *app,
                         struct ct_rect rect)
{
    const char *words = "Nothing was sampled in this stretch.";
    bool is_live = app->engine->crew;
    if (self->tab == CALLS)
        words = is_live ? "No calls are being timed. F chooses the functions."
                        : "No calls were timed. Record with -f.";
    else if (!self->view.profile.track && self->tab == WAITING &&
             track_shown(&(struct functions_screen){ 0 }, &app->model->catalog))
        words = "Waits are followed in a workload, or everywhere with -s profile,waiting=yes.";
    else if (!self->view.profile.track)
        words = is_live ? "There is no profile yet. P starts one."
                        : "There is no profile. Record with --profile.";
    rect = ct_inset(rect, 1, rect.height > 4);
    ct_draw_wrapped(&app->canvas, &rect, CT_ROLE_MUTED, words);
    ct_each(status, &app->model->catalog.statuses) {
        if (status->cause && ct_streq(status->source, self->tab == CALLS ? "calls" : "profile")) {
            ct_draw_wrapped(&app->canvas, &rect, CT_ROLE_WARNING, status->cause);
            ct_draw_wrapped(&app->canvas, &rect, CT_ROLE_TEXT, ct_or(status->remedy, ""));
        }
    }
}

static void draw_captions(const struct functions_screen *self, struct ct_app *app,
                          struct ct_panel *panel)
{
    struct ct_canvas *canvas = &app->canvas;
    bool has_room = panel->top.width >= 96;
    for (enum tab tab = 0; tab < TABS; tab++)
        if (has_room || tab == self->tab)
            ct_draw_caption(canvas, &panel->top,
                            tab == self->tab ? CT_ROLE_SELECTED : CT_ROLE_MUTED, tabs[tab].name);
    bool is_selected = ct_view_has_selection(&app->view);
    ct_draw_caption_right(canvas, &panel->top, is_selected ? CT_ROLE_CURSOR : CT_ROLE_MUTED,
                          ct_show("%s%s", is_selected ? "A→B " : "",
                                  ct_show_duration(ct_range_length_ns(self->range)).text)
                              .text);
    ct_each(area, &app->engine->settings->areas)
        ct_draw_caption_right(canvas, &panel->top, CT_ROLE_WARNING, *area);
    char *summary = self->view.profile.track
                        ? ct_profile_summary(&self->view.profile)
                        : ct_strdup(self->tab == CALLS ? self->slowdown.text : "");
    struct ct_rect lines = ct_cut_bottom(
        &panel->inside, *summary ? ct_wrapped_height(summary, CT_MAX(panel->inside.width, 1)) : 0);
    ct_draw_wrapped(canvas, &lines, CT_ROLE_MUTED, summary);
    free(summary);
}

static bool has_calls(const struct ct_catalog *catalog)
{
    ct_each(def, &catalog->defs)
        if ((*def)->tracks.count && ct_track_is_calls((*def)->tracks.at[0]))
            return true;
    return false;
}

static void draw(struct ct_screen *screen, struct ct_app *app, struct ct_rect rect)
{
    struct functions_screen *self = own(screen);
    if (!self->has_chosen_tab && self->tab != CALLS && !track_shown(self, &app->model->catalog) &&
        has_calls(&app->model->catalog))
        self->tab = CALLS;
    refresh(self, app);
    screen->list.hides_selection = false;
    if (rect.height >= 20)
        ct_scope_draw(app, ct_cut_top(&rect, CT_CLAMP(rect.height / 4, 6, 12)), false);
    struct ct_panel panel = ct_app_panel(app, rect, "Functions");
    draw_captions(self, app, &panel);
    if (self->tab == CALLS ? !self->calls.count && !*screen->filter
                           : !self->view.profile.stacks.count)
        draw_nothing(self, app, panel.inside);
    else if (self->tab == CALLS)
        ct_timed_draw(app, panel.inside, &panel.bottom, &self->calls);
    else if (self->tab == FLAME)
        ct_profile_view_draw_flame(&self->view, &app->canvas, panel.inside, screen->filter);
    else if (self->tab == WAITING)
        ct_profile_view_draw_waits(&self->view, &app->canvas, &panel);
    else
        ct_profile_view_draw_rows(&self->view, &app->canvas, &panel);
}

/* ---- Keys ---- */

static void show_tab(struct functions_screen *self, struct ct_app *app, enum tab tab)
{
    self->tab = tab;
    self->has_chosen_tab = true;
    self->screen.list = (struct ct_list){ 0 };
    refresh(self, app);
}

static void toggle_profile(struct functions_screen *self, struct ct_app *app)
{
    if (!ct_app_is_measuring(app))
        return;
    const struct ct_intake *intake = ct_crew_find(app->engine->crew, "profile");
    if (intake && intake->items.count) {
        ct_engine_clear_items(app->engine, "profile");
        ct_app_say(app, "the profile is off");
    } else {
        ct_engine_set_item(app->engine, "profile", "auto", true);
        show_tab(self, app, self->tab == CALLS ? FUNCTIONS : self->tab);
    }
}

static bool take_areas(struct ct_app *app, struct ct_answer answer, struct ct_error *err)
{
    struct ct_settings *settings = app->engine->settings;
    ct_strings areas = { 0 };
    ct_text_split(&areas, answer.text);
    bool ok = ct_focus_set(&app->model->focus, &areas, settings->cpus, err);
    ct_strings_free(ok ? &settings->areas : &areas);
    if (ok)
        settings->areas = areas;
    return ok;
}

static const char *selected_function(const struct functions_screen *self)
{
    const struct ct_profile_frame *frame =
        self->tab == FLAME && self->view.flame.tree.count
            ? self->view.flame.tree.at[self->view.flame.selected].frame
            : NULL;
    if (self->screen.list.selected < self->calls.count)
        return ct_or(self->calls.at[self->screen.list.selected].track->signal->item, "");
    if (self->tab == FUNCTIONS && ct_profile_view_row(&self->view))
        return ct_profile_view_row(&self->view)->frame->function;
    return frame && frame->is_code ? frame->frame.function : "";
}

static void choose(struct functions_screen *self, struct ct_app *app)
{
    size_t index = self->screen.list.selected;
    if (index < self->calls.count) {
        ct_timed_go_to_longest(app, &self->calls.at[index]);
    } else if (self->tab == FUNCTIONS && ct_profile_view_row(&self->view)) {
        uint64_t key = ct_profile_view_row(&self->view)->key;
        show_tab(self, app, FLAME);
        ct_flame_find(&self->view.flame, key);
    } else if (index < self->view.waits.count) {
        uint64_t key = self->view.waits.at[index]->frame->key;
        const struct ct_track *waiting = self->view.profile.track;
        for (self->tab = FLAME; track_shown(self, &app->model->catalog) != waiting;)
            self->turn++;
        show_tab(self, app, FLAME);
        ct_flame_find(&self->view.flame, key);
    }
}

static bool act(struct ct_screen *screen, struct ct_app *app, enum ct_action action)
{
    static const struct ct_question areas = {
        "Function areas",
        "Names, motor.c:*, libfoo.so:step#, with commas between; nothing for everything",
        take_areas, false
    };
    struct functions_screen *self = own(screen);
    refresh(self, app);
    /* Left and right are the cursor's until up or down says that the graph is meant. */
    if (self->tab == FLAME && (action == CT_ACT_UP || action == CT_ACT_DOWN))
        app->view.active_cursor = -1;
    bool is_cursor =
        app->view.active_cursor >= 0 && (action == CT_ACT_EARLIER || action == CT_ACT_LATER);
    if (self->tab == FLAME && !is_cursor && ct_flame_act(&self->view.flame, action))
        return true;
    if (action == CT_ACT_NEXT_TAB || action == CT_ACT_PREVIOUS_TAB)
        show_tab(self, app, (self->tab + (action == CT_ACT_NEXT_TAB ? 1 : TABS - 1)) % TABS);
    else if (action == CT_ACT_NEXT_PROFILE)
        self->turn++;
    else if (action == CT_ACT_PROFILE)
        toggle_profile(self, app);
    else if (action == CT_ACT_TIME_CALLS)
        ct_timed_ask(app, selected_function(self));
    else if (action == CT_ACT_AREAS)
        ct_prompt_open(app, &areas, "");
    else if (action == CT_ACT_CHOOSE)
        choose(self, app);
    else
        return false;
    if (action == CT_ACT_TIME_CALLS && app->dialog)
        show_tab(self, app, CALLS);
    return true;
}

static bool point(struct ct_screen *screen, struct ct_input input)
{
    return own(screen)->tab == FLAME && ct_flame_point(&own(screen)->view.flame, input);
}

bool ct_functions_act(struct ct_app *app, enum ct_action action)
{
    if (action < CT_ACT_PROFILE || action > CT_ACT_NEXT_PROFILE)
        return false;
    bool is_there = app->screen->class == &ct_functions_screen;
    ct_app_show(app, &ct_functions_screen);
    return (!is_there && action >= CT_ACT_NEXT_TAB) || act(app->screen, app, action);
}

static void fini(struct ct_screen *screen)
{
    ct_profile_view_clear(&own(screen)->view);
    ct_profile_fini(&own(screen)->view.profile);
    ct_flame_fini(&own(screen)->view.flame);
    ct_vec_free(&own(screen)->calls);
}

const struct ct_screen_class ct_functions_screen = {
    .name = "Functions",
    .size = sizeof(struct functions_screen),
    .hints = { { "v", "view" },
               { "P", "profile" },
               { "F", "time calls" },
               { "A", "area" },
               { "Enter", "go to" } },
    .draw = draw,
    .act = act,
    .point = point,
    .fini = fini,
};
