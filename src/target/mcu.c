/* Reads a microcontroller's memory, and keeps away from what reading would change. */
#include "target/mcu_private.h"

#include "base/file.h"
#include "base/thread.h"
#include "target/read_plan.h"

#include <inttypes.h>

/* The memory map that the architecture fixes. */
#define PERIPHERALS 0x40000000U
#define EXTERNAL_MEMORY 0x60000000U
#define EXTERNAL_DEVICES 0xA0000000U

static const struct ct_target_kind kind;

struct ct_mcu *ct_mcu_of(struct ct_target *target)
{
    return target && target->kind == &kind ? ct_container_of(target, struct ct_mcu, target) : NULL;
}

struct ct_link *ct_mcu_link(const struct ct_mcu *mcu)
{
    return mcu->link;
}

bool ct_mcu_has_swo(const struct ct_mcu *mcu)
{
    return mcu->has_swo;
}

double ct_mcu_clock_hz(const struct ct_mcu *mcu)
{
    return mcu->clock_hz;
}

bool ct_mcu_is_renewed(const struct ct_mcu *mcu, uint32_t *epoch)
{
    if (!mcu->link)
        return false;
    struct ct_link_state state = ct_link_state(mcu->link);
    bool is_new = state.is_up && state.epoch != *epoch;
    *epoch = is_new ? state.epoch : *epoch;
    return is_new;
}

/* ---- What may be read ---- */

/* The external bus also carries displays and FIFOs, so there the firmware's word is needed. */
static bool is_memory(const struct ct_mcu *mcu, uint64_t address, uint32_t size)
{
    uint64_t last = address + size - 1;
    if (address < PERIPHERALS)
        return last < PERIPHERALS;
    return address >= EXTERNAL_MEMORY && address <= last && last < EXTERNAL_DEVICES &&
           mcu->firmware && ct_module_segment(mcu->firmware, address) &&
           ct_module_segment(mcu->firmware, last);
}

static bool is_permitted(struct ct_mcu *mcu, uint64_t address, uint32_t size)
{
    bool is_found = false;
    pthread_mutex_lock(&mcu->lock);
    ct_each(range, &mcu->devices)
        is_found |= range->address == address && range->size == size;
    pthread_mutex_unlock(&mcu->lock);
    return is_found;
}

static bool permit(struct ct_mcu *mcu, const struct ct_query *query, struct ct_scalar *scalar,
                   struct ct_error *err)
{
    uint64_t address;
    uint32_t size = scalar->layout.size;
    if (!ct_target_follow(&mcu->target, &scalar->route, &address) || is_memory(mcu, address, size))
        return true;
    if (address + size - 1 > UINT32_MAX || address > UINT32_MAX)
        return ct_reject(err, "", "0x%" PRIx64 " is beyond a 32-bit core's memory", address);
    if (!query->is_device && !mcu->reads_devices)
        return ct_reject(err, "add device=yes if it is safe to read",
                         "0x%08" PRIx64 " is outside RAM and flash, and reading a peripheral can "
                         "change it",
                         address);
    scalar->route.is_device = true;
    if (!is_permitted(mcu, address, size)) {
        pthread_mutex_lock(&mcu->lock);
        ct_push(&mcu->devices, (struct ct_device_range){ (uint32_t)address, size });
        pthread_mutex_unlock(&mcu->lock);
    }
    return true;
}

static enum ct_outcome admit(struct ct_target *target, const struct ct_query *query,
                             ct_scalars *scalars, struct ct_error *err)
{
    struct ct_mcu *mcu = ct_mcu_of(target);
    if (!mcu->link && !query->is_traced) {
        ct_reject(err, "add -s openocd, or use by=trace", "SWO alone cannot read a variable");
        return CT_OUTCOME_FAILED;
    }
    /* Tracing reads nothing, but for a first value where it may. */
    ct_each(scalar, scalars)
        if (!query->is_traced && !permit(mcu, query, scalar, err))
            return CT_OUTCOME_FAILED;
    if (!mcu->link || ct_link_state(mcu->link).is_up)
        return CT_OUTCOME_FOUND;
    ct_fail(err, "", "there is no connection to the debug server");
    return CT_OUTCOME_AWAITED;
}

/* ---- Reading ---- */

/* Memory is read in whole words, which is faster. A register is read at its own width, or not at
 * all if that is 0. */
static uint8_t width_for(struct ct_mcu *mcu, const struct ct_read *read)
{
    if (is_memory(mcu, read->address, read->size))
        return 4;
    uint64_t both = read->address | read->size;
    return !is_permitted(mcu, read->address, read->size) ? 0 : both & 1 ? 1 : both & 2 ? 2 : 4;
}

/* How one read maps onto transfers, and onto their values. */
struct reading {
    size_t first_transfer, end_transfer, first_value;
    uint8_t width;
};

typedef CT_VEC(struct ct_transfer) transfers;

static struct reading plan_reading(struct ct_mcu *mcu, const struct ct_read *read, transfers *all,
                                   size_t *values)
{
    struct reading reading = { all->count, .first_value = *values, .width = width_for(mcu, read) };
    uint64_t width = reading.width, end = read->address + read->size;
    for (uint64_t at = read->address & -width; width && at < end;) {
        uint64_t count = CT_MIN((end - at + width - 1) / width, CT_LONGEST_TRANSFER);
        ct_push(all, (struct ct_transfer){ CT_TRANSFER_READ, (uint32_t)at, NULL, (uint16_t)count,
                                           reading.width, false });
        *values += (size_t)count;
        at += count * width;
    }
    reading.end_transfer = all->count;
    return reading;
}

static void finish_reading(const struct reading *reading, const transfers *all,
                           const uint32_t *values, struct ct_read *read)
{
    size_t width = reading->width;
    read->is_done = width;
    for (size_t i = reading->first_transfer; i < reading->end_transfer; i++)
        read->is_done &= all->at[i].is_done;
    for (size_t i = 0; read->is_done && i < read->size; i++) {
        size_t at = (size_t)(read->address % width) + i;
        read->bytes[i] = (uint8_t)(values[reading->first_value + at / width] >> 8 * (at % width));
    }
}

static void read_memory(struct ct_target *target, struct ct_read *reads, size_t count)
{
    struct ct_mcu *mcu = ct_mcu_of(target);
    struct reading *readings = ct_calloc(count, sizeof *readings);
    transfers all = { 0 };
    size_t value_count = 0;
    for (size_t i = 0; i < count; i++)
        readings[i] = plan_reading(mcu, &reads[i], &all, &value_count);
    uint32_t *values = ct_calloc(value_count, sizeof *values), *next = values;
    ct_each(transfer, &all) {
        transfer->values = next;
        next += transfer->count;
    }
    ct_link_transact(mcu->link, all.at, all.count);
    for (size_t i = 0; i < count; i++)
        finish_reading(&readings[i], &all, values, &reads[i]);
    ct_vec_free(&all);
    free(values);
    free(readings);
}

/* ---- The firmware's code ---- */

/* All of a large flash would take seconds. Blocks from all over it show any rebuild that moves
 * something. */
static bool check_section(struct ct_mcu *mcu, const GElf_Shdr *section, struct ct_error *err)
{
    enum {
        BLOCKS = 16,
        BLOCK_BYTES = 128
    };
    uint8_t found[BLOCKS][BLOCK_BYTES], wanted[BLOCK_BYTES];
    struct ct_read reads[BLOCKS];
    uint32_t size = (uint32_t)CT_MIN(section->sh_size, BLOCK_BYTES);
    size_t count = (size_t)CT_MIN(section->sh_size / BLOCK_BYTES + 1, BLOCKS);
    for (size_t i = 0; i < count; i++) {
        uint64_t into = (section->sh_size - size) * i / CT_MAX(count - 1, 1);
        reads[i] = (struct ct_read){ section->sh_addr + into, found[i], size, false };
    }
    read_memory(&mcu->target, reads, count);
    for (const struct ct_read *read = reads; read < reads + count; read++) {
        size_t length = ct_module_read(mcu->firmware, read->address, wanted, size);
        for (size_t i = 0; read->is_done && i < length; i++)
            if (wanted[i] != read->bytes[i])
                return ct_fail(err, "flash this build, or give the ELF file of the one that runs",
                               "%s does not match the flash at 0x%08" PRIx64
                               ", so names and values may be wrong",
                               ct_module_name(mcu->firmware), read->address + i);
    }
    return true;
}

/* Code that is copied to RAM may not be there yet. */
static bool runs_in_place(const struct ct_module *firmware, const GElf_Shdr *section)
{
    const GElf_Phdr *segment = ct_module_segment(firmware, section->sh_addr);
    return section->sh_type == SHT_PROGBITS && section->sh_size &&
           (section->sh_flags & (SHF_EXECINSTR | SHF_WRITE)) == SHF_EXECINSTR && segment &&
           segment->p_paddr == segment->p_vaddr;
}

bool ct_mcu_check_code(struct ct_mcu *mcu, struct ct_error *err)
{
    CT_VEC(GElf_Shdr) sections = { 0 };
    GElf_Shdr header;
    pthread_mutex_lock(&mcu->target.names_lock);
    for (Elf_Scn *section = NULL;
         mcu->firmware && (section = ct_dw.elf_nextscn(mcu->firmware->file.elf, section));)
        if (ct_dw.gelf_getshdr(section, &header) && runs_in_place(mcu->firmware, &header))
            ct_push(&sections, header);
    pthread_mutex_unlock(&mcu->target.names_lock);
    bool matches = true;
    ct_each(section, &sections)
        matches = matches && check_section(mcu, section, err);
    ct_vec_free(&sections);
    return matches;
}

bool ct_mcu_is_idle_at(struct ct_mcu *mcu, uint32_t pc)
{
    uint8_t code[2];
    return mcu->firmware && ct_module_read(mcu->firmware, pc - 2, code, 2) == 2 &&
           code[1] == 0xbf && (code[0] == 0x20 || code[0] == 0x30);
}

/* ---- The rest of a target ---- */

static uint32_t epoch_of(const struct ct_mcu *mcu)
{
    return mcu->link ? ct_link_state(mcu->link).epoch : 0;
}

static bool refresh(struct ct_target *target, struct ct_error *err)
{
    const struct ct_mcu *mcu = ct_mcu_of(target);
    target->generation = epoch_of(mcu) + 1;
    return mcu->firmware ||
           ct_reject(err, "give it with --elf FILE", "names come from the firmware's ELF file");
}

/* The server's source asks after resets many times a second, which is enough for most watches. */
static bool take_anchor(struct ct_target *target, struct ct_anchor *anchor)
{
    struct ct_mcu *mcu = ct_mcu_of(target);
    uint32_t state;
    if (anchor->must_be_sure)
        ct_mcu_ask(mcu, CT_TRANSFER_STATE, &state);
    anchor->exec_count = epoch_of(mcu);
    return true;
}

static void free_mcu(struct ct_target *target)
{
    struct ct_mcu *mcu = ct_container_of(target, struct ct_mcu, target);
    ct_link_free(mcu->link);
    ct_vec_free(&mcu->claims);
    ct_vec_free(&mcu->devices);
    for (size_t i = 0; i < CT_TRACED_COMPARATORS; i++)
        ct_vec_free(&mcu->comparators[i].waiting);
    ct_close(&mcu->bell);
    free(mcu);
}

static const struct ct_target_kind kind = {
    .refresh = refresh,
    .admit = admit,
    .read = read_memory,
    .anchor = take_anchor,
    .new_tracer = ct_mcu_new_tracer,
    .free = free_mcu,
    /* A request costs a probe about as much as a dozen more words do. */
    .merge_gap = 48,
};

struct ct_target *ct_target_new_mcu(const struct ct_mcu_options *options, struct ct_error *err)
{
    struct ct_mcu *mcu = ct_new(struct ct_mcu);
    *mcu = (struct ct_mcu){ .link = options->link,
                            .clock_hz = options->clock_hz,
                            .has_swo = options->has_swo,
                            .reads_devices = options->reads_devices,
                            .claims_lock = PTHREAD_MUTEX_INITIALIZER,
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .bell = ct_bell_new() };
    ct_target_init(&mcu->target, &kind);
    if (!options->elf)
        return &mcu->target;
    mcu->firmware = ct_target_load(&mcu->target, options->elf, err);
    if (mcu->firmware && mcu->firmware->machine == EM_ARM)
        return &mcu->target;
    if (mcu->firmware)
        ct_reject(err, "give the firmware's own ELF file", "%s is not for a 32-bit Arm core",
                  options->elf);
    ct_target_free(&mcu->target);
    return NULL;
}
