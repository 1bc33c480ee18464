/* A device's errors: the events of any signal whose name ends in .error or .fault, and a traced
 * Cortex-M core's entries to its fault handlers. */
#include "model/rules/inquiry.h"

#include "model/figures.h"

/* A program that repeats a failing call makes one finding in this time. */
#define HOLD_OFF_NS (10 * CT_SECOND)

struct ct_notebook {
    struct ct_map told; /* the errors that have come since then */
    int64_t since_ns;
};

static bool wants(const struct ct_track *track)
{
    const char *name = track->signal->name;
    if (ct_streq(name, "swo.exception"))
        return ct_ends_with(track->instance, "Fault") || ct_streq(track->instance, "MemManage");
    return track->signal->kind == CT_EVENT &&
           (ct_ends_with(name, ".error") || ct_ends_with(name, ".fault"));
}

static void forget(struct ct_notebook *book)
{
    ct_map_fini(&book->told);
    *book = (struct ct_notebook){ 0 };
}

static void take(struct ct_diagnosis *diagnosis, struct ct_notebook *book, const struct ct_row *row)
{
    const struct ct_sample *sample = &row->sample;
    const struct ct_track *track = row->track;
    if (sample->quality == CT_MISSING || sample->edge == CT_EDGE_END ||
        !ct_may_quote(diagnosis, track->def))
        return;
    if (!book->told.count || sample->time_ns - book->since_ns >= HOLD_OFF_NS) {
        forget(book);
        book->since_ns = sample->time_ns;
    }
    uint64_t key = ct_hash(track->id, ct_or(sample->text, ""));
    if (ct_map_get(&book->told, key))
        return;
    ct_map_put(&book->told, key, 1);
    struct ct_draft draft;
    char *title = ct_track_title(track);
    fprintf(ct_draft_begin(&draft), "%s: %s", title,
            ct_or(sample->text, sample->edge ? "the core entered this handler" : "an error"));
    ct_draft_file(&draft, diagnosis, "error", sample->time_ns);
    free(title);
}

const struct ct_detective ct_error_detective = { sizeof(struct ct_notebook), wants, take,
                                                 .fini = forget };
