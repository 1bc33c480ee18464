#include "base/ini.h"

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"

#include <ctype.h>
#include <errno.h>
#include <ini.h>
#include <unistd.h>

enum {
    LONGEST_LINE = 64 * 1024
};

struct parse {
    struct ct_ini_reader *reader;
    FILE *file;
    struct ct_error *err;
    int line;
    bool failed;
};

static char *next_line(char *line, int room, void *context)
{
    struct parse *parse = context;
    if (parse->failed || !fgets(line, room, parse->file))
        return NULL;
    parse->line++;
    if (!strchr(line, '\n') && !feof(parse->file)) {
        parse->failed = true;
        ct_reject(parse->err, "save it as UTF-8 text, in lines of under 64 KiB",
                  "the line is too long, or holds zero bytes as UTF-16 does");
        return NULL;
    }
    const char *rest = line + strcspn(line, "\r");
    if (rest[strspn(rest, "\r\n")]) {
        parse->failed = true;
        ct_reject(parse->err, "save it with LF or CRLF line ends", "its lines end in CR alone");
        return NULL;
    }
    /* Text pasted from a web page has no-break spaces, which look like any other. */
    for (char *space = line; (space = strstr(space, "\xc2\xa0"));)
        memcpy(space, (char[]){ ' ', ' ' }, 2);
    /* inih ends a line only at a semicolon. The spaces tell this from the # of a colour. */
    char *comment = strstr(line, " # ");
    if (comment)
        *comment = '\0';
    return line;
}

static char *folded(const char *text, char underscore)
{
    char *copy = ct_strdup(text);
    for (char *c = copy; *c; c++)
        *c = *c == '_' ? underscore : (char)tolower((uint8_t)*c);
    return copy;
}

static int on_entry(void *context, const char *section, const char *key, const char *value)
{
    struct parse *parse = context;
    size_t length = strlen(value);
    bool quoted =
        length >= 2 && strchr("\"'", *value) && strchr(value + 1, *value) == value + length - 1;
    char *bare = quoted ? ct_strndup(value + 1, length - 2) : ct_strdup(value);
    char *lower_section = folded(section, '_'), *lower_key = folded(key, '-');
    parse->reader->line = parse->line;
    parse->failed = !parse->reader->entry(parse->reader, ct_text_trim(lower_section), lower_key,
                                          bare, parse->err);
    free(lower_section);
    free(lower_key);
    free(bare);
    return !parse->failed;
}

static bool read_and_close(struct ct_ini_reader *reader, const char *name, FILE *file,
                           struct ct_error *err)
{
    if (!file)
        return ct_reject(err, "check the path", "cannot read %s: %s", name, strerror(errno));
    /* Left alone, inih cuts lines at 200 bytes and joins an indented line to the key above. */
    ini_max_line = LONGEST_LINE;
    ini_allow_multiline = false;
    ini_stop_on_first_error = true;
    struct parse parse = { .reader = reader, .file = file, .err = err };
    int bad_line = ini_parse_stream(next_line, &parse, on_entry, &parse);
    int read_errno = ferror(file) ? errno : 0;
    fclose(file);
    if (read_errno)
        return ct_reject(err, "check the path", "cannot read %s: %s", name, strerror(read_errno));
    if (bad_line && !parse.failed)
        ct_reject(err, "write `key = value` or `[section]`, and start a comment with #",
                  "this line is not a setting");
    return !(bad_line || parse.failed) || ct_error_within(err, "%s:%d", name, parse.line);
}

bool ct_ini_read_file(struct ct_ini_reader *reader, const char *path, struct ct_error *err)
{
    return read_and_close(reader, path, fopen(path, "re"), err);
}

bool ct_ini_read_text(struct ct_ini_reader *reader, const char *name, const char *text,
                      struct ct_error *err)
{
    return read_and_close(reader, name, fmemopen((char *)text, strlen(text), "r"), err);
}

bool ct_ini_read_layers(struct ct_ini_reader *reader, const char *name, const char *built_in,
                        const char *path, struct ct_error *err)
{
    char *own = ct_config_path(ct_show("%s.ini", name).text);
    bool ok = ct_ini_read_text(reader, ct_show("built-in %s", name).text, built_in, err) &&
              (!own || access(own, F_OK) < 0 || ct_ini_read_file(reader, own, err)) &&
              (!path || ct_ini_read_file(reader, path, err));
    free(own);
    return ok;
}
