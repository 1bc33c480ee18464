#include "tui/journal.h"

#include "model/families.h"

#include <syslog.h>

static void clear(struct ct_journal *journal)
{
    ct_each(entry, &journal->entries)
        free(entry->text);
    journal->entries.count = 0;
}

void ct_journal_fini(struct ct_journal *journal)
{
    clear(journal);
    ct_vec_free(&journal->entries);
}

/* Programs colour their output. Any other escape stays, and is drawn as the text that it is. */
static char *without_colours(const char *text)
{
    char *plain = ct_strdup(text), *to = plain;
    while (*text) {
        size_t length = ct_starts_with(text, "\033[") ? 2 + strspn(text + 2, "0123456789;") : 0;
        if (length && (text[length] == 'm' || text[length] == 'K'))
            text += length + 1;
        else
            *to++ = *text++;
    }
    *to = '\0';
    return plain;
}

static void add(struct ct_journal *journal, int64_t time_ns, const char *origin, enum ct_role role,
                char *text)
{
    size_t serial = journal->entries.count;
    ct_push(&journal->entries,
            (struct ct_entry){ time_ns, ct_show("%s", origin), text, role, serial });
}

static void add_lines(struct ct_journal *journal, struct ct_model *model,
                      const struct ct_track *track, int64_t time_ns, size_t most)
{
    const char *origin = track->signal->name + strlen("log.");
    ct_rows rows = { 0 };
    ct_query_latest(model, track, time_ns, most, &rows);
    ct_each(row, &rows) {
        const struct ct_sample *line = &row->sample;
        if (line->quality != CT_MISSING)
            add(journal, line->time_ns, origin,
                line->value.u <= LOG_ERR       ? CT_ROLE_BAD
                : line->value.u == LOG_WARNING ? CT_ROLE_WARNING
                                               : CT_ROLE_TEXT,
                without_colours(ct_or(line->text, "")));
        else if (line->field[0] > 0)
            add(journal, line->time_ns, origin, CT_ROLE_WARNING,
                ct_format("(%lld lines lost)", (long long)line->field[0]));
    }
    ct_rows_free(&rows);
}

static void add_finding(struct ct_journal *journal, const struct ct_note *note)
{
    ct_strings lines = { 0 };
    ct_finding_split(&lines, ct_or(note->text, ""));
    add(journal, note->time_ns, note->name,
        ct_finding_is_grave(note) ? CT_ROLE_BAD : CT_ROLE_WARNING,
        ct_strdup(journal->shows_evidence ? lines.at[0] : ct_or(note->text, "")));
    for (size_t i = 1; journal->shows_evidence && i < lines.count; i++)
        add(journal, note->time_ns, note->name, CT_ROLE_TEXT, ct_format("  %s", lines.at[i]));
    ct_strings_free(&lines);
}

static int earliest_first(const void *left, const void *right)
{
    const struct ct_entry *a = left, *b = right;
    return a->time_ns != b->time_ns ? ct_order(a->time_ns, b->time_ns)
                                    : ct_order(a->serial, b->serial);
}

static uint64_t sign(struct ct_model *model, int64_t time_ns, size_t most)
{
    uint64_t signature = most;
    struct ct_point last;
    ct_each(def, &model->catalog.defs)
        for (size_t i = 0; ct_is_log(&(*def)->signal) && i < (*def)->tracks.count; i++)
            if (ct_query_point(model, (*def)->tracks.at[i], time_ns, &last))
                signature = signature * 31 + (uint64_t)last.time_ns + 1;
    ct_each(note, &model->catalog.notes)
        signature = note->time_ns <= time_ns ? signature * 31 + note->revision : signature;
    return signature;
}

void ct_journal_update(struct ct_journal *journal, struct ct_app *app, size_t most)
{
    struct ct_model *model = app->model;
    int64_t time_ns = ct_view_instant(&app->view);
    uint64_t signature = sign(model, time_ns, most);
    if (signature == journal->signature)
        return;
    journal->signature = signature;
    clear(journal);
    ct_each(def, &model->catalog.defs)
        for (size_t i = 0; ct_is_log(&(*def)->signal) && i < (*def)->tracks.count; i++)
            add_lines(journal, model, (*def)->tracks.at[i], time_ns, most);
    ct_each(note, &model->catalog.notes) {
        if (note->time_ns > time_ns)
            continue;
        if (note->kind == CT_FINDING)
            add_finding(journal, note);
        else
            add(journal, note->time_ns, "snapshot", CT_ROLE_GOOD,
                ct_format("%s%s%s", note->name, note->text ? ": " : "", ct_or(note->text, "")));
    }
    ct_sort(&journal->entries, earliest_first);
}

void ct_draw_entry(struct ct_canvas *canvas, struct ct_rect line, const struct ct_entry *entry)
{
    bool is_wide = line.width >= 90;
    if (line.width >= 40) {
        ct_draw_field(canvas, &line, is_wide ? -13 : -9, CT_ROLE_MUTED,
                      ct_show_clock(entry->time_ns, is_wide ? 3 : 0).text);
        ct_draw_field(canvas, &line, is_wide ? 10 : 8, CT_ROLE_MUTED, entry->origin.text);
    }
    ct_draw_text(canvas, &line, entry->role, entry->text);
}

void ct_draw_problems(struct ct_canvas *canvas, struct ct_rect *rect,
                      const struct ct_catalog *catalog)
{
    ct_each(status, &catalog->statuses) {
        if (!status->cause || !rect->height)
            continue;
        char *cause = ct_format("%s: %s", ct_or(status->item, status->source), status->cause);
        ct_draw_wrapped(canvas, rect, CT_ROLE_WARNING, cause);
        ct_draw_wrapped(canvas, rect, CT_ROLE_MUTED, ct_or(status->remedy, ""));
        free(cause);
    }
}

int ct_problems_height(const struct ct_catalog *catalog, int width)
{
    enum {
        MOST_ROWS = 1000
    };
    struct ct_rect rect = { 0, 0, width, MOST_ROWS };
    ct_draw_problems(&(struct ct_canvas){ 0 }, &rect, catalog);
    return MOST_ROWS - rect.height;
}

void ct_draw_journal_tail(struct ct_journal *journal, struct ct_app *app, struct ct_rect rect)
{
    struct ct_rect rest = ct_draw_panel(&app->canvas, rect, "Log").inside;
    ct_journal_update(journal, app, (size_t)rest.height);
    /* The kernel's backlog is for the Log screen: it is not what is happening now. */
    size_t end = journal->entries.count, first = end;
    while (first && journal->entries.at[first - 1].time_ns >= 0)
        first--;
    struct ct_rect problems =
        ct_cut_top(&rest, rest.height - (int)CT_MIN(end - first, (size_t)(rest.height + 1) / 2));
    int room = problems.height;
    ct_draw_problems(&app->canvas, &problems, &app->model->catalog);
    int spare = problems.height - (problems.height && problems.height < room);
    rest.y -= spare;
    rest.height += spare;
    for (first = CT_MAX(first, end - CT_MIN(end, (size_t)rest.height)); first < end; first++)
        ct_draw_entry(&app->canvas, ct_cut_top(&rest, 1), &journal->entries.at[first]);
}
