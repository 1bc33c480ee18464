/* Deadlocks among threads, and threads that are stuck in the kernel, from their long waits. */
#include "model/rules/inquiry.h"

#include "base/evidence.h"
#include "model/figures.h"

#define STALL_NS CT_SECOND

enum {
    MOST_THREADS_TOLD = 8
};

struct wait {
    uint32_t tid;
    int64_t holder, since_ns;
    char *text;
    bool is_told;
    uint32_t finding;
    uint64_t walk; /* the latest search for a cycle that passed here */
};

struct ct_notebook {
    CT_VEC(struct wait) waits;
    struct ct_map by_tid; /* index + 1 */
    bool has_news;
    uint64_t walks;
};

static struct wait *find(const struct ct_notebook *book, int64_t tid)
{
    uint32_t id = tid > 0 ? ct_map_get(&book->by_tid, (uint64_t)tid) : 0;
    return id ? &book->waits.at[id - 1] : NULL;
}

static void forget(struct ct_notebook *book, struct wait *wait)
{
    uint32_t tid = wait->tid;
    free(wait->text);
    *wait = book->waits.at[--book->waits.count];
    ct_map_put(&book->by_tid, wait->tid, (uint32_t)(wait - book->waits.at) + 1);
    ct_map_put(&book->by_tid, tid, 0);
}

static void forget_all(struct ct_notebook *book)
{
    ct_each(wait, &book->waits)
        free(wait->text);
    ct_vec_free(&book->waits);
    ct_map_fini(&book->by_tid);
    *book = (struct ct_notebook){ 0 };
}

static bool wants(const struct ct_track *track)
{
    return ct_streq(track->signal->name, CT_BLOCKED);
}

static void take(struct ct_diagnosis *diagnosis, struct ct_notebook *book, const struct ct_row *row)
{
    const struct ct_sample *sample = &row->sample;
    struct wait *wait = find(book, sample->tid);
    if (sample->quality == CT_MISSING) {
        forget_all(book); /* the end of any of them may be among what was lost */
    } else if (sample->field[CT_BLOCKED_HOLDER] < 0) {
        if (!wait)
            return;
        if (sample->field[CT_BLOCKED_HOLDER] == CT_WAIT_IS_OVER)
            ct_finding_close(diagnosis, wait->finding, sample->time_ns);
        forget(book, wait);
    } else if (sample->tid) {
        if (!wait) {
            wait = ct_push(&book->waits, (struct wait){ .tid = sample->tid });
            ct_map_put(&book->by_tid, wait->tid, (uint32_t)book->waits.count);
        }
        wait->holder = sample->field[CT_BLOCKED_HOLDER];
        wait->since_ns =
            sample->time_ns - CT_CLAMP(sample->field[CT_BLOCKED_FOR_NS], 0, CT_FOREVER);
        ct_replace(&wait->text, ct_or(sample->text, ""));
        book->has_news = true;
    }
}

/* It starts from the lowest tid, and dates from the wait that closed the cycle. */
static void tell_deadlock(struct ct_diagnosis *diagnosis, struct ct_notebook *book,
                          struct wait *member)
{
    struct wait *first = member, *wait = member;
    int64_t since_ns = member->since_ns;
    size_t count = 0;
    bool is_news = false;
    do {
        first = wait->tid < first->tid ? wait : first;
        since_ns = CT_MAX(since_ns, wait->since_ns);
        is_news |= !wait->is_told;
        wait->is_told = true;
        count++;
    } while ((wait = find(book, wait->holder)) != member);
    if (!is_news)
        return;
    struct ct_draft draft;
    FILE *out = ct_draft_begin(&draft);
    if (count == 1)
        fprintf(out, "thread %u waits for a mutex that it holds itself", first->tid);
    else
        fprintf(out, "thread %u and %zu other%s wait for each other's mutexes", first->tid,
                count - 1, count > 2 ? "s" : "");
    wait = first;
    for (size_t i = 0; i < CT_MIN(count, 64); i++, wait = find(book, wait->holder))
        fprintf(out, CT_FINDING_BREAK "%s", wait->text);
    first->finding = ct_draft_file(&draft, diagnosis, "deadlock", since_ns);
}

/* Each thread waits for at most one other, so a walk that meets itself has found a cycle. */
static void find_cycles(struct ct_diagnosis *diagnosis, struct ct_notebook *book)
{
    uint64_t earlier_walks = book->walks;
    ct_each(start, &book->waits) {
        struct wait *wait = start;
        for (book->walks++; wait && wait->walk <= earlier_walks; wait = find(book, wait->holder))
            wait->walk = book->walks;
        if (wait && wait->walk == book->walks)
            tell_deadlock(diagnosis, book, wait);
    }
}

static void pass(struct ct_diagnosis *diagnosis, struct ct_notebook *book, int64_t time_ns)
{
    if (book->has_news)
        find_cycles(diagnosis, book);
    book->has_news = false;
    ct_each(wait, &book->waits) {
        if (wait->holder != CT_UNINTERRUPTIBLE || wait->is_told ||
            time_ns - wait->since_ns < STALL_NS)
            continue;
        struct ct_draft draft;
        fprintf(ct_draft_begin(&draft), "%s" CT_FINDING_BREAK "it had not run after %s", wait->text,
                ct_show_duration(STALL_NS).text);
        wait->finding = ct_draft_file(&draft, diagnosis, "stall", wait->since_ns);
        wait->is_told = true;
    }
}

const struct ct_detective ct_wait_detective = { sizeof(struct ct_notebook), wants, take, pass,
                                                forget_all };

void ct_threads_describe(struct ct_model *model, int64_t time_ns, FILE *out)
{
    const struct ct_def *def = ct_find_def(&model->catalog, CT_THREAD_STATE);
    size_t count = 0;
    for (size_t i = 0; def && i < def->tracks.count; i++) {
        struct ct_point point;
        if (!ct_query_point(model, def->tracks.at[i], time_ns, &point) ||
            point.quality == CT_MISSING)
            continue;
        if (count++ < MOST_THREADS_TOLD)
            fprintf(out, "%s%s was %s", count == 1 ? CT_FINDING_BREAK : ", ",
                    def->tracks.at[i]->instance, ct_show_value(def, point.value.u).text);
    }
    if (count > MOST_THREADS_TOLD)
        fprintf(out, ", and there were %zu more threads", count - MOST_THREADS_TOLD);
}
