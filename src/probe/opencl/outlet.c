#include "probe/opencl/outlet.h"

#include "base/clock.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/futex.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A dashboard that has not answered by then is taken to be dead or stopped. */
#define DISK_PATIENCE_NS (5 * CT_SECOND)

static struct {
    pthread_mutex_t lock;
    struct ct_cl_head *head;
    struct ct_cl_ring *ring; /* NULL while closed */
    uint8_t *bytes;
} outlet = { .lock = PTHREAD_MUTEX_INITIALIZER };

/* The descriptor that we inherited works for another user too, but a program in between may have
 * closed it. Either is opened afresh, since a lock belongs to one opening. */
static int open_file(void)
{
    const char *variable = secure_getenv(CT_CL_VARIABLE);
    char owner[16], path[64];
    int passed;
    uintmax_t inode;
    if (!variable || sscanf(variable, "%15[0-9]:%d:%ju", owner, &passed, &inode) != 3)
        return -1;
    for (int attempt = 0; attempt < 2; attempt++) {
        struct stat file;
        snprintf(path, sizeof path, "/proc/%s/fd/%d", attempt ? owner : "self", passed);
        bool is_ours = stat(path, &file) == 0 && file.st_ino == inode &&
                       file.st_size == ct_cl_ring_offset(CT_CL_RINGS);
        int fd = is_ours ? open(path, O_RDWR | O_CLOEXEC) : -1;
        if (fd >= 0)
            return fd;
    }
    return -1;
}

static void *map(int fd, off_t offset, size_t length)
{
    void *at = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_SHARED, fd, offset);
    if (at == MAP_FAILED)
        return NULL;
    madvise(at, length, MADV_DONTFORK);
    return at;
}

static bool claim(int fd, uint32_t index)
{
    struct ct_cl_ring *ring = &outlet.head->rings[index];
    struct flock lock = ct_cl_ring_lock(index, F_WRLCK);
    if (ring->pid || fcntl(fd, F_OFD_SETLK, &lock) < 0)
        return false;
    if (!ring->pid && (outlet.bytes = map(fd, ct_cl_ring_offset(index), CT_CL_RING_BYTES))) {
        ring->pid = (uint32_t)getpid();
        outlet.ring = ring;
        return true;
    }
    lock.l_type = F_UNLCK;
    fcntl(fd, F_OFD_SETLK, &lock);
    return false;
}

static void close_in_child(void)
{
    outlet.ring = NULL;
}

bool ct_outlet_open(void)
{
    int saved_errno = errno, fd = open_file();
    outlet.head = fd >= 0 ? map(fd, 0, CT_CL_HEAD_BYTES) : NULL;
    if (outlet.head && outlet.head->version == CT_CL_VERSION) {
        for (uint32_t index = 0; index < CT_CL_RINGS && !claim(fd, index);)
            index++;
        outlet.head->turned_away += !outlet.ring;
        pthread_atfork(NULL, NULL, close_in_child);
    }
    if (fd >= 0)
        close(fd);
    errno = saved_errno;
    return outlet.ring;
}

bool ct_outlet_is_open(void)
{
    return outlet.ring;
}

static uint32_t copy_in(uint32_t position, const void *from, size_t length)
{
    size_t first = ct_cl_before_wrap(position, length);
    memcpy(outlet.bytes + position % CT_CL_RING_BYTES, from, first);
    memcpy(outlet.bytes, (const uint8_t *)from + first, length - first);
    return position + (uint32_t)length;
}

bool ct_outlet_put(struct ct_cl_record record, const char *text)
{
    static __thread uint32_t tid;
    struct ct_cl_ring *ring = outlet.ring;
    if (!ring)
        return false;
    record.tid = tid ? tid : (tid = (uint32_t)syscall(SYS_gettid));
    record.text_length = text ? (uint16_t)strnlen(text, CT_CL_LONGEST_TEXT) : 0;
    record.time_ns = ct_now_ns();
    pthread_mutex_lock(&outlet.lock);
    uint32_t head = atomic_load_explicit(&ring->head, memory_order_relaxed);
    bool fits = head - ring->tail + sizeof record + record.text_length <= CT_CL_RING_BYTES;
    if (fits) {
        head = copy_in(head, &record, sizeof record);
        head = text ? copy_in(head, text, record.text_length) : head;
        atomic_store_explicit(&ring->head, head, memory_order_release);
    } else {
        ring->dropped_done += record.type == CT_CL_DONE;
        ring->dropped++;
    }
    pthread_mutex_unlock(&outlet.lock);
    return fits;
}

void ct_outlet_await_disk(void)
{
    struct ct_cl_ring *ring = outlet.ring;
    if (!ring || !outlet.head->is_write_ahead)
        return;
    int saved_errno = errno;
    uint32_t wanted = ring->head;
    int64_t give_up_ns = ct_now_ns() + DISK_PATIENCE_NS;
    struct timespec nap = ct_timespec(50 * CT_MS);
    for (uint32_t on_disk;
         (int32_t)(wanted - (on_disk = ring->on_disk)) > 0 && outlet.head->is_write_ahead;) {
        syscall(SYS_futex, &ring->on_disk, FUTEX_WAIT, on_disk, &nap, NULL, 0);
        if (ct_now_ns() > give_up_ns)
            outlet.head->is_write_ahead = false;
    }
    errno = saved_errno;
}
