/* The counting units that the kernel describes under /sys/bus/event_source/devices. All that is
 * known of them comes from there, so a CPU newer than any library works too. */
#pragma once

#include "base/text.h"
#include "probe/generic.h"

enum ct_pmu_kind {
    CT_PMU_OTHER,  /* follows a thread or a CPU without being the core's own: software, msr */
    CT_PMU_CORE,   /* a hybrid CPU has one for each type of core */
    CT_PMU_UNCORE, /* counts a whole package, through the CPUs named here */
};

struct ct_pmu {
    char *name, *folder;
    uint32_t type;
    enum ct_pmu_kind kind;
    ct_ids cpus; /* empty for all of them */
};

struct ct_pmus {
    CT_VEC(struct ct_pmu) all;
    size_t core_types;
};

/* One way to count an event. */
struct ct_encoding {
    struct perf_event_attr attr;
    const struct ct_pmu *pmu; /* NULL for what the kernel counts in software */
};

/* What a PMU's terms say besides the encoding. */
struct ct_pmu_extras {
    double scale;
    char unit[32];
    char name[128]; /* from name=, or "" */
};

void ct_pmus_init(struct ct_pmus *pmus, const char *root);
void ct_pmus_fini(struct ct_pmus *pmus);

/* `uncore_imc` and `imc` both name uncore_imc_0, uncore_imc_1 and so on. */
bool ct_pmu_is_named(const struct ct_pmu *pmu, const char *name);
bool ct_pmu_covers(const struct ct_pmu *pmu, uint32_t cpu);
/* Appends the names of its ready-made events. */
void ct_pmu_aliases(const struct ct_pmu *pmu, ct_strings *names);
/* The terms that a ready-made event stands for, for the caller to free; NULL if there is none. */
char *ct_pmu_alias_terms(const struct ct_pmu *pmu, const char *alias);
/* Encodes what stands between the slashes of pmu/event=0x3c,inv/ or pmu/alias/. */
bool ct_pmu_encode(const struct ct_pmu *pmu, const char *terms, struct perf_event_attr *attr,
                   struct ct_pmu_extras *extras, struct ct_error *err);
