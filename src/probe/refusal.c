#include "probe/refusal.h"

#include <errno.h>
#include <glob.h>
#include <inttypes.h>
#include <linux/capability.h>
#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#if defined(__x86_64__) || defined(__i386__)
#include <cpuid.h>
#endif

/* Finds the first line of a file that starts with key and holds `then`, and reads a number after
 * the key. */
static bool find_line(const char *path, const char *key, const char *then, int base,
                      long long *number)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    char *line = NULL;
    size_t room = 0;
    bool found = false;
    while (!found && getline(&line, &room, file) > 0)
        found = ct_starts_with(line, key) && strstr(line, then);
    if (found && number)
        *number = strtoll(line + strlen(key), NULL, base);
    free(line);
    fclose(file);
    return found;
}

static bool exists(const char *pattern)
{
    glob_t matches;
    bool found = glob(pattern, GLOB_NOSORT | GLOB_BRACE, NULL, &matches) == 0;
    globfree(&matches);
    return found;
}

static bool is_privileged(void)
{
    long long effective = 0;
    find_line("/proc/self/status", "CapEff:", "", 16, &effective);
    bool in_container_namespace = exists("/proc/self/uid_map") &&
                                  !find_line("/proc/self/uid_map", "", " 4294967295", 10, NULL);
    return (effective & (1LL << CAP_PERFMON | 1LL << CAP_SYS_ADMIN)) && !in_container_namespace;
}

static bool is_virtual(void)
{
#if defined(__x86_64__) || defined(__i386__)
    unsigned eax, ebx, ecx = 0, edx, hypervisor = 1U << 31;
    return __get_cpuid(1, &eax, &ebx, &ecx, &edx) && ecx & hypervisor;
#else
    static const char *const makers[] = { "QEMU", "Amazon EC2", "Google", "VMware", "Xen" };
    for (size_t i = 0; i < CT_COUNT(makers); i++)
        if (find_line("/sys/class/dmi/id/sys_vendor", makers[i], "", 10, NULL))
            return true;
    return find_line("/proc/device-tree/compatible", "linux,dummy-virt", "", 10, NULL);
#endif
}

/* Where there is no PMU, every run has several events refused. This is found out once for all. */
static struct {
    bool has_pmu, is_virtual;
} machine;

static void investigate_machine(void)
{
    machine.has_pmu = exists("/sys/bus/event_source/devices/{cpu/type,*/cpus,cpum_cf/type}");
    machine.is_virtual = !machine.has_pmu && is_virtual();
}

static bool refuses_anything(void)
{
    struct perf_event_attr harmless = { .type = PERF_TYPE_SOFTWARE,
                                        .config = PERF_COUNT_SW_DUMMY,
                                        .disabled = 1,
                                        .exclude_kernel = 1,
                                        .exclude_hv = 1 };
    int fd = ct_perf_event_open(&harmless, 0, -1, -1, 0);
    if (fd >= 0)
        close(fd);
    return fd < 0;
}

static bool is_denial(int errnum)
{
    return errnum == EACCES || errnum == EPERM || errnum == ENOSYS;
}

void ct_refusal_investigate(struct ct_refusal *refusal)
{
    struct rlimit limit = { 0 };
    getrlimit(RLIMIT_NOFILE, &limit);
    refusal->descriptor_limit = limit.rlim_cur;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, investigate_machine);
    refusal->has_pmu = machine.has_pmu;
    refusal->is_virtual = machine.is_virtual;
    if (!is_denial(refusal->errnum))
        return;
    long long paranoid = 2, seccomp = 0;
    refusal->has_perf = find_line("/proc/sys/kernel/perf_event_paranoid", "", "", 10, &paranoid);
    refusal->paranoid = (int)paranoid;
    find_line("/proc/self/status", "Seccomp:", "", 10, &seccomp);
    refusal->filtered = seccomp != 0;
    refusal->privileged = is_privileged();
    refusal->refuses_anything = refuses_anything();
}

static bool explain_paranoia(const struct ct_refusal *refusal, int needed, struct ct_error *err)
{
    /* Levels 3 and 4 are Debian's and Ubuntu's, and their patches ask for more than CAP_PERFMON. */
    bool total = refusal->paranoid > 2;
    const char *forbidden = total         ? "any use of perf events"
                            : needed == 0 ? "counting whole CPUs"
                                          : "counting in kernel mode";
    const char *capability = total ? "CAP_SYS_ADMIN" : "CAP_PERFMON";
    char remedy[sizeof err->remedy];
    snprintf(remedy, sizeof remedy,
             "run as root or with %s, or `sudo sysctl kernel.perf_event_paranoid=%d`%s", capability,
             needed, needed == 0 && !total ? "; your own programs can be counted as it is" : "");
    return ct_fail(err, remedy, "kernel.perf_event_paranoid is %d, which forbids %s without %s",
                   refusal->paranoid, forbidden, capability);
}

static bool explain_denial(const struct ct_refusal *refusal, struct ct_error *err)
{
    /* The paranoid level answers EACCES; filters answer EPERM or ENOSYS by convention. */
    int needed = refusal->whole_cpu ? 0 : refusal->kernel_too ? 1 : 2;
    bool too_paranoid = !refusal->privileged && refusal->paranoid > needed;
    if (refusal->errnum == ENOSYS && !refusal->has_perf)
        return ct_fail(err, "use a kernel built with CONFIG_PERF_EVENTS",
                       "this kernel has no perf events");
    if (refusal->filtered && refusal->refuses_anything &&
        (refusal->errnum != EACCES || refusal->paranoid <= 2))
        return ct_fail(err, "allow the call; in Docker, add `--cap-add PERFMON`",
                       "a seccomp filter blocks perf_event_open");
    if (too_paranoid)
        return explain_paranoia(refusal, needed, err);
    if (!refusal->privileged && refusal->pid && !refusal->refuses_anything)
        return ct_fail(err, "run as its owner, as root or with CAP_PERFMON",
                       "process %d is another user's, or has changed its privileges", refusal->pid);
    if (!refusal->privileged && !refusal->refuses_anything)
        return ct_fail(err, "run as root or with CAP_PERFMON",
                       "this event needs a capability that the process lacks");
    return ct_fail(err, "look for a denial by SELinux, AppArmor or lockdown in the kernel's log",
                   "the kernel's security policy refuses perf events (%s)",
                   strerror(refusal->errnum));
}

bool ct_refusal_explain(const struct ct_refusal *refusal, struct ct_error *err)
{
    /* No privilege would conjure up a PMU, so this comes before what errno says. */
    if (refusal->hardware && !refusal->has_pmu) {
        if (refusal->is_virtual)
            return ct_fail(err,
                           "enable the virtual PMU (QEMU: -cpu host,pmu=on) or use bare metal; "
                           "software events such as `-e sched` work here",
                           "this virtual machine has no hardware counters (no PMU)");
        return ct_fail(err,
                       "look for `PMU` in the kernel's log; software events such as `-e sched` "
                       "work here",
                       "the kernel found no hardware counters (no PMU)");
    }
    if (is_denial(refusal->errnum))
        return explain_denial(refusal, err);
    switch (refusal->errnum) {
    case EMFILE:
    case ENFILE:
        return ct_fail(err, "raise `ulimit -Hn`, or count fewer events, CPUs or threads",
                       "each counter takes a file descriptor, and the limit is %" PRIu64,
                       refusal->descriptor_limit);
    case ENOENT:
    case ENODEV:
    case ENXIO:
        return ct_fail(err, "`countertop list events` shows the others",
                       "this %s does not have the event", refusal->hardware ? "CPU" : "kernel");
    case EINVAL:
    case EOPNOTSUPP:
        return ct_fail(err,
                       refusal->whole_cpu ? "try it without modifiers"
                                          : "try it without modifiers, or for the whole machine",
                       "the kernel cannot count the event in this way");
    case ESRCH:
        return ct_fail(err, "", "the process has ended");
    case EBUSY:
        return ct_fail(err, "stop the other profiler", "another program holds the counters");
    case ENOSPC:
        return ct_fail(err, "remove a watchpoint", "every debug register is in use");
    default:
        return ct_fail(err, "", "perf_event_open failed: %s", strerror(refusal->errnum));
    }
}
