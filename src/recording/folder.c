#include "recording/folder.h"

#include "base/file.h"
#include "recording/frame.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define PREFIX "countertop-"

char *ct_folder_file_path(const struct ct_folder *folder, uint64_t serial)
{
    return ct_format("%s%s" PREFIX "%08" PRIu64 ".ctr", folder->path,
                     ct_ends_with(folder->path, "/") ? "" : "/", serial);
}

/* A file may be deleted only if it bears the number that it was given, inside as well as in its
 * name. To be read it need only be a recording, since its head may be what is damaged. */
static bool is_ours(struct ct_frames *frames, uint64_t serial, bool to_write)
{
    struct ct_frame frame;
    struct ct_head head;
    if (!to_write)
        return ct_frames_next(frames, &frame) || frames->version;
    return ct_frames_read_at(frames, 0, &frame) && frame.type == CT_FRAME_HEAD &&
           ct_head_take(&frame.payload, &head) && head.serial == serial;
}

static void add_if_ours(struct ct_folder *folder, uint64_t serial, bool to_write)
{
    enum {
        LONGEST_END = 128
    };
    char *path = ct_folder_file_path(folder, serial);
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    struct ct_frames frames;
    struct ct_frame frame;
    struct stat status;
    ct_frames_init(&frames, fd);
    if (frames.is_file && fstat(fd, &status) == 0 && is_ours(&frames, serial, to_write))
        ct_push(&folder->files,
                (struct ct_folder_file){
                    .serial = serial,
                    .bytes = (uint64_t)status.st_size,
                    .is_cut = !ct_frames_find_last(&frames, CT_FRAME_END, LONGEST_END, &frame) });
    ct_frames_fini(&frames);
    ct_close(&fd);
    free(path);
}

static void find_files(struct ct_folder *folder, bool to_write)
{
    ct_strings names = { 0 };
    ct_list_folder(&names, "%s", folder->path);
    ct_each(name, &names) {
        char *end = *name;
        uint64_t serial =
            ct_starts_with(*name, PREFIX) ? strtoull(end + strlen(PREFIX), &end, 10) : 0;
        if (serial < folder->next_serial || serial > INT64_MAX || !ct_streq(end, ".ctr"))
            continue;
        folder->next_serial = serial + 1;
        add_if_ours(folder, serial, to_write);
    }
    ct_strings_free(&names);
    /* A crash just after a new file was begun has most of its last moments in the one before. */
    ct_each(file, &folder->files) {
        const struct ct_folder_file *next = file < &ct_last(&folder->files) ? file + 1 : NULL;
        file->is_evidence =
            file->is_cut || (next && next->is_cut && next->serial == file->serial + 1 &&
                             next->bytes < file->bytes / 2);
    }
}

bool ct_folder_open(struct ct_folder *folder, const char *path, bool to_write, struct ct_error *err)
{
    *folder = (struct ct_folder){ .path = ct_strdup(path), .fd = -1, .next_serial = 1 };
    if (to_write && !ct_make_folder(path, err))
        return false;
    if ((folder->fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        return ct_reject(err, "check the path and its permissions", "cannot open the folder %s: %s",
                         path, strerror(errno));
    if (to_write && flock(folder->fd, LOCK_EX | LOCK_NB) < 0)
        return ct_reject(err, "stop that recorder, or choose another folder",
                         "another recorder is writing to %s", path);
    find_files(folder, to_write);
    return true;
}

void ct_folder_close(struct ct_folder *folder)
{
    if (!folder->path)
        return;
    ct_close(&folder->fd);
    ct_vec_free(&folder->files);
    ct_replace(&folder->path, NULL);
}

bool ct_folder_list(const char *path, ct_strings *paths, uint64_t *bytes, struct ct_error *err)
{
    struct ct_folder folder;
    struct stat status;
    ct_strings names = { 0 };
    bool ok = ct_folder_open(&folder, path, false, err);
    ct_each(file, &folder.files)
        ct_push(paths, ct_folder_file_path(&folder, file->serial));
    if (ok && !paths->count)
        ct_list_folder(&names, "%s", path);
    ct_each(name, &names)
        if (ct_ends_with(*name, ".ctr"))
            ct_push(paths, ct_format("%s/%s", path, *name));
    *bytes = 0;
    ct_each(file, paths)
        *bytes += stat(*file, &status) == 0 ? (uint64_t)status.st_size : 0;
    ct_strings_free(&names);
    ct_folder_close(&folder);
    return ok && (paths->count || ct_reject(err, "record into it with `countertop record -o DIR/`",
                                            "the folder %s holds no recordings", path));
}

/* Evidence goes last, unless it has come to fill half the space and crowds out the present. */
static struct ct_folder_file *least_needed(struct ct_folder *folder, uint64_t keep_bytes)
{
    struct ct_folder_file *ordinary = NULL, *evidence = NULL;
    uint64_t evidence_bytes = 0;
    for (size_t i = folder->files.count - 1; i--;) {
        struct ct_folder_file *file = &folder->files.at[i];
        *(file->is_evidence ? &evidence : &ordinary) = file;
        evidence_bytes += file->is_evidence ? file->bytes : 0;
    }
    return ordinary && evidence_bytes <= keep_bytes / 2 ? ordinary : evidence;
}

void ct_folder_make_room(struct ct_folder *folder, uint64_t more, uint64_t keep_bytes)
{
    uint64_t bytes = more;
    ct_each(file, &folder->files)
        bytes += file->bytes;
    for (struct ct_folder_file *file;
         bytes > keep_bytes && (file = least_needed(folder, keep_bytes));) {
        char *path = ct_folder_file_path(folder, file->serial);
        unlink(path);
        free(path);
        bytes -= file->bytes;
        ct_erase(&folder->files, file - folder->files.at, 1);
    }
}
