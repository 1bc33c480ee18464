#include "sources/process/descendants.h"

#include "base/map.h"
#include "base/units.h"
#include "sources/process/procfs.h"

void ct_list_descendants(pid_t pid, ct_ids *pids)
{
    struct ct_procfs procfs;
    struct ct_error ignored;
    ct_push(pids, (uint32_t)pid);
    if (!ct_procfs_open(&procfs, "", &ignored))
        return;
    ct_ids everyone = { 0 };
    ct_procfs_list(&procfs, ".", &everyone);
    struct ct_map parents = { 0 };
    struct ct_task_stat stat;
    ct_each(process, &everyone)
        if (ct_procfs_stat(&procfs, NULL, *process, &stat))
            ct_map_put(&parents, *process, stat.parent);
    ct_each(process, &everyone) {
        uint32_t above = ct_map_get(&parents, *process);
        /* An id that is used again during the scan could close a loop. */
        for (size_t steps = 0; above && above != (uint32_t)pid && steps < everyone.count; steps++)
            above = ct_map_get(&parents, above);
        if (above == (uint32_t)pid && *process != above)
            ct_push(pids, *process);
    }
    ct_map_fini(&parents);
    ct_vec_free(&everyone);
    ct_procfs_close(&procfs);
}

void ct_list_threads(uint32_t pid, ct_ids *tids)
{
    struct ct_procfs procfs;
    struct ct_error ignored;
    if (!ct_procfs_open(&procfs, "", &ignored))
        return;
    ct_ids found = { 0 };
    ct_procfs_list(&procfs, ct_show("%u/task", pid).text, &found);
    ct_append(tids, found.at, found.count);
    ct_vec_free(&found);
    ct_procfs_close(&procfs);
}

void ct_list_family_threads(pid_t pid, ct_ids *tids)
{
    ct_ids family = { 0 };
    ct_list_descendants(pid, &family);
    ct_each(process, &family)
        ct_list_threads(*process, tids);
    ct_vec_free(&family);
}
