/*
 * /proc/loadavg ends with the number of tasks and the last pid given out. While both stand still
 * nothing has changed. When the last pid has crept forward, the only new processes are among the
 * numbers that it passed, and trying those is cheaper than a listing.
 */
#include "sources/process/census.h"

#include "base/clock.h"
#include "sources/scan.h"

#include <unistd.h>

#define MAX_PROBES 256
#define RELIST_NS (5 * CT_SECOND)

bool ct_census_open(struct ct_census *census, const char *root, struct ct_error *err)
{
    *census = (struct ct_census){ .loadavg_fd = -1 };
    return ct_procfs_open(&census->procfs, root, err);
}

void ct_census_close(struct ct_census *census)
{
    ct_procfs_release(&census->procfs, &census->loadavg_fd);
    ct_procfs_close(&census->procfs);
    ct_vec_free(&census->born);
    ct_vec_free(&census->ended);
    ct_vec_free(&census->pids);
    ct_vec_free(&census->listing);
}

/* Whether pid is known. *index is where it is, or belongs. */
static bool find(const ct_ids *pids, uint32_t pid, size_t *index)
{
    size_t low = 0, high = pids->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (pids->at[middle] < pid)
            low = middle + 1;
        else
            high = middle;
    }
    *index = low;
    return low < pids->count && pids->at[low] == pid;
}

void ct_census_forget(struct ct_census *census, uint32_t pid)
{
    size_t index;
    if (find(&census->pids, pid, &index))
        ct_erase(&census->pids, index, 1);
}

static void probe(struct ct_census *census, uint32_t pid)
{
    ct_ids *pids = &census->pids;
    size_t index;
    /* Threads have no process clock, except that the caller's own id stands for its process. */
    if (find(pids, pid, &index) || ct_procfs_cpu_ns(&census->procfs, pid) < 0 ||
        pid == (uint32_t)gettid())
        return;
    ct_push(pids, pid);
    memmove(pids->at + index + 1, pids->at + index, (pids->count - 1 - index) * sizeof pid);
    pids->at[index] = pid;
    ct_push(&census->born, pid);
}

static void list(struct ct_census *census, int64_t now_ns)
{
    if (!ct_procfs_list(&census->procfs, ".", &census->listing))
        return;
    ct_ids old = census->pids, new = census->listing;
    for (size_t i = 0, j = 0; i < old.count || j < new.count;) {
        if (j == new.count || (i < old.count && old.at[i] < new.at[j]))
            ct_push(&census->ended, old.at[i++]);
        else if (i == old.count || new.at[j] < old.at[i])
            ct_push(&census->born, new.at[j++]);
        else
            i++, j++;
    }
    census->pids = new;
    census->listing = old;
    census->listed_ns = now_ns;
    census->listed_changes = census->changes;
}

static void read_loadavg(struct ct_census *census)
{
    const char *text = ct_procfs_read(&census->procfs, &census->loadavg_fd, "loadavg");
    const char *slash = text ? strchr(text, '/') : NULL, *at = slash ? slash + 1 : "";
    uint32_t tasks = (uint32_t)ct_scan_number(&at), last_pid = (uint32_t)ct_scan_number(&at);
    /* Sandboxes give zeros, and through another's /proc the last pid is still our namespace's. */
    if (!last_pid || !census->procfs.is_ours || tasks != census->tasks ||
        last_pid != census->last_pid)
        census->changes++;
    census->tasks = tasks;
    census->last_pid = last_pid;
}

void ct_census_take(struct ct_census *census, int64_t now_ns)
{
    census->born.count = census->ended.count = 0;
    /* A pid is given out just before its process appears, so each is tried in two calls. */
    uint32_t from = census->probed_from, previous = census->last_pid;
    read_loadavg(census);
    census->probed_from = previous ? previous : census->last_pid;
    if (census->changes == census->listed_changes)
        return;
    bool crept = census->procfs.is_ours && from && from <= previous &&
                 previous <= census->last_pid && census->last_pid - from <= MAX_PROBES;
    if (!crept || census->needs_endings || now_ns - census->listed_ns >= RELIST_NS)
        list(census, now_ns);
    else
        for (uint32_t pid = from + 1; pid <= census->last_pid; pid++)
            probe(census, pid);
}
