/* Measures a loop of two million instructions with the events named, or else with the cache's.
 * It is C and C++ alike. */
#include <countertop/probe.h>

static void loop(unsigned long count)
{
    ct_probe_scope("loop");
    do
        __asm__ volatile("" : "+r"(count));
    while (--count);
}

int main(int argc, char **argv)
{
    struct ct_counters counters;
    bool opened = argc > 1 ? ct_counters_open(&counters, argv[1], CT_THIS_THREAD)
                           : ct_counters_open_cache(&counters, CT_THIS_THREAD);
    if (!opened) {
        fprintf(stderr, "%s\n", counters.problem);
        return 1;
    }
    ct_counters_start(&counters);
    struct ct_capture before = ct_counters_capture(&counters);
    loop(1000000);
    struct ct_capture after = ct_counters_capture(&counters);
    struct ct_capture delta = ct_capture_delta(&before, &after);
    ct_capture_print(stdout, &delta);
    ct_probe_value("seconds", (double)delta.time_ns / 1e9);
    ct_counters_close(&counters);
}
