/* Bytes read from and written to block devices, from /proc/diskstats. */
#include "sources/machine/traffic.h"
#include "sources/scan.h"
#include "sources/sources.h"

#define SECTOR_BYTES 512 /* in this file, whatever the device's own */

static bool parse(const char *at, struct ct_device_line *device)
{
    ct_scan_past(&at, 2); /* major, minor */
    const char *name = ct_skip_spaces(at);
    ct_scan_past(&at, 1);
    if (!ct_device_line_name(device, name, at))
        return false;
    ct_scan_past(&at, 2); /* reads, reads merged */
    device->bytes[0] = ct_scan_number(&at) * SECTOR_BYTES;
    ct_scan_past(&at, 3); /* time reading, writes, writes merged */
    device->bytes[1] = ct_scan_number(&at) * SECTOR_BYTES;
    return true;
}

/* The partitions of sda are sda1, sda2…, and those of nvme0n1 are nvme0n1p1, nvme0n1p2… */
static bool is_partition(const char *name, const char *disk)
{
    if (!*disk || !ct_starts_with(name, disk))
        return false;
    const char *rest = name + strlen(disk);
    return ct_is_digit(rest[-1]) ? *rest == 'p' : ct_is_digit(*rest);
}

static bool is_echo(const char *name, const char *whole)
{
    static const char *const stacked[] = { "loop", "dm-", "md",  "bcache",
                                           "drbd", "zd",  "ram", "zram" };
    for (size_t i = 0; i < CT_COUNT(stacked); i++)
        if (ct_starts_with(name, stacked[i]))
            return true;
    return is_partition(name, whole);
}

static const struct ct_traffic disks = {
    .path = "/proc/diskstats",
    .sys_folder = "/sys/block",
    .signals = { { .name = "disk.read", .unit = "B", .help = "Bytes read from disks" },
                 { .name = "disk.write", .unit = "B", .help = "Bytes written to disks" } },
    .parse = parse,
    .is_echo = is_echo,
};

static bool disk_open(struct ct_host *host, struct ct_error *err)
{
    return ct_traffic_open(host, &disks, err);
}

const struct ct_source ct_disk_source = {
    .version = CT_SOURCE_VERSION,
    .size = sizeof(struct ct_source),
    .name = "disk",
    .help = "Bytes read and written by each disk",
    .prefixes = "disk.",
    .flags = CT_SOURCE_QUICK,
    .open = disk_open,
    .poll = ct_traffic_poll,
    .close = ct_traffic_close,
};
