#include "sources/mcu/neuralspot.h"

#include "base/clock.h"
#include "base/units.h"

#include <ctype.h>

enum block {
    PROFILE,
    CACHE,
    CACHE_DELTA
};

struct figure {
    const char *label, *name;
    uint32_t bits;
};

/* The summary's count of instructions is left out: it is made from the byte counters, and so is
 * always within 1020 of the cycles. */
static const struct figure profile_figures[CT_NEURALSPOT_FIGURES] = {
    { "Cycle Count", "cycles", 32 },
    { "CPI Count", "cpi", 8 },
    { "Exception Entry/Exits Count", "exc", 8 },
    { "Sleep Cycles Count", "sleep", 8 },
    { "Load/Store Wait Count", "lsu", 8 },
    { "Folded (cycles saved by zero-cycle instructions) Count", "fold", 8 },
};

static const struct figure cache_figures[CT_NEURALSPOT_FIGURES] = {
    { "Dcache Accesses", "daccess", 32 },
    { "Dcache Tag Lookups", "dtaglookup", 32 },
    { "Dcache hits for lookups", "dhitslookup", 32 },
    { "Dcache hits for lines", "dhitsline", 32 },
    { "Icache Accesses", "iaccess", 32 },
    { "Icache Tag Lookups", "itaglookup", 32 },
    { "Icache hits for lookups", "ihitslookup", 32 },
    { "Icache hits for lines", "ihitsline", 32 },
};

static const struct figure *figures_of(enum block block)
{
    return block == PROFILE ? profile_figures : cache_figures;
}

bool ct_neuralspot_init(struct ct_neuralspot *reader, struct ct_host *host, struct ct_error *err)
{
    const char *profile = ct_or(host->option(host, "profile"), "totals");
    *reader = (struct ct_neuralspot){ host, strcasecmp(profile, "deltas") == 0, .snapshots = 0 };
    return reader->profiles_are_deltas || strcasecmp(profile, "totals") == 0 ||
           ct_reject(err, "write profile=totals or profile=deltas", "`%s` is neither", profile);
}

/* ---- Snapshots ---- */

/* Totals become counters that start from 0, so that a snapshot shows what was printed, and the
 * difference of two is right across a wrap. Deltas are compared as they are. */
static void emit_figure(struct ct_neuralspot *reader, enum block which, unsigned index)
{
    struct ct_host *host = reader->host;
    struct ct_neuralspot_block *block = &reader->blocks[which];
    const struct figure *figure = &figures_of(which)[index];
    bool is_delta = which == CACHE_DELTA || (which == PROFILE && reader->profiles_are_deltas);
    bool is_byte = figure->bits == 8, is_seen = block->seen >> index & 1;
    struct ct_sample sample = { reader->snapshot_ns, .value.u = is_seen ? block->values[index] : 0,
                                .quality = !is_seen  ? CT_MISSING
                                           : is_byte ? CT_ESTIMATED
                                                     : CT_EXACT };
    if (is_seen && !block->tracks[index]) {
        struct ct_shown name =
            ct_show("ns.%s%s%s", is_delta ? "delta." : "", figure->name, is_byte ? "_mod256" : "");
        struct ct_signal signal = { .name = name.text,
                                    .help = figure->label,
                                    .caveat = is_byte ? "modulo 256" : NULL,
                                    .kind = is_delta ? CT_GAUGE : CT_COUNTER,
                                    .flags = is_delta ? CT_AVERAGED : 0,
                                    .bits = is_delta ? 0 : figure->bits };
        block->tracks[index] = host->track(host, &signal, NULL, NULL);
        host->emit(host, block->tracks[index], &(struct ct_sample){ sample.time_ns - 1, .tid = 0 },
                   !is_delta);
    }
    host->emit(host, block->tracks[index], &sample, 1);
}

static void check_cycles(struct ct_neuralspot *reader)
{
    const struct ct_neuralspot_block *block = &reader->blocks[PROFILE];
    if (!(block->seen & 1) || reader->profiles_are_deltas)
        return;
    struct ct_error doubt;
    ct_fail(&doubt,
            "if the firmware prints differences, or resets its counters, add profile=deltas",
            "the cycle count fell, which was taken for a wrap");
    if (block->values[0] < reader->cycles && block->values[0] - reader->cycles > INT32_MAX)
        reader->host->problem(reader->host, "profile", &doubt);
    reader->cycles = block->values[0];
}

static void tell_of_lack(struct ct_neuralspot *reader, const struct figure *figure)
{
    struct ct_error lack;
    ct_fail(&lack, "look for a damaged line in the log",
            "figures that are missing or garbled: %zu, the last `%s` in snapshot %zu",
            ++reader->lacking, figure->label, reader->snapshots + 1);
    reader->host->problem(reader->host, "figures", &lack);
}

static void derive_hit_rates(struct ct_host *host, const char *prefix)
{
    for (const char *side = "di"; *side; side++) {
        struct ct_shown stem = ct_show("%s.%c", prefix, *side);
        char *formula = ct_format("100 * (%shitslookup + %shitsline) / %saccess", stem.text,
                                  stem.text, stem.text);
        host->derive(host, ct_show("%scache.hit_rate", stem.text).text, formula, "%");
        free(formula);
    }
}

void ct_neuralspot_flush(struct ct_neuralspot *reader)
{
    bool has_any = false;
    for (enum block which = PROFILE; which <= CACHE_DELTA; which++)
        has_any |= reader->blocks[which].met;
    if (!has_any)
        return;
    reader->snapshot_ns = CT_MAX(reader->line_ns, reader->snapshot_ns) + CT_US;
    check_cycles(reader);
    for (enum block which = PROFILE; which <= CACHE_DELTA; which++) {
        struct ct_neuralspot_block *block = &reader->blocks[which];
        if (which != PROFILE && block->seen & 1 && !block->tracks[0])
            derive_hit_rates(reader->host, which == CACHE ? "ns" : "ns.delta");
        const struct figure *figures = figures_of(which);
        for (unsigned i = 0; block->met && i < CT_NEURALSPOT_FIGURES && figures[i].label; i++) {
            emit_figure(reader, which, i);
            if (!(block->seen >> i & 1))
                tell_of_lack(reader, &figures[i]);
        }
        block->met = block->seen = 0;
    }
    reader->snapshots++;
    reader->host->snapshot(reader->host, NULL, reader->snapshot_ns);
}

/* ---- Lines ---- */

/* Text that went through a browser or an editor has tabs, no-break spaces or several spaces where
 * the firmware printed one. The labels are ASCII, so any run of other bytes counts as a space. */
static char *squeeze(const char *line)
{
    char *plain = ct_strdup(line), *end = plain;
    for (const uint8_t *c = (const uint8_t *)line; *c; c++) {
        bool is_space = *c >= 0x80 || isspace(*c);
        if (!is_space || (end > plain && end[-1] != ' '))
            *end++ = (char)(is_space ? ' ' : *c);
    }
    *end = '\0';
    return plain;
}

/* What follows "LABEL:", or NULL. A terminal program may have put the time before it. */
static const char *after_label(const char *line, const char *label)
{
    const char *text = strcasestr(line, label);
    if (!text)
        return NULL;
    text += strlen(label);
    text += *text == ' ';
    return *text == ':' ? text + 1 : NULL;
}

/* The numbers are printed with %d, so the upper half of their range is negative. */
static bool read_value(const char *text, const struct figure *figure, uint32_t *value)
{
    char *end;
    long long number = strtoll(text, &end, 10);
    *value = (uint32_t)number;
    bool is_whole =
        end != text && (!*end || *end == '\033' || (*end == ' ' && !isdigit((uint8_t)end[1])));
    return is_whole && number >= INT32_MIN && number <= UINT32_MAX &&
           (figure->bits == 32 || *value >> figure->bits == 0);
}

void ct_neuralspot_put(struct ct_neuralspot *reader, const char *line, int64_t time_ns)
{
    char *plain = squeeze(line);
    enum block which = !strcasestr(plain, "cache ")  ? PROFILE
                       : strcasestr(plain, "Delta ") ? CACHE_DELTA
                                                     : CACHE;
    struct ct_neuralspot_block *block = &reader->blocks[which];
    const struct figure *figures = figures_of(which);
    const char *text = NULL;
    for (unsigned i = 0; !text && i < CT_NEURALSPOT_FIGURES && figures[i].label; i++) {
        if (!(text = after_label(plain, figures[i].label)))
            continue;
        if (block->met >> i)
            ct_neuralspot_flush(reader);
        block->met |= (uint8_t)(1 << i);
        block->seen |= (uint8_t)(read_value(text, &figures[i], &block->values[i]) << i);
        reader->line_ns = time_ns;
    }
    free(plain);
}
