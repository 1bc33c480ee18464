/* Loading BPF programs, and sharing memory with them. */
#pragma once

#include "base/vec.h"

#include <linux/bpf.h>
#include <sys/stat.h>

/* A BPF array, mapped into our memory. */
struct ct_bpf_array {
    int fd;
    void *memory; /* NULL while there is no array */
    size_t size;
};

typedef CT_VEC(struct bpf_insn) ct_bpf_code;

/* bpf(2). This and the next two leave errno on failure. */
int ct_bpf(enum bpf_cmd command, union bpf_attr *attr);
/* Frees the code, and returns the program's descriptor. */
int ct_bpf_load(ct_bpf_code *code, enum bpf_prog_type type, uint32_t attach_type);
bool ct_bpf_array_init(struct ct_bpf_array *array, uint32_t element_size, uint32_t count);
void ct_bpf_array_fini(struct ct_bpf_array *array);

/* Whether a program can give that process's threads the ids that they have in our namespace. */
bool ct_bpf_can_name_threads(pid_t pid, struct stat *ours);
