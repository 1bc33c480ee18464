#include "tui/actions.h"

#include "base/file.h"
#include "base/text.h"
#include "engine/listing.h"
#include "engine/switches.h"
#include "tui/dialog.h"
#include "tui/functions.h"
#include "tui/terminal_screen.h"

#include <malloc.h>
#include <unistd.h>

/* ---- The workload ---- */

static void forget_items(struct ct_app *app, ct_wishes *wishes)
{
    while (wishes->count) {
        ct_scope_show_item(app, wishes->at[0].text, false);
        ct_wishes_remove(wishes, wishes->at[0].text);
    }
}

void ct_act_attach(struct ct_app *app, pid_t pid)
{
    struct ct_settings *settings = app->engine->settings;
    struct ct_error err;
    if (settings->command) {
        ct_app_say(app, "a dashboard that has launched a command cannot attach to another process");
        return;
    }
    forget_items(app, &settings->watches);
    forget_items(app, &settings->functions);
    settings->pid = pid;
    app->is_attached = pid;
    if (!ct_engine_start(app->engine, &err)) {
        if (pid)
            ct_act_attach(app, 0);
        ct_app_complain(app, &err);
        return;
    }
    malloc_trim(0); /* the last workload's debug information can be large */
    app->view.since_ns = app->engine->crew->run.start_ns;
    ct_view_clear_cursors(&app->view);
    app->view.motion = CT_FOLLOWING;
}

void ct_act_on_ending(struct ct_app *app)
{
    const struct ct_workload *workload = &app->engine->workload;
    if (app->is_ending || app->engine->settings->duration_ns) {
        app->requests |= CT_WANTS_QUIT;
        return;
    }
    if (app->engine->feed == CT_FEED_STREAM)
        ct_app_say(app, "the stream has ended; q quits");
    else
        ct_app_say(app, "%s has ended; %s", workload->name,
                   app->is_attached ? "Esc goes back to the machine" : "q quits");
}

static void end_workload(struct ct_app *app)
{
    /* It leads a process group, which is all that a Ctrl-C in a shell would reach. */
    pid_t pid = app->engine->crew->workload.pid;
    pid_t target = getpgid(pid) == pid ? -pid : pid;
    kill(target, app->is_ending ? SIGKILL : SIGTERM);
    kill(target, SIGCONT); /* a stopped process does not act on SIGTERM */
    app->engine->crew->run.is_partial = true;
    app->is_ending = true;
    ct_app_say(app, "waiting for it to end; q offers to kill it or leave it running");
}

static void farewell_draw(struct ct_dialog *dialog, struct ct_app *app, struct ct_rect rect)
{
    (void)dialog;
    const struct ct_run *run = ct_run_at(&app->model->catalog, app->model->end_ns);
    struct ct_panel panel = ct_draw_dialog(app, rect, 64, 5 + app->is_command_waiting, "Quit");
    struct ct_rect words = ct_inset(panel.inside, 0, panel.inside.height > 2);
    ct_draw_wrapped(&app->canvas, &words, CT_ROLE_BRIGHT,
                    ct_show("Leave %s (%d) running?", ct_or(run->workload, "it"), run->pid).text);
    if (app->is_command_waiting)
        ct_draw_wrapped(&app->canvas, &words, CT_ROLE_WARNING,
                        "It is waiting for input, and would get none.");
    ct_app_hint(app, &panel.bottom, (struct ct_hint){ "Esc", "stay" });
    ct_app_hint(app, &panel.bottom,
                (struct ct_hint){ "n", app->is_ending ? "kill it (SIGKILL)" : "end it" });
    ct_app_hint(app, &panel.bottom, (struct ct_hint){ "y", "leave it running" });
}

static bool farewell_input(struct ct_dialog *dialog, struct ct_app *app, struct ct_input input)
{
    (void)dialog;
    bool is_no = input.key == 'n' || input.key == 'N';
    bool is_yes = input.key == 'y' || input.key == 'Y' || input.key == CT_KEY_ENTER ||
                  ct_action_for(input.key) == CT_ACT_QUIT;
    if (is_no && app->engine->crew)
        end_workload(app);
    else if (is_yes || is_no)
        app->requests |= CT_WANTS_QUIT;
    return !is_yes && !is_no && input.key != CT_KEY_ESCAPE;
}

static void quit(struct ct_app *app)
{
    const struct ct_crew *crew = app->engine->crew;
    if (!crew || !crew->workload.launched || app->owns_workload) {
        app->requests |= CT_WANTS_QUIT;
        return;
    }
    struct ct_dialog *dialog = ct_new(struct ct_dialog);
    *dialog = (struct ct_dialog){ .draw = farewell_draw, .input = farewell_input };
    ct_app_open(app, dialog);
}

/* ---- Getting about ---- */

static void go_back(struct ct_app *app)
{
    if (*app->screen->filter)
        *app->screen->filter = '\0';
    else if (ct_view_clear_cursors(&app->view))
        return;
    else if (app->view.motion == CT_HELD && app->engine->feed != CT_FEED_FILE)
        app->view.motion = CT_FOLLOWING;
    else if (app->screen != app->screens.at[0])
        app->screen = app->screens.at[0];
    else if (app->is_attached)
        ct_act_attach(app, 0);
    else
        app->screen->list = (struct ct_list){ .hides_selection = true };
}

static void turn_screen(struct ct_app *app, size_t by)
{
    size_t index = 0;
    while (app->screens.at[index] != app->screen)
        index++;
    app->screen = app->screens.at[(index + by) % app->screens.count];
}

static bool take_filter(struct ct_app *app, struct ct_answer answer, struct ct_error *err)
{
    (void)err;
    ct_replace(&app->screen->filter, answer.text);
    return true;
}

static bool take_time(struct ct_app *app, struct ct_answer answer, struct ct_error *err)
{
    int64_t time_ns;
    if (!ct_model_find_time(app->model, answer.text, &time_ns, err))
        return false;
    ct_view_go_to(&app->view, app->model, time_ns);
    return true;
}

/* ---- Measuring ---- */

static void count_next_set(struct ct_app *app)
{
    enum {
        MOST_SETS = 64
    };
    struct ct_listing *listing = ct_listing_start(app->engine->settings, "perf", 0, "", MOST_SETS);
    const struct ct_error *problem;
    const ct_offers *offers = ct_listing_result(listing, true, &problem);
    size_t sets = 0, next = 0;
    for (; sets < offers->count && offers->at[sets].is_set; sets++)
        if (app->event_set && ct_streq(offers->at[sets].item, app->event_set))
            next = sets + 1;
    if (sets) {
        const struct ct_offer *set = &offers->at[next % sets];
        if (app->event_set)
            ct_engine_set_item(app->engine, "perf", app->event_set, false);
        ct_engine_set_item(app->engine, "perf", set->item, true);
        ct_replace(&app->event_set, set->item);
        ct_app_say(app, "counting the set %s: %s", set->item, set->help);
    } else if (problem) {
        ct_app_complain(app, problem);
    }
    ct_listing_free(listing);
}

static bool take_formula(struct ct_app *app, struct ct_answer answer, struct ct_error *err)
{
    size_t known = app->model->catalog.tracks.count;
    if (!ct_engine_add_formula(app->engine, answer.text, err))
        return false;
    for (size_t i = known; i < app->model->catalog.tracks.count; i++)
        if (ct_track_is_all(app->model->catalog.tracks.at[i]))
            ct_scope_toggle(app, app->model->catalog.tracks.at[i]);
    return true;
}

static bool take_setup_path(struct ct_app *app, struct ct_answer answer, struct ct_error *err)
{
    if (!answer.is_repeated && access(answer.text, F_OK) == 0)
        return ct_reject(err, "Enter again replaces it", "%s exists", answer.text);
    char *own = ct_config_path("");
    bool ok = !own || !ct_starts_with(answer.text, own) || ct_make_folder(own, err);
    free(own);
    ct_scope_remember(app);
    if (!ok || !ct_settings_save(app->engine->settings, answer.text, err))
        return false;
    ct_app_say(app, "saved the set-up as %s", answer.text);
    return true;
}

static void ask_setup_path(struct ct_app *app)
{
    static const struct ct_question question = {
        "Save the set-up as",
        "`countertop -c FILE` starts with it. Your own config.ini is read at every start.",
        take_setup_path, false
    };
    /* Watches and timed calls belong to one program, and so not in the file that every run reads.
     */
    const struct ct_settings *settings = app->engine->settings;
    char *own =
        settings->watches.count || settings->functions.count ? NULL : ct_config_path("config.ini");
    ct_prompt_open(app, &question, ct_or(own, "countertop.ini"));
    free(own);
}

/* ---- Keeping ---- */

static bool take_annotation(struct ct_app *app, struct ct_answer answer, struct ct_error *err)
{
    struct ct_note *note = ct_latest_snapshot(app->model, CT_FOREVER);
    char *copy = ct_strdup(answer.text), *colon = strchr(copy, ':');
    if (colon)
        *colon = '\0';
    const char *name = ct_text_trim(copy);
    const struct ct_note *namesake = ct_find_snapshot(&app->model->catalog, name);
    bool ok = !namesake || namesake == note ||
              ct_reject(err, "choose another name", "there is already a snapshot `%s`", name);
    if (ok)
        ct_engine_annotate(app->engine, note, *name && !namesake ? name : NULL,
                           colon ? ct_text_trim(colon + 1) : NULL);
    free(copy);
    return ok;
}

static void toggle_recording(struct ct_app *app)
{
    struct ct_recorder *recorder = &app->engine->recorder;
    struct ct_error err;
    if (app->engine->feed == CT_FEED_FILE) {
        ct_app_say(app, "this is a recording already");
    } else if (recorder->writer) {
        ct_news_say(&app->engine->news, "recorded %s", recorder->path);
        ct_recorder_stop(recorder);
    } else if (ct_recorder_start(recorder, NULL, &err)) {
        ct_news_say(&app->engine->news, "recording to %s", recorder->path);
    } else {
        ct_app_complain(app, &err);
    }
}

void ct_act(struct ct_app *app, enum ct_action action)
{
    static const struct ct_question
        filter = { "Filter", "", take_filter, true },
        go_to = { "Go to", "a time such as 2.5s, -10s from the end, or a snapshot's name",
                  take_time, false },
        formula = { "Add a formula", "NAME=FORMULA, as in depth=var.ring.head-var.ring.tail",
                    take_formula, false },
        annotation = { "Name the latest snapshot", "NAME, or NAME: a remark", take_annotation,
                       false };
    struct ct_engine *engine = app->engine;
    switch (action) {
    case CT_ACT_QUIT:
        quit(app);
        break;
    case CT_ACT_HELP:
        ct_help_open(app);
        break;
    case CT_ACT_BACK:
        go_back(app);
        break;
    case CT_ACT_NEXT_SCREEN:
    case CT_ACT_PREVIOUS_SCREEN:
        turn_screen(app, action == CT_ACT_NEXT_SCREEN ? 1 : app->screens.count - 1);
        break;
    case CT_ACT_FILTER:
        ct_prompt_open(app, &filter, app->screen->filter);
        break;
    case CT_ACT_TAKE_KEYBOARD:
        ct_terminal_screen_take_keyboard(app);
        break;
    case CT_ACT_THEME:
        ct_replace(&engine->settings->theme,
                   ct_theme_after(ct_or(engine->settings->theme, "dark")));
        ct_app_say(app, "theme %s", engine->settings->theme);
        app->requests |= CT_WANTS_THEME;
        break;
    case CT_ACT_REDRAW:
    case CT_ACT_SUSPEND:
        app->requests |= action == CT_ACT_REDRAW ? CT_WANTS_REDRAW : CT_WANTS_SUSPEND;
        break;
    case CT_ACT_COUNTERS:
        ct_counters_dialog_open(app);
        break;
    case CT_ACT_WATCH:
        if (ct_app_is_measuring(app))
            ct_watch_dialog_open(app);
        break;
    case CT_ACT_FORMULA:
        ct_prompt_open(app, &formula, "");
        break;
    case CT_ACT_NEXT_SET:
        if (ct_app_is_measuring(app))
            count_next_set(app);
        break;
    case CT_ACT_PAUSE_COUNTERS:
        if (ct_app_is_measuring(app))
            ct_engine_pause(engine, !engine->crew->is_paused);
        break;
    case CT_ACT_RESET:
        app->view.since_ns = app->view.now_ns;
        ct_app_say(app, "totals and statistics now count from %s",
                   ct_show_clock(app->view.now_ns, 1).text);
        break;
    case CT_ACT_SAVE_SETUP:
        ask_setup_path(app);
        break;
    case CT_ACT_GO_TO:
        ct_prompt_open(app, &go_to, "");
        break;
    case CT_ACT_SNAPSHOT:
        ct_engine_snapshot(engine, NULL, ct_view_instant(&app->view));
        break;
    case CT_ACT_ANNOTATE:
        if (ct_latest_snapshot(app->model, CT_FOREVER))
            ct_prompt_open(app, &annotation, "");
        else
            ct_app_say(app, "there is no snapshot yet; s takes one");
        break;
    case CT_ACT_DELTA:
    case CT_ACT_OPEN:
        ct_app_show(app, &ct_compare_screen);
        app->screen->class->act(app->screen, app, action);
        break;
    case CT_ACT_RECORD:
        toggle_recording(app);
        break;
    default:
        if (!ct_functions_act(app, action))
            ct_scope_act(app, action);
    }
}
