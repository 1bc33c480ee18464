#include "symbols/module.h"

#include "base/file.h"
#include "symbols/code.h"
#include "symbols/entries.h"
#include "symbols/names.h"
#include "symbols/variables.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

int ct_open_in_root(int root_fd, const char *path)
{
    const int flags = O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY;
    int fd;
    if (root_fd == AT_FDCWD) {
        fd = open(path, flags);
    } else {
        /* A container's absolute links lead to its own files, not to ours. */
        struct open_how how = { .flags = (unsigned)flags, .resolve = RESOLVE_IN_ROOT };
        fd = (int)syscall(SYS_openat2, root_fd, path, &how, sizeof how);
        if (fd < 0 && (errno == ENOSYS || errno == EPERM || errno == EAGAIN))
            fd = openat(root_fd, path + strspn(path, "/"), flags);
    }
    struct stat status;
    if (fd >= 0 && (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode))) {
        ct_close(&fd);
        errno = ENOEXEC;
    }
    return fd;
}

bool ct_elf_file_init(struct ct_elf_file *file, int fd)
{
    *file = (struct ct_elf_file){ .fd = fd };
    if (fd >= 0)
        file->elf = ct_dw.elf_begin(fd, ELF_C_READ_MMAP, NULL);
    if (file->elf && ct_dw.elf_kind(file->elf) == ELF_K_ELF)
        return true;
    ct_elf_file_fini(file);
    return false;
}

void ct_elf_file_fini(struct ct_elf_file *file)
{
    if (file->dwarf)
        ct_dw.dwarf_end(file->dwarf);
    if (file->elf)
        ct_dw.elf_end(file->elf);
    ct_close(&file->fd);
    *file = (struct ct_elf_file){ .fd = -1 };
}

static bool read_headers(struct ct_module *module)
{
    GElf_Ehdr header;
    size_t count;
    if (!ct_dw.gelf_getehdr(module->file.elf, &header) ||
        ct_dw.elf_getphdrnum(module->file.elf, &count) != 0)
        return false;
    module->machine = header.e_machine;
    module->pointer_size = header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
    module->is_big_endian = header.e_ident[EI_DATA] == ELFDATA2MSB;

    GElf_Phdr segment;
    for (size_t i = 0; i < count && ct_dw.gelf_getphdr(module->file.elf, (int)i, &segment); i++) {
        if (segment.p_type != PT_LOAD)
            continue;
        ct_push(&module->segments, segment);
        if (!module->end)
            module->start = segment.p_vaddr - segment.p_offset;
        module->end = CT_MAX(module->end, segment.p_vaddr + segment.p_memsz);
    }
    return module->end != 0;
}

struct ct_module *ct_module_new(int fd, const char *path, int root_fd, struct ct_error *err)
{
    if (!ct_elfutils_load(err)) {
        ct_close(&fd);
        return NULL;
    }
    struct ct_module *module = ct_new(struct ct_module);
    module->path = ct_strdup(path);
    module->root_fd = root_fd;
    module->debug_file.fd = module->shared_debug_file.fd = -1;
    if (ct_elf_file_init(&module->file, fd) && read_headers(module))
        return module;
    ct_reject(err, "name a linked program or library", "%s is not an ELF program", path);
    ct_module_free(module);
    return NULL;
}

void ct_module_forget(struct ct_module *module)
{
    ct_variable_index_free(module->variables);
    ct_type_index_free(module->types);
    ct_scope_index_free(module->scopes);
    ct_unit_index_free(module->units);
    ct_map_fini(&module->exports);
    ct_vec_free(&module->symbols);
    ct_strings_free(&module->imports);
    module->variables = NULL;
    module->types = NULL;
    module->scopes = NULL;
    module->units = NULL;
    module->has_sought_dwarf = module->has_read_symbols = false;
}

void ct_module_free(struct ct_module *module)
{
    if (!module)
        return;
    ct_module_forget(module);
    if (module->cfi)
        ct_dw.dwarf_cfi_end(module->cfi);
    ct_elf_file_fini(&module->file);
    ct_elf_file_fini(&module->debug_file);
    ct_elf_file_fini(&module->shared_debug_file);
    ct_vec_free(&module->segments);
    free(module->path);
    free(module);
}

const char *ct_module_name(const struct ct_module *module)
{
    return ct_path_tail(module->path, 1);
}

const GElf_Phdr *ct_module_segment(const struct ct_module *module, uint64_t address)
{
    ct_each(segment, &module->segments)
        if (address - segment->p_vaddr < segment->p_memsz)
            return segment;
    return NULL;
}

bool ct_module_address_of(const struct ct_module *module, uint64_t offset, uint64_t *address)
{
    ct_each(segment, &module->segments) {
        if (segment->p_flags & PF_X && offset - segment->p_offset < segment->p_filesz) {
            *address = offset - segment->p_offset + segment->p_vaddr;
            return true;
        }
    }
    return false;
}

uint64_t ct_module_offset_of(const struct ct_module *module, uint64_t address)
{
    const GElf_Phdr *segment = ct_module_segment(module, address);
    return segment ? address - segment->p_vaddr + segment->p_offset : 0;
}

size_t ct_module_read(const struct ct_module *module, uint64_t address, uint8_t *bytes, size_t size)
{
    const GElf_Phdr *segment = ct_module_segment(module, address);
    uint64_t into = segment ? address - segment->p_vaddr : 0;
    if (!segment || into >= segment->p_filesz)
        return 0;
    ssize_t length = pread(module->file.fd, bytes, CT_MIN(size, segment->p_filesz - into),
                           (off_t)(segment->p_offset + into));
    return (size_t)CT_MAX(length, 0);
}
