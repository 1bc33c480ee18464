/* One reader for each format. It is given its file at the start, and fails only if the file is
 * malformed: of one that is cut short it takes what there is. */
#pragma once

#include "import/harvest.h"

typedef bool ct_reader(struct ct_harvest *harvest, struct ct_infile *input, struct ct_error *err);

ct_reader ct_read_summary, ct_read_trace, ct_read_timeline, ct_read_aie_profile, ct_read_aie_status,
    ct_read_power, ct_read_vcd;

/* The spans that both kinds of trace hold. */
enum ct_traced {
    CT_TRACED_UNIT,
    CT_TRACED_ENQUEUE,
    CT_TRACED_READ,
    CT_TRACED_WRITE,
    CT_TRACED_COPY,
    CT_TRACED_PORT_READ,
    CT_TRACED_PORT_WRITE,
    CT_TRACED_STREAM,
    CT_TRACED_STREAM_STALL,
    CT_TRACED_STREAM_STARVE,
    CT_TRACED_STALL_MEMORY,
    CT_TRACED_STALL_DATAFLOW,
    CT_TRACED_STALL_PIPE,
};

/* part is NULL for a transfer, which belongs to the host and no one device. */
struct ct_sheaf *ct_traced_sheaf(struct ct_harvest *harvest, enum ct_traced what,
                                 const char *device, const char *part, bool has_bytes);
struct ct_sheaf *ct_traced_call(struct ct_harvest *harvest, const char *call);
