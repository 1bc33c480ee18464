/* What the user asked for. One table of options serves the command line, INI files and --help. */
#pragma once

#include "model/rules/diagnosis.h"

struct ct_wish {
    char *text;
    char *where; /* "FILE:LINE", or NULL if it was typed */
};

typedef CT_VEC(struct ct_wish) ct_wishes;

/* The items wanted of a source that has no option of its own. */
struct ct_wish_list {
    char *source;
    ct_wishes items;
};

#define CT_SYNC_ALWAYS 0
#define CT_SYNC_NEVER INT64_MAX

struct ct_settings {
    int64_t interval_ns, duration_ns, sync_ns, snapshot_every_ns;
    int64_t pid, runs; /* 0 if not given */
    char **command;    /* borrowed; NULL if nothing is to be launched */
    ct_wishes events, watches, profiles, functions, sources;
    CT_VEC(struct ct_wish_list) plugin_items;
    ct_strings only, off, areas, formulas, scope, fail_above;
    ct_strings goals, triggers, heartbeats, stages;
    char *output, *root, *cpus, *theme, *format, *in, *elf, *name, *note;
    char *listen, *report, *basis;
    ct_strings exposed;
    uint64_t keep_bytes, history_bytes;
    bool force, capture, ascii, no_mouse, lists_all_rows;
};

/* The commands that an option makes sense for. */
enum ct_use {
    CT_FOR_LIVE = 1 << 0,
    CT_FOR_RECORD = 1 << 1,
    CT_FOR_STAT = 1 << 2,
    CT_FOR_REPORT = 1 << 3,
    CT_FOR_DIFF = 1 << 4,
    CT_FOR_EXPORT = 1 << 5,
    CT_FOR_LIST = 1 << 6,
    CT_FOR_ANNOTATE = 1 << 7,
    CT_FOR_DOCTOR = 1 << 8,
    CT_FOR_COMPARE = 1 << 9,
};

enum ct_value_sort {
    CT_FLAG,
    CT_TEXT,
    CT_DURATION,
    CT_SIZE,
    CT_INTEGER,
    CT_TEXTS,     /* each use adds one */
    CT_TEXT_LIST, /* each use adds several, separated by commas */
    CT_WISHES,
    CT_WISH_LIST,
    CT_OPTIONAL_WISHES, /* the value may be left out, which is the wish "auto"; "no" clears them */
    CT_SOURCE_ITEM,     /* "SOURCE:ITEM" */
    CT_SYNC_POLICY,
    CT_CONFIG_FILE,
};

struct ct_setting {
    const char *name;
    char letter;
    const char *value; /* what --help calls its value; NULL for a flag */
    enum ct_value_sort sort;
    size_t offset;
    unsigned uses;
    const char *help;
    int64_t low, high; /* of a number */
};

/* Ends with a NULL name. */
extern const struct ct_setting ct_setting_table[];

void ct_settings_init(struct ct_settings *settings);
void ct_settings_fini(struct ct_settings *settings);

/* Fails with the nearest name. */
const struct ct_setting *ct_setting_find(const char *name, struct ct_error *err);
bool ct_settings_apply(struct ct_settings *settings, const struct ct_setting *setting,
                       const char *value, const char *where, struct ct_error *err);
bool ct_settings_read(struct ct_settings *settings, const char *path, struct ct_error *err);
/* Saves what says how to watch, but not what to watch or where to record. */
bool ct_settings_save(const struct ct_settings *settings, const char *path, struct ct_error *err);

/* The items that the user wants of a source, or NULL if it has no list of them yet. */
ct_wishes *ct_settings_items(const struct ct_settings *settings, const char *source);
/* The same, but it starts a list if need be. */
ct_wishes *ct_settings_start_items(struct ct_settings *settings, const char *source);
/* Borrows the settings' texts. */
static inline struct ct_brief ct_settings_brief(const struct ct_settings *settings)
{
    return (struct ct_brief){ { settings->goals, settings->triggers, settings->heartbeats },
                              settings->stages,
                              settings->capture };
}

ssize_t ct_wishes_find(const ct_wishes *wishes, const char *text);
void ct_wishes_add(ct_wishes *wishes, const char *text, const char *where);
void ct_wishes_remove(ct_wishes *wishes, const char *text);
