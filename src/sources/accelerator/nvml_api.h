/* The part of NVIDIA's management library that is used. Its own header comes only with CUDA. */
#pragma once

#include <stdint.h>

enum nvml_status {
    NVML_SUCCESS = 0,
    NVML_NOT_SUPPORTED = 3,
    NVML_TIMEOUT = 10,
    NVML_GPU_IS_LOST = 15,
    NVML_RESET_REQUIRED = 16,
};

enum {
    NVML_CLOCK_SM = 1,
    NVML_CLOCK_MEMORY = 2,
    NVML_PCIE_SENT = 0,
    NVML_PCIE_RECEIVED = 1,
    NVML_TEMPERATURE_GPU = 0,
    NVML_EVENT_DOUBLE_BIT_ECC = 2,
    NVML_EVENT_XID = 8,
    NVML_NAME_BYTES = 96,
};

struct nvml_device;
struct nvml_event_set;

struct nvml_utilization {
    unsigned gpu, memory;
};

struct nvml_memory {
    uint64_t total, free, used;
};

struct nvml_event {
    struct nvml_device *device;
    uint64_t type, data;
    unsigned gpu_instance, compute_instance;
};

enum nvml_status nvmlInit_v2(void);
enum nvml_status nvmlShutdown(void);
const char *nvmlErrorString(enum nvml_status status);
enum nvml_status nvmlDeviceGetCount_v2(unsigned *count);
enum nvml_status nvmlDeviceGetHandleByIndex_v2(unsigned index, struct nvml_device **device);
enum nvml_status nvmlDeviceGetHandleByPciBusId_v2(const char *address, struct nvml_device **device);
enum nvml_status nvmlDeviceGetName(struct nvml_device *device, char *name, unsigned room);
enum nvml_status nvmlDeviceGetUtilizationRates(struct nvml_device *device,
                                               struct nvml_utilization *percent);
enum nvml_status nvmlDeviceGetMemoryInfo(struct nvml_device *device, struct nvml_memory *bytes);
enum nvml_status nvmlDeviceGetPcieThroughput(struct nvml_device *device, unsigned way,
                                             unsigned *kib_per_second);
enum nvml_status nvmlDeviceGetPowerUsage(struct nvml_device *device, unsigned *milliwatts);
enum nvml_status nvmlDeviceGetClockInfo(struct nvml_device *device, unsigned clock, unsigned *mhz);
enum nvml_status nvmlDeviceGetTemperature(struct nvml_device *device, unsigned sensor,
                                          unsigned *celsius);
enum nvml_status nvmlDeviceGetPcieReplayCounter(struct nvml_device *device, unsigned *count);
enum nvml_status nvmlEventSetCreate(struct nvml_event_set **set);
enum nvml_status nvmlEventSetFree(struct nvml_event_set *set);
enum nvml_status nvmlDeviceRegisterEvents(struct nvml_device *device, uint64_t types,
                                          struct nvml_event_set *set);
enum nvml_status nvmlEventSetWait(struct nvml_event_set *set, struct nvml_event *event,
                                  unsigned ms);
