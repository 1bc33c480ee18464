#include "cli/repeated_input.h"

#include "base/file.h"

#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <unistd.h>

static int count_unread_bytes(int fd)
{
    int count = 0;
    ioctl(fd, FIONREAD, &count);
    return count;
}

void ct_repeated_input_init(struct ct_repeated_input *input)
{
    *input = (struct ct_repeated_input){ .start_offset = lseek(STDIN_FILENO, 0, SEEK_CUR),
                                         .inotify_fd = -1 };
    if (input->start_offset >= 0)
        return;
    input->unread_bytes = count_unread_bytes(STDIN_FILENO);
    input->inotify_fd = inotify_init1(IN_CLOEXEC);
    inotify_add_watch(input->inotify_fd, "/proc/self/fd/0", IN_ACCESS);
}

void ct_repeated_input_fini(struct ct_repeated_input *input)
{
    ct_close(&input->inotify_fd);
}

bool ct_repeated_input_rewind(const struct ct_repeated_input *input, struct ct_error *err)
{
    if (input->start_offset >= 0) {
        lseek(STDIN_FILENO, input->start_offset, SEEK_SET);
        return true;
    }
    /* inotify misses recv(), and may not watch another user's pipe. The count of unread bytes
     * misses input that arrived during the run. */
    if (count_unread_bytes(input->inotify_fd) == 0 &&
        count_unread_bytes(STDIN_FILENO) >= input->unread_bytes)
        return true;
    return ct_reject(err, "save the input to a file, and redirect it: `countertop ... <FILE`",
                     "the command read from a %s, so another run would not get the same input",
                     isatty(STDIN_FILENO) ? "terminal" : "pipe");
}
