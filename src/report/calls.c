#include "report/calls.h"

#include <math.h>

enum {
    MOST_ROWS = 40,
    MOST_HISTOGRAMS = 10,
};

static struct ct_shown duration(double ns, bool is_estimate)
{
    return isnan(ns)
               ? ct_show("")
               : ct_show_marked(ct_show_total(ns, "ns"), is_estimate ? CT_ESTIMATED : CT_EXACT);
}

struct ct_shown ct_show_call_notes(const struct ct_calls *calls)
{
    const struct {
        uint64_t count;
        const char *what;
    } notes[] = { { calls->lost, "too fast to time" },
                  { calls->cut_short, "never returned" },
                  { calls->open, "still open" } };
    struct ct_shown shown = { "" };
    for (size_t i = 0; i < CT_COUNT(notes); i++)
        if (notes[i].count)
            ct_show_also(&shown,
                         ct_show("%s %s", ct_show_count(notes[i].count).text, notes[i].what).text);
    return shown;
}

struct ct_shown ct_show_slowdown(struct ct_model *model, struct ct_range range,
                                 const ct_call_rows *rows)
{
    double ns = ct_query_call_overhead(model, range), count = 0;
    ct_each(row, rows)
        count += (double)row->calls.count;
    if (!(ns > 0) || count == 0 || model->focus.areas.count)
        return ns > 0 ? ct_show("probes cost %s", duration(ns, true).text) : ct_show("");
    return ct_show("probes cost %s: %s a call, %s of one CPU", duration(ns, true).text,
                   duration(ns / count, false).text,
                   ct_show_share(ns, ct_range_length_ns(range)).text);
}

static void print_table(struct ct_document *document, const ct_call_rows *rows)
{
    struct ct_table table = { .sides = "lrrrrrrrrr" };
    size_t shown = CT_MIN(rows->count, MOST_ROWS);
    ct_table_row(&table, "Timed calls", "calls", "gross", "net", "min", "mean", "median", "p99",
                 "max", "period");
    for (size_t i = 0; i < shown; i++) {
        const struct ct_calls *calls = &rows->at[i].calls;
        bool is_short = calls->lost || calls->cut_short;
        ct_table_row(&table, rows->at[i].function, ct_show_count(calls->count + calls->lost).text,
                     duration(calls->gross, is_short).text, duration(calls->net, is_short).text,
                     duration(calls->min, false).text, duration(calls->mean, false).text,
                     duration(calls->median, calls->is_partial).text,
                     duration(calls->p99, calls->is_partial).text, duration(calls->max, false).text,
                     duration(calls->period, calls->is_partial).text);
    }
    ct_table_more(&table, 0, rows->count - shown);
    ct_table_finish(&table, document);
}

/* One digit for each bin, from 1 to 9 by its share of the fullest, so that one call shows. */
static struct ct_shown show_bins(const struct ct_calls *calls)
{
    struct ct_shown shown = { "" };
    uint64_t fullest = 0;
    for (size_t i = 0; i < CT_CALL_BINS; i++)
        fullest = CT_MAX(fullest, calls->bins[i]);
    for (size_t i = 0; fullest && calls->count > 1 && i < CT_CALL_BINS; i++)
        shown.text[i] = ".123456789"[(size_t)ceil(9 * (double)calls->bins[i] / (double)fullest)];
    return shown;
}

static void print_spread(struct ct_document *document, const ct_call_rows *rows)
{
    struct ct_table table = { .sides = "lrlrrl" };
    ct_table_row(&table, "Lengths of calls", "from", "histogram, log scale", "to", "longest ends");
    for (size_t i = 0; i < CT_MIN(rows->count, MOST_ROWS); i++) {
        const struct ct_calls *calls = &rows->at[i].calls;
        struct ct_shown notes = ct_show_call_notes(calls), bins = show_bins(calls);
        if (*notes.text || (*bins.text && i < MOST_HISTOGRAMS))
            ct_table_row(&table, rows->at[i].function, duration(calls->min, false).text, bins.text,
                         duration(calls->max, false).text,
                         isnan(calls->max) ? "" : ct_show_clock(calls->longest_ns, 6).text,
                         notes.text);
    }
    ct_table_finish(&table, document);
}

void ct_calls_print(struct ct_document *document, struct ct_model *model, struct ct_range range)
{
    ct_call_rows rows = ct_query_call_rows(model, range);
    struct ct_shown slowdown = ct_show_slowdown(model, range, &rows);
    print_table(document, &rows);
    print_spread(document, &rows);
    if (*slowdown.text)
        ct_document_remark(document, "Slowdown: %s. The times above include part of that.",
                           slowdown.text);
    ct_vec_free(&rows);
}

static json_t *histogram_json(const struct ct_calls *calls)
{
    json_t *array = json_array();
    for (size_t i = 0; i < CT_CALL_BINS; i++)
        if (calls->bins[i])
            json_array_append_new(
                array, json_pack("{so so so}", "from_ns",
                                 ct_json_number(round(ct_calls_bin_edge(calls, i))), "to_ns",
                                 ct_json_number(round(ct_calls_bin_edge(calls, i + 1))), "calls",
                                 ct_json_number(calls->bins[i])));
    return array;
}

json_t *ct_calls_json(struct ct_model *model, struct ct_range range)
{
    json_t *array = json_array();
    ct_call_rows rows = ct_query_call_rows(model, range);
    ct_each(row, &rows) {
        const struct ct_calls *calls = &row->calls;
        const struct {
            const char *key;
            ct_number value;
        } figures[] = {
            { "calls", calls->count + calls->lost },
            { "lost", calls->lost },
            { "cut_short", calls->cut_short },
            { "open", calls->open },
            { "gross_ns", calls->gross },
            { "net_ns", calls->net },
            { "min_ns", calls->min },
            { "mean_ns", calls->mean },
            { "p50_ns", calls->median },
            { "p90_ns", calls->p90 },
            { "p99_ns", calls->p99 },
            { "max_ns", calls->max },
            { "period_ns", calls->period },
            { "longest_end_ns", isnan(calls->max) ? NAN : (ct_number)calls->longest_ns },
        };
        json_t *object = json_object();
        ct_json_put_text(object, "function", row->function);
        for (size_t i = 0; i < CT_COUNT(figures); i++)
            ct_json_put(object, figures[i].key, figures[i].value);
        json_object_set_new(object, "histogram", histogram_json(calls));
        json_array_append_new(array, object);
    }
    ct_vec_free(&rows);
    return array;
}
