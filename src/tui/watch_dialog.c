/* Browses the workload's variables, and adds and removes watches. What is typed is what -w takes.
 */
#include "tui/dialog.h"

#include "base/text.h"
#include "engine/listing.h"
#include "engine/switches.h"

#define REFRESH_NS CT_SECOND

enum {
    MOST_LISTED = 2000
};
enum {
    WATCH,
    VARIABLE
};

struct watch_dialog {
    struct ct_picker picker;
    struct ct_listing *asked, *answered;
    const ct_offers *offers; /* of `answered` */
    char *pattern;           /* of the latest listing */
    int64_t asked_ns, due_ns;
    uint64_t revision;
};

static struct watch_dialog *own(struct ct_picker *picker)
{
    return ct_container_of(picker, struct watch_dialog, picker);
}

static const char *options_typed(const struct ct_picker *picker)
{
    return strchrnul(picker->query.text, ',');
}

static void take_answer(struct watch_dialog *self, int64_t clock_ns)
{
    const struct ct_error *problem;
    const ct_offers *offers = ct_listing_result(self->asked, false, &problem);
    if (!offers)
        return;
    ct_listing_free(self->answered);
    self->answered = self->asked;
    self->asked = NULL;
    self->offers = offers;
    /* Present values are kept fresh, but not at the price of a core. */
    self->due_ns = clock_ns + CT_MAX(REFRESH_NS, 20 * (clock_ns - self->asked_ns));
    self->picker.notice = problem ? *problem : (struct ct_error){ 0 };
    self->picker.is_stale = true;
    self->picker.dialog.is_waiting = false;
}

static void tend(struct ct_picker *picker, struct ct_app *app)
{
    struct watch_dialog *self = own(picker);
    const struct ct_crew *crew = app->engine->crew;
    char *pattern =
        ct_strndup(picker->query.text, (size_t)(options_typed(picker) - picker->query.text));
    bool is_new = !self->pattern || !ct_streq(pattern, self->pattern);
    if (self->asked)
        take_answer(self, app->clock_ns);
    if (crew && !self->asked && (is_new || app->clock_ns >= self->due_ns)) {
        self->asked = ct_listing_start(app->engine->settings, "watch", crew->workload.pid,
                                       strpbrk(pattern, "*?") ? "" : pattern, MOST_LISTED);
        self->asked_ns = app->clock_ns;
        picker->dialog.is_waiting = is_new;
        ct_replace(&self->pattern, pattern);
    }
    picker->is_stale |= self->revision != app->model->catalog.revision;
    self->revision = app->model->catalog.revision;
    free(pattern);
}

static void fill(struct ct_picker *picker, struct ct_app *app)
{
    const struct watch_dialog *self = own(picker);
    const char *query = picker->query.text;
    char *pattern = ct_strndup(query, (size_t)(options_typed(picker) - query));
    ct_each(wish, &app->engine->settings->watches)
        if (ct_text_matches(query, wish->text))
            ct_picker_add(picker, wish->text, "watched", NULL)->state = CT_ON;
    bool is_listed = !*pattern || ct_wishes_find(&app->engine->settings->watches, query) >= 0;
    for (size_t i = 0; self->offers && i < self->offers->count; i++) {
        const struct ct_offer *offer = &self->offers->at[i];
        bool is_exact = ct_streq(offer->item, pattern);
        if (!ct_text_matches(pattern, offer->item))
            continue;
        struct ct_choice *choice = ct_picker_add(picker, offer->item, offer->detail, offer->help),
                         made = *choice;
        made.state = CT_OFF;
        made.sort = VARIABLE;
        *choice = is_exact && !is_listed ? picker->choices.at[0] : made;
        if (is_exact && !is_listed)
            picker->choices.at[0] = made;
        is_listed |= is_exact;
    }
    if (!is_listed) {
        struct ct_choice *choice = ct_picker_add(picker, pattern, "as typed", NULL);
        choice->state = CT_OFF;
        choice->sort = VARIABLE;
    }
    free(pattern);
}

static bool choose(struct ct_picker *picker, struct ct_app *app, const struct ct_choice *choice,
                   uint32_t key)
{
    if (key == CT_KEY_TAB) {
        ct_editor_set(&picker->query, choice->name);
        picker->list.selected = 0;
        return true;
    }
    bool is_on = choice->sort == VARIABLE;
    char *item = ct_format("%s%s", choice->name, is_on ? options_typed(picker) : "");
    ct_engine_set_item(app->engine, "watch", item, is_on);
    ct_scope_show_item(app, item, is_on);
    free(item);
    return !is_on;
}

static void fini(struct ct_picker *picker)
{
    ct_listing_free(own(picker)->asked);
    ct_listing_free(own(picker)->answered);
    free(own(picker)->pattern);
}

static const struct ct_picker_class class = {
    .title = "Watch a variable",
    .help =
        "A name, a member or a->b, then any of ,by=trace ,every=1ms "
        ",as=value|counter|state|span|share "
        ",type= ,size= ,bits=OFFSET:WIDTH ,order= ,complete= ,labels= ,format=hex ,range=LOW..HIGH "
        ",scale= ,offset= ,unit= ,draw=filled ,repeats=ignore ,description=",
    .size = sizeof(struct watch_dialog),
    .hints = { { "Enter", "add or remove" }, { "Tab", "complete" } },
    .tend = tend,
    .fill = fill,
    .choose = choose,
    .fini = fini,
};

void ct_watch_dialog_open(struct ct_app *app)
{
    if (app->engine->crew->target)
        ct_picker_open(app, &class);
    else
        ct_app_say(app, "variables belong to a program: select a process and press Enter first");
}
