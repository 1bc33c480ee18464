/* NVIDIA's GPUs, through NVML. Any call about a GPU wakes it and keeps it awake, so sysfs is asked
 * first, and one that can sleep is let go of once it is idle. */
#include "base/clock.h"
#include "base/file.h"
#include "base/library.h"
#include "base/units.h"
#include "sources/accelerator/hardware.h"
#include "sources/accelerator/nvml_api.h"
#include "sources/sources.h"

#include <inttypes.h>
#include <math.h>
#include <syslog.h>

/* clang-format off */
#define NVML_CALLS(X) \
    X(nvmlInit_v2) X(nvmlShutdown) X(nvmlErrorString) X(nvmlDeviceGetCount_v2) \
    X(nvmlDeviceGetHandleByIndex_v2) X(nvmlDeviceGetHandleByPciBusId_v2) X(nvmlDeviceGetName) \
    X(nvmlDeviceGetUtilizationRates) X(nvmlDeviceGetMemoryInfo) X(nvmlDeviceGetPcieThroughput) \
    X(nvmlDeviceGetPowerUsage) X(nvmlDeviceGetClockInfo) X(nvmlDeviceGetTemperature) \
    X(nvmlDeviceGetPcieReplayCounter) X(nvmlEventSetCreate) X(nvmlEventSetFree) \
    X(nvmlDeviceRegisterEvents) X(nvmlEventSetWait)
/* clang-format on */
CT_LIBRARY(nvml, "libnvidia-ml.so.1", "libnvidia-ml1", NVML_CALLS);

/* NVML takes 20 ms over each reading of the link, and renews utilisation at most six times a
 * second. */
#define FASTEST_POLL_NS (500 * CT_MS)
#define IDLE_NS (5 * CT_SECOND)
#define REST_NS (30 * CT_SECOND)

enum reading {
    BUSY,
    MEMORY_BUSY,
    MEMORY_USED,
    MEMORY_SIZE,
    READ_RATE,
    WRITE_RATE,
    READ_PEAK,
    WRITE_PEAK,
    POWER,
    TEMPERATURE,
    CLOCK,
    MEMORY_CLOCK,
    REPLAYS,
    READINGS,
};

static const struct ct_signal signals[READINGS] = {
    [BUSY] = { "nvml.unit.busy", "%", "The share of time in which a kernel ran", .high = 100 },
    [MEMORY_BUSY] = { "nvml.bank.busy", "%",
                      "The share of time in which memory was read or written", .high = 100 },
    [MEMORY_USED] = { "nvml.bank.used", "B", .help = "Memory in use" },
    [MEMORY_SIZE] = { "nvml.bank.size", "B", .help = "Memory in all" },
    [READ_RATE] = { "nvml.read.rate", "B/s", .help = "PCIe traffic from the GPU, over 20 ms" },
    [WRITE_RATE] = { "nvml.write.rate", "B/s", .help = "PCIe traffic to the GPU, over 20 ms" },
    [READ_PEAK] = { "nvml.read.peak", "B/s", .help = "What the link can carry from the GPU" },
    [WRITE_PEAK] = { "nvml.write.peak", "B/s", .help = "What the link can carry to the GPU" },
    [POWER] = { "nvml.power", "W", .help = "Power drawn" },
    [TEMPERATURE] = { "nvml.temperature", "°C", .help = "Temperature" },
    [CLOCK] = { "nvml.clock", "Hz", .help = "The multiprocessors' clock" },
    [MEMORY_CLOCK] = { "nvml.memory_clock", "Hz", .help = "The memory's clock" },
    [REPLAYS] = { "nvml.replays", .help = "PCIe packets that had to be sent again, so far" },
};

static const struct ct_signal state_signal = {
    .name = "nvml.unit.state",
    .help = "Whether a GPU is being read",
    .kind = CT_STATE,
    .flags = CT_SAMPLED,
};

static const struct ct_signal error_signal = {
    .name = "nvml.error",
    .help = "An error of a GPU or its driver",
    .kind = CT_EVENT,
};

enum state {
    AWAKE,
    ASLEEP,
    RESTING,
    LOST,
};

struct gpu {
    char *folder; /* in sysfs; NULL where that does not show it */
    char *device; /* with its model, once that is known */
    struct ct_shown instance;
    struct nvml_device *handle;
    enum state state;
    int64_t busy_ns, rested_ns; /* when it was last busy, and when its rest is over */
    double link;
    bool has_been_read;
};

struct ct_self {
    CT_VEC(struct gpu) gpus;
    struct nvml_event_set *events;
    bool is_started;
};

/* ---- The library ---- */

static bool start(struct ct_self *self, struct ct_error *err)
{
    if (self->is_started)
        return true;
    enum nvml_status status = nvml.nvmlInit_v2();
    if (status)
        return ct_fail(err, "see whether nvidia-smi works", "NVML does not start: %s",
                       nvml.nvmlErrorString(status));
    if (nvml.nvmlEventSetCreate(&self->events))
        self->events = NULL;
    return self->is_started = true;
}

/* The only way to let go of one GPU is to let go of all. */
static void stop(struct ct_self *self)
{
    if (self->is_started && self->events)
        nvml.nvmlEventSetFree(self->events);
    if (self->is_started)
        nvml.nvmlShutdown();
    ct_each(gpu, &self->gpus)
        gpu->handle = NULL;
    self->is_started = false;
}

static enum nvml_status take_hold(struct ct_self *self, struct gpu *gpu)
{
    char model[NVML_NAME_BYTES + 1] = "";
    enum nvml_status status =
        gpu->folder
            ? nvml.nvmlDeviceGetHandleByPciBusId_v2(basename(gpu->folder), &gpu->handle)
            : nvml.nvmlDeviceGetHandleByIndex_v2((unsigned)(gpu - self->gpus.at), &gpu->handle);
    if (status) {
        gpu->handle = NULL;
        return status;
    }
    if (self->events && nvml.nvmlDeviceRegisterEvents(
                            gpu->handle, NVML_EVENT_XID | NVML_EVENT_DOUBLE_BIT_ECC, self->events))
        nvml.nvmlDeviceRegisterEvents(gpu->handle, NVML_EVENT_XID, self->events);
    nvml.nvmlDeviceGetName(gpu->handle, model, NVML_NAME_BYTES);
    free(gpu->device);
    gpu->device = ct_format("%s %.*s", gpu->instance.text, (int)strcspn(model, "/"), model);
    /* The link slows down while it is idle, so what it is capable of is the measure. */
    gpu->link = gpu->folder ? ct_pcie_bandwidth(gpu->folder, "max") : NAN;
    return NVML_SUCCESS;
}

/* ---- Readings ---- */

static double scaled(enum nvml_status status, const unsigned *value, double scale)
{
    return status ? NAN : *value * scale;
}

static enum nvml_status read_gpu(const struct gpu *gpu, double values[READINGS])
{
    struct nvml_device *device = gpu->handle;
    struct nvml_utilization percent;
    struct nvml_memory memory;
    unsigned n;
    enum nvml_status status = nvml.nvmlDeviceGetUtilizationRates(device, &percent);
    values[BUSY] = scaled(status, &percent.gpu, 1);
    values[MEMORY_BUSY] = scaled(status, &percent.memory, 1);
    if (!nvml.nvmlDeviceGetMemoryInfo(device, &memory)) {
        values[MEMORY_USED] = (double)memory.used;
        values[MEMORY_SIZE] = (double)memory.total;
    }
    values[READ_RATE] =
        scaled(nvml.nvmlDeviceGetPcieThroughput(device, NVML_PCIE_SENT, &n), &n, 1024);
    values[WRITE_RATE] =
        scaled(nvml.nvmlDeviceGetPcieThroughput(device, NVML_PCIE_RECEIVED, &n), &n, 1024);
    values[READ_PEAK] = values[WRITE_PEAK] = gpu->link;
    values[POWER] = scaled(nvml.nvmlDeviceGetPowerUsage(device, &n), &n, 1e-3);
    values[TEMPERATURE] =
        scaled(nvml.nvmlDeviceGetTemperature(device, NVML_TEMPERATURE_GPU, &n), &n, 1);
    values[CLOCK] = scaled(nvml.nvmlDeviceGetClockInfo(device, NVML_CLOCK_SM, &n), &n, 1e6);
    values[MEMORY_CLOCK] =
        scaled(nvml.nvmlDeviceGetClockInfo(device, NVML_CLOCK_MEMORY, &n), &n, 1e6);
    values[REPLAYS] = scaled(nvml.nvmlDeviceGetPcieReplayCounter(device, &n), &n, 1);
    return status;
}

static void emit_gpu(struct ct_host *host, struct gpu *gpu, const double values[READINGS])
{
    static const char *const states[] = { "awake", "asleep", "idle, and left to sleep", "lost" };
    ct_track_id track = host->track(host, &state_signal, gpu->instance.text, gpu->device);
    host->label(host, track, gpu->state, states[gpu->state]);
    ct_emit_unsigned(host, track, gpu->state);
    host->track(host, &error_signal, gpu->instance.text, gpu->device);
    gpu->has_been_read |= gpu->state == AWAKE;
    for (size_t i = 0; i < READINGS && gpu->has_been_read; i++) {
        struct ct_signal signal = signals[i];
        signal.kind = CT_GAUGE;
        signal.type = CT_REAL;
        signal.flags = CT_SAMPLED;
        track = host->track(host, &signal, gpu->instance.text, gpu->device);
        if (isnan(values[i]))
            ct_emit_missing(host, track);
        else
            ct_emit_real(host, track, values[i]);
    }
}

static void tell_error(struct ct_host *host, const struct gpu *gpu, const char *what)
{
    char *text = ct_format("%s: %s", gpu->device, what);
    ct_emit(host, host->track(host, &error_signal, gpu->instance.text, gpu->device),
            (struct ct_sample){ .value.u = LOG_ERR, .text = text });
    host->urgent(host);
    free(text);
}

static void take_events(struct ct_host *host)
{
    struct ct_self *self = host->self;
    struct nvml_event event = { 0 };
    for (int most = 64; self->events && most-- && !nvml.nvmlEventSetWait(self->events, &event, 0);)
        ct_each(gpu, &self->gpus)
            if (gpu->handle == event.device)
                tell_error(host, gpu,
                           event.type == NVML_EVENT_XID ? ct_show("Xid %" PRIu64, event.data).text
                                                        : "a memory error that ECC could not mend");
}

/* ---- Sleep ---- */

static bool has_ever_slept(const struct gpu *gpu)
{
    int64_t ms = 0;
    return gpu->folder && ct_read_number(&ms, "%s/power/runtime_suspended_time", gpu->folder) && ms;
}

static bool poll_gpu(struct ct_host *host, struct gpu *gpu, struct ct_error *err)
{
    struct ct_self *self = host->self;
    double values[READINGS];
    for (size_t i = 0; i < READINGS; i++)
        values[i] = NAN;
    enum state before = gpu->state;
    gpu->state = gpu->folder && ct_device_is_asleep(gpu->folder) ? ASLEEP
                 : host->now_ns < gpu->rested_ns                 ? RESTING
                                                                 : AWAKE;
    if (gpu->state == ASLEEP)
        gpu->rested_ns = 0;
    if (gpu->state == AWAKE) {
        if (!start(self, err))
            return false;
        enum nvml_status status = gpu->handle ? NVML_SUCCESS : take_hold(self, gpu);
        status = status ? status : read_gpu(gpu, values);
        if (status == NVML_GPU_IS_LOST || status == NVML_RESET_REQUIRED)
            gpu->state = LOST;
        if (gpu->state == LOST && before != LOST)
            tell_error(host, gpu, nvml.nvmlErrorString(status));
        if (values[BUSY] > 0 || before != AWAKE || !gpu->busy_ns)
            gpu->busy_ns = host->now_ns;
    }
    emit_gpu(host, gpu, values);
    if (gpu->state == AWAKE && host->now_ns - gpu->busy_ns > IDLE_NS && has_ever_slept(gpu)) {
        gpu->rested_ns = host->now_ns + REST_NS;
        stop(self);
    }
    return true;
}

/* ---- The source ---- */

static bool nvml_poll(struct ct_host *host, struct ct_error *err)
{
    ct_each(gpu, &host->self->gpus)
        if (!poll_gpu(host, gpu, err))
            return false;
    if (host->self->is_started)
        take_events(host);
    return true;
}

static void nvml_close(struct ct_host *host)
{
    stop(host->self);
    ct_each(gpu, &host->self->gpus) {
        free(gpu->folder);
        free(gpu->device);
    }
    ct_vec_free(&host->self->gpus);
    free(host->self);
}

static bool nvml_open(struct ct_host *host, struct ct_error *err)
{
    if (!ct_library_load(&nvml_library, err))
        return false;
    struct ct_self *self = host->self = ct_new(struct ct_self);
    ct_strings folders = { 0 };
    ct_find_paths(&folders, host->root, CT_NVIDIA_DEVICES);
    unsigned count = (unsigned)folders.count;
    /* Some containers show no PCI devices. */
    if (!count && start(self, err) && (nvml.nvmlDeviceGetCount_v2(&count) || !count))
        count = ct_fail(err, "see whether nvidia-smi works", "NVML finds no GPU");
    for (unsigned i = 0; i < count; i++) {
        struct ct_shown name = ct_show("nvidia%u", i);
        ct_push(&self->gpus, (struct gpu){ folders.count ? folders.at[i] : NULL,
                                           ct_strdup(name.text), .instance = name });
    }
    ct_vec_free(&folders);
    if (!count)
        nvml_close(host);
    host->poll_every(host, CT_MAX(host->interval_ns, FASTEST_POLL_NS));
    return count;
}

const struct ct_source ct_nvml_source = {
    .version = CT_SOURCE_VERSION,
    .size = sizeof(struct ct_source),
    .name = "nvml",
    .help = "NVIDIA's GPUs: utilisation, memory, PCIe traffic, power, clocks and errors",
    .prefixes = "nvml.",
    .open = nvml_open,
    .poll = nvml_poll,
    .close = nvml_close,
};
