/* From the layer's records to spans. A command has two: from its enqueue to its end, which is open
 * while it is outstanding, and from its start on the device to its end. */
#pragma once

#include "base/map.h"
#include "base/vec.h"
#include "probe/opencl/wire.h"

/* One process of the workload. A zeroed one is new. */
struct ct_cl_process {
    uint32_t pid;
    struct ct_map queues, commands; /* from its own numbers to places in the ledger */
    ct_ids queue_counts;            /* by device */
};

struct ct_cl_ledger;

struct ct_cl_ledger *ct_cl_ledger_new(struct ct_host *host);
void ct_cl_ledger_free(struct ct_cl_ledger *ledger);

void ct_cl_take(struct ct_cl_ledger *ledger, struct ct_cl_process *process,
                const struct ct_cl_record *record, const char *text);
/* Emits, in order, what is known up to a time. */
void ct_cl_emit(struct ct_cl_ledger *ledger, int64_t until_ns);

/* Gives up on a process's outstanding commands, and marks a gap in which `lost` others ended. */
void ct_cl_lose(struct ct_cl_ledger *ledger, struct ct_cl_process *process, uint32_t lost);
/* The name of its oldest outstanding command, or NULL. */
const char *ct_cl_oldest(const struct ct_cl_ledger *ledger, const struct ct_cl_process *process);
void ct_cl_process_fini(struct ct_cl_process *process);
