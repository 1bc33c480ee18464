/*
 * The perf source. An item is an event, a {group} or a set, and items may share events. Adding one
 * only finds out that its events can count; they are opened together once all the first items are
 * known, so that they can share groups.
 */
#include "sources/sources.h"

#include "base/units.h"
#include "sources/perf/schedule.h"
#include "sources/perf/sets.h"

/* An event as one item uses it. */
struct use {
    struct ct_event *event;
    struct ct_event *leader; /* the head of the {group} that it was written in, or NULL */
};

struct item {
    char *text;
    CT_VEC(struct use) uses;
    ct_strings off_signals; /* of its events that are switched off, and so not counted */
};

struct ct_self {
    struct ct_event_names names;
    struct ct_event_sets sets;
    struct ct_schedule schedule;
    CT_VEC(struct item) items;
    ct_strings derived; /* the ratios that have been declared */
    ct_bytes defaults;
    bool arranged;
};

/* ---- Events ---- */

static struct ct_event *find_event(const struct ct_self *self, const char *name)
{
    ct_each(event, &self->schedule.events)
        if (ct_streq((*event)->spec.name, name))
            return *event;
    return NULL;
}

/* An event that gains no user is dropped at the next arrangement. */
static struct ct_event *obtain_event(struct ct_self *self, const char *name,
                                     const struct ct_event *leader, struct ct_error *err)
{
    struct ct_event *event = find_event(self, name);
    struct ct_event_spec spec;
    if (event || !ct_event_spec_parse(&spec, &self->names, name, err))
        return event;
    if ((event = find_event(self, spec.name))) {
        bool same = memcmp(&spec.encodings.at->attr, &event->spec.encodings.at->attr,
                           PERF_ATTR_SIZE_VER1) == 0;
        if (!same)
            ct_reject(err, "give it another name=", "another event is named %s", spec.name);
        ct_event_spec_fini(&spec);
        return same ? event : NULL;
    }
    event = ct_event_new(&spec, &self->schedule.scope, &self->names.pmus, leader, err);
    return event ? *ct_push(&self->schedule.events, event) : NULL;
}

/* ---- Ratios, and the bundles of events that belong together ---- */

static void merge_bundles(struct ct_self *self, size_t from, size_t into)
{
    ct_each(event, &self->schedule.events)
        if ((*event)->bundle == from)
            (*event)->bundle = into;
}

static bool can_be_had(const struct ct_self *self, const struct ct_ratio *ratio)
{
    ct_each(name, &ratio->events) {
        const struct ct_event *event = find_event(self, *name);
        if (!event || !event->users)
            return false;
    }
    return true;
}

static void arrange(struct ct_host *host)
{
    struct ct_self *self = host->self;
    for (size_t i = 0; i < self->schedule.events.count; i++)
        self->schedule.events.at[i]->bundle = i;
    ct_each(item, &self->items)
        ct_each(use, &item->uses)
            if (use->leader)
                merge_bundles(self, use->event->bundle, use->leader->bundle);
    ct_each(ratio, &self->sets.ratios) {
        if (!can_be_had(self, ratio))
            continue;
        ct_each(name, &ratio->events)
            merge_bundles(self, find_event(self, *name)->bundle,
                          find_event(self, ratio->events.at[0])->bundle);
        if (ct_strings_find(&self->derived, ratio->name) < 0) {
            ct_strings_add(&self->derived, ratio->name);
            host->derive(host, ratio->name, ratio->formula, ratio->unit);
        }
    }
    ct_schedule_arrange(&self->schedule);
    self->arranged = true;
}

/* ---- Taking an item apart ---- */

/* The events that could not be had, and why the first of them could not. */
struct shortfall {
    size_t count;
    char names[160];
    struct ct_error first;
};

static void note_shortfall(struct shortfall *shortfall, const char *name,
                           const struct ct_error *err)
{
    if (!shortfall->count++ || (err->bad_input && !shortfall->first.bad_input)) {
        shortfall->first = *err;
        *shortfall->names = '\0';
    } else if (!ct_streq(err->cause, shortfall->first.cause)) {
        return;
    }
    size_t used = strlen(shortfall->names);
    if (used + strlen(name) + 2 < sizeof shortfall->names)
        snprintf(shortfall->names + used, sizeof shortfall->names - used, "%s%s", used ? ", " : "",
                 name);
}

static bool explain_shortfall(const struct shortfall *shortfall, struct ct_error *err)
{
    *err = shortfall->first;
    return !err->bad_input && ct_error_within(err, "cannot count %s", shortfall->names);
}

/* In {a,b}:u the modifiers go to each member, after any of its own. */
static char *with_modifiers(const char *name, const char *letters)
{
    const char *slash = strrchr(name, '/');
    bool has_some = *ct_modifiers_find(name) || (slash && slash != strchr(name, '/'));
    return ct_format("%s%s%s", name, has_some || !*letters ? "" : ":", letters);
}

static bool split_group(const char *text, ct_strings *names, struct ct_error *err)
{
    const char *close = strrchr(text, '}');
    char *inside = ct_strndup(text + 1, close ? (size_t)(close - text) - 1 : 0);
    ct_strings members = { 0 };
    if (close && (!close[1] || close[1] == ':') && !strpbrk(inside, "{}"))
        ct_text_split(&members, inside);
    ct_each(member, &members)
        ct_push(names, with_modifiers(*member, close[1] ? close + 2 : ""));
    ct_strings_free(&members);
    free(inside);
    return names->count ||
           ct_reject(err, "write {event,event} or {event,event}:u", "`%s` is not a group", text);
}

/* text is an event, a pattern of tracepoints or a group. */
static void take_events(struct ct_self *self, struct item *item, const char *text,
                        struct shortfall *shortfall)
{
    struct ct_error err;
    ct_strings names = { 0 };
    bool is_group = *text == '{';
    if (!is_group)
        ct_event_names_expand(&self->names, text, &names);
    else if (!split_group(text, &names, &err))
        note_shortfall(shortfall, text, &err);
    struct ct_event *leader = NULL;
    ct_each(name, &names) {
        struct ct_event *event = obtain_event(self, *name, leader, &err);
        if (is_group && !leader)
            leader = event;
        if (event)
            ct_push(&item->uses, (struct use){ event, leader });
        else
            note_shortfall(shortfall, *name, &err);
    }
    ct_strings_free(&names);
}

static void take_set(struct ct_self *self, struct item *item, const struct ct_event_set *set,
                     struct shortfall *shortfall)
{
    ct_each(text, &set->events)
        take_events(self, item, *text, shortfall);
    /* A set is shared between machines, so a name that is unknown here is no fault of usage. */
    shortfall->first.bad_input = false;
    struct shortfall extras = { 0 };
    self->names.no_suggestions = true;
    ct_each(text, &set->extras)
        take_events(self, item, *text, &extras);
    self->names.no_suggestions = false;
    if (item->uses.count || shortfall->count)
        return;
    struct ct_error err;
    ct_fail(&err, "give it a line `events = ...`", "the set has no events for this machine");
    note_shortfall(shortfall, set->name, &err);
}

/* ---- The source ---- */

static struct item *find_item(const struct ct_self *self, const char *text)
{
    ct_each(item, &self->items)
        if (ct_streq(item->text, text))
            return item;
    return NULL;
}

/* Declares an item's events, and takes up those that are switched on. */
static void use_enabled_events(struct ct_host *host, struct item *item)
{
    size_t kept = 0;
    ct_each(use, &item->uses) {
        if (!ct_event_declare(use->event, host, item->text))
            continue;
        if (!ct_signal_is_enabled(host, use->event->signal_name)) {
            ct_strings_add(&item->off_signals, use->event->signal_name);
            continue;
        }
        use->event->users++;
        item->uses.at[kept++] = *use;
        if (use->leader && !use->leader->users)
            item->uses.at[kept - 1].leader = NULL;
    }
    item->uses.count = kept;
}

static bool add_item(struct ct_host *host, const char *text, struct ct_error *err)
{
    struct ct_self *self = host->self;
    struct item item = { 0 };
    struct shortfall shortfall = { 0 };
    const struct ct_event_set *set = ct_event_sets_find(&self->sets, text);
    if (set)
        take_set(self, &item, set, &shortfall);
    else
        take_events(self, &item, text, &shortfall);

    bool added = item.uses.count && !shortfall.first.bad_input;
    if (shortfall.count)
        explain_shortfall(&shortfall, err);
    if (added) {
        if (shortfall.count)
            host->problem(host, text, err);
        item.text = ct_strdup(text);
        use_enabled_events(host, &item);
        ct_push(&self->items, item);
    } else {
        ct_vec_free(&item.uses);
    }
    return added;
}

static bool perf_add(struct ct_host *host, const char *text, struct ct_error *err)
{
    if (find_item(host->self, text))
        return true;
    bool added = add_item(host, text, err);
    if (host->self->arranged)
        arrange(host);
    return added;
}

static void free_item(struct item *item)
{
    ct_each(use, &item->uses)
        use->event->users--;
    ct_vec_free(&item->uses);
    ct_strings_free(&item->off_signals);
    free(item->text);
}

static void perf_remove(struct ct_host *host, const char *text)
{
    struct ct_self *self = host->self;
    struct item *item = find_item(self, text);
    if (!item)
        return;
    free_item(item);
    ct_erase(&self->items, item - self->items.at, 1);
    host->problem(host, text, NULL);
    arrange(host);
}

static bool has_switched_signal(struct ct_host *host, const struct item *item)
{
    ct_each(use, &item->uses)
        if (!ct_signal_is_enabled(host, use->event->signal_name))
            return true;
    ct_each(name, &item->off_signals)
        if (ct_signal_is_enabled(host, *name))
            return true;
    return false;
}

/* Even a disabled event is copied into each new thread, so one that is switched off is closed. An
 * item is added afresh for that; the events that it still uses stay open. */
static void follow_switches(struct ct_host *host)
{
    struct ct_self *self = host->self;
    bool has_changed = false;
    for (size_t i = self->items.count; i--;) {
        struct item old = self->items.at[i];
        if (!has_switched_signal(host, &old))
            continue;
        ct_erase(&self->items, i, 1);
        struct ct_error err;
        if (!add_item(host, old.text, &err))
            host->problem(host, old.text, &err);
        free_item(&old);
        has_changed = true;
    }
    if (has_changed)
        arrange(host);
}

/* Adds to the defaults those of the list that can count. */
static struct shortfall try_defaults(struct ct_self *self, const char *list)
{
    struct shortfall shortfall = { 0 };
    ct_strings names = { 0 };
    ct_text_split(&names, list);
    ct_each(name, &names) {
        struct ct_error err;
        if (!obtain_event(self, *name, NULL, &err)) {
            note_shortfall(&shortfall, *name, &err);
            continue;
        }
        if (self->defaults.count)
            ct_push(&self->defaults, ',');
        ct_append(&self->defaults, *name, strlen(*name));
    }
    ct_strings_free(&names);
    return shortfall;
}

static const char *perf_defaults(struct ct_host *host)
{
    struct ct_self *self = host->self;
    const struct ct_perf_scope *scope = &self->schedule.scope;
    struct shortfall software = { 0 };
    struct ct_error err;
    self->defaults.count = 0;
    /* For the whole machine the other sources have these already, and need no privilege. */
    if (scope->pid || scope->cgroup_fd >= 0)
        software = try_defaults(self, "task-clock,context-switches,cpu-migrations,page-faults");
    struct shortfall hardware = try_defaults(self, "cycles,instructions,branches,branch-misses");
    if (software.count) {
        explain_shortfall(&software, &err);
        host->problem(host, "sched", &err);
    }
    if (hardware.count) {
        explain_shortfall(&hardware, &err);
        host->problem(host, NULL, &err);
    }
    ct_push(&self->defaults, 0);
    return (const char *)self->defaults.at;
}

static bool perf_poll(struct ct_host *host, struct ct_error *err)
{
    (void)err;
    if (host->self->arranged)
        ct_schedule_poll(&host->self->schedule);
    else
        arrange(host);
    follow_switches(host);
    return true;
}

static void perf_control(struct ct_host *host, enum ct_control control)
{
    ct_schedule_enable(&host->self->schedule, control == CT_START);
}

static void perf_close(struct ct_host *host)
{
    struct ct_self *self = host->self;
    ct_each(item, &self->items)
        free_item(item);
    ct_schedule_fini(&self->schedule);
    ct_event_sets_fini(&self->sets);
    ct_pmus_fini(&self->names.pmus);
    ct_vec_free(&self->items);
    ct_vec_free(&self->defaults);
    ct_strings_free(&self->derived);
    free(self);
    host->self = NULL;
}

static bool perf_open(struct ct_host *host, struct ct_error *err)
{
    struct ct_self *self = host->self = ct_new(struct ct_self);
    self->schedule.host = host;
    self->names = (struct ct_event_names){ .root = host->root, .others = &self->sets.names };
    ct_pmus_init(&self->names.pmus, host->root);
    bool opened = ct_perf_scope_init(&self->schedule.scope, host, err) &&
                  ct_event_sets_load(&self->sets, host->option(host, "sets"), err);
    if (!opened)
        perf_close(host);
    return opened;
}

static bool perf_list(struct ct_host *host, struct ct_lister *lister, struct ct_error *err)
{
    struct ct_event_sets sets;
    bool listed = ct_event_sets_load(&sets, host->option(host, "sets"), err), more = listed;
    for (size_t i = 0; more && i < sets.sets.count; i++) {
        const struct ct_event_set *set = &sets.sets.at[i];
        struct ct_offer offer = { .item = set->name, .help = ct_or(set->help, ""), .is_set = true };
        more = lister->offer(lister, &offer);
    }
    ct_event_sets_fini(&sets);
    if (more) {
        struct ct_event_names names = { .root = host->root };
        ct_pmus_init(&names.pmus, host->root);
        listed = ct_event_names_list(&names, lister, err);
        ct_pmus_fini(&names.pmus);
    }
    return listed;
}

static const struct ct_option options[] = {
    { "scope", "machine, workload, or threads to count each of a workload's threads as well" },
    { "cgroup", "count only what runs in this cgroup" },
    { "sets", "an INI file of further named sets" },
    { NULL, NULL },
};

const struct ct_source ct_perf_source = {
    .version = CT_SOURCE_VERSION,
    .size = sizeof(struct ct_source),
    .name = "perf",
    .help = "Hardware and software counters and tracepoints, chosen with -e",
    .prefixes = "perf.",
    .flags = CT_SOURCE_FROM_START,
    .options = options,
    .open = perf_open,
    .poll = perf_poll,
    .close = perf_close,
    .list = perf_list,
    .defaults = perf_defaults,
    .add = perf_add,
    .remove = perf_remove,
    .control = perf_control,
};
