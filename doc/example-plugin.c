/*
 * A Countertop plugin that shows the free space on a file system.
 *
 *     cc -shared -fPIC -o space.so example-plugin.c
 *     countertop -s ./space.so,path=/var
 */
#include <countertop/source.h>

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>

struct ct_self {
    ct_track_id free_bytes;
};

static const char *path_of(struct ct_host *host)
{
    const char *path = host->option(host, "path");
    return path ? path : "/";
}

static bool space_open(struct ct_host *host, struct ct_error *err)
{
    static const struct ct_signal signal = {
        .name = "space.free",
        .help = "Bytes that an ordinary user could still write",
        .unit = "B",
        .kind = CT_GAUGE,
    };
    host->self = malloc(sizeof *host->self);
    if (!host->self)
        return ct_fail(err, "", "out of memory");
    host->self->free_bytes = host->track(host, &signal, path_of(host), NULL);
    return true;
}

static bool space_poll(struct ct_host *host, struct ct_error *err)
{
    struct statvfs space;
    if (statvfs(path_of(host), &space) < 0)
        return ct_fail(err, "give path= a folder that exists", "cannot measure %s: %s",
                       path_of(host), strerror(errno));
    ct_emit_unsigned(host, host->self->free_bytes, (uint64_t)space.f_bavail * space.f_frsize);
    return true;
}

static void space_close(struct ct_host *host)
{
    free(host->self);
}

static const struct ct_option options[] = {
    { "path", "Any path on the file system; / by default" },
    { NULL, NULL },
};

const struct ct_source countertop_source = {
    .version = CT_SOURCE_VERSION,
    .size = sizeof(struct ct_source),
    .name = "space",
    .help = "Free space on a file system",
    .prefixes = "space.",
    .options = options,
    .open = space_open,
    .poll = space_poll,
    .close = space_close,
};
