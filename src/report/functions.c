#include "report/functions.h"

#include "base/text.h"
#include "report/calls.h"

enum {
    MOST_FUNCTIONS = 20,
    MOST_ROWS = 8,
    MOST_NEIGHBOURED = 3,
    MOST_WAIT_FRAMES = 6,
};

/* ---- Words ---- */

static struct ct_shown show_weight(const struct ct_profile *profile, struct ct_load load)
{
    return ct_show_total(load.weight, profile->track->signal->unit);
}

static struct ct_shown show_percent(const struct ct_profile *profile, struct ct_load load)
{
    return load.weight ? ct_show("%.1f%%", ct_profile_percent(profile, load)) : ct_show("");
}

static struct ct_shown show_shortfall(uint64_t count, const char *what)
{
    return count ? ct_show(", %s %s", ct_show_count(count).text, what) : ct_show("");
}

char *ct_profile_summary(const struct ct_profile *profile)
{
    const struct ct_signal *signal = profile->track->signal;
    bool is_weighed = profile->whole.weight != profile->whole.samples;
    bool has_truncated = ct_profile_percent(profile, profile->truncated) >= 0.5;
    return ct_format(
        "%s %s of %s%s%s%s%s%s%s", ct_show_count(profile->whole.samples).text,
        ct_track_is_waiting(profile->track) ? "waits" : "samples", signal->name,
        is_weighed ? ct_show(" (%s)", show_weight(profile, profile->whole).text).text : "",
        show_shortfall(profile->lost, "lost").text,
        show_shortfall(profile->forgotten, "older ones left out: raise --history").text,
        has_truncated
            ? ct_show(", %s with truncated stacks", show_percent(profile, profile->truncated).text)
                  .text
            : "",
        signal->caveat ? "; " : "", ct_or(signal->caveat, ""));
}

/* Of the kernel's frames only the innermost says much, and it says why the thread slept. */
char *ct_wait_description(const ct_call_tree *tree, const struct ct_call_node *leaf)
{
    ct_bytes text = { 0 };
    size_t shown = 0;
    for (const struct ct_call_node *node = leaf; node->frame; node = &tree->at[node->parent]) {
        const struct ct_location *frame = &node->frame->frame;
        bool is_dull = node != leaf && ct_streq(frame->module, CT_KERNEL_MODULE);
        if (is_dull || (shown++ >= MOST_WAIT_FRAMES && node->parent))
            continue;
        bool is_thread = ct_streq(frame->module, CT_THREAD_MODULE);
        char *part = ct_format("%s%s",
                               node == leaf ? ""
                               : is_thread  ? ", in "
                                            : " < ",
                               frame->function);
        ct_append(&text, part, strlen(part));
        free(part);
    }
    ct_push(&text, 0);
    return (char *)text.at;
}

/* ---- For people ---- */

static void print_rows(struct ct_document *document, const struct ct_profile *profile,
                       const ct_profile_rows *rows, enum ct_profile_cut cut, const char *title)
{
    struct ct_table table = { .sides = "lrrrl" };
    size_t shown = CT_MIN(rows->count, cut == CT_BY_FUNCTION ? MOST_FUNCTIONS : MOST_ROWS);
    bool has_total = cut < CT_BY_THREAD;
    ct_table_row(&table, title, has_total ? "self" : "share", "total", "samples",
                 cut == CT_BY_LINE ? "function" : "module");
    for (size_t i = 0; i < shown; i++) {
        const struct ct_profile_row *row = &rows->at[i];
        char *name = ct_profile_row_name(row, cut);
        ct_table_row(&table, name, show_percent(profile, row->self).text,
                     has_total ? show_percent(profile, row->total).text : "",
                     row->self.samples ? ct_show_count(row->self.samples).text : "",
                     cut == CT_BY_FUNCTION ? row->frame->module
                     : cut == CT_BY_LINE   ? row->frame->function
                                           : "");
        free(name);
    }
    ct_table_more(&table, 0, rows->count - shown);
    ct_table_finish(&table, document);
}

static void print_neighbours(struct ct_document *document, const struct ct_profile *profile,
                             const struct ct_profile_row *row)
{
    for (int callees = 0; callees < 2; callees++) {
        ct_profile_rows rows =
            (callees ? ct_profile_callees : ct_profile_callers)(profile, row->key);
        char *title = ct_format("%s of %s", callees ? "Callees" : "Callers", row->frame->function);
        print_rows(document, profile, &rows, CT_BY_FUNCTION, title);
        free(title);
        ct_vec_free(&rows);
    }
}

static void print_empty_area(struct ct_document *document, const struct ct_profile *profile,
                             const struct ct_focus *focus)
{
    struct ct_nearest nearest = { .typed = focus->areas.at[0].names };
    ct_each(frame, &profile->frames)
        ct_nearest_offer(&nearest, frame->frame.function);
    ct_document_line(document, "No sampled function is in the area; %s",
                     ct_nearest_remedy(&nearest, "leave out --area to see them all"));
}

static void print_profile(struct ct_document *document, const struct ct_profile *profile,
                          const struct ct_focus *focus)
{
    static const char *const titles[] = { "Functions", "Modules", "Lines", "Threads", "Cores" };
    if (focus->areas.count && !profile->stacks.count)
        print_empty_area(document, profile, focus);
    for (enum ct_profile_cut cut = 0; cut < CT_PROFILE_CUTS; cut++) {
        ct_profile_rows rows = ct_profile_cut(profile, cut);
        if (rows.count > 1 || cut == CT_BY_FUNCTION || cut == CT_BY_LINE)
            print_rows(document, profile, &rows, cut, titles[cut]);
        bool is_chosen = cut == CT_BY_FUNCTION && focus->areas.count;
        for (size_t i = 0; is_chosen && i < CT_MIN(rows.count, MOST_NEIGHBOURED); i++)
            print_neighbours(document, profile, &rows.at[i]);
        ct_vec_free(&rows);
    }
}

static void print_waiting(struct ct_document *document, const struct ct_profile *profile)
{
    ct_call_tree tree = ct_profile_tree(profile);
    ct_call_leaves leaves = ct_call_tree_leaves(&tree);
    struct ct_table table = { .sides = "lrrl" };
    size_t shown = CT_MIN(leaves.count, MOST_ROWS);
    ct_table_row(&table, "Waiting", "share", "waits", "where");
    for (size_t i = 0; i < shown; i++) {
        struct ct_load load = leaves.at[i]->self;
        char *where = ct_wait_description(&tree, leaves.at[i]);
        ct_table_row(&table, show_weight(profile, load).text, show_percent(profile, load).text,
                     ct_show_count(load.samples).text, where);
        free(where);
    }
    ct_table_more(&table, 0, leaves.count - shown);
    ct_table_finish(&table, document);
    ct_vec_free(&leaves);
    ct_vec_free(&tree);
}

void ct_functions_print(struct ct_document *document, struct ct_model *model, struct ct_range range)
{
    ct_calls_print(document, model, range);
    ct_tracks tracks = ct_profile_tracks(&model->catalog);
    ct_each(track, &tracks) {
        struct ct_profile profile = ct_query_profile(model, *track, range);
        char *summary = ct_profile_summary(&profile);
        ct_document_remark(document, "Profile: %s", summary);
        if (ct_track_is_waiting(*track))
            print_waiting(document, &profile);
        else
            print_profile(document, &profile, &model->focus);
        free(summary);
        ct_profile_fini(&profile);
    }
    ct_vec_free(&tracks);
}

/* ---- For scripts ---- */

static json_t *row_json(const struct ct_profile *profile, const struct ct_profile_row *row,
                        enum ct_profile_cut cut)
{
    json_t *object = json_object();
    char *name = ct_profile_row_name(row, cut);
    if (cut == CT_BY_LINE) {
        ct_json_put_text(object, "file", row->frame->file);
        ct_json_put(object, "line", row->frame->line);
        ct_json_put_text(object, "function", row->frame->function);
    } else {
        ct_json_put_text(object, ct_profile_cut_name(cut), name);
    }
    if (cut == CT_BY_FUNCTION)
        ct_json_put_text(object, "module", row->frame->module);
    ct_json_put(object, "samples", row->self.samples);
    ct_json_put(object, "total_samples", row->total.samples);
    ct_json_put(object, "weight", row->self.weight);
    ct_json_put(object, "percent", ct_profile_percent(profile, row->self));
    ct_json_put(object, "total_percent", ct_profile_percent(profile, row->total));
    free(name);
    return object;
}

static json_t *rows_json(const struct ct_profile *profile, enum ct_profile_cut cut)
{
    json_t *array = json_array();
    ct_profile_rows rows = ct_profile_cut(profile, cut);
    ct_each(row, &rows)
        json_array_append_new(array, row_json(profile, row, cut));
    ct_vec_free(&rows);
    return array;
}

static json_t *profile_json(const struct ct_profile *profile)
{
    json_t *object = ct_json_track(profile->track);
    ct_json_put_text(object, "unit", profile->track->signal->unit);
    ct_json_put(object, "samples", profile->whole.samples);
    ct_json_put(object, "weight", profile->whole.weight);
    ct_json_put(object, "truncated", profile->truncated.samples);
    ct_json_put(object, "lost", profile->lost);
    ct_json_put(object, "forgotten", profile->forgotten);
    for (enum ct_profile_cut cut = 0; cut < CT_PROFILE_CUTS; cut++)
        json_object_set_new(object, ct_show("%ss", ct_profile_cut_name(cut)).text,
                            rows_json(profile, cut));
    return object;
}

static void append_waits(json_t *array, const struct ct_profile *profile)
{
    ct_call_tree tree = ct_profile_tree(profile);
    ct_call_leaves leaves = ct_call_tree_leaves(&tree);
    ct_each(leaf, &leaves) {
        json_t *object = json_object(), *stack = json_array();
        for (const struct ct_call_node *node = *leaf; node->frame; node = &tree.at[node->parent])
            json_array_append_new(stack, ct_json_text(node->frame->frame.function));
        ct_json_put(object, "time_ns", (*leaf)->self.weight);
        ct_json_put(object, "waits", (*leaf)->self.samples);
        json_object_set_new(object, "stack", stack);
        json_array_append_new(array, object);
    }
    ct_vec_free(&leaves);
    ct_vec_free(&tree);
}

void ct_functions_put_json(json_t *report, struct ct_model *model, struct ct_range range)
{
    json_t *first = json_array(), *profiles = json_array(), *waiting = json_array();
    ct_tracks tracks = ct_profile_tracks(&model->catalog);
    ct_each(track, &tracks) {
        struct ct_profile profile = ct_query_profile(model, *track, range);
        json_t *object = profile_json(&profile);
        if (ct_track_is_waiting(*track))
            append_waits(waiting, &profile);
        else if (!json_array_size(first))
            json_array_extend(first, json_object_get(object, "functions"));
        json_array_append_new(profiles, object);
        ct_profile_fini(&profile);
    }
    ct_vec_free(&tracks);
    json_object_set_new(report, "profile", first);
    json_object_set_new(report, "profiles", profiles);
    json_object_set_new(report, "waiting", waiting);
    json_object_set_new(report, "calls", ct_calls_json(model, range));
}
