#include "sources/process/blocked.h"

#include "base/clock.h"
#include "base/evidence.h"
#include "base/file.h"
#include "base/units.h"
#include "sources/crash/scribe.h"
#include "sources/scan.h"
#include "target/target.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/futex.h>
#include <syslog.h>
#include <unistd.h>

#define LONG_NS (500 * CT_MS)

enum {
    MOST_NAMED = 64 /* backtraces for one process; a convoy behind a deadlock can be long */
};

const struct ct_signal ct_blocked_signal = {
    .name = CT_BLOCKED,
    .help = "Threads that wait long for a mutex, or uninterruptibly",
    .kind = CT_EVENT,
    .fields = { "holder", "waited_ns" },
};

/* How glibc's pthread_mutex_t begins on 64-bit machines: bits/struct_mutex.h. */
struct mutex {
    uint32_t lock, count, owner, users;
    int32_t kind;
};

#define MUTEX_IS_SHARED 128

struct inspection {
    struct ct_threads *threads;
    struct ct_thread_context *context;
    int memory_fd;
    struct ct_target *target; /* NULL until names are needed */
    struct ct_scribe scribe;
};

static bool is_long(const struct ct_thread *thread, int64_t now_ns)
{
    return !thread->has_ended && now_ns - thread->waits_since_ns >= LONG_NS &&
           (thread->doing.state == CT_THREAD_ON_DISK || thread->doing.futex);
}

/* A mutex holds the id that its holder has in its own pid namespace, the last that NSpid lists. */
static uint32_t inner_tid(const struct inspection *inspection, struct ct_thread *thread)
{
    const char *status = thread->inner_tid ? NULL
                                           : ct_procfs_read(&inspection->context->census->procfs,
                                                            NULL, "%u/task/%u/status",
                                                            inspection->threads->pid, thread->tid);
    const char *at = status ? strstr(status, "\nNSpid:") : NULL;
    thread->inner_tid = thread->inner_tid ? thread->inner_tid : thread->tid;
    if (at)
        at += strlen("\nNSpid:");
    for (uint32_t id; at && (id = (uint32_t)ct_scan_number(&at));)
        thread->inner_tid = id;
    return thread->inner_tid;
}

static struct ct_thread *find_thread(const struct inspection *inspection, uint32_t inner)
{
    ct_each(thread, &inspection->threads->list)
        if (inner_tid(inspection, thread) == inner)
            return thread;
    return NULL;
}

/* The tid of the holder, or 0 if what the thread waits on is no pthread mutex: the C library's own
 * locks are a bare word, and what follows them is no thread's id. */
static uint32_t read_holder(struct inspection *inspection, struct ct_thread *thread,
                            struct ct_thread **holder)
{
    struct ct_procfs *procfs = &inspection->context->census->procfs;
    if (inspection->memory_fd < 0)
        inspection->memory_fd = openat(
            procfs->fd, ct_show("%u/task/%u/mem", inspection->threads->pid, thread->tid).text,
            O_RDONLY | O_CLOEXEC);
    struct mutex mutex;
    if (pread(inspection->memory_fd, &mutex, sizeof mutex, (off_t)thread->doing.futex) !=
            sizeof mutex ||
        !mutex.owner || !mutex.users || mutex.kind < 0 ||
        (thread->doing.holds_tid ? (mutex.lock & FUTEX_TID_MASK) != mutex.owner : !mutex.lock))
        return 0;
    *holder = find_thread(inspection, mutex.owner);
    if (*holder)
        return (*holder)->tid;
    return mutex.kind & MUTEX_IS_SHARED && inner_tid(inspection, thread) == thread->tid
               ? mutex.owner
               : 0;
}

static void emit(const struct inspection *inspection, const struct ct_thread *thread,
                 int64_t holder, const char *what)
{
    struct ct_host *host = inspection->context->host;
    char *text = ct_format("%s:%u %s", thread->name, thread->tid, what);
    ct_emit(host, host->track(host, &ct_blocked_signal, NULL, NULL),
            (struct ct_sample){ .value.u = holder < 0 ? LOG_INFO : LOG_NOTICE,
                                .field = { holder, host->now_ns - thread->waits_since_ns },
                                .text = text,
                                .tid = thread->tid });
    free(text);
}

static void tell_uninterruptible(struct inspection *inspection, struct ct_thread *thread)
{
    const char *place = ct_procfs_read(&inspection->context->census->procfs, NULL,
                                       "%u/task/%u/wchan", inspection->threads->pid, thread->tid);
    bool is_known = place && *place && *place != '0';
    emit(inspection, thread, CT_UNINTERRUPTIBLE,
         ct_show("is in uninterruptible sleep%s%.40s", is_known ? ", in " : "",
                 is_known ? place : "")
             .text);
    thread->told = (struct ct_told_wait){ .is_open = true, .since_ns = thread->waits_since_ns };
}

/* Reading symbols takes time and memory, so it is left until the holder is stuck as well. */
static void tell_mutex(struct inspection *inspection, struct ct_thread *thread)
{
    struct ct_threads *threads = inspection->threads;
    struct ct_host *host = inspection->context->host;
    struct ct_thread *holder = NULL;
    uint32_t tid = read_holder(inspection, thread, &holder);
    bool is_chained = !holder || (is_long(holder, host->now_ns) && holder->doing.futex);
    bool names = is_chained && threads->backtraces < MOST_NAMED;
    if (!tid ||
        (thread->told.is_open && thread->told.holder == tid && (thread->told.is_named || !names)))
        return;
    char *lock = NULL, *place = NULL;
    if (names) {
        if (!inspection->target) {
            inspection->target = ct_target_new_process((pid_t)threads->pid, host->root);
            ct_scribe_init(&inspection->scribe, host);
        }
        lock = ct_target_variable_at(inspection->target, thread->doing.futex);
        place = ct_scribe_sleeper(&inspection->scribe, threads->pid, thread->tid,
                                  inspection->memory_fd, thread->doing.pc, thread->doing.sp);
        threads->backtraces++;
    }
    char *what =
        ct_format("waits for %s, held by %s:%u%s%s",
                  ct_or(lock, ct_show("the mutex at 0x%" PRIx64, thread->doing.futex).text),
                  holder ? holder->name : "thread", tid, place ? ", in " : "", ct_or(place, ""));
    emit(inspection, thread, tid, what);
    thread->told = (struct ct_told_wait){ true, names, tid, thread->waits_since_ns };
    free(what);
    free(place);
    free(lock);
}

void ct_blocked_tell(struct ct_threads *threads, struct ct_thread_context *context)
{
    struct inspection inspection = { threads, context, .memory_fd = -1 };
    int64_t now_ns = context->host->now_ns;
    ct_each(thread, &threads->list) {
        if (thread->told.is_open &&
            (thread->has_ended || thread->told.since_ns != thread->waits_since_ns)) {
            emit(&inspection, thread, thread->has_ended ? CT_WAITER_ENDED : CT_WAIT_IS_OVER,
                 thread->has_ended ? "has ended" : "runs again");
            thread->told.is_open = false;
        }
        if (!is_long(thread, now_ns))
            continue;
        if (thread->doing.futex)
            tell_mutex(&inspection, thread);
        else if (!thread->told.is_open)
            tell_uninterruptible(&inspection, thread);
    }
    ct_close(&inspection.memory_fd);
    if (inspection.target)
        ct_scribe_fini(&inspection.scribe);
    ct_target_free(inspection.target);
}
