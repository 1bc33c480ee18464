/* The spans of XRT's traces, which are the same in its new format and its old. */
#include "import/readers.h"

struct ct_sheaf *ct_traced_sheaf(struct ct_harvest *harvest, enum ct_traced what,
                                 const char *device, const char *part, bool has_bytes)
{
    static const struct ct_signal signals[] = {
        [CT_TRACED_UNIT] = { "vitis.unit", .help = "A compute unit is running" },
        [CT_TRACED_ENQUEUE] = { "vitis.enqueue", .help = "A kernel runs, as the host sees it" },
        [CT_TRACED_READ] = { "vitis.read", .help = "A transfer from the device to the host" },
        [CT_TRACED_WRITE] = { "vitis.write", .help = "A transfer from the host to the device" },
        [CT_TRACED_COPY] = { "vitis.copy", .help = "A transfer within the device" },
        [CT_TRACED_PORT_READ] = { "vitis.port_read", .help = "A unit reads the device's memory" },
        [CT_TRACED_PORT_WRITE] = { "vitis.port_write",
                                   .help = "A unit writes the device's memory" },
        [CT_TRACED_STREAM] = { "vitis.stream", .help = "A stream is in use" },
        [CT_TRACED_STREAM_STALL] = { "vitis.stream.stall", .help = "Its reader is not ready" },
        [CT_TRACED_STREAM_STARVE] = { "vitis.stream.starve", .help = "Its writer has no data" },
        [CT_TRACED_STALL_MEMORY] = { "vitis.unit.stall_memory", .help = "It waits for memory" },
        [CT_TRACED_STALL_DATAFLOW] = { "vitis.unit.stall_dataflow", .help = "It waits for itself" },
        [CT_TRACED_STALL_PIPE] = { "vitis.unit.stall_stream", .help = "It waits for a stream" },
    };
    struct ct_signal signal = signals[what];
    signal.kind = CT_SPAN;
    signal.flags = what <= CT_TRACED_COPY ? CT_PINNED : 0;
    signal.fields[0] = has_bytes ? "bytes" : NULL;
    char *instance = part ? ct_harvest_instance(harvest, device, part) : NULL;
    struct ct_sheaf *sheaf = ct_harvest_sheaf(harvest, &signal, instance, device);
    free(instance);
    return sheaf;
}

struct ct_sheaf *ct_traced_call(struct ct_harvest *harvest, const char *call)
{
    char *name = ct_format("vitis.call.%s", call);
    struct ct_signal signal = { name, .help = "A call by the host program", .kind = CT_SPAN };
    struct ct_sheaf *sheaf = ct_harvest_sheaf(harvest, &signal, NULL, NULL);
    free(name);
    return sheaf;
}
