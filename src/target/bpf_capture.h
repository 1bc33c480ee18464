/*
 * A BPF program for breakpoint events, which takes the registers and the watched bytes inside the
 * trap, and the ring through which it reports.
 */
#pragma once

#include "target/bpf.h"
#include "target/instruction.h"

struct ct_bpf_record {
    uint64_t sequence; /* written last */
    int64_t time_ns;
    uint64_t pc;
    struct ct_x86_registers registers;
    uint8_t bytes[CT_MAX_SCALAR_SIZE];
    uint32_t tid, tgid;
    uint32_t trace_id;
    uint32_t lost; /* this trace's running total */
    uint32_t cpu;
    int32_t bytes_are_unread;
};

/* The program for one trace. A zeroed one is none. */
struct ct_bpf_program {
    int fd;
    struct ct_bpf_array state;
    size_t trusted_count;
};

/* NULL without the privilege, or where this way is not open to the machine or the process. */
struct ct_bpf_capture *ct_bpf_capture_new(pid_t pid);
void ct_bpf_capture_free(struct ct_bpf_capture *capture);
/* The next record, until there is none: then the space of all of them goes back to the kernel. */
const struct ct_bpf_record *ct_bpf_capture_next(struct ct_bpf_capture *capture);

/* False with errno. */
bool ct_bpf_program_init(struct ct_bpf_program *program, struct ct_bpf_capture *capture,
                         uint32_t trace_id, uint64_t address, uint8_t size);
void ct_bpf_program_fini(struct ct_bpf_program *program);
uint32_t ct_bpf_program_lost(const struct ct_bpf_program *program);
/* Spares the traps at pc the reading of the bytes, because their registers tell the value. */
void ct_bpf_program_trust(struct ct_bpf_program *program, uint64_t pc);
