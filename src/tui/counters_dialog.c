/* Every signal, perf event and item of a plugin, to be switched on and off. */
#include "tui/dialog.h"

#include "base/text.h"
#include "engine/listing.h"
#include "engine/switches.h"

/* A choice's sort is this, or the index of the shelf that it is from. */
enum {
    SIGNAL = -1
};

/* What one source offers. */
struct shelf {
    struct ct_listing *listing;
    const ct_offers *offers; /* NULL until they come */
    struct ct_map failed;    /* during a fill: from an item to the index + 1 of its status */
};

struct counters_dialog {
    struct ct_picker picker;
    CT_VEC(struct shelf) shelves; /* perf's first; none if there are no sources to ask */
    uint64_t revision;
    size_t items_on;
};

static struct counters_dialog *own(struct ct_picker *picker)
{
    return ct_container_of(picker, struct counters_dialog, picker);
}

static size_t count_items(const struct ct_app *app, const struct shelf *shelf)
{
    const struct ct_crew *crew = app->engine->crew;
    const struct ct_intake *intake =
        crew ? ct_crew_find(crew, ct_listing_source(shelf->listing)) : NULL;
    return intake ? intake->items.count : 0;
}

static void tend(struct ct_picker *picker, struct ct_app *app)
{
    struct counters_dialog *self = own(picker);
    size_t items_on = 0;
    picker->dialog.is_waiting = false;
    ct_each(shelf, &self->shelves) {
        const struct ct_error *problem;
        if (!shelf->offers &&
            (shelf->offers = ct_listing_result(shelf->listing, false, &problem))) {
            picker->notice = problem ? *problem : picker->notice;
            picker->is_stale = true;
        }
        picker->dialog.is_waiting |= !shelf->offers;
        items_on += count_items(app, shelf);
    }
    picker->is_stale |=
        self->revision != app->model->catalog.revision || self->items_on != items_on;
    self->revision = app->model->catalog.revision;
    self->items_on = items_on;
}

static void add_offer(struct ct_picker *picker, struct ct_app *app, const struct shelf *shelf,
                      const struct ct_offer *offer, const char *detail)
{
    /* An item that could not be added says why, in place of what it is. */
    uint32_t failure = ct_map_get(&shelf->failed, ct_hash(0, offer->item));
    struct ct_choice *choice =
        ct_picker_add(picker, offer->item, detail,
                      failure ? app->model->catalog.statuses.at[failure - 1].cause : offer->help);
    choice->state = ct_engine_has_item(app->engine, ct_listing_source(shelf->listing), offer->item)
                        ? CT_ON
                        : CT_OFF;
    choice->sort = (int)(shelf - own(picker)->shelves.at);
}

static void add_signals(struct ct_picker *picker, struct ct_app *app)
{
    ct_tracks firsts = ct_search_signals(&app->model->catalog, picker->query.text);
    ct_each(track, &firsts) {
        const struct ct_def *def = (*track)->def;
        struct ct_choice *choice =
            ct_picker_add(picker, def->signal.name, ct_kind_name(def->signal.kind),
                          ct_or(def->signal.help, def->formula));
        choice->state = ct_engine_signal_is_on(app->engine, def) ? CT_ON : CT_OFF;
        choice->sort = SIGNAL;
    }
    ct_vec_free(&firsts);
}

/* In the order in which they are listed. */
enum match {
    IN_FULL,
    BY_NAME,
    BY_HELP,
    NOT_AT_ALL
};

static enum match match_of(const char *query, const struct ct_offer *offer)
{
    return strcasecmp(query, offer->item) == 0              ? IN_FULL
           : ct_text_matches(query, offer->item)            ? BY_NAME
           : ct_text_matches(query, ct_or(offer->help, "")) ? BY_HELP
                                                            : NOT_AT_ALL;
}

/* Perf's events are legion, so they come after the plugins' items. */
static void add_offers(struct ct_picker *picker, struct ct_app *app, enum match match)
{
    for (size_t i = own(picker)->shelves.count; i--;) {
        const struct shelf *shelf = &own(picker)->shelves.at[i];
        if (!shelf->offers)
            continue;
        const char *what = i ? ct_listing_source(shelf->listing) : "event";
        ct_each(offer, shelf->offers)
            if (match_of(picker->query.text, offer) == match)
                add_offer(picker, app, shelf, offer, offer->is_set && !i ? "set" : what);
    }
}

static void find_failures(struct shelf *shelf, const struct ct_app *app)
{
    const struct ct_catalog *catalog = &app->model->catalog;
    ct_each(status, &catalog->statuses)
        if (status->cause && status->item &&
            ct_streq(status->source, ct_listing_source(shelf->listing)))
            ct_map_put(&shelf->failed, ct_hash(0, status->item),
                       (uint32_t)(status - catalog->statuses.at) + 1);
}

static void fill(struct ct_picker *picker, struct ct_app *app)
{
    struct counters_dialog *self = own(picker);
    ct_each(shelf, &self->shelves)
        find_failures(shelf, app);
    add_offers(picker, app, IN_FULL);
    bool is_listed = picker->choices.count || !*picker->query.text;
    add_signals(picker, app);
    add_offers(picker, app, BY_NAME);
    add_offers(picker, app, BY_HELP);
    if (!is_listed && self->shelves.count)
        add_offer(
            picker, app, self->shelves.at,
            &(struct ct_offer){ picker->query.text, .help = "any event that perf would take" },
            "as typed");
    ct_each(shelf, &self->shelves)
        ct_map_fini(&shelf->failed);
}

/* The signal itself, or the first that an item has brought. NULL if there is none. */
static struct ct_def *def_of(struct ct_catalog *catalog, const char *source, const char *name)
{
    if (!source)
        return ct_find_def(catalog, name);
    ct_each(def, &catalog->defs)
        if ((*def)->signal.item && ct_streq((*def)->signal.item, name) &&
            ct_streq((*def)->source, source))
            return *def;
    return ct_find_def(catalog, ct_show("%s.%s", source, name).text);
}

static bool choose(struct ct_picker *picker, struct ct_app *app, const struct ct_choice *choice,
                   uint32_t key)
{
    struct ct_catalog *catalog = &app->model->catalog;
    const char *source = choice->sort == SIGNAL
                             ? NULL
                             : ct_listing_source(own(picker)->shelves.at[choice->sort].listing);
    struct ct_def *def = def_of(catalog, source, choice->name);
    if (key == CT_KEY_TAB && def && def->tracks.count) {
        struct ct_track *all = ct_find_instance(catalog, def, NULL);
        ct_scope_toggle(app, all ? all : def->tracks.at[0]);
    } else if (key == CT_KEY_TAB) {
        ct_app_say(app, "switch it on first");
    } else if (!own(picker)->shelves.count) {
        ct_app_say(app, "only signals that are being measured here and now can be switched");
    } else if (source) {
        ct_engine_set_item(app->engine, source, choice->name, choice->state == CT_OFF);
    } else if (def) {
        ct_engine_set_signal(app->engine, def, choice->state == CT_OFF);
    }
    return true;
}

static void fini(struct ct_picker *picker)
{
    ct_each(shelf, &own(picker)->shelves)
        ct_listing_free(shelf->listing);
    ct_vec_free(&own(picker)->shelves);
}

static const struct ct_picker_class class = {
    .title = "Signals and events",
    .size = sizeof(struct counters_dialog),
    .hints = { { "Enter", "on or off" }, { "Tab", "to the scope" } },
    .tend = tend,
    .fill = fill,
    .choose = choose,
    .fini = fini,
};

void ct_counters_dialog_open(struct ct_app *app)
{
    struct counters_dialog *self = own(ct_picker_open(app, &class));
    const struct ct_settings *settings = app->engine->settings;
    const struct ct_crew *crew = app->engine->crew;
    if (!crew)
        return;
    ct_push(&self->shelves,
            (struct shelf){ .listing = ct_listing_start(settings, "perf", 0, "", SIZE_MAX) });
    ct_each(wish, &settings->sources) {
        struct ct_listing *listing =
            ct_listing_start_plugin(settings, wish->text, crew->workload.pid, "");
        /* One that --only has left out is not open, and can take nothing. */
        if (listing && ct_crew_find(crew, ct_listing_source(listing)))
            ct_push(&self->shelves, (struct shelf){ .listing = listing });
        else
            ct_listing_free(listing);
    }
}
