#include "sources/xrt/card.h"

#include "base/file.h"
#include "base/units.h"
#include "sources/accelerator/hardware.h"
#include "sources/scan.h"

#include <inttypes.h>
#include <math.h>
#include <syslog.h>

ct_track_id ct_card_track(struct ct_host *host, const struct ct_card *card,
                          const struct ct_signal *signal, const char *part)
{
    char *instance = ct_format("%s%s", card->prefix, part);
    ct_track_id track = host->track(host, signal, instance, card->name);
    free(instance);
    return track;
}

char *ct_card_read(const struct ct_card *card, const char *pattern, ct_bytes *bytes)
{
    ct_strings paths = { 0 };
    ct_find_paths(&paths, card->folder, pattern);
    int fd = paths.count ? ct_open("%s", paths.at[0]) : -1;
    char *text = fd >= 0 ? ct_reread(fd, bytes) : NULL;
    ct_close(&fd);
    ct_strings_free(&paths);
    return text;
}

static const struct ct_signal log_signal = {
    .name = "log.xrt",
    .help = "XRT's warnings, and its older errors",
    .kind = CT_EVENT,
};

void ct_card_expect(struct ct_host *host, const struct ct_card *card,
                    const struct ct_signal *signal)
{
    host->track(host, signal, card->name, NULL);
    host->track(host, &log_signal, NULL, NULL);
}

void ct_card_tell(struct ct_host *host, struct ct_card *card, const struct ct_signal *signal,
                  uint64_t key, unsigned priority, const char *text)
{
    if (ct_map_get(&card->errors, key))
        return;
    ct_map_put(&card->errors, key, 1);
    char *whole = ct_format("%s: %s%s", card->name, text,
                            card->has_been_read ? "" : ", from before this run");
    bool is_error = card->has_been_read && priority <= LOG_ERR;
    ct_emit(host,
            host->track(host, is_error ? signal : &log_signal, is_error ? card->name : NULL, NULL),
            (struct ct_sample){ .value.u = priority, .text = whole });
    host->urgent(host);
    free(whole);
}

/* ---- Compute units ---- */

enum unit_state {
    IDLE,
    BUSY,
    CRASHED,
};

static const struct ct_signal error_signal = {
    .name = "xrt.error",
    .help = "An error of an XRT device",
    .kind = CT_EVENT,
};

/* "[SLOT,]INDEX,KERNEL:UNIT,0xADDRESS,0xSTATUS,USAGE" */
static void take_unit(struct ct_host *host, struct ct_card *card, const char *line)
{
    static const char *const labels[] = { "idle", "busy", "crashed" };
    static const struct ct_signal calls = { "xrt.unit.calls", .help = "Commands sent to a unit" };
    static const struct ct_signal state = { "xrt.unit.state",
                                            .help = "A unit's state, as the driver last saw it",
                                            .kind = CT_STATE, .flags = CT_SAMPLED | CT_PINNED };
    char name[128];
    uint32_t status;
    uint64_t usage;
    const char *colon = line + strcspn(line, ":\n");
    if (sscanf(colon, ":%127[^,\n],%*x,%" SCNx32 ",%" SCNu64, name, &status, &usage) != 3)
        return;
    /* Bit 0 is started, and bits 1 and 2 done and idle. */
    enum unit_state now = status == UINT32_MAX ? CRASHED : (status & 7) == 1 ? BUSY : IDLE;
    ct_track_id track = ct_card_track(host, card, &state, name);
    host->label(host, track, now, labels[now]);
    ct_emit_unsigned(host, track, now);
    ct_emit_unsigned(host, ct_card_track(host, card, &calls, name), usage);
    if (now == CRASHED)
        ct_card_tell(host, card, &error_signal, ct_hash(usage, name), LOG_ERR,
                     ct_show("the unit %s has crashed", name).text);
}

/* ---- Transfers and memory ---- */

/* A line for each channel: the bytes to the host, and those to the card. */
static void take_dma(struct ct_host *host, const struct ct_card *card, const char *text)
{
    static const struct ct_signal totals[] = {
        { "xrt.read.bytes", "B", .help = "DMA from the card to the host" },
        { "xrt.write.bytes", "B", .help = "DMA from the host to the card" },
    };
    static const struct ct_signal peaks[] = {
        { "xrt.read.peak", "B/s", "What the link can carry", .kind = CT_GAUGE, .type = CT_REAL },
        { "xrt.write.peak", "B/s", "What the link can carry", .kind = CT_GAUGE, .type = CT_REAL },
    };
    uint64_t bytes[2] = { 0 };
    for (const char *line = text; *line; line = ct_next_line(line))
        for (size_t way = 0; way < 2; way++)
            bytes[way] += ct_scan_number(&line);
    double link = card->has_been_read ? NAN : ct_pcie_bandwidth(card->folder, "current");
    for (size_t way = 0; way < 2; way++) {
        ct_emit_unsigned(host, ct_card_track(host, card, &totals[way], "dma"), bytes[way]);
        if (!isnan(link))
            ct_emit_real(host, ct_card_track(host, card, &peaks[way], "dma"), link);
    }
}

/* memstat_raw has a line for each bank: bytes, buffers, 0. xocl's memstat names the same banks, in
 * lines like "[IN-USE] TAG@0xBASE (SIZEMB): ...". */
static void take_banks(struct ct_host *host, const struct ct_card *card, const char *raw,
                       const char *named)
{
    static const struct ct_signal used = { "xrt.bank.used", "B", "Memory in use", .kind = CT_GAUGE,
                                           .flags = CT_SAMPLED };
    static const struct ct_signal size = { "xrt.bank.size", "B", "Memory in all",
                                           .kind = CT_GAUGE };
    for (unsigned index = 0; *raw; raw = ct_next_line(raw), named = ct_next_line(named), index++) {
        char tag[32];
        uint64_t bytes = ct_scan_number(&raw), megabytes = 0;
        /* Totals by kind of buffer follow a line whose second number is negative. */
        if (*ct_skip_spaces(raw) == '-')
            return;
        if (sscanf(named, " [%*[^]\n]] %31[^@\n]@%*x (%" SCNu64 "MB)", tag, &megabytes) < 1)
            snprintf(tag, sizeof tag, "bank%u", index);
        if (!bytes && ct_starts_with(ct_skip_spaces(named), "[UNUSED"))
            continue;
        ct_emit_unsigned(host, ct_card_track(host, card, &used, tag), bytes);
        if (megabytes)
            ct_emit_unsigned(host, ct_card_track(host, card, &size, tag), megabytes << 20);
    }
}

/* ---- Errors ---- */

static const char *word_at(const char *const *words, size_t count, uint64_t number)
{
    return number - 1 < count ? words[number - 1] : "unknown";
}

static void tell_code(struct ct_host *host, struct ct_card *card, uint64_t code, uint64_t stamp)
{
    static const char *const errors[] = {
        "firewall trip",
        "temperature",
        "saturation",
        "floating point",
        "stream",
        "access",
        "bus",
        "instruction",
        "ECC",
        "lock",
        "DMA",
        "parity",
        "scheduler unit",
        "scheduler execution",
    };
    static const char *const modules[] = {
        "firewall",         "card's controller",   "AI Engine core", "AI Engine memory",
        "AI Engine's shim", "AI Engine's network", "AI Engine's PL",
    };
    /* Its severities are syslog's, but from 1. */
    unsigned severity = code >> 24 & 0xf;
    if (code)
        ct_card_tell(host, card, &error_signal, ct_hash(code ^ stamp << 20, ""),
                     severity - 1 <= LOG_DEBUG ? severity - 1 : LOG_ERR,
                     ct_show("%s error in the %s (0x%" PRIx64 ")",
                             word_at(errors, CT_COUNT(errors), code & 0xffff),
                             word_at(modules, CT_COUNT(modules), code >> 32 & 0xf), code)
                         .text);
}

/* A count, and from offset 8 room for 32 records, whose size depends on the release. */
static void take_error_table(struct ct_host *host, struct ct_card *card, const ct_bytes *table)
{
    int32_t count;
    size_t size = (table->count - 8) / 32;
    if (table->count != 776 && table->count != 1032)
        return;
    memcpy(&count, table->at, sizeof count);
    for (int32_t i = 0; i < CT_MIN(count, 32); i++) {
        uint64_t record[2];
        memcpy(record, table->at + 8 + (size_t)i * size, sizeof record);
        tell_code(host, card, record[0], record[1]);
    }
}

void ct_card_poll(struct ct_host *host, struct ct_card *card)
{
    ct_card_expect(host, card, &error_signal);
    ct_bytes bytes = { 0 }, more = { 0 };
    const char *text = ct_or(ct_card_read(card, "/kds_custat_raw", &bytes), "");
    for (; *text; text = ct_next_line(text))
        take_unit(host, card, text);
    if ((text = ct_card_read(card, "/dma*/channel_stat_raw", &bytes)))
        take_dma(host, card, text);
    if ((text = ct_card_read(card, "/memstat_raw", &bytes)))
        take_banks(host, card, text, ct_or(ct_card_read(card, "/memstat", &more), ""));
    if (ct_card_read(card, "/xocl_errors", &bytes))
        take_error_table(host, card, &bytes);
    for (text = ct_or(ct_card_read(card, "/errors", &bytes), ""); *text;
         text = ct_next_line(text)) {
        uint64_t code = ct_scan_number(&text);
        tell_code(host, card, code, ct_scan_number(&text));
    }
    ct_vec_free(&bytes);
    ct_vec_free(&more);
}
