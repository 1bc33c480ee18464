/* What -e means on a microcontroller: the counters in chips.ini, alone or by family. */
#include "sources/mcu/counter.h"
#include "sources/mcu/mcu.h"

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "sources/ratio.h"

/* A 32-bit counter wraps in a few seconds, and a jump must be told from a wrap. */
#define LONGEST_POLL_NS (500 * CT_MS)

struct ct_self {
    struct ct_mcu *mcu;
    ct_chips chips;
    ct_chip_counters counters;
    bool is_passive, zeroes, is_stopped;
    uint32_t armed_epoch;
};

static bool takes_in(const struct ct_chip_entry *chosen, const struct ct_chip_entry *entry)
{
    return entry->family && (entry == chosen || (entry->family == chosen && !entry->is_extra));
}

static struct ct_chip_counter **find_counter(struct ct_self *self,
                                             const struct ct_chip_entry *entry)
{
    ct_each(counter, &self->counters)
        if ((*counter)->entry == entry)
            return counter;
    return NULL;
}

static void let_go(struct ct_host *host, const struct ct_chip_entry *entry)
{
    struct ct_self *self = host->self;
    struct ct_chip_counter **slot = find_counter(self, entry);
    if (!slot || --(*slot)->choosers)
        return;
    ct_chip_counter_disarm(*slot, self->mcu);
    ct_emit_gone(host, (*slot)->track);
    free(*slot);
    ct_erase(&self->counters, slot - self->counters.at, 1);
}

/* Without a server to ask it is taken on trust, and armed once there is one. */
static bool choose(struct ct_host *host, const struct ct_chip_entry *entry, const char *item,
                   struct ct_error *err)
{
    struct ct_self *self = host->self;
    struct ct_chip_counter **slot = find_counter(self, entry);
    if (slot)
        return ++(*slot)->choosers;
    struct ct_chip_counter *counter = *ct_push(&self->counters, ct_new(struct ct_chip_counter));
    *counter = (struct ct_chip_counter){ entry, .choosers = 1 };
    if (!self->is_stopped &&
        ct_chip_counter_arm(counter, self->mcu, self->is_passive, err) > CT_CLAIM_UNHEARD) {
        let_go(host, entry);
        return false;
    }
    if (self->zeroes && counter->is_armed)
        ct_chip_counter_zero(counter, self->mcu);
    ct_chip_counter_declare(counter, host, item);
    return true;
}

static void derive_ratio(struct ct_host *host, const char *ratio)
{
    char *copy = ct_strdup(ratio);
    struct ct_ratio_parts parts = ct_ratio_split(copy);
    host->derive(host, parts.name, parts.formula, parts.unit);
    free(copy);
}

static bool refuse_name(const struct ct_self *self, const char *item, struct ct_error *err)
{
    struct ct_nearest nearest = { .typed = item };
    ct_each(entry, &self->chips)
        ct_nearest_offer(&nearest, (*entry)->name);
    return ct_reject(err, ct_nearest_remedy(&nearest, "use dwt, pmu, apollo3 or apollo4"),
                     "a microcontroller has no counter `%s`", item);
}

static bool add(struct ct_host *host, const char *item, struct ct_error *err)
{
    struct ct_self *self = host->self;
    const struct ct_chip_entry *chosen = ct_chips_find(&self->chips, item);
    if (!chosen)
        return refuse_name(self, item, err);
    bool has_any = false, lacks_any = false;
    ct_fail(err, "add a section such as [chip.counter]", "[%s] has no counters", chosen->name);
    ct_each(entry, &self->chips) {
        if (!takes_in(chosen, *entry))
            continue;
        bool is_there = choose(host, *entry, item, err);
        has_any |= is_there;
        lacks_any |= !is_there;
    }
    if (has_any && lacks_any)
        host->problem(host, item, err);
    ct_each(ratio, &chosen->ratios)
        if (has_any)
            derive_ratio(host, *ratio);
    return has_any;
}

static void remove_item(struct ct_host *host, const char *item)
{
    const struct ct_chip_entry *chosen = ct_chips_find(&host->self->chips, item);
    ct_each(entry, &host->self->chips)
        if (takes_in(chosen, *entry))
            let_go(host, *entry);
}

static void arm_all(struct ct_host *host)
{
    struct ct_self *self = host->self;
    struct ct_error err;
    ct_each(counter, &self->counters) {
        bool is_refused =
            ct_chip_counter_arm(*counter, self->mcu, self->is_passive, &err) > CT_CLAIM_UNHEARD;
        (*counter)->is_off = false;
        host->problem(host, (*counter)->entry->name, is_refused ? &err : NULL);
    }
}

static bool poll_source(struct ct_host *host, struct ct_error *err)
{
    (void)err;
    struct ct_self *self = host->self;
    if (ct_mcu_is_renewed(self->mcu, &self->armed_epoch))
        arm_all(host);
    if (self->counters.count)
        ct_chip_counters_read(&self->counters, host);
    return true;
}

/* Stopping leaves running what the firmware had running, since its delays may count on that. */
static void control(struct ct_host *host, enum ct_control order)
{
    struct ct_self *self = host->self;
    self->is_stopped = order == CT_STOP;
    for (size_t i = self->counters.count; self->is_stopped && i-- > 0;)
        ct_chip_counter_disarm(self->counters.at[i], self->mcu);
    if (!self->is_stopped)
        arm_all(host);
}

static void close_source(struct ct_host *host)
{
    struct ct_self *self = host->self;
    control(host, CT_STOP);
    ct_each(counter, &self->counters)
        free(*counter);
    ct_vec_free(&self->counters);
    ct_chips_free(&self->chips);
    free(self);
}

static bool open_source(struct ct_host *host, struct ct_error *err)
{
    struct ct_mcu *mcu = ct_mcu_of(host->target);
    if (!ct_mcu_link(mcu))
        return ct_reject(err, "add -s openocd", "counters are read through a debug server");
    struct ct_self *self = host->self = ct_new(struct ct_self);
    self->mcu = mcu;
    host->poll_every(host, CT_MIN(host->interval_ns, LONGEST_POLL_NS));
    if (ct_parse_switch("passive", host->option(host, "passive"), &self->is_passive, err) &&
        ct_parse_switch("reset", host->option(host, "reset"), &self->zeroes, err) &&
        ct_chips_load(&self->chips, host->option(host, "chips"), err))
        return true;
    close_source(host);
    return false;
}

static bool list(struct ct_host *host, struct ct_lister *lister, struct ct_error *err)
{
    ct_chips chips = { 0 };
    bool is_loaded = ct_chips_load(&chips, host->option(host, "chips"), err),
         wants_more = is_loaded;
    ct_each(entry, &chips)
        wants_more =
            wants_more && lister->offer(lister, &(struct ct_offer){ (*entry)->name, (*entry)->help,
                                                                    NULL, !(*entry)->family });
    ct_chips_free(&chips);
    return is_loaded;
}

const struct ct_source ct_mcu_counters_source = {
    .version = CT_SOURCE_VERSION,
    .size = sizeof(struct ct_source),
    .name = "perf",
    .help = "A microcontroller's counters, chosen with -e",
    .flags = CT_SOURCE_FROM_START,
    .open = open_source,
    .poll = poll_source,
    .close = close_source,
    .list = list,
    .add = add,
    .remove = remove_item,
    .control = control,
};
