#include "target/breakpoints.h"

#include "base/clock.h"
#include "base/file.h"

#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    LARGEST_RING = 4 << 20,
    ALL_RINGS = 64 << 20,
    ARMING_ATTEMPTS = 16,
    FORMAT_LOST = 1 << 4, /* PERF_FORMAT_LOST, which older headers lack */
};

static bool explain(int reason, struct ct_error *err)
{
    int64_t paranoid = 0;
    switch (reason) {
    case ENOSPC:
        return ct_fail(err, "trace fewer variables, or use by=sample",
                       "out of debug registers: x86 and most Arm cores have 4, and each traced "
                       "number takes one");
    case EACCES:
    case EPERM:
        ct_read_number(&paranoid, "/proc/sys/kernel/perf_event_paranoid");
        return ct_fail(err,
                       paranoid > 2
                           ? "run as root, set kernel.perf_event_paranoid=2, or use by=sample"
                           : "run as root, or use by=sample",
                       "not allowed to set a hardware watchpoint");
    case EMFILE:
    case ENFILE:
        return ct_fail(err, "raise `ulimit -n`, run as root, or use by=sample",
                       "ran out of descriptors: tracing takes one for each thread on each CPU");
    case ESRCH:
        return ct_fail(err, "", "the process has ended");
    default:
        return ct_fail(err, "tracing needs Linux 5.13 and debug registers; use by=sample",
                       "cannot set a hardware watchpoint: %s", strerror(reason));
    }
}

void ct_cpu_rings_close(ct_cpu_rings *rings)
{
    ct_each(each, rings)
        ct_perf_ring_fini(&each->ring);
    ct_vec_free(rings);
}

static bool open_rings(ct_cpu_rings *rings, const ct_ids *cpus, size_t size, int epoll_fd)
{
    ct_each(cpu, cpus) {
        struct ct_perf_ring *ring = &ct_push(rings, (struct ct_cpu_ring){ .cpu = (int)*cpu })->ring;
        if (!ct_perf_ring_init_for_cpu(ring, *cpu, size, size / 4, epoll_fd))
            return false;
    }
    return true;
}

bool ct_cpu_rings_open(ct_cpu_rings *rings, int epoll_fd, struct ct_error *err)
{
    ct_ids cpus = { 0 };
    if (!ct_online_cpus("", &cpus))
        for (long i = 0; i < sysconf(_SC_NPROCESSORS_ONLN); i++)
            ct_push(&cpus, (uint32_t)i);

    int reason = ENOMEM;
    for (size_t size = LARGEST_RING; size >= 2 * (size_t)getpagesize() && reason; size /= 2) {
        if (size * cpus.count > ALL_RINGS)
            continue;
        reason = open_rings(rings, &cpus, size, epoll_fd) ? 0 : errno;
        if (reason)
            ct_cpu_rings_close(rings);
    }
    ct_vec_free(&cpus);
    return !reason || explain(reason, err);
}

static struct perf_event_attr breakpoint_attr(struct ct_debug_slot slot, bool wants_reads)
{
    return (struct perf_event_attr){
        .type = PERF_TYPE_BREAKPOINT,
        .bp_type = wants_reads ? HW_BREAKPOINT_RW : HW_BREAKPOINT_W,
        .bp_addr = slot.address,
        .bp_len = slot.size,
    };
}

static void ask_for_registers(struct perf_event_attr *attr)
{
    attr->sample_period = 1;
    attr->sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_REGS_USER;
    attr->sample_regs_user = CT_SAMPLED_REGISTERS;
}

/* Returns 0 or an errno. ring is NULL with a BPF program. */
static int open_event(struct ct_breakpoints *breakpoints, uint8_t slot, uint32_t tid,
                      const struct ct_cpu_ring *ring)
{
    struct perf_event_attr attr =
        breakpoint_attr(breakpoints->slots.at[slot], breakpoints->wants_reads);
    attr.sample_period = 1;
    /* New threads inherit it. A forked child has its own copy of the variable, and after an exec
     * the address means something else. */
    attr.inherit = attr.inherit_thread = attr.remove_on_exec = 1;
    if (ring) {
        ask_for_registers(&attr);
        attr.read_format = breakpoints->counts_lost ? FORMAT_LOST : 0;
    }
    int fd = ct_perf_open(attr, (pid_t)tid, ring ? ring->cpu : -1), reason = errno;
    if (fd < 0 && reason == EINVAL && attr.read_format && !breakpoints->events.count)
        breakpoints->counts_lost = false;
    else if (fd < 0 && (reason != EMFILE || !ct_raise_descriptor_limit()))
        return reason;
    if (fd < 0)
        return open_event(breakpoints, slot, tid, ring);

    struct ct_breakpoint_event *event =
        ct_push(&breakpoints->events,
                (struct ct_breakpoint_event){ fd, slot, .cpu = ring ? ring->cpu : -1 });
    bool is_connected = (ring ? ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->ring.fd)
                              : ioctl(fd, PERF_EVENT_IOC_SET_BPF, breakpoints->program_fd)) == 0;
    return is_connected && ioctl(fd, PERF_EVENT_IOC_ID, &event->id) == 0 ? 0 : errno;
}

static int open_events(struct ct_breakpoints *breakpoints, const ct_ids *tids)
{
    bool has_program = breakpoints->program_fd >= 0;
    ct_each(tid, tids) {
        for (uint8_t slot = 0; slot < (uint8_t)breakpoints->slots.count; slot++) {
            for (size_t i = 0; i < (has_program ? 1 : breakpoints->rings->count); i++) {
                int reason = open_event(breakpoints, slot, *tid,
                                        has_program ? NULL : &breakpoints->rings->at[i]);
                if (reason && reason != ESRCH)
                    return reason;
            }
        }
    }
    return breakpoints->events.count ? 0 : ESRCH;
}

static bool has_newcomer(const ct_ids *before, const ct_ids *after)
{
    size_t at = 0;
    ct_each(tid, after) {
        while (at < before->count && before->at[at] < *tid)
            at++;
        if (at == before->count || before->at[at] != *tid)
            return true;
    }
    return false;
}

bool ct_breakpoints_arm(struct ct_breakpoints *breakpoints, const struct ct_process *process,
                        struct ct_error *err)
{
    /* A thread that starts meanwhile may or may not have inherited the events, and nothing tells
     * which: a second set would report its accesses twice. So begin again. */
    int reason = 0;
    breakpoints->counts_lost = breakpoints->may_miss_threads = true;
    for (int i = 0; i < ARMING_ATTEMPTS && !reason && breakpoints->may_miss_threads; i++) {
        ct_ids before = { 0 }, after = { 0 };
        ct_breakpoints_disarm(breakpoints);
        ct_process_threads(process, &before);
        reason = open_events(breakpoints, &before);
        ct_process_threads(process, &after);
        breakpoints->may_miss_threads = has_newcomer(&before, &after);
        ct_vec_free(&before);
        ct_vec_free(&after);
    }
    if (reason)
        ct_breakpoints_disarm(breakpoints);
    return !reason || explain(reason, err);
}

void ct_breakpoints_disarm(struct ct_breakpoints *breakpoints)
{
    ct_each(event, &breakpoints->events)
        ct_close(&event->fd);
    ct_vec_free(&breakpoints->events);
}

void ct_breakpoints_pause(struct ct_breakpoints *breakpoints)
{
    ct_each(event, &breakpoints->events)
        ioctl(event->fd, PERF_EVENT_IOC_DISABLE, 0);
}

uint64_t ct_breakpoints_take_lost(struct ct_breakpoints *breakpoints, int cpu, uint64_t accounted)
{
    uint64_t traps = 0, lost = 0;
    ct_each(event, &breakpoints->events) {
        uint64_t counts[2] = { 0 };
        if ((breakpoints->counts_lost && event->cpu != cpu) ||
            read(event->fd, counts, sizeof counts) <= 0)
            continue;
        traps += counts[0];
        lost += counts[1] - event->lost;
        event->lost = counts[1];
    }
    return breakpoints->counts_lost ? lost : traps - CT_MIN(traps, accounted);
}

int64_t ct_breakpoint_cost_ns(bool takes_registers)
{
    enum {
        ROUNDS = 8,
        WRITES = 16
    };
    volatile uint32_t word = 0;
    struct perf_event_attr attr =
        breakpoint_attr((struct ct_debug_slot){ (uintptr_t)&word, sizeof word }, false);
    if (takes_registers)
        ask_for_registers(&attr);
    struct ct_perf_ring ring;
    ct_perf_ring_init(&ring, ct_perf_open(attr, 0, -1), 64 << 10);
    int64_t least_ns = CT_FOREVER;
    for (int round = 0; round < ROUNDS; round++) {
        int64_t start_ns = ct_now_ns();
        for (uint32_t i = 0; i < WRITES; i++)
            word = i;
        int64_t each_ns = (ct_now_ns() - start_ns) / WRITES;
        least_ns = CT_MIN(least_ns, each_ns);
    }
    ct_perf_ring_fini(&ring);
    return least_ns;
}
