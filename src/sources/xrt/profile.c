#include "sources/xrt/profile.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* Keys of [Debug]. Each release ignores those that it does not know. */
static const struct choice {
    const char *word, *keys;
} choices[] = {
    { "summary",
      "device_counters=true,opencl_summary=true,opencl_device_counter=true,profile=true" },
    { "host", "host_trace=true,opencl_trace=true,native_xrt_trace=true,timeline_trace=true" },
    { "device", "device_trace=fine,data_transfer_trace=fine" },
    { "stalls", "device_trace=fine,data_transfer_trace=fine,stall_trace=all" },
    { "aie", "aie_profile=true" },
    { "status", "aie_status=true" },
    { "deadlock", "pl_deadlock_detection=true" },
    { "power", "power_profile=true" },
};

static bool choose(ct_strings *keys, const char *wanted, struct ct_error *err)
{
    static const char words[] = "join some of these with +: summary, host, device, stalls, aie, "
                                "status, deadlock, power; or say all";
    bool is_usual = !strcasecmp(wanted, "yes") || !strcasecmp(wanted, "true");
    char *copy = ct_strdup(is_usual ? "summary+host+device" : wanted);
    bool ok = true;
    for (char *rest = copy, *word; ok && (word = strsep(&rest, "+"));) {
        struct ct_nearest nearest = { .typed = word };
        size_t before = keys->count;
        for (const struct choice *choice = choices; choice < choices + CT_COUNT(choices);
             choice++) {
            if (!strcasecmp(word, choice->word) || !strcasecmp(word, "all"))
                ct_text_split(keys, choice->keys);
            ct_nearest_offer(&nearest, choice->word);
        }
        ok = keys->count > before ||
             ct_reject(err, ct_nearest_remedy(&nearest, words), "XRT has no profile `%s`", word);
    }
    free(copy);
    return ok;
}

/* ---- The copy ---- */

/* Where the shell would find a command, less its name. For the caller to free. */
static char *folder_of(const char *command)
{
    char *found = ct_command_path(command);
    if (found)
        *strrchr(found, '/') = '\0';
    return found;
}

/* The text of the file that XRT would have read, or NULL. */
static char *users_settings(const char *command)
{
    static const char *const names[] = { "xrt.ini", "sdaccel.ini" };
    char *text = getenv("XRT_INI_PATH") ? ct_read_text("%s", getenv("XRT_INI_PATH")) : NULL;
    char *beside = folder_of(command);
    for (size_t i = beside ? 0 : 2; i < 4 && !text; i++)
        text = ct_read_text("%s/%s", i < 2 ? beside : ".", names[i % 2]);
    free(beside);
    return text;
}

static bool is_set_by(const char *line, const char *pair)
{
    size_t length = strcspn(pair, "=");
    return strncmp(line, pair, length) == 0 && line[length + strspn(line + length, " \t")] == '=';
}

static bool is_among(const char *line, char *const *pairs, size_t count)
{
    while (count--)
        if (is_set_by(line, pairs[count]))
            return true;
    return false;
}

/* XRT refuses a whole file that has a key or a section twice. So ours go into the user's [Debug],
 * in place of theirs; every other line is passed on as it is. */
static void write_settings(FILE *out, char *text, const ct_strings *keys)
{
    CT_VEC(const char *) debug = { 0 };
    bool is_in_debug = false;
    text += text ? ct_bom_length(text) : 0;
    for (char *line; (line = strsep(&text, "\n"));) {
        line = ct_text_trim(line);
        if (*line == '[')
            is_in_debug = ct_starts_with(line, "[Debug]");
        if (!*line)
            continue;
        if (!is_in_debug)
            fprintf(out, "%s\n", line);
        else if (*line != '[' && !is_among(line, keys->at, keys->count))
            ct_push(&debug, line);
    }
    fputs("[Debug]\n", out);
    ct_each(line, &debug)
        fprintf(out, "%s\n", *line);
    for (size_t i = 0; i < keys->count; i++)
        if (!is_among(keys->at[i], keys->at, i))
            fprintf(out, "%s\n", keys->at[i]);
    ct_vec_free(&debug);
}

bool ct_xrt_profile_prepare(struct ct_xrt_profile *profile, struct ct_host *host,
                            const char *wanted, struct ct_error *err)
{
    ct_strings keys = { 0 };
    char *path = ct_format("%s/countertop-xrt-XXXXXX.ini", ct_or(getenv("TMPDIR"), "/tmp"));
    bool ok = choose(&keys, wanted, err);
    int fd = ok ? mkostemps(path, (int)strlen(".ini"), O_CLOEXEC) : -1;
    FILE *out = fd >= 0 ? fdopen(fd, "w") : NULL;
    if (out) {
        char *text = users_settings(host->command[0]);
        write_settings(out, text, &keys);
        free(text);
    }
    ok = ok &&
         ((out && fclose(out) == 0) || ct_fail(err, "set TMPDIR to a folder that you can write to",
                                               "cannot write %s: %s", path, strerror(errno)));
    ct_strings_free(&keys);
    if (ok) {
        host->set_env(host, "XRT_INI_PATH", path);
        /* Files are stamped by the coarse clock. */
        *profile = (struct ct_xrt_profile){ path, ct_clock_ns(CLOCK_REALTIME_COARSE) };
    } else {
        if (fd >= 0)
            unlink(path);
        free(path);
    }
    return ok;
}

/* ---- The result ---- */

/* The newest file that matches, unless it is left over from an earlier run. */
static char *fresh_file(const struct ct_xrt_profile *profile, const char *pattern)
{
    ct_strings paths = { 0 };
    char *newest = NULL;
    int64_t newest_ns = profile->began_wall_ns;
    ct_find_paths(&paths, "", pattern);
    ct_each(path, &paths) {
        struct stat file;
        if (stat(*path, &file) == 0 && ct_timespec_ns(file.st_mtim) >= newest_ns) {
            newest_ns = ct_timespec_ns(file.st_mtim);
            ct_replace(&newest, *path);
        }
    }
    ct_strings_free(&paths);
    return newest;
}

void ct_xrt_profile_finish(struct ct_xrt_profile *profile, struct ct_host *host)
{
    if (!profile->ini_path)
        return;
    struct ct_error problem;
    char *result = fresh_file(profile, "*run_summary");
    result = result ? result : fresh_file(profile, "*summary.csv");
    if (result) {
        host->import(host, result);
    } else {
        ct_fail(&problem, "it must use XRT, and exit normally in the folder that it began in",
                "the command has left no profile in this folder");
        host->problem(host, "profile", &problem);
    }
    unlink(profile->ini_path);
    free(result);
    free(profile->ini_path);
}
