/* The floor for polling counters: read-groups INTERVAL_US POLLS EVENT... opens the events as one
 * group on each CPU, reads them so many times, and prints how many polls it was in time for. */
#include "base/clock.h"
#include "probe/generic.h"

#include <unistd.h>

int main(int argc, char **argv)
{
    static int leaders[4096];
    int cpus = (int)CT_MIN(sysconf(_SC_NPROCESSORS_ONLN), (long)CT_COUNT(leaders));
    for (int cpu = 0; cpu < cpus; cpu++) {
        for (int i = 3; i < argc; i++) {
            struct perf_event_attr attr = { .read_format = PERF_FORMAT_GROUP };
            int fd = ct_generic_encode(argv[i], &attr)
                         ? ct_perf_event_open(&attr, -1, cpu, i > 3 ? leaders[cpu] : -1, 0)
                         : -1;
            if (fd < 0)
                return 1;
            if (i == 3)
                leaders[cpu] = fd;
        }
    }
    int64_t interval_ns = strtol(argv[1], NULL, 10) * CT_US, start_ns = ct_now_ns();
    long made = 0;
    for (int64_t poll = 1, polls = strtol(argv[2], NULL, 10); poll <= polls; made++) {
        struct timespec due = ct_timespec(start_ns + poll * interval_ns);
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
        uint64_t values[64];
        for (int cpu = 0; cpu < cpus; cpu++)
            if (read(leaders[cpu], values, sizeof values) < 0)
                return 1;
        poll = (ct_now_ns() - start_ns) / interval_ns + 1;
    }
    printf("%ld\n", made);
    return 0;
}
