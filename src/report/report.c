#include "report/report.h"

#include "base/text.h"
#include "report/findings.h"
#include "report/functions.h"
#include "report/moments.h"
#include "report/processes.h"
#include "report/sections.h"
#include "report/tables.h"

#include <math.h>

#define MOST_NOTES 20

bool ct_report_format_find(const char *name, enum ct_report_format *format, struct ct_error *err)
{
    static const char *const names[] = { "text", "json", "markdown" };
    struct ct_nearest nearest = { .typed = ct_or(name, "text") };
    for (size_t i = 0; i < CT_COUNT(names); i++) {
        if (strcasecmp(nearest.typed, names[i]) == 0) {
            *format = (enum ct_report_format)i;
            return true;
        }
        ct_nearest_offer(&nearest, names[i]);
    }
    return ct_reject(err, ct_nearest_remedy(&nearest, "choose text, json or markdown"),
                     "there is no format `%s`", name);
}

/* ---- Headings ---- */

static void print_title(struct ct_document *document, const struct ct_stretch *stretch,
                        const char *lead, bool with_pid)
{
    const struct ct_run *run = ct_stretch_run(stretch);
    int64_t into_ns = CT_MAX(stretch->range.from_ns - run->start_ns, 0);
    ct_document_heading(document, "%s%s%s%s%s%s%s", lead, ct_or(run->workload, "The whole machine"),
                        with_pid && run->pid ? ct_show(" (pid %d)", run->pid).text : "",
                        *run->host ? " on " : "", run->host, run->wall_ns ? ", " : "",
                        run->wall_ns ? ct_show_date(ct_wall_ns(run, into_ns)).text : "");
}

static struct ct_shown ending_of(const struct ct_stretch *stretch)
{
    const struct ct_run *run = ct_stretch_run(stretch);
    bool reaches_end = stretch->range.to_ns >= stretch->model->end_ns;
    /* A file may be cut before it has told of any run. */
    bool is_cut =
        ct_stretch_is_cut(stretch) || (stretch->model->cut && !stretch->model->catalog.runs.count);
    const char *closing = is_cut                               ? ", cut short"
                          : reaches_end && stretch->model->cut ? ", still being recorded"
                                                               : "";
    if (!run->exited)
        return ct_show("%s", closing);
    return ct_show(", %s%s", ct_format_exit_status(run).text, closing);
}

static void print_run(struct ct_document *document, const struct ct_stretch *run, const char *lead)
{
    struct ct_range range = run->range;
    bool is_whole = range.from_ns <= 0 && range.to_ns >= run->model->end_ns;
    print_title(document, run, lead, true);
    ct_document_line(
        document, "Duration %s%s%s", ct_show_duration(ct_stretch_duration_ns(run)).text,
        is_whole ? ""
                 : ct_show(" (%s to %s)", ct_show_clock(CT_MAX(range.from_ns, 0), 3).text,
                           ct_show_clock(range.to_ns, 3).text)
                       .text,
        ending_of(run).text);
    ct_tables_print(document, run->model, range);
    ct_functions_print(document, run->model, range);
    ct_processes_print(document, "Busiest processes", run->model, range);
    ct_sections_print(document, run->model, range);
}

/* Runs of one command that each ended, as `stat -r` makes them. */
static bool are_repeats(const ct_side *runs)
{
    const struct ct_run *first = ct_stretch_run(runs->at);
    ct_each(stretch, runs) {
        const struct ct_run *run = ct_stretch_run(stretch);
        if (!run->workload || run->cut || !ct_streq(run->workload, first->workload) ||
            !ct_streq(run->host, first->host))
            return false;
    }
    return runs->count > 1;
}

static void print_repeats(struct ct_document *document, const ct_side *runs)
{
    struct ct_spread ns = { 0 };
    const struct ct_stretch *telling = runs->at;
    size_t failures = 0;
    ct_each(stretch, runs) {
        const struct ct_run *run = ct_stretch_run(stretch);
        ct_spread_add(&ns, ct_stretch_duration_ns(stretch));
        if (run->exited && run->exit_status && !failures++)
            telling = stretch;
    }
    print_title(document, runs->at, ct_show("%zu runs of ", runs->count).text, false);
    ct_document_line(
        document, "Duration %s +- %s (%s to %s)%s%s", ct_show_total(ns.mean, "ns").text,
        ct_show_share(ct_spread_deviation(&ns), ns.mean).text, ct_show_total(ns.min, "ns").text,
        ct_show_total(ns.max, "ns").text, failures ? ct_show(", %zu failed", failures).text : "",
        ending_of(telling).text);
    ct_repeats_print(document, runs);
    ct_functions_print(document, runs->at->model,
                       (struct ct_range){ runs->at->range.from_ns, ct_last(runs).range.to_ns });
}

/* ---- What follows the figures ---- */

static void print_snapshots(struct ct_document *document, const struct ct_catalog *catalog,
                            struct ct_range range)
{
    struct ct_table table = { .sides = "lll" };
    size_t count = 0;
    ct_table_row(&table, "Snapshots");
    ct_each(note, &catalog->notes)
        if (note->kind == CT_SNAPSHOT && ct_range_holds(range, note->time_ns) &&
            count++ < MOST_NOTES)
            ct_table_row(&table, note->name, ct_show_clock(note->time_ns, 3).text, note->text);
    ct_table_more(&table, 0, count - CT_MIN(count, MOST_NOTES));
    ct_table_finish(&table, document);
}

static void print_statuses(struct ct_document *document, const struct ct_catalog *catalog,
                           bool of_damage)
{
    struct ct_table table = { .sides = "l" };
    ct_table_row(&table, of_damage ? "Missing from the recording" : "Problems");
    ct_each(status, &catalog->statuses) {
        if (!status->cause || ct_status_is_damage(status) != of_damage)
            continue;
        bool names_item = status->item && !strstr(status->cause, status->item);
        char *cause = of_damage ? ct_strdup(status->cause)
                                : ct_format("%s%s%s: %s", status->source, names_item ? " " : "",
                                            names_item ? status->item : "", status->cause);
        char *remedy = ct_format("  %s", ct_or(status->remedy, ""));
        ct_table_row(&table, cause);
        if (status->remedy)
            ct_table_row(&table, remedy);
        free(cause);
        free(remedy);
    }
    ct_table_finish(&table, document);
}

void ct_report_print(FILE *out, struct ct_model *model, struct ct_range range,
                     enum ct_report_format format)
{
    if (format == CT_AS_JSON) {
        ct_report_print_json(out, model, range);
        return;
    }
    struct ct_document document = { out, .is_markdown = format == CT_AS_MARKDOWN };
    ct_side runs = { 0 };
    ct_side_add(&runs, model, range);
    ct_findings_print(&document, model, range);
    ct_goals_print(&document, model);
    /* The latest crash is the one that the reader has come about. */
    for (size_t i = runs.count; i--;)
        if (ct_stretch_is_cut(&runs.at[i]))
            ct_moments_print(&document, &runs.at[i]);
    if (are_repeats(&runs)) {
        print_repeats(&document, &runs);
    } else {
        for (size_t i = 0; i < runs.count; i++)
            print_run(&document, &runs.at[i],
                      runs.count > 1 ? ct_show("Run %zu of %zu: ", i + 1, runs.count).text : "");
    }
    print_snapshots(&document, &model->catalog, range);
    print_statuses(&document, &model->catalog, false);
    print_statuses(&document, &model->catalog, true);
    ct_vec_free(&runs);
}
