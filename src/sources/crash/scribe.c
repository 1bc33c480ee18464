#include "sources/crash/scribe.h"

#include "base/units.h"

#include <unistd.h>

enum {
    MOST_FRAMES = 12,
    COPY_WORDS = 4096,
    GUESSED_WORDS = 512,
};

/* A frame, or a stack: a frame on top of its caller's stack. */
struct ct_line {
    char *text;
    bool is_libc, is_thread;
    uint32_t caller, code;
};

static uint32_t keep_frame(struct ct_host *host, const struct ct_location *frame)
{
    struct ct_scribe *scribe = ct_container_of(host, struct ct_scribe, host);
    const char *module = ct_or(frame->module, "");
    ct_push(&scribe->places,
            (struct ct_line){ frame->file ? ct_format("%.120s (%s:%d)", frame->function,
                                                      basename(frame->file), frame->line)
                                          : ct_strndup(frame->function, 120),
                              .is_libc = ct_starts_with(module, "libc.so") ||
                                         ct_starts_with(module, "libpthread"),
                              .is_thread = ct_streq(module, CT_THREAD_MODULE) });
    return (uint32_t)scribe->places.count;
}

static uint32_t keep_stack(struct ct_host *host, uint32_t caller, uint32_t code)
{
    struct ct_scribe *scribe = ct_container_of(host, struct ct_scribe, host);
    if (!caller)
        return code;
    ct_push(&scribe->places, (struct ct_line){ .caller = caller, .code = code });
    return (uint32_t)scribe->places.count;
}

void ct_scribe_init(struct ct_scribe *scribe, const struct ct_host *like)
{
    *scribe = (struct ct_scribe){
        .host = { .root = like->root,
                  .now_ns = like->now_ns,
                  .frame = keep_frame,
                  .stack = keep_stack },
        .tasks.host = &scribe->host,
        .unwinder = { .tasks = &scribe->tasks,
                      .stacks = CT_STACKS_BY_DWARF,
                      .lines = CT_CHEAP_LINES },
    };
}

void ct_scribe_fini(struct ct_scribe *scribe)
{
    ct_each(line, &scribe->places)
        free(line->text);
    ct_vec_free(&scribe->places);
    ct_unwinder_fini(&scribe->unwinder);
    ct_taskset_fini(&scribe->tasks);
}

/* Takes the innermost frame off a stack. NULL once only the thread's name is left. */
static const struct ct_line *pop(const struct ct_scribe *scribe, uint32_t *place)
{
    const struct ct_line *line = *place ? &scribe->places.at[*place - 1] : NULL;
    *place = line ? line->caller : 0;
    line = line && line->code ? &scribe->places.at[line->code - 1] : line;
    return line && !line->is_thread ? line : NULL;
}

static char *write_out(const struct ct_scribe *scribe, uint32_t place, const char *lead,
                       bool skips_libc)
{
    char *text = NULL;
    size_t count = 0;
    for (const struct ct_line *line; count <= MOST_FRAMES && (line = pop(scribe, &place));) {
        if (!text && ((skips_libc && line->is_libc) || *line->text == '['))
            continue;
        char *longer = ct_format("%s%s%s", ct_or(text, lead), text ? " < " : "",
                                 count++ < MOST_FRAMES ? line->text : "...");
        free(text);
        text = longer;
    }
    return text;
}

char *ct_scribe_sample(struct ct_scribe *scribe, const struct ct_tap_record *sample)
{
    struct ct_error ignored;
    if (!ct_elfutils_load(&ignored))
        return NULL;
    struct ct_task *task = ct_taskset_get(&scribe->tasks, sample->pid, sample->tid);
    return write_out(scribe, ct_unwind(&scribe->unwinder, task, sample, false).outer_place, "",
                     false);
}

static bool is_whole(const struct ct_scribe *scribe, uint32_t place)
{
    const struct ct_line *outermost = NULL;
    for (const struct ct_line *line; (line = pop(scribe, &place));)
        outermost = line;
    return outermost && *outermost->text != '[';
}

/* The kernel shows a sleeper's stack pointer but not its frame pointer. Where the code needs that,
 * each slot is tried for it until one leads all the way to the thread's beginning. */
char *ct_scribe_sleeper(struct ct_scribe *scribe, uint32_t pid, uint32_t tid, int memory_fd,
                        uint64_t pc, uint64_t sp)
{
    struct ct_error ignored;
    uint64_t *words = ct_calloc(COPY_WORDS, sizeof *words);
    ssize_t size = pread(memory_fd, words, COPY_WORDS * sizeof *words, (off_t)sp);
    char *text = NULL;
    if (size > 0 && ct_elfutils_load(&ignored)) {
        struct ct_task *task = ct_taskset_get(&scribe->tasks, pid, tid);
        struct ct_stack_copy copy = { pc, sp, 0, words, (size_t)size / sizeof *words };
        uint32_t certain = ct_unwind_copy(&scribe->unwinder, task, &copy), place = certain;
        for (size_t i = 0; !is_whole(scribe, place) && i + 1 < CT_MIN(copy.count, GUESSED_WORDS);
             i++) {
            copy.fp = sp + i * sizeof *words;
            if (ct_task_mapping(&scribe->tasks, task, words[i + 1]))
                place = ct_unwind_copy(&scribe->unwinder, task, &copy);
        }
        place = is_whole(scribe, place) ? place : certain;
        char *sure_part = write_out(scribe, certain, "", true);
        text = write_out(scribe, place, sure_part ? "" : "what is probably ", true);
        free(sure_part);
    }
    free(words);
    return text;
}
