#include "sources/log/lines.h"

#include "base/text.h"
#include "sources/scan.h"

#include <syslog.h>

ct_track_id ct_log_track(struct ct_host *host, const char *name, const char *help)
{
    struct ct_signal signal = { .name = name, .help = help, .kind = CT_EVENT };
    return host->track(host, &signal, NULL, NULL);
}

void ct_log_lost(struct ct_host *host, ct_track_id track, int64_t time_ns, uint64_t lines)
{
    struct ct_sample loss = { .time_ns = time_ns,
                              .quality = CT_MISSING,
                              .field = { (int64_t)lines } };
    host->emit(host, track, &loss, 1);
}

void ct_lines_flush(struct ct_lines *lines)
{
    const char *ending = lines->is_cut ? "…" : "";
    memcpy(lines->text + lines->length, ending, strlen(ending) + 1);
    lines->length = 0;
    lines->is_cut = false;

    struct ct_sample line = { .value.u = LOG_INFO, .text = lines->text };
    line.text += ct_bom_length(line.text);
    if (line.text[0] == '<' && ct_is_digit(line.text[1])) {
        const char *at = line.text + 1;
        uint64_t code = ct_scan_number(&at);
        if (*at == '>' && code <= (LOG_LOCAL7 | LOG_DEBUG)) {
            line.value.u = LOG_PRI(code);
            line.text = at + 1;
        }
    }
    if (ct_starts_with(line.text, CT_LINES_LOST) && !lines->take)
        ct_log_lost(lines->host, lines->track, lines->host->now_ns,
                    strtoull(line.text + strlen(CT_LINES_LOST), NULL, 10) & INT32_MAX);
    else if (*line.text && lines->take)
        lines->take(lines, line);
    else if (*line.text)
        ct_emit(lines->host, lines->track, line);
}

static void erase_last_character(struct ct_lines *lines)
{
    while (lines->length && (lines->text[--lines->length] & 0xc0) == 0x80)
        continue;
}

void ct_lines_feed(struct ct_lines *lines, const uint8_t *bytes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (bytes[i] == '\n' || bytes[i] == '\r')
            ct_lines_flush(lines);
        else if (bytes[i] == '\b')
            erase_last_character(lines);
        else if (bytes[i] && lines->length < CT_MAX_LINE)
            lines->text[lines->length++] = (char)bytes[i];
        else if (bytes[i])
            lines->is_cut = true;
    }
}
