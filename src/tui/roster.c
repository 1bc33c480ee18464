#include "tui/roster.h"

#include "base/text.h"
#include "tui/meters.h"

/* The first glob that matches gives a signal's rank among the counters. Those that the user asked
 * for match none but the star, and so come before the ones that are always there. */
static const struct {
    const char *glob;
    int rank; /* 0 leaves it to other panels and screens */
} ranks[] = {
    { "cpu.switches", 7 },
    { "cpu.interrupts", 7 },
    { "cpu.forks", 7 },
    { "cpu.*", 0 },
    { "memory.*", 0 },
    { "sensor.*", 0 },
    { "workload.threads", 0 },
    { "workload.user", 0 },
    { "workload.system", 0 },
    { "*.slowdown", 0 },
    { "var.*", 5 },
    { "perf.*", 2 },
    { "workload.cpu", 3 },
    { "workload.memory", 3 },
    { "workload.disk_*", 6 },
    { "workload.major_*", 6 },
    { "workload.wait", 8 },
    { "workload.*", 4 },

    { "disk.*", 7 },
    { "net.*", 7 },
    { "pressure.*", 8 },
    { "*", 1 },
};

static int rank_of(const struct ct_def *def)
{
    size_t i = 0;
    while (!ct_glob_match(ranks[i].glob, def->signal.name))
        i++;
    return ranks[i].rank;
}

/* An instance that is not a CPU or a thread, of a signal that says how full something is. */
static bool is_unit(const struct ct_track *track)
{
    const struct ct_signal *signal = track->signal;
    if (ct_starts_with(signal->name, "memory."))
        return ct_streq(signal->name, "memory.used") || ct_streq(signal->name, "memory.swap");
    if (ct_track_is_all(track) || signal->kind > CT_GAUGE || signal->flags & CT_PINNED)
        return false;
    return ct_ends_with(signal->name, ".busy") || ct_streq(signal->name, "sensor.power") ||
           (ct_starts_with(signal->name, "perf.") && ct_starts_with(track->instance, "package"));
}

void ct_roster_update(struct ct_roster *roster, const struct ct_catalog *catalog)
{
    enum {
        LAST_RANK = 8
    };
    if (roster->revision == catalog->revision)
        return;
    roster->revision = catalog->revision;
    roster->cores.count = roster->units.count = roster->counters.count = roster->threads.count = 0;
    ct_tracks ranked[LAST_RANK + 1] = { 0 };
    ct_each(it, &catalog->defs) {
        const struct ct_def *def = *it;
        struct ct_track *all = ct_find_instance(catalog, def, NULL);
        ct_tracks *own = ct_streq(def->signal.name, "cpu.busy")       ? &roster->cores
                         : ct_streq(def->signal.name, "workload.cpu") ? &roster->threads
                                                                      : NULL;
        if (all && def->signal.kind != CT_EVENT)
            ct_push(&ranked[rank_of(def)], all);
        ct_each(track, &def->tracks)
            if (own ? *track != all : is_unit(*track))
                ct_push(own ? own : &roster->units, *track);
    }
    for (int rank = 0; rank <= LAST_RANK; rank++) {
        ct_append(&roster->counters, ranked[rank].at, rank ? ranked[rank].count : 0);
        ct_vec_free(&ranked[rank]);
    }
    ct_sort(&roster->cores, ct_topology_order);
}

void ct_roster_fini(struct ct_roster *roster)
{
    ct_vec_free(&roster->cores);
    ct_vec_free(&roster->units);
    ct_vec_free(&roster->counters);
    ct_vec_free(&roster->threads);
}
