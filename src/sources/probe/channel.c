#include "sources/probe/channel.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#define READ_ONCE(field) __atomic_load_n(&(field), __ATOMIC_ACQUIRE)

static size_t ring_bytes(const struct ct_channel *channel)
{
    return channel->ring_records * sizeof(struct ct_record);
}

/* ---- Opening ---- */

static bool try_later(struct ct_error *err)
{
    return ct_fail(err, "", "");
}

static bool fail_damaged(struct ct_error *err)
{
    return ct_fail(err, "build the program with the libcountertop of this version",
                   "the program's probes are of another version, or are damaged");
}

static bool map_header(struct ct_channel *channel, struct ct_error *err)
{
    /* A file that could shrink could give us SIGBUS. The library seals it before it uses it. */
    int seals = fcntl(channel->fd, F_GET_SEALS);
    if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(channel->fd, &channel->file) < 0)
        return try_later(err);
    if (channel->file.st_size < CT_REGION_RINGS_AT)
        return fail_damaged(err);
    struct ct_region *region =
        mmap(NULL, sizeof *region, PROT_READ | PROT_WRITE, MAP_SHARED, channel->fd, 0);
    if (region == MAP_FAILED)
        return ct_fail(err, "", "cannot map the program's probes: %s", strerror(errno));
    channel->region = region;
    uint64_t magic = READ_ONCE(region->magic);
    if (!magic)
        return try_later(err);
    uint32_t records = channel->ring_records = READ_ONCE(region->ring_records);
    channel->ring_count = READ_ONCE(region->ring_count);
    channel->uses_cycles = READ_ONCE(region->uses_cycles);
    bool sound = magic == CT_REGION_MAGIC && channel->ring_count <= CT_REGION_RINGS &&
                 records >= CT_RING_MIN_RECORDS && records <= CT_RING_MAX_RECORDS &&
                 !(records & (records - 1)) &&
                 ct_ring_offset(channel->ring_count, records) <= channel->file.st_size;
    return sound || fail_damaged(err);
}

static bool become_the_reader(const struct ct_channel *channel, struct ct_error *err)
{
    struct flock only = { .l_type = F_WRLCK, .l_start = CT_LOCK_READER, .l_len = 1 };
    return fcntl(channel->fd, F_OFD_SETLK, &only) == 0 ||
           ct_fail(err, "end the other one", "another dashboard is reading the program's probes");
}

/* What is there was meant for an earlier dashboard. */
static void skip_the_past(struct ct_channel *channel)
{
    ct_channel_look(channel);
    ct_each(cursor, &channel->cursors) {
        cursor->ring->tail = cursor->tail = cursor->head;
        cursor->tid = cursor->ring->owner;
    }
    for (size_t id = 0; id < channel->names.count; id++) {
        channel->names.at[id].total = channel->region->names[id].total;
        channel->names.at[id].lost = channel->region->names[id].lost;
    }
}

struct ct_channel *ct_channel_open(const char *path, bool from_start, struct ct_error *err)
{
    struct ct_channel *channel = ct_new(struct ct_channel);
    channel->fd = open(path, O_RDWR | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (channel->fd < 0 && errno != ENOENT)
        ct_fail(err, "run as the program's owner or as root",
                "cannot open the program's probes: %s", strerror(errno));
    else if (channel->fd < 0)
        try_later(err);
    if (channel->fd < 0 || !map_header(channel, err) || !become_the_reader(channel, err)) {
        ct_channel_close(channel);
        return NULL;
    }
    if (!from_start)
        skip_the_past(channel);
    return channel;
}

void ct_channel_close(struct ct_channel *channel)
{
    ct_each(cursor, &channel->cursors)
        if (cursor->records)
            munmap((void *)cursor->records, ring_bytes(channel));
    if (channel->region)
        munmap(channel->region, sizeof *channel->region);
    ct_close(&channel->fd);
    ct_vec_free(&channel->cursors);
    ct_vec_free(&channel->names);
    free(channel);
}

/* ---- Talking to the program ---- */

bool ct_channel_attach(struct ct_channel *channel, bool attached)
{
    struct ct_region *region = channel->region;
    region->heartbeat_ns = ct_now_ns();
    /* Every probe reads this word, so it is written only to change it. */
    bool was = READ_ONCE(region->attached);
    if (was != attached)
        __atomic_store_n(&region->attached, attached, __ATOMIC_RELEASE);
    return was;
}

bool ct_channel_has_writers(const struct ct_channel *channel)
{
    struct flock rival = { .l_type = F_WRLCK, .l_start = CT_LOCK_WRITERS, .l_len = 1 };
    return fcntl(channel->fd, F_OFD_GETLK, &rival) < 0 || rival.l_type != F_UNLCK;
}

void ct_channel_tell(struct ct_channel *channel, const struct ct_host_finding *finding)
{
    uint32_t made = channel->region->findings_made;
    if (made >= CT_REGION_FINDINGS)
        return;
    struct ct_probe_finding *told = &channel->region->findings[made];
    told->time_ns = finding->time_ns;
    snprintf(told->kind, sizeof told->kind, "%s", finding->kind);
    snprintf(told->text, sizeof told->text, "%s", finding->text);
    channel->region->findings_made = made + 1;
}

/* ---- Reading ---- */

static void look_at_names(struct ct_channel *channel)
{
    uint32_t used = channel->region->names_used;
    ct_extend(&channel->names, CT_CLAMP(used, 1, CT_REGION_NAMES));
    for (size_t id = 1; id < channel->names.count; id++)
        if (!channel->names.at[id].type)
            channel->names.at[id].type = channel->region->names[id].type;
}

static void look_at_ring(struct ct_channel *channel, struct ct_ring_cursor *cursor)
{
    cursor->head = cursor->ring->head;
    if (cursor->head - cursor->tail > channel->ring_records) {
        channel->damaged = true;
        cursor->ring->tail = cursor->tail = cursor->head;
    }
    if (cursor->records || cursor->head == cursor->tail)
        return;
    uint32_t index = (uint32_t)(cursor - channel->cursors.at);
    const struct ct_record *records =
        mmap(NULL, ring_bytes(channel), PROT_READ, MAP_SHARED, channel->fd,
             ct_ring_offset(index, channel->ring_records));
    if (records == MAP_FAILED)
        cursor->head = cursor->tail; /* it fills, and the writer counts what it drops */
    else
        cursor->records = records;
}

double ct_channel_look(struct ct_channel *channel)
{
    uint32_t used = channel->region->rings_used;
    while (channel->cursors.count < CT_MIN(used, channel->ring_count)) {
        struct ct_ring *ring = &channel->region->rings[channel->cursors.count];
        ct_push(&channel->cursors,
                (struct ct_ring_cursor){ .channel = channel, .ring = ring, .tail = ring->tail });
    }
    uint64_t fullest = 0;
    ct_each(cursor, &channel->cursors) {
        look_at_ring(channel, cursor);
        fullest = CT_MAX(fullest, cursor->head - cursor->tail);
    }
    /* After the rings, so that every name that their records use is known. */
    look_at_names(channel);
    return (double)fullest / channel->ring_records;
}

void ct_channel_describe(const struct ct_channel *channel, uint32_t id, struct ct_region_name *copy)
{
    const struct ct_region_name *shared = &channel->region->names[id];
    memcpy(copy->name, shared->name, sizeof copy->name);
    memcpy(copy->unit, shared->unit, sizeof copy->unit);
    copy->name[sizeof copy->name - 1] = copy->unit[sizeof copy->unit - 1] = '\0';
}

static struct ct_record take(struct ct_ring_cursor *cursor)
{
    const volatile struct ct_record *record =
        &cursor->records[cursor->tail++ & (cursor->channel->ring_records - 1)];
    return (struct ct_record){ record->stamp, record->payload };
}

static void take_text(struct ct_ring_cursor *cursor, uint64_t length)
{
    if (length > CT_REGION_TEXT || ct_text_records(length) > cursor->head - cursor->tail) {
        cursor->channel->damaged = true;
        return;
    }
    for (size_t done = 0; done < length; done += sizeof(struct ct_record)) {
        struct ct_record piece = take(cursor);
        memcpy(cursor->entry.text + done, &piece, sizeof piece);
    }
    cursor->entry.text[length] = '\0';
}

bool ct_cursor_next(struct ct_ring_cursor *cursor)
{
    enum {
        GIVE_BACK_EVERY = 1024
    };
    struct ct_ring_entry *entry = &cursor->entry;
    entry->bytes = entry->items = 0;
    *entry->text = '\0';
    while (cursor->tail != cursor->head) {
        if (cursor->tail % GIVE_BACK_EVERY == 0)
            atomic_store_explicit(&cursor->ring->tail, cursor->tail, memory_order_release);
        struct ct_record record = take(cursor);
        switch (ct_stamp_type(record.stamp)) {
        case CT_RECORD_THREAD:
            cursor->tid = (uint32_t)record.payload;
            break;
        case CT_RECORD_BYTES:
            entry->bytes = record.payload;
            break;
        case CT_RECORD_ITEMS:
            entry->items = record.payload;
            break;
        case CT_RECORD_TEXT:
            take_text(cursor, record.payload);
            break;
        default:
            entry->stamp = record.stamp;
            entry->payload = record.payload;
            return true;
        }
    }
    atomic_store_explicit(&cursor->ring->tail, cursor->tail, memory_order_release);
    return false;
}
