/* The tables for several runs of one command. */
#include "report/change_format.h"
#include "report/tables.h"

#include <math.h>

static int report_order(const void *left, const void *right)
{
    const struct ct_account *a = left, *b = right;
    int order = ct_order(a->track->signal->kind, b->track->signal->kind);
    order = order ? order : strverscmp(a->track->signal->name, b->track->signal->name);
    order = order ? order : ct_account_is_peak(a) - ct_account_is_peak(b);
    order = order ? order : ct_track_is_all(b->track) - ct_track_is_all(a->track);
    order = order ? order : ct_order(fabsl(b->total.mean), fabsl(a->total.mean));
    return order ? order : strverscmp(a->instance, b->instance);
}

static char *name_of(const struct ct_account *account, bool is_under_all)
{
    if (is_under_all && !account->state)
        return ct_format("  %s", account->instance);
    return ct_format_account_title(account);
}

static void add_account(struct ct_table *table, const struct ct_account *account, size_t runs,
                        bool is_under_all)
{
    const struct ct_signal *signal = account->track->signal;
    const struct ct_spread *figure = &account->total;
    const char *unit = ct_figure_unit(signal), *caveat = is_under_all ? NULL : signal->caveat;
    char *name = name_of(account, is_under_all);
    ct_number deviation = ct_spread_deviation(figure);
    struct ct_shown beside = { "" };
    if (signal->kind == CT_COUNTER)
        beside = ct_show_amount((double)ct_spread_mean(&account->rate), unit, true);
    else if (signal->kind == CT_SPAN || signal->kind == CT_STATE)
        beside = ct_show_total(account->count.mean, NULL);
    if (!figure->runs)
        ct_table_row(table, name, signal->kind == CT_COUNTER ? "not counted" : "unknown");
    else
        ct_table_row(
            table, name, ct_show_marked(ct_show_total(figure->mean, unit), account->quality).text,
            deviation >= 0 && figure->mean != 0 ? ct_show_share(deviation, fabsl(figure->mean)).text
                                                : "",
            ct_show_total(figure->min, unit).text, ct_show_total(figure->max, unit).text,
            beside.text, figure->runs < runs ? ct_show("known in %zu runs", figure->runs).text : "",
            ct_table_caveat(table, caveat).text);
    free(name);
}

/* The accounts of one signal, busiest first. */
static void add_signal(struct ct_table *table, const struct ct_account *first,
                       const struct ct_account *end, size_t runs)
{
    bool is_state = first->track->signal->kind == CT_STATE;
    bool has_all = !is_state && ct_track_is_all(first->track);
    size_t most = is_state ? CT_MOST_STATES : CT_MOST_INSTANCES + has_all, count = 0;
    if (has_all && end - first > 1 &&
        (ct_is_breakdown(first->track->signal) || first[1].total.mean == 0 ||
         (end - first == 2 && first[1].total.mean == first->total.mean)))
        end = first + 1;
    for (const struct ct_account *account = first; account < end; account++)
        if (ct_account_has_figure(account) && count++ < most)
            add_account(table, account, runs, has_all && account > first);
    ct_table_more(table, 2, count - CT_MIN(count, most));
}

void ct_repeats_print(struct ct_document *document, const ct_side *runs)
{
    static const char *const besides[] = { "rate", "", "entries", "calls", "" };
    struct ct_ledger ledger = {};
    ct_ledger_fill(&ledger, runs);
    ct_sort(&ledger.accounts, report_order);
    const struct ct_account *accounts = ledger.accounts.at;
    size_t next = 0, count = ledger.accounts.count;
    for (enum ct_kind kind = CT_COUNTER; kind <= CT_EVENT; kind++) {
        struct ct_table table = { .sides = "lrrrrrll" };
        ct_table_row(&table, ct_kind_title(kind), "mean", "+-", "lowest run", "highest run",
                     besides[kind]);
        while (next < count && accounts[next].track->signal->kind == kind) {
            const struct ct_account *first = &accounts[next];
            while (next < count && accounts[next].whole == first->whole)
                next++;
            add_signal(&table, first, accounts + next, runs->count);
        }
        ct_table_finish(&table, document);
    }
    ct_ledger_fini(&ledger);
}
