/* Headings, lines and tables, as plain text or as Markdown. Every text is filtered and escaped on
 * its way out, so callers pass users' text as it is. */
#pragma once

#include "report/show.h"

struct ct_document {
    FILE *out;
    bool is_markdown;
    bool has_begun;
};

CT_PRINTF(2, 3) void ct_document_heading(struct ct_document *document, const char *format, ...);
/* A line under a heading, or with ct_document_remark one that stands apart. Both must start with
 * words of our own. */
CT_PRINTF(2, 3) void ct_document_line(struct ct_document *document, const char *format, ...);
CT_PRINTF(2, 3) void ct_document_remark(struct ct_document *document, const char *format, ...);

#define CT_MAX_COLUMNS 10

/* The first row is the head, and its first cell is the table's title. */
struct ct_table {
    const char *sides; /* 'l' or 'r' for each column */
    ct_strings cells, footnotes;
};

/* Cells that are left out or NULL are empty. */
#define ct_table_row(table, ...) \
    ct_table_add(table, (const char *const[CT_MAX_COLUMNS]){ __VA_ARGS__ })
void ct_table_add(struct ct_table *table, const char *const cells[CT_MAX_COLUMNS]);
/* What to put in a cell for a caveat: itself if it is short, and else the mark of a footnote. */
struct ct_shown ct_table_caveat(struct ct_table *table, const char *caveat);
/* A row that counts those that were left out, if there were any. */
void ct_table_more(struct ct_table *table, int indent, size_t count);
/* Prints and frees it. Empty columns are left out, and so is a table that has only its head. */
void ct_table_finish(struct ct_table *table, struct ct_document *document);
