/*
 * The kernel follows frame pointers, which is cheap but blind: it skips the caller of a leaf that
 * keeps no frame, as most do, and goes astray in a library that has none. So a sample also carries
 * the top of the stack. That much is unwound by the call frame information, and the kernel's chain
 * takes over where it runs out. DWARF mode only copies more.
 */
#include "sources/functions/unwind.h"

#include "base/units.h"

#include <inttypes.h>

#if defined(__x86_64__)
#include <asm/perf_regs.h>
#define REGISTERS (1U << PERF_REG_X86_BP | 1U << PERF_REG_X86_SP)
#define CODE_MASK UINT64_MAX
enum {
    FP,
    SP,
    LINK = SP,
    REGISTER_COUNT
};
#elif defined(__aarch64__)
#include <asm/perf_regs.h>
#define REGISTERS (1U << PERF_REG_ARM64_X29 | 1U << PERF_REG_ARM64_LR | 1U << PERF_REG_ARM64_SP)
#define CODE_MASK ((UINT64_C(1) << 48) - 1) /* a return address may be signed */
enum {
    FP,
    LINK,
    SP,
    REGISTER_COUNT
};
#else
#define REGISTERS 0
#define CODE_MASK UINT64_MAX
enum {
    FP,
    LINK,
    SP,
    REGISTER_COUNT
};
#endif

enum {
    SHORT_COPY = 768,
    LONG_COPY = 16 << 10,
    DEEPEST = 512,
};

struct chain {
    const uint64_t *at, *end;
};

struct walk {
    uint64_t pc, sp, fp, link;
    const uint8_t *copy; /* NULL once the chain has taken over */
    uint64_t copy_start, copy_size;
    struct chain chain; /* the return addresses still to come */
    uint64_t chain_fp;  /* the frame record from which the next of them was read */
};

void ct_unwinder_fini(struct ct_unwinder *unwinder)
{
    ct_kernel_symbols_fini(&unwinder->kernel);
    ct_map_fini(&unwinder->kernel_places);
    ct_vec_free(&unwinder->frames);
}

void ct_unwinder_prepare(const struct ct_unwinder *unwinder, struct perf_event_attr *attr)
{
    attr->sample_type = PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN;
    if (unwinder->stacks == CT_NO_STACKS) {
        attr->sample_max_stack = 1;
    } else if (REGISTERS) {
        attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
        attr->sample_regs_user = REGISTERS;
        attr->sample_stack_user = unwinder->stacks == CT_STACKS_BY_DWARF ? LONG_COPY : SHORT_COPY;
    }
}

uint32_t ct_place_within(struct ct_host *host, uint32_t caller, const char *function,
                         const char *module)
{
    return host->stack(host, caller,
                       host->frame(host, &(struct ct_location){ function, .module = module }));
}

uint32_t ct_task_place(struct ct_host *host, struct ct_task *task)
{
    if (!task->place)
        task->place = ct_place_within(host, 0, task->name, CT_THREAD_MODULE);
    return task->place;
}

/* ---- One step ---- */

static bool load(const struct walk *walk, uint64_t address, uint64_t *word)
{
    uint64_t into = address - walk->copy_start;
    if (into >= walk->copy_size || walk->copy_size - into < sizeof *word)
        return false;
    memcpy(word, walk->copy + into, sizeof *word);
    return true;
}

static uint64_t address_of(const struct walk *walk, struct ct_cfi_place place, uint64_t cfa)
{
    uint64_t base = place.base == CT_CFI_SP ? walk->sp : place.base == CT_CFI_FP ? walk->fp : cfa;
    return base + (uint64_t)place.offset;
}

static bool step_by_rule(struct walk *walk, const struct ct_cfi_rule *rule)
{
    uint64_t cfa = address_of(walk, rule->cfa, 0), pc = walk->link, fp = walk->fp;
    if (!walk->copy || !rule->cfa.base || !rule->return_address.base || !rule->frame_pointer.base ||
        (rule->loads_cfa && !load(walk, cfa, &cfa)))
        return false;
    if (rule->return_address.base != CT_CFI_UNCHANGED &&
        !load(walk, address_of(walk, rule->return_address, cfa), &pc))
        return false;
    /* In an epilogue the frame pointer is back in its register, and its slot is below the stack. */
    uint64_t slot = address_of(walk, rule->frame_pointer, cfa);
    if (rule->frame_pointer.base >= CT_CFI_CFA && slot >= walk->sp && !load(walk, slot, &fp))
        return false;
    if (cfa < walk->sp && !rule->is_signal)
        return false;
    if (rule->has_record && walk->fp == walk->chain_fp && fp != walk->fp) {
        walk->chain.at += walk->chain.at < walk->chain.end;
        walk->chain_fp = fp;
    }
    walk->pc = pc & CODE_MASK;
    walk->sp = cfa;
    walk->fp = fp;
    walk->link = 0;
    return true;
}

static bool step_by_chain(struct walk *walk)
{
    if (walk->fp != walk->chain_fp || walk->chain.at == walk->chain.end)
        return false;
    walk->copy = NULL;
    walk->pc = *walk->chain.at++;
    return true;
}

/* ---- The frames in user mode ---- */

static bool find_site(struct ct_unwinder *unwinder, const struct ct_task *task, uint64_t address,
                      struct ct_code_site *site)
{
    struct ct_taskset *tasks = unwinder->tasks;
    const struct ct_extent *mapping = ct_task_mapping(tasks, task, address);
    if (!mapping)
        return false;
    struct ct_binary *binary = ct_task_binary(tasks, task, mapping, unwinder->lines);
    const char *name = binary->module ? NULL : ct_task_jit_name(tasks, task, address);
    if (name)
        *site = (struct ct_code_site){ ct_place_within(tasks->host, 0, name, "[jit]"),
                                       .rule = CT_CFI_BY_FRAME_POINTER };
    else
        *site = ct_binary_site(binary, tasks->host, address - mapping->origin);
    return true;
}

static void note_gap(struct ct_unwinder *unwinder)
{
    if (!unwinder->truncated)
        unwinder->truncated = ct_place_within(unwinder->tasks->host, 0, CT_TRUNCATED, NULL);
    ct_push(&unwinder->frames, (struct ct_code_site){ .place = unwinder->truncated });
}

/* Fills in the frames, innermost first. True if they reach the thread's beginning. */
static bool walk_frames(struct ct_unwinder *unwinder, const struct ct_task *task, struct walk *walk)
{
    struct ct_code_site site = { .rule.is_signal = true };
    for (bool skips = false; unwinder->frames.count < DEEPEST;) {
        /* A return address may be past its function's end, but the call before it is not. */
        if (!find_site(unwinder, task, walk->pc - !site.rule.is_signal, &site))
            return false;
        if (skips && !ct_last(&unwinder->frames).may_be_startup)
            note_gap(unwinder);
        ct_push(&unwinder->frames, site);
        if (site.is_main || site.rule.return_address.base == CT_CFI_NOTHING)
            return true;
        skips = false;
        if (step_by_rule(walk, &site.rule))
            continue;
        if (!step_by_chain(walk))
            return false;
        skips = !site.rule.has_record;
        if (skips && site.may_be_startup && walk->chain.at == walk->chain.end)
            return false;
    }
    return false;
}

/* How much of the C library's start-up is reached depends on luck, and would split a flame graph.
 */
static bool drop_startup(struct ct_unwinder *unwinder)
{
    size_t count = unwinder->frames.count;
    while (count && unwinder->frames.at[count - 1].may_be_startup)
        count--;
    if (!count || count == unwinder->frames.count)
        return false;
    unwinder->frames.count = count;
    return true;
}

static uint32_t place_user_frames(struct ct_unwinder *unwinder, struct ct_task *task,
                                  struct walk *walk)
{
    struct ct_host *host = unwinder->tasks->host;
    uint32_t place = ct_task_place(host, task);
    if (walk->chain.at == walk->chain.end)
        return place;
    walk->pc = *walk->chain.at++;
    unwinder->frames.count = 0;
    bool is_whole = walk_frames(unwinder, task, walk);
    if (!unwinder->frames.count)
        return ct_place_within(host, place, "[unknown]", "[unknown]");
    if (!drop_startup(unwinder) && !is_whole && unwinder->stacks != CT_NO_STACKS)
        note_gap(unwinder);
    for (size_t i = unwinder->frames.count; i--;)
        place = host->stack(host, place, unwinder->frames.at[i].place);
    return place;
}

uint32_t ct_unwind_copy(struct ct_unwinder *unwinder, struct ct_task *task,
                        const struct ct_stack_copy *copy)
{
    uint64_t chain[DEEPEST] = { copy->pc }, *end = chain + 1, fp = copy->fp;
    struct walk walk = { .sp = copy->sp,
                         .fp = fp,
                         .copy = (const uint8_t *)copy->words,
                         .copy_start = copy->sp,
                         .copy_size = copy->count * sizeof *copy->words,
                         .chain_fp = fp };
    while (end < chain + DEEPEST && load(&walk, fp + sizeof fp, end) && load(&walk, fp, &fp))
        *end++ &= CODE_MASK;
    walk.chain = (struct chain){ chain, end };
    /* Where a return address starts in a register, that is unknown, and only the chain will do. */
    walk.copy = LINK == SP ? walk.copy : NULL;
    return place_user_frames(unwinder, task, &walk);
}

/* ---- The frames in the kernel ---- */

static const char *kernel_name(struct ct_unwinder *unwinder, uint64_t address)
{
    if (!unwinder->has_read_kernel) {
        char *path = ct_format("%s/proc/kallsyms", unwinder->tasks->host->root);
        ct_kernel_symbols_read(&unwinder->kernel, path);
        unwinder->has_read_kernel = true;
        free(path);
    }
    return ct_kernel_symbol_at(&unwinder->kernel, address);
}

/* The kernel's addresses are its secret, so even one without a name is told only as an offset. */
static uint32_t kernel_place(struct ct_unwinder *unwinder, uint64_t address)
{
    uint32_t place = ct_map_get(&unwinder->kernel_places, address);
    if (place)
        return place;
    const char *name = kernel_name(unwinder, address);
    uint64_t start = unwinder->kernel.start;
    struct ct_shown nameless = start ? ct_show(CT_KERNEL_MODULE "+0x%" PRIx64, address - start)
                                     : ct_show(CT_KERNEL_MODULE);
    place = ct_place_within(unwinder->tasks->host, 0, ct_or(name, nameless.text), CT_KERNEL_MODULE);
    ct_map_put(&unwinder->kernel_places, address, place);
    return place;
}

static bool is_scheduler(const char *function)
{
    function += strspn(function, "_");
    return ct_starts_with(function, "schedule") || ct_starts_with(function, "perf_");
}

/* ---- A sample ---- */

static struct chain find_context(struct chain whole, uint64_t context)
{
    while (whole.at < whole.end && *whole.at++ != context)
        continue;
    struct chain part = { whole.at, whole.at };
    while (part.end < whole.end && *part.end < (uint64_t)PERF_CONTEXT_MAX)
        part.end++;
    return part;
}

/* After the chain come the registers' ABI, the registers, the copy's room, it, and its size. */
static void find_copy(struct walk *walk, const uint64_t *words)
{
    if (*words != PERF_SAMPLE_REGS_ABI_64)
        return;
    const uint64_t *registers = words + 1, *room = registers + REGISTER_COUNT;
    walk->copy_start = walk->sp = registers[SP];
    walk->chain_fp = walk->fp = registers[FP];
    walk->link = registers[LINK];
    walk->copy = (const uint8_t *)(room + 1);
    walk->copy_size = *room ? room[1 + *room / sizeof *room] : 0;
}

struct ct_unwound ct_unwind(struct ct_unwinder *unwinder, struct ct_task *task,
                            const struct ct_tap_record *sample, bool is_switch)
{
    struct ct_host *host = unwinder->tasks->host;
    struct chain whole = { sample->body + 2, sample->body + 2 + sample->body[1] };
    struct chain kernel = find_context(whole, (uint64_t)PERF_CONTEXT_KERNEL);
    struct walk walk = { .chain = find_context(whole, (uint64_t)PERF_CONTEXT_USER) };
    if (REGISTERS && unwinder->stacks != CT_NO_STACKS)
        find_copy(&walk, whole.end);
    struct ct_unwound unwound = { sample->body[0],
                                  .outer_place = place_user_frames(unwinder, task, &walk) };

    const uint64_t *innermost = kernel.at;
    while (is_switch && kernel.end - kernel.at > 1 &&
           is_scheduler(ct_or(kernel_name(unwinder, *kernel.at), "")))
        kernel.at++;
    unwound.place = unwound.outer_place;
    for (const uint64_t *address = kernel.end; address-- > kernel.at;)
        unwound.place = host->stack(host, unwound.place,
                                    kernel_place(unwinder, *address - (address != innermost)));
    return unwound;
}
