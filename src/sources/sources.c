#include "sources/sources.h"

const struct ct_builtin ct_builtins[] = {
    { &ct_cpu_source, CT_ALWAYS, true },
    { &ct_memory_source, CT_ALWAYS, true },
    { &ct_pressure_source, CT_ALWAYS, true },
    { &ct_disk_source, CT_ALWAYS, true },
    { &ct_net_source, CT_ALWAYS, true },
    { &ct_sensors_source, CT_ALWAYS, true },
    { &ct_processes_source, CT_WITHOUT_WORKLOAD, false },
    { &ct_workload_source, CT_WITH_WORKLOAD, false },
    { &ct_perf_source, CT_ALWAYS, false },
    { &ct_watch_source, CT_ON_REQUEST, false },
    { &ct_kernel_log_source, CT_ON_REQUEST, false },
    { &ct_lifecycle_source, CT_ON_REQUEST, false },
    { &ct_log_source, CT_ON_REQUEST, false },
    { &ct_probe_source, CT_WITH_WORKLOAD, false },
    { &ct_profile_source, CT_ON_REQUEST, false },
    { NULL, CT_ON_REQUEST, false },
};
