/* What /proc/PID/fdinfo says of one open file of a GPU or NPU, which DRM calls a client. */
#pragma once

#include "base/base.h"

#define CT_DRM_NAME 48
#define CT_DRM_MOST 16 /* engines, and regions */

struct ct_drm_engine {
    char name[CT_DRM_NAME];
    uint64_t ns, cycles, total_cycles, top_hz, capacity; /* 0 if not given */
    bool has_ns;
};

struct ct_drm_region {
    char name[CT_DRM_NAME];
    uint64_t bytes;
    bool is_resident; /* and not just the total that was asked for */
};

struct ct_fdinfo {
    char driver[CT_DRM_NAME], address[CT_DRM_NAME];
    uint64_t client;
    size_t engine_count, region_count;
    struct ct_drm_engine engines[CT_DRM_MOST];
    struct ct_drm_region regions[CT_DRM_MOST];
};

/* False if the text is not of a client that can be told from others. */
bool ct_fdinfo_parse(struct ct_fdinfo *info, const char *text);
