/*
 * Every total here is a sum of rises, and never the kernel's own figure. So "all" stays right when
 * a device arrives with a history, is reset, or takes its totals away with it.
 */
#include "sources/machine/traffic.h"

#include "sources/scan.h"

#include <limits.h>
#include <unistd.h>

/* Whether a device's bytes count towards "all". */
enum role {
    PHYSICAL,
    VIRTUAL, /* only where there is no physical one, as in a container */
    ECHO,    /* never */
    ROLES
};

struct device {
    struct ct_device_line last;
    uint64_t total[2];
    ct_track_id tracks[2];
    enum role role;
    bool has_moved, is_listed;
};

struct ct_self {
    const struct ct_traffic *traffic;
    struct ct_statfile table;
    CT_VEC(struct device) devices;
    size_t next; /* the table's order seldom changes, so the search for a device starts here */
    uint64_t total[2];
    ct_track_id tracks[2];
    int64_t previous_ns;
};

bool ct_device_line_name(struct ct_device_line *device, const char *start, const char *end)
{
    size_t length = (size_t)(end - start);
    if (!length || length >= sizeof device->name)
        return false;
    memcpy(device->name, start, length);
    device->name[length] = '\0';
    return true;
}

static enum role role_of(const struct ct_host *host, const char *name, const char *whole)
{
    const struct ct_traffic *traffic = host->self->traffic;
    if (traffic->is_echo(name, whole))
        return ECHO;
    char *path = ct_format("%s%s/%s", host->root, traffic->sys_folder, name), place[PATH_MAX] = "";
    bool is_virtual = readlink(path, place, sizeof place - 1) > 0 && strstr(place, "/virtual/");
    free(path);
    return is_virtual ? VIRTUAL : PHYSICAL;
}

static struct device *find_device(struct ct_host *host, const struct ct_device_line *line,
                                  const char *whole)
{
    struct ct_self *self = host->self;
    for (size_t tried = 0; tried < self->devices.count; tried++) {
        struct device *device = &self->devices.at[self->next++ % self->devices.count];
        if (ct_streq(device->last.name, line->name))
            return device;
    }
    return ct_push(&self->devices,
                   (struct device){ .last = *line, .role = role_of(host, line->name, whole) });
}

static void update_device(struct ct_host *host, struct device *device,
                          const struct ct_device_line *line, uint64_t moved[2])
{
    for (int way = 0; way < 2; way++) {
        uint64_t rise = ct_rise(device->last.bytes[way], line->bytes[way]);
        device->total[way] += rise;
        moved[way] += rise;
    }
    device->last = *line;
    device->is_listed = true;
    if (!device->total[0] && !device->total[1])
        return;
    for (int way = 0; way < 2; way++) {
        if (!device->has_moved) {
            device->tracks[way] =
                host->track(host, &host->self->traffic->signals[way], line->name, NULL);
            struct ct_sample zero = { .time_ns =
                                          CT_MIN(host->self->previous_ns + 1, host->now_ns) };
            host->emit(host, device->tracks[way], &zero, 1);
        }
        ct_emit_unsigned(host, device->tracks[way], device->total[way]);
    }
    device->has_moved = true;
}

static void drop_unlisted(struct ct_host *host)
{
    struct ct_self *self = host->self;
    for (size_t i = self->devices.count; i-- > 0;) {
        struct device *device = &self->devices.at[i];
        if (device->is_listed) {
            device->is_listed = false;
        } else {
            ct_emit_gone(host, device->tracks[0]);
            ct_emit_gone(host, device->tracks[1]);
            ct_erase(&self->devices, i, 1);
        }
    }
}

bool ct_traffic_poll(struct ct_host *host, struct ct_error *err)
{
    struct ct_self *self = host->self;
    const char *text = ct_statfile_read(&self->table, err);
    if (!text)
        return false;
    uint64_t moved[ROLES][2] = { 0 };
    enum role counted = VIRTUAL;
    struct ct_device_line line, whole = { 0 };
    for (self->next = 0; *text; text = ct_next_line(text)) {
        if (!self->traffic->parse(text, &line))
            continue;
        struct device *device = find_device(host, &line, whole.name);
        update_device(host, device, &line, moved[device->role]);
        if (device->role != ECHO)
            whole = line;
        if (device->role == PHYSICAL)
            counted = PHYSICAL;
    }
    drop_unlisted(host);
    for (int way = 0; way < 2; way++)
        ct_emit_unsigned(host, self->tracks[way], self->total[way] += moved[counted][way]);
    self->previous_ns = host->now_ns;
    return true;
}

void ct_traffic_close(struct ct_host *host)
{
    ct_statfile_close(&host->self->table);
    ct_vec_free(&host->self->devices);
    free(host->self);
}

bool ct_traffic_open(struct ct_host *host, const struct ct_traffic *traffic, struct ct_error *err)
{
    struct ct_self *self = host->self = ct_new(struct ct_self);
    self->traffic = traffic;
    if ((*host->root && traffic->foreign_path &&
         ct_statfile_open(&self->table, host, traffic->foreign_path, "", err)) ||
        ct_statfile_open(&self->table, host, traffic->path, CT_NEEDS_PROC, err)) {
        for (int way = 0; way < 2; way++)
            self->tracks[way] = host->track(host, &traffic->signals[way], NULL, NULL);
        if (ct_traffic_poll(host, err))
            return true;
    }
    ct_traffic_close(host);
    return false;
}
