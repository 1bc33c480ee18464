#include "sources/accelerator/hardware.h"

#include "base/file.h"
#include "sources/sources.h"

#include <math.h>

bool ct_hardware_is_present(const struct ct_source *source, const char *root)
{
    static const struct {
        const struct ct_source *source;
        const char *pattern;
    } signs[] = {
        { &ct_xrt_source, CT_XRT_DEVICES },
        { &ct_xrt_source, CT_AIE_PARTITIONS },
        { &ct_drm_source, "/sys/class/drm/renderD*" },
        { &ct_drm_source, "/sys/class/accel/accel*" },
        { &ct_nvml_source, CT_NVIDIA_DEVICES },
        { &ct_nvml_source, "/dev/nvidiactl" },
        { &ct_remoteproc_source, CT_REMOTEPROCS },
        { &ct_remoteproc_source, CT_OLD_REMOTEPROCS },
    };
    ct_strings paths = { 0 };
    for (size_t i = 0; i < CT_COUNT(signs) && !paths.count; i++)
        if (signs[i].source == source)
            ct_find_paths(&paths, root, signs[i].pattern);
    bool is_present = paths.count;
    ct_strings_free(&paths);
    return is_present;
}

bool ct_device_is_asleep(const char *folder)
{
    char *status = ct_read_text("%s/power/runtime_status", folder);
    bool is_so = status && ct_starts_with(status, "suspend");
    free(status);
    return is_so;
}

double ct_pcie_bandwidth(const char *folder, const char *which)
{
    int64_t lanes = 0;
    char *speed = ct_read_text("%s/%s_link_speed", folder, which);
    double gigatransfers = strtod(ct_or(speed, ""), NULL);
    free(speed);
    ct_read_number(&lanes, "%s/%s_link_width", folder, which);
    /* Up to 5 GT/s, 8 bits take 10; from then on 128 take 130. */
    double bits = 1e9 * gigatransfers * (double)lanes * (gigatransfers < 8 ? 0.8 : 128.0 / 130);
    return bits > 0 ? bits / 8 : NAN;
}
