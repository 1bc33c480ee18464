#include "engine/agent.h"

#include "base/clock.h"
#include "base/text.h"
#include "model/model.h"

enum {
    RING_AT_BYTES = 512 << 10, /* emptied this soon, an outbox stays in the cache */
    MOST_BYTES = 32 << 20,
    MOST_PLACES = 1 << 20,
    MOST_STACKS = MOST_PLACES * 3 / 4, /* so that code can be named when stacks no longer fit */
};

static struct ct_agent *agent_of(struct ct_host *host)
{
    return ct_container_of(host, struct ct_agent, host);
}

static char *copy(const char *text)
{
    return text ? ct_strndup(text, strnlen(text, CT_MAX_TEXT)) : NULL;
}

static void post(struct ct_agent *agent, struct ct_notice notice)
{
    pthread_mutex_lock(&agent->lock);
    ct_push(&agent->outbox.notices, notice);
    pthread_mutex_unlock(&agent->lock);
    if (notice.type >= CT_NOTICE_ADDED)
        ct_bell_ring(agent->agency->bell);
}

void ct_agent_tell(struct ct_agent *agent, enum ct_notice_type type, const char *item,
                   int64_t number, const struct ct_error *problem)
{
    struct ct_notice notice = { type, .number = number, .texts = { copy(item) } };
    if (problem)
        *(notice.problem = ct_new(struct ct_error)) = *problem;
    post(agent, notice);
}

/* ---- Definitions ---- */

static bool is_wanted(const struct ct_agent *agent, const char *name)
{
    return !agent->agency->only.count || ct_globs_match(&agent->agency->only, name);
}

static struct ct_signal copy_signal(const struct ct_signal *signal)
{
    struct ct_signal own = ct_signal_copy(signal);
    const char *texts[] = { own.name, own.unit,      own.help,     own.caveat,
                            own.item, own.fields[0], own.fields[1] };
    for (size_t i = 0; i < CT_COUNT(texts); i++)
        if (texts[i])
            ((char *)texts[i])[strnlen(texts[i], CT_MAX_TEXT)] = '\0';
    return own;
}

static ct_track_id host_track(struct ct_host *host, const struct ct_signal *signal,
                              const char *instance, const char *parent)
{
    struct ct_agent *agent = agent_of(host);
    if (!signal->name || !is_wanted(agent, signal->name))
        return 0;
    /* A watch may come back under the same name as another kind, and is then another track. */
    uint64_t name_key = ct_hash((uint64_t)signal->kind << 8 | signal->type, signal->name);
    uint64_t key = ct_hash(name_key, ct_or(instance, "all"));
    ct_track_id id = ct_map_get(&agent->track_ids, key);
    if (!id && agent->outlets.count > CT_MAX_TRACKS) /* the catalog has refused one, and said so */
        return 0;
    if (!id) {
        ct_push(&agent->outlets, (struct ct_outlet){ .is_event = signal->kind == CT_EVENT });
        ct_map_put(&agent->track_ids, key, id = (ct_track_id)agent->outlets.count);
    }
    /* Asking again for a track must be cheap, unless something about it is new. */
    uint64_t looks =
        ct_hash(ct_hash(ct_hash(signal->flags, ct_or(signal->item, "")), ct_or(parent, "")),
                ct_or(signal->caveat, ""));
    if (ct_map_get(&agent->signals_told, id) == ((uint32_t)looks | 1))
        return id;
    ct_map_put(&agent->signals_told, id, (uint32_t)looks | 1);
    struct ct_notice notice = { CT_NOTICE_TRACK, id, .texts = { copy(instance), copy(parent) },
                                .signal = ct_new(struct ct_signal) };
    *notice.signal = copy_signal(signal);
    post(agent, notice);
    return id;
}

static bool is_track(const struct ct_agent *agent, ct_track_id track)
{
    return track && track <= agent->outlets.count;
}

static void host_rename(struct ct_host *host, ct_track_id track, const char *instance)
{
    if (is_track(agent_of(host), track) && instance)
        post(agent_of(host),
             (struct ct_notice){ CT_NOTICE_RENAME, track, .texts = { copy(instance) } });
}

static void host_label(struct ct_host *host, ct_track_id track, int64_t value, const char *text)
{
    if (is_track(agent_of(host), track) && text)
        post(agent_of(host),
             (struct ct_notice){ CT_NOTICE_LABEL, track, value, .texts = { copy(text) } });
}

static void host_derive(struct ct_host *host, const char *name, const char *formula,
                        const char *unit)
{
    if (is_wanted(agent_of(host), name))
        post(agent_of(host),
             (struct ct_notice){ CT_NOTICE_DERIVE,
                                 .texts = { copy(name), copy(formula), copy(unit) } });
}

static uint32_t host_place(struct ct_host *host, uint64_t address)
{
    struct ct_agent *agent = agent_of(host);
    uint32_t id = ct_map_get(&agent->place_ids, address);
    if (!id && agent->place_ids.count < MOST_PLACES) {
        ct_map_put(&agent->place_ids, address, id = (uint32_t)agent->place_ids.count + 1);
        post(agent, (struct ct_notice){ CT_NOTICE_PLACE, id, .number = (int64_t)address });
    }
    return id;
}

static uint32_t host_frame(struct ct_host *host, const struct ct_location *frame)
{
    struct ct_agent *agent = agent_of(host);
    uint64_t key =
        ct_hash(ct_hash((uint64_t)frame->line, frame->function), ct_or(frame->module, ""));
    key = ct_hash(key, ct_or(frame->file, ""));
    uint32_t id = ct_map_get(&agent->place_ids, key);
    if (!id && agent->place_ids.count < MOST_PLACES) {
        ct_map_put(&agent->place_ids, key, id = (uint32_t)agent->place_ids.count + 1);
        post(agent, (struct ct_notice){ CT_NOTICE_FRAME, id, frame->line,
                                        .texts = { copy(frame->function), copy(frame->module),
                                                   copy(frame->file) } });
    }
    return id;
}

static uint32_t find_stack(struct ct_agent *agent, uint32_t caller, uint32_t code, size_t limit)
{
    /* No address has these top bits. */
    uint64_t pair = (uint64_t)caller << 32 | code, key = UINT64_C(1) << 63 | pair;
    uint32_t id = ct_map_get(&agent->place_ids, key);
    if (!id && caller && agent->place_ids.count < limit) {
        ct_map_put(&agent->place_ids, key, id = (uint32_t)agent->place_ids.count + 1);
        post(agent, (struct ct_notice){ CT_NOTICE_STACK, id, .number = (int64_t)pair });
    }
    return id;
}

static uint32_t host_stack(struct ct_host *host, uint32_t caller, uint32_t code)
{
    static const struct ct_location truncated = { .function = CT_TRUNCATED };
    struct ct_agent *agent = agent_of(host);
    if (caller - 1 >= agent->place_ids.count || code - 1 >= agent->place_ids.count)
        return code;
    uint32_t id = find_stack(agent, caller, code, MOST_STACKS);
    id = id ? id : find_stack(agent, host_frame(host, &truncated), code, MOST_PLACES);
    return id ? id : code;
}

/* ---- Samples ---- */

static void append(struct ct_agent *agent, ct_track_id track, const struct ct_sample *samples,
                   size_t count)
{
    struct ct_outbox *outbox = &agent->outbox;
    if (!outbox->batches.count || ct_last(&outbox->batches).track != track)
        ct_push(&outbox->batches, (struct ct_batch){ track, 0 });
    ct_last(&outbox->batches).count += (uint32_t)count;
    ct_reserve(&outbox->samples, count);
    struct ct_sample *stored = outbox->samples.at + outbox->samples.count;
    bool is_event = agent->outlets.at[track - 1].is_event;
    for (size_t i = 0; i < count; i++) {
        stored[i] = samples[i];
        stored[i].depth = agent->is_brief ? CT_BRIEF : 0;
        stored[i].text = is_event ? copy(samples[i].text) : NULL;
        outbox->bytes += stored[i].text ? strlen(stored[i].text) : 0;
    }
    outbox->has_text |= is_event;
    outbox->samples.count += count;
    outbox->bytes += count * sizeof *samples;
}

static void append_loss(struct ct_agent *agent, ct_track_id track)
{
    struct ct_outlet *outlet = &agent->outlets.at[track - 1];
    if (!outlet->lost)
        return;
    struct ct_sample loss = { outlet->lost_since_ns, .field[0] = (int64_t)outlet->lost,
                              .quality = CT_MISSING };
    append(agent, track, &loss, 1);
    outlet->lost = 0;
}

void ct_agent_tell_losses(struct ct_agent *agent)
{
    pthread_mutex_lock(&agent->lock);
    for (ct_track_id track = 1; track <= agent->outlets.count; track++)
        append_loss(agent, track);
    pthread_mutex_unlock(&agent->lock);
}

static void host_emit(struct ct_host *host, ct_track_id track, const struct ct_sample *samples,
                      size_t count)
{
    struct ct_agent *agent = agent_of(host);
    if (!is_track(agent, track) || !count)
        return;
    struct ct_outlet *outlet = &agent->outlets.at[track - 1];
    outlet->is_gone = samples[count - 1].edge == CT_EDGE_GONE;
    pthread_mutex_lock(&agent->lock);
    size_t room = (MOST_BYTES - CT_MIN(agent->outbox.bytes, MOST_BYTES)) / sizeof *samples;
    size_t kept = outlet->is_gone && count == 1 ? 1 : CT_MIN(count, room);
    if (kept) {
        append_loss(agent, track);
        append(agent, track, samples, kept);
    }
    bool rings = agent->outbox.bytes >= RING_AT_BYTES && !agent->has_rung;
    agent->has_rung |= rings;
    if (rings)
        agent->agency->full_outboxes++;
    pthread_mutex_unlock(&agent->lock);

    if (kept < count && !outlet->lost)
        outlet->lost_since_ns = samples[kept].time_ns;
    for (size_t i = kept; i < count; i++)
        outlet->lost += samples[i].quality == CT_MISSING ? (uint64_t)samples[i].field[0] : 1;
    if (rings)
        ct_bell_ring(agent->agency->bell);
}

void ct_agent_interrupt(struct ct_agent *agent, enum ct_edge edge)
{
    for (ct_track_id track = 1; track <= agent->outlets.count; track++)
        if (!agent->outlets.at[track - 1].is_gone)
            ct_emit(&agent->host, track,
                    (struct ct_sample){ .quality = CT_MISSING, .edge = (uint8_t)edge });
}

/* ---- The rest of the host ---- */

static enum ct_stage host_stage(struct ct_host *host)
{
    return agent_of(host)->agency->stage;
}

static const char *host_option(struct ct_host *host, const char *key)
{
    return ct_strings_value(&agent_of(host)->options, key);
}

static void host_problem(struct ct_host *host, const char *item, const struct ct_error *err)
{
    ct_agent_tell(agent_of(host), CT_NOTICE_STATUS, item, 0, err);
}

static void host_urgent(struct ct_host *host)
{
    struct ct_agent *agent = agent_of(host);
    ct_agent_tell(agent, CT_NOTICE_URGENT, NULL, 0, NULL);
    /* Counted only now, so that whoever sees the count will find the notice. */
    agent->urgent_call = ++agent->agency->urgent_calls;
    ct_bell_ring(agent->agency->bell);
}

static bool host_is_on_disk(struct ct_host *host)
{
    return agent_of(host)->agency->urgent_calls_met >= agent_of(host)->urgent_call;
}

static void host_import(struct ct_host *host, const char *path)
{
    ct_agent_tell(agent_of(host), CT_NOTICE_IMPORT, path, 0, NULL);
}

static void host_snapshot(struct ct_host *host, const char *name, int64_t time_ns)
{
    ct_agent_tell(agent_of(host), CT_NOTICE_SNAPSHOT, name, time_ns, NULL);
}

static bool host_finding(struct ct_host *host, size_t index, struct ct_host_finding *finding)
{
    const struct ct_agency *agency = agent_of(host)->agency;
    if (index >= agency->finding_count)
        return false;
    *finding = *agency->findings[index];
    return true;
}

static bool host_has_room(struct ct_host *host)
{
    return !agent_of(host)->agency->full_outboxes;
}

static bool host_is_enabled(struct ct_host *host, const char *name)
{
    struct ct_agent *agent = agent_of(host);
    pthread_mutex_lock(&agent->lock);
    bool is_off = ct_globs_match(&agent->off, name);
    pthread_mutex_unlock(&agent->lock);
    return !is_off && is_wanted(agent, name);
}

void ct_agent_set_off(struct ct_agent *agent, const ct_strings *globs)
{
    pthread_mutex_lock(&agent->lock);
    ct_strings_free(&agent->off);
    ct_each(glob, globs)
        ct_strings_add(&agent->off, *glob);
    pthread_mutex_unlock(&agent->lock);
}

static void host_finish(struct ct_host *host)
{
    agent_of(host)->agency->is_finished = true;
    ct_bell_ring(agent_of(host)->agency->bell);
}

static void host_poll_every(struct ct_host *host, int64_t interval_ns)
{
    agent_of(host)->every_ns = CT_MAX(interval_ns, 0);
}

static void host_poll_on(struct ct_host *host, int fd)
{
    agent_of(host)->poll_fd = fd;
}

static void host_set_env(struct ct_host *host, const char *name, const char *value)
{
    ct_push(&agent_of(host)->agency->extras.environment, ct_format("%s=%s", name, value));
}

static void host_pass_fd(struct ct_host *host, int fd)
{
    ct_push(&agent_of(host)->agency->extras.fds, (uint32_t)fd);
}

struct ct_agent *ct_agent_new(const struct ct_source *source, struct ct_agency *agency,
                              ct_strings *options)
{
    struct ct_agent *agent = ct_new(struct ct_agent);
    agent->host = (struct ct_host){ .size = sizeof(struct ct_host),
                                    .root = "",
                                    .stage = host_stage,
                                    .option = host_option,
                                    .track = host_track,
                                    .rename = host_rename,
                                    .label = host_label,
                                    .derive = host_derive,
                                    .place = host_place,
                                    .frame = host_frame,
                                    .stack = host_stack,
                                    .emit = host_emit,
                                    .problem = host_problem,
                                    .urgent = host_urgent,
                                    .is_on_disk = host_is_on_disk,
                                    .import = host_import,
                                    .snapshot = host_snapshot,
                                    .poll_every = host_poll_every,
                                    .poll_on = host_poll_on,
                                    .set_env = host_set_env,
                                    .pass_fd = host_pass_fd,
                                    .has_room = host_has_room,
                                    .finish = host_finish,
                                    .finding = host_finding,
                                    .is_enabled = host_is_enabled };
    memcpy(&agent->source, source, CT_MIN(source->size, sizeof *source));
    agent->agency = agency;
    agent->options = *options;
    *options = (ct_strings){ 0 };
    agent->poll_fd = -1;
    agent->settled_ns = CT_FOREVER;
    pthread_mutex_init(&agent->lock, NULL);
    return agent;
}

void ct_agent_free(struct ct_agent *agent)
{
    ct_strings_free(&agent->options);
    ct_strings_free(&agent->off);
    ct_map_fini(&agent->track_ids);
    ct_map_fini(&agent->signals_told);
    ct_map_fini(&agent->place_ids);
    ct_vec_free(&agent->outlets);
    ct_outbox_fini(&agent->outbox);
    free(agent);
}

void ct_agent_swap(struct ct_agent *agent, struct ct_outbox *outbox)
{
    pthread_mutex_lock(&agent->lock);
    struct ct_outbox full = agent->outbox;
    agent->outbox = *outbox;
    agent->agency->full_outboxes -= agent->has_rung;
    agent->has_rung = false;
    pthread_mutex_unlock(&agent->lock);
    *outbox = full;
}

bool ct_agent_find_rejection(struct ct_agent *agent, char **item, struct ct_error *err)
{
    bool found = false;
    pthread_mutex_lock(&agent->lock);
    ct_each(notice, &agent->outbox.notices) {
        found = notice->type == CT_NOTICE_ADDED && notice->problem && notice->problem->bad_input &&
                !notice->number;
        if (found) {
            *item = notice->texts[0];
            *err = *notice->problem;
            break;
        }
    }
    pthread_mutex_unlock(&agent->lock);
    return found;
}

void ct_outbox_clear(struct ct_outbox *outbox)
{
    ct_each(notice, &outbox->notices) {
        for (size_t i = 0; i < CT_COUNT(notice->texts); i++)
            free(notice->texts[i]);
        if (notice->signal)
            ct_signal_fini(notice->signal);
        free(notice->signal);
        free(notice->problem);
    }
    for (size_t i = 0; outbox->has_text && i < outbox->samples.count; i++)
        free((char *)outbox->samples.at[i].text);
    outbox->notices.count = outbox->batches.count = outbox->samples.count = outbox->bytes = 0;
    outbox->has_text = false;
}

void ct_outbox_fini(struct ct_outbox *outbox)
{
    ct_outbox_clear(outbox);
    ct_vec_free(&outbox->notices);
    ct_vec_free(&outbox->batches);
    ct_vec_free(&outbox->samples);
}
