/* The monitors that a design may have built in. Their counts of cycles are given as time, by the
 * design's first clock. */
#include "sources/xrt/card.h"

#include "base/file.h"
#include "base/units.h"
#include "sources/scan.h"

#include <inttypes.h>

#define LINES 13

/* A line of a monitor's `counters`. */
static const struct count {
    const char *monitor;
    size_t line;
    const char *name, *unit, *help;
} counts[] = {
    { "accel_mon_", 6, "xrt.unit.time", "ns", "Time in which a unit was busy" },
    { "accel_mon_", 3, "xrt.unit.stall_dataflow", "ns", "Time in which it waited for itself" },
    { "accel_mon_", 4, "xrt.unit.stall_stream", "ns", "Time in which it waited for a stream" },
    { "accel_mon_", 5, "xrt.unit.stall_memory", "ns", "Time in which it waited for memory" },
    { "aximm_mon_", 0, "xrt.port_write.bytes", "B", "What a port has written" },
    { "aximm_mon_", 1, "xrt.port_write.calls", NULL, "A port's writes" },
    { "aximm_mon_", 2, "xrt.port_write.latency", "ns", "The sum of their latencies" },
    { "aximm_mon_", 3, "xrt.port_write.time", "ns", "Time in which a port was writing" },
    { "aximm_mon_", 4, "xrt.port_read.bytes", "B", "What a port has read" },
    { "aximm_mon_", 5, "xrt.port_read.calls", NULL, "A port's reads" },
    { "aximm_mon_", 6, "xrt.port_read.latency", "ns", "The sum of their latencies" },
    { "aximm_mon_", 7, "xrt.port_read.time", "ns", "Time in which a port was reading" },
    { "axistream_mon_", 0, "xrt.stream.calls", NULL, "A stream's transfers" },
    { "axistream_mon_", 1, "xrt.stream.bytes", "B", "What a stream has carried" },
    { "axistream_mon_", 2, "xrt.stream.time", "ns", "Time in which a stream was in use" },
    { "axistream_mon_", 3, "xrt.stream.stall", "ns", "Time in which its reader was not ready" },
    { "axistream_mon_", 4, "xrt.stream.starve", "ns", "Time in which its writer had no data" },
};

struct monitor {
    char name[129];
    const char *bank; /* within name, or "" */
};

/* debug_ip_layout has a count, and from offset 8 records with an address at 8 and a name at 16. */
static void name_monitor(struct monitor *monitor, const ct_bytes *layout, const char *sysfs_name)
{
    enum {
        RECORD = 144
    };
    uint64_t address = strtoull(strrchr(sysfs_name, '_') + 1, NULL, 10), its;
    snprintf(monitor->name, sizeof monitor->name, "%s", sysfs_name);
    for (size_t at = 8; at + RECORD <= layout->count; at += RECORD) {
        memcpy(&its, layout->at + at + 8, sizeof its);
        if (its == address)
            snprintf(monitor->name, sizeof monitor->name, "%.128s", layout->at + at + 16);
    }
    /* A port's is "UNIT/PORT-BANK". */
    char *dash = ct_starts_with(sysfs_name, "aximm") ? strrchr(monitor->name, '-') : NULL;
    monitor->bank = dash ? dash + 1 : "";
    if (dash)
        *dash = '\0';
}

static void poll_monitor(struct ct_host *host, const struct ct_card *card, const char *folder,
                         const ct_bytes *layout, double mhz)
{
    char *sysfs_name = ct_read_text("%s/name", folder), *text = NULL;
    uint64_t values[LINES];
    size_t lines = 0;
    struct monitor monitor;
    struct ct_card placed = *card;
    for (const struct count *count = counts; count < counts + CT_COUNT(counts); count++) {
        if (!sysfs_name || !ct_starts_with(sysfs_name, count->monitor))
            continue;
        if (placed.name == card->name) {
            name_monitor(&monitor, layout, sysfs_name);
            placed.name = ct_format("%s%s%s", card->name, *monitor.bank ? "/" : "", monitor.bank);
            text = ct_read_text("%s/counters", folder);
            for (const char *at = ct_or(text, ""); *at && lines < LINES; at = ct_next_line(at))
                values[lines++] = ct_scan_number(&at);
        }
        struct ct_signal signal = { count->name, count->unit, .help = count->help };
        ct_track_id track = ct_card_track(host, &placed, &signal, monitor.name);
        bool is_time = count->unit && ct_streq(count->unit, "ns");
        if (count->line >= lines || (is_time && !(mhz >= 1)))
            ct_emit_missing(host, track);
        else if (is_time)
            ct_emit_unsigned(host, track,
                             (uint64_t)CT_MIN(values[count->line] * 1000.0L / mhz, 0x1p63L));
        else
            ct_emit_unsigned(host, track, values[count->line]);
    }
    if (placed.name != card->name)
        free(placed.name);
    free(sysfs_name);
    free(text);
}

/* They come and go with the design that is loaded, so they are looked for each time. */
void ct_card_poll_monitors(struct ct_host *host, const struct ct_card *card)
{
    ct_strings folders = { 0 };
    ct_bytes layout = { 0 }, clocks = { 0 };
    ct_find_paths(&folders, card->folder, "/*_mon*");
    if (folders.count) {
        double mhz = strtod(ct_or(ct_card_read(card, "/icap*/clock_freqs", &clocks), ""), NULL);
        ct_card_read(card, "/icap*/debug_ip_layout", &layout);
        ct_each(folder, &folders)
            poll_monitor(host, card, *folder, &layout, mhz);
    }
    ct_strings_free(&folders);
    ct_vec_free(&layout);
    ct_vec_free(&clocks);
}
