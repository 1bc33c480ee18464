#include "sources/perf/pmu.h"

#include "base/file.h"
#include "base/units.h"

#include <ctype.h>
#include <errno.h>

static bool read_cpus(struct ct_pmu *pmu, const char *file)
{
    struct ct_error ignored;
    char *text = ct_read_text("%s/%s", pmu->folder, file);
    bool found = text && ct_parse_cpus(text, &pmu->cpus, &ignored);
    free(text);
    return found;
}

void ct_pmus_init(struct ct_pmus *pmus, const char *root)
{
    *pmus = (struct ct_pmus){ 0 };
    ct_strings names = { 0 };
    ct_list_folder(&names, "%s/sys/bus/event_source/devices", root);
    ct_each(name, &names) {
        struct ct_pmu pmu = { .folder =
                                  ct_format("%s/sys/bus/event_source/devices/%s", root, *name) };
        int64_t type;
        if (!ct_read_number(&type, "%s/type", pmu.folder)) {
            free(pmu.folder);
            continue;
        }
        pmu.name = ct_strdup(*name);
        pmu.type = (uint32_t)type;
        if (read_cpus(&pmu, "cpus") || ct_streq(*name, "cpu") || ct_streq(*name, "cpum_cf"))
            pmu.kind = CT_PMU_CORE;
        else if (read_cpus(&pmu, "cpumask"))
            pmu.kind = CT_PMU_UNCORE;
        pmus->core_types += pmu.kind == CT_PMU_CORE;
        ct_push(&pmus->all, pmu);
    }
    ct_strings_free(&names);
    /* With one type of core the list is only of the CPUs online now, and more may come. */
    ct_each(pmu, &pmus->all)
        if (pmu->kind == CT_PMU_CORE && pmus->core_types == 1)
            ct_vec_free(&pmu->cpus);
}

void ct_pmus_fini(struct ct_pmus *pmus)
{
    ct_each(pmu, &pmus->all) {
        free(pmu->name);
        free(pmu->folder);
        ct_vec_free(&pmu->cpus);
    }
    ct_vec_free(&pmus->all);
}

static bool is_numbered_copy(const char *full, const char *name)
{
    if (!ct_starts_with(full, name))
        return false;
    const char *rest = full + strlen(name);
    return !*rest || (*rest == '_' && isdigit((uint8_t)rest[1]));
}

bool ct_pmu_is_named(const struct ct_pmu *pmu, const char *name)
{
    static const char prefix[] = "uncore_";
    return is_numbered_copy(pmu->name, name) || ct_glob_match(name, pmu->name) ||
           (ct_starts_with(pmu->name, prefix) &&
            is_numbered_copy(pmu->name + strlen(prefix), name)) ||
           (pmu->kind == CT_PMU_CORE && ct_streq(name, "cpu"));
}

bool ct_pmu_covers(const struct ct_pmu *pmu, uint32_t cpu)
{
    return !pmu->cpus.count || ct_ids_have(&pmu->cpus, cpu);
}

void ct_pmu_aliases(const struct ct_pmu *pmu, ct_strings *names)
{
    ct_strings files = { 0 };
    ct_list_folder(&files, "%s/events", pmu->folder);
    ct_each(file, &files)
        if (!ct_ends_with(*file, ".scale") && !ct_ends_with(*file, ".unit") &&
            !ct_ends_with(*file, ".per-pkg") && !ct_ends_with(*file, ".snapshot"))
            ct_strings_add(names, *file);
    ct_strings_free(&files);
}

/* The alias as the kernel spells it, for the caller to free, or NULL. */
static char *find_alias(const struct ct_pmu *pmu, const char *typed)
{
    ct_strings names = { 0 };
    ct_pmu_aliases(pmu, &names);
    char *found = NULL;
    ct_each(name, &names)
        if (!found && strcasecmp(*name, typed) == 0)
            found = ct_strdup(*name);
    ct_strings_free(&names);
    return found;
}

char *ct_pmu_alias_terms(const struct ct_pmu *pmu, const char *alias)
{
    char *name = find_alias(pmu, alias);
    char *terms = name ? ct_read_text("%s/events/%s", pmu->folder, name) : NULL;
    free(name);
    return terms;
}

struct encoder {
    const struct ct_pmu *pmu;
    struct perf_event_attr *attr;
    struct ct_pmu_extras *extras;
    ct_strings owed; /* terms that an alias leaves to the user, by writing term=? */
    struct ct_error *err;
};

static __u64 *config_word(struct perf_event_attr *attr, const char *name)
{
    return ct_streq(name, "config")    ? &attr->config
           : ct_streq(name, "config1") ? &attr->config1
           : ct_streq(name, "config2") ? &attr->config2
                                       : NULL;
}

/* Spreads value over the bits that a format such as "config:0-7,32-35" names, lowest first. */
static bool deposit(struct encoder *encoder, const char *term, char *format, uint64_t value)
{
    __u64 *word = config_word(encoder->attr, strsep(&format, ":"));
    ct_ids bits = { 0 };
    bool understood = word && format && ct_parse_cpus(format, &bits, encoder->err);
    size_t width = bits.count;
    for (size_t i = 0; understood && i < width; i++, value >>= 1) {
        uint32_t bit = bits.at[i] % 64;
        *word = (*word & ~(UINT64_C(1) << bit)) | (value & 1) << bit;
    }
    ct_vec_free(&bits);
    if (!understood)
        return ct_fail(encoder->err, "leave the term out", "the format of `%s` is not supported",
                       term);
    return value == 0 || ct_reject(encoder->err, "use a smaller value",
                                   "the term `%s` has only %zu bits", term, width);
}

static bool reject_term(struct encoder *encoder, const char *term)
{
    ct_strings known = { 0 };
    ct_list_folder(&known, "%s/format", encoder->pmu->folder);
    ct_pmu_aliases(encoder->pmu, &known);
    struct ct_nearest nearest = { .typed = term };
    ct_each(name, &known)
        ct_nearest_offer(&nearest, *name);
    ct_strings_free(&known);
    return ct_reject(encoder->err,
                     ct_nearest_remedy(&nearest, "`countertop list events` shows what there is"),
                     "the PMU %s has no event or term `%s`", encoder->pmu->name, term);
}

static bool parse_value(const char *text, uint64_t *value)
{
    char *end;
    errno = 0;
    *value = strtoull(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
    return isdigit((uint8_t)*text) && !*end && !errno;
}

static bool apply_field(struct encoder *encoder, const char *term, const char *text)
{
    if (ct_streq(text, "?")) {
        ct_strings_add(&encoder->owed, term);
        return true;
    }
    ct_strings_remove(&encoder->owed, term);
    uint64_t value;
    if (!parse_value(text, &value))
        return ct_reject(encoder->err, "write it as 60 or 0x3c",
                         "the value `%s` of `%s` is not a number", text, term);
    __u64 *whole = config_word(encoder->attr, term);
    if (whole) {
        *whole = value;
        return true;
    }
    /* These tell perf when to take samples, and change no count. */
    if (ct_streq(term, "period") || ct_streq(term, "freq"))
        return true;
    char *format = ct_read_text("%s/format/%s", encoder->pmu->folder, term);
    bool applied = format ? deposit(encoder, term, format, value) : reject_term(encoder, term);
    free(format);
    return applied;
}

static bool apply_alias(struct encoder *encoder, const char *alias)
{
    const char *folder = encoder->pmu->folder;
    char *scale = ct_read_text("%s/events/%s.scale", folder, alias);
    char *unit = ct_read_text("%s/events/%s.unit", folder, alias);
    char *terms = ct_read_text("%s/events/%s", folder, alias);
    if (scale && strtod(scale, NULL) > 0)
        encoder->extras->scale = strtod(scale, NULL);
    snprintf(encoder->extras->unit, sizeof encoder->extras->unit, "%s", ct_or(unit, ""));
    bool applied = terms || ct_fail(encoder->err, "run as root", "cannot read %s/events/%s: %s",
                                    folder, alias, strerror(errno));
    for (char *rest = terms, *value; applied && (value = strsep(&rest, ","));) {
        const char *term = ct_text_trim(strsep(&value, "="));
        applied = apply_field(encoder, term, value ? ct_text_trim(value) : "1");
    }
    free(scale);
    free(unit);
    free(terms);
    return applied;
}

/* A word with no value is an alias, a generic event as in cpu_atom/cycles/, or a flag. */
static bool apply_word(struct encoder *encoder, const char *word)
{
    char *alias = find_alias(encoder->pmu, word);
    if (alias) {
        bool applied = apply_alias(encoder, alias);
        free(alias);
        return applied;
    }
    struct perf_event_attr generic = { 0 };
    if (encoder->pmu->kind != CT_PMU_CORE || !ct_generic_encode(word, &generic) ||
        !ct_attr_is_hardware(&generic))
        return apply_field(encoder, word, "1");
    encoder->attr->config = generic.config;
    if (generic.type != PERF_TYPE_RAW)
        encoder->attr->type = generic.type;
    return true;
}

bool ct_pmu_encode(const struct ct_pmu *pmu, const char *terms, struct perf_event_attr *attr,
                   struct ct_pmu_extras *extras, struct ct_error *err)
{
    struct encoder encoder = { .pmu = pmu, .attr = attr, .extras = extras, .err = err };
    attr->type = pmu->type;
    ct_strings parts = { 0 };
    ct_text_split(&parts, terms);
    bool encoded = parts.count || ct_reject(err, "write pmu/event=0x3c/ or pmu/NAME/",
                                            "there is nothing between the slashes");
    for (size_t i = 0; encoded && i < parts.count; i++) {
        char *value = parts.at[i];
        const char *term = ct_text_trim(strsep(&value, "="));
        if (!value)
            encoded = apply_word(&encoder, term);
        else if (ct_streq(term, "name"))
            sscanf(value + strspn(value, " '\""), "%127[^'\"]", extras->name);
        else
            encoded = apply_field(&encoder, term, ct_text_trim(value));
    }
    if (encoded && encoder.owed.count)
        encoded = ct_reject(err, ct_show("add %s=NUMBER after it", encoder.owed.at[0]).text,
                            "the event needs a value for `%s`", encoder.owed.at[0]);
    ct_strings_free(&encoder.owed);
    ct_strings_free(&parts);
    return encoded;
}
