#include "engine/crew.h"

#include "base/file.h"
#include "base/units.h"
#include "engine/plugin.h"
#include "engine/source_selection.h"
#include "engine/worker.h"
#include "model/derive.h"
#include "sources/process/reaper.h"
#include "sources/sources.h"
#include "target/target.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

/* How long a source that has made no promise may hold up a start, a snapshot and the end. */
#define OPEN_PATIENCE_NS (250 * CT_MS)
#define POLL_PATIENCE_NS (50 * CT_MS)
#define CLOSE_PATIENCE_NS CT_SECOND

#define WAITED_FOR (CT_SOURCE_FROM_START | CT_SOURCE_NEEDS_IMAGE)

struct ct_intake *ct_crew_find(const struct ct_crew *crew, const char *source)
{
    ct_each(intake, &crew->intakes)
        if (ct_streq((*intake)->name, source))
            return *intake;
    return NULL;
}

static void order(struct ct_intake *intake, enum ct_order_type type, const char *item)
{
    ct_worker_order(intake->worker, (struct ct_order){ type, intake->agent, item, 0 });
}

/* ---- Opening ---- */

static void put_to_work(struct ct_crew *crew, struct ct_intake *intake)
{
    struct ct_agent *agent = intake->agent;
    agent->host.pid = crew->workload.pid;
    agent->host.launched = crew->workload.launched;
    agent->host.target = crew->target;
    bool is_quick = agent->source.flags & CT_SOURCE_QUICK;
    intake->worker = is_quick ? crew->quick_worker : NULL;
    if (!intake->worker)
        intake->worker = *ct_push(
            &crew->workers, ct_worker_new(is_quick ? "poll" : intake->name, crew->agency.bell));
    crew->quick_worker = is_quick ? intake->worker : crew->quick_worker;
    order(intake, CT_ORDER_OPEN, NULL);
    if (crew->origin_ns)
        ct_worker_order(intake->worker,
                        (struct ct_order){ CT_ORDER_GO, .time_ns = crew->origin_ns });
}

static bool is_waited_for(const struct ct_intake *intake)
{
    return intake->agent->source.flags & WAITED_FOR;
}

static bool is_ready(const struct ct_crew *crew, bool is_patient, bool heeds_promises)
{
    ct_each(it, &crew->intakes) {
        const struct ct_intake *intake = *it;
        if (intake->worker && !ct_worker_is_done(intake->worker) &&
            ((is_patient && !intake->is_late) || (heeds_promises && is_waited_for(intake))))
            return false;
    }
    return true;
}

/* Waits for the workers to carry out their orders. */
static void await(struct ct_crew *crew, int64_t patience_ns, bool heeds_promises)
{
    int64_t deadline_ns = ct_now_ns() + patience_ns;
    while (!is_ready(crew, ct_now_ns() < deadline_ns, heeds_promises)) {
        poll(&(struct pollfd){ crew->agency.bell, POLLIN, 0 }, 1, 10);
        ct_bell_hush(crew->agency.bell);
        if (crew->origin_ns)
            ct_crew_drain(crew);
    }
}

static void open_sources(struct ct_crew *crew, bool those_needing_image)
{
    ct_each(it, &crew->intakes) {
        struct ct_intake *intake = *it;
        const struct ct_source *source = &intake->agent->source;
        if (!(source->flags & CT_SOURCE_NEEDS_IMAGE) == those_needing_image)
            continue;
        put_to_work(crew, intake);
        ct_each(wish, ct_get_requested_items(crew, source))
            order(intake, CT_ORDER_ADD, wish->text);
        if (!ct_get_requested_items(crew, source)->count)
            order(intake, CT_ORDER_DEFAULTS, NULL);
        order(intake, CT_ORDER_POLL, NULL);
    }
    await(crew, OPEN_PATIENCE_NS, true);
}

/* Bad input must stop us before the command has run. The samples stay in the outboxes, since the
 * run's time 0 is not known yet. */
static bool check_input(struct ct_crew *crew, struct ct_error *err)
{
    ct_each(it, &crew->intakes) {
        const struct ct_intake *intake = *it;
        char *item = NULL;
        if (intake->is_optional || !ct_agent_find_rejection(intake->agent, &item, err))
            continue;
        const ct_wishes *wishes = ct_get_requested_items(crew, &intake->agent->source);
        ssize_t index = item ? ct_wishes_find(wishes, item) : -1;
        const char *where = index < 0 ? intake->where : wishes->at[index].where;
        return where && ct_error_within(err, "%s", where);
    }
    return true;
}

static void begin_run(struct ct_crew *crew)
{
    struct ct_model *model = crew->depot.model;
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    crew->origin_ns = ct_now_ns();
    crew->run =
        (struct ct_run){ .start_ns = model->catalog.runs.count ? model->end_ns + 1 : 0,
                         .wall_ns = ct_clock_ns(CLOCK_REALTIME),
                         .interval_ns = crew->settings->interval_ns,
                         .host = host,
                         .workload = crew->workload.pid ? crew->workload.name : crew->firmware.name,
                         .pid = crew->workload.pid };
    crew->run.id = ct_random();
    crew->depot.zero_ns = crew->origin_ns - crew->run.start_ns;
    crew->depot.floor_ns = crew->run.start_ns ? crew->run.start_ns + 1 : 0;
    ct_catalog_put_run(&model->catalog, &crew->run);
    crew->run.host = ct_last(&model->catalog.runs).host;
    ct_each(worker, &crew->workers)
        ct_worker_order(*worker, (struct ct_order){ CT_ORDER_GO, .time_ns = crew->origin_ns });
}

static bool launch_held(struct ct_crew *crew, struct ct_launch *launch, struct ct_error *err)
{
    crew->agency.stage = CT_HELD_BEFORE_EXEC;
    ct_each(intake, &crew->intakes) {
        struct ct_agent *agent = (*intake)->agent;
        agent->host.launched = true;
        if (!agent->source.prepare || agent->source.prepare(&agent->host, err))
            continue;
        if (err->bad_input)
            return false;
        ct_catalog_set_status(&crew->depot.model->catalog, (*intake)->name, "launch", err);
    }
    launch->command = crew->settings->command;
    launch->extras = &crew->agency.extras;
    /* The launch waits for children of its own, which the reaper must leave to it. */
    ct_reaper_lock();
    bool is_launched = ct_workload_launch(&crew->workload, launch, err);
    if (is_launched)
        ct_reaper_start(crew->workload.pid);
    ct_reaper_unlock();
    if (!is_launched)
        return false;
    if (crew->workload.output_fd >= 0)
        ct_create_output_source(crew);
    return true;
}

static bool needs_image(const struct ct_crew *crew)
{
    ct_each(intake, &crew->intakes)
        if ((*intake)->agent->source.flags & CT_SOURCE_NEEDS_IMAGE)
            return true;
    return false;
}

bool ct_crew_start(struct ct_crew *crew, const struct ct_settings *settings, struct ct_model *model,
                   enum ct_purpose purpose, struct ct_launch launch, struct ct_error *err)
{
    *crew = (struct ct_crew){ .settings = settings,
                              .agency.bell = ct_bell_new(),
                              .depot = { .model = model, .off = &settings->off },
                              .workload = CT_NO_WORKLOAD };
    struct ct_workload *workload = &crew->workload;
    const char *root = ct_or(settings->root, "");
    if (*root && access(root, X_OK) != 0)
        return ct_reject(err, "give the folder that holds proc and sys",
                         "--root: cannot use %s: %s", root, strerror(errno));
    if (!ct_create_sources(crew, purpose, err))
        return false;
    if (settings->command
            ? !launch_held(crew, &launch, err)
            : settings->pid && !ct_workload_attach(workload, (pid_t)settings->pid, root, err))
        return false;
    if (workload->pid && !crew->target)
        crew->target = ct_target_new_process(workload->pid, root);
    crew->depot.namer = ct_namer_new(crew->target, &model->catalog);

    open_sources(crew, false);
    if (!check_input(crew, err))
        return false;
    if (needs_image(crew)) {
        if (workload->launched && !ct_workload_exec(workload, true, err))
            return false;
        crew->agency.stage = workload->is_traced ? CT_HELD_AFTER_EXEC : CT_RUNNING;
        open_sources(crew, true);
        if (!check_input(crew, err))
            return false;
    }
    begin_run(crew);
    /* Polls begin now, and until the exec is over they must not take our image for the command. */
    bool started = workload->gate < 0 || ct_workload_exec(workload, false, err);
    crew->agency.stage = CT_RUNNING;
    ct_workload_release(workload);
    return started;
}

/* ---- Running ---- */

static void share_findings(struct ct_crew *crew)
{
    const struct ct_catalog *catalog = &crew->depot.model->catalog;
    struct ct_agency *agency = &crew->agency;
    for (; crew->notes_seen < catalog->notes.count; crew->notes_seen++) {
        const struct ct_note *note = &catalog->notes.at[crew->notes_seen];
        if (note->kind != CT_FINDING || note->time_ns < crew->run.start_ns ||
            agency->finding_count == CT_COUNT(agency->findings))
            continue;
        struct ct_host_finding *finding = ct_new(struct ct_host_finding);
        finding->time_ns = note->time_ns + crew->depot.zero_ns;
        snprintf(finding->kind, sizeof finding->kind, "%s", note->name);
        snprintf(finding->text, sizeof finding->text, "%s", ct_or(note->text, ""));
        agency->findings[agency->finding_count] = finding;
        agency->finding_count++;
    }
}

void ct_crew_drain(struct ct_crew *crew)
{
    struct ct_depot *depot = &crew->depot;
    int64_t now_ns = ct_now_ns(), settled_ns = now_ns;
    ct_each(intake, &crew->intakes) {
        int64_t its_ns = ct_intake_drain(*intake, depot, now_ns);
        settled_ns = CT_MIN(settled_ns, its_ns);
    }
    ct_namer_deliver(depot->namer);
    depot->model->end_ns = CT_MAX(depot->model->end_ns, now_ns - depot->zero_ns);
    ct_model_advance(depot->model, settled_ns - depot->zero_ns);
    share_findings(crew);
}

void ct_crew_poll_now(struct ct_crew *crew)
{
    ct_each(worker, &crew->workers)
        ct_worker_order(*worker, (struct ct_order){ .type = CT_ORDER_POLL });
    await(crew, POLL_PATIENCE_NS, false);
    ct_crew_drain(crew);
}

void ct_crew_clear_replies(struct ct_crew *crew)
{
    ct_each(reply, &crew->depot.replies)
        free(reply->item);
    ct_vec_free(&crew->depot.replies);
}

void ct_crew_add(struct ct_crew *crew, const char *source, const char *item)
{
    struct ct_intake *intake = ct_crew_find(crew, source);
    if (!intake)
        put_to_work(crew, intake = ct_create_source(crew, ct_source_builtin(source), NULL));
    ct_catalog_set_status(&crew->depot.model->catalog, source, item, NULL);
    order(intake, CT_ORDER_ADD, item);
    order(intake, CT_ORDER_POLL, NULL);
}

void ct_crew_remove(struct ct_crew *crew, const char *source, const char *item)
{
    struct ct_intake *intake = ct_crew_find(crew, source);
    ct_catalog_set_status(&crew->depot.model->catalog, source, item, NULL);
    if (!intake || ct_strings_find(&intake->items, item) < 0)
        return;
    order(intake, CT_ORDER_REMOVE, item);
    /* The item may be the list's own copy, and may be in the list twice. */
    char *own = ct_strdup(item);
    ct_strings_remove(&intake->items, own);
    ct_map_put(&intake->item_set, ct_hash(0, own), ct_strings_find(&intake->items, own) >= 0);
    free(own);
}

/* Removes the items whose signals are all switched off. Switching one on adds its item again. */
static void remove_unused_items(struct ct_crew *crew, struct ct_intake *intake)
{
    ct_strings unused = {};
    struct ct_map is_used = {};
    ct_each(route, &intake->routes)
        if (route->track && route->track->signal->item && !route->is_off)
            ct_map_put(&is_used, ct_hash(0, route->track->signal->item), 1);
    ct_each(route, &intake->routes) {
        const char *item = route->track ? route->track->signal->item : NULL;
        if (item && !ct_map_get(&is_used, ct_hash(0, item)) && ct_strings_find(&unused, item) < 0)
            ct_strings_add(&unused, item);
    }
    ct_each(item, &unused)
        ct_crew_remove(crew, intake->name, *item);
    ct_strings_free(&unused);
    ct_map_fini(&is_used);
}

void ct_crew_apply_switches(struct ct_crew *crew)
{
    ct_crew_drain(crew);
    ct_each(it, &crew->intakes) {
        struct ct_intake *intake = *it;
        const struct ct_source *source = &intake->agent->source;
        ct_agent_set_off(intake->agent, &crew->settings->off);
        /* A source with items may yet declare signals that are on, so it is kept running. */
        bool is_unused = ct_intake_apply_off(intake, &crew->depot, ct_now_ns()) && !source->add;
        if (source->remove)
            remove_unused_items(crew, intake);
        bool stops = is_unused || (crew->is_paused && source->control);
        order(intake, stops ? CT_ORDER_STOP : CT_ORDER_START, NULL);
        if (!stops)
            order(intake, CT_ORDER_POLL, NULL); /* to act on the change at once */
    }
}

/* ---- Stopping ---- */

static void close_sources(struct ct_crew *crew)
{
    /* The relay closes its pipe once it has passed on the command's last words. */
    if (crew->workload.output_fd >= 0 && ct_workload_has_exited(&crew->workload))
        poll(&(struct pollfd){ crew->workload.output_fd, 0, 0 }, 1, 100);
    ct_each(worker, &crew->workers)
        ct_worker_order(*worker, (struct ct_order){ .type = CT_ORDER_CLOSE });
    /* Those that were prepared for a launch that failed. */
    ct_each(intake, &crew->intakes) {
        struct ct_agent *agent = (*intake)->agent;
        if (!(*intake)->worker && agent->host.self && agent->source.close)
            agent->source.close(&agent->host);
    }
    await(crew, CLOSE_PATIENCE_NS, true);
    if (!crew->origin_ns)
        return;
    ct_crew_drain(crew);
    ct_model_advance(crew->depot.model, crew->depot.model->end_ns);
    if (crew->depot.model->diagnosis)
        ct_diagnosis_conclude(crew->depot.model->diagnosis,
                              (struct ct_range){ crew->run.start_ns, crew->depot.model->end_ns });
    crew->run.exited = crew->workload.launched && ct_workload_has_exited(&crew->workload);
    crew->run.exit_status = crew->workload.exit_status;
    ct_catalog_put_run(&crew->depot.model->catalog, &crew->run);
}

bool ct_crew_stop(struct ct_crew *crew)
{
    close_sources(crew);
    ct_namer_free(crew->depot.namer);
    ct_workload_let_go(&crew->workload);
    ct_crew_clear_replies(crew);
    ct_each(worker, &crew->workers)
        if (!ct_worker_is_done(*worker))
            return false;
    ct_each(worker, &crew->workers)
        ct_worker_free(*worker);
    ct_each(intake, &crew->intakes) {
        ct_agent_free((*intake)->agent);
        ct_intake_fini(*intake);
        free(*intake);
    }
    ct_vec_free(&crew->workers);
    ct_vec_free(&crew->intakes);
    for (size_t i = 0; i < crew->agency.finding_count; i++)
        free(crew->agency.findings[i]);
    ct_strings_free(&crew->agency.only);
    ct_strings_free(&crew->agency.extras.environment);
    ct_vec_free(&crew->agency.extras.fds);
    ct_close(&crew->agency.bell);
    ct_target_free(crew->target);
    ct_firmware_fini(&crew->firmware);
    return true;
}
