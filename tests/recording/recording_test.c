#include "recording/recording.h"

#include "model/boundary.h"
#include "model/derive.h"
#include "recording/writer.h"
#include "support/run.h"
#include "support/scratch.h"
#include "support/script.h"
#include "support/story.h"

#include <criterion/criterion.h>
#include <math.h>

static struct ct_writer *start_writing(struct story *story, const char *name, uint64_t keep_bytes)
{
    struct ct_error err;
    struct ct_writer_options options = {
        { scratch("%s", name), .force = true, .keep_bytes = keep_bytes }, .may_wait = true
    };
    struct ct_writer *writer = ct_writer_new(story->model, &options, &err);
    cr_assert_not_null(writer, "%s", err.cause);
    return writer;
}

static void finish_writing(struct ct_writer *writer)
{
    struct ct_error err;
    cr_assert(ct_writer_close(writer, CT_WRITE, &err), "%s", err.cause);
}

static struct ct_recording *open_with(const char *name, struct ct_reading_options options)
{
    struct ct_error err;
    struct ct_recording *recording = ct_recording_open(scratch("%s", name), &options, &err);
    cr_assert_not_null(recording, "%s", err.cause);
    return recording;
}

static void check_file(struct story *story, const char *name, struct ct_reading_options options)
{
    struct ct_recording *recording = open_with(name, options);
    cr_assert_eq(recording->model->end_ns, story->model->end_ns);
    cr_assert_not(recording->model->cut);
    story_check_rows(story, recording->model, ct_model_range(story->model));
    story_check_figures(story, recording->model, ct_model_range(story->model));
    for (int i = 0; i < 10; i++)
        story_check_figures(story, recording->model, story_range(story));
    ct_recording_close(recording);
}

Test(recording, a_file_answers_as_the_samples_do_whether_indexed_or_played)
{
    char *everything = "*";
    for (uint64_t seed = 1; seed <= 8; seed++) {
        struct story *story = story_new(seed);
        story_tell(story, random_below(&story->seed, 100), 8);
        struct ct_writer *writer = start_writing(story, "r", 0);
        story->model->history.budget = 64 << 10;
        story_tell(story, 600, 8);
        finish_writing(writer);
        check_file(story, "r", (struct ct_reading_options){ .lazily = true });
        check_file(story, "r", (struct ct_reading_options){ .history_bytes = 1 });
        check_file(story, "r", (struct ct_reading_options){ .only = { &everything, 1, 1 } });
        story_free(story);
    }
}

Test(recording, a_folder_reads_as_one_file_and_its_later_files_read_alone)
{
    for (uint64_t seed = 1; seed <= 4; seed++) {
        struct story *story = story_new(seed);
        const char *folder = strrchr(scratch("%d", (int)seed), '/') + 1;
        struct ct_writer *writer = start_writing(story, ct_show("%s/", folder).text, 256 << 10);
        story_tell(story, 500, 12);
        finish_writing(writer);
        run_ok("test -f %s/countertop-00000001.ctr -a -f %s/countertop-00000003.ctr", folder,
               folder);
        check_file(story, folder, (struct ct_reading_options){ 0 });

        run_ok("rm %s/countertop-00000002.ctr", folder);
        struct ct_recording *recording = open_with(folder, (struct ct_reading_options){ 0 });
        struct ct_model *model = recording->model;
        struct ct_figures counter = ct_query_figures(
            model, story_track(story, model, STORY_COUNTER), ct_model_range(model));
        cr_expect_eq(counter.total, ct_last(&story->truth[STORY_COUNTER]).value.u);
        cr_assert_eq(model->catalog.statuses.count, 1);
        expect_has(model->catalog.statuses.at->cause, "deleted to make room");
        ct_recording_close(recording);
        story_free(story);
    }
}

/* One boot of a flight recorder. Each has its own ids, and a backlog from before its start. */
static void record_boot(const char *folder, uint64_t seed)
{
    struct story *story = story_new(seed);
    struct ct_model *model = story->model;
    struct ct_writer *writer = start_writing(story, folder, 400 << 10);
    struct ct_track *own =
        script_track(model, ct_show("boot%d", (int)seed % 3).text, "own", .kind = CT_COUNTER);
    struct ct_track *log = script_track(model, NULL, "log", .kind = CT_EVENT);
    uint32_t place = ct_catalog_add_place(&model->catalog);
    ct_catalog_name_place(&model->catalog, place,
                          &(struct ct_location){ .function = ct_show("f%d", (int)seed).text });
    for (int64_t i = -50; i < 0; i++)
        script_feed(model, log, i * CT_SECOND, .text = "backlog");
    for (uint64_t i = random_below(&story->seed, 8); i < 10; i++) {
        story_tell(story, 40, 12);
        script_feed(model, own, story->now_ns, .value.u = 1000 * i);
        script_feed(model, log, story->now_ns, .place = place);
    }
    story_snapshot(story);
    finish_writing(writer);
    story_free(story);
}

static void expect_same_figures(struct ct_model *spliced, struct ct_model *played, uint64_t *seed)
{
    ct_each(track, &played->catalog.tracks) {
        int64_t from_ns = (int64_t)random_below(seed, (uint64_t)played->end_ns);
        struct ct_range range = { from_ns / 2, from_ns + played->end_ns / 3 };
        struct ct_summary a = ct_query_summary(played, *track, range);
        struct ct_summary b = ct_query_summary(
            spliced, ct_find_track(&spliced->catalog, (*track)->signal->name, (*track)->instance),
            range);
        cr_expect(a.count == b.count && a.lost == b.lost && a.gap_ns == b.gap_ns &&
                      a.gap_total == b.gap_total && a.min.u == b.min.u && a.max.u == b.max.u &&
                      a.last.value.u == b.last.value.u && a.tallies.count == b.tallies.count,
                  "%s", (*track)->signal->name);
        ct_summary_fini(&a);
        ct_summary_fini(&b);
    }
}

Test(recording, a_folder_of_boots_cuts_and_gaps_is_the_same_spliced_as_played)
{
    char *everything = "*";
    for (uint64_t seed = 1; seed <= 6; seed++) {
        run_ok("rm -rf box");
        for (uint64_t boot = 0; boot < 3; boot++) {
            record_boot("box/", 10 * seed + boot);
            if (seed >> boot & 1)
                run_ok("truncate -s -1500 box/$(ls box | tail -n 1)");
        }
        run_ok("rm box/$(ls box | sed -n %dp)", (int)seed % 3 + 1);
        struct ct_recording *spliced =
            open_with("box", (struct ct_reading_options){ .history_bytes = seed % 2 });
        struct ct_recording *played =
            open_with("box", (struct ct_reading_options){ .only = { &everything, 1, 1 } });
        cr_assert(spliced->splice.pieces.count && !played->splice.pieces.count);
        cr_expect_lt(spliced->model->history.bytes, 100 << 10, "too much of it was played");
        cr_expect_eq(spliced->model->cut, played->model->cut);
        cr_expect_eq(spliced->model->catalog.statuses.count, played->model->catalog.statuses.count);
        char *a = script_export(spliced->model, ct_model_range(spliced->model), ct_export_csv);
        char *b = script_export(played->model, ct_model_range(played->model), ct_export_csv);
        scratch_write("spliced", "%s", a);
        scratch_write("played", "%s", b);
        run_ok("sort -o spliced spliced; sort played | diff - spliced >&2");
        for (uint64_t i = 0, random = seed; i < 20; i++)
            expect_same_figures(spliced->model, played->model, &random);
        free(a);
        free(b);
        ct_recording_close(spliced);
        ct_recording_close(played);
    }
    run_ok("countertop export box --format recording -o one.ctr; "
           "countertop export one.ctr | sort | diff - spliced >&2");
}

Test(recording, damage_in_a_large_folder_is_found_first_or_when_it_is_reached)
{
    struct story *story = story_new(1);
    struct ct_writer *writer = start_writing(story, "box/", 0);
    story_tell(story, 200, 1000);
    finish_writing(writer);
    run_ok("test $(cat box/* | wc -c) -gt 1100000 && "
           "printf harm | dd of=$(echo box/*) bs=1 seek=500000 conv=notrunc");
    for (int lazily = 0; lazily < 2; lazily++) {
        struct ct_recording *recording =
            open_with("box", (struct ct_reading_options){ .lazily = lazily });
        struct ct_model *model = recording->model;
        cr_expect_eq(recording->splice.pieces.count, (size_t)lazily);
        free(script_export(model, ct_model_range(model), ct_export_csv));
        cr_assert_gt(model->catalog.statuses.count, 0);
        expect_has(model->catalog.statuses.at->cause, "damaged");
        cr_expect_eq(model->end_ns, story->model->end_ns);
        ct_recording_close(recording);
    }
    story_free(story);
}

Test(recording, history_that_has_lost_its_detail_is_saved_with_its_snapshots_exact)
{
    for (uint64_t seed = 1; seed <= 6; seed++) {
        struct story *story = story_new(seed);
        struct ct_range between;
        story->model->history.budget = 64 << 10;
        story_tell(story, 300, 20);
        between.from_ns = story_snapshot(story);
        story_tell(story, 300, 20);
        between.to_ns = story_snapshot(story);
        story_tell(story, 600, 20);
        finish_writing(start_writing(story, "r", 0));
        struct ct_recording *recording = open_with("r", (struct ct_reading_options){ 0 });
        story_check_figures(story, recording->model, between);
        story_check_figures(story, recording->model, ct_model_range(story->model));
        ct_recording_close(recording);
        story_free(story);
    }
}

Test(recording, a_range_cut_out_has_the_figures_of_that_range)
{
    for (uint64_t seed = 1; seed <= 40; seed++) {
        struct story *story = story_new(seed);
        struct ct_writer *writer = start_writing(story, "r", 0);
        story_tell(story, 50, 12);
        finish_writing(writer);
        struct ct_range range = story_range(story);
        struct ct_destination to = { scratch("cut"), .force = true };
        struct ct_recording *whole = open_with("r", (struct ct_reading_options){ 0 });
        struct ct_error err;
        cr_assert(ct_recording_cut(whole, range, &to, &err), "%s", err.cause);
        struct ct_recording *cut = open_with("cut", (struct ct_reading_options){ 0 });
        cr_assert_eq(cut->model->end_ns, range.to_ns - range.from_ns);
        for (enum story_part part = 0; part < STORY_PARTS; part++) {
            struct ct_figures a = ct_query_figures(story->model, story->tracks[part], range);
            struct ct_figures b = ct_query_figures(cut->model, story_track(story, cut->model, part),
                                                   (struct ct_range){ 0, cut->model->end_ns });
            /* What a counter gained in a gap that the range starts in is not the range's. */
            struct ct_point prior;
            if (part == STORY_COUNTER &&
                ct_query_point(story->model, story->tracks[part], range.from_ns, &prior) &&
                prior.quality == CT_MISSING)
                a.total = b.total;
            /* The cut ends with a sample for its part of an interval. */
            a.count +=
                ct_query_boundary(story->model, story->tracks[part], range.to_ns).splits_interval;
            cr_expect(a.count == b.count && a.lost == b.lost && a.open == b.open &&
                          (part == STORY_EVENT || a.covered_ns == b.covered_ns) &&
                          (isnan(a.total) ? isnan(b.total) : a.total == b.total),
                      "story %d, %s", (int)seed, story->tracks[part]->signal->name);
            ct_figures_fini(&a);
            ct_figures_fini(&b);
        }
        ct_recording_close(cut);
        ct_recording_close(whole);
        story_free(story);
    }
}

Test(recording, a_file_is_followed_as_it_grows)
{
    struct story *story = story_new(5);
    struct ct_writer *writer = start_writing(story, "r", 0);
    struct ct_recording *recording = NULL;
    for (int round = 0; round < 12; round++) {
        story_tell(story, 25, 8);
        for (uint64_t ticket = ct_writer_flush(writer, CT_SYNC);
             ct_writer_state(writer).synced < ticket;)
            ct_sleep_ns(CT_MS);
        if (!recording)
            recording = open_with("r", (struct ct_reading_options){ 0 });
        ct_recording_follow(recording);
        cr_assert(recording->is_growing);
        struct ct_range range = { -1, recording->model->end_ns };
        story_check_rows(story, recording->model, range);
        story_check_figures(story, recording->model, range);
    }
    finish_writing(writer);
    ct_recording_follow(recording);
    cr_expect(!recording->is_growing && !recording->model->cut);
    ct_recording_close(recording);
    story_free(story);
}

Test(recording, a_formula_on_a_file_gives_what_it_gave_live)
{
    char *formula = "mix=signed*averaged+counter/1k-delta(signed)+total(span)";
    for (uint64_t seed = 1; seed <= 6; seed++) {
        struct story *story = story_new(seed);
        struct ct_writer *writer = start_writing(story, "r", 0);
        struct ct_error err;
        cr_assert(ct_model_derive_text(story->model, formula, &err));
        for (int poll = 0; poll < 80; poll++) {
            story_tell(story, 1, 20);
            ct_model_advance(story->model, story->now_ns - 1);
        }
        ct_model_advance(story->model, story->now_ns);
        finish_writing(writer);
        struct ct_recording *recording =
            open_with("r", (struct ct_reading_options){ .formulas = { &formula, 1, 1 } });
        struct ct_model *models[] = { story->model, recording->model };
        ct_rows rows[2] = { 0 };
        for (size_t i = 0; i < 2; i++)
            ct_query_rows(models[i], ct_find_track(&models[i]->catalog, "mix", NULL),
                          ct_model_range(models[i]), &rows[i]);
        cr_assert(rows[0].count > 100 && rows[0].count == rows[1].count);
        size_t differences = 0;
        for (size_t i = 0; i < rows[0].count; i++)
            differences += rows[0].at[i].sample.time_ns != rows[1].at[i].sample.time_ns ||
                           rows[0].at[i].sample.value.u != rows[1].at[i].sample.value.u;
        cr_expect_eq(differences, 0);
        ct_rows_free(&rows[0]);
        ct_rows_free(&rows[1]);
        ct_recording_close(recording);
        story_free(story);
    }
}

static void expect_same_signal(struct ct_model *a, struct ct_model *b, const char *name,
                               struct ct_range range)
{
    struct ct_figures x = ct_query_figures(a, ct_find_track(&a->catalog, name, NULL), range);
    struct ct_figures y = ct_query_figures(b, ct_find_track(&b->catalog, name, NULL), range);
    cr_assert(x.count == y.count && x.quality == y.quality && x.covered_ns == y.covered_ns);
    cr_assert(x.max == y.max || (isnan(x.max) && isnan(y.max)));
    cr_assert(!(fabsl(x.mean - y.mean) > 1e-9L * fabsl(x.mean)));
}

Test(recording, a_formula_beside_a_file_gives_what_playing_the_file_gives)
{
    char *formulas[] = { "rise=delta(level)", "mix=rise+count/1k" }, *everything = "*";
    struct story *story = story_new(1);
    struct ct_writer *writer = start_writing(story, "r", 0);
    struct ct_track *level = script_track(story->model, NULL, "level", .kind = CT_GAUGE);
    struct ct_track *count = script_track(story->model, NULL, "count");
    for (uint64_t s = 1; s <= 3000; s++) {
        script_feed(story->model, level, (int64_t)s * CT_SECOND,
                    { random_below(&story->seed, 99) });
        script_feed(story->model, count, (int64_t)s * CT_SECOND, { s * s });
        if (s % 5 == 0)
            ct_history_seal(&story->model->history);
    }
    finish_writing(writer);
    struct ct_reading_options options = { .formulas = { formulas, 2, 2 }, .history_bytes = 4096 };
    struct ct_recording *beside = open_with("r", options);
    options.only = (ct_strings){ &everything, 1, 1 };
    struct ct_recording *played = open_with("r", options);
    cr_assert(beside->formulas.count && !played->formulas.count);
    char *csv = script_export(beside->model, ct_model_range(beside->model), ct_export_csv);
    cr_expect_lt(strstr(csv, "\n2000000000000,level,"), strstr(csv, "\n2000000000000,rise,"));
    free(csv);
    struct ct_error err;
    cr_assert(ct_recording_cut(beside, ct_model_range(beside->model),
                               &(struct ct_destination){ scratch("cut"), .force = true }, &err));
    struct ct_recording *cut = open_with("cut", (struct ct_reading_options){ 0 });
    for (int i = 0; i < 50; i++) {
        struct ct_range range = { (int64_t)random_below(&story->seed, 1500) * CT_SECOND, 0 };
        range.to_ns = range.from_ns + (int64_t)random_below(&story->seed, 1600) * CT_SECOND;
        expect_same_signal(beside->model, played->model, "mix", range);
        expect_same_signal(cut->model, played->model, "mix", range);
    }
    ct_recording_close(cut);
    ct_recording_close(played);
    ct_recording_close(beside);
    story_free(story);
}

Test(recording, a_large_catalog_is_not_repeated_as_soon_as_it_is_written)
{
    struct story *story = story_new(1);
    struct ct_writer *writer = start_writing(story, "r", 0);
    for (uint64_t i = 0; i < 30000; i++)
        script_feed(story->model,
                    script_track(story->model, ct_show("%llu", (unsigned long long)i).text, "level",
                                 .kind = CT_GAUGE),
                    CT_MS, { random_next(&story->seed) });
    finish_writing(writer);
    struct ct_recording *recording = open_with("r", (struct ct_reading_options){ 0 });
    struct ct_frames frames;
    size_t checkpoints = 0;
    ct_frames_init(&frames, recording->fd);
    for (struct ct_frame frame; ct_frames_next(&frames, &frame);)
        checkpoints += frame.type == CT_FRAME_CHECKPOINT;
    cr_expect_eq(checkpoints, 1);
    ct_frames_fini(&frames);
    ct_recording_close(recording);
    story_free(story);
}
