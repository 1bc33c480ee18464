#include "sources/process/witness.h"

#include "base/file.h"
#include "sources/perf/descriptor.h"

#include <errno.h>
#include <unistd.h>

enum {
    MOST_THREADS = 256 /* each takes a descriptor */
};

void ct_witness_open(struct ct_witness *witness, const ct_ids *tids)
{
    /* Anyone may count with the kernel excluded, and the clock runs in the kernel regardless. */
    struct perf_event_attr attr = { .size = sizeof attr,
                                    .type = PERF_TYPE_SOFTWARE,
                                    .config = PERF_COUNT_SW_TASK_CLOCK,
                                    .inherit = 1,
                                    .exclude_kernel = 1,
                                    .exclude_hv = 1 };
    if (tids->count > MOST_THREADS)
        return;
    ct_each(tid, tids) {
        int fd = ct_descriptor_open(&attr, ct_place_thread((pid_t)*tid), -1);
        if (fd >= 0) {
            ct_push(&witness->fds, (uint32_t)fd);
        } else if (errno != ESRCH) {
            ct_witness_close(witness);
            return;
        }
    }
}

void ct_witness_close(struct ct_witness *witness)
{
    ct_close_all(&witness->fds);
}

uint64_t ct_witness_cpu_ns(const struct ct_witness *witness)
{
    uint64_t sum_ns = 0, ns;
    ct_each(fd, &witness->fds)
        if (read((int)*fd, &ns, sizeof ns) == sizeof ns)
            sum_ns += ns;
    return sum_ns;
}
