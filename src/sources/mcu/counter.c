#include "sources/mcu/counter.h"

#include "base/clock.h"
#include "base/units.h"
#include "symbols/layout.h"

/* No microcontroller counts faster, so a greater step means that the firmware reset the counter. */
#define MOST_PER_NS 2
/* With this few bits a counter wraps between polls, and differences are noise. */
#define MOST_RAW_BITS 23

/* Loops over the steps of one sort that the counter's family and then the counter itself have. */
#define each_step(step, counter, member)                                        \
    for (const struct ct_chip_entry *level_ = (counter)->entry->family; level_; \
         level_ = level_ == (counter)->entry ? NULL : (counter)->entry)         \
        ct_each(step, &level_->member)

/* ---- Switching ---- */

static enum ct_claim_result enable(struct ct_chip_counter *counter, struct ct_mcu *mcu,
                                   bool is_passive)
{
    uint32_t word;
    each_step(step, counter,
              expects) if (!ct_mcu_peek(mcu, step->address, &word) ||
                           !ct_bits_hold(*step, word)) return ct_link_state(ct_mcu_link(mcu))
            .is_up
        ? CT_CLAIM_IGNORED
        : CT_CLAIM_UNHEARD;
    enum ct_claim_result result = CT_CLAIMED;
    each_step(step, counter, enables) if (!is_passive && result == CT_CLAIMED) result =
        ct_mcu_claim(mcu, counter, *step);
    /* The DWT's byte counters send a packet at each wrap, which gives their true totals. */
    struct ct_error ignored;
    if (!is_passive && result == CT_CLAIMED && ct_mcu_has_swo(mcu) && counter->entry->bits == 8)
        ct_mcu_claim_trace(mcu, counter, 0, 0, &ignored);
    return result;
}

enum ct_claim_result ct_chip_counter_arm(struct ct_chip_counter *counter, struct ct_mcu *mcu,
                                         bool is_passive, struct ct_error *err)
{
    const struct ct_chip_entry *entry = counter->entry;
    enum ct_claim_result result = enable(counter, mcu, is_passive);
    counter->is_armed = result == CT_CLAIMED;
    counter->has_reading = false;
    if (result == CT_CLAIM_TAKEN)
        ct_fail(err, "switch the other off", "%s needs hardware that another counter has",
                entry->name);
    else if (result == CT_CLAIM_IGNORED)
        ct_fail(
            err, "", "%s",
            ct_or(entry->absent, ct_or(entry->family->absent, "this chip has no such counter")));
    if (result == CT_CLAIM_TAKEN || result == CT_CLAIM_IGNORED)
        ct_mcu_release(mcu, counter);
    return result;
}

void ct_chip_counter_disarm(struct ct_chip_counter *counter, struct ct_mcu *mcu)
{
    ct_mcu_release(mcu, counter);
    counter->is_armed = false;
}

void ct_chip_counter_zero(const struct ct_chip_counter *counter, struct ct_mcu *mcu)
{
    each_step(step, counter, resets) ct_mcu_poke(mcu, step->address, step->value);
}

void ct_chip_counter_declare(struct ct_chip_counter *counter, struct ct_host *host,
                             const char *item)
{
    const struct ct_chip_entry *entry = counter->entry;
    bool is_raw = entry->bits <= MOST_RAW_BITS;
    struct ct_shown caveat = ct_show("modulo %lu", 1UL << (is_raw ? entry->bits : 0));
    char *name = ct_format("%s%s", entry->name, is_raw ? "_raw" : "");
    struct ct_signal signal = { .name = name,
                                .unit = entry->unit,
                                .help = entry->help,
                                .caveat = is_raw ? caveat.text : NULL,
                                .item = item,
                                .kind = is_raw ? CT_GAUGE : CT_COUNTER,
                                .flags = is_raw ? CT_SAMPLED : 0 };
    counter->track = host->track(host, &signal, NULL, NULL);
    free(name);
}

/* ---- Reading ---- */

/* The values of some registers at about one moment. */
struct registers {
    ct_ids addresses, values;
    CT_VEC(struct ct_transfer) runs;
};

static int address_order(const void *left, const void *right)
{
    return ct_order(*(const uint32_t *)left, *(const uint32_t *)right);
}

/* Only registers that lie side by side share a request: one between them might change if read. */
static void read_registers(struct registers *registers, struct ct_mcu *mcu)
{
    ct_sort(&registers->addresses, address_order);
    ct_extend(&registers->values, registers->addresses.count);
    uint32_t *next = registers->values.at;
    struct ct_transfer *run = NULL;
    ct_each(address, &registers->addresses) {
        if (run && *address == address[-1])
            continue;
        if (!run || *address != address[-1] + 4 || run->count == CT_LONGEST_TRANSFER)
            run = ct_push(&registers->runs,
                          (struct ct_transfer){ CT_TRANSFER_READ, *address, next, 0, 4, false });
        run->count++;
        next++;
    }
    if (run)
        ct_link_transact(ct_mcu_link(mcu), registers->runs.at, registers->runs.count);
}

static bool look_up(const struct registers *registers, uint32_t address, uint32_t *value)
{
    ct_each(run, &registers->runs) {
        if ((address - run->address) / 4 < run->count) {
            *value = run->values[(address - run->address) / 4];
            return run->is_done;
        }
    }
    return false;
}

static void free_registers(struct registers *registers)
{
    ct_vec_free(&registers->addresses);
    ct_vec_free(&registers->values);
    ct_vec_free(&registers->runs);
}

/* If the low half wrapped while the halves were read, its size tells on which side it was. */
static bool value_of(const struct ct_chip_entry *entry, const struct registers *before,
                     const struct registers *now, uint32_t *value)
{
    uint32_t high;
    if (!look_up(now, entry->address, value))
        return false;
    if (!entry->high)
        return true;
    if (!look_up(*value & 0x8000 ? before : now, entry->high, &high))
        return false;
    *value = high << 16 | (*value & 0xffff);
    return true;
}

/* A counter that the firmware has switched off would pass for an idle one. */
static bool is_counting(struct ct_chip_counter *counter, const struct registers *now,
                        struct ct_host *host)
{
    bool is_off = false;
    uint32_t word;
    each_step(step, counter, enables)
    {
        if (!look_up(now, step->address, &word))
            return false;
        is_off |= !ct_bits_hold(*step, word);
    }
    struct ct_error err;
    ct_fail(&err, "it is shown while it runs", "the firmware has it switched off");
    if (is_off != counter->is_off)
        host->problem(host, counter->entry->name, is_off ? &err : NULL);
    counter->is_off = is_off;
    return !is_off;
}

static void put_reading(struct ct_chip_counter *counter, uint32_t reading, int64_t time_ns,
                        struct ct_host *host)
{
    uint64_t mask = ct_low_bits(counter->entry->bits), step = (reading - counter->reading) & mask;
    bool is_raw = counter->entry->bits <= MOST_RAW_BITS;
    if (counter->has_reading && step <= (uint64_t)(time_ns - counter->read_ns) * MOST_PER_NS)
        counter->total += step;
    else if (counter->read_ns && !is_raw)
        ct_emit_missing(host, counter->track);
    host->emit(host, counter->track,
               &(struct ct_sample){ time_ns, .value.u = is_raw ? reading & mask : counter->total },
               1);
    counter->has_reading = true;
    counter->reading = reading;
    counter->read_ns = host->now_ns;
}

void ct_chip_counters_read(const ct_chip_counters *counters, struct ct_host *host)
{
    struct ct_mcu *mcu = ct_mcu_of(host->target);
    struct registers before = { 0 }, now = { 0 };
    uint32_t epoch = ct_link_state(ct_mcu_link(mcu)).epoch, value;
    ct_each(each, counters) {
        const struct ct_chip_counter *counter = *each;
        if (!counter->is_armed)
            continue;
        if (counter->entry->high) {
            ct_push(&before.addresses, counter->entry->high);
            ct_push(&now.addresses, counter->entry->high);
        }
        ct_push(&now.addresses, counter->entry->address);
        each_step(step, counter, enables) ct_push(&now.addresses, step->address);
    }
    read_registers(&before, mcu);
    read_registers(&now, mcu);
    int64_t time_ns = ct_now_ns();
    ct_mcu_ask(mcu, CT_TRANSFER_STATE, &value);
    bool was_reset = ct_link_state(ct_mcu_link(mcu)).epoch != epoch;
    ct_each(each, counters) {
        struct ct_chip_counter *counter = *each;
        if (counter->is_armed && !was_reset && is_counting(counter, &now, host) &&
            value_of(counter->entry, &before, &now, &value)) {
            put_reading(counter, value, time_ns, host);
        } else {
            counter->has_reading = false;
            ct_emit_missing(host, counter->track);
        }
    }
    free_registers(&before);
    free_registers(&now);
}
