/* The built-in sources. */
#pragma once

#include <countertop/source.h>

/* The machine. */
extern const struct ct_source ct_cpu_source, ct_memory_source, ct_pressure_source, ct_disk_source,
    ct_net_source, ct_sensors_source, ct_processes_source;
/* Logs. */
extern const struct ct_source ct_kernel_log_source, ct_lifecycle_source, ct_log_source;
/* The workload. */
extern const struct ct_source ct_workload_source, ct_perf_source, ct_probe_source, ct_watch_source,
    ct_profile_source, ct_calls_source, ct_crash_source, ct_backtrace_source;
/* Accelerators. */
extern const struct ct_source ct_opencl_source, ct_xrt_source, ct_drm_source, ct_nvml_source,
    ct_remoteproc_source;
/* Microcontrollers. */
extern const struct ct_source ct_openocd_source, ct_qemu_source, ct_swo_source,
    ct_neuralspot_source;

/* Whether the user has left a signal on. A host that cannot switch signals off has them all on. */
static inline bool ct_signal_is_enabled(struct ct_host *host, const char *name)
{
    return !host->is_enabled || host->is_enabled(host, name);
}

/* When a built-in source opens without being named by -s, or given an item. */
enum ct_wanted {
    CT_ON_REQUEST,
    CT_ALWAYS,
    CT_WITH_WORKLOAD,
    CT_WITHOUT_WORKLOAD,
    CT_WITH_HARDWARE,
    CT_WHEN_NAMED, /* by --only, a formula or a rule: it slows the workload */
};

struct ct_builtin {
    const struct ct_source *source;
    enum ct_wanted wanted;
    bool is_backdrop; /* about the machine and not the workload, so `stat -- CMD` does without it */
};

/* Ends with a NULL source. */
extern const struct ct_builtin ct_builtins[];

/* For a source that is wanted CT_WITH_HARDWARE. Cheap, since most machines have none. */
bool ct_hardware_is_present(const struct ct_source *source, const char *root);
