/* Finds which modules a process has loaded. */
#include "target/process.h"

#include "base/file.h"
#include "base/map.h"
#include "target/mapping.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

/* A run of mappings of one file. */
struct extent {
    uint64_t start, first_end, last_end, inode;
    uint64_t writable_end; /* also counts the anonymous mapping that follows, which is .bss */
    uint64_t code_start, code_offset; /* of the first executable one; 0 if there is none */
    const char *path;
};

static struct ct_known_file *known_file(struct ct_process *process, uint64_t key)
{
    ct_each(file, &process->files)
        if (file->key == key)
            return file;
    return NULL;
}

/* Takes over fd, which may be -1. One file is one module, by whichever path it was reached. */
static struct ct_module *module_of(struct ct_process *process, int fd, const char *path)
{
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0) {
        ct_close(&fd);
        return NULL;
    }
    uint64_t key =
        ct_hash(status.st_ino,
                ct_show("%jx %jx", (uintmax_t)status.st_dev, (uintmax_t)status.st_size).text);
    struct ct_known_file *file = known_file(process, key);
    if (file) {
        close(fd);
        return file->module;
    }
    struct ct_error ignored;
    struct ct_module *module = ct_module_new(fd, path, process->root_fd, &ignored);
    if (module)
        ct_push(&process->target.modules, module);
    return ct_push(&process->files, (struct ct_known_file){ key, module })->module;
}

struct ct_module *ct_process_module(struct ct_process *process, const char *path)
{
    int fd = *path == '/' ? ct_open_in_root(process->root_fd, path)
                          : ct_open("%s/proc/%d/cwd/%s", process->root, process->live_tid, path);
    return module_of(process, fd, path);
}

/* Takes over fd, and gives it back only if the file is the one in memory. */
static int if_mapped(struct ct_process *process, const struct extent *extent, int fd)
{
    uint8_t on_disk[CT_FINGERPRINT_SIZE], in_memory[CT_FINGERPRINT_SIZE];
    ssize_t length = pread(fd, on_disk, sizeof on_disk, 0);
    if (length <= 0 ||
        pread(process->memory_fd, in_memory, (size_t)length, (off_t)extent->start) != length ||
        memcmp(on_disk, in_memory, (size_t)length) != 0)
        ct_close(&fd);
    return fd;
}

static struct ct_module *mapped_module(struct ct_process *process, const struct extent *extent,
                                       bool is_executable)
{
    uint64_t key = ct_hash(extent->inode ^ extent->start, extent->path);
    struct ct_known_file *file = known_file(process, key);
    if (file)
        return file->module;

    /* The first two work though the file was replaced on disk; the second needs privilege. */
    int fd = is_executable ? ct_open("%s/proc/%d/exe", process->root, process->live_tid)
                           : ct_open("%s/proc/%d/map_files/%" PRIx64 "-%" PRIx64, process->root,
                                     process->live_tid, extent->start, extent->first_end);
    char *path = ct_mapping_plain_path(extent->path);
    /* A chroot's paths are shown from our root, and a container's from its own. */
    const int roots[] = { process->root_fd, AT_FDCWD };
    for (size_t i = 0; i < CT_COUNT(roots) && fd < 0; i++)
        fd = if_mapped(process, extent, ct_open_in_root(roots[i], path));

    struct ct_module *module = module_of(process, fd, path);
    if (fd >= 0)
        ct_push(&process->files, (struct ct_known_file){ key, module });
    else if (strstr(path, ".so"))
        ct_replace(&process->target.unreadable, path);
    free(path);
    return module;
}

/* The image whose code is mapped so. Its module is NULL if that is not how a loader maps it. */
static struct ct_image image_from_code(struct ct_module *module, uint64_t address,
                                       uint64_t file_offset)
{
    uint64_t page_size = (uint64_t)getpagesize();
    for (size_t i = 0; module && i < module->segments.count; i++) {
        const GElf_Phdr *segment = &module->segments.at[i];
        if (segment->p_flags & PF_X && file_offset >= segment->p_offset / page_size * page_size &&
            file_offset < segment->p_offset + segment->p_filesz)
            return (struct ct_image){ module,
                                      address - file_offset + segment->p_offset - segment->p_vaddr,
                                      true };
    }
    return (struct ct_image){ 0 };
}

static void add_image(struct ct_process *process, const struct extent *extent,
                      const char *executable, ct_program *program)
{
    bool is_executable = extent->path && ct_streq(extent->path, executable);
    struct ct_module *module =
        extent->code_start ? mapped_module(process, extent, is_executable) : NULL;
    /* Not from the first mapping, which may be the same file mapped as plain data. */
    struct ct_image image = image_from_code(module, extent->code_start, extent->code_offset);
    if (!module || !image.module)
        return;
    /* The loader maps a library in steps, and its variables are not there until the last. */
    const GElf_Phdr *last = &ct_last(&module->segments);
    bool is_whole =
        is_executable ? extent->writable_end : extent->writable_end >= image.bias + module->end;
    if (!is_whole && last->p_flags & PF_W && last->p_memsz > last->p_filesz)
        return;
    ct_push(program, image);
    if (is_executable) {
        memmove(program->at + 1, program->at, (program->count - 1) * sizeof image);
        program->at[0] = image;
    }
}

static bool continues(const struct extent *extent, const struct ct_mapping *next)
{
    return extent->path && next->inode == extent->inode && ct_streq(next->path, extent->path);
}

void ct_process_read_maps(struct ct_process *process, ct_program *program)
{
    char executable[PATH_MAX + sizeof CT_DELETED] = "";
    char *link = ct_format("%s/proc/%d/exe", process->root, process->live_tid);
    bool has_link = readlink(link, executable, sizeof executable - 1) > 0;
    free(link);
    int fd = has_link ? ct_open("%s/proc/%d/maps", process->root, process->live_tid) : -1;
    char *text = fd >= 0 ? ct_reread(fd, &process->maps) : NULL;
    ct_close(&fd);

    struct extent extent = { 0 };
    for (char *line; (line = strsep(&text, "\n")) && *line;) {
        struct ct_mapping next;
        if (!ct_mapping_parse(&next, line))
            continue;
        if (next.inode && !continues(&extent, &next)) {
            add_image(process, &extent, executable, program);
            extent = (struct extent){ 0 };
            if (next.offset == 0)
                extent =
                    (struct extent){ next.start, next.end, .inode = next.inode, .path = next.path };
        }
        if (next.inode && extent.path && next.is_executable && !extent.code_start) {
            extent.code_start = next.start;
            extent.code_offset = next.offset;
        }
        if (next.is_writable && (next.inode || next.start <= extent.last_end))
            extent.writable_end = next.end;
        if (next.inode)
            extent.last_end = next.end;
    }
    add_image(process, &extent, executable, program);
    /* In the middle of an exec, or with an executable that may be run but not read. */
    if (!program->count || !ct_starts_with(executable, program->at->module->path))
        ct_vec_free(program);
}

void ct_process_note_code(struct ct_process *process, const char *path, uint64_t address,
                          uint64_t file_offset)
{
    pthread_mutex_lock(&process->target.lock);
    struct ct_module *module = *path == '/' ? ct_process_module(process, path) : NULL;
    struct ct_image image = image_from_code(module, address, file_offset);
    if (image.module)
        ct_target_remember(&process->target, image);
    pthread_mutex_unlock(&process->target.lock);
}
