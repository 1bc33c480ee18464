#include "engine/settings.h"

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"

#include <ctype.h>

#define AT(member) offsetof(struct ct_settings, member)
#define DAY (86400 * CT_SECOND)

enum {
    SAMPLING = CT_FOR_LIVE | CT_FOR_RECORD | CT_FOR_STAT,
    MEASURING = SAMPLING | CT_FOR_COMPARE,
    COMPARING = CT_FOR_DIFF | CT_FOR_COMPARE,
    READING = CT_FOR_REPORT | CT_FOR_DIFF | CT_FOR_EXPORT,
    JUDGING = SAMPLING | CT_FOR_REPORT | CT_FOR_EXPORT,
    PROBING = CT_FOR_LIST | CT_FOR_DOCTOR,
};

/* clang-format off */
const struct ct_setting ct_setting_table[] = {
    { "pid", 'p', "PID", CT_INTEGER, AT(pid), SAMPLING | PROBING,
      "watch this process, with its threads and children", 1, INT32_MAX },
    { "interval", 'i', "TIME", CT_DURATION, AT(interval_ns), MEASURING,
      "poll this often (100ms)", CT_MS, DAY },
    { "duration", 'd', "TIME", CT_DURATION, AT(duration_ns), SAMPLING,
      "stop after this long, and leave the workload running", CT_MS, 3650 * DAY },
    { "event", 'e', "EVENT,...", CT_WISH_LIST, AT(events), MEASURING | PROBING,
      "count these perf events, or named sets of them", 0, 0 },
    { "watch", 'w', "EXPR[,KEY=VALUE...]", CT_WISHES, AT(watches), MEASURING | PROBING,
      "watch a variable", 0, 0 },
    { "function", 'f', "[WHERE:]NAMES,...", CT_WISH_LIST, AT(functions), MEASURING | PROBING,
      "time each call of these functions", 0, 0 },
    { "profile", 0, "[=HZ|EVENT[@HZ]]", CT_OPTIONAL_WISHES, AT(profiles), MEASURING | PROBING,
      "sample which code runs, and which waits (997 times a second)", 0, 0 },
    { "source", 's', "NAME[,KEY=VALUE...]", CT_WISHES, AT(sources), MEASURING | PROBING,
      "switch on or configure a source; a path ending in .so is a plugin", 0, 0 },
    { "add", 0, "PLUGIN:ITEM", CT_SOURCE_ITEM, 0, MEASURING | PROBING,
      "switch on an item that a plugin offers", 0, 0 },
    { "metric", 'm', "NAME=FORMULA", CT_TEXTS, AT(formulas), MEASURING | READING | CT_FOR_LIST,
      "add a derived signal", 0, 0 },
    { "goal", 0, "RULE", CT_TEXTS, AT(goals), JUDGING,
      "a condition that must hold, as in 'p99(func.step) < 2ms'", 0, 0 },
    { "trigger", 0, "RULE[,KEY=VALUE...]", CT_TEXTS, AT(triggers), JUDGING,
      "take a snapshot on a condition, as in 'var.depth > 100 for 50ms'", 0, 0 },
    { "heartbeat", 0, "SIGNAL[ for TIME]", CT_TEXTS, AT(heartbeats), JUDGING,
      "find a stall when this signal stands still (1s)", 0, 0 },
    { "pipeline", 0, "STAGE,...", CT_TEXT_LIST, AT(stages), JUDGING,
      "name which of these threads, units or spans limits the rest", 0, 0 },
    { "only", 0, "GLOB,...", CT_TEXT_LIST, AT(only), MEASURING | READING | CT_FOR_LIST,
      "keep only these signals", 0, 0 },
    { "off", 0, "GLOB,...", CT_TEXT_LIST, AT(off), MEASURING,
      "start with these signals switched off", 0, 0 },
    { "cpus", 'C', "LIST", CT_TEXT, AT(cpus), MEASURING | PROBING | READING,
      "watch only these CPUs, as in 0,2-3; in a recording, their functions", 0, 0 },
    { "area", 0, "[WHERE:]NAMES,...", CT_TEXT_LIST, AT(areas), MEASURING | READING,
      "show only these functions of a profile", 0, 0 },
    { "output", 'o', "FILE|DIR/|-", CT_TEXT, AT(output), SAMPLING | CT_FOR_EXPORT,
      "write here", 0, 0 },
    { "report", 0, "FILE|-", CT_TEXT, AT(report), CT_FOR_STAT,
      "write the report to this file, or with - to standard output", 0, 0 },
    { "force", 0, NULL, CT_FLAG, AT(force), SAMPLING | CT_FOR_EXPORT,
      "replace the output file if it exists", 0, 0 },
    { "capture", 0, NULL, CT_FLAG, AT(capture), SAMPLING,
      "keep the command's output in the recording", 0, 0 },
    { "sync", 0, "TIME|always|never", CT_SYNC_POLICY, AT(sync_ns), SAMPLING,
      "the most that a power cut may lose (1s)", 10 * CT_MS, DAY },
    { "keep", 0, "SIZE", CT_SIZE, AT(keep_bytes), CT_FOR_LIVE | CT_FOR_RECORD,
      "with -o DIR/, delete old files to stay within this size", 256 << 10, INT64_MAX },
    { "listen", 0, "[ADDRESS:]PORT", CT_TEXT, AT(listen), CT_FOR_RECORD,
      "serve the signals to Prometheus, on loopback unless told otherwise", 0, 0 },
    { "expose", 0, "GLOB,...", CT_TEXT_LIST, AT(exposed), CT_FOR_RECORD,
      "with --listen, serve these variables too", 0, 0 },
    { "snapshot-every", 0, "TIME", CT_DURATION, AT(snapshot_every_ns), SAMPLING,
      "take a snapshot this often", 100 * CT_MS, 3650 * DAY },
    { "history", 0, "SIZE", CT_SIZE, AT(history_bytes), MEASURING | READING,
      "memory for history (2M to 64M, by the rate of the data)", 64 << 10, INT64_C(1) << 40 },
    { "runs", 'r', "N", CT_INTEGER, AT(runs), CT_FOR_STAT | CT_FOR_COMPARE,
      "run the command this many times; to compare, at most so many", 1, 10000 },
    { "format", 0, "FORMAT", CT_TEXT, AT(format), CT_FOR_STAT | CT_FOR_COMPARE | READING,
      "text, json or markdown; to export, csv, csv-wide, log, chrome, vcd, openmetrics, folded or recording", 0, 0 },
    { "fail-above", 0, "GLOB=PERCENT", CT_TEXTS, AT(fail_above), COMPARING,
      "exit with status 1 if such a signal grew by more", 0, 0 },
    { "basis", 0, "rate|total", CT_TEXT, AT(basis), CT_FOR_DIFF,
      "compare by this (total for commands that ran to completion, else rate)", 0, 0 },
    { "all", 0, NULL, CT_FLAG, AT(lists_all_rows), COMPARING,
      "list minor and unchanged rows too", 0, 0 },
    { "name", 0, "NAME", CT_TEXT, AT(name), CT_FOR_ANNOTATE, "the snapshot's name", 0, 0 },
    { "note", 0, "TEXT", CT_TEXT, AT(note), CT_FOR_ANNOTATE, "a remark to keep with it", 0, 0 },
    { "in", 0, "FILE", CT_TEXT, AT(in), CT_FOR_LIST, "list what a recording holds", 0, 0 },
    { "elf", 0, "FILE", CT_TEXT, AT(elf), SAMPLING | CT_FOR_LIST,
      "a microcontroller's firmware; to list, any program", 0, 0 },
    { "scope", 0, "GLOB,...", CT_TEXT_LIST, AT(scope), CT_FOR_LIVE,
      "put these signals on the scope, as in cpu.busy{cpu3}", 0, 0 },
    { "theme", 0, "NAME|FILE", CT_TEXT, AT(theme), CT_FOR_LIVE,
      "dark, light, colorblind, mono, or a theme's file", 0, 0 },
    { "ascii", 0, NULL, CT_FLAG, AT(ascii), CT_FOR_LIVE, "draw with ASCII only", 0, 0 },
    { "no-mouse", 0, NULL, CT_FLAG, AT(no_mouse), CT_FOR_LIVE,
      "leave the mouse to the terminal", 0, 0 },
    { "root", 0, "DIR", CT_TEXT, AT(root), SAMPLING | PROBING,
      "read DIR/proc and DIR/sys", 0, 0 },
    { "config", 'c', "FILE.ini", CT_CONFIG_FILE, 0, MEASURING | READING | PROBING,
      "read settings from this file, and not from the user's own", 0, 0 },
    { 0 },
};
/* clang-format on */

#define SLOT(type, settings, setting) ((type *)(void *)((char *)(settings) + (setting)->offset))

void ct_settings_init(struct ct_settings *settings)
{
    *settings = (struct ct_settings){ .interval_ns = 100 * CT_MS, .sync_ns = CT_SECOND };
}

static void free_wishes(ct_wishes *wishes)
{
    ct_each(wish, wishes) {
        free(wish->text);
        free(wish->where);
    }
    ct_vec_free(wishes);
}

void ct_settings_fini(struct ct_settings *settings)
{
    ct_each(list, &settings->plugin_items) {
        free(list->source);
        free_wishes(&list->items);
    }
    ct_vec_free(&settings->plugin_items);
    for (const struct ct_setting *setting = ct_setting_table; setting->name; setting++) {
        if (setting->sort == CT_TEXT) {
            ct_replace(SLOT(char *, settings, setting), NULL);
        } else if (setting->sort == CT_TEXTS || setting->sort == CT_TEXT_LIST) {
            ct_strings_free(SLOT(ct_strings, settings, setting));
        } else if (setting->sort >= CT_WISHES && setting->sort <= CT_OPTIONAL_WISHES) {
            free_wishes(SLOT(ct_wishes, settings, setting));
        }
    }
}

ct_wishes *ct_settings_items(const struct ct_settings *settings, const char *source)
{
    ct_each(list, &settings->plugin_items)
        if (ct_streq(list->source, source))
            return &list->items;
    return (ct_wishes *)(ct_streq(source, "perf")      ? &settings->events
                         : ct_streq(source, "watch")   ? &settings->watches
                         : ct_streq(source, "profile") ? &settings->profiles
                         : ct_streq(source, "calls")   ? &settings->functions
                                                       : NULL);
}

ct_wishes *ct_settings_start_items(struct ct_settings *settings, const char *source)
{
    if (!ct_settings_items(settings, source))
        ct_push(&settings->plugin_items, (struct ct_wish_list){ .source = ct_strdup(source) });
    return ct_settings_items(settings, source);
}

ssize_t ct_wishes_find(const ct_wishes *wishes, const char *text)
{
    ct_each(wish, wishes)
        if (ct_streq(wish->text, text))
            return wish - wishes->at;
    return -1;
}

void ct_wishes_add(ct_wishes *wishes, const char *text, const char *where)
{
    if (ct_wishes_find(wishes, text) < 0)
        ct_push(wishes, (struct ct_wish){ ct_strdup(text), ct_strdup_or_null(where) });
}

void ct_wishes_remove(ct_wishes *wishes, const char *text)
{
    ssize_t index = ct_wishes_find(wishes, text);
    if (index < 0)
        return;
    free(wishes->at[index].text);
    free(wishes->at[index].where);
    ct_erase(wishes, index, 1);
}

/* ---- Applying ---- */

const struct ct_setting *ct_setting_find(const char *name, struct ct_error *err)
{
    struct ct_nearest nearest = { .typed = name };
    for (const struct ct_setting *setting = ct_setting_table; setting->name; setting++) {
        if (ct_streq(setting->name, name))
            return setting;
        ct_nearest_offer(&nearest, setting->name);
    }
    ct_reject(err, ct_nearest_remedy(&nearest, "`countertop --help` lists the options"),
              "there is no option `%s`", name);
    return NULL;
}

static bool apply_duration(int64_t *slot, const struct ct_setting *setting, const char *value,
                           struct ct_error *err)
{
    if (!ct_parse_duration(value, slot, err))
        return false;
    return (*slot >= setting->low && *slot <= setting->high) ||
           ct_reject(err, "", "`%s` is not between %s and %s", value,
                     ct_show_duration(setting->low).text, ct_show_duration(setting->high).text);
}

static bool apply_size(uint64_t *slot, const struct ct_setting *setting, const char *value,
                       struct ct_error *err)
{
    if (!ct_parse_size(value, slot, err))
        return false;
    return (*slot >= (uint64_t)setting->low && *slot <= (uint64_t)setting->high) ||
           ct_reject(err, "a size may end in K, M or G", "`%s` is not between %s and %s", value,
                     ct_show_bytes((uint64_t)setting->low).text,
                     ct_show_bytes((uint64_t)setting->high).text);
}

static void apply_list(struct ct_settings *settings, const struct ct_setting *setting,
                       const char *value, const char *where)
{
    ct_strings parts = { 0 };
    if (setting->sort == CT_TEXT_LIST || setting->sort == CT_WISH_LIST)
        ct_text_split(&parts, value);
    else
        ct_strings_add(&parts, value);
    ct_each(part, &parts) {
        if (setting->sort == CT_TEXTS || setting->sort == CT_TEXT_LIST)
            ct_strings_add(SLOT(ct_strings, settings, setting), *part);
        else
            ct_wishes_add(SLOT(ct_wishes, settings, setting), *part, where);
    }
    ct_strings_free(&parts);
}

static void apply_optional(ct_wishes *wishes, const char *value, const char *where)
{
    struct ct_error ignored;
    bool is_on = true,
         is_switch = !isdigit((uint8_t)*value) && ct_parse_bool(value, &is_on, &ignored);
    while (!is_on && wishes->count)
        ct_wishes_remove(wishes, wishes->at[0].text);
    if (is_on)
        ct_wishes_add(wishes, is_switch ? "auto" : value, where);
}

static bool apply_item(struct ct_settings *settings, const char *value, const char *where,
                       struct ct_error *err)
{
    const char *colon = strchr(value, ':');
    if (!colon || colon == value || !colon[1])
        return ct_reject(err, "`countertop list items -s PLUGIN.so` names them",
                         "`%s` is not PLUGIN:ITEM", value);
    char *source = ct_strndup(value, (size_t)(colon - value));
    ct_wishes_add(ct_settings_start_items(settings, source), colon + 1, where);
    free(source);
    return true;
}

bool ct_settings_apply(struct ct_settings *settings, const struct ct_setting *setting,
                       const char *value, const char *where, struct ct_error *err)
{
    if (!*value)
        return ct_reject(err, setting->help, "the value is empty");
    switch (setting->sort) {
    case CT_FLAG:
        return ct_parse_bool(value, SLOT(bool, settings, setting), err);
    case CT_TEXT:
        ct_replace(SLOT(char *, settings, setting), value);
        return true;
    case CT_SYNC_POLICY:
        settings->sync_ns = strcasecmp(value, "always") ? CT_SYNC_NEVER : CT_SYNC_ALWAYS;
        return !strcasecmp(value, "always") || !strcasecmp(value, "never") ||
               apply_duration(&settings->sync_ns, setting, value, err);
    case CT_DURATION:
        return apply_duration(SLOT(int64_t, settings, setting), setting, value, err);
    case CT_SIZE:
        return apply_size(SLOT(uint64_t, settings, setting), setting, value, err);
    case CT_INTEGER:
        return ct_parse_integer(value, setting->low, setting->high,
                                SLOT(int64_t, settings, setting), err);
    case CT_OPTIONAL_WISHES:
        apply_optional(SLOT(ct_wishes, settings, setting), value, where);
        return true;
    case CT_SOURCE_ITEM:
        return apply_item(settings, value, where, err);
    case CT_CONFIG_FILE:
        return where ? ct_reject(err, "give -c once for each",
                                 "one settings file cannot name another")
                     : ct_settings_read(settings, value, err);
    default:
        apply_list(settings, setting, value, where);
        return true;
    }
}
