#include "probe/refusal.h"

#include <criterion/criterion.h>
#include <errno.h>

static void expect_said(struct ct_refusal refusal, const char *cause, const char *remedy)
{
    struct ct_error err;
    refusal.has_perf |= refusal.errnum != ENOSYS;
    ct_refusal_explain(&refusal, &err);
    cr_expect(strstr(err.cause, cause) && strstr(err.remedy, remedy), "%s (%s)", err.cause,
              err.remedy);
}

#define REFUSAL(...) ((struct ct_refusal){ .errnum = __VA_ARGS__ })

Test(perf_refusal, each_paranoid_level_names_what_it_forbids)
{
    for (int level = -1; level <= 4; level++) {
        struct ct_refusal cpu = { EACCES, .whole_cpu = true, .kernel_too = true,
                                  .paranoid = level };
        struct ct_refusal kernel = { EACCES, .kernel_too = true, .paranoid = level };
        if (level > 2) {
            expect_said(REFUSAL(EACCES, .paranoid = level), "any use", "paranoid=2");
            expect_said(cpu, "CAP_SYS_ADMIN", "paranoid=0");
            continue;
        }
        expect_said(cpu, level > 0 ? "whole CPUs" : "needs a capability", "CAP_PERFMON");
        expect_said(kernel, level > 1 ? "kernel mode" : "needs a capability", "CAP_PERFMON");
    }
}

Test(perf_refusal, other_causes_are_not_blamed_on_the_paranoid_level)
{
    expect_said(REFUSAL(EPERM, .paranoid = 4, .filtered = true, .refuses_anything = true),
                "seccomp", "PERFMON");
    expect_said(REFUSAL(EACCES, .paranoid = 2, .pid = 1), "another user's", "owner");
    expect_said(REFUSAL(EACCES, .paranoid = 3, .privileged = true), "policy", "SELinux");
    expect_said(REFUSAL(EACCES, .paranoid = 2, .hardware = true, .is_virtual = true),
                "virtual machine", "pmu=on");
    expect_said(REFUSAL(ENOENT, .hardware = true, .has_pmu = true), "CPU does not", "list events");
    expect_said(REFUSAL(EMFILE, .descriptor_limit = 1024), "1024", "ulimit");
    expect_said(REFUSAL(ENOSYS), "no perf events", "CONFIG_PERF_EVENTS");
}
