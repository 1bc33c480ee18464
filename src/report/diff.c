#include "report/diff.h"

#include "report/change_format.h"
#include "report/shifts.h"

#include <math.h>

/* Rows beyond these are counted, unless all were asked for. */
static const size_t max_rows[] = {
    [CT_CHANGE_MAJOR] = 12,
    [CT_CHANGE_ONE_SIDED] = 12,
    [CT_CHANGE_MINOR] = 8,
    [CT_CHANGE_UNKNOWN] = 0,
};

/* ---- The heading ---- */

/* Runs that were not interleaved may have met different loads, which shows as a change in the time
 * that they waited for a CPU. */
static bool is_duration_explained_by_wait(const struct ct_comparison *comparison)
{
    if (comparison->options.pairing == CT_PAIRED || comparison->duration.verdict != CT_SIGNIFICANT)
        return false;
    ct_each(change, &comparison->changes) {
        const struct ct_track *track = change->account->track;
        if (ct_streq(track->signal->name, "workload.wait") && ct_track_is_all(track))
            return change->delta / comparison->duration.delta > 0.5L;
    }
    return false;
}

static struct ct_shown format_duration_verdict(const struct ct_comparison *comparison)
{
    const struct ct_change *duration = &comparison->duration;
    struct ct_shown verdict = ct_format_change_percent(duration);
    if (!ct_comparison_is_tested(comparison))
        return verdict;
    ct_show_also(&verdict, ct_format_change_interval(duration).text);
    if (is_duration_explained_by_wait(comparison))
        ct_show_also(&verdict, "mostly waiting for a CPU");
    else if (duration->verdict == CT_SIGNIFICANT)
        ct_show_also(&verdict, "significant");
    else
        ct_show_also(&verdict, ct_is_beyond_noise(duration) ? "under 1%" : "within the noise");
    return verdict;
}

static void print_side(struct ct_document *document, const struct ct_comparison *comparison,
                       int side, const char *title)
{
    const ct_side *runs = &comparison->sides[side];
    const struct ct_spread *durations = &comparison->duration.test.sides[side];
    struct ct_shown detail = {};
    if (comparison->is_one_run)
        detail =
            ct_show(", from %s to %s", ct_show_clock(CT_MAX(runs->at->range.from_ns, 0), 3).text,
                    ct_show_clock(runs->at->range.to_ns, 3).text);
    else if (runs->count > 1)
        detail = ct_show(", mean of %zu runs of %s to %s", runs->count,
                         ct_show_total(durations->min, "ns").text,
                         ct_show_total(durations->max, "ns").text);
    const struct ct_run *failed = ct_side_find_failure(runs);
    ct_document_line(document, "%c: %s%s%s%s", "AB"[side], title, detail.text,
                     failed ? ", failed with " : "",
                     failed ? ct_format_exit_status(failed).text : "");
}

static void print_heading(struct ct_document *document, const struct ct_comparison *comparison,
                          const char *const titles[2])
{
    const char *basis = ct_basis_name(comparison->options.basis);
    struct ct_shown a = ct_format_change_value(&comparison->duration, 0);
    struct ct_shown b = ct_format_change_value(&comparison->duration, 1);
    if (comparison->is_one_run || comparison->options.basis == CT_BASIS_RATE)
        ct_document_heading(document, "Compared by %s: %s against %s%s", basis, a.text, b.text,
                            comparison->is_one_run ? " of one run" : "");
    else
        ct_document_heading(document, "Compared by %s: duration %s -> %s (%s)", basis, a.text,
                            b.text, format_duration_verdict(comparison).text);
    for (int side = 0; side < 2; side++)
        print_side(document, comparison, side, titles[side]);
}

/* ---- Tables ---- */

static const char *get_table_title(const struct ct_comparison *comparison,
                                   enum ct_change_class class)
{
    static const char *const titles[] = {
        [CT_CHANGE_MAJOR] = "Changes",
        [CT_CHANGE_ONE_SIDED] = "Known on one side only",
        [CT_CHANGE_MINOR] = "Small, or within the noise",
        [CT_CHANGE_DETAIL] = "Parts and instances",
        [CT_CHANGE_NONE] = "Unchanged",
        [CT_CHANGE_UNKNOWN] = "Unknown",
    };
    return class == CT_CHANGE_MAJOR && ct_comparison_is_tested(comparison) ? "Significant changes"
                                                                           : titles[class];
}

static void add_row(struct ct_table *table, const struct ct_comparison *comparison,
                    const struct ct_change *change)
{
    char *title = ct_format_account_title(change->account);
    /* The delta of two shares of a CPU would read as a second percentage. */
    bool has_delta = change->basis == CT_BASIS_TOTAL && !isnan(change->delta);
    ct_table_row(table, title, ct_format_change_value(change, 0).text,
                 ct_format_change_value(change, 1).text,
                 has_delta ? ct_format_change_delta(change).text : "",
                 ct_format_change_percent(change).text, ct_format_change_interval(change).text,
                 ct_format_change_detail(comparison, change).text);
    free(title);
}

/* Prints the changes of one class, which begin at *index, and moves *index past them. Returns how
 * many it left out. */
static size_t print_class(struct ct_document *document, const struct ct_comparison *comparison,
                          enum ct_change_class class, size_t row_limit, size_t *index)
{
    struct ct_table table = { .sides = "lrrrrrl" };
    ct_table_row(&table, get_table_title(comparison, class), "A", "B", "delta", "change",
                 ct_format_interval_heading().text, ct_get_detail_heading(comparison));
    size_t count = 0;
    for (; *index < comparison->changes.count && comparison->changes.at[*index].class == class;
         ++*index)
        if (count++ < row_limit)
            add_row(&table, comparison, &comparison->changes.at[*index]);
    size_t omitted_count = count - CT_MIN(count, row_limit);
    if (row_limit)
        ct_table_more(&table, 0, omitted_count);
    ct_table_finish(&table, document);
    return omitted_count;
}

static void print_tables(struct ct_document *document, const struct ct_comparison *comparison,
                         bool lists_all_rows)
{
    size_t index = 0, omitted_count = 0, first_folded = 0;
    for (enum ct_change_class class = CT_CHANGE_MAJOR; class <= CT_CHANGE_UNKNOWN; class++) {
        size_t row_limit = lists_all_rows ? SIZE_MAX : max_rows[class];
        omitted_count += print_class(document, comparison, class, row_limit, &index);
        if (class == CT_CHANGE_MAJOR && index == 0)
            ct_document_remark(document, "No signal changed by %s.",
                               ct_comparison_is_tested(comparison)
                                   ? "more than the noise between runs"
                                   : "enough to stand out");
        if (class == CT_CHANGE_MAJOR)
            ct_shifts_print(document, comparison);
        if (class == CT_CHANGE_MINOR)
            first_folded = index;
    }
    struct ct_shown counts = ct_format_folded_counts(comparison, first_folded);
    if (omitted_count)
        ct_document_remark(document, "%s%s%s--all lists every row.", *counts.text ? "Also " : "",
                           counts.text, *counts.text ? ". " : "");
}

void ct_diff_print(FILE *out, const struct ct_comparison *comparison,
                   const struct ct_diff_options *options)
{
    if (options->format == CT_AS_JSON) {
        ct_diff_print_json(out, comparison, options->titles);
        return;
    }
    struct ct_document document = { out, .is_markdown = options->format == CT_AS_MARKDOWN };
    print_heading(&document, comparison, options->titles);
    print_tables(&document, comparison, options->lists_all_rows);
    bool are_commands = comparison->options.basis == CT_BASIS_TOTAL && !comparison->is_one_run &&
                        ct_stretch_run(comparison->sides[0].at)->exited;
    if (are_commands && comparison->options.pairing == CT_UNPAIRED)
        ct_document_remark(&document, "%s; `countertop compare` interleaves runs to cancel that.",
                           ct_comparison_is_tested(comparison)
                               ? "The machine may have changed between the two batches"
                               : "So few runs cannot tell a change from noise");
}
