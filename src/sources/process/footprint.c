/*
 * The total lies between the largest resident set and the sum of them all. If those bounds are
 * close, as for one process, nothing more is read. Otherwise smaps_rollup gives each process's
 * proportional set size. That scan walks the page tables and can block the process's mmap calls, so
 * it runs only after a change, and within a budget. In between, the total follows the resident sets
 * less the duplicates that were last measured, and is an estimate.
 */
#include "sources/process/footprint.h"

#include "base/clock.h"
#include "sources/scan.h"

#include <linux/kcmp.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Scans take at most this fraction of the time, after an initial burst. */
constexpr int64_t SCAN_TIME_DIVISOR = 200;
constexpr int64_t SCAN_BURST_NS = 25 * CT_MS;
/* A scan that is predicted to take longer would delay the other signals too much. */
constexpr int64_t MAX_SCAN_NS = 125 * CT_MS;
/* The longest for which one process's mmap calls may be predicted to block. */
constexpr int64_t MAX_BLOCKING_NS = 30 * CT_MS;
constexpr uint64_t SCAN_NS_PER_PAGE = 50;

static uint64_t parse_bytes(const char *text, const char *key)
{
    return ct_number_after(text, key) << 10;
}

/* Once the first thread has ended, only the others know of the process's memory. */
static const char *read_status(struct ct_procfs *procfs, struct ct_process_memory *memory)
{
    if (memory->tid == memory->pid)
        return ct_procfs_read(procfs, &memory->status_fd, "%u/status", memory->pid);
    return ct_procfs_read(procfs, nullptr, "%u/task/%u/status", memory->pid, memory->tid);
}

/* The child of vfork or posix_spawn runs in its parent's address space until its exec. */
static bool is_same_address_space(const struct ct_procfs *procfs, uint32_t pid,
                                  const struct ct_process_memory *other)
{
    return procfs->is_ours && other && syscall(SYS_kcmp, pid, other->pid, KCMP_VM, 0, 0) == 0;
}

static uint64_t get_anonymous_bytes(const struct ct_process_memory *memory)
{
    return ct_rise(memory->mapped_bytes, memory->resident_bytes);
}

void ct_footprint_read_process(struct ct_footprint *footprint, struct ct_procfs *procfs,
                               struct ct_process_memory *memory, const struct ct_task_stat *stat,
                               const struct ct_process_memory *parent)
{
    const char *status = "";
    if (!stat->is_before_exec || !is_same_address_space(procfs, memory->pid, parent))
        status = read_status(procfs, memory);
    uint64_t resident_bytes = status ? parse_bytes(status, "\nVmRSS:") : stat->resident_bytes;
    status = ct_or(status, "");
    uint64_t high_water_bytes = parse_bytes(status, "\nVmHWM:");
    uint64_t faults = stat->own.minor_faults + stat->own.major_faults;
    if (high_water_bytes > memory->high_water_bytes)
        footprint->peak_bytes = CT_MAX(footprint->peak_bytes, high_water_bytes);
    footprint->is_stale |= resident_bytes != memory->resident_bytes || faults != memory->faults;

    memory->resident_bytes = resident_bytes;
    memory->mapped_bytes = parse_bytes(status, "\nRssFile:") + parse_bytes(status, "\nRssShmem:");
    /* Until a scan, a fork is taken to share as much anonymous memory as its parent has. */
    if (!memory->is_read || memory->is_before_exec != stat->is_before_exec) {
        memory->duplicate_bytes = memory->scanned_mapped_bytes = 0;
        if (stat->is_before_exec && parent)
            memory->duplicate_bytes =
                CT_MIN(get_anonymous_bytes(memory), get_anonymous_bytes(parent));
    }
    memory->high_water_bytes = high_water_bytes;
    memory->faults = faults;
    memory->is_before_exec = stat->is_before_exec;
    memory->is_read = true;
}

/* A process that exits or execs during a scan passes its share of pages on to those that are read
 * after it, and those pages would count twice. Returns whether any has, and updates its size. */
static bool detect_released_memory(struct ct_procfs *procfs, const ct_process_memories *processes)
{
    bool has_released = false;
    ct_each(memory, processes) {
        uint64_t bytes = parse_bytes(ct_or(read_status(procfs, *memory), ""), "\nVmRSS:");
        if (bytes < (*memory)->resident_bytes / 2) {
            (*memory)->resident_bytes = bytes;
            has_released = true;
        }
    }
    return has_released;
}

/* False if a process that has memory could not be read. */
static bool read_duplicates(struct ct_procfs *procfs, const ct_process_memories *processes,
                            uint64_t *duplicate_bytes)
{
    for (size_t i = 0; i < processes->count; i++) {
        const struct ct_process_memory *memory = processes->at[i];
        if (!memory->resident_bytes)
            continue;
        const char *rollup =
            ct_procfs_read(procfs, nullptr, "%u/task/%u/smaps_rollup", memory->pid, memory->tid);
        if (!rollup)
            return false;
        duplicate_bytes[i] = ct_rise(parse_bytes(rollup, "\nPss:"), parse_bytes(rollup, "\nRss:"));
    }
    return true;
}

/* Measures the duplicate_bytes of every process, or of none. Returns whether to try again. */
static bool scan_page_tables(struct ct_footprint *footprint, struct ct_procfs *procfs,
                             const ct_process_memories *processes)
{
    uint64_t *duplicate_bytes = ct_calloc(processes->count, sizeof *duplicate_bytes);
    bool is_complete = read_duplicates(procfs, processes, duplicate_bytes);
    bool has_released = detect_released_memory(procfs, processes);
    footprint->is_stale = !is_complete || has_released;
    for (size_t i = 0; !footprint->is_stale && i < processes->count; i++) {
        processes->at[i]->duplicate_bytes = duplicate_bytes[i];
        processes->at[i]->scanned_mapped_bytes = processes->at[i]->mapped_bytes;
    }
    free(duplicate_bytes);
    return has_released;
}

static int64_t predict_scan_ns(const struct ct_procfs *procfs, uint64_t resident_bytes)
{
    return (int64_t)(resident_bytes / procfs->page_bytes * SCAN_NS_PER_PAGE);
}

static void scan_within_budget(struct ct_footprint *footprint, struct ct_procfs *procfs,
                               const ct_process_memories *processes, uint64_t resident_bytes)
{
    int64_t predicted_ns = predict_scan_ns(procfs, resident_bytes);
    for (bool scans = true; scans && footprint->scan_debt_ns + predicted_ns <= SCAN_BURST_NS;) {
        int64_t start_ns = ct_clock_ns(CLOCK_THREAD_CPUTIME_ID);
        scans = scan_page_tables(footprint, procfs, processes);
        /* Credit is saved up only to afford one large scan. */
        footprint->scan_debt_ns = CT_MAX(footprint->scan_debt_ns, -predicted_ns) +
                                  ct_clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
    }
}

/* The file and shared pages that processes have mapped since the scan are taken to be the same. */
static uint64_t sum_distinct_bytes(const ct_process_memories *processes)
{
    uint64_t sum_bytes = 0, max_unscanned_bytes = 0;
    ct_each(it, processes) {
        const struct ct_process_memory *memory = *it;
        uint64_t unscanned_bytes = CT_MIN(
            ct_rise(memory->scanned_mapped_bytes, memory->mapped_bytes), memory->resident_bytes);
        max_unscanned_bytes = CT_MAX(max_unscanned_bytes, unscanned_bytes);
        sum_bytes += ct_rise(memory->duplicate_bytes + unscanned_bytes, memory->resident_bytes);
    }
    return sum_bytes + max_unscanned_bytes;
}

void ct_footprint_update(struct ct_footprint *footprint, struct ct_procfs *procfs,
                         const ct_process_memories *processes, int64_t now_ns)
{
    if (footprint->updated_ns)
        footprint->scan_debt_ns =
            CT_MAX(footprint->scan_debt_ns - (now_ns - footprint->updated_ns) / SCAN_TIME_DIVISOR,
                   SCAN_BURST_NS - MAX_SCAN_NS);
    footprint->updated_ns = now_ns;

    uint64_t largest_bytes = 0, sum_bytes = 0;
    footprint->limit_bytes = 0;
    ct_each(memory, processes) {
        largest_bytes = CT_MAX(largest_bytes, (*memory)->resident_bytes);
        sum_bytes += (*memory)->resident_bytes;
        footprint->limit_bytes += CT_MAX((*memory)->high_water_bytes, (*memory)->resident_bytes);
    }
    bool are_bounds_close = sum_bytes - largest_bytes <= largest_bytes / 100;
    if (footprint->is_stale && !are_bounds_close &&
        predict_scan_ns(procfs, largest_bytes) <= MAX_BLOCKING_NS)
        scan_within_budget(footprint, procfs, processes, sum_bytes);
    footprint->is_estimated = footprint->is_stale && !are_bounds_close;
    footprint->bytes = CT_MAX(sum_distinct_bytes(processes), largest_bytes);
}
