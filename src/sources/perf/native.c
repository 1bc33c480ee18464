#include "sources/perf/native.h"

#include "base/library.h"

/* This brings libpfm4's own copy of the kernel's header, which cannot stand beside the original. */
#include <perfmon/pfmlib_perf_event.h>
#include <pthread.h>

#define PFM_CALLS(X)             \
    X(pfm_initialize)            \
    X(pfm_strerror)              \
    X(pfm_get_os_event_encoding) \
    X(pfm_get_pmu_info)          \
    X(pfm_get_event_next)        \
    X(pfm_get_event_info)        \
    X(pfm_get_event_attr_info)
CT_LIBRARY(pfm, "libpfm.so.4", "libpfm4", PFM_CALLS);

/* libpfm4 promises nothing about threads, and a list may be made beside an open source. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static bool start(struct ct_error *err)
{
    if (!ct_library_load(&pfm_library, err))
        return false;
    int status = pfm.pfm_initialize();
    return status == PFM_SUCCESS ||
           ct_fail(err, "use pmu/event=N/ or rNNN", "libpfm4: %s", pfm.pfm_strerror(status));
}

static enum ct_lookup encode(const char *name, struct perf_event_attr *attr, const char **help,
                             struct ct_error *err)
{
    /* The library would stop at a comma and take the rest for granted. */
    if (strchr(name, ',') || !start(err))
        return CT_LOOKUP_UNKNOWN;
    struct perf_event_attr encoded = { .size = sizeof encoded };
    pfm_perf_encode_arg_t request = { .attr = &encoded, .size = sizeof request };
    int status = pfm.pfm_get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3 | PFM_PLMH,
                                               PFM_OS_PERF_EVENT, &request);
    if (status == PFM_ERR_NOTFOUND)
        return CT_LOOKUP_UNKNOWN;
    if (status != PFM_SUCCESS) {
        ct_reject(err, "`countertop list events NAME` shows an event's masks", "%s",
                  pfm.pfm_strerror(status));
        return CT_LOOKUP_FAILED;
    }
    /* Either header may be the newer; both have all that is needed for counting. */
    memcpy(attr, &encoded, PERF_ATTR_SIZE_VER1);
    pfm_event_info_t event = { .size = sizeof event };
    if (pfm.pfm_get_event_info(request.idx, PFM_OS_PERF_EVENT, &event) == PFM_SUCCESS)
        *help = event.desc;
    return CT_LOOKUP_FOUND;
}

enum ct_lookup ct_native_encode(const char *name, struct perf_event_attr *attr, const char **help,
                                struct ct_error *err)
{
    pthread_mutex_lock(&lock);
    enum ct_lookup outcome = encode(name, attr, help, err);
    pthread_mutex_unlock(&lock);
    return outcome;
}

static bool offer_event(struct ct_lister *lister, const pfm_pmu_info_t *pmu, int index)
{
    pfm_event_info_t event = { .size = sizeof event };
    if (pfm.pfm_get_event_info(index, PFM_OS_PERF_EVENT, &event) != PFM_SUCCESS)
        return true;
    char *name = pmu->is_dfl ? ct_strdup(event.name) : ct_format("%s::%s", pmu->name, event.name);
    bool more = true, has_masks = false, has_default = false;
    for (int i = 0; more && i < event.nattrs; i++) {
        pfm_event_attr_info_t mask = { .size = sizeof mask };
        if (pfm.pfm_get_event_attr_info(index, i, PFM_OS_PERF_EVENT, &mask) != PFM_SUCCESS ||
            mask.type != PFM_ATTR_UMASK)
            continue;
        has_masks = true;
        has_default |= mask.is_dfl;
        char *item = ct_format("%s:%s", name, mask.name);
        char *help = ct_format("%s (%s)", ct_or(mask.desc, mask.name), ct_or(event.desc, ""));
        more = lister->offer(lister, &(struct ct_offer){ .item = item, .help = help });
        free(item);
        free(help);
    }
    if (more && (!has_masks || has_default))
        more = lister->offer(lister, &(struct ct_offer){ .item = name, .help = event.desc });
    free(name);
    return more;
}

bool ct_native_list(struct ct_lister *lister, struct ct_error *err)
{
    pthread_mutex_lock(&lock);
    bool started = start(err), more = started;
    for (pfm_pmu_t id = PFM_PMU_NONE; more && id < PFM_PMU_MAX; id++) {
        pfm_pmu_info_t pmu = { .size = sizeof pmu };
        /* Its generic events and tracepoints are listed already, under perf's names. */
        if (pfm.pfm_get_pmu_info(id, &pmu) != PFM_SUCCESS || !pmu.is_present ||
            pmu.type == PFM_PMU_TYPE_OS_GENERIC)
            continue;
        for (int i = pmu.first_event; more && i != -1; i = pfm.pfm_get_event_next(i))
            more = offer_event(lister, &pmu, i);
    }
    pthread_mutex_unlock(&lock);
    return started;
}
