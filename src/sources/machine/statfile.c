#include "sources/machine/statfile.h"

#include "base/file.h"

#include <errno.h>

bool ct_statfile_open(struct ct_statfile *file, const struct ct_host *host, const char *name,
                      const char *remedy, struct ct_error *err)
{
    *file = (struct ct_statfile){ .path = ct_format("%s%s", host->root, name) };
    file->fd = ct_open("%s", file->path);
    if (file->fd >= 0 && ct_reread(file->fd, &file->text))
        return true;
    ct_error_set(err, false, remedy, "cannot read %s: %s", file->path, strerror(errno));
    ct_statfile_close(file);
    return false;
}

const char *ct_statfile_read(struct ct_statfile *file, struct ct_error *err)
{
    const char *text = ct_reread(file->fd, &file->text);
    if (!text)
        ct_error_set(err, false, "", "cannot read %s: %s", file->path, strerror(errno));
    return text;
}

void ct_statfile_close(struct ct_statfile *file)
{
    if (file->path)
        ct_close(&file->fd);
    ct_replace(&file->path, NULL);
    ct_vec_free(&file->text);
}
