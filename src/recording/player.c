#include "recording/player.h"

#include "base/units.h"
#include "model/boundary.h"
#include "model/derive.h"

#include <inttypes.h>
#include <math.h>

/* How far into something that shows no frame we look before deciding that it is no recording. */
#define LONGEST_PREAMBLE (1 << 20)

void ct_player_init(struct ct_player *player, struct ct_model *model, const ct_strings *only,
                    struct ct_range wanted)
{
    *player = (struct ct_player){ .defs = { .model = model, .filter.globs = only, .range = wanted },
                                  .wanted = wanted,
                                  .floor_ns = -CT_FOREVER,
                                  .settled_ns = -CT_FOREVER };
    if (wanted.from_ns > 0)
        player->defs.salt = (uint64_t)(player->defs.shift_ns = -wanted.from_ns);
}

void ct_player_fini(struct ct_player *player)
{
    ct_defs_reader_fini(&player->defs);
    ct_frames_fini(&player->frames);
    ct_vec_free(&player->held);
    ct_vec_free(&player->samples);
    ct_groups_fini(&player->groups);
}

void ct_player_begin(struct ct_player *player, int fd, const char *name)
{
    ct_frames_fini(&player->frames);
    ct_frames_init(&player->frames, fd);
    player->name = name;
    player->has_frame = false;
}

static void interrupt_all(struct ct_model *model, enum ct_edge edge)
{
    int64_t time_ns = model->end_ns;
    ct_each(track, &model->catalog.tracks)
        ct_model_interrupt(model, *track, time_ns, edge);
}

/* Tells the user of a stretch of time that is not all there. */
static void tell_gap(struct ct_player *player, int64_t until_ns, const char *why)
{
    enum {
        MOST_TOLD = 100
    };
    struct ct_model *model = player->defs.model;
    struct ct_error problem;
    struct ct_shown from = ct_show_clock(model->end_ns, 3);
    ct_fail(&problem, "", "nothing is known from %s to %s: %s", from.text,
            ct_show_clock(CT_MAX(until_ns, model->end_ns), 3).text, why);
    if (model->catalog.statuses.count < MOST_TOLD)
        ct_catalog_set_status(&model->catalog, "recording", from.text, &problem);
    interrupt_all(model, CT_EDGE_NONE);
}

static const char *why_lost(const struct ct_player *player)
{
    return player->damaged_bytes ? "the file is damaged there"
                                 : "the disk or the link could not keep up";
}

/* ---- Heads ---- */

static void take_checkpoint(struct ct_player *player, struct ct_frame *frame)
{
    ct_pages roots = { 0 };
    if (ct_links_take(&frame->payload, 0, UINT64_MAX, &roots))
        ct_defs_take(&player->defs, frame->payload);
    ct_vec_free(&roots);
}

/* A file's last checkpoint makes up for any definitions that are damaged before it. */
static void read_ahead(struct ct_player *player)
{
    struct ct_frames frames;
    struct ct_frame frame;
    ct_frames_init(&frames, player->frames.fd);
    if (ct_frames_find_last(&frames, CT_FRAME_CHECKPOINT, CT_MAX_PAYLOAD, &frame))
        take_checkpoint(player, &frame);
    ct_frames_fini(&frames);
}

static void take_head(struct ct_player *player, struct ct_head head)
{
    struct ct_model *model = player->defs.model;
    player->joins_on = player->has_begun && head.series == player->head.series &&
                       head.start_ns > player->head.start_ns;
    if (player->has_begun && !player->joins_on) {
        /* Another boot has another clock, so it is laid after this one. */
        interrupt_all(model, CT_EDGE_GONE);
        player->defs.shift_ns = model->end_ns + CT_MS - head.start_ns;
        player->floor_ns = model->end_ns + CT_MS + 1;
        player->defs.salt++;
    } else if (!player->has_begun && head.start_ns > 0) {
        player->defs.salt = (uint64_t)(player->defs.shift_ns = -head.start_ns);
    }
    if (!player->joins_on) {
        ct_defs_forget(&player->defs);
        player->defs.range.from_ns = CT_MAX(player->wanted.from_ns, head.start_ns);
        player->next_leaf = head.start_ns ? 0 : 1;
    }
    player->head = head;
    player->has_begun = model->cut = true;
    if (!player->has_frame)
        read_ahead(player);
}

/* ---- Pages ---- */

static struct ct_point get_shifted_point(const struct ct_player *player,
                                         const struct ct_sample *sample)
{
    struct ct_point point = ct_point_of(sample);
    point.time_ns += player->defs.shift_ns;
    return point;
}

/* `next` is the track's first sample after time_ns, or NULL. Both are in the file's time. */
static struct ct_boundary make_boundary(const struct ct_player *player,
                                        const struct ct_track *track, const struct ct_sample *next,
                                        int64_t time_ns)
{
    struct ct_point after = { .quality = CT_MISSING };
    if (next)
        after = get_shifted_point(player, next);
    return ct_boundary_make(&player->defs.model->catalog, track->signal,
                            player->held.at[track->id].point, after,
                            time_ns + player->defs.shift_ns);
}

/* Starts a track at the beginning of the wanted range, with the value that it had then. */
static void release_held(struct ct_player *player, const struct ct_track *track,
                         const struct ct_sample *next)
{
    if (track->id >= player->held.count || !player->held.at[track->id].is_held)
        return;
    player->held.at[track->id].is_held = false;
    struct ct_boundary start = make_boundary(player, track, next, player->wanted.from_ns);
    struct ct_sample sample;
    for (size_t n = ct_boundary_get_start(&start, track->signal, &sample); n--;)
        ct_model_feed(player->defs.model, track, &sample, 1, 0);
}

static bool is_open(const struct ct_player *player, const struct ct_track *track)
{
    return track->id < player->held.count && player->held.at[track->id].is_open;
}

/* Ends a track with its part of the interval that reaches beyond the wanted range. */
static void close_track(struct ct_player *player, const struct ct_track *track,
                        const struct ct_sample *next)
{
    if (!is_open(player, track))
        return;
    player->held.at[track->id].is_open = false;
    struct ct_boundary end = make_boundary(player, track, next, player->wanted.to_ns);
    struct ct_sample sample;
    if (ct_boundary_get_end(&end, track->signal, &sample))
        ct_model_feed(player->defs.model, track, &sample, 1, 0);
}

static void feed(struct ct_player *player, const struct ct_track *track)
{
    struct ct_sample *first = player->samples.at, *chunk_end = first + player->samples.count,
                     *end = chunk_end;
    while (first < end && first->time_ns <= player->wanted.from_ns)
        first++;
    while (first < end && end[-1].time_ns > player->wanted.to_ns)
        end--;
    ct_extend(&player->held, (size_t)track->id + 1);
    struct ct_held *held = &player->held.at[track->id];
    if (first > player->samples.at)
        *held = (struct ct_held){ get_shifted_point(player, first - 1), .is_held = true,
                                  .is_open = true };
    if (first < chunk_end)
        release_held(player, track, first);
    if (first < end) {
        *held = (struct ct_held){ get_shifted_point(player, end - 1), .is_open = true };
        for (struct ct_sample *sample = first; sample < end; sample++) {
            sample->time_ns = CT_MAX(sample->time_ns, player->floor_ns - player->defs.shift_ns);
            if (sample->place)
                sample->place = ct_defs_get_place(&player->defs, sample->place);
        }
        ct_model_feed(player->defs.model, track, first, (size_t)(end - first),
                      player->defs.shift_ns);
    }
    if (end < chunk_end)
        close_track(player, track, end);
}

static void add_estimate(ct_samples *samples, struct ct_point point)
{
    ct_push(samples, (struct ct_sample){ point.time_ns, point.value,
                                         .quality = CT_MAX(point.quality, CT_ESTIMATED),
                                         .edge = point.edge });
}

/* A gauge's mean as a value of its type. */
static union ct_value get_mean_value(struct ct_summary summary, const struct ct_signal *signal)
{
    if (!(summary.flags & CT_HAS_INTEGRALS))
        ct_summary_estimate_integrals(&summary);
    ct_number mean = ct_summary_mean(&summary, signal);
    if (!(mean > ct_number_of(signal->type, summary.min)))
        return summary.min;
    if (!(mean < ct_number_of(signal->type, summary.max)))
        return summary.max;
    if (signal->type == CT_REAL)
        return (union ct_value){ .f = (double)mean };
    if (signal->type == CT_SIGNED)
        return (union ct_value){ .i = (int64_t)roundl(mean) };
    return (union ct_value){ .u = (uint64_t)roundl(mean) };
}

/* Where only summaries were kept, a few estimated samples stand in for each. A gauge's extremes get
 * no duration, and its mean gets all of it. */
static void sketch(ct_samples *samples, const struct ct_signal *signal,
                   const struct ct_summary *summary)
{
    if (signal->kind > CT_STATE) {
        ct_push(samples,
                (struct ct_sample){ summary->last.time_ns, .quality = CT_MISSING,
                                    .field[0] = (int64_t)(summary->count + summary->lost) });
        return;
    }
    add_estimate(samples, summary->first);
    if (signal->kind == CT_GAUGE && summary->flags & CT_HAS_EXTREMES) {
        int64_t start_ns = summary->first.time_ns;
        add_estimate(samples, (struct ct_point){ start_ns, .value = summary->min });
        add_estimate(samples, (struct ct_point){ start_ns, .value = summary->max });
        add_estimate(samples,
                     (struct ct_point){ ct_looks_back(signal) ? summary->last.time_ns : start_ns,
                                        .value = get_mean_value(*summary, signal) });
    }
    add_estimate(samples, summary->last);
}

static void play_chunks(struct ct_player *player, const struct ct_page *page)
{
    ct_each(slot, &page->slots) {
        const struct ct_track *track = ct_defs_track(&player->defs, slot->track);
        if (!track || (page->from_ns > player->wanted.to_ns && !is_open(player, track)))
            continue;
        player->samples.count = player->groups.list.count = 0;
        if (page->level ? !ct_page_summaries(page, slot, &player->groups)
                        : !ct_page_samples(page, slot, &player->samples))
            player->damaged_bytes++;
        ct_each(summary, &player->groups.list)
            sketch(&player->samples, track->signal, summary);
        if (player->samples.count)
            feed(player, track);
    }
}

static void take_page(struct ct_player *player, const struct ct_frame *frame)
{
    struct ct_page page = { 0 };
    bool is_carry = frame->type == CT_FRAME_CARRY;
    if (!ct_frame_page(frame, 0, &page)) {
        player->damaged_bytes += (uint64_t)(frame->payload.end - frame->payload.at);
    } else if (!page.children.count && !(is_carry && page.first_leaf == player->next_leaf)) {
        bool is_wanted = page.from_ns <= player->wanted.to_ns;
        if (player->next_leaf && page.first_leaf != player->next_leaf && is_wanted &&
            page.to_ns > player->wanted.from_ns)
            tell_gap(player, page.from_ns + player->defs.shift_ns,
                     is_carry ? "those files were deleted to make room" : why_lost(player));
        player->next_leaf = page.first_leaf + (is_carry ? 0 : ct_leaves_under(page.level));
        play_chunks(player, &page);
        /* A leaf may have been sealed in the middle of a poll, so formulas stay a leaf behind. */
        ct_model_advance(player->defs.model, player->settled_ns);
        player->settled_ns = player->defs.model->end_ns - 1;
    }
    ct_page_unload(&page);
}

/* ---- Frames ---- */

static void take_tick(struct ct_player *player, struct ct_tick tick)
{
    struct ct_model *model = player->defs.model;
    int64_t time_ns = CT_MIN(tick.time_ns, player->wanted.to_ns) + player->defs.shift_ns;
    if (!ct_time_is_sane(time_ns))
        return;
    if (player->next_leaf && player->next_leaf <= tick.leaves) {
        if (time_ns >= model->end_ns)
            tell_gap(player, time_ns, why_lost(player));
        player->next_leaf = tick.leaves + 1;
    }
    model->end_ns = CT_MAX(model->end_ns, time_ns);
}

static void take_frame(struct ct_player *player, struct ct_frame *frame)
{
    struct ct_model *model = player->defs.model;
    struct ct_head head = { 0 };
    bool is_head = frame->type == CT_FRAME_HEAD && ct_head_take(&frame->payload, &head);
    /* What comes before a head is a login banner, not damage. */
    player->damaged_bytes += is_head ? 0 : frame->skipped;
    if (is_head || !player->has_frame)
        take_head(player, head);
    player->has_frame = true;
    player->frames_read++;
    if (frame->type == CT_FRAME_DEFS) {
        ct_defs_take(&player->defs, frame->payload);
    } else if (frame->type == CT_FRAME_CHECKPOINT) {
        take_checkpoint(player, frame);
    } else if (frame->type == CT_FRAME_PAGE || frame->type == CT_FRAME_CARRY) {
        take_page(player, frame);
    } else if (frame->type == CT_FRAME_TIME || frame->type == CT_FRAME_END) {
        take_tick(player, ct_tick_take(&frame->payload));
        model->cut &= frame->type != CT_FRAME_END;
    }
}

bool ct_player_step(struct ct_player *player, struct ct_error *err)
{
    struct ct_frames *frames = &player->frames;
    struct ct_frame frame;
    if (ct_frames_next(frames, &frame)) {
        take_frame(player, &frame);
        return true;
    }
    if (frames->version)
        return ct_reject(
            err, "open it with a newer countertop",
            "%s is a recording of format version %u, and this program reads version %d",
            player->name, frames->version, CT_FORMAT_VERSION);
    if (frames->errnum)
        return ct_reject(err, "check the path and the disk", "cannot read %s: %s", player->name,
                         strerror(frames->errnum));
    if (player->has_frame || !(frames->at_end || frames->address > LONGEST_PREAMBLE))
        return true;
    return ct_reject(err, "make one with `countertop record -o FILE`", "%s is %s", player->name,
                     frames->address + frames->buffer.count ? "not a Countertop recording"
                                                            : "empty, and so not a recording");
}

void ct_model_mark_cut(struct ct_model *model, uint64_t leftover_bytes)
{
    struct ct_catalog *catalog = &model->catalog;
    struct ct_error problem;
    model->cut = true;
    if (catalog->runs.count) {
        struct ct_run run = ct_last(&catalog->runs);
        run.cut = true;
        ct_catalog_put_run(catalog, &run);
    }
    struct ct_shown end = ct_show_clock(model->end_ns, 3);
    ct_fail(&problem, "", "it stops at %s without being closed, and what came later is missing%s",
            end.text,
            leftover_bytes
                ? ct_show("; its last %" PRIu64 " bytes are unreadable", leftover_bytes).text
                : "");
    ct_catalog_set_status(catalog, "recording", ct_show("end at %s", end.text).text, &problem);
}

void ct_player_end(struct ct_player *player)
{
    struct ct_model *model = player->defs.model;
    ct_each(track, &model->catalog.tracks)
        release_held(player, *track, NULL);
    ct_model_advance(model, model->end_ns);
    /* A file that its recorder still holds has not been cut short. */
    if (model->end_ns - player->defs.shift_ns >= player->wanted.to_ns ||
        (player->frames.is_file && ct_is_being_written(player->frames.fd)))
        model->cut = false;
    if (model->cut)
        ct_model_mark_cut(model, ct_frames_leftover(&player->frames));
    if (player->damaged_bytes) {
        struct ct_error problem;
        ct_fail(&problem, "everything else in it is intact", "%" PRIu64 " bytes are damaged",
                player->damaged_bytes);
        ct_catalog_set_status(&model->catalog, "recording", "damage", &problem);
    }
}
