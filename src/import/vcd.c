/* Value change dumps (IEEE 1364), from simulators and from logic analysers inside an FPGA. Each
 * variable becomes a track, and each pair named ...valid and ...ready a stream. */
#include "import/readers.h"

#include "base/units.h"

#include <ctype.h>
#include <inttypes.h>

enum {
    PINNED_WIRES = 8,
    FEED_EVERY = 1 << 18,
    MOST_DEPTH = 256,
    LONGEST_NAME = 1024,
    UNKNOWN = 2, /* a level that is neither 0 nor 1 */
};

#define FS_PER_NS 1000000

struct wire {
    struct ct_sheaf *sheaf;
    uint32_t twin;      /* another variable with the same code, by its place plus one */
    uint32_t handshake; /* that it is half of, likewise */
    bool is_ready, is_real, is_text;
};

struct handshake {
    char *name;
    struct ct_sheaf *sheaf; /* NULL until both halves are declared */
    uint8_t levels[2];      /* valid and ready */
    bool has_half[2], has_changed;
};

struct dump {
    struct ct_harvest *harvest;
    struct ct_infile *input;
    char *rest; /* of the present line */
    ct_strings scopes;
    CT_VEC(struct wire) wires;
    CT_VEC(struct handshake) handshakes;
    ct_ids changed;
    struct ct_map wire_index, handshake_index;
    uint64_t tick_fs;
    int64_t now_ns;
    size_t unfed;
    bool has_definitions;
};

/* The next word, which lasts until the one after. NULL at the end. */
static char *next_word(struct dump *dump)
{
    while (!dump->rest || !*(dump->rest += strspn(dump->rest, " \t\r")))
        if (!(dump->rest = ct_infile_line(dump->input)))
            return NULL;
    return strsep(&dump->rest, " \t\r");
}

/* Takes the words up to $end. words may be NULL. False if the file ends first. */
static bool take_until_end(struct dump *dump, ct_strings *words)
{
    const char *word;
    while ((word = next_word(dump)) && !ct_is_word(word, "$end"))
        if (words && words->count < 8)
            ct_push(words, ct_strndup(word, LONGEST_NAME));
    return word;
}

/* ---- Handshakes ---- */

/* Takes "valid" or "ready" out of a name, with any mark of its direction. Returns which it was, or
 * -1. */
static int strip_role(char *name)
{
    static const char *const roles[] = { "valid", "ready", "vld", "rdy" };
    for (size_t i = 0; i < CT_COUNT(roles); i++) {
        char *role = NULL;
        for (char *at = name; (at = strcasestr(at, roles[i])); at++)
            role = at;
        if (!role)
            continue;
        const char *tail = role + strlen(roles[i]);
        if (tail[0] == '_' && tail[1] && strchr("ioIO", tail[1]) && !tail[2])
            tail += 2;
        memmove(role, tail, strlen(tail) + 1);
        if (*name && strchr("ioIO", *name) && name[1] == '_')
            memmove(name, name + 2, strlen(name + 2) + 1);
        return (int)(i % 2);
    }
    return -1;
}

static void declare_stream(struct dump *dump, struct handshake *handshake)
{
    static const char *const labels[] = { "idle", "stalled", "starved", "busy" };
    static const struct ct_signal signal = {
        "vcd.stream.state",
        .help = "A valid/ready pair: stalled is valid alone, and starved is ready alone",
        .kind = CT_STATE,
        .flags = CT_PINNED,
    };
    /* AXI-Stream's "m_axis_t" is "m_axis". */
    char *name = handshake->name;
    size_t length = strlen(name);
    length -= length > 1 && strchr("tT", name[length - 1]) && strchr("_.", name[length - 2]);
    while (length && strchr("_.", name[length - 1]))
        length--;
    if (length &&
        !ct_harvest_find(dump->harvest, signal.name, ct_show("%.*s", (int)length, name).text))
        name[length] = '\0';
    handshake->sheaf = ct_harvest_sheaf(dump->harvest, &signal, *name ? name : "stream", "capture");
    for (size_t i = 0; i < CT_COUNT(labels); i++)
        ct_harvest_label(dump->harvest, handshake->sheaf, (int64_t)i, labels[i]);
}

static void join_handshake(struct dump *dump, struct wire *wire, const char *scope, char *name)
{
    int role = strip_role(name);
    if (role < 0)
        return;
    uint64_t key = ct_hash(ct_hash(0, scope), name);
    uint32_t id = ct_map_get(&dump->handshake_index, key);
    if (!id || !dump->handshakes.at) {
        ct_push(&dump->handshakes, (struct handshake){ ct_format("%s%s", scope, name),
                                                       .levels = { UNKNOWN, UNKNOWN } });
        ct_map_put(&dump->handshake_index, key, id = (uint32_t)dump->handshakes.count);
    }
    struct handshake *handshake = &dump->handshakes.at[id - 1];
    if (handshake->has_half[role])
        return;
    handshake->has_half[role] = true;
    wire->handshake = id;
    wire->is_ready = role;
    if (handshake->has_half[!role])
        declare_stream(dump, handshake);
}

/* Only once an instant is over, since its two halves change one after the other. */
static void settle_handshakes(struct dump *dump)
{
    ct_each(id, &dump->changed) {
        struct handshake *handshake = &dump->handshakes.at[*id - 1];
        unsigned valid = handshake->levels[0], ready = handshake->levels[1];
        handshake->has_changed = false;
        ct_harvest_add(dump->harvest, handshake->sheaf,
                       (struct ct_grain){ dump->now_ns, .value.u = valid + 2 * ready,
                                          .quality = (valid | ready) > 1 ? CT_MISSING : 0 });
    }
    dump->changed.count = 0;
}

/* ---- Definitions ---- */

/* "TYPE WIDTH CODE NAME [BITS]" */
static bool declare_wire(struct dump *dump, ct_strings *words, struct ct_error *err)
{
    uint64_t width;
    if (words->count < 4 || !ct_cell_whole(words->at[1], &width))
        return ct_infile_reject(dump->input, err, "a $var must be TYPE WIDTH CODE NAME");
    char *name = words->at[3], *bits = strrchr(name, '[');
    if (bits && bits > name && strchr(bits, ':'))
        *bits = '\0';
    const char *scope = dump->scopes.count ? ct_last(&dump->scopes) : "";
    const char *bit = words->count > 4 && !strchr(words->at[4], ':') ? words->at[4] : "";
    char *own = ct_format("%s%s", name, bit), *full = ct_format("wire.%s%s", scope, own);
    struct wire wire = { .is_real = ct_begins(words->at[0], "real"),
                         .is_text = ct_is_word(words->at[0], "string") };
    bool is_bit = width == 1 && !wire.is_real && !wire.is_text;
    struct ct_signal signal = {
        full,
        .caveat = width > 64 && !wire.is_real && !wire.is_text ? "low 64 bits only" : NULL,
        .kind = wire.is_text ? CT_EVENT
                : is_bit     ? CT_STATE
                             : CT_GAUGE,
        .type = wire.is_real ? CT_REAL : CT_UNSIGNED,
        .flags = CT_TRACED | (dump->wires.count < PINNED_WIRES ? CT_PINNED : 0) |
                 (is_bit || wire.is_real ? 0 : CT_HEX),
    };
    /* A name that is declared again keeps its first variable. */
    if (!ct_harvest_find(dump->harvest, full, NULL))
        wire.sheaf = ct_harvest_sheaf(dump->harvest, &signal, NULL, NULL);
    if (is_bit)
        join_handshake(dump, &wire, scope, own);
    uint64_t key = ct_hash(0, words->at[2]);
    wire.twin = ct_map_get(&dump->wire_index, key);
    ct_push(&dump->wires, wire);
    ct_map_put(&dump->wire_index, key, (uint32_t)dump->wires.count);
    free(full);
    free(own);
    return true;
}

/* "1ns", or "10 ps". */
static bool take_timescale(struct dump *dump, const ct_strings *words, struct ct_error *err)
{
    static const char *const units[] = { "fs", "ps", "ns", "us", "ms", "s" };
    char *unit = NULL;
    uint64_t tick_fs = words->count ? strtoull(words->at[0], &unit, 10) : 0;
    unit = unit && !*unit && words->count > 1 ? words->at[1] : unit;
    bool is_sane = tick_fs && tick_fs <= 1000;
    for (size_t i = 0; is_sane && i < CT_COUNT(units); i++, tick_fs *= 1000) {
        if (ct_is_word(unit, units[i])) {
            dump->tick_fs = tick_fs;
            return true;
        }
    }
    return ct_infile_reject(dump->input, err, "a $timescale must be like 1 ns or 10 ps");
}

static bool take_definition(struct dump *dump, const char *keyword, ct_strings *words,
                            struct ct_error *err)
{
    ct_strings *scopes = &dump->scopes;
    if (ct_is_word(keyword, "$var"))
        return declare_wire(dump, words, err);
    if (ct_is_word(keyword, "$timescale"))
        return take_timescale(dump, words, err);
    if (ct_is_word(keyword, "$scope") && scopes->count == MOST_DEPTH)
        return ct_infile_reject(dump->input, err, "scopes are nested over %d deep", MOST_DEPTH);
    if (ct_is_word(keyword, "$scope"))
        ct_push(scopes, ct_format("%.*s%s.", LONGEST_NAME, scopes->count ? ct_last(scopes) : "",
                                  words->count ? ct_last(words) : ""));
    else if (ct_is_word(keyword, "$upscope") && scopes->count)
        free(scopes->at[--scopes->count]);
    dump->has_definitions = ct_is_word(keyword, "$enddefinitions");
    return true;
}

static bool read_definitions(struct dump *dump, struct ct_error *err)
{
    bool ok = true;
    for (const char *word; ok && !dump->has_definitions && (word = next_word(dump));) {
        struct ct_shown keyword = ct_show("%s", word);
        ct_strings words = { 0 };
        if (*word == '$' && take_until_end(dump, &words))
            ok = take_definition(dump, keyword.text, &words, err);
        ct_strings_free(&words);
    }
    return ok;
}

/* ---- Changes ---- */

static struct ct_grain grain_of(const struct wire *wire, int sort, const char *value)
{
    struct ct_grain grain = { 0 };
    if (sort == 'r' && wire->is_real) {
        grain.value.f = strtod(value, NULL);
        return grain;
    }
    /* VHDL's weak levels count as their strong ones. */
    bool is_known = !wire->is_real && sort == 'b';
    for (; is_known && *value; value++) {
        int level = tolower((uint8_t)*value);
        grain.value.u = grain.value.u << 1 | (level == '1' || level == 'h');
        is_known = level == '0' || level == '1' || level == 'l' || level == 'h';
    }
    return is_known ? grain : (struct ct_grain){ .quality = CT_MISSING };
}

static bool change(struct dump *dump, int sort, const char *value, const char *code,
                   struct ct_error *err)
{
    uint32_t id = ct_map_get(&dump->wire_index, ct_hash(0, code));
    if (!id)
        return ct_infile_reject(dump->input, err, "no $var has the code `%s`", code);
    for (const struct wire *wire; id; id = wire->twin, dump->unfed++) {
        wire = &dump->wires.at[id - 1];
        struct ct_grain grain = grain_of(wire, sort, value);
        grain.time_ns = dump->now_ns;
        if (wire->sheaf && wire->is_text)
            ct_harvest_event(dump->harvest, wire->sheaf, dump->now_ns, 0, value);
        else if (wire->sheaf)
            ct_harvest_add(dump->harvest, wire->sheaf, grain);
        struct handshake *handshake =
            wire->handshake ? &dump->handshakes.at[wire->handshake - 1] : NULL;
        if (!handshake || !handshake->sheaf)
            continue;
        handshake->levels[wire->is_ready] = grain.quality ? UNKNOWN : grain.value.u != 0;
        if (!handshake->has_changed)
            ct_push(&dump->changed, wire->handshake);
        handshake->has_changed = true;
    }
    return true;
}

static bool move_on(struct dump *dump, const char *word, struct ct_error *err)
{
    uint64_t ticks;
    if (!ct_cell_whole(word + 1, &ticks))
        return ct_infile_reject(dump->input, err, "`%s` is not a time", word);
    long double ns = (long double)ticks * dump->tick_fs / FS_PER_NS + 0.5L;
    if (ns > CT_LATEST_NS || ns < dump->now_ns)
        return ct_infile_reject(dump->input, err, "the time %s is %s", word,
                                ns > CT_LATEST_NS ? "years away" : "before the one above it");
    settle_handshakes(dump);
    if (dump->unfed > FEED_EVERY) {
        ct_harvest_feed(dump->harvest);
        dump->unfed = 0;
    }
    dump->harvest->end_ns = dump->now_ns = (int64_t)ns;
    return true;
}

static bool take_word(struct dump *dump, const char *word, struct ct_error *err)
{
    int sort = tolower((uint8_t)*word);
    if (sort == '#')
        return move_on(dump, word, err);
    if (ct_is_word(word, "$comment"))
        take_until_end(dump, NULL);
    if (sort == '$')
        return true;
    if (strchr("01xzuwlh-", sort))
        return change(dump, 'b', (char[]){ *word, '\0' }, word + 1, err);
    if (!strchr("brs", sort))
        return ct_infile_reject(dump->input, err, "`%s` is neither a time nor a value", word);
    char *value = ct_strdup(word + 1);
    const char *code = next_word(dump);
    bool ok = code ? change(dump, sort, value, code, err)
                   : ct_infile_reject(dump->input, err, "the value has no code after it");
    free(value);
    return ok;
}

/* Whether its first instants lie less than a nanosecond apart. An analyser that does not know its
 * clock calls each sample a picosecond. */
static bool is_too_fine(struct ct_infile *input, uint64_t ticks_per_ns)
{
    uint64_t first = 0, last = 0, steps = 0;
    for (const char *line; steps < 1000 && (line = ct_infile_line(input));) {
        if (*line != '#')
            continue;
        last = strtoull(line + 1, NULL, 10);
        first = steps++ ? first : last;
    }
    return steps > 1 &&
           (last - first) / ticks_per_ns < (steps - 1) / 2 + (last - first < ticks_per_ns);
}

static void choose_scale(struct dump *dump)
{
    struct ct_infile ahead;
    struct ct_error note;
    if (dump->tick_fs >= FS_PER_NS)
        return;
    if (ct_infile_open(&ahead, dump->input->path, &note) &&
        is_too_fine(&ahead, FS_PER_NS / dump->tick_fs)) {
        ct_fail(&note, "shares are right; divide times by that",
                "its steps are under a nanosecond, so times are shown %" PRIu64 " times too long",
                FS_PER_NS / dump->tick_fs);
        ct_catalog_set_status(&dump->harvest->model->catalog, "vcd", NULL, &note);
        dump->tick_fs = FS_PER_NS;
    }
    ct_infile_close(&ahead);
}

bool ct_read_vcd(struct ct_harvest *harvest, struct ct_infile *input, struct ct_error *err)
{
    struct dump dump = { harvest, input, .tick_fs = FS_PER_NS };
    harvest->source = "vcd";
    bool ok = read_definitions(&dump, err), is_cut = !dump.has_definitions;
    choose_scale(&dump);
    for (const char *word; ok && !is_cut && (word = next_word(&dump));) {
        ok = take_word(&dump, word, err);
        is_cut = !ok && input->is_partial && !dump.rest;
    }
    settle_handshakes(&dump);
    if (is_cut)
        ct_harvest_cut(harvest, input);
    ct_each(handshake, &dump.handshakes)
        free(handshake->name);
    ct_vec_free(&dump.handshakes);
    ct_vec_free(&dump.wires);
    ct_vec_free(&dump.changed);
    ct_strings_free(&dump.scopes);
    ct_map_fini(&dump.wire_index);
    ct_map_fini(&dump.handshake_index);
    return ok || (is_cut && dump.has_definitions);
}
