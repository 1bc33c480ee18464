/*
 * Every nanosecond in the program is the workload's, and each call of a kernel helper costs 1-5% of
 * the trap itself. So the ring is a plain array, which the program fills without a call and without
 * waking anyone, and it reads memory only where it must. It is short enough to be written out here,
 * which spares every build clang and libbpf.
 */
#include "target/bpf_capture.h"

#include "base/file.h"
#include "target/assembler.h"
#include "target/pt_regs.h"

#include <errno.h>
#include <unistd.h>

/* Before Linux 6.6 an Arm breakpoint with a program never stepped past its store, and hung the
 * thread. There the registers tell the value anyway, since the trap comes first. */
#ifdef __x86_64__
#define IS_SUPPORTED true
#else
#define IS_SUPPORTED false
#endif

enum {
    RING_RECORDS = 1 << 16, /* a quarter of a second of one thread's traps */
    TRUSTED_SITES = 16,
};

struct cursors {
    uint64_t claimed;
    uint64_t consumed;
};

struct program_state {
    uint32_t lost;
    uint64_t trusted[TRUSTED_SITES];
};

struct ct_bpf_capture {
    struct ct_bpf_array cursors, records;
    uint64_t position;
    struct stat pid_namespace;
};

struct ct_bpf_capture *ct_bpf_capture_new(pid_t pid)
{
    struct ct_bpf_capture *capture = ct_new(struct ct_bpf_capture);
    /* Being allowed a map is not being allowed a program. */
    struct ct_bpf_program trial;
    if (IS_SUPPORTED && ct_bpf_can_name_threads(pid, &capture->pid_namespace) &&
        ct_bpf_array_init(&capture->cursors, sizeof(struct cursors), 1) &&
        ct_bpf_array_init(&capture->records, sizeof(struct ct_bpf_record), RING_RECORDS) &&
        ct_bpf_program_init(&trial, capture, 0, 0, 1)) {
        ct_bpf_program_fini(&trial);
        return capture;
    }
    ct_bpf_capture_free(capture);
    return NULL;
}

void ct_bpf_capture_free(struct ct_bpf_capture *capture)
{
    if (!capture)
        return;
    ct_bpf_array_fini(&capture->cursors);
    ct_bpf_array_fini(&capture->records);
    free(capture);
}

const struct ct_bpf_record *ct_bpf_capture_next(struct ct_bpf_capture *capture)
{
    struct cursors *cursors = capture->cursors.memory;
    const struct ct_bpf_record *record = capture->records.memory;
    record += capture->position % RING_RECORDS;
    if (__atomic_load_n(&record->sequence, __ATOMIC_ACQUIRE) != capture->position + 1) {
        __atomic_store_n(&cursors->consumed, capture->position, __ATOMIC_RELEASE);
        return NULL;
    }
    capture->position++;
    return record;
}

/* ---- The program ---- */

enum {
    STATE = 7,
    SEQUENCE = 9,
};

#define FIELD(name) offsetof(struct ct_bpf_record, name)

/* Takes the next record, or counts a loss and returns. Between its look at the cursors and its
 * claim, each other CPU can claim one record at most, so that many are kept spare. */
static void emit_claim(ct_bpf_code *code, const struct ct_bpf_capture *capture)
{
    long spare = sysconf(_SC_NPROCESSORS_CONF);
    EMIT(code, SET_WIDE(R1, BPF_PSEUDO_MAP_VALUE, (uint32_t)capture->cursors.fd),
         LOAD(BPF_DW, R2, R1, offsetof(struct cursors, consumed)),
         LOAD(BPF_DW, R0, R1, offsetof(struct cursors, claimed)), WITH_REGISTER(BPF_SUB, R0, R2));
    EMIT(code, SET(SEQUENCE, 1), SKIP_IF(BPF_JLT, R0, RING_RECORDS - spare, 3),
         FETCH_ADD(BPF_W, STATE, offsetof(struct program_state, lost), SEQUENCE), RETURN);
    EMIT(code, FETCH_ADD(BPF_DW, R1, offsetof(struct cursors, claimed), SEQUENCE));

    /* The kernel turns a lookup in an array into arithmetic. */
    EMIT(code, COPY(R0, SEQUENCE), WITH(BPF_AND, R0, RING_RECORDS - 1), STORE(BPF_W, FRAME, -4, R0),
         SET_WIDE(R1, BPF_PSEUDO_MAP_FD, (uint32_t)capture->records.fd), POINT(R2, FRAME, -4),
         CALL(map_lookup_elem), SKIP_IF(BPF_JNE, R0, 0, 2), RETURN, COPY(RECORD, R0));
}

static void emit_read(ct_bpf_code *code, uint64_t address, uint8_t size)
{
    const struct bpf_insn read[] = { POINT(R1, RECORD, FIELD(bytes)), SET(R2, size),
                                     SET_WIDE(R3, 0, address), CALL(probe_read_user) };
    EMIT(code, LOAD(BPF_DW, R1, CONTEXT, 8 * PT_IP), STORE(BPF_DW, RECORD, FIELD(pc), R1),
         SET(R0, 1));
    for (size_t left = TRUSTED_SITES; left-- > 0;)
        EMIT(code, LOAD(BPF_DW, R2, STATE, offsetof(struct program_state, trusted) + 8 * left),
             INSTRUCTION(BPF_JMP | BPF_JEQ | BPF_X, R1, R2, 2 * left + CT_COUNT(read), 0));
    ct_append(code, read, CT_COUNT(read));
    EMIT(code, STORE(BPF_W, RECORD, FIELD(bytes_are_unread), R0));
}

static void emit_registers(ct_bpf_code *code)
{
    static const uint8_t general[] = PT_GENERAL;
    for (size_t i = 0; i < CT_COUNT(general); i++)
        EMIT(code, LOAD(BPF_DW, R0, CONTEXT, 8 * general[i]),
             STORE(BPF_DW, RECORD, FIELD(registers.general) + 8 * i, R0));
    EMIT(code, LOAD(BPF_DW, R0, CONTEXT, 8 * PT_FLAGS),
         STORE(BPF_DW, RECORD, FIELD(registers.flags), R0));
}

static void emit_origin(ct_bpf_code *code, const struct stat *namespace)
{
    EMIT(code, CALL(ktime_get_ns), STORE(BPF_DW, RECORD, FIELD(time_ns), R0));
    EMIT(code, CALL(get_smp_processor_id), STORE(BPF_W, RECORD, FIELD(cpu), R0));
    ct_bpf_emit_thread(code, namespace, FIELD(tid));
}

bool ct_bpf_program_init(struct ct_bpf_program *program, struct ct_bpf_capture *capture,
                         uint32_t trace_id, uint64_t address, uint8_t size)
{
    *program = (struct ct_bpf_program){ 0 };
    if (!ct_bpf_array_init(&program->state, sizeof(struct program_state), 1))
        return false;

    ct_bpf_code code = { 0 };
    EMIT(&code, COPY(CONTEXT, R1),
         SET_WIDE(STATE, BPF_PSEUDO_MAP_VALUE, (uint32_t)program->state.fd));
    emit_claim(&code, capture);
    /* The value comes first, to give a racing writer the least time. */
    emit_read(&code, address, size);
    emit_origin(&code, &capture->pid_namespace);
    emit_registers(&code);
    EMIT(&code, SET(R0, trace_id), STORE(BPF_W, RECORD, FIELD(trace_id), R0),
         LOAD(BPF_W, R0, STATE, offsetof(struct program_state, lost)),
         STORE(BPF_W, RECORD, FIELD(lost), R0));
    /* x86 makes stores visible in order, so this one publishes the others. */
    EMIT(&code, WITH(BPF_ADD, SEQUENCE, 1), STORE(BPF_DW, RECORD, FIELD(sequence), SEQUENCE),
         RETURN);

    program->fd = ct_bpf_load(&code, BPF_PROG_TYPE_PERF_EVENT, 0);
    int reason = errno;
    if (program->fd < 0)
        ct_bpf_array_fini(&program->state);
    errno = reason;
    return program->fd >= 0;
}

void ct_bpf_program_fini(struct ct_bpf_program *program)
{
    if (program->state.memory)
        ct_close(&program->fd);
    ct_bpf_array_fini(&program->state);
}

uint32_t ct_bpf_program_lost(const struct ct_bpf_program *program)
{
    const struct program_state *state = program->state.memory;
    return __atomic_load_n(&state->lost, __ATOMIC_RELAXED);
}

void ct_bpf_program_trust(struct ct_bpf_program *program, uint64_t pc)
{
    struct program_state *state = program->state.memory;
    for (size_t i = 0; i < TRUSTED_SITES; i++)
        if (state->trusted[i] == pc)
            return;
    __atomic_store_n(&state->trusted[program->trusted_count++ % TRUSTED_SITES], pc,
                     __ATOMIC_RELAXED);
}
