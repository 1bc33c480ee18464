#include "recording/filter.h"

#include "base/text.h"
#include "model/derive.h"
#include "model/families.h"
#include "model/rules/diagnosis.h"

#include <ctype.h>

void ct_filter_fini(struct ct_filter *filter)
{
    ct_strings_free(&filter->dropped_names);
    ct_map_fini(&filter->dropped_index);
}

bool ct_filter_take_signal(struct ct_filter *filter, const struct ct_model *model,
                           const struct ct_signal *signal)
{
    if (!ct_filter_is_active(filter) || ct_model_keeps(model, filter->globs, signal->name))
        return true;
    uint64_t key = ct_hash(0, signal->name);
    if (!ct_map_get(&filter->dropped_index, key)) {
        ct_map_put(&filter->dropped_index, key, 1);
        ct_strings_add(&filter->dropped_names, signal->name);
    }
    return false;
}

/* ---- Names in text ---- */

static bool is_name_character(char character)
{
    return isalnum((unsigned char)character) || character == '_';
}

static bool mentions_name(const char *text, const char *name)
{
    size_t length = strlen(name);
    for (const char *found = text; length && (found = strstr(found, name)); found++)
        if ((found == text || !is_name_character(found[-1])) && !is_name_character(found[length]))
            return true;
    return false;
}

const char *ct_filter_text(const struct ct_filter *filter, const char *text)
{
    ct_each(name, &filter->dropped_names)
        if (text && mentions_name(text, *name))
            return NULL;
    return text;
}

/* ---- Findings and goals ---- */

static bool concerns_kept_signals(const struct ct_filter *filter, const struct ct_model *model,
                                  const char *text)
{
    if (!ct_filter_text(filter, text))
        return false;
    ct_each(def, &model->catalog.defs)
        if (mentions_name(text, (*def)->signal.name))
            return true;
    return false;
}

static bool is_made_by_user_rule(const char *kind)
{
    static const char *const kinds[] = { "goal", "drop", "trigger", "stall", "bottleneck" };
    for (size_t i = 0; i < CT_COUNT(kinds); i++)
        if (ct_streq(kinds[i], kind))
            return true;
    return false;
}

char *ct_filter_finding(const struct ct_filter *filter, const struct ct_model *model,
                        const char *kind, const char *text)
{
    if (!filter->dropped_names.count)
        return ct_strdup(text);
    ct_strings pieces = {};
    ct_finding_split(&pieces, text);
    char *kept = NULL;
    if (is_made_by_user_rule(kind) && concerns_kept_signals(filter, model, pieces.at[0]))
        kept = ct_strdup(pieces.at[0]);
    for (size_t i = 1; kept && i < pieces.count; i++) {
        if (!concerns_kept_signals(filter, model, pieces.at[i]))
            continue;
        char *longer = ct_format("%s" CT_FINDING_BREAK "%s", kept, pieces.at[i]);
        free(kept);
        kept = longer;
    }
    ct_strings_free(&pieces);
    return kept;
}

bool ct_filter_keeps_goal(const struct ct_filter *filter, const struct ct_model *model,
                          const char *rule_text)
{
    struct ct_rule rule;
    struct ct_error ignored;
    size_t error_offset;
    if (!ct_filter_is_active(filter))
        return true;
    if (!ct_rule_parse(&rule, CT_GOAL, rule_text, &error_offset, &ignored))
        return false;
    bool is_kept = true;
    ct_each(operand, &rule.formula.operands)
        is_kept &= ct_model_keeps(model, filter->globs, operand->name);
    ct_rule_fini(&rule);
    return is_kept;
}

/* ---- Statuses and runs ---- */

/* An item without its options, for the caller to free. */
static char *get_item_name(const char *item)
{
    return ct_strndup(item, strcspn(item, ","));
}

static const char *skip_prefix(const char *name)
{
    const char *dot = strchr(name, '.');
    return dot ? dot + 1 : name;
}

/* Whether the globs ask for PREFIX.ITEM, where the prefix is that of `sibling`. */
static bool matches_item(const struct ct_filter *filter, const char *sibling, const char *item)
{
    char *name =
        ct_format("%.*s.%.*s", (int)strcspn(sibling, "."), sibling, (int)strcspn(item, ","), item);
    bool matches = ct_globs_match(filter->globs, name);
    free(name);
    return matches;
}

/* An item that failed has no signal, so the name that it would have had decides. */
static bool keeps_item(const struct ct_filter *filter, const struct ct_model *model,
                       const struct ct_status *status)
{
    ct_each(def, &model->catalog.defs) {
        const struct ct_signal *signal = &(*def)->signal;
        if (!ct_streq((*def)->source, status->source))
            continue;
        if (ct_streq(ct_or(signal->item, ""), status->item) || ct_streq(status->item, "late") ||
            matches_item(filter, signal->name, status->item))
            return true;
    }
    bool is_kept = matches_item(filter, status->source, status->item);
    char *name = get_item_name(status->item);
    ct_each(glob, filter->globs)
        is_kept |= ct_streq(skip_prefix(*glob), name);
    free(name);
    return is_kept;
}

static bool keeps_source(const struct ct_filter *filter, const struct ct_model *model,
                         const char *source)
{
    ct_each(def, &model->catalog.defs)
        if (ct_streq((*def)->source, source))
            return true;
    ct_each(glob, filter->globs)
        if (ct_starts_with(*glob, source) && (*glob)[strlen(source)] == '.')
            return true;
    return matches_item(filter, source, "");
}

bool ct_filter_keeps_status(const struct ct_filter *filter, const struct ct_model *model,
                            const struct ct_status *status)
{
    if (!ct_filter_is_active(filter) || ct_streq(status->source, "recording"))
        return true;
    if (status->item)
        return keeps_item(filter, model, status);
    if (status->cause && !ct_filter_text(filter, status->cause))
        return false;
    return keeps_source(filter, model, status->source);
}

bool ct_filter_keeps_workload(const struct ct_filter *filter, const struct ct_model *model)
{
    if (!ct_filter_is_active(filter) || ct_model_keeps(model, filter->globs, CT_THREAD_CPU))
        return true;
    ct_each(def, &model->catalog.defs)
        if (!ct_is_of_machine(&(*def)->signal) && !ct_is_log(&(*def)->signal))
            return true;
    return false;
}
