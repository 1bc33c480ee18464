/*
 * A firmware's own counters: the DWT's, and with -DCT_APOLLO=3 or 4 the cache monitors of Ambiq's
 * chips. Build it and capture.c with -ffreestanding.
 *
 * The registers are never written, but for their enable bits: stopping and resetting only move a
 * baseline. So a delay loop on the cycle counter, or a debugger, goes on undisturbed.
 */
#include <countertop/probe.h>

/* A test puts the registers elsewhere. */
#ifndef CT_REGISTER
#define CT_REGISTER(address) (*(volatile uint32_t *)(uintptr_t)(address))
#endif

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

#define DEMCR 0xE000EDFCU
#define DWT 0xE0001000U
#define DWT_UNLOCK (CT_REGISTER(DWT + 0xFB0) = 0xC5ACCE55U) /* a Cortex-M7 needs it */

#ifndef CT_APOLLO
#define CT_APOLLO 0
#endif
#define CACHE (CT_APOLLO == 3 ? 0x40018000U : 0x48000000U)
#define MONITORS (CACHE + (CT_APOLLO == 3 ? 0x40 : 0x100))

/* One bit that something needs. It is cleared again by its last user, if its first had to set it.
 */
struct enable {
    uint32_t address, bit;
};

enum {
    TRACE,
    CYCLES,
    CPI,
    EXC,
    SLEEP,
    LSU,
    FOLD,
    MONITOR,
    ENABLES
};

static const struct enable enables[ENABLES] = {
    [TRACE] = { DEMCR, 1U << 24 }, [CYCLES] = { DWT, 1U << 0 },     [CPI] = { DWT, 1U << 17 },
    [EXC] = { DWT, 1U << 18 },     [SLEEP] = { DWT, 1U << 19 },     [LSU] = { DWT, 1U << 20 },
    [FOLD] = { DWT, 1U << 21 },    [MONITOR] = { CACHE, 1U << 24 },
};

static const struct counter {
    const char *name;
    uint32_t address;
    uint8_t bits, enable;
} known[] = {
    { "cycles", DWT + 4, 32, CYCLES },
    { "cpi", DWT + 8, 8, CPI },
    { "exc", DWT + 12, 8, EXC },
    { "sleep", DWT + 16, 8, SLEEP },
    { "lsu", DWT + 20, 8, LSU },
    { "fold", DWT + 24, 8, FOLD },
    { "daccess", MONITORS, 32, MONITOR },
    { "dtaglookup", MONITORS + 4, 32, MONITOR },
    { "dhitslookup", MONITORS + 8, 32, MONITOR },
    { "dhitsline", MONITORS + 12, 32, MONITOR },
    { "iaccess", MONITORS + 16, 32, MONITOR },
    { "itaglookup", MONITORS + 20, 32, MONITOR },
    { "ihitslookup", MONITORS + 24, 32, MONITOR },
    { "ihitsline", MONITORS + 28, 32, MONITOR },
};

static struct {
    uint16_t users;
    bool was_off;
} uses[ENABLES];

static bool is_on(unsigned which)
{
    return CT_REGISTER(enables[which].address) & enables[which].bit;
}

static void use(unsigned which)
{
    if (!uses[which].users++)
        uses[which].was_off = !is_on(which);
    if (!is_on(which))
        CT_REGISTER(enables[which].address) |= enables[which].bit;
}

static void stop_using(unsigned which)
{
    if (!--uses[which].users && uses[which].was_off)
        CT_REGISTER(enables[which].address) &= ~enables[which].bit;
}

static void acquire(const struct counter *counter)
{
    if (counter->enable != MONITOR) {
        use(TRACE);
        DWT_UNLOCK;
    }
    use(counter->enable);
}

static void release(const struct counter *counter)
{
    stop_using(counter->enable);
    if (counter->enable != MONITOR)
        stop_using(TRACE);
}

/* ---- Opening ---- */

static void copy(char *to, const char *text)
{
    while ((*to++ = *text++))
        continue;
}

/* Where the hardware lacks a counter, its enable bit does not stay set. */
static bool exists(const struct counter *counter)
{
    if (counter->enable == MONITOR && !CT_APOLLO)
        return false;
    acquire(counter);
    bool is_there = is_on(counter->enable);
    release(counter);
    return is_there;
}

/* Returns what follows the name, or NULL. */
static const char *add(struct ct_counters *counters, const char *text)
{
    for (size_t i = 0; i < COUNT(known) && counters->zero.count < CT_COUNTERS_MAX; i++) {
        const char *name = known[i].name, *rest = text;
        for (; *name && *name == *rest; name++)
            rest++;
        if (*name || (*rest && *rest != ',' && *rest != ' '))
            continue;
        counters->registers[counters->zero.count] = (uint8_t)i;
        struct ct_count *count = &counters->zero.counts[counters->zero.count++];
        *count = (struct ct_count){ .bits = known[i].bits, .available = exists(&known[i]) };
        copy(count->name, known[i].name);
        if (!count->available)
            copy(counters->problem, known[i].enable == MONITOR
                                        ? "the cache monitors need -DCT_APOLLO=3 or 4"
                                        : "this core has no DWT, or its DWT lacks a counter");
        return rest;
    }
    return NULL;
}

bool ct_counters_open(struct ct_counters *counters, const char *events,
                      enum ct_counters_scope scope)
{
    (void)scope;
    counters->problem[0] = '\0';
    counters->zero.time_ns = counters->zero.resets = counters->zero.count = 0;
    counters->is_running = false;
    while (events && *events)
        events = *events == ',' || *events == ' ' ? events + 1 : add(counters, events);
    if (!events || !counters->zero.count) {
        copy(counters->problem, "give up to 16 of cycles, cpi, exc, sleep, lsu, fold, and d or i "
                                "with access, taglookup, hitslookup or hitsline");
        counters->zero.count = 0;
    }
    for (size_t i = 0; i < counters->zero.count; i++)
        if (counters->zero.counts[i].available)
            return true;
    return false;
}

bool ct_counters_open_cache(struct ct_counters *counters, enum ct_counters_scope scope)
{
    return ct_counters_open(counters,
                            "daccess,dtaglookup,dhitslookup,dhitsline,"
                            "iaccess,itaglookup,ihitslookup,ihitsline",
                            scope);
}

void ct_counters_close(struct ct_counters *counters)
{
    ct_counters_stop(counters);
    counters->zero.count = 0;
}

/* ---- Counting ----
 *
 * While a set runs, each count is its register plus the value in `zero`. While it is stopped, it is
 * that value alone. */

static uint32_t reading(const struct ct_counters *counters, size_t index)
{
    bool is_live = counters->is_running && counters->zero.counts[index].available;
    return is_live ? CT_REGISTER(known[counters->registers[index]].address) : 0;
}

void ct_counters_start(struct ct_counters *counters)
{
    if (counters->is_running)
        return;
    counters->is_running = true;
    for (size_t i = 0; i < counters->zero.count; i++)
        if (counters->zero.counts[i].available)
            acquire(&known[counters->registers[i]]);
    for (size_t i = 0; i < counters->zero.count; i++)
        counters->zero.counts[i].value -= reading(counters, i);
}

void ct_counters_stop(struct ct_counters *counters)
{
    for (size_t i = 0; i < counters->zero.count; i++)
        counters->zero.counts[i].value += reading(counters, i);
    for (size_t i = 0; counters->is_running && i < counters->zero.count; i++)
        if (counters->zero.counts[i].available)
            release(&known[counters->registers[i]]);
    counters->is_running = false;
}

void ct_counters_reset(struct ct_counters *counters)
{
    for (size_t i = 0; i < counters->zero.count; i++)
        counters->zero.counts[i].value = -(uint64_t)reading(counters, i);
    counters->zero.resets++;
}

struct ct_capture ct_counters_capture(const struct ct_counters *counters)
{
    /* The registers come first and together, before the work of copying. */
    uint32_t readings[CT_COUNTERS_MAX] = { 0 };
    for (size_t i = 0; i < counters->zero.count; i++)
        readings[i] = reading(counters, i);
    struct ct_capture now = counters->zero;
    for (size_t i = 0; i < now.count; i++) {
        struct ct_count *count = &now.counts[i];
        count->value = ((uint32_t)count->value + readings[i]) & UINT32_MAX >> (32 - count->bits);
    }
    return now;
}
