#include "sources/probe/memfds.h"

#include "base/file.h"
#include "base/units.h"

#include <unistd.h>

void ct_find_memfds(ct_strings *paths, const char *root, pid_t pid, const char *name)
{
    struct ct_shown wanted = ct_show("/memfd:%s ", name);
    ct_strings fds = { 0 };
    ct_list_folder(&fds, "%s/proc/%d/fd", root, pid);
    ct_each(fd, &fds) {
        char *path = ct_format("%s/proc/%d/fd/%s", root, pid, *fd), link[sizeof wanted.text] = "";
        if (readlink(path, link, sizeof link - 1) > 0 && ct_starts_with(link, wanted.text))
            ct_push(paths, path);
        else
            free(path);
    }
    ct_strings_free(&fds);
}
