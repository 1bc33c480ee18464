#include "sources/perf/descriptor.h"

#include "base/file.h"
#include "probe/refusal.h"

#include <errno.h>
#include <sys/resource.h>
#include <unistd.h>

/* Counters leave this many descriptors for the recording and the other sources. */
enum {
    SPARE_DESCRIPTORS = 24
};

int ct_descriptor_open(const struct perf_event_attr *attr, struct ct_perf_place place,
                       int leader_fd)
{
    int fd = ct_perf_event_open(attr, place.pid, place.cpu, leader_fd, place.flags);
    if (fd < 0 && errno == EMFILE && ct_raise_descriptor_limit())
        fd = ct_perf_event_open(attr, place.pid, place.cpu, leader_fd, place.flags);
    if (fd < 0)
        return -1;
    struct rlimit limit = { RLIM_INFINITY, RLIM_INFINITY };
    getrlimit(RLIMIT_NOFILE, &limit);
    if ((rlim_t)fd + SPARE_DESCRIPTORS >= limit.rlim_cur && !ct_raise_descriptor_limit()) {
        close(fd);
        errno = EMFILE;
        return -1;
    }
    return fd;
}

bool ct_descriptor_explain(int errnum, const struct ct_encoding *encoding,
                           struct ct_perf_place place, struct ct_error *err)
{
    struct ct_refusal refusal = {
        .errnum = errnum,
        .hardware = ct_attr_is_hardware(&encoding->attr) ||
                    (encoding->pmu && encoding->pmu->kind == CT_PMU_CORE),
        .whole_cpu = place.cpu >= 0,
        .kernel_too = !encoding->attr.exclude_kernel,
        .pid = place.cpu < 0 ? place.pid : 0,
    };
    ct_refusal_investigate(&refusal);
    return ct_refusal_explain(&refusal, err);
}
