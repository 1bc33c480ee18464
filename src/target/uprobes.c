#include "target/uprobes.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/units.h"
#include "target/assembler.h"
#include "target/perf_ring.h"
#include "target/pt_regs.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define INSTRUMENT "build the program with -finstrument-functions and libcountertop"

/* From Linux 6.6's <linux/bpf.h>. One link holds any number of probes, and is as quick to take
 * down as a single perf event, which takes tens of milliseconds. */
enum {
    ATTACH_UPROBE_MULTI = 48
};

struct multi_link {
    uint32_t program_fd, target_fd, attach_type, link_flags;
    uint64_t path, offsets, counter_offsets, cookies;
    uint32_t count, flags, pid, spare;
};

/* A cookie is an id, the word of struct pt_regs to keep as the detail plus one, and two flags. */
enum {
    DETAIL_AT = 16,
    DETAIL_MASK = 63,
    IS_RELATIVE = 1 << 24,
    IS_GO = 1 << 25,
};

/* The decoy is two instructions of our own, one of each cost, on which hits are timed. */
#if defined(__x86_64__)
enum {
    PC_WORD = PT_IP,
    FLAGS_WORD = PT_FLAGS,
    SP_WORD = PT_SP,
    GOROUTINE_WORD = PT_R14,
    WORDS = PT_SP + 1,
    RETURN_IS_SIMULATED = false
};
static const uint8_t register_words[] = PT_GENERAL;
#define WORD_OF(number) register_words[number]
#define DECOY "push %rbx\npop %rbx\n"
#elif defined(__aarch64__)
enum {
    PC_WORD = 32,
    FLAGS_WORD = 33,
    SP_WORD = 31,
    GOROUTINE_WORD = 28,
    WORDS = 34,
    RETURN_IS_SIMULATED = true
};
#define WORD_OF(number) (number)
#define DECOY "mov x9, x9\n"
#else
enum {
    PC_WORD,
    FLAGS_WORD,
    SP_WORD,
    GOROUTINE_WORD,
    WORDS,
    RETURN_IS_SIMULATED = false
};
#define WORD_OF(number) (number)
#endif

/* ---- The program ---- */

enum {
    COOKIE = 7,
    LOSSES = 9,
};

#define AT(field) ((int)offsetof(struct ct_uprobe_hit, field) - (int)sizeof(struct ct_uprobe_hit))

/* The verifier allows only constant offsets into the registers, hence a case for each. */
static void emit_registers(ct_bpf_code *code)
{
    EMIT(code, LOAD(BPF_DW, R0, CONTEXT, 8 * SP_WORD), SKIP_IF(BPF_JSET, COOKIE, IS_GO, 1),
         SKIP_IF(BPF_JA, 0, 0, 1), LOAD(BPF_DW, R0, CONTEXT, 8 * GOROUTINE_WORD),
         STORE(BPF_DW, FRAME, AT(stack), R0));
    EMIT(code, SET(R0, 0), COPY(R1, COOKIE), WITH(BPF_RSH, R1, DETAIL_AT),
         WITH(BPF_AND, R1, DETAIL_MASK), SKIP_IF(BPF_JEQ, R1, 0, 2 * WORDS + 4));
    for (int word = 0; word < WORDS; word++)
        EMIT(code, SKIP_IF(BPF_JNE, R1, word + 1, 1), LOAD(BPF_DW, R0, CONTEXT, 8 * word));
    EMIT(code, SKIP_IF(BPF_JSET, COOKIE, IS_RELATIVE, 1), SKIP_IF(BPF_JA, 0, 0, 2),
         LOAD(BPF_DW, R1, CONTEXT, 8 * PC_WORD), WITH_REGISTER(BPF_SUB, R0, R1),
         STORE(BPF_DW, FRAME, AT(detail), R0));
}

static int load_program(const struct ct_uprobes *uprobes, const struct stat *namespace)
{
    ct_bpf_code code = { 0 };
    EMIT(&code, COPY(CONTEXT, R1), CALL(get_attach_cookie), COPY(COOKIE, R0),
         STORE(BPF_H, FRAME, AT(id), R0));
    emit_registers(&code);
    EMIT(&code, COPY(RECORD, FRAME));
    ct_bpf_emit_thread(&code, namespace, AT(tid));
    EMIT(&code, CALL(get_smp_processor_id), STORE(BPF_H, FRAME, AT(cpu), R0));
    EMIT(&code, SET_WIDE(LOSSES, BPF_PSEUDO_MAP_VALUE, (uint32_t)uprobes->losses.fd),
         LOAD(BPF_W, R0, LOSSES, 0), STORE(BPF_W, FRAME, AT(lost), R0));
    EMIT(&code, CALL(ktime_get_ns), STORE(BPF_DW, FRAME, AT(time_ns), R0));
    /* Waking us would cost the workload more than all the rest. */
    EMIT(&code, SET_WIDE(R1, BPF_PSEUDO_MAP_FD, (uint32_t)uprobes->ring_fd),
         POINT(R2, FRAME, AT(time_ns)), SET(R3, sizeof(struct ct_uprobe_hit)),
         SET(R4, BPF_RB_NO_WAKEUP), CALL(ringbuf_output), SKIP_IF(BPF_JNE, R0, 0, 2), RETURN);
    EMIT(&code, SET(R1, 1), FETCH_ADD(BPF_W, LOSSES, 0, R1),
         WITH(BPF_AND, COOKIE, CT_MAX_UPROBES - 1), WITH(BPF_LSH, COOKIE, 2),
         WITH_REGISTER(BPF_ADD, LOSSES, COOKIE), SET(R1, 1), FETCH_ADD(BPF_W, LOSSES, 0, R1),
         RETURN);
    return ct_bpf_load(&code, BPF_PROG_TYPE_KPROBE,
                       uprobes->is_one_by_one ? 0 : ATTACH_UPROBE_MULTI);
}

uint64_t ct_uprobe_cookie(uint32_t id, const struct ct_gateway *gateway, bool is_go)
{
    uint64_t cookie = id | (is_go ? IS_GO : 0);
    if (gateway->condition != CT_ALWAYS_TAKEN)
        return cookie | (FLAGS_WORD + 1) << DETAIL_AT;
    if (gateway->target != CT_NO_REGISTER)
        return cookie | (uint64_t)(WORD_OF(gateway->target) + 1) << DETAIL_AT | IS_RELATIVE;
    return cookie;
}

static int link_all(const struct ct_uprobes *uprobes, const char *path, const ct_uprobe_list *list,
                    pid_t pid)
{
    uint64_t *columns = ct_calloc(2 * list->count, sizeof *columns);
    for (size_t i = 0; i < list->count; i++) {
        columns[i] = list->at[i].offset;
        columns[list->count + i] = list->at[i].cookie;
    }
    struct multi_link link = { (uint32_t)uprobes->program_fd,
                               .attach_type = ATTACH_UPROBE_MULTI,
                               .path = (uintptr_t)path,
                               .offsets = (uintptr_t)columns,
                               .cookies = (uintptr_t)(columns + list->count),
                               .count = (uint32_t)list->count,
                               .pid = (uint32_t)pid };
    int fd = (int)syscall(SYS_bpf, BPF_LINK_CREATE, &link, sizeof link);
    free(columns);
    return fd;
}

/* The event is of one thread, but its program runs for all that share the thread's memory. It must
 * not be inherited: the kernel would seek the path in the child's memory, and fail the fork. */
static int link_one(const struct ct_uprobes *uprobes, const char *path,
                    const struct ct_uprobe *probe, pid_t pid)
{
    int64_t type = 0;
    if (!ct_read_number(&type, "/sys/bus/event_source/devices/uprobe/type"))
        return -1;
    struct perf_event_attr event = { .type = (uint32_t)type,
                                     .uprobe_path = (uintptr_t)path,
                                     .probe_offset = probe->offset };
    int event_fd = ct_perf_open(event, pid, -1);
    if (event_fd < 0)
        return -1;
    union bpf_attr attr;
    memset(&attr, 0, sizeof attr);
    attr.link_create.prog_fd = (uint32_t)uprobes->program_fd;
    attr.link_create.target_fd = (uint32_t)event_fd;
    attr.link_create.attach_type = BPF_PERF_EVENT;
    attr.link_create.perf_event.bpf_cookie = probe->cookie;
    int fd = ct_bpf(BPF_LINK_CREATE, &attr);
    close(event_fd);
    return fd;
}

bool ct_uprobes_attach(const struct ct_uprobes *uprobes, int file_fd, const ct_uprobe_list *list,
                       pid_t pid, ct_ids *fds)
{
    struct ct_shown path = ct_show("/proc/self/fd/%d", file_fd);
    for (size_t i = 0; i < (uprobes->is_one_by_one ? list->count : 1); i++) {
        int fd = uprobes->is_one_by_one ? link_one(uprobes, path.text, &list->at[i], pid)
                                        : link_all(uprobes, path.text, list, pid);
        if (fd < 0)
            return false;
        ct_push(fds, (uint32_t)fd);
    }
    return true;
}

/* ---- The ring ---- */

static bool open_ring(struct ct_uprobes *uprobes)
{
    /* A third of a second of hits on every CPU. */
    size_t size = 2 << 20, page_size = (size_t)getpagesize();
    for (long cpus = sysconf(_SC_NPROCESSORS_ONLN); cpus > 1 && size < 64 << 20; cpus /= 2)
        size *= 2;
    union bpf_attr attr;
    memset(&attr, 0, sizeof attr);
    attr.map_type = BPF_MAP_TYPE_RINGBUF;
    attr.max_entries = (uint32_t)size;
    if ((uprobes->ring_fd = ct_bpf(BPF_MAP_CREATE, &attr)) < 0)
        return false;
    /* The data follows a page for each cursor. One page more of it holds a record that wraps. */
    uprobes->ring_size = size;
    void *ours = mmap(NULL, page_size, PROT_READ | PROT_WRITE, MAP_SHARED, uprobes->ring_fd, 0);
    void *theirs =
        mmap(NULL, size + 2 * page_size, PROT_READ, MAP_SHARED, uprobes->ring_fd, (off_t)page_size);
    uprobes->consumed = ours == MAP_FAILED ? NULL : ours;
    uprobes->produced = theirs == MAP_FAILED ? NULL : theirs;
    return uprobes->consumed && uprobes->produced;
}

const struct ct_uprobe_hit *ct_uprobes_next(struct ct_uprobes *uprobes)
{
    if (uprobes->position == __atomic_load_n(uprobes->produced, __ATOMIC_ACQUIRE))
        return NULL;
    const uint8_t *header = (const uint8_t *)uprobes->produced + getpagesize() +
                            (uprobes->position & (uprobes->ring_size - 1));
    if (__atomic_load_n((const uint32_t *)(const void *)header, __ATOMIC_ACQUIRE) &
        BPF_RINGBUF_BUSY_BIT)
        return NULL;
    uprobes->position += BPF_RINGBUF_HDR_SZ + sizeof(struct ct_uprobe_hit);
    return (const void *)(header + BPF_RINGBUF_HDR_SZ);
}

void ct_uprobes_release(struct ct_uprobes *uprobes)
{
    __atomic_store_n(uprobes->consumed, uprobes->position, __ATOMIC_RELEASE);
}

uint32_t ct_uprobes_lost(const struct ct_uprobes *uprobes, uint32_t id)
{
    return __atomic_load_n((const uint32_t *)uprobes->losses.memory + id, __ATOMIC_RELAXED);
}

/* ---- What a hit costs ---- */

#ifdef DECOY
__asm__(".pushsection .text\n.p2align 4\nct_decoy:\n" DECOY "ct_decoy_return:\nret\n.popsection");
void ct_decoy(void) __attribute__((visibility("hidden")));
void ct_decoy_return(void) __attribute__((visibility("hidden")));
extern const char __ehdr_start[] __attribute__((visibility("hidden")));

static int64_t time_calls(void (*decoy)(void))
{
    enum {
        ROUNDS = 5,
        CALLS = 16
    };
    int64_t least_ns = CT_FOREVER;
    for (int round = 0; round < ROUNDS; round++) {
        int64_t began_ns = ct_now_ns();
        for (int call = 0; call < CALLS; call++)
            decoy();
        int64_t ns = (ct_now_ns() - began_ns) / CALLS;
        least_ns = CT_MIN(least_ns, ns);
    }
    return least_ns;
}

/* Also proves that the probes work, and not only in a main thread, as links first did. */
static bool calibrate(struct ct_uprobes *uprobes)
{
    struct ct_error ignored;
    struct ct_module *self =
        ct_module_new(ct_open("/proc/self/exe"), "countertop", AT_FDCWD, &ignored);
    if (!self)
        return false;
    uint64_t bias = (uintptr_t)__ehdr_start - self->start;
    struct ct_uprobe probes[] = {
        { .offset = ct_module_offset_of(self, (uintptr_t)ct_decoy - bias) },
        { .offset = ct_module_offset_of(self, (uintptr_t)ct_decoy_return - bias) }
    };
    bool is_attached = ct_uprobes_attach(uprobes, self->file.fd, &(ct_uprobe_list){ probes, 2, 0 },
                                         getpid(), &uprobes->decoy_fds);
    int reason = errno;
    ct_module_free(self);
    int64_t return_ns = time_calls(ct_decoy_return), both_ns = time_calls(ct_decoy);
    uprobes->cost_ns[RETURN_IS_SIMULATED] = return_ns;
    uprobes->cost_ns[!RETURN_IS_SIMULATED] = CT_MAX(both_ns - return_ns, 0);
    size_t hits = 0;
    while (ct_uprobes_next(uprobes))
        hits++;
    errno = is_attached ? EOPNOTSUPP : reason;
    return is_attached && hits;
}
#else
static bool calibrate(struct ct_uprobes *uprobes)
{
    (void)uprobes;
    errno = EOPNOTSUPP;
    return false;
}
#endif

static void drop_program(struct ct_uprobes *uprobes)
{
    ct_close_all(&uprobes->decoy_fds);
    ct_close(&uprobes->program_fd);
}

static bool try_way(struct ct_uprobes *uprobes, const struct stat *namespace, bool is_one_by_one)
{
    drop_program(uprobes);
    uprobes->is_one_by_one = is_one_by_one;
    return (uprobes->program_fd = load_program(uprobes, namespace)) >= 0 && calibrate(uprobes);
}

bool ct_uprobes_init(struct ct_uprobes *uprobes, pid_t pid, struct ct_error *err)
{
    struct stat namespace;
    *uprobes = (struct ct_uprobes){ .program_fd = -1, .ring_fd = -1 };
    if (!ct_bpf_can_name_threads(pid, &namespace))
        return ct_fail(err, "run in the workload's container or on the host",
                       "calls cannot be timed from one container in another");
    if (open_ring(uprobes) &&
        ct_bpf_array_init(&uprobes->losses, CT_MAX_UPROBES * sizeof(uint32_t), 1) &&
        (try_way(uprobes, &namespace, false) || try_way(uprobes, &namespace, true)))
        return true;
    if (errno == EPERM || errno == EACCES)
        ct_fail(err, "run as root or with CAP_BPF and CAP_PERFMON, or " INSTRUMENT,
                "timing the calls of an unmodified program needs privilege");
    else
        ct_fail(err, "use Linux 5.15 or later on x86-64 or arm64, or " INSTRUMENT,
                "this kernel cannot run a program at a uprobe: %s", strerror(errno));
    ct_uprobes_fini(uprobes);
    return false;
}

void ct_uprobes_fini(struct ct_uprobes *uprobes)
{
    size_t page_size = (size_t)getpagesize();
    if (uprobes->consumed)
        munmap(uprobes->consumed, page_size);
    if (uprobes->produced)
        munmap((void *)uprobes->produced, uprobes->ring_size + 2 * page_size);
    drop_program(uprobes);
    ct_close(&uprobes->ring_fd);
    ct_bpf_array_fini(&uprobes->losses);
}
