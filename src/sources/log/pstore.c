#include "sources/log/pstore.h"

#include "base/file.h"
#include "sources/log/lines.h"

#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define MAX_FILES 32
#define MAX_FILE_LINES 400
#define MAX_FILE_BYTES 65536
#define MAX_DEPTH 2 /* systemd moves the records into a folder for each crash and dump */

struct record {
    char *path;
    time_t saved;
    off_t size;
    ct_bytes tail;
};

typedef CT_VEC(struct record) records;

/* Records that end in .z are still compressed, and dmesg.txt is systemd's join of the parts. */
static bool is_wanted(const char *name, const ct_strings *neighbours)
{
    if (ct_starts_with(name, "dmesg-") && ct_strings_find(neighbours, "dmesg.txt") >= 0)
        return false;
    return (ct_starts_with(name, "dmesg") || ct_starts_with(name, "console-")) &&
           !ct_ends_with(name, ".z");
}

static void find_records(records *found, const char *root, const char *folder, int depth)
{
    ct_strings names = { 0 };
    ct_list_folder(&names, "%s%s", root, folder);
    ct_each(name, &names) {
        char *path = ct_format("%s%s/%s", root, folder, *name);
        struct stat file;
        if (lstat(path, &file) < 0)
            file.st_mode = 0;
        if (S_ISDIR(file.st_mode) && depth < MAX_DEPTH)
            find_records(found, "", path, depth + 1);
        if (S_ISREG(file.st_mode) && is_wanted(*name, &names))
            ct_push(found,
                    (struct record){ .path = path, .saved = file.st_mtime, .size = file.st_size });
        else
            free(path);
    }
    ct_strings_free(&names);
}

/* The parts of one dump are numbered backwards from its end. */
static int newest_first(const void *left, const void *right)
{
    const struct record *a = left, *b = right;
    return a->saved != b->saved ? ct_order(b->saved, a->saved) : strverscmp(a->path, b->path);
}

/* Keeps at most so many of the record's last lines, and returns how many that was. */
static size_t read_tail(struct record *record, size_t most)
{
    ct_bytes *tail = &record->tail;
    int fd = ct_open("%s", record->path);
    ct_reserve(tail, MAX_FILE_BYTES);
    ssize_t got = pread(fd, tail->at, MAX_FILE_BYTES, CT_MAX(record->size - MAX_FILE_BYTES, 0));
    ct_close(&fd);
    if (got <= 0)
        return 0;
    tail->count = (size_t)got;
    size_t lines = 1, start = tail->count - 1;
    for (; start > 0; start--)
        if (tail->at[start - 1] == '\n' && lines++ == most)
            break;
    ct_erase(tail, 0, start);
    return CT_MIN(lines, most);
}

static void emit_record(struct ct_lines *lines, const struct record *record)
{
    struct tm date = { 0 };
    char saved[40];
    gmtime_r(&record->saved, &date);
    strftime(saved, sizeof saved, "%F %T UTC", &date);
    char *heading = ct_format("%s, saved %s:\n", strrchr(record->path, '/') + 1, saved);
    ct_lines_feed(lines, (const uint8_t *)heading, strlen(heading));
    free(heading);
    ct_lines_feed(lines, record->tail.at, record->tail.count);
    ct_lines_flush(lines);
}

bool ct_pstore_emit(struct ct_host *host)
{
    records found = { 0 };
    find_records(&found, host->root, "/sys/fs/pstore", 0);
    find_records(&found, host->root, "/var/lib/systemd/pstore", 0);
    ct_sort(&found, newest_first);
    size_t room = CT_MAX_PSTORE_LINES;
    for (size_t i = 0; room && i < CT_MIN(found.count, MAX_FILES); i++)
        room -= read_tail(&found.at[i], CT_MIN(room, MAX_FILE_LINES));

    struct ct_lines lines = { .host = host };
    bool any = room < CT_MAX_PSTORE_LINES;
    if (any)
        lines.track =
            ct_log_track(host, "log.pstore", "What the kernel kept of an earlier boot's log");
    for (size_t i = found.count; i-- > 0;) {
        if (found.at[i].tail.count)
            emit_record(&lines, &found.at[i]);
        free(found.at[i].path);
        ct_vec_free(&found.at[i].tail);
    }
    ct_vec_free(&found);
    return any;
}
