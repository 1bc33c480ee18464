#include "sources/perf/names.h"

#include "support/scratch.h"

#include <criterion/criterion.h>
#include <linux/hw_breakpoint.h>

static struct ct_event_names names;
static struct ct_event_spec spec;
static struct ct_error err;

static void describe(const char *file, const char *text)
{
    char *path = ct_format("sys/bus/event_source/devices/%s", file);
    scratch_write(path, "%s\n", text);
    free(path);
}

static void a_server(void)
{
    describe("cpu/type", "4");
    describe("cpu/format/event", "config:0-7,32-35");
    describe("cpu/format/umask", "config:8-15");
    describe("cpu/format/inv", "config:23");
    describe("cpu/format/ldlat", "config1:0-15");
    describe("cpu/events/mem-loads", "event=0xcd,umask=0x1,ldlat=3");
    describe("cpu/events/open-ended", "event=0x10,umask=?");
    describe("power/type", "20");
    describe("power/cpumask", "0,8");
    describe("power/format/event", "config:0-7");
    describe("power/events/energy-pkg", "event=0x02");
    describe("power/events/energy-pkg.scale", "2.3283064365386962890625e-10");
    describe("power/events/energy-pkg.unit", "Joules");
    describe("uncore_imc_0/type", "21");
    describe("uncore_imc_1/type", "22");
    describe("uncore_imc_free_running_0/type", "23");
    describe("uncore_imc_0/cpumask", "0");
    describe("uncore_imc_1/cpumask", "0");
    scratch_write("sys/kernel/tracing/events/sched/sched_switch/id", "316\n");
    scratch_write("sys/kernel/tracing/events/sched/sched_wakeup/id", "318\n");
    scratch_write("sys/kernel/tracing/events/sched/enable", "0\n");
}

static void a_hybrid(void)
{
    describe("cpu_core/type", "4");
    describe("cpu_core/cpus", "0-3");
    describe("cpu_atom/type", "10");
    describe("cpu_atom/cpus", "4-7");
}

static bool parse(const char *name)
{
    if (!names.root) {
        names.root = scratch("%s", "");
        ct_pmus_init(&names.pmus, names.root);
    }
    ct_event_spec_fini(&spec);
    return ct_event_spec_parse(&spec, &names, name, &err);
}

static struct perf_event_attr attr_of(const char *name)
{
    cr_assert(parse(name), "%s: %s", name, err.cause);
    return spec.encodings.at[0].attr;
}

static void expect_rejected(const char *name, const char *words)
{
    cr_assert_not(parse(name), "%s", name);
    cr_expect(err.bad_input, "%s: %s", name, err.cause);
    cr_expect(strstr(err.cause, words) || strstr(err.remedy, words), "%s: %s (%s)", name, err.cause,
              err.remedy);
}

Test(perf_names, generic_and_cache_events_have_perfs_spellings, .init = a_server)
{
    static const struct {
        const char *name;
        uint32_t type;
        uint64_t config;
    } cases[] = {
        { "cpu-cycles", PERF_TYPE_HARDWARE, 0 },
        { "branch-misses", PERF_TYPE_HARDWARE, 5 },
        { "CS", PERF_TYPE_SOFTWARE, 3 },
        { "L1-dcache-load-misses", PERF_TYPE_HW_CACHE, 0x10000 },
        { "l1d-write-miss", PERF_TYPE_HW_CACHE, 0x10100 },
        { "LLC-prefetches", PERF_TYPE_HW_CACHE, 0x202 },
        { "iTLB-misses", PERF_TYPE_HW_CACHE, 0x10004 },
        { "branch-loads", PERF_TYPE_HW_CACHE, 5 },
        { "r01c2", PERF_TYPE_RAW, 0x1c2 },
        { "sched:sched_switch", PERF_TYPE_TRACEPOINT, 316 },
        { "PERF_COUNT_SW_PAGE_FAULTS", PERF_TYPE_SOFTWARE, 2 },
    };
    for (size_t i = 0; i < CT_COUNT(cases); i++) {
        struct perf_event_attr attr = attr_of(cases[i].name);
        cr_expect(attr.type == cases[i].type && attr.config == cases[i].config, "%s",
                  cases[i].name);
    }
}

Test(perf_names, every_listed_generic_event_parses_back)
{
    struct ct_generic_event event;
    size_t count = 0;
    for (; ct_generic_at(count, &event); count++) {
        struct perf_event_attr attr = attr_of(event.name);
        cr_expect(attr.type == event.type && attr.config == event.config, "%s", event.name);
    }
    cr_expect_gt(count, 50);
}

Test(perf_names, modifiers_follow_any_kind_of_name, .init = a_server)
{
    static const char *const user_only[] = { "cycles:u", "r3c:upp", "cpu/event=0x3c/u",
                                             "mem-loads:u", "mem:0x1000/8:w:u" };
    for (size_t i = 0; i < CT_COUNT(user_only); i++) {
        struct perf_event_attr attr = attr_of(user_only[i]);
        cr_expect(attr.exclude_kernel && !attr.exclude_user, "%s", user_only[i]);
    }
    cr_expect_eq(attr_of("mem:0x1000/8:w").bp_type, HW_BREAKPOINT_W);
    cr_expect(attr_of("cycles:kD").pinned && attr_of("cycles:k").exclude_user);
    cr_expect(attr_of("cycles:G").exclude_host);
}

Test(perf_names, terms_fill_the_bits_that_sysfs_names, .init = a_server)
{
    cr_expect_eq(attr_of("cpu/event=0x1c2,umask=3,inv/").config, 0x1008003c2);
    cr_expect_eq(attr_of("cpu/mem-loads,ldlat=30/").config1, 30);
    cr_expect_eq(attr_of("cpu/open-ended,umask=2/").config, 0x210);
    cr_expect_eq(attr_of("cpu/r1a8/").config, 0x1a8);
    attr_of("cpu/config=5,name=mine/");
    cr_expect_str_eq(spec.name, "mine");
}

Test(perf_names, an_alias_brings_its_scale_and_unit, .init = a_server)
{
    cr_expect_eq(attr_of("power/energy-pkg/").type, 20);
    cr_expect_str_eq(spec.unit, "uJ");
    cr_expect_float_eq(spec.scale * 0x1p32, 1e6, 1e-3);
    cr_expect_eq(spec.encodings.at[0].pmu->kind, CT_PMU_UNCORE);
}

Test(perf_names, an_uncore_name_covers_its_numbered_copies, .init = a_server)
{
    attr_of("uncore_imc/config=4/");
    cr_expect_eq(spec.encodings.count, 2);
    attr_of("imc_1/config=4/");
    cr_expect_eq(spec.encodings.count, 1);
}

Test(perf_names, a_hybrid_cpu_counts_on_each_type_of_core, .init = a_hybrid)
{
    cr_expect_eq(attr_of("instructions").config, UINT64_C(10) << 32 | 1);
    cr_assert_eq(spec.encodings.count, 2);
    cr_expect_eq(spec.encodings.at[1].attr.config, UINT64_C(4) << 32 | 1);
    cr_expect_eq(attr_of("r3c").type, 10);
    cr_expect_eq(attr_of("cpu_core/instructions/").config, UINT64_C(4) << 32 | 1);
    cr_expect_eq(spec.encodings.count, 1);
}

Test(perf_names, native_events_and_masks_come_from_libpfm4, .init = a_server)
{
#ifdef __x86_64__
    setenv("LIBPFM_FORCE_PMU", "skl", 1);
    cr_expect_eq(attr_of("L2_RQSTS:MISS").config & 0xffff, 0x3f24);
    cr_expect(attr_of("skl::L2_RQSTS.MISS:u").exclude_kernel);
    expect_rejected("L2_RQSTS:MIS", "masks");
    expect_rejected("L2_RQST:MISS", "L2_RQSTS:MISS");
#else
    cr_skip_test("libpfm4 has Skylake's tables only on x86");
#endif
}

Test(perf_names, a_pattern_expands_to_its_tracepoints, .init = a_server)
{
    parse("cycles");
    ct_strings found = { 0 };
    ct_event_names_expand(&names, "sched:*", &found);
    cr_assert_eq(found.count, 2);
    cr_expect_str_eq(found.at[1], "sched:sched_wakeup");
    ct_strings_free(&found);
}

Test(perf_names, a_wrong_name_gets_the_nearest_right_one, .init = a_server)
{
    expect_rejected("instrucions", "`instructions`");
    expect_rejected("sched:sched_swich", "`sched:sched_switch`");
    expect_rejected("cpu/evnt=1/", "`event`");
    expect_rejected("pwoer/energy-pkg/", "`power`");
    expect_rejected("cpu/umask=0x100/", "8 bits");
    expect_rejected("cpu/umask=lots/", "not a number");
    expect_rejected("cpu/open-ended/", "umask=");
    expect_rejected("cpu/event=1", "slash");
    expect_rejected("cpu//", "nothing");
    expect_rejected("cycles:z", "modifier");
    expect_rejected("mem:here", "breakpoint");
}

Test(perf_names, what_other_machines_have_is_not_bad_input)
{
    cr_expect_not(parse("power/energy-pkg/") || err.bad_input);
    cr_expect_not(parse("sched:sched_switch") || err.bad_input);
    cr_expect(strstr(err.remedy, "mount -t tracefs"));
}

Test(perf_names, jumbled_names_are_parsed_or_refused_with_a_cause, .init = a_server)
{
    static const char *const pieces[] = { "cpu", "/", "/",  ":",  "=", ",",     "event", "0x",
                                          "9",   "u", "r",  "-",  "*", "LLC",   "name",  "mem:",
                                          "?",   " ", "\"", "..", "{", "sched", "loads" };
    names.no_suggestions = true;
    uint64_t seed = 11;
    for (int round = 0; round < 3000; round++) {
        char name[128], *end = name;
        for (uint64_t n = 1 + random_below(&seed, 8); n; n--)
            end = stpcpy(end, pieces[random_below(&seed, CT_COUNT(pieces))]);
        *err.cause = '\0';
        cr_assert(parse(name) ? spec.encodings.count > 0 : *err.cause, "%s", name);
    }
}
