#include "sources/perf/names.h"

#include "base/file.h"
#include "base/units.h"
#include "sources/perf/native.h"

#include <ctype.h>
#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <unistd.h>

struct parse {
    const struct ct_event_names *names;
    struct ct_event_spec *spec;
    struct ct_error *err;
};

static enum ct_lookup outcome(bool found)
{
    return found ? CT_LOOKUP_FOUND : CT_LOOKUP_FAILED;
}

/* ---- Encodings ---- */

static void add_on(struct parse *parse, const struct ct_pmu *pmu, struct perf_event_attr attr)
{
    /* On a hybrid CPU a generic event names its type of core in the top half of config. */
    bool generic = attr.type == PERF_TYPE_HARDWARE || attr.type == PERF_TYPE_HW_CACHE;
    if (pmu && generic && parse->names->pmus.core_types > 1)
        attr.config |= (uint64_t)pmu->type << 32;
    ct_push(&parse->spec->encodings, (struct ct_encoding){ attr, pmu });
}

/* Adds an encoding that came without a PMU, on each one that it applies to. */
static void add_anywhere(struct parse *parse, struct perf_event_attr attr, bool every_core_type)
{
    const struct ct_pmus *pmus = &parse->names->pmus;
    bool to_cores = ct_attr_is_hardware(&attr) &&
                    (every_core_type || attr.type != PERF_TYPE_RAW || pmus->core_types == 1);
    bool in_software = attr.type == PERF_TYPE_SOFTWARE || attr.type == PERF_TYPE_TRACEPOINT;
    ct_each(pmu, &pmus->all) {
        if (in_software || (to_cores ? pmu->kind != CT_PMU_CORE : pmu->type != attr.type))
            continue;
        struct perf_event_attr here = attr;
        if (attr.type == PERF_TYPE_RAW)
            here.type = pmu->type;
        add_on(parse, pmu, here);
    }
    if (!parse->spec->encodings.count)
        add_on(parse, NULL, attr);
}

/* Counters hold whole numbers, so coarse units become fine ones. */
static void set_unit(struct ct_event_spec *spec, const struct ct_pmu_extras *extras)
{
    static const struct {
        const char *coarse, *fine;
        double factor;
    } units[] = {
        { "Joules", "uJ", 1e6 }, { "MiB", "B", 1 << 20 }, { "MB", "B", 1e6 },
        { "KiB", "B", 1 << 10 }, { "Bytes", "B", 1 },     { "msec", "ns", 1e6 },
    };
    spec->scale = extras->scale;
    ct_replace(&spec->unit, *extras->unit ? extras->unit : NULL);
    for (size_t i = 0; i < CT_COUNT(units); i++) {
        if (strcasecmp(extras->unit, units[i].coarse) == 0) {
            spec->scale *= units[i].factor;
            ct_replace(&spec->unit, units[i].fine);
        }
    }
}

static bool add_terms(struct parse *parse, const struct ct_pmu *pmu, const char *terms)
{
    struct perf_event_attr attr = { 0 };
    struct ct_pmu_extras extras = { .scale = 1 };
    if (!ct_pmu_encode(pmu, terms, &attr, &extras, parse->err))
        return false;
    add_on(parse, pmu, attr);
    set_unit(parse->spec, &extras);
    if (*extras.name)
        ct_replace(&parse->spec->name, extras.name);
    if (!parse->spec->help)
        parse->spec->help = ct_format("Event %s of the PMU %s", terms, pmu->name);
    return true;
}

/* ---- The kinds of name ---- */

static enum ct_lookup parse_generic(struct parse *parse, const char *name)
{
    struct perf_event_attr attr = { 0 };
    if (!ct_generic_encode(name, &attr))
        return CT_LOOKUP_UNKNOWN;
    struct ct_generic_event known;
    for (size_t i = 0; ct_generic_at(i, &known); i++)
        if (known.type == attr.type && known.config == attr.config)
            ct_replace(&parse->spec->help, known.help);
    add_anywhere(parse, attr, true);
    return CT_LOOKUP_FOUND;
}

/* mem:ADDRESS[/LENGTH][:ACCESS] */
static enum ct_lookup parse_breakpoint(struct parse *parse, const char *name)
{
    if (!ct_starts_with(name, "mem:"))
        return CT_LOOKUP_UNKNOWN;
    const char *address = name + strlen("mem:");
    char *rest;
    struct perf_event_attr attr = { .type = PERF_TYPE_BREAKPOINT };
    attr.bp_addr = strtoull(address, &rest, 0);
    if (*rest == '/')
        attr.bp_len = strtoull(rest + 1, &rest, 0);
    const char *access = *rest == ':' ? rest + 1 : *rest ? "" : "rw";
    if (rest == address || !*access || access[strspn(access, "rwx")])
        return outcome(
            ct_reject(parse->err, "write mem:ADDRESS[/LENGTH][:rwx]", "this is not a breakpoint"));
    attr.bp_type = (strchr(access, 'r') ? HW_BREAKPOINT_R : 0U) |
                   (strchr(access, 'w') ? HW_BREAKPOINT_W : 0U) |
                   (strchr(access, 'x') ? HW_BREAKPOINT_X : 0U);
    if (!attr.bp_len)
        attr.bp_len = attr.bp_type == HW_BREAKPOINT_X ? sizeof(long) : HW_BREAKPOINT_LEN_4;
    parse->spec->help = ct_strdup("Accesses to one address");
    add_anywhere(parse, attr, false);
    return CT_LOOKUP_FOUND;
}

static bool fail_absent_pmu(struct parse *parse, const char *name)
{
    static const char *const real[] = { "cpu",  "cpu_*", "power*",   "uncore_*", "amd_*",
                                        "arm*", "msr",   "cstate_*", "i915" };
    for (size_t i = 0; i < CT_COUNT(real); i++)
        if (ct_glob_match(real[i], name))
            return ct_fail(parse->err,
                           "a virtual machine often has none; `countertop list events` shows "
                           "what there is",
                           "this machine has no PMU named %s", name);
    struct ct_nearest nearest = { .typed = name };
    ct_each(pmu, &parse->names->pmus.all)
        ct_nearest_offer(&nearest, pmu->name);
    return ct_reject(parse->err, ct_nearest_remedy(&nearest, "see /sys/bus/event_source/devices"),
                     "there is no PMU named `%s`", name);
}

/* pmu/TERMS/. It is enough that one of the PMUs of that name knows the terms. */
static enum ct_lookup parse_pmu_terms(struct parse *parse, const char *name)
{
    const char *slash = strchr(name, '/');
    if (!slash)
        return CT_LOOKUP_UNKNOWN;
    if (!slash[1] || !ct_ends_with(name, "/"))
        return outcome(ct_reject(parse->err, "write pmu/term=value,term/", "a slash is missing"));
    char *pmu_name = ct_strndup(name, (size_t)(slash - name));
    char *terms = ct_strndup(slash + 1, strlen(slash) - 2);
    bool named = false;
    ct_each(pmu, &parse->names->pmus.all) {
        if (ct_pmu_is_named(pmu, pmu_name)) {
            named = true;
            add_terms(parse, pmu, terms);
        }
    }
    if (!named)
        fail_absent_pmu(parse, pmu_name);
    free(pmu_name);
    free(terms);
    return outcome(parse->spec->encodings.count);
}

static enum ct_lookup parse_alias(struct parse *parse, const char *name)
{
    ct_each(pmu, &parse->names->pmus.all) {
        /* Counts add up only over PMUs of a kind, and a core's own event comes first. */
        const struct ct_pmu *first =
            parse->spec->encodings.count ? parse->spec->encodings.at[0].pmu : pmu;
        char *terms = ct_pmu_alias_terms(pmu, name);
        bool applies = terms && (pmu->kind == first->kind || pmu->kind == CT_PMU_CORE);
        free(terms);
        if (applies && pmu->kind != first->kind)
            parse->spec->encodings.count = 0;
        if (applies && !add_terms(parse, pmu, name))
            return CT_LOOKUP_FAILED;
    }
    return parse->spec->encodings.count ? CT_LOOKUP_FOUND : CT_LOOKUP_UNKNOWN;
}

/* The folder of tracepoints, for the caller to free; or NULL with errno. */
static char *tracepoint_folder(const char *root)
{
    static const char *const places[] = { "tracing", "debug/tracing" };
    int errnum = 0;
    for (size_t i = 0; i < CT_COUNT(places); i++) {
        char *folder = ct_format("%s/sys/kernel/%s/events", root, places[i]);
        if (eaccess(folder, X_OK) == 0)
            return folder;
        errnum = errnum ? errnum : errno;
        free(folder);
    }
    errno = errnum;
    return NULL;
}

static bool looks_like_tracepoint(const char *name)
{
    static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                  "0123456789_-*?";
    const char *colon = name + strspn(name, letters);
    return colon > name && *colon == ':' && colon[1] && !colon[1 + strspn(colon + 1, letters)];
}

static enum ct_lookup parse_tracepoint(struct parse *parse, const char *name)
{
    char *folder = looks_like_tracepoint(name) ? tracepoint_folder(parse->names->root) : NULL;
    int system = (int)strcspn(name, ":");
    int64_t id;
    errno = 0;
    bool found =
        folder && ct_read_number(&id, "%s/%.*s/%s/id", folder, system, name, name + system + 1);
    bool forbidden = !found && errno == EACCES;
    free(folder);
    if (forbidden)
        return outcome(ct_fail(parse->err, "run as root", "only root may read tracefs"));
    if (!found)
        return CT_LOOKUP_UNKNOWN;
    parse->spec->help = ct_strdup("Hits of a tracepoint");
    /* System calls and uprobes fire with the program's own registers, and so count as user mode. */
    parse->spec->kernel_only = !ct_starts_with(name, "syscalls:") &&
                               !ct_starts_with(name, "uprobes:") && !ct_starts_with(name, "probe_");
    add_on(parse, NULL,
           (struct perf_event_attr){ .type = PERF_TYPE_TRACEPOINT, .config = (uint64_t)id });
    return CT_LOOKUP_FOUND;
}

static enum ct_lookup parse_native(struct parse *parse, const char *name)
{
    struct perf_event_attr attr = { 0 };
    const char *help = NULL;
    enum ct_lookup found = ct_native_encode(name, &attr, &help, parse->err);
    if (found == CT_LOOKUP_FOUND) {
        ct_replace(&parse->spec->help, help);
        /* Uncore PMUs refuse any filter, and libpfm4 sets this one unasked. */
        attr.exclude_guest = 0;
        add_anywhere(parse, attr, false);
    }
    return found;
}

/* ---- Names that are wrong ---- */

struct suggester {
    struct ct_lister lister;
    struct ct_nearest nearest;
};

static bool suggest(struct ct_lister *lister, const struct ct_offer *offer)
{
    ct_nearest_offer(&ct_container_of(lister, struct suggester, lister)->nearest, offer->item);
    return true;
}

static bool fail_unknown(struct parse *parse, const char *name)
{
    const struct ct_event_names *names = parse->names;
    char *folder = tracepoint_folder(names->root);
    bool unreadable = !folder, forbidden = errno == EACCES;
    free(folder);
    struct suggester suggester = { .lister = { .pattern = "", .offer = suggest },
                                   .nearest.typed = name };
    /* Vendors write EVENT:MASK in capitals. */
    if (unreadable && looks_like_tracepoint(name) && !isupper((uint8_t)*name))
        return forbidden ? ct_fail(parse->err, "run as root", "only root may read tracefs")
                         : ct_fail(parse->err, "sudo mount -t tracefs nodev /sys/kernel/tracing",
                                   "tracepoints need tracefs, which is not mounted");
    if (names->no_suggestions)
        return ct_fail(parse->err, "", "this machine does not have the event");
    if (names->others)
        ct_each(other, names->others)
            ct_nearest_offer(&suggester.nearest, *other);
    bool complete = ct_event_names_list(names, &suggester.lister, parse->err);
    return ct_reject(parse->err,
                     ct_nearest_remedy(&suggester.nearest,
                                       complete ? "`countertop list events` shows them all"
                                                : "install libpfm4 for the vendors' own names"),
                     "there is no event or set named `%s`", name);
}

/* `cycles:z` is a slip in the modifiers, whatever else it may look like. */
static enum ct_lookup parse_bad_modifier(struct parse *parse, const char *name)
{
    char *bare = ct_strndup(name, strcspn(name, ":"));
    bool generic = ct_generic_encode(bare, &(struct perf_event_attr){ 0 });
    free(bare);
    if (!generic)
        return CT_LOOKUP_UNKNOWN;
    return outcome(ct_reject(parse->err, "use u, k, h, I, G, H, D or e after one colon",
                             "`%s` is not a modifier", name + strcspn(name, ":")));
}

static bool parse_bare(struct parse *parse, const char *name)
{
    static enum ct_lookup (*const kinds[])(struct parse *, const char *) = {
        parse_generic, parse_breakpoint,   parse_pmu_terms, parse_tracepoint,
        parse_alias,   parse_bad_modifier, parse_native,
    };
    for (size_t i = 0; i < CT_COUNT(kinds); i++) {
        enum ct_lookup found = kinds[i](parse, name);
        if (found == CT_LOOKUP_FAILED)
            return parse->err->bad_input && ct_error_within(parse->err, "%s", parse->spec->name);
        if (found == CT_LOOKUP_FOUND)
            return true;
    }
    return fail_unknown(parse, name);
}

bool ct_event_spec_parse(struct ct_event_spec *spec, const struct ct_event_names *names,
                         const char *name, struct ct_error *err)
{
    *spec = (struct ct_event_spec){ .name = ct_strdup(name), .scale = 1 };
    struct parse parse = { names, spec, err };
    const char *last_slash = strrchr(name, '/');
    bool has_terms = last_slash && last_slash != strchr(name, '/');
    const char *end = has_terms ? last_slash + 1 : ct_modifiers_find(name);
    const char *letters = end + (*end == ':');
    char *bare = ct_strndup(name, (size_t)(end - name));
    bool parsed = parse_bare(&parse, bare);
    free(bare);
    for (size_t i = 0; parsed && *letters && i < spec->encodings.count; i++)
        parsed = ct_modifiers_apply(letters, &spec->encodings.at[i].attr) ||
                 ct_reject(err, "use u, k, h, I, G, H, D or e", "%s: `%s` is not a modifier", name,
                           letters);
    if (!parsed) {
        ct_event_spec_fini(spec);
        return false;
    }
    spec->kernel_only |= ct_attr_is_kernel_only(&spec->encodings.at[0].attr);
    if (ct_attr_is_clock(&spec->encodings.at[0].attr) && !spec->unit)
        spec->unit = ct_strdup("ns");
    return true;
}

void ct_event_spec_fini(struct ct_event_spec *spec)
{
    free(spec->name);
    free(spec->help);
    free(spec->unit);
    ct_vec_free(&spec->encodings);
    *spec = (struct ct_event_spec){ 0 };
}

/* ---- Lists ---- */

static void find_tracepoints(const char *root, const char *pattern, ct_strings *found)
{
    char *folder = tracepoint_folder(root);
    ct_strings systems = { 0 };
    if (folder)
        ct_list_folder(&systems, "%s", folder);
    ct_each(system, &systems) {
        ct_strings events = { 0 };
        ct_list_folder(&events, "%s/%s", folder, *system);
        ct_each(event, &events) {
            char *name = ct_format("%s:%s", *system, *event);
            bool is_control_file = ct_streq(*event, "enable") || ct_streq(*event, "filter");
            if (!is_control_file && ct_glob_match(pattern, name))
                ct_strings_add(found, name);
            free(name);
        }
        ct_strings_free(&events);
    }
    ct_strings_free(&systems);
    free(folder);
}

void ct_event_names_expand(const struct ct_event_names *names, const char *name, ct_strings *found)
{
    size_t before = found->count;
    if (looks_like_tracepoint(name) && strpbrk(name, "*?"))
        find_tracepoints(names->root, name, found);
    if (found->count == before)
        ct_strings_add(found, name);
}

static bool offer(struct ct_lister *lister, const char *item, const char *help)
{
    return lister->offer(lister, &(struct ct_offer){ .item = item, .help = help });
}

static bool offer_aliases(const struct ct_pmu *pmu, struct ct_lister *lister)
{
    ct_strings aliases = { 0 };
    ct_pmu_aliases(pmu, &aliases);
    bool more = true;
    for (size_t i = 0; more && i < aliases.count; i++) {
        char *terms = ct_read_text("%s/events/%s", pmu->folder, aliases.at[i]);
        char *item = ct_format("%s/%s/", pmu->name, aliases.at[i]);
        char *help = ct_format("Named by the kernel: %s%s", ct_or(terms, "?"),
                               pmu->kind == CT_PMU_UNCORE ? ", once per package" : "");
        more = offer(lister, item, help);
        free(terms);
        free(item);
        free(help);
    }
    ct_strings_free(&aliases);
    return more;
}

bool ct_event_names_list(const struct ct_event_names *names, struct ct_lister *lister,
                         struct ct_error *err)
{
    bool more = true;
    struct ct_generic_event generic;
    for (size_t i = 0; more && ct_generic_at(i, &generic); i++)
        more = offer(lister, generic.name, generic.help);
    ct_each(pmu, &names->pmus.all)
        more = more && offer_aliases(pmu, lister);
    ct_strings tracepoints = { 0 };
    if (more)
        find_tracepoints(names->root, "*", &tracepoints);
    ct_each(name, &tracepoints)
        more = more && offer(lister, *name, "Tracepoint");
    ct_strings_free(&tracepoints);
    return !more || ct_native_list(lister, err);
}
