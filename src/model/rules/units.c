/*
 * Accelerators that have work and make no progress: an OpenCL device with commands outstanding, a
 * compute unit that is busy and takes no new command, and AI Engine tiles that stay stalled. Long
 * work looks like none, so each is given several times as long as it has ever needed before.
 */
#include "model/rules/inquiry.h"

#include "base/aie.h"

#define PENDING "opencl.pending."
#define LEAST_PATIENCE_NS (1200 * CT_MS)
/* For a command unlike any that has ended, which the driver may have to compile as well. */
#define FIRST_PATIENCE_NS (10 * CT_SECOND)

enum {
    PATIENCE_TIMES = 4,
    MOST_TOLD = 8,
};

enum sort {
    COMMANDS, /* of one name on one OpenCL queue */
    UNIT,
    TILE,
};

struct member {
    const struct ct_track *track;
    size_t group;
    uint32_t work; /* commands outstanding; 1 for a unit that is busy or a tile that is stalled */
    int64_t state; /* of a tile; -1 if unknown */
    int64_t since_ns; /* of its latest progress */
    int64_t longest_ns;
    bool is_told;
};

/* An OpenCL device, a compute unit, or a graph of tiles. */
struct group {
    enum sort sort;
    char *name;
    uint64_t work, calls;
    int64_t since_ns, longest_ns;
    bool is_told;
    uint32_t finding;
};

struct ct_notebook {
    CT_VEC(struct member) members;
    CT_VEC(struct group) groups;
    struct ct_map member_by_track, group_by_name;
    int64_t due_ns; /* nothing can be stuck before this */
};

static bool wants(const struct ct_track *track)
{
    const char *name = track->signal->name;
    return ct_starts_with(name, PENDING) || ct_streq(name, ct_aie_state_signal.name) ||
           ct_streq(name, "xrt.unit.state") || ct_streq(name, "xrt.unit.calls");
}

static void fini(struct ct_notebook *book)
{
    ct_each(group, &book->groups)
        free(group->name);
    ct_vec_free(&book->members);
    ct_vec_free(&book->groups);
    ct_map_fini(&book->member_by_track);
    ct_map_fini(&book->group_by_name);
}

static struct member *member_for(struct ct_notebook *book, const struct ct_track *track)
{
    uint32_t id = ct_map_get(&book->member_by_track, track->id);
    if (id)
        return &book->members.at[id - 1];
    const char *signal = track->signal->name, *parent = ct_or(track->parent, "the device");
    enum sort sort = ct_starts_with(signal, PENDING)  ? COMMANDS
                     : ct_starts_with(signal, "xrt.") ? UNIT
                                                      : TILE;
    char *name = sort == COMMANDS ? ct_strndup(parent, strcspn(parent, "/"))
                                  : ct_strdup(sort == UNIT ? track->instance : parent);
    uint64_t key = ct_hash(sort, name);
    if (ct_map_get(&book->group_by_name, key)) {
        free(name);
    } else {
        ct_push(&book->groups, (struct group){ sort, .name = name });
        ct_map_put(&book->group_by_name, key, (uint32_t)book->groups.count);
    }
    ct_map_put(&book->member_by_track, track->id, (uint32_t)book->members.count + 1);
    return ct_push(
        &book->members,
        (struct member){ track, ct_map_get(&book->group_by_name, key) - 1, .state = -1 });
}

static int64_t patience_ns(int64_t longest_ns)
{
    return CT_MAX(LEAST_PATIENCE_NS, PATIENCE_TIMES * CT_MIN(longest_ns, 86400 * CT_SECOND));
}

static bool is_stall(int64_t state)
{
    return state >= CT_AIE_STALL_MEMORY && state <= CT_AIE_STALL_CASCADE;
}

/* ---- Following progress ---- */

static void take(struct ct_diagnosis *diagnosis, struct ct_notebook *book, const struct ct_row *row)
{
    const struct ct_sample *sample = &row->sample;
    struct member *member = member_for(book, row->track);
    struct group *group = &book->groups.at[member->group];
    bool is_known = sample->quality != CT_MISSING, has_moved = true;
    uint32_t work = 0;
    if (group->sort == COMMANDS) {
        work = sample->depth;
        has_moved = sample->edge != CT_EDGE_BEGIN;
    } else if (group->sort == TILE) {
        member->state = is_known ? sample->value.i : -1;
        work = is_stall(member->state);
    } else if (row->track->signal->kind == CT_COUNTER) {
        has_moved = sample->value.u != group->calls;
        group->calls = sample->value.u;
    } else {
        work = is_known &&
               ct_streq(ct_or(ct_find_label(row->track->def, sample->value.i), ""), "busy");
    }
    if (has_moved && is_known && group->work) {
        group->longest_ns = CT_MAX(group->longest_ns, sample->time_ns - group->since_ns);
        ct_finding_close(diagnosis, group->finding, sample->time_ns);
    }
    if (has_moved && is_known && member->work)
        member->longest_ns = CT_MAX(member->longest_ns, sample->time_ns - member->since_ns);
    if (has_moved || !group->work) {
        group->since_ns = sample->time_ns;
        group->is_told = false;
        group->finding = 0;
    }
    if (has_moved || !member->work) {
        member->since_ns = sample->time_ns;
        member->is_told = false;
    }
    group->work = group->work - member->work + work;
    member->work = work;
    /* An imported profile has no polls: it holds each tile's state at one instant. */
    bool is_instant = ct_run_at(&diagnosis->model->catalog, sample->time_ns)->interval_ns <= 1;
    book->due_ns =
        CT_MIN(book->due_ns,
               sample->time_ns + (is_instant && group->sort == TILE ? 0 : LEAST_PATIENCE_NS));
}

/* ---- Telling ---- */

static bool has_started(struct ct_model *model, const struct member *member, int64_t time_ns)
{
    char *name = ct_format("opencl.%s", member->track->signal->name + strlen(PENDING));
    const struct ct_track *running = ct_find_track(&model->catalog, name, member->track->instance);
    struct ct_point point;
    free(name);
    return running && ct_query_point(model, running, time_ns, &point) && point.depth;
}

/* The culprit is a command that has started, or failing that the one that has waited longest. */
static const struct member *find_culprit(struct ct_model *model, const struct ct_notebook *book,
                                         const struct group *group, int64_t time_ns)
{
    const struct member *culprit = NULL;
    bool is_running = false;
    ct_each(member, &book->members) {
        if (&book->groups.at[member->group] != group || !member->work)
            continue;
        bool started = has_started(model, member, time_ns);
        if (!culprit || (started != is_running ? started : member->since_ns < culprit->since_ns)) {
            culprit = member;
            is_running = started;
        }
    }
    return culprit;
}

static void describe_commands(struct ct_model *model, const struct ct_notebook *book,
                              const struct group *group, int64_t time_ns, FILE *out)
{
    const struct member *culprit = find_culprit(model, book, group, time_ns);
    if (culprit)
        fprintf(out, "opencl.%s has not %s on %s", culprit->track->signal->name + strlen(PENDING),
                has_started(model, culprit, time_ns) ? "ended" : "started",
                culprit->track->instance);
    fprintf(out, CT_FINDING_BREAK "%s had %llu command%s outstanding, and ended none in %s",
            group->name, (unsigned long long)group->work, group->work == 1 ? "" : "s",
            ct_show_duration(time_ns - group->since_ns).text);
}

static void tell_group(struct ct_diagnosis *diagnosis, const struct ct_notebook *book,
                       struct group *group, int64_t time_ns)
{
    struct ct_draft draft;
    FILE *out = ct_draft_begin(&draft);
    if (group->sort == COMMANDS)
        describe_commands(diagnosis->model, book, group, time_ns, out);
    else
        fprintf(out,
                "the unit %s is stuck" CT_FINDING_BREAK
                "it was busy for %s, and took no new command",
                group->name, ct_show_duration(time_ns - group->since_ns).text);
    group->finding = ct_draft_file(&draft, diagnosis, "stall", group->since_ns);
    group->is_told = true;
}

static bool has_working_tile(const struct ct_notebook *book, const struct group *group)
{
    ct_each(member, &book->members)
        if (&book->groups.at[member->group] == group &&
            (member->state == CT_AIE_BUSY || member->state < 0))
            return true;
    return false;
}

static void tell_graph(struct ct_diagnosis *diagnosis, struct ct_notebook *book,
                       struct group *group)
{
    struct ct_draft draft;
    FILE *out = ct_draft_begin(&draft);
    size_t count = 0;
    fprintf(out, "every tile of %s that has work is stalled", group->name);
    ct_each(member, &book->members) {
        if (&book->groups.at[member->group] != group || !member->work)
            continue;
        member->is_told = true;
        if (count++ < MOST_TOLD)
            fprintf(out, CT_FINDING_BREAK "tile %s is in a %s", member->track->instance,
                    ct_aie_state_labels[member->state]);
    }
    if (count > MOST_TOLD)
        fprintf(out, CT_FINDING_BREAK "so are %zu more", count - MOST_TOLD);
    fputs(CT_FINDING_BREAK "a graph that waits for its input looks the same", out);
    group->finding = ct_draft_file(&draft, diagnosis, "deadlock", group->since_ns);
    group->is_told = true;
}

static void tell_tile(struct ct_diagnosis *diagnosis, struct member *tile,
                      const struct group *graph)
{
    struct ct_draft draft;
    fprintf(ct_draft_begin(&draft), "tile %s of %s is stuck in a %s", tile->track->instance,
            graph->name, ct_aie_state_labels[tile->state]);
    fprintf(draft.out, CT_FINDING_BREAK "every poll for %s found it so",
            ct_show_duration(patience_ns(tile->longest_ns)).text);
    ct_draft_file(&draft, diagnosis, "stall", tile->since_ns);
    tile->is_told = true;
}

static bool is_due(struct ct_notebook *book, int64_t due_ns, int64_t time_ns)
{
    if (due_ns > time_ns)
        book->due_ns = CT_MIN(book->due_ns, due_ns);
    return due_ns <= time_ns;
}

static void pass(struct ct_diagnosis *diagnosis, struct ct_notebook *book, int64_t time_ns)
{
    if (time_ns < book->due_ns)
        return;
    bool is_instant = ct_run_at(&diagnosis->model->catalog, time_ns)->interval_ns <= 1;
    book->due_ns = CT_FOREVER;
    ct_each(group, &book->groups) {
        bool is_graph = group->sort == TILE;
        int64_t due_ns =
            group->since_ns + (is_graph && is_instant ? 0 : patience_ns(group->longest_ns));
        if (!group->work || group->is_told || !is_due(book, due_ns, time_ns))
            continue;
        if (group->sort == COMMANDS &&
            !find_culprit(diagnosis->model, book, group, due_ns)->longest_ns)
            due_ns = CT_MAX(due_ns, group->since_ns + FIRST_PATIENCE_NS);
        if (!is_due(book, due_ns, time_ns))
            continue;
        if (!is_graph)
            tell_group(diagnosis, book, group, due_ns);
        else if (group->work > 1 && !has_working_tile(book, group))
            tell_graph(diagnosis, book, group);
    }
    ct_each(member, &book->members)
        if (is_stall(member->state) && !member->is_told && !is_instant &&
            is_due(book, member->since_ns + patience_ns(member->longest_ns), time_ns))
            tell_tile(diagnosis, member, &book->groups.at[member->group]);
}

const struct ct_detective ct_unit_detective = { sizeof(struct ct_notebook), wants, take, pass,
                                                fini };
