/* The calls source: every call of chosen functions, as a span. */
#include "sources/sources.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/units.h"
#include "sources/functions/choice.h"
#include "sources/functions/hooked.h"
#include "sources/functions/probed.h"
#include "sources/process/descendants.h"

#include <fcntl.h>
#include <sys/stat.h>

#define FASTEST_POLL_NS CT_MS
#define SLOWEST_POLL_NS (20 * CT_MS)

enum {
    TAP_RING_SIZE = 128 << 10,
    BATCH = 2048, /* edges; so many keep their samples in the cache */
};

struct item {
    char *text;
    struct ct_area area;
    size_t chosen;
};

struct ending {
    uint32_t pid, tid;
    int64_t time_ns;
    bool is_exit; /* or else an exec */
};

struct ct_self {
    struct ct_taskset tasks;
    struct ct_tap tap; /* tells of children, libraries and threads' names, where perf is allowed */
    bool has_tap;
    struct ct_tap_reader reader;
    struct ct_code_files files;
    CT_VEC(struct item) items;
    struct ct_timing timings[2]; /* one for each of these, whose edges do not come in one order */
    struct ct_probed probed;
    struct ct_hooked hooked;
    CT_VEC(struct ending) endings; /* heeded once the calls before them have been read */
    cpu_set_t *chosen_cpus;
    ct_track_id overhead;
    int64_t overhead_ns, every_ns;
    bool has_warned_of_children;
};

/* ---- Choosing ---- */

static void note_inlining(struct ct_host *host, const struct item *item, struct ct_module *module)
{
    ct_strings names = { 0 };
    struct ct_error err;
    ct_module_inlined(module, &item->area, &names);
    if (names.count) {
        ct_fail(&err, "build with -fno-inline, or with -finstrument-functions and libcountertop",
                "`%s`%s inlined, and calls that were inlined are not counted", names.at[0],
                names.count > 1 ? ct_show(" and %zu more were", names.count - 1).text : " was");
        host->problem(host, names.at[0], &err);
    }
    ct_strings_free(&names);
}

static bool time_functions(struct ct_host *host, struct item *item, struct ct_code_file *file,
                           const ct_functions *functions, struct ct_error *err)
{
    struct ct_self *self = host->self;
    ct_functions plain = { 0 };
    ct_each(function, functions) {
        if (ct_function_is_hooked(file, function))
            ct_map_put(&file->functions, function->symbol->address,
                       ct_timing_declare(self->hooked.timing, function->name, item->text));
        else
            ct_push(&plain, *function);
    }
    bool is_probed =
        plain.count && ct_probed_add(&self->probed, item->text, file->module, &plain, err);
    bool ok = is_probed || !plain.count;
    item->chosen += functions->count - (ok ? 0 : plain.count);
    if (is_probed && !file->is_hooked)
        note_inlining(host, item, file->module);
    ct_vec_free(&plain);
    return ok;
}

/* Times what an item chooses in the files from `first` on. It fails if it chose some, and none of
 * them can be timed. */
static bool apply(struct ct_host *host, struct item *item, size_t first, struct ct_error *err)
{
    struct ct_code_files *files = &host->self->files;
    size_t count = files->all.count - first, total = item->chosen, before = item->chosen;
    struct ct_error shortfall = { 0 };
    ct_functions *found = ct_calloc(count, sizeof *found);
    for (size_t i = 0; i < count; i++) {
        ct_module_functions(files->all.at[first + i]->module, &item->area, &found[i], NULL);
        total += found[i].count;
    }
    bool fits = total <= CT_MOST_TIMED ||
                ct_reject(err,
                          "narrow it to one program or file, as in `prog:*` or `motor.c:*`; "
                          "`countertop list functions` shows what it takes in",
                          "`%s` matches %zu functions, and at most %d can be timed", item->text,
                          total, CT_MOST_TIMED);
    for (size_t i = 0; i < count; i++) {
        if (fits && !time_functions(host, item, files->all.at[first + i], &found[i], err))
            shortfall = *err;
        ct_functions_free(&found[i]);
    }
    free(found);
    if (*shortfall.cause && item->chosen > before)
        host->problem(host, "some functions", &shortfall);
    return total == before || item->chosen > before;
}

static struct ct_code_file *file_at(const struct ct_code_files *files, const char *path)
{
    ct_each(file, &files->all)
        if (ct_streq((*file)->module->path, path))
            return *file;
    return NULL;
}

/* Offers the items the files from `first` on, which have come to light while the workload runs. */
static void take_files(struct ct_host *host, size_t first)
{
    struct ct_self *self = host->self;
    struct ct_error err;
    for (size_t i = 0; first < self->files.all.count && i < self->items.count; i++) {
        const struct ct_code_file *file = self->files.all.at[first];
        struct item *item = &self->items.at[i];
        size_t before = item->chosen;
        if (!apply(host, item, first, &err)) {
            host->problem(host, item->text, &err);
        } else if (item->chosen > before) {
            ct_fail(&err, "to be ready for it, name it by its path, as in -f ./libfoo.so:NAME",
                    "%s was loaded after the start, so its first calls may be missing",
                    ct_module_name(file->module));
            host->problem(host, item->text, file->is_hooked ? NULL : &err);
        }
    }
}

static uint32_t identify(struct ct_hooked *hooked, const char *path, uint64_t address)
{
    struct ct_self *self = ct_container_of(hooked, struct ct_self, hooked);
    size_t known = self->files.all.count;
    struct ct_code_file *file = file_at(&self->files, path);
    self->files.has_hooks = true;
    file = file ? file
                : ct_code_files_add(&self->files, ct_open_in_root(AT_FDCWD, path), path, AT_FDCWD);
    take_files(self->tasks.host, known);
    return file ? ct_map_get(&file->functions, address) : 0;
}

/* ---- The workload's family ---- */

static void take_mapping(struct ct_self *self, const struct ct_tap_record *record,
                         struct ct_binary *binary)
{
    size_t known = self->files.all.count;
    const struct ct_code_file *file = file_at(&self->files, binary->path);
    if (!binary->inode || (file && file->inode == binary->inode))
        return;
    const struct ct_task *task = ct_taskset_get(&self->tasks, record->pid, record->tid);
    const struct ct_extent *mapping = ct_extents_find(&task->space->code, record->body[1]);
    const struct ct_module *module =
        mapping ? ct_task_binary(&self->tasks, task, mapping, CT_NO_LINES)->module : NULL;
    if (module)
        ct_code_files_add(&self->files, fcntl(module->file.fd, F_DUPFD_CLOEXEC, 0), module->path,
                          AT_FDCWD);
    take_files(self->tasks.host, known);
}

static void take_child(struct ct_self *self, uint32_t pid)
{
    struct ct_host *host = self->tasks.host;
    struct ct_error err;
    ct_probed_add_process(&self->probed, pid);
    if (!self->probed.sites.count || self->has_warned_of_children)
        return;
    ct_fail(
        &err, "launch the child itself, or build with -finstrument-functions and libcountertop",
        "a child process is probed a moment after it starts, so its first calls may be missing");
    host->problem(host, "children", &err);
    self->has_warned_of_children = true;
}

static void take_record(struct ct_tap_reader *reader, const struct ct_tap_record *record)
{
    struct ct_self *self = ct_container_of(reader, struct ct_self, reader);
    struct ct_binary *binary = ct_taskset_take(&self->tasks, record);
    uint32_t type = record->header->type, ids[3];
    memcpy(ids, record->body, sizeof ids);
    bool is_exec = type == PERF_RECORD_COMM && record->header->misc & PERF_RECORD_MISC_COMM_EXEC;
    if (binary)
        take_mapping(self, record, binary);
    else if (type == PERF_RECORD_FORK && ids[0] != ids[1])
        take_child(self, ids[0]);
    else if (type == PERF_RECORD_COMM)
        for (size_t kind = 0; kind < CT_COUNT(self->timings); kind++)
            ct_timing_rename(&self->timings[kind], ct_taskset_get(&self->tasks, ids[0], ids[1]));
    if (type == PERF_RECORD_EXIT || is_exec)
        ct_push(&self->endings,
                (struct ending){ record->pid, record->tid, record->time_ns, !is_exec });
}

static bool has_threads(const struct ct_taskset *tasks, uint32_t pid)
{
    ct_each(task, &tasks->all)
        if ((*task)->space->pid == pid && !(*task)->ended_ns)
            return true;
    return false;
}

static void heed_endings(struct ct_self *self)
{
    ct_each(ending, &self->endings) {
        for (size_t kind = 0; kind < CT_COUNT(self->timings); kind++)
            ct_timing_end_thread(&self->timings[kind], ending->tid, ending->time_ns,
                                 ending->is_exit);
        if (ending->is_exit && ending->pid != (uint32_t)self->tasks.host->pid &&
            !has_threads(&self->tasks, ending->pid))
            ct_probed_remove_process(&self->probed, ending->pid);
    }
    self->endings.count = 0;
    ct_taskset_sweep(&self->tasks, self->tasks.host->now_ns);
}

/* ---- Polling ---- */

/* Leaves in the rings what the host has no room for. False if it left some. */
static bool drain(struct ct_host *host, size_t *count)
{
    struct ct_self *self = host->self;
    for (size_t taken = BATCH; taken >= BATCH; *count += taken) {
        if (!host->has_room(host) || ct_now_ns() - host->now_ns > CT_SECOND / 4)
            return false;
        taken = ct_probed_drain(&self->probed, BATCH) + ct_hooked_drain(&self->hooked, BATCH);
        for (size_t kind = 0; kind < CT_COUNT(self->timings); kind++)
            ct_timing_flush(&self->timings[kind]);
    }
    heed_endings(self);
    for (size_t kind = 0; kind < CT_COUNT(self->timings); kind++)
        ct_timing_flush(&self->timings[kind]);
    return true;
}

static void tell_overhead(struct ct_host *host)
{
    static const struct ct_signal signal = {
        "calls.overhead", "ns", "Time that the probes of timed calls cost the workload",
        .kind = CT_COUNTER
    };
    struct ct_self *self = host->self;
    if (!self->probed.sites.count)
        return;
    self->overhead = self->overhead ? self->overhead : host->track(host, &signal, NULL, NULL);
    self->overhead_ns = host->now_ns;
    ct_emit(host, self->overhead,
            (struct ct_sample){ .value.u = self->probed.overhead_ns, .quality = CT_ESTIMATED });
}

static bool calls_poll(struct ct_host *host, struct ct_error *err)
{
    (void)err;
    struct ct_self *self = host->self;
    size_t count = 0;
    if (self->has_tap)
        ct_tap_read(&self->tap, CT_FOREVER, &self->reader);
    if (self->files.has_hooks && self->items.count)
        ct_hooked_seek(&self->hooked);
    bool is_drained = drain(host, &count);
    if (host->now_ns - self->overhead_ns >= host->interval_ns)
        tell_overhead(host);
    int64_t every_ns = !is_drained || count > 8 * BATCH ? FASTEST_POLL_NS : 2 * self->every_ns;
    every_ns = CT_MIN(every_ns, self->items.count ? SLOWEST_POLL_NS : CT_SECOND);
    if (every_ns != self->every_ns)
        host->poll_every(host, self->every_ns = every_ns);
    return true;
}

/* ---- Items ---- */

static void forget_item(struct ct_self *self, struct item *item)
{
    ct_probed_remove(&self->probed, item->text);
    for (size_t kind = 0; kind < CT_COUNT(self->timings); kind++)
        ct_timing_withdraw(&self->timings[kind], item->text);
    free(item->text);
    ct_area_fini(&item->area);
}

/* A wrapper such as `env`, or a program with plugins, may come to have the function later. */
static bool may_wait(struct ct_host *host, const struct item *item, struct ct_error *err)
{
    ct_explain_no_choice(&host->self->files, &item->area, item->text, err);
    if (strstr(err->cause, "inlined away") || !ct_target_may_gain_code(host->target))
        return false;
    struct ct_error waiting = *err;
    ct_fail(&waiting, err->remedy, "%s so far", err->cause);
    host->problem(host, item->text, &waiting);
    return true;
}

static bool calls_add(struct ct_host *host, const char *text, struct ct_error *err)
{
    struct ct_self *self = host->self;
    struct item item = { .text = ct_strdup(text) };
    size_t known = self->files.all.count;
    bool ok = ct_area_init(&item.area, text, err) &&
              ct_code_files_gather(&self->files, host->target, &item.area, err);
    take_files(host, known);
    if (!ok || !apply(host, &item, 0, err) || (!item.chosen && !may_wait(host, &item, err))) {
        forget_item(self, &item);
        return false;
    }
    ct_push(&self->items, item);
    ct_hooked_choose(&self->hooked, true);
    tell_overhead(host);
    host->poll_every(host, self->every_ns = FASTEST_POLL_NS);
    return true;
}

static void calls_remove(struct ct_host *host, const char *text)
{
    struct ct_self *self = host->self;
    for (size_t i = self->items.count; i--;) {
        if (ct_streq(self->items.at[i].text, text)) {
            forget_item(self, &self->items.at[i]);
            ct_erase(&self->items, i, 1);
        }
    }
    ct_hooked_choose(&self->hooked, self->items.count);
}

/* ---- The source ---- */

static struct ct_self *new_self(struct ct_host *host)
{
    struct ct_self *self = ct_new(struct ct_self);
    self->tasks.host = host;
    self->reader.take = take_record;
    for (size_t kind = 0; kind < CT_COUNT(self->timings); kind++)
        self->timings[kind].tasks = &self->tasks;
    self->probed.timing = &self->timings[0];
    self->hooked = (struct ct_hooked){ &self->timings[1], identify, .fd = -1 };
    self->every_ns = SLOWEST_POLL_NS;
    return self;
}

static bool calls_prepare(struct ct_host *host, struct ct_error *err)
{
    (void)err;
    host->self = new_self(host);
    ct_hooked_prepare(&host->self->hooked, host);
    return true;
}

static void calls_close(struct ct_host *host)
{
    struct ct_self *self = host->self;
    size_t count = 0;
    /* A program that runs on could keep us here for good, and the rings of one that has ended may
     * hold more than the host can take at once. */
    ct_hooked_stop(&self->hooked);
    for (int64_t until_ns = host->now_ns + 30 * CT_SECOND;
         !drain(host, &count) && host->now_ns < until_ns;) {
        ct_sleep_ns(FASTEST_POLL_NS);
        host->now_ns = ct_now_ns();
    }
    tell_overhead(host);
    ct_hooked_fini(&self->hooked);
    ct_probed_fini(&self->probed);
    for (size_t kind = 0; kind < CT_COUNT(self->timings); kind++)
        ct_timing_fini(&self->timings[kind]);
    if (self->has_tap)
        ct_tap_fini(&self->tap);
    ct_each(item, &self->items) {
        free(item->text);
        ct_area_fini(&item->area);
    }
    ct_vec_free(&self->items);
    ct_vec_free(&self->endings);
    ct_code_files_fini(&self->files);
    ct_taskset_fini(&self->tasks);
    free(self->chosen_cpus);
    free(self);
    host->self = NULL;
}

static bool read_options(struct ct_host *host, struct ct_error *err)
{
    struct ct_self *self = host->self;
    ct_ids cpus = { 0 };
    bool has_lanes = true;
    bool ok = (!host->cpus || ct_parse_cpus(host->cpus, &cpus, err)) &&
              (ct_parse_bool(ct_or(host->option(host, "threads"), "yes"), &has_lanes, err) ||
               ct_error_within(err, "threads"));
    self->chosen_cpus = cpus.count ? ct_calloc(1, CPU_ALLOC_SIZE(CT_MAX_CPUS)) : NULL;
    ct_each(cpu, &cpus)
        CPU_SET_S(*cpu, CPU_ALLOC_SIZE(CT_MAX_CPUS), self->chosen_cpus);
    ct_vec_free(&cpus);
    for (size_t kind = 0; kind < CT_COUNT(self->timings); kind++) {
        self->timings[kind].has_thread_lanes = has_lanes;
        self->timings[kind].chosen_cpus = self->chosen_cpus;
    }
    return ok;
}

static bool calls_open(struct ct_host *host, struct ct_error *err)
{
    if (!host->pid)
        return ct_reject(err, "name one with -p PID or -- CMD", "timing calls needs a workload");
    struct ct_self *self = host->self = host->self ? host->self : new_self(host);
    if (!read_options(host, err)) {
        calls_close(host);
        return false;
    }
    struct ct_error ignored;
    if ((self->has_tap = ct_tap_init(&self->tap, host, TAP_RING_SIZE, true, &ignored)))
        host->poll_on(host, self->tap.ready_fd);
    else
        ct_tap_fini(&self->tap);
    ct_ids family = { 0 }, tids = { 0 };
    ct_list_descendants(host->pid, &family);
    ct_each(pid, &family) {
        ct_probed_add_process(&self->probed, *pid);
        tids.count = 0;
        ct_list_threads(*pid, &tids);
        ct_each(tid, &tids)
            ct_taskset_get(&self->tasks, *pid, *tid);
    }
    ct_vec_free(&family);
    ct_vec_free(&tids);
    return true;
}

const struct ct_source ct_calls_source = {
    .version = CT_SOURCE_VERSION,
    .size = sizeof(struct ct_source),
    .name = "calls",
    .help = "Every call of the functions chosen with -f",
    .prefixes = "func.,calls.",
    .flags = CT_SOURCE_BUFFERED | CT_SOURCE_NEEDS_IMAGE,
    .options =
        (const struct ct_option[]){
            { "threads", "no to do without a lane for each thread, which halves a recording" },
            { 0 },
        },
    .prepare = calls_prepare,
    .open = calls_open,
    .poll = calls_poll,
    .close = calls_close,
    .list = ct_choice_list,
    .add = calls_add,
    .remove = calls_remove,
};
