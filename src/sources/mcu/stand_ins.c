#include "sources/mcu/mcu.h"

static bool refuse_calls(struct ct_host *host, struct ct_error *err)
{
    (void)host;
    return ct_reject(
        err,
        "use --profile; or write a number to a variable on entry and 0 on exit, and "
        "watch it with by=trace,as=span; or time interrupts with -s swo,exceptions=yes",
        "-f cannot time a microcontroller's calls without halting the core");
}

static const struct ct_source calls_source = {
    .version = CT_SOURCE_VERSION,
    .size = sizeof(struct ct_source),
    .name = "calls",
    .flags = CT_SOURCE_FROM_START,
    .open = refuse_calls,
    .poll = refuse_calls,
};

const struct ct_source *const ct_mcu_stand_ins[] = { &ct_mcu_counters_source,
                                                     &ct_mcu_profile_source, &calls_source, NULL };
