/* Bytes received and sent by network interfaces, from /proc/net/dev. */
#include "sources/machine/traffic.h"
#include "sources/scan.h"
#include "sources/sources.h"

static bool parse(const char *line, struct ct_device_line *device)
{
    const char *at = line + strcspn(line, ":\n");
    if (*at != ':' || !ct_device_line_name(device, ct_skip_spaces(line), at++))
        return false;
    device->bytes[0] = ct_scan_number(&at);
    ct_scan_past(&at, 7); /* packets to multicast */
    device->bytes[1] = ct_scan_number(&at);
    return true;
}

static bool is_echo(const char *name, const char *whole)
{
    (void)whole;
    return ct_streq(name, "lo");
}

static const struct ct_traffic interfaces = {
    .path = "/proc/net/dev",
    .foreign_path = "/proc/1/net/dev", /* even in a host's /proc, net/ is the reader's own */
    .sys_folder = "/sys/class/net",
    .signals = { { .name = "net.receive", .unit = "B", .help = "Bytes received from the network" },
                 { .name = "net.send", .unit = "B", .help = "Bytes sent to the network" } },
    .parse = parse,
    .is_echo = is_echo,
};

static bool net_open(struct ct_host *host, struct ct_error *err)
{
    return ct_traffic_open(host, &interfaces, err);
}

const struct ct_source ct_net_source = {
    .version = CT_SOURCE_VERSION,
    .size = sizeof(struct ct_source),
    .name = "net",
    .help = "Bytes received and sent by each network interface",
    .prefixes = "net.",
    .flags = CT_SOURCE_QUICK,
    .open = net_open,
    .poll = ct_traffic_poll,
    .close = ct_traffic_close,
};
