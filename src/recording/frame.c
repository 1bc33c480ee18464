#include "recording/frame.h"

#include "base/progress.h"

#include <endian.h>
#include <errno.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

/* To zstd this is a skippable frame of 24 bytes, so `zstd -t` can check a whole recording. */
static const uint8_t magic[12] = { 0x5c, 0x2a, 0x4d, 0x18, 24, 0, 0, 0, 'C', 'T', 'O', 'P' };

struct __attribute__((packed)) header {
    uint8_t magic[sizeof magic];
    uint16_t version, type;
    uint32_t length;
    uint64_t address;
    uint32_t crc;
};

_Static_assert(sizeof(struct header) == CT_FRAME_HEADER, "the header is part of the format");

enum {
    LEAST_READ = 4096,
    SEARCH_WINDOW = 64 << 10,
    MAX_LINKS = 4096
};

static uint32_t crc_of(const struct header *header)
{
    return (uint32_t)crc32(0, (const uint8_t *)header, offsetof(struct header, crc));
}

void ct_frame_pack(ct_bytes *out, ZSTD_CCtx *zstd, enum ct_frame_type type, uint64_t address,
                   const ct_bytes *payload)
{
    size_t room = ZSTD_compressBound(payload->count);
    ct_reserve(out, sizeof(struct header) + room);
    uint8_t *at = out->at + out->count;
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_checksumFlag, 1);
    size_t length =
        ZSTD_compress2(zstd, at + sizeof(struct header), room, payload->at, payload->count);
    if (ZSTD_isError(length))
        abort(); /* with room for the worst case, only a lack of memory fails */
    struct header header = { .version = htole16(CT_FORMAT_VERSION),
                             .type = htole16((uint16_t)type),
                             .length = htole32((uint32_t)length),
                             .address = htole64(address) };
    memcpy(header.magic, magic, sizeof magic);
    header.crc = htole32(crc_of(&header));
    memcpy(at, &header, sizeof header);
    out->count += sizeof header + length;
}

static bool parse_header(const uint8_t *bytes, struct header *header)
{
    memcpy(header, bytes, sizeof *header);
    if (memcmp(bytes, magic, sizeof magic) != 0 || le32toh(header->crc) != crc_of(header))
        return false;
    header->version = le16toh(header->version);
    header->type = le16toh(header->type);
    header->length = le32toh(header->length);
    header->address = le64toh(header->address);
    return header->version && header->length <= CT_MAX_PAYLOAD;
}

/* ---- Reading ---- */

void ct_frames_init(struct ct_frames *frames, int fd)
{
    struct stat status;
    *frames = (struct ct_frames){ .fd = fd,
                                  .is_file = fstat(fd, &status) == 0 && S_ISREG(status.st_mode),
                                  .zstd = ZSTD_createDCtx() };
}

void ct_frames_fini(struct ct_frames *frames)
{
    ZSTD_freeDCtx(frames->zstd);
    ct_vec_free(&frames->buffer);
    ct_vec_free(&frames->payload);
    frames->zstd = NULL;
}

void ct_frames_seek(struct ct_frames *frames, uint64_t address)
{
    frames->address = address;
    frames->buffer.count = frames->taken = 0;
    frames->skipped = frames->suspect_end = 0;
}

/* Memory grows with what is really there, and not with what a header claims. */
static bool have(struct ct_frames *frames, size_t wanted)
{
    ct_bytes *buffer = &frames->buffer;
    while (buffer->count - frames->taken < wanted) {
        size_t left = buffer->count - frames->taken;
        if (frames->taken >= left) {
            ct_erase(buffer, 0, frames->taken);
            frames->taken = 0;
        }
        size_t size = CT_CLAMP(wanted - left, LEAST_READ, 1 << 20);
        ct_reserve(buffer, size);
        if (!frames->is_file && poll(&(struct pollfd){ frames->fd, POLLIN, 0 }, 1, 0) <= 0)
            return false;
        ssize_t got = frames->is_file ? pread(frames->fd, buffer->at + buffer->count, size,
                                              (off_t)(frames->address + left))
                                      : read(frames->fd, buffer->at + buffer->count, size);
        if (got < 0 && (errno == EINTR || errno == EAGAIN))
            return false;
        frames->errnum = got < 0 ? errno : 0;
        frames->at_end = got <= 0;
        if (got <= 0)
            return false;
        buffer->count += (size_t)got;
    }
    return true;
}

static void take(struct ct_frames *frames, size_t count)
{
    frames->taken += count;
    frames->address += count;
}

static bool unpack(struct ct_frames *frames, const uint8_t *packed, size_t length)
{
    unsigned long long size = ZSTD_getFrameContentSize(packed, length);
    if (size > CT_MAX_PAYLOAD)
        return false;
    frames->payload.count = 0;
    ct_reserve(&frames->payload, (size_t)size + 1);
    frames->payload.count = (size_t)size;
    return ZSTD_decompressDCtx(frames->zstd, frames->payload.at, (size_t)size, packed, length) ==
           size;
}

enum outcome {
    FOUND,
    DAMAGED,
    INCOMPLETE
};

static enum outcome skip(struct ct_frames *frames, size_t count)
{
    frames->skipped += count;
    take(frames, count);
    return DAMAGED;
}

/* How far ahead the next sound header is among the bytes that have been read, or 0. */
static size_t next_header(const struct ct_frames *frames)
{
    const uint8_t *start = frames->buffer.at + frames->taken;
    const uint8_t *end = frames->buffer.at + frames->buffer.count;
    struct header header;
    for (const uint8_t *at = start + 1;
         (at = memmem(at, (size_t)(end - at), magic, sizeof magic)) && end - at >= CT_FRAME_HEADER;
         at++)
        if (parse_header(at, &header))
            return (size_t)(at - start);
    return 0;
}

static enum outcome read_frame(struct ct_frames *frames, struct ct_frame *frame)
{
    struct header header;
    if (frames->version || !have(frames, sizeof header))
        return INCOMPLETE;
    if (!parse_header(frames->buffer.at + frames->taken, &header)) {
        size_t next = next_header(frames);
        return skip(frames,
                    next ? next : frames->buffer.count - frames->taken - (sizeof header - 1));
    }
    if (header.version != CT_FORMAT_VERSION) {
        frames->version = header.version;
        return INCOMPLETE;
    }
    size_t size = sizeof header + header.length;
    if (!have(frames, size)) {
        size_t next = frames->at_end ? next_header(frames) : 0;
        return next ? skip(frames, next) : INCOMPLETE;
    }
    if (!unpack(frames, frames->buffer.at + frames->taken + sizeof header, header.length)) {
        /* Its length may be what is wrong, so look inside it; but not inside what is found there,
         * or nested frames would be unpacked again and again. */
        if (frames->address < frames->suspect_end)
            return skip(frames, size);
        frames->suspect_end = frames->address + size;
        return skip(frames, sizeof header);
    }
    *frame = (struct ct_frame){ .type = (enum ct_frame_type)header.type,
                                .address = frames->address,
                                .is_in_place = header.address == frames->address,
                                .skipped = frames->skipped };
    take(frames, size);
    frames->skipped = 0;
    frame->payload =
        (struct ct_cursor){ frames->payload.at, frames->payload.at + frames->payload.count, false };
    return FOUND;
}

bool ct_frames_next(struct ct_frames *frames, struct ct_frame *frame)
{
    /* Returning now and then lets the caller refuse an endless stream of something else. */
    enum {
        LONGEST_SEARCH = 1 << 20
    };
    uint64_t start = frames->address;
    enum outcome outcome;
    while ((outcome = read_frame(frames, frame)) == DAMAGED &&
           frames->address - start < LONGEST_SEARCH)
        continue;
    frames->at_end &= outcome == INCOMPLETE;
    return outcome == FOUND;
}

bool ct_frames_read_at(struct ct_frames *frames, uint64_t address, struct ct_frame *frame)
{
    ct_frames_seek(frames, address);
    return read_frame(frames, frame) == FOUND && frame->is_in_place;
}

bool ct_frames_find_last(struct ct_frames *frames, enum ct_frame_type type, uint64_t reach,
                         struct ct_frame *frame)
{
    enum {
        MOST_TRIES = 8
    };
    struct stat status;
    if (!frames->is_file || fstat(frames->fd, &status) < 0)
        return false;
    uint64_t size = (uint64_t)status.st_size, least = size - CT_MIN(reach, size);
    uint8_t *window = ct_calloc(SEARCH_WINDOW + sizeof(struct header), 1);
    bool found = false;
    int tries = 0;
    for (uint64_t end = size, start; !found && tries < MOST_TRIES && end > least; end = start) {
        start = end - CT_MIN(SEARCH_WINDOW, end - least);
        size_t length = (size_t)(end - start);
        if (pread(frames->fd, window, length + sizeof(struct header), (off_t)start) < 0)
            break;
        struct header header;
        for (const uint8_t *at;
             !found && tries < MOST_TRIES && (at = memrchr(window, magic[0], length));) {
            length = (size_t)(at - window);
            if (parse_header(at, &header) && header.type == type && ++tries)
                found = ct_frames_read_at(frames, start + length, frame);
        }
    }
    free(window);
    return found;
}

bool ct_frames_are_sound(struct ct_frames *frames)
{
    struct ct_progress progress = { .doing = "checking" };
    double size = (double)lseek(frames->fd, 0, SEEK_END);
    struct ct_frame frame;
    bool is_sound = true;
    for (ct_frames_seek(frames, 0); is_sound && ct_frames_next(frames, &frame);) {
        is_sound = !frame.skipped && frame.is_in_place;
        ct_progress_update(&progress, (double)frame.address, size);
    }
    ct_progress_end(&progress);
    return is_sound && frames->at_end;
}

bool ct_is_being_written(int fd)
{
    bool is_free = flock(fd, LOCK_SH | LOCK_NB) == 0;
    bool is_held = !is_free && errno == EWOULDBLOCK;
    flock(fd, LOCK_UN);
    return is_held;
}

uint64_t ct_frames_leftover(const struct ct_frames *frames)
{
    return frames->skipped + frames->buffer.count - frames->taken;
}

/* ---- Payloads ---- */

void ct_head_put(ct_bytes *out, struct ct_head head)
{
    ct_put(out, head.series);
    ct_put_time(out, head.start_ns);
    ct_put(out, head.serial);
}

bool ct_head_take(struct ct_cursor *in, struct ct_head *head)
{
    head->series = ct_take(in);
    head->start_ns = ct_take_time(in);
    head->serial = ct_take(in);
    return !in->failed;
}

void ct_tick_put(ct_bytes *out, struct ct_tick tick)
{
    ct_put_time(out, tick.time_ns);
    ct_put(out, tick.leaves);
}

struct ct_tick ct_tick_take(struct ct_cursor *in)
{
    int64_t time_ns = ct_take_time(in);
    return (struct ct_tick){ time_ns, ct_take(in) };
}

void ct_links_put(ct_bytes *out, const struct ct_page *pages, size_t count)
{
    struct ct_page previous = { 0 };
    ct_put(out, count);
    for (size_t i = 0; i < count; previous = pages[i++]) {
        const struct ct_page *page = &pages[i];
        ct_put(out, page->address - previous.address);
        ct_put(out, page->level);
        ct_put(out, ct_zigzag(page->first_leaf - previous.first_leaf));
        ct_put_time(out, page->from_ns - previous.to_ns);
        ct_put_time(out, page->to_ns - page->from_ns);
    }
}

bool ct_links_take(struct ct_cursor *in, uint64_t floor, uint64_t address, ct_pages *pages)
{
    struct ct_page page = { 0 };
    uint64_t count = ct_take(in);
    in->failed |= count > MAX_LINKS;
    while (!in->failed && count--) {
        uint64_t step = ct_take(in), level = ct_take(in);
        page.floor = CT_MAX(floor, page.address);
        page.address += step;
        page.level = (uint32_t)level;
        page.first_leaf += ct_unzigzag(ct_take(in));
        page.from_ns = page.to_ns + ct_take_time(in);
        page.to_ns = page.from_ns + ct_take_time(in);
        in->failed |= page.address <= page.floor || page.address >= address ||
                      level >= CT_PAGE_LEVELS || !ct_time_is_sane(page.from_ns) ||
                      !ct_time_is_sane(page.to_ns);
        ct_push(pages, page);
    }
    return !in->failed;
}

bool ct_frame_page(const struct ct_frame *frame, uint64_t floor, struct ct_page *page)
{
    struct ct_cursor in = frame->payload;
    ct_pages children = { 0 };
    bool ok =
        ct_links_take(&in, floor, frame->is_in_place ? frame->address : UINT64_MAX, &children) &&
        ct_page_read(&in, page);
    ct_each(child, &children)
        ok &= child->level + 1 == page->level;
    page->address = frame->address;
    page->children.at = children.at;
    page->children.count = children.count;
    page->children.room = children.room;
    return ok;
}

bool ct_frames_load(struct ct_frames *frames, struct ct_page *page)
{
    struct ct_frame frame;
    struct ct_page read = { .floor = page->floor };
    if (ct_frames_read_at(frames, page->address, &frame) && frame.type == CT_FRAME_PAGE &&
        ct_frame_page(&frame, page->floor, &read) && read.level == page->level) {
        *page = read;
        return true;
    }
    ct_page_unload(&read);
    return false;
}
