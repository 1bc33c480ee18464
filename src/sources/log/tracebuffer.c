/*
 * Such a buffer does not tell where its writer is, so that is found by comparing two readings. It
 * may have grown, dropped its oldest lines, wrapped around over them, or been cleared.
 */
#include "sources/log/tracebuffer.h"

/* The length of the run of lines that ended old and now starts new; 0 if there is none. */
static size_t overlap(const ct_bytes *old, const ct_bytes *new)
{
    for (size_t start = 0; start < old->count; start++) {
        size_t length = old->count - start;
        if ((!start || old->at[start - 1] == '\n') && length <= new->count &&
            memcmp(old->at + start, new->at, length) == 0)
            return !start || memchr(new->at, '\n', length) ? length : 0;
    }
    return 0;
}

static bool differs(const ct_bytes *old, const ct_bytes *new, size_t i)
{
    i %= new->count;
    return i >= old->count || old->at[i] != new->at[i];
}

static void feed_ring(struct ct_tracebuffer *buffer, const ct_bytes *new, struct ct_lines *lines)
{
    /* Offsets run on past the end for one more lap. Bytes that happen to match what they replaced
     * look unwritten, so the changed stretch is widened to whole lines. */
    size_t size = new->count, start = buffer->head, end = buffer->head + size;
    while (end > start && !differs(&buffer->seen, new, end - 1))
        end--;
    for (size_t i = start; i < end && !differs(&buffer->seen, new, i); i++)
        if (new->at[i % size] == '\n')
            start = i + 1;
    while (end < buffer->head + size && new->at[(end + size - 1) % size] != '\n')
        end++;
    for (size_t i = start; i < end; i++)
        ct_lines_feed(lines, &new->at[i % size], 1);
    buffer->head = end % size;
}

void ct_tracebuffer_update(struct ct_tracebuffer *buffer, ct_bytes *contents,
                           struct ct_lines *lines)
{
    ct_bytes old = buffer->seen, new = *contents;
    size_t kept = overlap(&old, &new);
    if (!kept && old.count && new.count >= old.count) {
        feed_ring(buffer, &new, lines);
    } else if (kept < new.count || kept < old.count) {
        if (!kept)
            ct_lines_flush(lines);
        ct_lines_feed(lines, new.at + kept, new.count - kept);
        buffer->head = new.count;
    }
    buffer->seen = new;
    *contents = old;
}
