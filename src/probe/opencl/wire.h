/*
 * What the OpenCL layer shares with the dashboard: one sparse memory file, with a ring for each
 * process. A process claims a ring by locking its byte of the file. Its mapping keeps that lock, so
 * it needs no descriptor, and the lock goes when it exits or execs, however it does so.
 */
#pragma once

#include <fcntl.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* "PID:FD:INODE", of the dashboard and the file. */
#define CT_CL_VARIABLE "COUNTERTOP_OPENCL"
#define CT_CL_VERSION 1
#define CT_CL_RINGS 256
#define CT_CL_RING_BYTES (4U << 20)
#define CT_CL_HEAD_BYTES (64U << 10) /* a whole number of pages anywhere */
#define CT_CL_LONGEST_TEXT 512

enum ct_cl_type {
    CT_CL_QUEUE,    /* id: its device's place on its platform; text: the device's name */
    CT_CL_ENQUEUED, /* text: a kernel's name */
    CT_CL_RUNNING,
    CT_CL_DONE,
    CT_CL_REFUSED, /* the call that was to enqueue it failed */
    CT_CL_ERROR,   /* text: the call */
};

enum ct_cl_kind {
    CT_CL_KERNEL,
    CT_CL_READ,
    CT_CL_WRITE,
    CT_CL_COPY,
    CT_CL_FILL,
    CT_CL_MAP,
    CT_CL_UNMAP,
    CT_CL_MIGRATE,
    CT_CL_KINDS,
};

struct ct_cl_record {
    uint8_t type, kind;
    uint16_t text_length; /* so many bytes follow */
    int32_t status;       /* OpenCL's, if negative */
    uint32_t id;          /* of the command, in its process */
    uint32_t tid;
    int64_t time_ns; /* when it was written, on the monotonic clock */
    union {
        struct {
            uint64_t queue, bytes;
        };
        struct {
            uint64_t queued, started, ended; /* on the device's clock; 0 if unknown */
        };
    };
};

struct ct_cl_ring {
    _Alignas(64) _Atomic uint32_t pid; /* 0 while it is free */
    _Atomic uint32_t head;             /* bytes written so far, wrapping */
    _Atomic uint32_t dropped;          /* records that did not fit */
    _Atomic uint32_t dropped_done;     /* those of them that ended a command */
    _Alignas(64) _Atomic uint32_t tail;
    _Atomic uint32_t on_disk; /* as far as this is in the recording; a futex */
};

struct ct_cl_head {
    uint32_t version;
    _Atomic uint32_t is_write_ahead; /* an enqueue is to wait for on_disk */
    _Atomic uint32_t turned_away;    /* processes that found no free ring */
    struct ct_cl_ring rings[CT_CL_RINGS];
};

_Static_assert(sizeof(struct ct_cl_head) <= CT_CL_HEAD_BYTES, "the rings' bytes follow the head");

static inline off_t ct_cl_ring_offset(uint32_t ring)
{
    return CT_CL_HEAD_BYTES + (off_t)ring * CT_CL_RING_BYTES;
}

static inline struct flock ct_cl_ring_lock(uint32_t ring, short type)
{
    return (struct flock){ .l_type = type, .l_start = ring, .l_len = 1 };
}

/* How many of `length` bytes from this position come before the ring's end. */
static inline size_t ct_cl_before_wrap(uint32_t position, size_t length)
{
    size_t room = CT_CL_RING_BYTES - position % CT_CL_RING_BYTES;
    return length < room ? length : room;
}
