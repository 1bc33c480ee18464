#include "sources/functions/probed.h"

#include "base/file.h"
#include "base/thread.h"
#include "base/units.h"

#include <errno.h>

enum {
    MOST_PROCESSES = 256,
    MOST_SINGLE_PROBES = 200, /* which take some ten seconds to remove */
};

/* One probe. Its id is its index plus one. */
struct ct_probed_site {
    struct ct_gateway gateway;
    struct ct_body body; /* without its gateways */
    uint32_t function;
    uint32_t lost;
    bool is_go;
};

/* The probes of one item in one file. */
struct ct_probe_set {
    char *item; /* NULL once it is removed */
    int file_fd;
    ct_uprobe_list list;
};

struct ct_probe_link {
    uint32_t pid;
    size_t set;
    ct_ids fds;
};

/* ---- Links ---- */

static bool link_set(struct ct_probed *probed, size_t index, uint32_t pid)
{
    const struct ct_probe_set *set = &probed->sets.at[index];
    struct ct_probe_link *link =
        ct_push(&probed->links, (struct ct_probe_link){ pid, .set = index });
    return ct_uprobes_attach(&probed->uprobes, set->file_fd, &set->list, (pid_t)pid, &link->fds);
}

static void *close_link(void *fds)
{
    ct_close_all(fds);
    free(fds);
    return NULL;
}

static pthread_t start_closing(const struct ct_probe_link *link)
{
    ct_ids *fds = ct_new(ct_ids);
    *fds = link->fds;
    return ct_thread_start("unprobe", close_link, fds);
}

/* Closing one waits for every CPU to pass a quiet point, and hits would be lost meanwhile. */
static void unlink_where(struct ct_probed *probed, uint32_t pid, size_t set)
{
    for (size_t i = probed->links.count; i--;) {
        struct ct_probe_link *link = &probed->links.at[i];
        if (link->pid == pid || link->set == set) {
            pthread_detach(start_closing(link));
            ct_erase(&probed->links, i, 1);
        }
    }
}

bool ct_probed_add_process(struct ct_probed *probed, uint32_t pid)
{
    if (ct_ids_have(&probed->pids, pid))
        return true;
    bool ok = probed->pids.count < MOST_PROCESSES;
    if (ok)
        ct_push(&probed->pids, pid);
    for (size_t i = 0; ok && i < probed->sets.count; i++)
        ok = !probed->sets.at[i].item || link_set(probed, i, pid);
    return ok;
}

void ct_probed_remove_process(struct ct_probed *probed, uint32_t pid)
{
    unlink_where(probed, pid, SIZE_MAX);
    for (size_t i = probed->pids.count; i--;)
        if (probed->pids.at[i] == pid)
            ct_erase(&probed->pids, i, 1);
}

/* ---- Sets ---- */

bool ct_function_decode(struct ct_module *module, const struct ct_function *function,
                        struct ct_body *body, struct ct_error *err)
{
    const struct ct_symbol *hot = function->symbol, *cold = function->cold;
    *body = (struct ct_body){ .parts = { { hot->address, hot->address + hot->size },
                                         { cold ? cold->address : 0,
                                           cold ? cold->address + cold->size : 0 } } };
    if (hot->is_indirect)
        return ct_fail(err,
                       ct_show("name its versions, as in `__%s_*`; that may need debug symbols",
                               function->name)
                           .text,
                       "it only picks a version of itself for this CPU");
    return ct_body_decode(body, module, err);
}

static bool add_function(struct ct_probed *probed, struct ct_probe_set *set,
                         struct ct_module *module, const struct ct_function *function, bool is_go,
                         struct ct_error *err)
{
    struct ct_body body;
    size_t most = probed->uprobes.is_one_by_one ? MOST_SINGLE_PROBES : CT_MAX_UPROBES - 1;
    bool ok = ct_function_decode(module, function, &body, err) &&
              (probed->sites.count + body.gateways.count <= most ||
               ct_fail(err, "choose fewer functions", "the limit of %zu probes is reached", most));
    uint32_t id = ok ? ct_timing_declare(probed->timing, function->name, set->item) : 0;
    for (size_t i = 0; id && i < body.gateways.count; i++) {
        const struct ct_gateway *gateway = &body.gateways.at[i];
        ct_push(&probed->sites,
                (struct ct_probed_site){
                    *gateway, { .parts = { body.parts[0], body.parts[1] } }, id, .is_go = is_go });
        ct_push(&set->list, (struct ct_uprobe){
                                ct_module_offset_of(module, gateway->address),
                                ct_uprobe_cookie((uint32_t)probed->sites.count, gateway, is_go) });
    }
    ct_vec_free(&body.gateways);
    return ok || ct_error_within(err, "`%s` is not timed", function->name);
}

bool ct_probed_add(struct ct_probed *probed, const char *item, struct ct_module *module,
                   const ct_functions *functions, struct ct_error *err)
{
    struct ct_host *host = probed->timing->tasks->host;
    if (!probed->is_open && !(probed->is_open = ct_uprobes_init(&probed->uprobes, host->pid, err)))
        return false;
    bool is_go = ct_module_has_symbol(module, "runtime.main"), has_any = false;
    struct ct_probe_set *set = ct_push(
        &probed->sets, (struct ct_probe_set){ ct_strdup(item), .file_fd = module->file.fd });
    ct_each(function, functions) {
        if (add_function(probed, set, module, function, is_go, err))
            has_any = true;
        else if (functions->count > 1)
            host->problem(host, function->name, err);
    }
    if (!set->list.count)
        ct_replace(&set->item, NULL);
    for (size_t i = 0; set->item && i < probed->pids.count; i++)
        if (!link_set(probed, probed->sets.count - 1, probed->pids.at[i]) && errno != ESRCH)
            return ct_fail(err, "choose other functions", "the kernel would not probe %s: %s",
                           ct_module_name(module), strerror(errno));
    return has_any;
}

void ct_probed_remove(struct ct_probed *probed, const char *item)
{
    ct_each(set, &probed->sets) {
        if (set->item && ct_streq(set->item, item)) {
            unlink_where(probed, 0, (size_t)(set - probed->sets.at));
            ct_replace(&set->item, NULL);
        }
    }
}

void ct_probed_fini(struct ct_probed *probed)
{
    CT_VEC(pthread_t) closers = { 0 };
    ct_each(link, &probed->links)
        ct_push(&closers, start_closing(link));
    if (probed->is_open)
        ct_uprobes_fini(&probed->uprobes);
    ct_each(closer, &closers)
        pthread_join(*closer, NULL);
    ct_each(set, &probed->sets) {
        free(set->item);
        ct_vec_free(&set->list);
    }
    ct_vec_free(&closers);
    ct_vec_free(&probed->sites);
    ct_vec_free(&probed->sets);
    ct_vec_free(&probed->links);
    ct_vec_free(&probed->pids);
}

/* ---- Hits ---- */

/* What a gateway does this time, if anything, besides entering. */
static unsigned role_taken(const struct ct_probed_site *site, uint64_t detail)
{
    const struct ct_gateway *gateway = &site->gateway;
    uint64_t destination = gateway->address + detail;
    if (gateway->condition != CT_ALWAYS_TAKEN && !ct_x86_holds(gateway->condition, detail))
        return 0;
    if (gateway->target != CT_NO_REGISTER && destination != site->body.parts[0].start &&
        ct_body_holds(&site->body, destination))
        return 0;
    return gateway->roles;
}

static void take_hit(struct ct_probed *probed, const struct ct_uprobe_hit *hit)
{
    const struct ct_probed_site *site = &probed->sites.at[hit->id - 1];
    struct ct_call_edge edge = { site->function,
                                 hit->tid,
                                 (uint16_t)(hit->cpu + 1),
                                 hit->time_ns,
                                 .sp = site->is_go ? 0 : hit->stack,
                                 .goroutine = site->is_go ? hit->stack : 0 };
    if ((int32_t)(hit->lost - probed->lost_before_hit) > 0) {
        probed->lost_before_hit = hit->lost;
        ct_timing_forget(probed->timing, 0, true);
    }
    probed->overhead_ns += (uint64_t)probed->uprobes.cost_ns[site->gateway.is_simulated];
    unsigned roles = role_taken(site, hit->detail);
    if (site->gateway.roles & CT_GATEWAY_ENTERS)
        ct_timing_enter(probed->timing, &edge);
    if (roles & CT_GATEWAY_LOOPS)
        ct_timing_loop(probed->timing, &edge);
    if (roles & CT_GATEWAY_LEAVES)
        ct_timing_leave(probed->timing, &edge);
}

static void count_losses(struct ct_probed *probed)
{
    uint32_t total = ct_uprobes_lost(&probed->uprobes, 0);
    if (total == probed->lost_counted)
        return;
    probed->lost_counted = total;
    ct_each(site, &probed->sites) {
        uint32_t lost = ct_uprobes_lost(&probed->uprobes, (uint32_t)(site - probed->sites.at) + 1);
        if (lost != site->lost && site->gateway.roles & CT_GATEWAY_ENTERS)
            ct_timing_lose(probed->timing, site->function, lost - site->lost, 0);
        site->lost = lost;
    }
}

size_t ct_probed_drain(struct ct_probed *probed, size_t most)
{
    size_t count = 0;
    if (!probed->is_open)
        return 0;
    for (const struct ct_uprobe_hit *hit; count < most && (hit = ct_uprobes_next(&probed->uprobes));
         count++)
        if (hit->id - 1U < probed->sites.count)
            take_hit(probed, hit);
    ct_uprobes_release(&probed->uprobes);
    count_losses(probed);
    return count;
}
