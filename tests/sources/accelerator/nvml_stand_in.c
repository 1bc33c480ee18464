/* Stands in for libnvidia-ml.so.1, with one GPU. It notes each start, and each hold that is taken
 * of the GPU, in $STAND_IN/calls, and raises an Xid or loses the GPU once there is a file so named.
 */
#include "sources/accelerator/nvml_api.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct nvml_device {
    int unused;
};

static struct nvml_device gpu;

static const char *path_of(const char *name)
{
    static char path[4096];
    snprintf(path, sizeof path, "%s/%s", getenv("STAND_IN"), name);
    return path;
}

static bool exists(const char *name)
{
    return access(path_of(name), F_OK) == 0;
}

static enum nvml_status note(const char *call)
{
    FILE *calls = fopen(path_of("calls"), "ae");
    fprintf(calls, "%s\n", call);
    fclose(calls);
    return NVML_SUCCESS;
}

static enum nvml_status give(unsigned *out, unsigned value)
{
    *out = value;
    return exists("lost") ? NVML_GPU_IS_LOST : NVML_SUCCESS;
}

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

enum nvml_status nvmlInit_v2(void)
{
    return note("start");
}

enum nvml_status nvmlShutdown(void)
{
    return note("stop");
}

const char *nvmlErrorString(enum nvml_status status)
{
    return status == NVML_GPU_IS_LOST ? "GPU is lost" : "Unknown Error";
}

enum nvml_status nvmlDeviceGetCount_v2(unsigned *count)
{
    return give(count, 1);
}

enum nvml_status nvmlDeviceGetHandleByIndex_v2(unsigned index, struct nvml_device **device)
{
    *device = &gpu;
    return note("by index");
}

enum nvml_status nvmlDeviceGetHandleByPciBusId_v2(const char *address, struct nvml_device **device)
{
    *device = &gpu;
    return note(address);
}

enum nvml_status nvmlDeviceGetName(struct nvml_device *device, char *name, unsigned room)
{
    snprintf(name, room, "Stand-in");
    return NVML_SUCCESS;
}

enum nvml_status nvmlDeviceGetUtilizationRates(struct nvml_device *device,
                                               struct nvml_utilization *percent)
{
    percent->memory = 40;
    return give(&percent->gpu, exists("idle") ? 0 : 90);
}

enum nvml_status nvmlDeviceGetMemoryInfo(struct nvml_device *device, struct nvml_memory *bytes)
{
    *bytes = (struct nvml_memory){ 8ULL << 30, 6ULL << 30, 2ULL << 30 };
    return NVML_SUCCESS;
}

enum nvml_status nvmlDeviceGetPcieThroughput(struct nvml_device *device, unsigned way,
                                             unsigned *kib_per_second)
{
    return give(kib_per_second, way == NVML_PCIE_SENT ? 1000 : 4000000);
}

enum nvml_status nvmlDeviceGetPowerUsage(struct nvml_device *device, unsigned *milliwatts)
{
    *milliwatts = 0;
    return NVML_NOT_SUPPORTED;
}

enum nvml_status nvmlDeviceGetClockInfo(struct nvml_device *device, unsigned clock, unsigned *mhz)
{
    return give(mhz, clock == NVML_CLOCK_SM ? 1410 : 5001);
}

enum nvml_status nvmlDeviceGetTemperature(struct nvml_device *device, unsigned sensor,
                                          unsigned *celsius)
{
    return give(celsius, 61);
}

enum nvml_status nvmlDeviceGetPcieReplayCounter(struct nvml_device *device, unsigned *count)
{
    return give(count, 2);
}

enum nvml_status nvmlEventSetCreate(struct nvml_event_set **set)
{
    *set = (struct nvml_event_set *)&gpu;
    return NVML_SUCCESS;
}

enum nvml_status nvmlEventSetFree(struct nvml_event_set *set)
{
    return NVML_SUCCESS;
}

enum nvml_status nvmlDeviceRegisterEvents(struct nvml_device *device, uint64_t types,
                                          struct nvml_event_set *set)
{
    return types == NVML_EVENT_XID ? NVML_SUCCESS : NVML_NOT_SUPPORTED;
}

enum nvml_status nvmlEventSetWait(struct nvml_event_set *set, struct nvml_event *event, unsigned ms)
{
    *event = (struct nvml_event){ &gpu, NVML_EVENT_XID, .data = 79 };
    return unlink(path_of("xid")) == 0 ? NVML_SUCCESS : NVML_TIMEOUT;
}

/* NOLINTEND(misc-unused-parameters) */
