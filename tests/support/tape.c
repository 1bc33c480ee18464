#include "support/tape.h"

#include "base/file.h"
#include "model/series.h"
#include "recording/recording.h"
#include "report/export.h"
#include "report/report.h"

#include <sys/mman.h>
#include <unistd.h>

enum {
    RECORD_HEAD = 4,
    OWN_LINKS = 0x80, /* in a type: the bytes begin with the links, right or wrong */
};

void tape_from_file(ct_bytes *tape, const char *path)
{
    struct ct_frames frames;
    int fd = ct_open("%s", path);
    ct_frames_init(&frames, fd);
    for (struct ct_frame frame; ct_frames_next(&frames, &frame);) {
        ct_pages links = { 0 };
        if (frame.type == CT_FRAME_PAGE || frame.type == CT_FRAME_CHECKPOINT)
            ct_links_take(&frame.payload, 0, frame.address, &links);
        size_t length = (size_t)(frame.payload.end - frame.payload.at);
        uint8_t head[RECORD_HEAD] = { (uint8_t)frame.type, (uint8_t)links.count, (uint8_t)length,
                                      (uint8_t)(length >> 8) };
        ct_append(tape, head, sizeof head);
        ct_append(tape, frame.payload.at, length);
        ct_vec_free(&links);
    }
    ct_frames_fini(&frames);
    ct_close(&fd);
}

static void put_record(struct ct_sink *sink, const uint8_t *head, const ct_bytes *bytes)
{
    enum ct_frame_type type = head[0] & 7;
    struct ct_page page = { 0 };
    struct ct_error err;
    ct_page_read(&(struct ct_cursor){ bytes->at, bytes->at + bytes->count, false }, &page);
    ct_page_unload(&page);
    page.children.count = head[1];
    if (!(head[0] & OWN_LINKS)) {
        ct_sink_put(sink, type, bytes, &page, &err);
        return;
    }
    sink->out.count = 0;
    ct_frame_pack(&sink->out, sink->zstd, type, sink->address, bytes);
    ct_write_all(sink->fd, sink->out.at, sink->out.count);
    sink->address += sink->out.count;
}

static void write_tape(int fd, const uint8_t *tape, size_t size)
{
    struct ct_sink sink;
    struct ct_error err;
    ct_sink_open(&sink, &(struct ct_destination){ .fd = fd }, &err);
    for (size_t at = 0, length; at + RECORD_HEAD <= size; at += RECORD_HEAD + length) {
        length = CT_MIN((size_t)(tape[at + 2] | tape[at + 3] << 8), size - at - RECORD_HEAD);
        put_record(&sink, tape + at, &(ct_bytes){ (uint8_t *)tape + at + RECORD_HEAD, length, 0 });
    }
    ct_sink_close(&sink);
}

/* The exports are slow, so they take turns. */
static void ask_everything(struct ct_model *model, size_t turn)
{
    struct ct_range middle = { model->end_ns / 3, model->end_ns / 3 * 2 };
    ct_each(track, &model->catalog.tracks) {
        struct ct_bin bins[16];
        ct_rows rows = { 0 };
        ct_query_series(model, *track, 0, model->end_ns / 16 + 1, bins, CT_COUNT(bins));
        ct_query_series(model, *track, middle.from_ns, CT_MS, bins, CT_COUNT(bins));
        ct_query_reading(model, *track, middle.to_ns);
        ct_query_rows(model, *track, middle, &rows);
        ct_rows_free(&rows);
    }
    FILE *nowhere = fopen("/dev/null", "we");
    ct_report_print(nowhere, model, ct_model_range(model), CT_AS_TEXT);
    ct_report_print(nowhere, model, middle, CT_AS_JSON);
    ct_exporter *const exporters[] = { ct_export_csv, ct_export_wide_csv, ct_export_log,
                                       ct_export_chrome, ct_export_vcd };
    struct ct_export export = { .sweep = { model, .range = ct_model_range(model) },
                                .out.fd = fileno(nowhere) };
    exporters[turn % CT_COUNT(exporters)](&export);
    fclose(nowhere);
}

/* As a folder that holds the file twice, like two boots. */
static struct ct_recording *open_twice(const char *path, struct ct_error *err)
{
    char folder[] = "/tmp/countertop-tape-XXXXXX";
    if (!mkdtemp(folder))
        abort();
    for (int i = 0; i < 2; i++)
        if (symlink(path, ct_show("%s/%d.ctr", folder, i).text) < 0)
            abort();
    struct ct_recording *recording =
        ct_recording_open(folder, &(struct ct_reading_options){ 0 }, err);
    for (int i = 0; i < 2; i++)
        unlink(ct_show("%s/%d.ctr", folder, i).text);
    rmdir(folder);
    return recording;
}

bool tape_play(const uint8_t *tape, size_t size)
{
    int fd = memfd_create("tape", MFD_CLOEXEC);
    write_tape(fd, tape, size);
    struct ct_error err;
    struct ct_shown path = ct_show("/proc/self/fd/%d", fd);
    size_t turn = (size_t)lseek(fd, 0, SEEK_END);
    struct ct_recording *recording =
        turn % 4 ? ct_recording_open(path.text, &(struct ct_reading_options){ 0 }, &err)
                 : open_twice(path.text, &err);
    if (recording) {
        struct ct_range half = { recording->model->end_ns / 2, recording->model->end_ns };
        ask_everything(recording->model, turn);
        ct_recording_cut(recording, half, &(struct ct_destination){ .path = "/dev/null" }, &err);
    }
    bool is_open = recording;
    ct_recording_close(recording);
    close(fd);
    return is_open;
}
