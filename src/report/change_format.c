#include "report/change_format.h"

#include "report/show.h"

#include <math.h>

char *ct_format_account_title(const struct ct_account *account)
{
    if (!account)
        return ct_strdup("duration");
    bool is_all = ct_track_is_all(account->track);
    return ct_format("%s%s%s%s%s%s", account->name, is_all ? "" : "{",
                     is_all ? "" : account->instance, is_all ? "" : "}", account->state ? ":" : "",
                     ct_or(account->state, ""));
}

const char *ct_get_measure_name(const struct ct_change *change)
{
    if (!change->account)
        return "total";
    if (ct_account_is_peak(change->account))
        return "peak";
    if (change->account->track->signal->kind == CT_GAUGE)
        return "mean";
    if (change->basis == CT_BASIS_RATE && change->account->state)
        return "share";
    return ct_basis_name(change->basis);
}

static struct ct_shown format_total(const struct ct_change *change, ct_number total)
{
    const struct ct_account *account = change->account;
    return ct_show_total(total, account ? ct_figure_unit(account->track->signal) : "ns");
}

static struct ct_shown format_value(const struct ct_change *change, ct_number value)
{
    if (change->basis == CT_BASIS_TOTAL || change->account->track->signal->kind == CT_GAUGE)
        return format_total(change, value);
    if (change->account->state)
        return ct_show_amount((double)value, "%", false);
    return ct_show_amount((double)value, ct_figure_unit(change->account->track->signal), true);
}

static struct ct_shown add_sign(ct_number value, struct ct_shown text)
{
    return value > 0 ? ct_show("+%s", text.text) : text;
}

struct ct_shown ct_format_change_value(const struct ct_change *change, int side)
{
    const struct ct_account *account = change->sides[side].account;
    return ct_show_marked(format_value(change, change->sides[side].value),
                          account ? account->quality : CT_EXACT);
}

struct ct_shown ct_format_change_delta(const struct ct_change *change)
{
    return add_sign(change->delta, format_value(change, change->delta));
}

static struct ct_shown format_percent(ct_number percent)
{
    ct_number factor = 1 + percent / 100;
    if (fabsl(percent) < 999.5L)
        return add_sign(percent, ct_show_amount((double)percent, "%", false));
    if (fabsl(factor) < 99.95L)
        return ct_show("%.1Lfx", factor);
    return fabsl(factor) < 1e8L ? ct_show("%sx", ct_show_count(factor).text)
                                : ct_show("%.1Lex", factor);
}

struct ct_shown ct_format_change_percent(const struct ct_change *change)
{
    if (isnan(change->percent))
        return ct_show("%s", isnan(change->delta) ? "" : "new");
    /* A factor would hide the direction of a change that starts below 0. */
    if (change->sides[0].value < 0 && fabsl(change->percent) >= 999.5L)
        return ct_format_change_delta(change);
    return format_percent(change->percent);
}

struct ct_shown ct_format_change_interval(const struct ct_change *change)
{
    if (change->verdict == CT_UNTESTED)
        return ct_show("");
    struct ct_interval percent = ct_t_test_get_percent_interval(&change->test, change->alpha);
    if (change->test.sides[1].min >= 0 && percent.low < -100)
        percent.low = -100;
    if (!isnan(percent.low) && change->sides[0].value > 0)
        return ct_show("%s to %s", format_percent(percent.low).text,
                       format_percent(percent.high).text);
    struct ct_interval delta = ct_t_test_get_delta_interval(&change->test, change->alpha);
    return ct_show("%s to %s", add_sign(delta.low, format_value(change, delta.low)).text,
                   add_sign(delta.high, format_value(change, delta.high)).text);
}

struct ct_shown ct_format_interval_heading()
{
    return ct_show("%g%% interval", 100 * (1 - CT_COMPARISON_ALPHA));
}

static struct ct_shown format_pair(struct ct_shown a, struct ct_shown b, const char *suffix)
{
    return ct_show("%s -> %s%s", a.text, b.text, suffix);
}

static struct ct_shown format_counts(const struct ct_comparison *comparison,
                                     const struct ct_change *change, const char *noun)
{
    const struct ct_change_side *sides = change->sides;
    if (comparison->is_one_run)
        return ct_show("%s%s", ct_show_total(sides[ct_get_later_side(comparison)].count, NULL).text,
                       noun);
    return format_pair(ct_show_total(sides[0].count, NULL), ct_show_total(sides[1].count, NULL),
                       noun);
}

struct ct_shown ct_format_change_detail(const struct ct_comparison *comparison,
                                        const struct ct_change *change)
{
    const struct ct_change_side *a = &change->sides[0], *b = &change->sides[1];
    const struct ct_signal *signal = change->account ? change->account->track->signal : NULL;
    if (!signal)
        return ct_show("");
    if (signal->kind == CT_GAUGE) {
        if (!comparison->is_one_run || signal->flags & CT_AVERAGED ||
            ct_account_is_peak(change->account))
            return ct_show("%s", ct_get_measure_name(change));
        return ct_show(
            "mean; last %s",
            format_pair(format_total(change, a->last), format_total(change, b->last), "").text);
    }
    if (signal->kind == CT_SPAN) {
        struct ct_shown detail = format_counts(comparison, change, " calls");
        if (a->count > 0 && b->count > 0)
            ct_show_also(&detail, format_pair(format_total(change, a->total / a->count),
                                              format_total(change, b->total / b->count), " each")
                                      .text);
        return detail;
    }
    struct ct_shown detail = {};
    if (comparison->is_one_run)
        detail = format_total(change, change->sides[ct_get_later_side(comparison)].total);
    else if (change->basis == CT_BASIS_RATE)
        detail = format_pair(format_total(change, a->total), format_total(change, b->total), "");
    if (signal->kind == CT_STATE)
        ct_show_also(&detail, format_counts(comparison, change, " entries").text);
    return detail;
}

const char *ct_get_detail_heading(const struct ct_comparison *comparison)
{
    if (comparison->is_one_run)
        return "total in between";
    return comparison->options.basis == CT_BASIS_RATE ? "totals" : "";
}

struct ct_shown ct_format_folded_counts(const struct ct_comparison *comparison, size_t first)
{
    size_t changed_count = 0, unchanged_count = 0, unknown_count = 0;
    for (size_t i = first; i < comparison->changes.count; i++) {
        enum ct_change_class class = comparison->changes.at[i].class;
        changed_count += class < CT_CHANGE_NONE;
        unchanged_count += class == CT_CHANGE_NONE;
        unknown_count += class == CT_CHANGE_UNKNOWN;
    }
    struct ct_shown counts = {};
    if (changed_count)
        ct_show_also(&counts, ct_show("%s minor", ct_show_count(changed_count).text).text);
    if (unchanged_count)
        ct_show_also(&counts, ct_show("%s unchanged", ct_show_count(unchanged_count).text).text);
    if (unknown_count)
        ct_show_also(&counts, ct_show("%s unknown", ct_show_count(unknown_count).text).text);
    return counts;
}
