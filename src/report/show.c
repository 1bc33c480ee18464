#include "report/show.h"

#include <math.h>

struct ct_shown ct_show_count(ct_number count)
{
    if (!(fabsl(count) < 1e20L))
        return ct_show_amount((double)count, NULL, false);
    struct ct_shown digits = ct_show("%.0Lf", fabsl(count)), shown = { "-" };
    char *at = shown.text + (count < -0.5L);
    for (size_t i = 0, length = strlen(digits.text); i < length; i++) {
        if (i && (length - i) % 3 == 0)
            *at++ = ',';
        *at++ = digits.text[i];
    }
    return shown;
}

struct ct_shown ct_show_total(ct_number total, const char *unit)
{
    bool is_small_mean = fabsl(total) < 100 && total != floorl(total);
    return unit || is_small_mean ? ct_show_amount((double)total, unit, false)
                                 : ct_show_count(total);
}

struct ct_shown ct_show_marked(struct ct_shown shown, enum ct_quality quality)
{
    return quality == CT_ESTIMATED && !ct_streq(shown.text, "--") ? ct_show("~%s", shown.text)
                                                                  : shown;
}

struct ct_shown ct_show_last(const struct ct_def *def, ct_number value)
{
    return ct_show_marked(ct_show_value(def, value),
                          def->signal.flags & CT_SAMPLED ? CT_ESTIMATED : CT_EXACT);
}

struct ct_shown ct_show_share(ct_number part, ct_number whole)
{
    return ct_show_amount(whole > 0 ? (double)(100 * part / whole) : NAN, "%", false);
}

struct ct_shown ct_show_date(int64_t wall_ns)
{
    struct ct_shown shown = { "" };
    struct tm date;
    time_t seconds = ct_timespec(wall_ns).tv_sec;
    if (gmtime_r(&seconds, &date))
        strftime(shown.text, sizeof shown.text, "%F %T UTC", &date);
    return shown;
}

int ct_longest_tally_first(const void *left, const void *right)
{
    const struct ct_tally *a = left, *b = right;
    return a->time_ns != b->time_ns ? ct_order(b->time_ns, a->time_ns)
                                    : ct_order(a->value, b->value);
}

ct_number ct_state_number(const struct ct_signal *signal, int64_t value)
{
    return value == CT_POOLED ? NAN : ct_number_of(signal->type, (union ct_value){ .i = value });
}

char *ct_state_name(const struct ct_def *def, int64_t value)
{
    const char *label = ct_find_label(def, value);
    return ct_strdup(ct_or(label, ct_show_value(def, ct_state_number(&def->signal, value)).text));
}
