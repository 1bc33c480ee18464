/* Log lines, snapshots and findings in order of time, and what the sources have to say. */
#pragma once

#include "tui/app.h"

struct ct_entry {
    int64_t time_ns;
    struct ct_shown origin;
    char *text;
    enum ct_role role;
    size_t serial;
};

struct ct_journal {
    CT_VEC(struct ct_entry) entries;
    uint64_t signature;  /* of what they were made from */
    bool shows_evidence; /* of findings, under their headlines */
};

/* Makes it hold the last `most` entries of each log, up to the instant shown. */
void ct_journal_update(struct ct_journal *journal, struct ct_app *app, size_t most);
void ct_journal_fini(struct ct_journal *journal);

void ct_draw_entry(struct ct_canvas *canvas, struct ct_rect line, const struct ct_entry *entry);
/* Each problem with its remedy. Cuts the rows that it uses off the rectangle. */
void ct_draw_problems(struct ct_canvas *canvas, struct ct_rect *rect,
                      const struct ct_catalog *catalog);
int ct_problems_height(const struct ct_catalog *catalog, int width);
/* A panel with the problems and the latest entries. */
void ct_draw_journal_tail(struct ct_journal *journal, struct ct_app *app, struct ct_rect rect);
