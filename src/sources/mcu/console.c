#include "sources/mcu/console.h"

#include "base/units.h"

static void take_line(struct ct_lines *lines, struct ct_sample line)
{
    struct ct_console *console = ct_container_of(lines, struct ct_console, lines);
    line.time_ns = console->time_ns;
    lines->host->emit(lines->host, lines->track, &line, 1);
    ct_neuralspot_put(&console->neuralspot, line.text, line.time_ns);
}

bool ct_console_init(struct ct_console *console, struct ct_host *host, const char *name,
                     struct ct_error *err)
{
    console->lines = (struct ct_lines){ host, .take = take_line };
    console->lines.track =
        ct_log_track(host, ct_show("log.%s", name).text, "What the firmware prints");
    return ct_neuralspot_init(&console->neuralspot, host, err);
}

void ct_console_put(struct ct_console *console, const uint8_t *bytes, size_t count, int64_t time_ns)
{
    console->time_ns = time_ns;
    ct_lines_feed(&console->lines, bytes, count);
}

void ct_console_flush(struct ct_console *console)
{
    ct_lines_flush(&console->lines);
    ct_neuralspot_flush(&console->neuralspot);
}
