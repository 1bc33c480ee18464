/*
 * The memory that a program shares with the dashboard: a header, and then a ring for each thread.
 *
 * It is a memfd, sealed at its size and open to its owner alone, made when the library is loaded
 * and shared with forked children. A dashboard that attaches finds it under /proc/PID/fd. One that
 * launches the program names a socket in the environment, and the library sends the descriptor
 * there before main(), so nothing is missed however soon the program ends.
 *
 * Each ring has one writer, which moves `head` once its records are whole, and one reader, which
 * moves `tail`. Neither ever waits. The reader trusts nothing that it finds here.
 */
#pragma once

#include <countertop/probe.h>

#include "base/clock.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#define CT_REGION_NAME "countertop-probes"
#define CT_REGION_MAGIC UINT64_C(0x0131626f72707463) /* its top byte is the layout's version */

/* "ADDRESS:TOKEN". Anyone can see an abstract socket's address; only the workload has the token. */
#define CT_REGION_VARIABLE "COUNTERTOP_PROBE"
#define CT_REGION_TOKEN_LENGTH 32

enum {
    CT_REGION_RINGS = 4096,
    CT_REGION_NAMES = 4096, /* ids are 12 bits. Id 0 stands for whatever has no name of its own */
    CT_REGION_FINDINGS = 256,
    CT_REGION_TEXT = 240,         /* the longest text, in bytes */
    CT_REGION_RINGS_AT = 2 << 20, /* a multiple of every page size */
    CT_RING_RECORDS = 1 << 16,    /* unless the environment says otherwise */
    CT_RING_MIN_RECORDS = 1 << 12,
    CT_RING_MAX_RECORDS = 1 << 24,
};

/* Bytes of the file that stand for its users. A lock of an open file description lasts as long as
 * any mapping made through it, which is exactly as long as some process can write. */
enum ct_region_lock {
    CT_LOCK_WRITERS,
    CT_LOCK_READER,
};

enum ct_record_type {
    CT_RECORD_REAL = 1,
    CT_RECORD_INTEGER,
    CT_RECORD_STATE,
    CT_RECORD_MARK,
    CT_RECORD_BEGIN,
    CT_RECORD_END,   /* the payload is the ticks at its beginning */
    CT_RECORD_TOTAL, /* a counter's total, as a snapshot found it */
    CT_RECORD_SNAPSHOT,
    CT_RECORD_THREAD, /* what follows is from the thread whose id is the payload */
    /* These add to the next record that is none of them. */
    CT_RECORD_BYTES,
    CT_RECORD_ITEMS,
    CT_RECORD_TEXT, /* the payload is a length, and so many bytes fill the records after it */
};

struct ct_record {
    uint64_t stamp; /* from the top: the low 48 bits of the ticks, a 12-bit id, a 4-bit type */
    uint64_t payload;
};

enum {
    CT_STAMP_TICKS_AT = 16,
    CT_STAMP_ID_AT = 4,
};

static inline uint64_t ct_stamp(uint64_t ticks, uint64_t id, enum ct_record_type type)
{
    return ticks << CT_STAMP_TICKS_AT | id << CT_STAMP_ID_AT | type;
}

static inline size_t ct_text_records(size_t length)
{
    return (length + sizeof(struct ct_record) - 1) / sizeof(struct ct_record);
}

struct ct_ring {
    _Alignas(64) _Atomic uint64_t head;
    _Atomic uint32_t owner; /* a thread's id, or 0 */
    _Alignas(64) _Atomic uint64_t tail;
};

struct ct_region_name {
    _Alignas(
        64) _Atomic uint32_t type; /* of the records that use it; 0 until the rest is written */
    char name[108], unit[16];
    _Alignas(64) _Atomic uint64_t total; /* a counter's */
    _Atomic uint64_t lost;               /* records that found no room */
};

struct ct_region {
    uint64_t magic;
    _Atomic int64_t heartbeat_ns; /* when the reader last came by */
    uint32_t ring_count, ring_records;
    uint32_t uses_cycles; /* ticks are the CPU's own; otherwise CLOCK_MONOTONIC */
    uint32_t attached;    /* what ct_probe_gate points at, so not declared atomic */
    _Atomic uint32_t rings_used, names_used, findings_made;
    struct ct_ring rings[CT_REGION_RINGS];
    struct ct_region_name names[CT_REGION_NAMES];
    _Atomic uint16_t ids_by_hash[2 * CT_REGION_NAMES]; /* for the writers alone */
    struct ct_probe_finding findings[CT_REGION_FINDINGS];
};

_Static_assert(sizeof(struct ct_region) <= CT_REGION_RINGS_AT, "the header overlaps the rings");

static inline int64_t ct_ring_offset(uint32_t index, uint32_t ring_records)
{
    return CT_REGION_RINGS_AT + (int64_t)index * ring_records * (int64_t)sizeof(struct ct_record);
}

static inline uint64_t ct_ticks(bool uses_cycles)
{
#if defined(__x86_64__) || defined(__i386__)
    if (__builtin_expect(uses_cycles, 1))
        return __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
    if (__builtin_expect(uses_cycles, 1)) {
        uint64_t ticks;
        __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
        return ticks;
    }
#endif
    (void)uses_cycles;
    return (uint64_t)ct_now_ns();
}

/* A memfd sealed at this size and open to its owner alone, numbered lowest_fd or higher; or -1. */
static inline int ct_region_file(const char *name, int64_t size, int lowest_fd)
{
    int low = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (low < 0)
        return -1;
    int fd = fcntl(low, F_DUPFD_CLOEXEC, lowest_fd);
    close(low);
    if (fd >= 0 && (fchmod(fd, 0600) < 0 || ftruncate(fd, size) < 0 ||
                    fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) < 0)) {
        close(fd);
        return -1;
    }
    return fd;
}

/* Fills in the abstract address of the socket with this name, and returns its length. */
static inline socklen_t ct_region_address(struct sockaddr_un *address, const char *name,
                                          size_t length)
{
    memset(address, 0, sizeof *address);
    address->sun_family = AF_UNIX;
    length = length < sizeof address->sun_path ? length : sizeof address->sun_path - 1;
    memcpy(address->sun_path + 1, name, length);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + length);
}

/* The one message on that socket: the token, and the region's descriptor. */
struct ct_region_offer {
    struct msghdr message;
    struct iovec data;
    char token[CT_REGION_TOKEN_LENGTH];
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

static inline void ct_region_offer_init(struct ct_region_offer *offer)
{
    memset(offer, 0, sizeof *offer);
    offer->data = (struct iovec){ offer->token, sizeof offer->token };
    offer->message = (struct msghdr){ .msg_iov = &offer->data,
                                      .msg_iovlen = 1,
                                      .msg_control = offer->control,
                                      .msg_controllen = sizeof offer->control };
}
