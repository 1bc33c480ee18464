#include "import/infile.h"

#include "base/file.h"
#include "base/text.h"

#include <csv.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    READ_BYTES = 64 << 10,
    LONGEST_LINE = 16 << 20,
};

bool ct_infile_open(struct ct_infile *input, const char *path, struct ct_error *err)
{
    struct stat status;
    /* A run summary may list anything, and opening a FIFO would wait for ever. */
    *input = (struct ct_infile){ open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC), .path = path };
    if (input->fd < 0 || fstat(input->fd, &status) < 0)
        return ct_reject(err, "check the path and its permissions", "cannot read %s: %s", path,
                         strerror(errno));
    return S_ISREG(status.st_mode) || ct_reject(err, "", "%s is not a plain file", path);
}

void ct_infile_close(struct ct_infile *input)
{
    ct_close(&input->fd);
    ct_vec_free(&input->buffer);
}

void ct_infile_rewind(struct ct_infile *input)
{
    lseek(input->fd, 0, SEEK_SET);
    input->line = input->at = input->buffer.count = 0;
    input->is_partial = input->failed = false;
}

bool ct_infile_reject(const struct ct_infile *input, struct ct_error *err, const char *cause, ...)
{
    char text[sizeof err->cause];
    va_list args;
    va_start(args, cause);
    vsnprintf(text, sizeof text, cause, args);
    va_end(args);
    return ct_reject(err, "use the file as its tool wrote it", "%s:%" PRIu64 ": %s", input->path,
                     input->line, text);
}

/* False at the end of the file. */
static bool read_more(struct ct_infile *input)
{
    ct_bytes *buffer = &input->buffer;
    ct_erase(buffer, 0, input->at);
    input->at = 0;
    size_t wanted = CT_MAX(READ_BYTES, buffer->count);
    ct_reserve(buffer, wanted + 1);
    ssize_t got = read(input->fd, buffer->at + buffer->count, wanted);
    if (got < 0 || buffer->count > LONGEST_LINE) {
        input->line++;
        input->failed = !ct_infile_reject(input, &input->error, "%s",
                                          got < 0 ? strerror(errno) : "the line is over 16 MiB");
        return false;
    }
    buffer->count += (size_t)got;
    return got > 0;
}

char *ct_infile_line(struct ct_infile *input)
{
    ct_bytes *buffer = &input->buffer;
    uint8_t *end = NULL;
    while (input->at == buffer->count ||
           !(end = memchr(buffer->at + input->at, '\n', buffer->count - input->at)))
        if (input->failed || !read_more(input))
            break;
    if (!end && (input->failed || input->at == buffer->count))
        return NULL;
    char *line = (char *)buffer->at + input->at;
    input->is_partial = !end;
    input->at = end ? (size_t)(end + 1 - buffer->at) : buffer->count;
    end = end ? end : buffer->at + buffer->count;
    end -= end > (uint8_t *)line && end[-1] == '\r';
    *end = '\0';
    return input->line++ ? line : line + ct_bom_length(line);
}

/* ---- Cells ---- */

struct unquoting {
    struct ct_cells *cells;
    char *spare; /* in the line, behind what the parser has read */
};

static void take_cell(void *text, size_t length, void *context)
{
    struct unquoting *unquoting = context;
    if (unquoting->cells->count == CT_MOST_CELLS)
        return;
    char *cell = unquoting->cells->at[unquoting->cells->count++] = unquoting->spare;
    if (length)
        memcpy(cell, text, length);
    cell[length] = '\0';
    unquoting->spare += length + 1;
}

/* XRT never quotes, but a spreadsheet that has saved its file may have. */
static void split_quoted(struct ct_cells *cells, char *line)
{
    struct csv_parser parser;
    struct unquoting unquoting = { cells, line };
    csv_init(&parser, 0);
    csv_parse(&parser, line, strlen(line), take_cell, NULL, &unquoting);
    csv_fini(&parser, take_cell, NULL, &unquoting);
    csv_free(&parser);
}

void ct_cells_split(struct ct_cells *cells, char *line)
{
    static char nothing[1];
    cells->count = 0;
    if (strchr(line, '"'))
        split_quoted(cells, line);
    else
        while (line && cells->count < CT_MOST_CELLS)
            cells->at[cells->count++] = strsep(&line, ",");
    for (size_t i = 0; i < CT_MOST_CELLS; i++)
        cells->at[i] = i < cells->count ? ct_text_trim(cells->at[i]) : nothing;
    while (cells->count && !*cells->at[cells->count - 1])
        cells->count--;
}

bool ct_infile_cells(struct ct_infile *input, struct ct_cells *cells)
{
    char *line = ct_infile_line(input);
    if (line)
        ct_cells_split(cells, line);
    return line;
}

bool ct_cell_real(const char *cell, double *value)
{
    char *end;
    *value = strtod(cell, &end);
    if (end == cell || !isfinite(*value))
        *value = NAN;
    return !*end || ct_is_word(cell, "N/A");
}

bool ct_cell_whole(const char *cell, uint64_t *value)
{
    char *end;
    errno = 0;
    *value = strtoull(cell, &end, 10);
    return *cell >= '0' && *cell <= '9' && !*end && !errno;
}
