#include "tui/sides.h"

#include "base/file.h"
#include "base/text.h"
#include "tui/dialog.h"

#include <unistd.h>

static void set_side(struct ct_sides *sides, int side, struct ct_moment moment)
{
    ct_recording_close(sides->moments[side].recording);
    sides->moments[side] = moment;
    sides->revision++;
}

void ct_sides_fini(struct ct_sides *sides)
{
    for (int side = 0; side < 2; side++)
        set_side(sides, side, (struct ct_moment){ 0 });
}

static struct ct_moment moment_of(const struct ct_note *snapshot)
{
    return (struct ct_moment){ .time_ns = snapshot->time_ns,
                               .title = ct_show("snapshot %s", snapshot->name) };
}

static struct ct_moment start_of_run(const struct ct_app *app)
{
    return (struct ct_moment){ .time_ns = ct_app_run_shown(app)->start_ns,
                               .title = { "the start" } };
}

static const struct ct_moment now = { .time_ns = CT_FOREVER, .title = { "now" } };

void ct_sides_take_delta(struct ct_sides *sides, const struct ct_app *app)
{
    const struct ct_note *snapshot = ct_latest_snapshot(app->model, ct_view_instant(&app->view));
    struct ct_range range = ct_view_range(&app->view);
    if (ct_view_has_selection(&app->view)) {
        set_side(sides, 0,
                 (struct ct_moment){ .time_ns = range.from_ns,
                                     .title = ct_show_clock(range.from_ns, 3) });
        set_side(
            sides, 1,
            (struct ct_moment){ .time_ns = range.to_ns, .title = ct_show_clock(range.to_ns, 3) });
    } else {
        set_side(sides, 0, snapshot ? moment_of(snapshot) : start_of_run(app));
        set_side(sides, 1, now);
    }
}

struct ct_stretch ct_sides_stretch(const struct ct_sides *sides, const struct ct_app *app, int side)
{
    const struct ct_moment *moment = &sides->moments[side];
    struct ct_model *model = moment->recording ? moment->recording->model : app->model;
    int64_t to_ns = moment->time_ns == CT_FOREVER ? ct_view_instant(&app->view) : moment->time_ns;
    int64_t start_ns = ct_run_at(&model->catalog, to_ns)->start_ns;
    return (struct ct_stretch){ model,
                                { moment->is_whole || !start_ns ? -CT_FOREVER : start_ns, to_ns } };
}

struct ct_comparison ct_sides_compare(const struct ct_sides *sides, const struct ct_app *app)
{
    struct ct_stretch a = ct_sides_stretch(sides, app, 0), b = ct_sides_stretch(sides, app, 1);
    /* Imported files have no runs, and so the same id. */
    uint64_t run_id = ct_run_at(&a.model->catalog, a.range.to_ns)->id;
    if (run_id == ct_run_at(&b.model->catalog, b.range.to_ns)->id && (run_id || a.model == b.model))
        return ct_compare_instants(a.model, a.range.to_ns, b.model, b.range.to_ns,
                                   CT_BASIS_AUTOMATIC);
    ct_side runs_a = { 0 }, runs_b = { 0 };
    ct_side_add(&runs_a, a.model, a.range);
    ct_side_add(&runs_b, b.model, b.range);
    struct ct_comparison comparison =
        ct_compare_sides(&runs_a, &runs_b, (struct ct_comparison_options){});
    ct_vec_free(&runs_a);
    ct_vec_free(&runs_b);
    return comparison;
}

/* ---- Choosing ---- */

enum {
    NOW,
    START,
    SNAPSHOT,
    FILE_RANGE
};

struct chooser {
    struct ct_picker picker;
    struct ct_sides *sides;
    int side;
};

static void offer(struct ct_picker *picker, int sort, const char *name, const char *detail,
                  const char *help)
{
    if (ct_text_matches(picker->query.text, name) ||
        ct_text_matches(picker->query.text, ct_or(help, "")))
        ct_picker_add(picker, name, detail, help)->sort = sort;
}

static void fill(struct ct_picker *picker, struct ct_app *app)
{
    const struct ct_catalog *catalog = &app->model->catalog;
    offer(picker, NOW, "now", NULL, "follows the instant that is shown");
    for (size_t i = catalog->notes.count; i--;)
        if (catalog->notes.at[i].kind == CT_SNAPSHOT)
            offer(picker, SNAPSHOT, catalog->notes.at[i].name,
                  ct_show_clock(catalog->notes.at[i].time_ns, 1).text,
                  ct_or(catalog->notes.at[i].text, "a snapshot of this run"));
    offer(picker, START, "the start", NULL, NULL);

    char *folder = ct_state_path("");
    ct_strings names = { 0 };
    if (folder)
        ct_list_folder(&names, "%s", folder);
    for (size_t i = names.count; i--;)
        offer(picker, FILE_RANGE, names.at[i], "saved", NULL);
    if (*picker->query.text)
        ct_picker_add(picker, picker->query.text, "as typed", "a recording: FILE, or FILE@SNAPSHOT")
            ->sort = FILE_RANGE;
    ct_strings_free(&names);
    free(folder);
}

static bool open_moment(struct ct_moment *moment, const char *operand, struct ct_error *err)
{
    char *path = ct_operand_path(operand);
    const char *when = operand + strlen(path);
    moment->title = ct_show("%s", basename(operand));
    moment->recording = ct_engine_open_other(path, err);
    moment->is_whole = !*when;
    free(path);
    if (moment->recording && ct_model_find_time(moment->recording->model, *when ? when + 1 : "end",
                                                &moment->time_ns, err))
        return true;
    ct_recording_close(moment->recording);
    return false;
}

static bool choose(struct ct_picker *picker, struct ct_app *app, const struct ct_choice *choice,
                   uint32_t key)
{
    (void)key;
    struct chooser *self = ct_container_of(picker, struct chooser, picker);
    struct ct_moment moment = choice->sort == NOW     ? now
                              : choice->sort == START ? start_of_run(app)
                                                      : (struct ct_moment){ 0 };
    if (choice->sort == SNAPSHOT)
        moment = moment_of(ct_find_snapshot(&app->model->catalog, choice->name));
    if (choice->sort == FILE_RANGE) {
        char *saved = ct_state_path(choice->name);
        bool is_open = open_moment(
            &moment, saved && access(saved, F_OK) == 0 ? saved : choice->name, &picker->notice);
        free(saved);
        if (!is_open)
            return true;
    }
    set_side(self->sides, self->side, moment);
    return false;
}

void ct_sides_ask(struct ct_sides *sides, struct ct_app *app, int side)
{
    static const struct ct_picker_class classes[] = {
        { "Side A", .size = sizeof(struct chooser), .hints = { { "Enter", "choose" } },
          .fill = fill, .choose = choose },
        { "Side B", .size = sizeof(struct chooser), .hints = { { "Enter", "choose" } },
          .fill = fill, .choose = choose },
    };
    struct chooser *self =
        ct_container_of(ct_picker_open(app, &classes[side]), struct chooser, picker);
    self->sides = sides;
    self->side = side;
}
