/*
 * The memory through which a program built with -finstrument-functions tells of its calls: a
 * header, and then a ring for each thread, kept as those of probe/region.h are.
 *
 * It is a sealed memfd. A dashboard that launches the program makes it, and the whole family
 * inherits it. Otherwise the program makes it at its first call, for a dashboard to find under
 * /proc/PID/fd. The program lists each function when it first meets it, and the reader mutes those
 * that were not chosen.
 */
#pragma once

#include "probe/region.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define CT_HOOKS_NAME "countertop-calls"
#define CT_HOOKS_MAGIC UINT64_C(0x016c6c6163707463) /* its top byte is the layout's version */
#define CT_HOOKS_VARIABLE "COUNTERTOP_CALLS"        /* the inherited descriptor's number */
#define CT_HOOKS_SYMBOL "ct_hooks_version"          /* marks a file that holds these hooks */

enum {
    CT_HOOKS_RINGS = 1024,
    CT_HOOKS_FUNCTIONS = 1 << 15,
    CT_HOOKS_FILES = 256,
    CT_HOOKS_RINGS_AT = 2 << 20,
    /* Room for a long burst. The reader frees what it has read, so only a backlog takes memory. */
    CT_HOOKS_RECORDS = 1 << 22,
    CT_HOOKS_RING_SIZE = CT_HOOKS_RECORDS * sizeof(uint64_t),
};

/* A record is, from the top, 48 bits of ticks, a function's id and whether the call ends. With id 0
 * it holds a number in place of the ticks. If it "ends", that is the CPU of what follows, plus one.
 * If not, it is the thread, and what came before cannot be matched with what follows. */
static inline uint64_t ct_hook_record(uint64_t ticks, uint32_t id, bool ends)
{
    return ticks << CT_STAMP_TICKS_AT | id << 1 | ends;
}

struct ct_hooked_function {
    uint64_t address;        /* in its file's own terms */
    _Atomic uint64_t lost;   /* calls whose end found no room */
    _Atomic uint32_t file_1; /* an index plus one; 0 until the address is written */
    _Atomic bool is_muted;
};

struct ct_hooks_region {
    uint64_t magic;
    _Atomic int64_t heartbeat_ns; /* when the reader last came by */
    _Atomic uint32_t attached, uses_cycles, wants_cpus;
    _Alignas(64) _Atomic uint32_t rings_used, functions_used, files_used, losses;
    struct ct_ring rings[CT_HOOKS_RINGS];
    struct ct_hooked_function functions[CT_HOOKS_FUNCTIONS];
    _Atomic uint16_t ids_by_hash[2 * CT_HOOKS_FUNCTIONS]; /* for the writers alone */
    char files[CT_HOOKS_FILES][1024];
};

_Static_assert(sizeof(struct ct_hooks_region) <= CT_HOOKS_RINGS_AT,
               "the header overlaps the rings");

static inline int64_t ct_hooks_ring_offset(uint32_t index)
{
    return CT_HOOKS_RINGS_AT + (int64_t)index * CT_HOOKS_RING_SIZE;
}

/* A new region's descriptor, or -1. To size it past RLIMIT_FSIZE would bring SIGXFSZ. */
static inline int ct_hooks_create(void)
{
    const uint64_t magic = CT_HOOKS_MAGIC;
    int64_t size = ct_hooks_ring_offset(CT_HOOKS_RINGS);
    struct rlimit limit = { 0 };
    getrlimit(RLIMIT_FSIZE, &limit);
    /* A shell script may give the first ten numbers other uses. */
    int fd = (rlim_t)size <= limit.rlim_cur ? ct_region_file(CT_HOOKS_NAME, size, 10) : -1;
    if (fd >= 0 && pwrite(fd, &magic, sizeof magic, 0) < 0) {
        close(fd);
        return -1;
    }
    return fd;
}

/* NULL unless fd is a region, and one that cannot shrink under its users. */
static inline struct ct_hooks_region *ct_hooks_map(int fd, struct stat *file)
{
    uint64_t magic = 0;
    int seals = fcntl(fd, F_GET_SEALS);
    if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(fd, file) < 0 ||
        file->st_size != ct_hooks_ring_offset(CT_HOOKS_RINGS) ||
        pread(fd, &magic, sizeof magic, 0) < 0 || magic != CT_HOOKS_MAGIC)
        return NULL;
    void *region =
        mmap(NULL, sizeof(struct ct_hooks_region), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    return region == MAP_FAILED ? NULL : region;
}

/* NULL on failure. */
static inline uint64_t *ct_hooks_map_ring(int fd, uint32_t index)
{
    void *records = mmap(NULL, CT_HOOKS_RING_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd,
                         ct_hooks_ring_offset(index));
    return records == MAP_FAILED ? NULL : records;
}
