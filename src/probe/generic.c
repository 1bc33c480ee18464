#include "probe/generic.h"

#include <strings.h>
#include <sys/syscall.h>
#include <unistd.h>

#define HARDWARE(id) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##id
#define SOFTWARE(id) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##id

/* Spellings are separated by bars, the usual one first. */
static const struct {
    const char *spellings;
    uint32_t type;
    uint64_t config;
    const char *help;
} plain[] = {
    { "cycles|cpu-cycles", HARDWARE(CPU_CYCLES), "Core clock cycles while not halted" },
    { "instructions", HARDWARE(INSTRUCTIONS), "Instructions retired" },
    { "cache-references", HARDWARE(CACHE_REFERENCES), "Cache accesses, usually of the last level" },
    { "cache-misses", HARDWARE(CACHE_MISSES), "Cache misses, usually of the last level" },
    { "branches|branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS), "Branches retired" },
    { "branch-misses", HARDWARE(BRANCH_MISSES), "Branches that were mispredicted" },
    { "bus-cycles", HARDWARE(BUS_CYCLES), "Bus clock cycles" },
    { "stalled-cycles-frontend|idle-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND),
      "Cycles spent waiting for instructions" },
    { "stalled-cycles-backend|idle-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND),
      "Cycles spent waiting for data or an execution unit" },
    { "ref-cycles", HARDWARE(REF_CPU_CYCLES), "Cycles at the nominal frequency while not halted" },
    { "task-clock", SOFTWARE(TASK_CLOCK), "Time on a CPU" },
    { "cpu-clock", SOFTWARE(CPU_CLOCK), "Time by each CPU's own clock" },
    { "page-faults|faults", SOFTWARE(PAGE_FAULTS), "Page faults" },
    { "minor-faults", SOFTWARE(PAGE_FAULTS_MIN), "Page faults served from memory" },
    { "major-faults", SOFTWARE(PAGE_FAULTS_MAJ), "Page faults that waited for a disk" },
    { "context-switches|cs", SOFTWARE(CONTEXT_SWITCHES), "Switches from one thread to another" },
    { "cpu-migrations|migrations", SOFTWARE(CPU_MIGRATIONS), "Moves of a thread to another CPU" },
    { "cgroup-switches", SOFTWARE(CGROUP_SWITCHES), "Switches to a thread of another cgroup" },
    { "alignment-faults", SOFTWARE(ALIGNMENT_FAULTS), "Unaligned accesses fixed by the kernel" },
    { "emulation-faults", SOFTWARE(EMULATION_FAULTS), "Instructions emulated by the kernel" },
};

/* A cache event is a cache, an operation and a result. Each table is in the kernel's order. */
enum {
    LOADS = 1 << PERF_COUNT_HW_CACHE_OP_READ,
    STORES = 1 << PERF_COUNT_HW_CACHE_OP_WRITE,
    PREFETCHES = 1 << PERF_COUNT_HW_CACHE_OP_PREFETCH,
};

static const struct {
    const char *spellings, *help;
    unsigned operations;
} caches[] = {
    { "L1-dcache|l1-d|l1d|L1-data", "Level 1 data cache", LOADS | STORES | PREFETCHES },
    { "L1-icache|l1-i|l1i|L1-instruction", "Level 1 instruction cache", LOADS | PREFETCHES },
    { "LLC|L2", "Last-level cache", LOADS | STORES | PREFETCHES },
    { "dTLB|d-tlb|Data-TLB", "Data TLB", LOADS | STORES | PREFETCHES },
    { "iTLB|i-tlb|Instruction-TLB", "Instruction TLB", LOADS },
    { "branch|bpu|btb|bpc", "Branch predictor", LOADS },
    { "node", "Local memory", LOADS | STORES | PREFETCHES },
};

static const struct {
    const char *spellings, *one, *many;
} operations[] = {
    { "load|loads|read", "load", "loads" },
    { "store|stores|write", "store", "stores" },
    { "prefetch|prefetches|speculative-read|speculative-load", "prefetch", "prefetches" },
};

static const char *const results[] = { "refs|reference|ops|access", "misses|miss" };

static uint64_t cache_config(size_t cache, size_t operation, size_t result)
{
    return cache + 0x100 * operation + 0x10000 * result;
}

static int first_length(const char *spellings)
{
    return (int)strcspn(spellings, "|");
}

static void describe_cache_event(size_t cache, size_t operation, bool misses,
                                 struct ct_generic_event *event)
{
    const char *what = misses ? operations[operation].one : operations[operation].many;
    snprintf(event->name, sizeof event->name, "%.*s-%s%s", first_length(caches[cache].spellings),
             caches[cache].spellings, what, misses ? "-misses" : "");
    snprintf(event->help, sizeof event->help, "%s: %s%s", caches[cache].help,
             operations[operation].many, misses ? " that missed" : "");
    event->type = PERF_TYPE_HW_CACHE;
    event->config = cache_config(cache, operation, misses);
}

bool ct_generic_at(size_t index, struct ct_generic_event *event)
{
    if (index < CT_COUNT(plain)) {
        const char *spellings = plain[index].spellings;
        snprintf(event->name, sizeof event->name, "%.*s", first_length(spellings), spellings);
        snprintf(event->help, sizeof event->help, "%s", plain[index].help);
        event->type = plain[index].type;
        event->config = plain[index].config;
        return true;
    }
    index -= CT_COUNT(plain);
    for (size_t cache = 0; cache < CT_COUNT(caches); cache++) {
        for (size_t operation = 0; operation < CT_COUNT(operations); operation++) {
            if (!(caches[cache].operations & 1U << operation))
                continue;
            if (index < CT_COUNT(results)) {
                describe_cache_event(cache, operation, index, event);
                return true;
            }
            index -= CT_COUNT(results);
        }
    }
    return false;
}

/* Takes one of the spellings off the front of *text, and the hyphen before the next word. */
static bool take(const char **text, const char *spellings)
{
    for (const char *word = spellings; *word;) {
        size_t length = strcspn(word, "|");
        if (strncasecmp(*text, word, length) == 0) {
            const char *after = *text + length;
            if (!*after || (*after == '-' && after[1])) {
                *text = after + (*after == '-');
                return true;
            }
        }
        word += length + (word[length] == '|');
    }
    return false;
}

/* As in perf, the operation is a load and the result an access unless the name says otherwise. */
static bool encode_cache_event(const char *name, struct perf_event_attr *attr)
{
    size_t cache = 0, operation = 0, result = 0;
    while (cache < CT_COUNT(caches) && !take(&name, caches[cache].spellings))
        cache++;
    if (cache == CT_COUNT(caches))
        return false;
    while (operation < CT_COUNT(operations) && !take(&name, operations[operation].spellings))
        operation++;
    while (result < CT_COUNT(results) && !take(&name, results[result]))
        result++;
    /* A bare `branch` or `tlb` is left free to name a set. */
    if (*name || (operation == CT_COUNT(operations) && result == CT_COUNT(results)))
        return false;
    operation %= CT_COUNT(operations);
    if (!(caches[cache].operations & 1U << operation))
        return false;
    attr->type = PERF_TYPE_HW_CACHE;
    attr->config = cache_config(cache, operation, result % CT_COUNT(results));
    return true;
}

static bool encode_raw(const char *name, struct perf_event_attr *attr)
{
    if (*name != 'r')
        return false;
    const char *code = name + (ct_starts_with(name, "r0x") ? 3 : 1);
    size_t digits = strspn(code, "0123456789abcdefABCDEF");
    if (!digits || digits > 16 || code[digits])
        return false;
    attr->type = PERF_TYPE_RAW;
    attr->config = strtoull(code, NULL, 16);
    return true;
}

bool ct_generic_encode(const char *name, struct perf_event_attr *attr)
{
    for (size_t i = 0; i < CT_COUNT(plain); i++) {
        const char *rest = name;
        if (take(&rest, plain[i].spellings) && !*rest) {
            attr->type = plain[i].type;
            attr->config = plain[i].config;
            return true;
        }
    }
    return encode_cache_event(name, attr) || encode_raw(name, attr);
}

/* p, P, S, W and b matter only to perf's own sampling and grouping, and are accepted unheeded. */
static const char modifiers[] = "ukhIGHDepPSWb";

const char *ct_modifiers_find(const char *name)
{
    const char *colon = strrchr(name, ':');
    bool found = colon && colon[1] && !colon[1 + strspn(colon + 1, modifiers)];
    return found ? colon : name + strlen(name);
}

bool ct_modifiers_apply(const char *letters, struct perf_event_attr *attr)
{
    if (strpbrk(letters, "ukh")) {
        attr->exclude_user = !strchr(letters, 'u');
        attr->exclude_kernel = !strchr(letters, 'k');
        attr->exclude_hv = !strchr(letters, 'h');
    }
    if (strpbrk(letters, "GH")) {
        attr->exclude_guest = !strchr(letters, 'G');
        attr->exclude_host = !strchr(letters, 'H');
    }
    attr->exclude_idle = strchr(letters, 'I') != NULL;
    attr->pinned = strchr(letters, 'D') != NULL;
    attr->exclusive = strchr(letters, 'e') != NULL;
    return !letters[strspn(letters, modifiers)];
}

bool ct_attr_is_hardware(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE ||
           attr->type == PERF_TYPE_RAW;
}

bool ct_attr_is_clock(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_SOFTWARE &&
           (attr->config == PERF_COUNT_SW_TASK_CLOCK || attr->config == PERF_COUNT_SW_CPU_CLOCK);
}

bool ct_attr_is_kernel_only(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_SOFTWARE && (attr->config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
                                                attr->config == PERF_COUNT_SW_CPU_MIGRATIONS ||
                                                attr->config == PERF_COUNT_SW_CGROUP_SWITCHES);
}

uint64_t ct_scale_count(uint64_t value, uint64_t enabled_ns, uint64_t running_ns)
{
    if (running_ns >= enabled_ns)
        return value;
    /* Only the part that was missed goes through floating point, so the rest stays exact. */
    double missed = (double)value * (double)(enabled_ns - running_ns) / (double)running_ns + 0.5;
    uint64_t scaled;
    if (missed >= 0x1p64 || __builtin_add_overflow(value, (uint64_t)missed, &scaled))
        return UINT64_MAX;
    return scaled;
}

int ct_perf_event_open(const struct perf_event_attr *attr, pid_t pid, int cpu, int leader_fd,
                       unsigned long flags)
{
    struct perf_event_attr sized = *attr;
    sized.size = sizeof sized;
    return (int)syscall(SYS_perf_event_open, &sized, pid, cpu, leader_fd,
                        flags | PERF_FLAG_FD_CLOEXEC);
}
