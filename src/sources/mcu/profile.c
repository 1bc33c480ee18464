/* What --profile means on a microcontroller. With SWO the DWT sends samples by itself, and the swo
 * source takes them. Without, the PC is asked for, which is much slower and does not stop the core
 * either. */
#include "sources/mcu/mcu.h"
#include "sources/mcu/pcs.h"

#include "base/clock.h"
#include "base/units.h"

#include <math.h>

enum {
    USUAL_HZ = 997, /* not in step with a tick of 1 kHz */
    LEAST_FOR_A_LOAD = 10,
};

/* No code runs from here up. It is what a halted core reads as, or one that leaves a handler. */
#define SYSTEM_AREA 0xE0000000U
#define PERIOD_BITS (CT_DWT_POSTPRESET(15U) | CT_DWT_CYCTAP)

struct ct_self {
    struct ct_mcu *mcu;
    struct ct_pcs pcs;
    int64_t hz; /* 0 if the user has not said */
    int64_t ticked_ns;
    size_t items;
    uint32_t armed_epoch, tries; /* since the last tick */
};

static bool open_source(struct ct_host *host, struct ct_error *err)
{
    struct ct_mcu *mcu = ct_mcu_of(host->target);
    if (!ct_mcu_link(mcu) && !ct_mcu_has_swo(mcu))
        return ct_reject(err, "add -s openocd or -s swo", "a log holds no samples of the PC");
    host->self = ct_new(struct ct_self);
    *host->self = (struct ct_self){ mcu, .pcs.host = host };
    return true;
}

static void stop(struct ct_self *self)
{
    ct_mcu_release(self->mcu, self);
    self->armed_epoch = 0;
}

static bool add(struct ct_host *host, const char *item, struct ct_error *err)
{
    struct ct_self *self = host->self;
    int64_t hz = 0;
    if (!ct_streq(item, "auto") && !ct_parse_integer(item, 1, 100000, &hz, err))
        return ct_reject(err, "write --profile, or --profile=HZ up to 100000",
                         "a microcontroller is sampled by time, and not by `%s`", item);
    stop(self); /* to start again at this rate */
    self->hz = hz;
    self->items++;
    if (hz && !ct_mcu_link(self->mcu)) {
        ct_fail(err, "add -s openocd, or write --profile alone",
                "with no debug server the rate cannot be set, and is the one in the trace");
        host->problem(host, "rate", err);
    }
    return true;
}

static void remove_item(struct ct_host *host, const char *item)
{
    (void)item;
    if (--host->self->items)
        return;
    stop(host->self);
    host->problem(host, "rate", NULL);
    host->problem(host, "swo", NULL);
    host->poll_every(host, host->interval_ns);
}

/* The DWT samples every 1 to 16 steps of 64 or 1024 cycles. */
static uint32_t cycles_per_sample(uint32_t ctrl)
{
    return ((ctrl >> 1 & 15) + 1) * (ctrl & CT_DWT_CYCTAP ? 1024 : 64);
}

/* The slowest, unless a rate is asked for: at most clocks even that is faster than any usual one.
 */
static uint32_t choose_period(const struct ct_self *self)
{
    double cycles = self->hz ? ct_mcu_clock_hz(self->mcu) / (double)self->hz : 0;
    if (cycles == 0)
        return PERIOD_BITS;
    bool is_long = cycles > 16 * 64;
    double steps = round(cycles / (is_long ? 1024 : 64));
    return CT_DWT_POSTPRESET((uint32_t)CT_CLAMP(steps, 1, 16) - 1) | (is_long ? CT_DWT_CYCTAP : 0);
}

/* False, with the warning, if that period is not within a tenth of the rate that was asked for. */
static bool check_rate(const struct ct_self *self, uint32_t period, struct ct_error *err)
{
    double hz = ct_mcu_clock_hz(self->mcu) / cycles_per_sample(period);
    if (!self->hz || fabs(hz / (double)self->hz - 1) <= 0.1)
        return true;
    if (hz == 0)
        return ct_fail(err, "give the core's clock with -s swo,clock=HZ",
                       "the PC is sampled every %u cycles, whatever rate that is",
                       cycles_per_sample(period));
    return ct_fail(err, "", "the PC is sampled at %.0f Hz and not %d, %s", hz, (int)self->hz,
                   period == choose_period(self) ? "the nearest that the DWT has"
                                                 : "as the firmware or a debugger has set it");
}

/* The period may change only while sampling is off, so one that is running already is left alone.
 */
static bool start_trace(struct ct_self *self, struct ct_error *err)
{
    const uint32_t on = CT_DWT_CYCCNTENA | CT_DWT_PCSAMPLENA;
    uint32_t ctrl = 0;
    if (!ct_mcu_claim_trace(self->mcu, self, 0, 0, err))
        return false;
    bool is_running = ct_mcu_peek(self->mcu, CT_DWT_CTRL, &ctrl) && ctrl & CT_DWT_PCSAMPLENA;
    uint32_t period = is_running ? ctrl & PERIOD_BITS : choose_period(self);
    return (is_running || ct_mcu_claim_trace(self->mcu, self, PERIOD_BITS, period, err)) &&
           ct_mcu_claim_trace(self->mcu, self, on, on, err) && check_rate(self, period, err);
}

static bool take_sample(struct ct_host *host, struct ct_error *err)
{
    struct ct_self *self = host->self;
    struct ct_pcs *pcs = &self->pcs;
    uint32_t pc;
    if (!ct_mcu_ask(self->mcu, CT_TRANSFER_PC, &pc))
        return ct_fail(err, "", "the PC cannot be read");
    if (!pc)
        return ct_fail(err, "try -s swo", "this core has no DWT register for sampling the PC");
    if (pc < SYSTEM_AREA && ct_mcu_is_idle_at(self->mcu, pc))
        ct_pcs_put_sleep(pcs, host->now_ns);
    else if (pc < SYSTEM_AREA)
        ct_pcs_put(pcs, host->now_ns, pc);
    ct_pcs_flush(pcs);
    self->tries++;
    if (host->now_ns - self->ticked_ns >= host->interval_ns && self->tries >= LEAST_FOR_A_LOAD) {
        self->tries = 0;
        ct_pcs_tick(pcs, host->now_ns);
        self->ticked_ns = host->now_ns;
    }
    return true;
}

static bool poll_source(struct ct_host *host, struct ct_error *err)
{
    struct ct_self *self = host->self;
    bool is_traced = ct_mcu_has_swo(self->mcu);
    if (!self->items)
        return true;
    if (ct_mcu_is_renewed(self->mcu, &self->armed_epoch)) {
        const struct ct_bits dwt = { CT_DEMCR, CT_DEMCR_TRCENA, CT_DEMCR_TRCENA, 0 };
        if (is_traced)
            host->problem(host, "swo", start_trace(self, err) ? NULL : err);
        else
            ct_mcu_claim(self->mcu, self, dwt);
    }
    if (is_traced)
        return true;
    if (take_sample(host, err)) {
        host->poll_every(host, CT_SECOND / (self->hz ? self->hz : USUAL_HZ));
        return true;
    }
    host->poll_every(host, host->interval_ns);
    return false;
}

static void control(struct ct_host *host, enum ct_control order)
{
    if (order == CT_STOP)
        stop(host->self);
}

static void close_source(struct ct_host *host)
{
    stop(host->self);
    ct_pcs_fini(&host->self->pcs);
    free(host->self);
}

static const char *defaults(struct ct_host *host)
{
    (void)host;
    return "auto";
}

const struct ct_source ct_mcu_profile_source = {
    .version = CT_SOURCE_VERSION,
    .size = sizeof(struct ct_source),
    .name = "profile",
    .help = "Which code a microcontroller runs, and for how much of the time",
    .prefixes = "profile.,cpu.",
    .flags = CT_SOURCE_FROM_START,
    .open = open_source,
    .poll = poll_source,
    .close = close_source,
    .defaults = defaults,
    .add = add,
    .remove = remove_item,
    .control = control,
};
