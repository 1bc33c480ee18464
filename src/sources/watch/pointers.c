#include "sources/watch/pointers.h"

#include "target/target.h"

enum {
    LONGEST_NAME = 64,
    PIECE = 16,
};

/* In aligned pieces, since a short string may be the last thing in its memory. */
static bool read_text(struct ct_target *target, uint64_t address, uint64_t size, char *text)
{
    size_t length = 0;
    while (length < CT_MIN(size, LONGEST_NAME) && !memchr(text, '\0', length)) {
        uint64_t at = address + length, left = CT_MIN(size, LONGEST_NAME) - length;
        struct ct_read read = { at, (uint8_t *)text + length,
                                (uint32_t)CT_MIN(PIECE - at % PIECE, left), false };
        ct_target_read(target, &read, 1);
        if (!read.is_done)
            return false;
        length += read.size;
    }
    text[length] = '\0';
    return *text;
}

void ct_watch_channel_name_pointer(struct ct_watch_channel *channel, uint64_t pointer)
{
    struct ct_host *host = channel->host;
    struct ct_scalar *scalar = &channel->scalar;
    if (channel->named.count > channel->spec->max_states || ct_map_get(&channel->named, pointer))
        return;
    ct_map_put(&channel->named, pointer, 1);
    if (ct_labels_find(&scalar->labels, (int64_t)pointer))
        return;
    char text[LONGEST_NAME + 1] = "NULL";
    bool has_text =
        !pointer || read_text(host->target, pointer + scalar->text_offset, scalar->text_size, text);
    char *name = has_text ? ct_strdup(text) : ct_target_variable_at(host->target, pointer);
    if (name) {
        ct_labels_add(&scalar->labels, (int64_t)pointer, name);
        if (channel->track)
            host->label(host, channel->track, (int64_t)pointer, name);
    }
    free(name);
}
