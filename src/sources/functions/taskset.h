/*
 * Which threads there are, and what code each process has where, as of the record being read.
 * Following the kernel's records in order keeps names right across dlclose, exec and exit. What was
 * there before them is read from /proc when it is first needed.
 */
#pragma once

#include "base/extents.h"
#include "sources/functions/binary.h"
#include "sources/functions/tap.h"
#include "symbols/symbol_list.h"

struct ct_address_space {
    uint32_t pid, parent;
    size_t threads;
    ct_extents code;  /* an id is a binary's index, and an origin is where its offset 0 is */
    bool is_complete; /* /proc has nothing to add */
    struct ct_jit_symbols jit;
    FILE *jit_file;
    int64_t jit_read_ns;
};

struct ct_wait {
    int64_t since_ns;     /* of its present piece; 0 while the thread runs */
    uint32_t place;       /* with the kernel's frames */
    uint32_t outer_place; /* without them */
    uint16_t cpu_1;
    bool is_told; /* a piece has been emitted */
};

struct ct_task {
    uint32_t tid;
    struct ct_address_space *space;
    char name[16];
    uint32_t place; /* of its name; 0 until it is needed */
    int64_t ended_ns;
    struct ct_wait wait;
};

struct ct_taskset {
    struct ct_host *host;
    CT_VEC(struct ct_task *) all;
    struct ct_map by_tid; /* an index plus one */
    CT_VEC(struct ct_binary *) binaries;
    struct ct_map binary_index;
    int64_t swept_ns;
};

void ct_taskset_fini(struct ct_taskset *tasks);

/* Heeds records of forks, exits, names, mappings and losses. Returns the binary of a mapping. */
struct ct_binary *ct_taskset_take(struct ct_taskset *tasks, const struct ct_tap_record *record);
/* Finds or adds. pid is 0 if it is not known. */
struct ct_task *ct_taskset_get(struct ct_taskset *tasks, uint32_t pid, uint32_t tid);
/* Forgets threads that have ended, and closes binaries that have long been out of use. */
void ct_taskset_sweep(struct ct_taskset *tasks, int64_t now_ns);

/* The mapping of code that holds an address, or NULL. */
const struct ct_extent *ct_task_mapping(struct ct_taskset *tasks, const struct ct_task *task,
                                        uint64_t address);
/* The mapping's binary, with its module open if that can be. */
struct ct_binary *ct_task_binary(struct ct_taskset *tasks, const struct ct_task *task,
                                 const struct ct_extent *mapping, enum ct_line_policy lines);
/* What the process's perf-PID.map calls an address, or NULL. */
const char *ct_task_jit_name(struct ct_taskset *tasks, const struct ct_task *task,
                             uint64_t address);
