/* The committed file of format version 1, whole and then harmed in every way. */
#include "base/file.h"
#include "model/figures.h"
#include "recording/recording.h"
#include "support/run.h"
#include "support/scratch.h"
#include "support/tape.h"

#include <criterion/criterion.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>
#include <zlib.h>

#define SAMPLE SOURCE_DIR "/tests/recording/version1.ctr"

/* Where a frame lies, and how many known samples it holds. */
struct extent {
    size_t start, end, samples;
};

static ct_bytes file;
static CT_VEC(struct extent) extents;
static size_t all_samples;
static struct ct_error refusal;

static void survey(void)
{
    int fd = ct_open(SAMPLE);
    ct_extend(&file, (size_t)lseek(fd, 0, SEEK_END));
    cr_assert_eq(pread(fd, file.at, file.count, 0), (ssize_t)file.count);
    struct ct_frames frames;
    ct_samples samples = { 0 };
    ct_frames_init(&frames, fd);
    for (struct ct_frame frame; ct_frames_next(&frames, &frame);) {
        struct extent *extent =
            ct_push(&extents, (struct extent){ frame.address, frames.address, 0 });
        struct ct_page page = { 0 };
        if (frame.type == CT_FRAME_PAGE && ct_frame_page(&frame, 0, &page) && !page.level)
            ct_each(slot, &page.slots)
                extent->samples += ct_page_samples(&page, slot, &samples) ? samples.count : 0;
        all_samples += extent->samples;
        ct_page_unload(&page);
    }
    ct_vec_free(&samples);
    ct_frames_fini(&frames);
    close(fd);
    setenv("TMPDIR", scratch(""), 1);
}

TestSuite(damage, .init = survey);

/* What came of opening a file. */
struct outcome {
    bool is_open, is_cut;
    size_t samples;
    char told[1000];
};

static struct outcome open_bytes(const uint8_t *bytes, size_t size)
{
    static const char *path;
    path = path ? path : scratch("harmed.ctr");
    unlink(path);
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (!ct_write_all(fd, bytes, size) || close(fd) < 0)
        cr_assert_fail("cannot write %s", path);
    struct ct_recording *recording =
        ct_recording_open(path, &(struct ct_reading_options){ 0 }, &refusal);
    if (!recording)
        return (struct outcome){ 0 };
    struct ct_model *model = recording->model;
    struct outcome outcome = { true, .is_cut = model->cut };
    ct_rows rows = { 0 };
    ct_each(track, &model->catalog.tracks)
        ct_query_rows(model, *track, ct_model_range(model), &rows);
    ct_each(row, &rows)
        outcome.samples += row->sample.quality != CT_MISSING;
    ct_each(status, &model->catalog.statuses)
        strncat(outcome.told, ct_or(status->cause, ""),
                sizeof outcome.told - strlen(outcome.told) - 1);
    ct_rows_free(&rows);
    ct_recording_close(recording);
    return outcome;
}

static size_t samples_before(size_t address)
{
    size_t samples = 0;
    ct_each(extent, &extents)
        samples += extent->end <= address ? extent->samples : 0;
    return samples;
}

Test(damage, a_file_cut_at_any_byte_keeps_every_whole_frame_and_says_that_it_is_cut)
{
    for (size_t size = 0; size < file.count; size++) {
        struct outcome outcome = open_bytes(file.at, size);
        bool is_right = size < extents.at[0].end
                            ? !outcome.is_open && refusal.bad_input
                            : outcome.is_cut && outcome.samples == samples_before(size) &&
                                  strstr(outcome.told, "without being closed");
        if (!is_right)
            cr_assert_fail("cut at %zu: %zu samples; %s", size, outcome.samples, outcome.told);
    }
}

Test(damage, a_zeroed_tail_loses_only_the_frames_that_it_touches)
{
    enum {
        LONG_TAIL = 3 << 20
    };
    size_t size = file.count;
    ct_extend(&file, size + LONG_TAIL);
    for (size_t kept = size - 9; kept > extents.at[1].end; kept -= 61) {
        size_t last_change = kept;
        while (!file.at[last_change] && last_change < size)
            last_change++;
        memset(file.at + kept, 0, size - kept);
        struct outcome outcome = open_bytes(file.at, kept % 32 ? size : file.count);
        cr_assert(outcome.is_cut && outcome.samples == samples_before(last_change), "at %zu", kept);
        expect_has(outcome.told, "bytes are unreadable");
    }
}

Test(damage, a_damaged_frame_is_named_and_all_others_are_intact)
{
    uint64_t seed = 1;
    for (const struct extent *extent = extents.at; extent < &ct_last(&extents); extent++) {
        for (int in_payload = 0; in_payload < 2; in_payload++) {
            size_t at = in_payload ? extent->end - 1 - random_below(&seed, 5)
                                   : extent->start + random_below(&seed, CT_FRAME_HEADER);
            file.at[at] ^= 0x55;
            struct outcome outcome = open_bytes(file.at, file.count);
            file.at[at] ^= 0x55;
            cr_assert_eq(outcome.samples, all_samples - extent->samples, "at %zu", at);
            cr_expect_not(outcome.is_cut);
            expect_has(outcome.told, "bytes are damaged");
            if (extent->samples)
                expect_has(outcome.told, "nothing is known from");
        }
    }
}

static void set_field(size_t frame, size_t offset, uint32_t value, size_t width)
{
    uint8_t *header = file.at + extents.at[frame].start;
    for (size_t i = 0; i < width; i++)
        header[offset + i] = (uint8_t)(value >> 8 * i);
    uLong crc = crc32(0, header, CT_FRAME_HEADER - 4);
    for (size_t i = 0; i < 4; i++)
        header[CT_FRAME_HEADER - 4 + i] = (uint8_t)(crc >> 8 * i);
}

Test(damage, other_files_and_newer_versions_are_refused_by_name)
{
    cr_assert_not(open_bytes((const uint8_t *)"time,value\n1,2\n", 15).is_open);
    expect_has(refusal.cause, "harmed.ctr is not a Countertop recording");
    cr_assert_not(open_bytes(file.at, 0).is_open);
    expect_has(refusal.cause, "harmed.ctr is empty");
    cr_assert_null(ct_recording_open("/dev/zero", &(struct ct_reading_options){ 0 }, &refusal));
    expect_has(refusal.cause, "not a Countertop recording");
    set_field(0, 12, 0, 2);
    cr_expect_eq(open_bytes(file.at, file.count).samples, all_samples);
    set_field(0, 12, 2, 2);
    cr_assert_not(open_bytes(file.at, file.count).is_open);
    expect_has(refusal.cause, "harmed.ctr is a recording of format version 2");
}

Test(damage, a_hostile_length_costs_no_memory_and_hides_no_other_frame)
{
    static const uint32_t lengths[] = { UINT32_MAX, CT_MAX_PAYLOAD, 3000, 1, 0 };
    struct rusage before, after;
    getrusage(RUSAGE_SELF, &before);
    for (size_t i = 0; i < CT_COUNT(lengths); i++) {
        set_field(5, 16, lengths[i], 4);
        cr_expect_eq(open_bytes(file.at, file.count).samples, all_samples - extents.at[5].samples,
                     "with a length of %u", lengths[i]);
    }
    getrusage(RUSAGE_SELF, &after);
    cr_expect_lt(after.ru_maxrss - before.ru_maxrss, CT_MAX_PAYLOAD / 2 / 1024);
}

Test(damage, mutations_behind_good_checksums_crash_nothing)
{
    enum {
        ROUNDS = 400
    };
    static const uint8_t edges[] = { 0, 1, 0x7f, 0x80, 0xff, '9', '-' };
    ct_bytes tape = { 0 }, mutant = { 0 };
    uint64_t seed = 1;
    size_t opened = 0;
    tape_from_file(&tape, SAMPLE);
    for (int round = 0; round < ROUNDS; round++) {
        mutant.count = 0;
        ct_append(&mutant, tape.at, tape.count);
        for (uint64_t n = 1 + random_below(&seed, 12); n--;) {
            uint64_t random = random_next(&seed);
            size_t length = random % 8 ? 1 : 9;
            memset(mutant.at + random_below(&seed, mutant.count - length),
                   random & 8 ? edges[(random >> 8) % CT_COUNT(edges)] : (uint8_t)(random >> 8),
                   length);
        }
        opened += tape_play(mutant.at, mutant.count);
    }
    cr_expect_gt(opened, ROUNDS / 2);
    ct_vec_free(&tape);
    ct_vec_free(&mutant);
}
