/* The frames that a recording is made of, and the layout of their payloads. See doc/format.md. */
#pragma once

#include "model/page.h"

#include <zstd.h>

#define CT_FORMAT_VERSION 1
#define CT_FRAME_HEADER 32
#define CT_MAX_PAYLOAD (64 << 20)

enum ct_frame_type {
    CT_FRAME_NONE, /* never written */
    CT_FRAME_HEAD,
    CT_FRAME_DEFS,
    CT_FRAME_PAGE,
    CT_FRAME_CARRY,
    CT_FRAME_CHECKPOINT,
    CT_FRAME_TIME,
    CT_FRAME_END,
};

/* Appends a frame that is to lie at `address`. */
void ct_frame_pack(ct_bytes *out, ZSTD_CCtx *zstd, enum ct_frame_type type, uint64_t address,
                   const ct_bytes *payload);

struct ct_frame {
    enum ct_frame_type type;
    uint64_t address;
    bool is_in_place;         /* it lies where its writer put it, so addresses can be trusted */
    uint64_t skipped;         /* bytes before it that made no sense */
    struct ct_cursor payload; /* until the next read */
};

/* Reads frames in order from a file or a pipe, stepping over damage. */
struct ct_frames {
    int fd; /* borrowed */
    bool is_file;
    bool at_end;      /* a pipe was closed, or a file has no more for now */
    int errnum;       /* of a failed read */
    unsigned version; /* of a frame that is too new to read, or 0 */
    uint64_t address; /* of the first byte not yet taken */
    uint64_t skipped;
    uint64_t suspect_end; /* of the last damaged frame, as its header has it */
    ct_bytes buffer, payload;
    size_t taken;
    ZSTD_DCtx *zstd;
};

void ct_frames_init(struct ct_frames *frames, int fd);
void ct_frames_fini(struct ct_frames *frames);
void ct_frames_seek(struct ct_frames *frames, uint64_t address);
/* Never blocks on a pipe. False if there is no whole frame yet. */
bool ct_frames_next(struct ct_frames *frames, struct ct_frame *frame);
/* The frame that starts exactly there. */
bool ct_frames_read_at(struct ct_frames *frames, uint64_t address, struct ct_frame *frame);
/* The last sound frame of a type within `reach` bytes of a file's end. */
bool ct_frames_find_last(struct ct_frames *frames, enum ct_frame_type type, uint64_t reach,
                         struct ct_frame *frame);
/* Tests every checksum of a file. Its last frame may be cut short. */
bool ct_frames_are_sound(struct ct_frames *frames);
/* A writer holds the lock on its file for as long as it lives. */
bool ct_is_being_written(int fd);
/* Bytes since the last frame: damage, or the start of a frame that is not all there. */
uint64_t ct_frames_leftover(const struct ct_frames *frames);

struct ct_head {
    uint64_t series;  /* random; the same in the files of a folder that follow on from each other */
    int64_t start_ns; /* above 0 if the run began in an earlier file */
    uint64_t serial;  /* the file's number in a flight recorder's folder, or 0 */
};

void ct_head_put(ct_bytes *out, struct ct_head head);
bool ct_head_take(struct ct_cursor *in, struct ct_head *head);

/* The payload of a time or end frame. */
struct ct_tick {
    int64_t time_ns;
    uint64_t leaves; /* made so far, so that a reader can tell if the latest are missing */
};

void ct_tick_put(ct_bytes *out, struct ct_tick tick);
struct ct_tick ct_tick_take(struct ct_cursor *in);

typedef CT_VEC(struct ct_page) ct_pages;

/* Where pages lie and what times they cover: a page's children, or a checkpoint's roots. */
void ct_links_put(ct_bytes *out, const struct ct_page *pages, size_t count);
/* Fails unless they lie in rising order between `floor` and `address`, which rules out loops. */
bool ct_links_take(struct ct_cursor *in, uint64_t floor, uint64_t address, ct_pages *pages);
/* The payload of a page or carry frame. The page is to be unloaded even on failure. */
bool ct_frame_page(const struct ct_frame *frame, uint64_t floor, struct ct_page *page);
/* Fills in the page that a link names, or on failure leaves it as it was. */
bool ct_frames_load(struct ct_frames *frames, struct ct_page *page);
