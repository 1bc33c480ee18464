/* Prints the median CPU time, in ns, of each operation named. They take turns in short bursts, with
 * a rest after each for a dashboard to drain what was written. */
#include <countertop/probe.h>

#include "base/vec.h"
#include "probe/region.h"

enum {
    ROUNDS = 101,
    BURST = 8000,
    UNROLLED = 8,
};

/* Eight to a turn of the loop, whose own branch would otherwise hide so small a cost. */
#define OPERATION(name, ...)                                           \
    static void name(void)                                             \
    {                                                                  \
        for (int64_t i = 0; i < BURST; i += UNROLLED) {                \
            _Pragma("GCC unroll 8") for (int j = 0; j < UNROLLED; j++) \
            {                                                          \
                __VA_ARGS__;                                           \
                __asm__ volatile("" ::: "memory");                     \
            }                                                          \
        }                                                              \
    }

static volatile bool never;

static inline void read_clock(void)
{
    __asm__ volatile("" : : "r"(ct_ticks(true)));
}

static __attribute__((noinline)) void callee(void)
{
    __asm__ volatile("");
}

OPERATION(one_read, read_clock())
OPERATION(two_reads, read_clock(), read_clock())
OPERATION(branch, if (__builtin_expect(never, 0)) callee())
OPERATION(call, callee())
OPERATION(value, ct_probe_value("value", (double)(i + j)))
OPERATION(span, ct_probe_scope("span"))
OPERATION(count, ct_probe_count("count", 1))

static struct operation {
    const char *name;
    void (*run)(void);
    int64_t ns[ROUNDS];
} operations[] = {
    { .name = "read", .run = one_read }, { .name = "reads", .run = two_reads },
    { .name = "branch", .run = branch }, { .name = "call", .run = call },
    { .name = "value", .run = value },   { .name = "span", .run = span },
    { .name = "count", .run = count },
};

static struct operation *find(const char *name)
{
    for (size_t i = 0; i < CT_COUNT(operations); i++)
        if (ct_streq(operations[i].name, name))
            return &operations[i];
    exit(2);
}

static int by_length(const void *a, const void *b)
{
    return ct_order(*(const int64_t *)a, *(const int64_t *)b);
}

int main(int argc, char **argv)
{
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 1; i < argc; i++) {
            struct operation *operation = find(argv[i]);
            int64_t before_ns = ct_clock_ns(CLOCK_THREAD_CPUTIME_ID);
            operation->run();
            operation->ns[round] = ct_clock_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
        }
        ct_sleep_ns(30 * CT_MS);
    }
    for (int i = 1; i < argc; i++) {
        struct operation *operation = find(argv[i]);
        qsort(operation->ns, ROUNDS, sizeof *operation->ns, by_length);
        int64_t median_ns = operation->ns[ROUNDS / 2];
        printf("%s %.3f\n", operation->name, (double)median_ns / (double)BURST);
    }
    return 0;
}
