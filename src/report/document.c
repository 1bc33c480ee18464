#include "report/document.h"

#include "base/text.h"

/* A longer cell pushes its own row out of line, and not the whole table off the screen. */
#define WIDEST_COLUMN 56
#define LONGEST_CAVEAT 24

/* Besides markup, this breaks what GitHub would turn into a link, a mention or an emoji. */
static bool is_markup(const char *start, const char *c)
{
    return strchr("\\`*_[]<>|~&#$@", *c) || (*c == ':' && c[1] > '9') ||
           (*c == ':' && c[1] == '/') ||
           (*c == '.' && c - start >= 3 && strncasecmp(c - 3, "www", 3) == 0);
}

static void put_text(const struct ct_document *document, const char *text)
{
    char *clean = ct_text_clean(text);
    for (const char *c = clean; *c; c++) {
        if (document->is_markdown && is_markup(clean, c))
            fputc('\\', document->out);
        fputc(*c, document->out);
    }
    free(clean);
}

static void begin_block(struct ct_document *document)
{
    if (document->has_begun)
        fputc('\n', document->out);
    document->has_begun = true;
}

/* Frees the text. */
static void put_line(struct ct_document *document, const char *markup, char *text)
{
    fputs(document->is_markdown ? markup : "", document->out);
    put_text(document, text);
    fputc('\n', document->out);
    free(text);
}

void ct_document_heading(struct ct_document *document, const char *format, ...)
{
    begin_block(document);
    put_line(document, "## ", CT_FORMAT_ARGUMENTS(format));
}

void ct_document_line(struct ct_document *document, const char *format, ...)
{
    put_line(document, "\n", CT_FORMAT_ARGUMENTS(format));
}

void ct_document_remark(struct ct_document *document, const char *format, ...)
{
    begin_block(document);
    put_line(document, "", CT_FORMAT_ARGUMENTS(format));
}

/* ---- Tables ---- */

void ct_table_add(struct ct_table *table, const char *const cells[CT_MAX_COLUMNS])
{
    for (size_t i = 0; table->sides[i]; i++)
        ct_strings_add(&table->cells, ct_or(cells[i], ""));
}

struct ct_shown ct_table_caveat(struct ct_table *table, const char *caveat)
{
    if (!caveat || strlen(caveat) <= LONGEST_CAVEAT)
        return ct_show("%s", ct_or(caveat, ""));
    if (ct_strings_find(&table->footnotes, caveat) < 0)
        ct_strings_add(&table->footnotes, caveat);
    return ct_show("(%zd)", ct_strings_find(&table->footnotes, caveat) + 1);
}

void ct_table_more(struct ct_table *table, int indent, size_t count)
{
    if (count)
        ct_table_row(table, ct_show("%*sand %s more", indent, "", ct_show_count(count).text).text);
}

static void put_text_row(const struct ct_document *document, const char *sides, char *const *cells,
                         const int *widths, bool is_head)
{
    /* Spaces are owed until there is something to put after them. */
    int owed = is_head ? 0 : 2;
    for (size_t i = 0; sides[i]; i++) {
        if (!widths[i])
            continue;
        int spare = widths[i] - ct_text_width(cells[i]) + (is_head && !i ? 2 : 0);
        owed += sides[i] == 'r' ? spare : 0;
        if (*cells[i]) {
            fprintf(document->out, "%*s", CT_MAX(owed, i ? 1 : 0), "");
            put_text(document, cells[i]);
            owed = 0;
        }
        owed += 2 + (sides[i] == 'l' ? spare : 0);
    }
    fputc('\n', document->out);
}

static void put_markdown_row(const struct ct_document *document, const char *sides,
                             char *const *cells, const int *widths, bool is_head)
{
    for (size_t i = 0; sides[i]; i++) {
        if (!widths[i])
            continue;
        fputs(ct_starts_with(cells[i], "  ") ? "| &emsp;" : "| ", document->out);
        put_text(document, cells[i] + strspn(cells[i], " "));
        fputc(' ', document->out);
    }
    fputs("|\n", document->out);
    for (size_t i = 0; is_head && sides[i]; i++)
        fputs(!widths[i] ? "" : sides[i] == 'r' ? "|--:" : "|:--", document->out);
    fputs(is_head ? "|\n" : "", document->out);
}

void ct_table_finish(struct ct_table *table, struct ct_document *document)
{
    size_t columns = strlen(table->sides), count = table->cells.count;
    int widths[CT_MAX_COLUMNS] = { 1 };
    /* Backwards, so that the head comes last and widens only the columns that are in use. */
    for (size_t i = count; columns && i--;) {
        int *width = &widths[i % columns];
        int needed = ct_text_width(table->cells.at[i]) - (i ? 0 : 2);
        if (i >= columns || *width)
            *width = CT_MAX(*width, CT_MIN(needed, WIDEST_COLUMN));
    }
    if (count > columns)
        begin_block(document);
    for (size_t i = 0; count > columns && i < count; i += columns)
        (document->is_markdown ? put_markdown_row : put_text_row)(document, table->sides,
                                                                  table->cells.at + i, widths, !i);
    for (size_t i = 0; i < table->footnotes.count; i++)
        ct_document_line(document, "  (%zu) %s", i + 1, table->footnotes.at[i]);
    ct_strings_free(&table->footnotes);
    ct_strings_free(&table->cells);
}
