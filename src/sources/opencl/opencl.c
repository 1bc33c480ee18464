/* The OpenCL source: it has the launched command load our layer, and reads what that writes. */
#include "sources/sources.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/units.h"
#include "sources/opencl/commands.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LAYER "libcountertop-opencl.so"
#define DRAIN_NS (25 * CT_MS)
#define WRITE_AHEAD_NS (250 * CT_US)
#define HOLD_BACK_NS (5 * CT_MS)
/* A process's last commands stay open this long, so that a run that ends with it shows them. */
#define MOURNING_NS (500 * CT_MS)

struct reader {
    struct ct_cl_process process;
    const uint8_t *bytes;
    uint32_t dropped, dropped_done, awaited;
    int64_t ended_ns; /* 0 while it lives */
};

struct ct_self {
    int fd;
    struct ct_cl_head *head;
    struct reader readers[CT_CL_RINGS];
    struct ct_cl_ledger *ledger;
    int64_t checked_ns;
    bool has_loaded, is_awaiting_disk;
};

/* ---- Launching ---- */

static bool make_file(struct ct_self *self, struct ct_error *err)
{
    off_t size = ct_cl_ring_offset(CT_CL_RINGS);
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < (rlim_t)size)
        return ct_fail(err, "raise `ulimit -f`", "the layer's shared memory is a sparse file of %s",
                       ct_show_bytes((uint64_t)size).text);
    self->fd = memfd_create("countertop-opencl", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (self->fd < 0 || ftruncate(self->fd, size) < 0 ||
        fcntl(self->fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) < 0 ||
        (self->head = mmap(NULL, CT_CL_HEAD_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, self->fd,
                           0)) == MAP_FAILED) {
        ct_fail(err, "", "cannot share memory with the layer: %s", strerror(errno));
        ct_close(&self->fd);
        return false;
    }
    self->head->version = CT_CL_VERSION;
    return true;
}

static bool opencl_prepare(struct ct_host *host, struct ct_error *err)
{
    char *layer = ct_companion_path(LAYER);
    struct ct_self *self = ct_new(struct ct_self);
    struct stat file = { 0 };
    bool ok = layer ? make_file(self, err)
                    : ct_fail(err, "build or install Countertop again", "%s is missing", LAYER);
    if (ok) {
        /* The first is nearest to the driver, so other layers see what they would without us. */
        const char *others = ct_or(getenv("OPENCL_LAYERS"), "");
        char *layers = ct_format("%s%s%s", layer, *others ? ":" : "", others);
        fstat(self->fd, &file);
        host->set_env(host, "OPENCL_LAYERS", layers);
        host->set_env(host, CT_CL_VARIABLE,
                      ct_show("%d:%d:%ju", getpid(), self->fd, (uintmax_t)file.st_ino).text);
        host->pass_fd(host, self->fd);
        self->ledger = ct_cl_ledger_new(host);
        host->self = self;
        free(layers);
    } else {
        free(self);
    }
    free(layer);
    return ok;
}

static bool opencl_open(struct ct_host *host, struct ct_error *err)
{
    struct ct_self *self = host->self;
    if (!host->launched)
        return ct_reject(err, "launch the program: `countertop -s opencl -- CMD`",
                         "OpenCL's layers are loaded only as a program starts");
    if (!self)
        return ct_fail(err, "", "its layer could not be set up");
    self->head->is_write_ahead = host->is_write_ahead;
    self->checked_ns = host->now_ns;
    host->poll_every(host,
                     host->is_write_ahead ? WRITE_AHEAD_NS : CT_MIN(host->interval_ns, DRAIN_NS));
    return true;
}

/* ---- Reading the rings ---- */

static uint32_t copy_out(const struct reader *reader, uint32_t position, void *to, size_t length)
{
    size_t first = ct_cl_before_wrap(position, length);
    memcpy(to, reader->bytes + position % CT_CL_RING_BYTES, first);
    memcpy((uint8_t *)to + first, reader->bytes, length - first);
    return position + (uint32_t)length;
}

/* The workload can write anything here, so nothing that is read is trusted. True if it has
 * enqueued something. */
static bool drain(struct ct_host *host, struct reader *reader, struct ct_cl_ring *ring)
{
    struct ct_cl_ledger *ledger = host->self->ledger;
    uint32_t dropped = ring->dropped, dropped_done = ring->dropped_done;
    uint32_t head = ring->head, tail = ring->tail;
    int64_t latest_ns = ct_now_ns();
    bool has_enqueued = false;
    struct ct_cl_record record;
    while (head - tail >= sizeof record && head - tail <= CT_CL_RING_BYTES) {
        char text[CT_CL_LONGEST_TEXT + 1];
        tail = copy_out(reader, tail, &record, sizeof record);
        size_t length = CT_MIN(record.text_length, CT_CL_LONGEST_TEXT);
        tail = copy_out(reader, tail, text, length);
        text[length] = '\0';
        record.time_ns = CT_CLAMP(record.time_ns, 1, latest_ns);
        has_enqueued |= record.type == CT_CL_ENQUEUED;
        ct_cl_take(ledger, &reader->process, &record, text);
    }
    ring->tail = head;
    if (dropped != reader->dropped) {
        struct ct_error problem;
        ct_cl_lose(ledger, &reader->process, dropped_done - reader->dropped_done);
        ct_fail(&problem, "give Countertop more of the CPU",
                "commands came faster than they were read, and some are counted as lost");
        host->problem(host, "lost", &problem);
    }
    reader->dropped = dropped;
    reader->dropped_done = dropped_done;
    return has_enqueued;
}

static bool adopt(struct ct_host *host, uint32_t index)
{
    struct ct_self *self = host->self;
    void *bytes =
        mmap(NULL, CT_CL_RING_BYTES, PROT_READ, MAP_SHARED, self->fd, ct_cl_ring_offset(index));
    if (bytes == MAP_FAILED)
        return false;
    self->readers[index] =
        (struct reader){ { .pid = self->head->rings[index].pid }, .bytes = bytes };
    if (!self->has_loaded)
        host->problem(host, NULL, NULL);
    return self->has_loaded = true;
}

static bool has_ended(const struct ct_self *self, uint32_t index)
{
    struct flock lock = ct_cl_ring_lock(index, F_WRLCK);
    return fcntl(self->fd, F_OFD_GETLK, &lock) == 0 && lock.l_type == F_UNLCK;
}

static void tell_unfinished(struct ct_host *host, const struct reader *reader)
{
    const char *oldest = ct_cl_oldest(host->self->ledger, &reader->process);
    struct ct_error problem;
    if (!oldest)
        return;
    ct_fail(&problem, "", "process %u was last seen with %zu outstanding, the oldest being %s",
            reader->process.pid, reader->process.commands.count, oldest);
    host->problem(host, "outstanding", &problem);
}

static void let_go(struct reader *reader)
{
    munmap((void *)reader->bytes, CT_CL_RING_BYTES);
    ct_cl_process_fini(&reader->process);
    *reader = (struct reader){ 0 };
}

static void free_ring(struct ct_host *host, uint32_t index)
{
    struct ct_self *self = host->self;
    struct reader *reader = &self->readers[index];
    struct ct_cl_ring *ring = &self->head->rings[index];
    tell_unfinished(host, reader);
    if (reader->process.commands.count)
        ct_cl_lose(self->ledger, &reader->process, 0);
    let_go(reader);
    fallocate(self->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, ct_cl_ring_offset(index),
              CT_CL_RING_BYTES);
    ring->head = ring->tail = ring->on_disk = ring->dropped = ring->dropped_done = 0;
    ring->pid = 0;
}

/* True if something has been enqueued. */
static bool drain_all(struct ct_host *host)
{
    struct ct_self *self = host->self;
    bool has_enqueued = false;
    for (uint32_t index = 0; index < CT_CL_RINGS; index++) {
        struct reader *reader = &self->readers[index];
        struct ct_cl_ring *ring = &self->head->rings[index];
        if (!reader->bytes && (!ring->pid || !adopt(host, index)))
            continue;
        if (!reader->ended_ns && ring->head == ring->tail && has_ended(self, index))
            reader->ended_ns = host->now_ns;
        has_enqueued |= drain(host, reader, ring);
        if (reader->ended_ns &&
            (!reader->process.commands.count || host->now_ns - reader->ended_ns > MOURNING_NS))
            free_ring(host, index);
    }
    return has_enqueued;
}

/* ---- Writing ahead ---- */

static void wake(struct ct_cl_ring *ring, uint32_t on_disk)
{
    ring->on_disk = on_disk;
    syscall(SYS_futex, &ring->on_disk, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

static void write_ahead(struct ct_host *host)
{
    struct ct_self *self = host->self;
    if (self->is_awaiting_disk && !host->is_on_disk(host))
        return;
    for (uint32_t index = 0; index < CT_CL_RINGS; index++)
        if (self->readers[index].bytes &&
            self->head->rings[index].on_disk != self->readers[index].awaited)
            wake(&self->head->rings[index], self->readers[index].awaited);
    self->is_awaiting_disk = drain_all(host);
    ct_cl_emit(self->ledger, CT_FOREVER);
    for (uint32_t index = 0; index < CT_CL_RINGS; index++)
        self->readers[index].awaited = self->head->rings[index].tail;
    if (self->is_awaiting_disk)
        host->urgent(host);
}

/* ---- The source ---- */

static void complain(struct ct_host *host)
{
    struct ct_self *self = host->self;
    struct ct_error problem;
    ct_fail(&problem,
            "it must call OpenCL through a loader that has layers: ocl-icd 2.3, or Khronos's of "
            "2021 on. The one that comes with CUDA has none",
            "the command has not loaded the OpenCL layer, so its kernels are unknown");
    if (!self->has_loaded)
        host->problem(host, NULL, &problem);
    ct_fail(&problem, "", "%u processes were not followed, as %d others were at the time",
            self->head->turned_away, CT_CL_RINGS);
    if (self->head->turned_away)
        host->problem(host, "processes", &problem);
    ct_fail(&problem, "", "the disk took over 5 s, so enqueues no longer wait for it");
    if (host->is_write_ahead && !self->head->is_write_ahead)
        host->problem(host, "sync", &problem);
}

static bool opencl_poll(struct ct_host *host, struct ct_error *err)
{
    (void)err;
    struct ct_self *self = host->self;
    if (self->head->is_write_ahead && host->is_write_ahead) {
        write_ahead(host);
    } else {
        drain_all(host);
        ct_cl_emit(self->ledger, host->now_ns - HOLD_BACK_NS);
    }
    if (host->now_ns - self->checked_ns > 2 * CT_SECOND) {
        self->checked_ns = host->now_ns;
        complain(host);
    }
    return true;
}

static void opencl_close(struct ct_host *host)
{
    struct ct_self *self = host->self;
    drain_all(host);
    ct_cl_emit(self->ledger, CT_FOREVER);
    complain(host);
    self->head->is_write_ahead = false;
    for (uint32_t index = 0; index < CT_CL_RINGS; index++) {
        if (!self->readers[index].bytes)
            continue;
        tell_unfinished(host, &self->readers[index]);
        let_go(&self->readers[index]);
    }
    ct_cl_ledger_free(self->ledger);
    munmap(self->head, CT_CL_HEAD_BYTES);
    close(self->fd);
    free(self);
}

const struct ct_source ct_opencl_source = {
    .version = CT_SOURCE_VERSION,
    .size = sizeof(struct ct_source),
    .name = "opencl",
    .help = "A launched program's OpenCL kernels and transfers",
    .prefixes = "opencl.",
    .flags = CT_SOURCE_BUFFERED | CT_SOURCE_FROM_START,
    .prepare = opencl_prepare,
    .open = opencl_open,
    .poll = opencl_poll,
    .close = opencl_close,
};
