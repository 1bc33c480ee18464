#include "base/file.h"

#include "base/units.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <libgen.h>
#include <limits.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static CT_PRINTF(1, 0) int open_path(const char *format, va_list args)
{
    char path[PATH_MAX];
    if (vsnprintf(path, sizeof path, format, args) >= PATH_MAX) {
        errno = ENAMETOOLONG;
        return -1;
    }
    return open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
}

/* Opens the path that the calling function's variable arguments spell. */
#define OPEN_ARGUMENTS(format)             \
    ({                                     \
        va_list args;                      \
        va_start(args, format);            \
        int fd_ = open_path(format, args); \
        va_end(args);                      \
        fd_;                               \
    })

int ct_open(const char *format, ...)
{
    return OPEN_ARGUMENTS(format);
}

void ct_close(int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

bool ct_raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur == limit.rlim_max)
        return false;
    limit.rlim_cur = limit.rlim_max;
    return setrlimit(RLIMIT_NOFILE, &limit) == 0;
}

void ct_close_all(ct_ids *fds)
{
    ct_each(fd, fds)
        close((int)*fd);
    ct_vec_free(fds);
}

char *ct_reread(int fd, ct_bytes *buffer)
{
    /* The kernel hands over a list a page at a time, stopping short of a record that would not
     * fit. So only a read far short of a page shows the end without a further call. */
    enum {
        PAGE = 4096,
        SURELY_ALL = 2048
    };
    buffer->count = 0;
    ssize_t got;
    do {
        ct_reserve(buffer, PAGE + 1);
        got = pread(fd, buffer->at + buffer->count, buffer->room - buffer->count - 1,
                    (off_t)buffer->count);
        if (got < 0)
            return NULL;
        buffer->count += (size_t)got;
    } while (got >= SURELY_ALL);
    buffer->at[buffer->count] = '\0';
    return (char *)buffer->at;
}

static char *read_and_close(int fd)
{
    if (fd < 0)
        return NULL;
    ct_bytes text = { 0 };
    ssize_t got;
    do {
        ct_reserve(&text, 1024);
        got = read(fd, text.at + text.count, text.room - text.count - 1);
        text.count += (size_t)CT_MAX(got, 0);
    } while (got > 0);
    ct_close(&fd);
    if (got < 0) {
        free(text.at);
        return NULL;
    }
    while (text.count && isspace(ct_last(&text)))
        text.count--;
    text.at[text.count] = '\0';
    return (char *)text.at;
}

char *ct_read_text(const char *format, ...)
{
    return read_and_close(OPEN_ARGUMENTS(format));
}

bool ct_read_number(int64_t *number, const char *format, ...)
{
    char *text = read_and_close(OPEN_ARGUMENTS(format)), *end = text;
    long long value = text ? strtoll(text, &end, 10) : 0;
    bool found = end != text;
    if (found)
        *number = value;
    free(text);
    return found;
}

bool ct_online_cpus(const char *root, ct_ids *cpus)
{
    struct ct_error ignored;
    char *list = ct_read_text("%s/sys/devices/system/cpu/online", root);
    bool ok = list && ct_parse_cpus(list, cpus, &ignored);
    free(list);
    return ok;
}

static int natural_order(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

bool ct_list_folder(ct_strings *names, const char *format, ...)
{
    int fd = OPEN_ARGUMENTS(format);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    if (!folder) {
        ct_close(&fd);
        return false;
    }
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (entry->d_name[0] != '.')
            ct_strings_add(names, entry->d_name);
    closedir(folder);
    ct_sort(names, natural_order);
    return true;
}

void ct_find_paths(ct_strings *paths, const char *folder, const char *pattern)
{
    CT_VEC(char) whole = { 0 };
    for (; *folder; folder++) {
        if (strchr("*?[\\", *folder))
            ct_push(&whole, '\\');
        ct_push(&whole, *folder);
    }
    ct_append(&whole, pattern, strlen(pattern) + 1);
    glob_t found;
    if (glob(whole.at, 0, NULL, &found) == 0)
        for (size_t i = 0; i < found.gl_pathc; i++)
            ct_strings_add(paths, found.gl_pathv[i]);
    globfree(&found);
    ct_vec_free(&whole);
}

void ct_sync_entry(const char *path)
{
    char *copy = ct_strdup(path);
    int fd = ct_open("%s", dirname(copy));
    if (fd >= 0)
        fsync(fd);
    ct_close(&fd);
    free(copy);
}

bool ct_make_folder(const char *path, struct ct_error *err)
{
    bool made = true;
    for (size_t end = 1; made && end <= strlen(path); end++) {
        if (path[end] && path[end] != '/')
            continue;
        char *part = ct_strndup(path, end);
        if (mkdir(part, 0700) == 0)
            ct_sync_entry(part);
        else if (errno != EEXIST)
            made = ct_fail(err, "choose a place that you can write to",
                           "cannot create the folder %s: %s", part, strerror(errno));
        free(part);
    }
    return made;
}

bool ct_write_all(int fd, const void *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t wrote = write(fd, (const char *)bytes + done, length - done);
        if (wrote < 0 && errno != EINTR)
            return false;
        done += (size_t)CT_MAX(wrote, 0);
    }
    return true;
}

/* The XDG specification says to ignore a path that is not absolute. */
static char *xdg_path(const char *variable, const char *under_home, const char *name)
{
    const char *base = getenv(variable), *home = getenv("HOME");
    if (base && *base == '/')
        return ct_format("%s/countertop/%s", base, name);
    return home && *home == '/' ? ct_format("%s/%s/countertop/%s", home, under_home, name) : NULL;
}

char *ct_config_path(const char *name)
{
    return xdg_path("XDG_CONFIG_HOME", ".config", name);
}

char *ct_state_path(const char *name)
{
    return xdg_path("XDG_STATE_HOME", ".local/state", name);
}

char *ct_operand_path(const char *operand)
{
    char *path = ct_strdup(operand);
    for (char *at; access(path, F_OK) != 0 && (at = strrchr(path, '@')) && at > path;)
        *at = '\0';
    return path;
}

char *ct_companion_path(const char *name)
{
    static const char *const places[] = { "", "../libexec/countertop/" };
    char *program = realpath("/proc/self/exe", NULL), *found = NULL;
    for (size_t i = 0; program && !found && i < CT_COUNT(places); i++) {
        char *path =
            ct_format("%.*s%s%s", (int)(basename(program) - program), program, places[i], name);
        found = realpath(path, NULL);
        free(path);
    }
    free(program);
    return found;
}

char *ct_command_path(const char *command)
{
    char *path = ct_strdup(strchr(command, '/') ? "" : ct_or(getenv("PATH"), "")), *found = NULL;
    for (char *rest = path, *folder; !found && (folder = strsep(&rest, ":"));) {
        char *program = ct_format("%s%s%s", folder, *folder ? "/" : "", command);
        found = access(program, X_OK) == 0 ? realpath(program, NULL) : NULL;
        free(program);
    }
    free(path);
    return found;
}
