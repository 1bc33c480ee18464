#include "sources/watch/spec.h"

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "sources/watch/labels.h"

#include <ctype.h>
#include <math.h>

/* Finds value among words that bars separate. */
static bool choose(const char *value, const char *words, unsigned *choice, struct ct_error *err)
{
    struct ct_nearest nearest = { .typed = value };
    const char *word = words;
    for (*choice = 0; *word; ++*choice) {
        struct ct_shown one = ct_show("%.*s", (int)strcspn(word, "|"), word);
        if (strcasecmp(one.text, value) == 0)
            return true;
        ct_nearest_offer(&nearest, one.text);
        word += strlen(one.text);
        word += *word == '|';
    }
    return ct_reject(err, ct_nearest_remedy(&nearest, ""), "`%s` is not one of %s", value, words);
}

static bool parse_small(const char *value, int64_t low, int64_t high, uint8_t *number,
                        struct ct_error *err)
{
    int64_t wide = 0;
    bool is_good = ct_parse_integer(value, low, high, &wide, err);
    *number = (uint8_t)wide;
    return is_good;
}

static bool parse_count(const char *value, int64_t high, uint32_t *number, struct ct_error *err)
{
    int64_t wide = 0;
    bool is_good = ct_parse_integer(value, 1, high, &wide, err);
    *number = (uint32_t)wide;
    return is_good;
}

/* Also takes a fraction, as fixed-point formats want: 1/65536. */
static bool parse_real(const char *value, double *number, struct ct_error *err)
{
    char *end;
    *number = strtod(value, &end);
    if (end != value && *end == '/')
        *number /= strtod(end + 1, &end);
    return (end != value && !*end && isfinite(*number)) ||
           ct_reject(err, "write it as 0.5, -3, 1e-6 or 1/256", "`%s` is not a number", value);
}

#define OPTION(name) static bool name(struct ct_spec *spec, char *value, struct ct_error *err)

OPTION(set_by)
{
    return choose(value, "sample|trace", &spec->by, err);
}

OPTION(set_as)
{
    return choose(value, "auto|value|counter|state|span|share", &spec->as, err);
}

OPTION(set_access)
{
    return choose(value, "write|read|any", &spec->access, err);
}

OPTION(set_complete)
{
    return choose(value, "any|first|last", &spec->complete, err);
}

OPTION(set_order)
{
    return choose(value, "native|little|big", &spec->order, err);
}

OPTION(set_every)
{
    static const int64_t periods_ns[] = { 0, 10 * CT_MS, 100 * CT_MS };
    unsigned choice;
    if (!isalpha((uint8_t)*value))
        return ct_parse_duration(value, &spec->period_ns, err);
    if (!choose(value, "fastest|normal|slow", &choice, err))
        return false;
    spec->period_ns = periods_ns[choice % CT_COUNT(periods_ns)];
    return true;
}

OPTION(set_cores)
{
    return ct_parse_cpus(value, &spec->cores, err);
}

OPTION(set_threads)
{
    ct_text_split(&spec->threads, value);
    return spec->threads.count || ct_reject(err, "give ids or names", "it names no thread");
}

OPTION(set_max_states)
{
    return parse_count(value, 4096, &spec->max_states, err);
}

OPTION(set_pool)
{
    return parse_count(value, 10000000, &spec->pool, err);
}

OPTION(set_size)
{
    return parse_small(value, 1, CT_MAX_SCALAR_SIZE, &spec->size, err);
}

OPTION(set_part)
{
    return parse_small(value, 1, 8, &spec->part_size, err);
}

OPTION(set_bits)
{
    char *offset = strsep(&value, ":");
    return parse_small(offset, 0, 127, &spec->bit_offset, err) &&
           parse_small(ct_or(value, "1"), 1, 64, &spec->bit_width, err);
}

OPTION(set_labels)
{
    if (strchr(value, '='))
        return ct_labels_parse(&spec->labels, value, err);
    if (strpbrk(value, "./"))
        return ct_labels_read_header(&spec->labels, value, err);
    ct_replace(&spec->enum_name, value);
    return true;
}

OPTION(set_format)
{
    unsigned choice;
    bool is_good = choose(value, "decimal|hex|binary", &choice, err);
    spec->flags &= ~(uint32_t)(CT_HEX | CT_BINARY);
    spec->flags |= choice == 1 ? CT_HEX : choice == 2 ? CT_BINARY : 0;
    spec->has_format = true;
    return is_good;
}

OPTION(set_draw)
{
    unsigned is_filled;
    bool is_good = choose(value, "line|filled", &is_filled, err);
    spec->flags = (spec->flags & ~(uint32_t)CT_FILLED) | (is_filled ? CT_FILLED : 0);
    return is_good;
}

OPTION(set_range)
{
    spec->low = spec->high = 0;
    char *dots = strstr(value, "..");
    if (strcasecmp(value, "auto") == 0)
        return true;
    if (!dots)
        return ct_reject(err, "write LOW..HIGH, or auto", "`%s` is not a range", value);
    *dots = '\0';
    return parse_real(value, &spec->low, err) && parse_real(dots + 2, &spec->high, err) &&
           (spec->high > spec->low || ct_reject(err, "write LOW..HIGH", "the range is empty"));
}

OPTION(set_scale)
{
    return parse_real(value, &spec->scale, err);
}

OPTION(set_offset)
{
    return parse_real(value, &spec->offset, err);
}

OPTION(set_repeats)
{
    unsigned choice;
    bool is_good = choose(value, "keep|ignore|yes|no", &choice, err);
    spec->drops_repeats = choice % 2;
    return is_good;
}

OPTION(set_debuginfod)
{
    return ct_parse_bool(value, &spec->may_download, err);
}

OPTION(set_device)
{
    return ct_parse_bool(value, &spec->is_device, err);
}

enum trait {
    TAKES_COMMAS = 1 << 0,
    ONLY_TRACED = 1 << 1,
    ONLY_SAMPLED = 1 << 2,
};

#define TEXT(member) .text_at = offsetof(struct ct_spec, member)

static const struct option {
    const char *key;
    bool (*set)(struct ct_spec *spec, char *value, struct ct_error *err);
    unsigned traits;
    size_t text_at; /* where it goes, if it is kept as it is */
} options[] = {
    { "by", .set = set_by },
    { "every", set_every, .traits = ONLY_SAMPLED },
    { "access", set_access, .traits = ONLY_TRACED },
    { "cores", set_cores, .traits = ONLY_TRACED | TAKES_COMMAS },
    { "threads", set_threads, .traits = ONLY_TRACED | TAKES_COMMAS },
    { "complete", set_complete, .traits = ONLY_TRACED },
    { "part", set_part, .traits = ONLY_TRACED },
    { "as", .set = set_as },
    { "max-states", .set = set_max_states },
    { "pool", .set = set_pool },
    { "repeats", .set = set_repeats },
    { "type", TEXT(type) },
    { "size", .set = set_size },
    { "bits", .set = set_bits },
    { "order", .set = set_order },
    { "labels", .set = set_labels },
    { "name", TEXT(name) },
    { "description", .traits = TAKES_COMMAS, TEXT(help) },
    { "format", .set = set_format },
    { "range", .set = set_range },
    { "scale", .set = set_scale },
    { "offset", .set = set_offset },
    { "unit", TEXT(unit) },
    { "draw", .set = set_draw },
    { "debuginfod", .set = set_debuginfod },
    { "device", .set = set_device },
};

/* A key and its value, or the expression if option is NULL. */
struct setting {
    const struct option *option;
    char *value;
};

typedef CT_VEC(struct setting) settings;

static const struct option *find_option(char *key, struct ct_error *err)
{
    for (char *c = key; *c; c++)
        *c = (char)(*c == '_' ? '-' : tolower((uint8_t)*c));
    struct ct_nearest nearest = { .typed = key };
    for (size_t i = 0; i < CT_COUNT(options); i++) {
        if (ct_streq(options[i].key, key))
            return &options[i];
        ct_nearest_offer(&nearest, options[i].key);
    }
    ct_reject(err, ct_nearest_remedy(&nearest, "the options include by, every, as, type and unit"),
              "a watch has no option `%s`", key);
    return NULL;
}

static bool has_open_template(const char *expression)
{
    const char *open = strrchr(expression, '<');
    return open && !strchr(open, '>');
}

/* A part with no key continues the one before it, as in cores=0,2 or Grid<3, 4>::cells. */
static bool add_part(settings *all, char *part, struct ct_error *err)
{
    char *equals = strchr(part, '=');
    if (!all->count && !equals)
        return ct_push(all, (struct setting){ NULL, ct_strdup(part) });
    if (!all->count)
        return ct_reject(err, "write EXPR[,KEY=VALUE...]", "a watch begins with a variable");
    if (equals) {
        *equals = '\0';
        const struct option *option = find_option(ct_text_trim(part), err);
        return option &&
               ct_push(all, (struct setting){ option, ct_strdup(ct_text_trim(equals + 1)) });
    }

    struct setting *last = &ct_last(all);
    if (last->option ? !(last->option->traits & TAKES_COMMAS) : !has_open_template(last->value))
        return ct_reject(err, "give each variable a -w of its own, and each option a value",
                         "`%s` is not KEY=VALUE", part);
    bool is_list = last->option && last->option->set;
    char *longer = ct_format("%s,%s%s", last->value, is_list ? "" : " ", part);
    free(last->value);
    last->value = longer;
    return true;
}

static char *unwrap(char *value, const char *pair)
{
    size_t length = strlen(value);
    if (length < 2 || value[0] != pair[0] || value[length - 1] != pair[1])
        return value;
    value[length - 1] = '\0';
    return value + 1;
}

static bool apply(struct ct_spec *spec, const struct setting *setting, struct ct_error *err)
{
    const struct option *option = setting->option;
    char *value = unwrap(setting->value, "\"\"");
    if (option && option->set)
        return option->set(spec, unwrap(value, "[]"), err) ||
               ct_error_within(err, "%s", option->key);
    ct_replace(option ? (char **)(void *)((char *)spec + option->text_at) : &spec->expression,
               value);
    return *value ||
           ct_reject(err, "", "%s is empty", option ? option->key : "the variable's name");
}

static bool check(const struct ct_spec *spec, const settings *all, struct ct_error *err)
{
    if (!spec->expression)
        return ct_reject(err, "write EXPR[,KEY=VALUE...]", "a watch begins with a variable");
    bool is_traced = spec->by == CT_BY_TRACE;
    ct_each(setting, all) {
        unsigned traits = setting->option ? setting->option->traits : 0;
        if (traits & ONLY_TRACED && !is_traced)
            return ct_reject(err, "add by=trace", "%s= applies only to a traced watch",
                             setting->option->key);
        if (traits & ONLY_SAMPLED && is_traced)
            return ct_reject(err, "leave out one of them",
                             "%s= does not go with by=trace, which records every access",
                             setting->option->key);
    }
    if (spec->as == CT_AS_SPAN && (!is_traced || spec->access != CT_ON_WRITE))
        return ct_reject(err, "use by=trace with access=write",
                         "as=span must see every write, and only those");
    if (spec->part_size && spec->complete == CT_COMPLETE_ALWAYS)
        return ct_reject(err, "add complete=first or complete=last", "part= means nothing alone");
    if (spec->as == CT_AS_COUNTER && (spec->scale <= 0 || spec->offset != 0))
        return ct_reject(err, "give a scale above 0, and no offset", "a counter can only rise");
    return true;
}

bool ct_spec_init(struct ct_spec *spec, const char *item, struct ct_error *err)
{
    *spec = (struct ct_spec){ .period_ns = 10 * CT_MS, .max_states = 64, .pool = 1000, .scale = 1 };
    ct_strings parts = { 0 };
    settings all = { 0 };
    ct_text_split(&parts, item);
    bool is_good = true;
    ct_each(part, &parts)
        is_good = is_good && add_part(&all, *part, err);
    ct_each(setting, &all)
        is_good = is_good && apply(spec, setting, err);
    is_good = is_good && check(spec, &all, err);

    ct_each(setting, &all)
        free(setting->value);
    ct_vec_free(&all);
    ct_strings_free(&parts);
    if (!is_good)
        ct_spec_fini(spec);
    return is_good;
}

void ct_spec_fini(struct ct_spec *spec)
{
    char *texts[] = { spec->expression, spec->name, spec->help,
                      spec->unit,       spec->type, spec->enum_name };
    for (size_t i = 0; i < CT_COUNT(texts); i++)
        free(texts[i]);
    ct_vec_free(&spec->cores);
    ct_strings_free(&spec->threads);
    ct_labels_free(&spec->labels);
    *spec = (struct ct_spec){ 0 };
}
