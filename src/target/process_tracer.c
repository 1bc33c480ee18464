/*
 * Traces a process with hardware watchpoints. With privilege a BPF program reads the value in the
 * trap; without it the kernel samples the registers, and the instruction says what was stored.
 * Everything hangs on descriptors, so however we die, the traps end with us.
 */
#include "base/clock.h"
#include "base/file.h"
#include "base/map.h"
#include "target/bpf_capture.h"
#include "target/breakpoints.h"
#include "target/hits.h"

#include <errno.h>
#include <sys/epoll.h>
#include <unistd.h>

/* Long enough for every CPU to have handed in what it had begun to record. */
#define HOLD_NS (2 * CT_MS)

enum {
    LOADS_RING_BYTES = 64 << 10,
};

struct watchpoint {
    struct ct_trace trace;
    uint32_t id;
    struct ct_breakpoints breakpoints; /* the first slot is the one that reports */
    struct ct_bpf_program program;
    struct ct_hits hits;
    uint64_t received, lost;
    int64_t latest_ns;
    bool is_halted;
};

/* The instruction behind the traps at one address. */
struct site {
    struct ct_x86_instruction x86;
    uint32_t arm64;
};

struct process_tracer {
    struct ct_tracer tracer;
    struct ct_process *process;
    int64_t bare_trap_ns, trap_ns; /* without and with what we take in it */
    struct ct_bpf_capture *bpf;    /* NULL when the rings are used */
    ct_cpu_rings rings;
    struct ct_perf_ring loads; /* names the libraries of a process that ends before we can look */
    CT_VEC(struct watchpoint *) watchpoints;
    uint32_t last_id;
    struct ct_map event_owners; /* a perf event's id to owner_of() it */
    CT_VEC(struct site) sites;
    struct ct_map site_numbers;
    uint32_t exec_count; /* the program that the sites belong to */
};

static struct process_tracer *self_of(struct ct_tracer *tracer)
{
    return ct_container_of(tracer, struct process_tracer, tracer);
}

static struct watchpoint *watchpoint_of(struct ct_trace *trace)
{
    return ct_container_of(trace, struct watchpoint, trace);
}

static struct watchpoint *find_watchpoint(struct process_tracer *self, uint32_t id)
{
    ct_each(each, &self->watchpoints)
        if ((*each)->id == id)
            return *each;
    return NULL;
}

/* The watchpoint's id and the slot's index in one number. A slot covers at least a byte. */
static uint32_t owner_of(const struct watchpoint *watchpoint,
                         const struct ct_breakpoint_event *event)
{
    return watchpoint->id * CT_MAX_SCALAR_SIZE + event->slot_index;
}

static void drain_loads(struct process_tracer *self)
{
    for (const struct perf_event_header *header; (header = ct_perf_ring_next(&self->loads));) {
        const struct {
            struct perf_event_header header;
            uint32_t pid, tid;
            uint64_t address, length, file_offset;
            char path[];
        } *mapping = (const void *)header;
        if (header->type == PERF_RECORD_MMAP)
            ct_process_note_code(self->process, mapping->path, mapping->address,
                                 mapping->file_offset);
    }
}

static const struct site *site_at(struct process_tracer *self, uint64_t pc)
{
    uint32_t number = ct_map_get(&self->site_numbers, pc);
    if (number)
        return &self->sites.at[number - 1];

    drain_loads(self);
    struct site site = { 0 };
    struct ct_code code;
    if (ct_target_read_code(&self->process->target, pc, &code)) {
        if (code.machine == EM_AARCH64)
            memcpy(&site.arm64, code.bytes + code.at, sizeof site.arm64);
        else if (code.machine == EM_X86_64 || code.machine == EM_386)
            site.x86 = ct_x86_decode(&code, pc);
    }
    ct_map_put(&self->site_numbers, pc, (uint32_t)self->sites.count + 1);
    return ct_push(&self->sites, site);
}

static void add_trap(struct process_tracer *self, struct watchpoint *watchpoint, struct ct_hit hit,
                     size_t slot_index)
{
    const struct ct_debug_slot *slot = &watchpoint->breakpoints.slots.at[slot_index];
    hit.slot_offset = (uint8_t)(slot->address - watchpoint->trace.request.address);
    hit.slot_size = slot->size;
    hit.is_silent = slot_index > 0;
    ct_push(&watchpoint->hits.pending, hit);
    watchpoint->received++;
    watchpoint->latest_ns = CT_MAX(watchpoint->latest_ns, hit.time_ns);
    self->tracer.cost_ns += self->trap_ns;
}

static void add_loss(struct process_tracer *self, struct watchpoint *watchpoint, int64_t count,
                     int64_t after_ns)
{
    if (count <= 0)
        return;
    ct_push(
        &watchpoint->hits.pending,
        (struct ct_hit){ .time_ns = after_ns + 1, .type = CT_HIT_LOSS, .lost = (uint32_t)count });
    watchpoint->lost += (uint64_t)count;
    self->tracer.cost_ns += count * self->trap_ns;
}

static void add_bpf_loss(struct process_tracer *self, struct watchpoint *watchpoint, uint32_t total)
{
    add_loss(self, watchpoint, (int32_t)(total - (uint32_t)watchpoint->lost),
             watchpoint->latest_ns);
}

static void drain_bpf(struct process_tracer *self)
{
    for (const struct ct_bpf_record *record; (record = ct_bpf_capture_next(self->bpf));) {
        struct watchpoint *watchpoint = find_watchpoint(self, record->trace_id);
        if (!watchpoint)
            continue;
        add_bpf_loss(self, watchpoint, record->lost);
        struct ct_hit hit = {
            .time_ns = record->time_ns,
            .pc = record->pc - 1,
            .effect = ct_x86_effect(&site_at(self, record->pc)->x86, &record->registers),
            .tid = record->tid,
            .cpu_1 = (uint16_t)(record->cpu + 1),
            .was_read_back = !record->bytes_are_unread,
        };
        memcpy(hit.seen, record->bytes, sizeof record->bytes);
        if (hit.was_read_back && ct_effect_tells_value(&hit.effect, &watchpoint->trace.request))
            ct_bpf_program_trust(&watchpoint->program, record->pc);
        add_trap(self, watchpoint, hit, 0);
    }
    ct_each(each, &self->watchpoints)
        add_bpf_loss(self, *each, ct_bpf_program_lost(&(*each)->program));
}

static void decode_sample(struct process_tracer *self, const uint64_t *sampled, struct ct_hit *hit)
{
#ifdef __aarch64__
    hit->pc = sampled[32];
    hit->effect = ct_arm64_effect(site_at(self, hit->pc)->arm64, sampled);
#else
    enum {
        AX,
        BX,
        CX,
        DX,
        SI,
        DI,
        BP,
        SP,
        IP,
        FLAGS,
        R8
    };
    struct ct_x86_registers registers = {
        { sampled[AX], sampled[CX], sampled[DX], sampled[BX], sampled[SP], sampled[BP], sampled[SI],
          sampled[DI] },
        sampled[FLAGS],
    };
    memcpy(registers.general + 8, sampled + R8, 8 * sizeof *sampled);
    hit->pc = sampled[IP] - 1;
    hit->effect = ct_x86_effect(&site_at(self, sampled[IP])->x86, &registers);
#endif
}

static void halt(struct ct_tracer *tracer, struct ct_trace *trace)
{
    (void)tracer;
    ct_breakpoints_pause(&watchpoint_of(trace)->breakpoints);
    watchpoint_of(trace)->is_halted = true;
}

static void drain_ring(struct process_tracer *self, struct ct_cpu_ring *cpu)
{
    for (const struct perf_event_header *header; (header = ct_perf_ring_next(&cpu->ring));) {
        const struct ct_breakpoint_sample *sample = (const void *)header;
        if (header->type != PERF_RECORD_SAMPLE)
            continue;
        cpu->latest_ns = sample->time_ns;
        uint32_t owner = ct_map_get(&self->event_owners, sample->id);
        struct watchpoint *watchpoint = find_watchpoint(self, owner / CT_MAX_SCALAR_SIZE);
        if (!watchpoint)
            continue;
        struct ct_hit hit = { .time_ns = sample->time_ns,
                              .tid = sample->tid,
                              .cpu_1 = (uint16_t)(cpu->cpu + 1) };
        if (sample->abi != PERF_SAMPLE_REGS_ABI_NONE)
            decode_sample(self, sample->registers, &hit);
        if (!hit.effect.is_exclusive) {
            add_trap(self, watchpoint, hit, owner % CT_MAX_SCALAR_SIZE);
        } else if (!watchpoint->is_halted) {
            halt(&self->tracer, &watchpoint->trace);
            add_loss(self, watchpoint, 1, hit.time_ns);
            ct_fail(&watchpoint->trace.shortfall, "use by=sample, or build with -march=armv8.1-a",
                    "tracing has stopped: the program updates it with exclusive stores, which "
                    "never succeed while they trap");
        }
    }
}

/* What a full ring lost came after its own last sample, whatever the other rings hold. */
static void count_losses(struct process_tracer *self, struct ct_cpu_ring *cpu)
{
    if (cpu->ring.was_full)
        ct_each(each, &self->watchpoints)
            add_loss(self, *each,
                     (int64_t)ct_breakpoints_take_lost(&(*each)->breakpoints, cpu->cpu,
                                                       (*each)->received + (*each)->lost),
                     cpu->latest_ns);
    cpu->ring.was_full = false;
}

static void look(struct process_tracer *self, struct watchpoint *watchpoint, bool is_certain)
{
    const struct ct_trace_request *request = &watchpoint->trace.request;
    struct ct_hit hit = { .time_ns = ct_now_ns(), .type = CT_HIT_LOOK, .is_certain = is_certain };
    struct ct_read read = { request->address, hit.seen, request->size, false };
    ct_target_read(&self->process->target, &read, 1);
    bool is_prompt = is_certain || ct_now_ns() - hit.time_ns < 50 * CT_US;
    if (read.is_done && is_prompt &&
        ct_target_still_holds(&self->process->target, &request->anchor))
        ct_push(&watchpoint->hits.pending, hit);
}

static void collect(struct ct_tracer *tracer)
{
    struct process_tracer *self = self_of(tracer);
    int64_t until_ns = ct_now_ns() - HOLD_NS;
    ct_each(each, &self->watchpoints)
        if (!(*each)->is_halted)
            look(self, *each, false);
    if (self->bpf)
        drain_bpf(self);
    ct_each(cpu, &self->rings)
        drain_ring(self, cpu);
    ct_each(cpu, &self->rings)
        count_losses(self, cpu);
    ct_each(each, &self->watchpoints)
        ct_hits_deliver(&(*each)->hits, (*each)->is_halted ? CT_FOREVER : until_ns);
}

/* The largest slot that starts at address and stays within size bytes. */
static struct ct_debug_slot slot_from(uint64_t address, uint64_t size)
{
    uint8_t fit = 8;
    while (fit > size || address % fit)
        fit /= 2;
    return (struct ct_debug_slot){ address, fit };
}

static void cover(struct ct_breakpoints *breakpoints, uint64_t address, uint64_t end)
{
    for (; address < end; address += ct_last(&breakpoints->slots).size)
        ct_push(&breakpoints->slots, slot_from(address, end - address));
}

/* A store to a whole value touches its largest aligned piece, so one register is enough even in a
 * packed struct. Without BPF, a value written in parts needs the other parts watched as well. */
static void choose_slots(struct process_tracer *self, const struct ct_trace_request *request,
                         struct ct_breakpoints *breakpoints)
{
    uint64_t part = request->address + request->part_offset, part_end = part + request->part_size;
    struct ct_debug_slot best = { 0 };
    for (uint64_t address = part; address < part_end; address++)
        if (slot_from(address, part_end - address).size > best.size)
            best = slot_from(address, part_end - address);
    ct_push(&breakpoints->slots, best);
    if (!self->bpf) {
        cover(breakpoints, request->address, part);
        cover(breakpoints, part_end, request->address + request->size);
    }
}

static void discard(struct ct_tracer *tracer, struct ct_trace *trace)
{
    struct process_tracer *self = self_of(tracer);
    struct watchpoint *watchpoint = watchpoint_of(trace);
    for (size_t i = 0; i < self->watchpoints.count; i++)
        if (self->watchpoints.at[i] == watchpoint)
            ct_erase(&self->watchpoints, i, 1);
    ct_each(event, &watchpoint->breakpoints.events)
        ct_map_put(&self->event_owners, event->id, 0);
    ct_breakpoints_disarm(&watchpoint->breakpoints);
    ct_vec_free(&watchpoint->breakpoints.slots);
    ct_bpf_program_fini(&watchpoint->program);
    ct_hits_fini(&watchpoint->hits);
    ct_vec_free(&trace->accesses);
    free(watchpoint);
}

static struct ct_trace *start(struct ct_tracer *tracer, const struct ct_trace_request *request,
                              struct ct_error *err)
{
    struct process_tracer *self = self_of(tracer);
    if (self->exec_count != request->anchor.exec_count) {
        self->exec_count = request->anchor.exec_count;
        self->sites.count = 0;
        ct_map_fini(&self->site_numbers);
    }
    struct watchpoint *watchpoint = *ct_push(&self->watchpoints, ct_new(struct watchpoint));
    *watchpoint = (struct watchpoint){
        .trace.request = *request,
        .id = ++self->last_id,
        .breakpoints = { .wants_reads = request->wants_reads, .rings = &self->rings },
    };
    ct_hits_init(&watchpoint->hits, &watchpoint->trace, self->bare_trap_ns);
    choose_slots(self, request, &watchpoint->breakpoints);

    bool is_ready = !self->bpf ||
                    ct_bpf_program_init(&watchpoint->program, self->bpf, watchpoint->id,
                                        request->address, request->size) ||
                    ct_fail(err, "use by=sample", "cannot load a BPF program: %s", strerror(errno));
    watchpoint->breakpoints.program_fd = self->bpf ? watchpoint->program.fd : -1;
    if (!is_ready || !ct_breakpoints_arm(&watchpoint->breakpoints, self->process, err)) {
        discard(tracer, &watchpoint->trace);
        return NULL;
    }
    ct_each(event, &watchpoint->breakpoints.events)
        ct_map_put(&self->event_owners, event->id, owner_of(watchpoint, event));
    if (watchpoint->breakpoints.may_miss_threads)
        ct_fail(&watchpoint->trace.shortfall, "launch it with `countertop -- CMD`",
                "threads kept starting while the watchpoint was set, and some may go unseen");
    watchpoint->latest_ns = ct_now_ns();
    look(self, watchpoint, request->is_held);
    return &watchpoint->trace;
}

static void free_tracer(struct ct_tracer *tracer)
{
    struct process_tracer *self = self_of(tracer);
    while (self->watchpoints.count)
        discard(tracer, &ct_last(&self->watchpoints)->trace);
    ct_bpf_capture_free(self->bpf);
    ct_cpu_rings_close(&self->rings);
    ct_perf_ring_fini(&self->loads);
    ct_close(&tracer->fd);
    ct_vec_free(&self->watchpoints);
    ct_vec_free(&self->sites);
    ct_map_fini(&self->event_owners);
    ct_map_fini(&self->site_numbers);
    free(self);
}

static bool load_decoder(struct ct_error *err)
{
#if defined(__x86_64__)
    return ct_x86_load(err);
#elif defined(__aarch64__)
    (void)err;
    return true;
#else
    return ct_fail(err, "use by=sample", "tracing needs an x86-64 or a 64-bit Arm processor");
#endif
}

struct ct_tracer *ct_process_new_tracer(struct ct_target *target, struct ct_error *err)
{
    struct ct_process *process = ct_process_of(target);
    if (!load_decoder(err))
        return NULL;
    if (*process->root) {
        ct_fail(err, "use by=sample", "a process under --root cannot be traced");
        return NULL;
    }
    struct process_tracer *self = ct_new(struct process_tracer);
    *self = (struct process_tracer){
        .tracer = { start, halt, discard, collect, free_tracer,
                    .fd = epoll_create1(EPOLL_CLOEXEC) },
        .process = process,
        .bare_trap_ns = ct_breakpoint_cost_ns(false),
        .bpf = ct_bpf_capture_new(process->pid),
    };
    self->trap_ns = self->bpf ? self->bare_trap_ns : ct_breakpoint_cost_ns(true);
    struct perf_event_attr loads = { PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY, .mmap = 1 };
    ct_perf_ring_init(&self->loads, ct_perf_open(loads, process->live_tid, -1), LOADS_RING_BYTES);
    if (self->bpf || ct_cpu_rings_open(&self->rings, self->tracer.fd, err))
        return &self->tracer;
    free_tracer(&self->tracer);
    return NULL;
}
