#include "cli/results.h"

#include "recording/sink.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_stdout(const char *path)
{
    return !path || ct_streq(path, "-");
}

bool ct_results_spare_inputs(const struct ct_invocation *invocation, struct ct_error *err)
{
    const char *path = invocation->settings.output;
    struct stat output, input;
    if (is_stdout(path) || stat(path, &output) < 0)
        return true;
    ct_each(operand, &invocation->operands) {
        char *read = ct_operand_path(*operand);
        bool is_same = stat(read, &input) == 0 && ct_is_same_file(&input, &output);
        free(read);
        if (is_same)
            return ct_reject(err, "choose another name for -o", "%s is the recording being read",
                             path);
    }
    return true;
}

static int create_file(const char *path, const struct ct_settings *settings, struct ct_error *err)
{
    /* A device or a FIFO holds nothing to overwrite. */
    struct stat status;
    bool is_stream = stat(path, &status) == 0 && !S_ISREG(status.st_mode);
    if (settings->force && !ct_check_not_recording(path, err))
        return -1;
    int flags = O_WRONLY | O_CLOEXEC | O_NOCTTY;
    if (!is_stream)
        flags |= O_CREAT | (settings->force ? O_TRUNC : O_EXCL);
    int fd = open(path, flags, 0600);
    if (fd < 0 && errno == EEXIST)
        ct_reject(err, "choose another name, or replace it with --force", "%s exists", path);
    else if (fd < 0)
        ct_reject(err, "check the folder and its permissions", "cannot create %s: %s", path,
                  strerror(errno));
    else if (!is_stream)
        fchmod(fd, 0600);
    return fd;
}

FILE *ct_results_open_path(const char *path, const struct ct_settings *settings,
                           struct ct_error *err)
{
    if (is_stdout(path))
        return stdout;
    int fd = create_file(path, settings, err);
    return fd < 0 ? NULL : fdopen(fd, "w");
}

FILE *ct_results_open(const struct ct_invocation *invocation, struct ct_error *err)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    if (!ct_results_spare_inputs(invocation, err))
        return NULL;
    return ct_results_open_path(invocation->settings.output, &invocation->settings, err);
}

bool ct_results_close_path(FILE *out, int errnum, const char *path, struct ct_error *err)
{
    if ((fflush(out) != 0 || ferror(out)) && !errnum)
        errnum = errno ? errno : EIO;
    clearerr(out);
    if (out != stdout && fclose(out) != 0 && !errnum)
        errnum = errno;
    /* A reader such as `head` has had enough. Like any filter, end without a word. */
    if (errnum == EPIPE) {
        signal(SIGPIPE, SIG_DFL);
        raise(SIGPIPE);
    }
    if (errnum)
        return ct_fail(err, "what was written is incomplete; free some space and try again",
                       "cannot write to %s: %s", is_stdout(path) ? "standard output" : path,
                       strerror(errnum));
    return true;
}

bool ct_results_close(FILE *out, int errnum, const struct ct_settings *settings,
                      struct ct_error *err)
{
    return ct_results_close_path(out, errnum, settings->output, err);
}
