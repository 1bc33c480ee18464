#include "engine/intake.h"

#include "base/text.h"
#include "import/import.h"
#include "model/derive.h"
#include "model/query.h"

#include <inttypes.h>

static void take_track(struct ct_intake *intake, struct ct_depot *depot, struct ct_notice *notice)
{
    struct ct_catalog *catalog = &depot->model->catalog;
    notice->signal->flags |= intake->is_private ? CT_PRIVATE : 0;
    struct ct_def *def = ct_catalog_declare(catalog, notice->signal, intake->name);
    ct_extend(&intake->routes, notice->id);
    intake->routes.at[notice->id - 1] =
        (struct ct_delivery){ ct_catalog_track(catalog, def, notice->texts[0], notice->texts[1]),
                              ct_globs_match(depot->off, def->signal.name) };
}

static void take_reply(struct ct_intake *intake, struct ct_depot *depot,
                       const struct ct_notice *notice)
{
    const char *item = notice->texts[0];
    struct ct_reply reply = { intake, .failed = notice->problem };
    ct_replace(&reply.item, item);
    if (notice->problem) {
        reply.problem = *notice->problem;
    } else {
        ct_strings_add(&intake->items, item);
        ct_map_put(&intake->item_set, ct_hash(0, item), 1);
    }
    /* A default that this machine does not know is no fault of the user's. */
    reply.problem.bad_input &= !notice->number && !intake->is_optional;
    ct_push(&depot->replies, reply);
    if (notice->problem && !reply.problem.bad_input && !intake->is_optional)
        ct_catalog_set_status(&depot->model->catalog, intake->name, item, notice->problem);
}

static void take_snapshot(struct ct_intake *intake, struct ct_depot *depot,
                          const struct ct_notice *notice)
{
    enum {
        MOST_SNAPSHOTS = 1000
    };
    struct ct_catalog *catalog = &depot->model->catalog;
    if (depot->snapshots++ >= MOST_SNAPSHOTS) {
        struct ct_error problem;
        ct_fail(&problem, "use marks for what happens often",
                "only the first %d snapshots that it asked for were taken", MOST_SNAPSHOTS);
        ct_catalog_set_status(catalog, intake->name, "snapshots", &problem);
        return;
    }
    bool runs_ahead = intake->agent->source.flags & CT_SOURCE_RUNS_AHEAD;
    int64_t time_ns =
        CT_MIN(notice->number, runs_ahead ? CT_FOREVER : ct_now_ns()) - depot->zero_ns;
    const struct ct_note *note = ct_catalog_add_note(
        catalog, CT_SNAPSHOT, CT_MAX(time_ns, depot->floor_ns), notice->texts[0], NULL);
    ct_replace(&depot->unsaved_snapshot, note->name);
}

static void take_notice(struct ct_intake *intake, struct ct_depot *depot, struct ct_notice *notice)
{
    struct ct_catalog *catalog = &depot->model->catalog;
    bool is_of_track = notice->type == CT_NOTICE_RENAME || notice->type == CT_NOTICE_LABEL;
    struct ct_track *track = is_of_track ? intake->routes.at[notice->id - 1].track : NULL;
    struct ct_error err;
    switch (notice->type) {
    case CT_NOTICE_TRACK:
        take_track(intake, depot, notice);
        break;
    case CT_NOTICE_RENAME:
        if (track)
            ct_catalog_rename(catalog, track, notice->texts[0]);
        break;
    case CT_NOTICE_LABEL:
        if (track)
            ct_catalog_label(catalog, track->def, notice->number, notice->texts[0]);
        break;
    case CT_NOTICE_DERIVE:
        if (!ct_model_derive(depot->model, notice->texts[0], notice->texts[1], notice->texts[2],
                             &err))
            ct_catalog_set_status(catalog, intake->name, notice->texts[0], &err);
        break;
    case CT_NOTICE_PLACE:
        ct_push(&intake->places, ct_namer_ask(depot->namer, (uint64_t)notice->number));
        break;
    case CT_NOTICE_FRAME:
        ct_catalog_name_place(catalog, *ct_push(&intake->places, ct_catalog_add_place(catalog)),
                              &(struct ct_location){ notice->texts[0], notice->texts[1],
                                                     notice->texts[2], (int)notice->number });
        break;
    case CT_NOTICE_STACK:
        ct_push(&intake->places,
                ct_catalog_add_stack(catalog, intake->places.at[(notice->number >> 32) - 1],
                                     intake->places.at[(uint32_t)notice->number - 1]));
        break;
    case CT_NOTICE_STATUS:
        if (!intake->is_optional)
            ct_catalog_set_status(catalog, intake->name, notice->texts[0], notice->problem);
        break;
    case CT_NOTICE_ADDED:
        take_reply(intake, depot, notice);
        break;
    case CT_NOTICE_SNAPSHOT:
        take_snapshot(intake, depot, notice);
        break;
    case CT_NOTICE_IMPORT:
        if (!ct_import_path(depot->model, notice->texts[0], &intake->agent->agency->only, &err))
            ct_catalog_set_status(catalog, intake->name, notice->texts[0], &err);
        break;
    case CT_NOTICE_URGENT:
        depot->is_urgent = true;
    }
}

/* Readings from before the start all fall on it, and a counter needs only the first as its
 * baseline. */
static bool repeats_baseline(struct ct_depot *depot, const struct ct_track *track,
                             const struct ct_sample *sample)
{
    struct ct_point last;
    return track->signal->kind == CT_COUNTER &&
           sample->time_ns - depot->zero_ns == depot->floor_ns && sample->quality == CT_EXACT &&
           ct_query_point(depot->model, track, depot->floor_ns, &last) &&
           last.time_ns == depot->floor_ns && last.quality == CT_EXACT;
}

static void take_samples(struct ct_intake *intake, struct ct_depot *depot, int64_t floor_ns)
{
    struct ct_sample *samples = intake->spare.samples.at;
    ct_each(batch, &intake->spare.batches) {
        struct ct_delivery route = intake->routes.at[batch->track - 1];
        struct ct_sample *first = samples, *end = samples += batch->count;
        if (!route.track || route.is_off)
            continue;
        /* Only a log's backlog, in the first run, is from before the start. */
        if (route.track->signal->kind != CT_EVENT || depot->floor_ns)
            for (struct ct_sample *early = first; early < end && early->time_ns < floor_ns; early++)
                early->time_ns = floor_ns;
        for (struct ct_sample *sample = first; intake->places.count && sample < end; sample++)
            sample->place =
                sample->place - 1 < intake->places.count ? intake->places.at[sample->place - 1] : 0;
        while (first < end && repeats_baseline(depot, route.track, first))
            first++;
        ct_model_feed(depot->model, route.track, first, (size_t)(end - first), -depot->zero_ns);
    }
}

static void interrupt(struct ct_intake *intake, struct ct_depot *depot, int64_t time_ns)
{
    ct_each(route, &intake->routes)
        if (route->track)
            ct_model_interrupt(depot->model, route->track, time_ns - depot->zero_ns, CT_EDGE_NONE);
}

static void note_lateness(struct ct_intake *intake, struct ct_depot *depot, int64_t since_ns)
{
    struct ct_error problem;
    ct_fail(&problem, "its signals have a gap for each",
            "%" PRIu64 " of its polls came over a second late", ++intake->late_polls);
    ct_catalog_set_status(&depot->model->catalog, intake->name, "late", &problem);
    interrupt(intake, depot, since_ns);
}

int64_t ct_intake_drain(struct ct_intake *intake, struct ct_depot *depot, int64_t now_ns)
{
    struct ct_agent *agent = intake->agent;
    int64_t settled_ns = agent->settled_ns, busy_since_ns = agent->busy_since_ns;
    /* A poll's samples bear the time at which it began, which for a late one is long past. */
    bool is_stale = intake->is_late && !(agent->source.flags & CT_SOURCE_BUFFERED);
    ct_agent_swap(agent, &intake->spare);
    ct_each(notice, &intake->spare.notices)
        take_notice(intake, depot, notice);
    take_samples(intake, depot, is_stale ? now_ns : depot->zero_ns + depot->floor_ns);
    ct_outbox_clear(&intake->spare);

    bool was_late = intake->is_late;
    intake->is_late = busy_since_ns && now_ns - busy_since_ns > agent->host.interval_ns + CT_SECOND;
    if (intake->is_late && !was_late && intake->routes.count)
        note_lateness(intake, depot, busy_since_ns);
    return intake->is_late ? CT_FOREVER
                           : CT_MAX(settled_ns, now_ns - agent->host.interval_ns - CT_SECOND);
}

bool ct_intake_apply_off(struct ct_intake *intake, struct ct_depot *depot, int64_t now_ns)
{
    bool all_off = intake->routes.count;
    ct_each(route, &intake->routes) {
        route->is_off = !route->track || ct_globs_match(depot->off, route->track->signal->name);
        if (route->is_off && route->track)
            ct_model_interrupt(depot->model, route->track, now_ns - depot->zero_ns, CT_EDGE_GONE);
        all_off &= route->is_off;
    }
    return all_off;
}

void ct_intake_fini(struct ct_intake *intake)
{
    ct_strings_free(&intake->items);
    ct_map_fini(&intake->item_set);
    ct_vec_free(&intake->routes);
    ct_vec_free(&intake->places);
    ct_outbox_fini(&intake->spare);
}
