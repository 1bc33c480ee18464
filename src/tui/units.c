/* The Units screen: each accelerator, and then any signal that has instances, as a bar or a cell
 * for each. */
#include "tui/details.h"
#include "tui/device_panel.h"
#include "tui/meters.h"

#include "base/text.h"

/* A live device is judged by its last seconds, and not anew for every frame. */
#define RECENT_NS (2 * CT_SECOND)
#define STALE_NS (250 * CT_MS)
#define PAGE_ROWS 10

struct units_screen {
    struct ct_screen screen;
    uint64_t signature; /* of the catalog and the filter */
    ct_tracks firsts;   /* an instance of each signal */
    const struct ct_def *shown;
    ct_tracks instances; /* of that one */

    ct_devices devices; /* they come first in the list */
    struct ct_range judged;
    uint64_t judged_signature;
    struct ct_device_view device_view;
};

static struct units_screen *own(struct ct_screen *screen)
{
    return ct_container_of(screen, struct units_screen, screen);
}

static void choose_signals(struct units_screen *self, const struct ct_catalog *catalog)
{
    uint64_t signature = ct_hash(catalog->revision, self->screen.filter);
    if (signature == self->signature)
        return;
    self->signature = signature;
    self->shown = NULL;
    self->firsts.count = 0;
    ct_each(it, &catalog->defs) {
        const struct ct_def *def = *it;
        if (def->tracks.count > (ct_find_instance(catalog, def, NULL) != NULL) &&
            def->signal.kind != CT_EVENT && !ct_is_of_device(&def->signal) &&
            ct_text_matches(self->screen.filter, def->signal.name))
            ct_push(&self->firsts, def->tracks.at[0]);
    }
    ct_sort(&self->firsts, ct_track_order);
}

static void choose_instances(struct units_screen *self, const struct ct_def *def)
{
    if (self->shown == def)
        return;
    self->shown = def;
    self->instances.count = 0;
    ct_each(track, &def->tracks)
        if (!ct_track_is_all(*track))
            ct_push(&self->instances, *track);
    ct_sort(&self->instances, ct_topology_order);
}

static void choose_devices(struct units_screen *self, struct ct_app *app)
{
    const struct ct_view *view = &app->view;
    struct ct_range range = ct_view_range(view);
    bool is_live = ct_engine_is_fed(app->engine), is_chosen = ct_view_has_selection(view);
    if (is_live && !is_chosen)
        range.from_ns = CT_MAX(range.from_ns, range.to_ns - RECENT_NS);
    bool is_recent = is_live && view->motion == CT_FOLLOWING && !is_chosen &&
                     llabs(range.to_ns - self->judged.to_ns) < STALE_NS;
    if (self->judged_signature == self->signature &&
        (is_recent || memcmp(&range, &self->judged, sizeof range) == 0))
        return;
    self->judged = range;
    self->judged_signature = self->signature;
    ct_devices_free(&self->devices);
    self->devices = ct_devices_find(app->model, range, !is_live && !is_chosen);
    for (size_t i = self->devices.count; i--;) {
        if (!ct_text_matches(self->screen.filter, self->devices.at[i].name)) {
            ct_device_fini(&self->devices.at[i]);
            ct_erase(&self->devices, i, 1);
        }
    }
}

/* NULL if a signal is selected. */
static const struct ct_device *selected_device(const struct units_screen *self)
{
    size_t selected = self->screen.list.selected;
    return selected < self->devices.count ? &self->devices.at[selected] : NULL;
}

static void draw(struct ct_screen *screen, struct ct_app *app, struct ct_rect rect)
{
    struct units_screen *self = own(screen);
    struct ct_list *list = &screen->list;
    choose_signals(self, &app->model->catalog);
    choose_devices(self, app);
    size_t devices = self->devices.count;
    list->hides_selection = false;
    struct ct_panel panel =
        ct_app_panel(app, ct_cut_left(&rect, CT_MIN(rect.width / (devices ? 5 : 3), 34)), "Units");
    size_t end = ct_list_place(list, panel.inside, devices + self->firsts.count);
    for (size_t i = list->first; i < end; i++) {
        struct ct_rect line = ct_list_row(list, i);
        ct_draw_name(&app->canvas, &line, line.width, i < devices ? CT_ROLE_BRIGHT : CT_ROLE_TEXT,
                     i < devices ? self->devices.at[i].name
                                 : self->firsts.at[i - devices]->signal->name);
    }
    ct_list_finish(&app->canvas, list, &panel.bottom);
    if (selected_device(self))
        ct_draw_device(app, rect, selected_device(self), &self->device_view);
    if (selected_device(self) || !self->firsts.count)
        return;

    const struct ct_def *def = self->firsts.at[list->selected - devices]->def;
    choose_instances(self, def);
    panel = ct_draw_panel(&app->canvas, rect, def->signal.name);
    ct_draw_caption(&app->canvas, &panel.top, CT_ROLE_WARNING, ct_or(def->signal.caveat, ""));
    ct_draw_meters(app, panel.inside, &panel.top, &self->instances);
    ct_draw_caption(&app->canvas, &panel.bottom, CT_ROLE_MUTED, ct_or(def->signal.help, ""));
}

/* Its lanes are those of what works or moves data. */
static void show_lanes(struct ct_app *app, const struct ct_device *device)
{
    ct_each(part, &device->parts)
        if (part->track && part->role != CT_PART_BANK && !ct_scope_has(&app->scope, part->track) &&
            app->scope.channels.count < CT_MAX_CHANNELS)
            ct_scope_toggle(app, app->model->catalog.tracks.at[part->track->id - 1]);
    ct_app_show(app, &ct_scope_screen);
}

static bool act_on_device(struct units_screen *self, struct ct_app *app, enum ct_action action)
{
    struct ct_device_view *view = &self->device_view;
    if (action == CT_ACT_CHOOSE)
        show_lanes(app, selected_device(self));
    else if (action == CT_ACT_OVERLAY)
        view->shows_stalls = !view->shows_stalls;
    else if (action == CT_ACT_PAGE_UP || action == CT_ACT_PAGE_DOWN)
        view->scroll =
            CT_MAX(view->scroll + (action == CT_ACT_PAGE_UP ? -PAGE_ROWS : PAGE_ROWS), 0);
    else
        return false;
    return true;
}

static bool act(struct ct_screen *screen, struct ct_app *app, enum ct_action action)
{
    struct units_screen *self = own(screen);
    if (selected_device(self))
        return act_on_device(self, app, action);
    if (action != CT_ACT_CHOOSE || !self->shown)
        return false;
    ct_each(track, &self->instances)
        ct_scope_toggle(app, *track);
    return true;
}

static void fini(struct ct_screen *screen)
{
    ct_devices_free(&own(screen)->devices);
    ct_vec_free(&own(screen)->firsts);
    ct_vec_free(&own(screen)->instances);
}

const struct ct_screen_class ct_units_screen = {
    .name = "Units",
    .size = sizeof(struct units_screen),
    .hints = { { "/", "filter" }, { "Enter", "to the scope" }, { "c", "counters" } },
    .draw = draw,
    .act = act,
    .fini = fini,
};
