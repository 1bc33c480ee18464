#include "model/operand.h"

#include "base/text.h"

#include <math.h>

ct_number ct_trail_read(struct ct_trail *trail, const struct ct_signal *signal,
                        enum ct_aspect aspect, const struct ct_sample *sample, ct_number held)
{
    bool is_counted = ct_is_counted(signal);
    if (sample->edge == CT_EDGE_BEGIN)
        return held;
    struct ct_point before = trail->last;
    bool has_before = trail->started && before.quality != CT_MISSING;
    trail->last = ct_point_of(sample);
    trail->started = true;
    if (sample->quality == CT_MISSING)
        return NAN;
    trail->count++;
    ct_number value = ct_number_of(signal->type, sample->value);
    if (aspect == CT_TOTAL)
        return is_counted ? trail->count : value;
    if (aspect == CT_VALUE && signal->kind != CT_COUNTER)
        return value;
    ct_number change = is_counted ? 1 : value - ct_number_of(signal->type, before.value);
    if (!has_before || aspect == CT_DELTA)
        return has_before ? change : NAN;
    int64_t ns = sample->time_ns - before.time_ns;
    return ns ? change * 1e9L / ns : held;
}

bool ct_instance_matches(const struct ct_track *track, const char *pattern)
{
    if (strpbrk(pattern, "*?"))
        return ct_glob_match(pattern, track->instance) &&
               (!ct_track_is_all(track) || track->def->tracks.count == 1);
    if (!ct_starts_with(track->instance, pattern))
        return false;
    const char *rest = track->instance + strlen(pattern);
    return !*rest || (*rest == ':' && rest[1] && !rest[1 + strspn(rest + 1, "0123456789")]);
}

static bool is_of_item(const struct ct_status *status, const char *rest)
{
    char *item = ct_strndup(status->item, strcspn(status->item, ","));
    bool is = ct_glob_match(rest, item);
    free(item);
    return is;
}

static bool has_signals(const struct ct_catalog *catalog, const char *source)
{
    ct_each(def, &catalog->defs)
        if (ct_streq(ct_or((*def)->source, ""), source))
            return true;
    return false;
}

/* Most sources name their signals SOURCE.ITEM, and the rest PREFIX.ITEM. */
static bool bears_on(const struct ct_catalog *catalog, const struct ct_status *status,
                     const char *pattern)
{
    size_t length = strcspn(pattern, ".");
    const char *rest = pattern + length + (pattern[length] != '\0');
    bool is_its = length == strlen(status->source) && ct_starts_with(pattern, status->source);
    if (!*rest || (!is_its && strpbrk(rest, "*?")))
        return false;
    return (is_its && (!has_signals(catalog, status->source) || strstr(status->cause, rest))) ||
           (status->item && is_of_item(status, rest));
}

bool ct_blame_source(const struct ct_catalog *catalog, const char *pattern, bool may_guess,
                     struct ct_error *err)
{
    const struct ct_status *found = NULL;
    ct_each(status, &catalog->statuses)
        if (!found && status->cause && bears_on(catalog, status, pattern))
            found = status;
    ct_each(status, &catalog->statuses)
        if (!found && may_guess && status->cause && !ct_streq(status->source, "recording") &&
            !has_signals(catalog, status->source))
            found = status;
    if (found) {
        struct ct_error plain = *err;
        ct_error_set(err, plain.bad_input, ct_or(found->remedy, plain.remedy),
                     "%s, and %s says: %s", plain.cause, found->source, found->cause);
    }
    return false;
}

bool ct_check_signal(const struct ct_catalog *catalog, const char *name, const char *instance,
                     struct ct_error *err)
{
    const struct ct_def *def = ct_find_def(catalog, name);
    if (def && !instance)
        return true;
    struct ct_nearest nearest = { .typed = def ? instance : name };
    if (def)
        ct_each(track, &def->tracks) {
            if (ct_instance_matches(*track, instance))
                return true;
            ct_nearest_offer(&nearest, (*track)->instance);
        }
    else
        ct_each(known, &catalog->defs)
            ct_nearest_offer(&nearest, (*known)->signal.name);
    ct_reject(err, ct_nearest_remedy(&nearest, "`countertop list signals` names them"),
              "there is no %s `%s`", def ? "instance" : "signal", nearest.typed);
    return !def && ct_blame_source(catalog, name, !*nearest.best, err);
}
