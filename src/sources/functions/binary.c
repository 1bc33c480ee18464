#include "sources/functions/binary.h"

#include "base/file.h"
#include "symbols/code.h"
#include "target/mapping.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>

struct ct_binary *ct_binary_new(const char *path, uint64_t inode)
{
    struct ct_binary *binary = ct_new(struct ct_binary);
    binary->path = ct_mapping_plain_path(path);
    binary->inode = inode;
    binary->is_anonymous =
        inode ? ct_streq(binary->path, "/dev/zero") : *path != '[' || ct_starts_with(path, "[anon");
    binary->name = binary->is_anonymous ? "[jit]" : basename(binary->path);
    return binary;
}

void ct_binary_close(struct ct_binary *binary)
{
    ct_module_free(binary->module);
    ct_vec_free(&binary->sites);
    ct_map_fini(&binary->site_index);
    binary->module = NULL;
    binary->tried_pid = 0;
}

void ct_binary_free(struct ct_binary *binary)
{
    ct_binary_close(binary);
    free(binary->path);
    free(binary);
}

/* Takes over fd, and gives it back only if it is the file that was mapped and not a newer one. */
static int if_same(const struct ct_binary *binary, int fd)
{
    struct stat status;
    if (fd >= 0 && (fstat(fd, &status) != 0 || status.st_ino != binary->inode))
        ct_close(&fd);
    return fd;
}

/* Every 64-bit process has the same vDSO, so our own will do. */
static int copy_vdso(const struct ct_extent *mapping)
{
    int fd = mapping->start > UINT32_MAX ? memfd_create("vdso", MFD_CLOEXEC) : -1;
    if (fd >= 0 &&
        !ct_write_all(fd, (const void *)getauxval(AT_SYSINFO_EHDR), mapping->end - mapping->start))
        ct_close(&fd);
    return fd;
}

static int find_file(const struct ct_binary *binary, const char *folder, int root_fd,
                     const struct ct_extent *mapping)
{
    if (!binary->inode)
        return ct_streq(binary->path, "[vdso]") ? copy_vdso(mapping) : -1;
    /* The last two work though the file was replaced on disk; the very last needs privilege. */
    char *links[] = { ct_format("%s/exe", folder),
                      ct_format("%s/map_files/%" PRIx64 "-%" PRIx64, folder, mapping->start,
                                mapping->end) };
    int fd = if_same(binary, ct_open_in_root(root_fd, binary->path));
    const char *paths[] = { binary->path, links[0], links[1] };
    for (size_t i = 0; i < CT_COUNT(paths) && fd < 0; i++)
        fd = if_same(binary, ct_open_in_root(AT_FDCWD, paths[i]));
    free(links[0]);
    free(links[1]);
    return fd;
}

void ct_binary_open(struct ct_binary *binary, const char *folder, int root_fd,
                    const struct ct_extent *mapping, enum ct_line_policy lines)
{
    struct ct_error ignored;
    int fd = find_file(binary, folder, root_fd, mapping);
    struct ct_module *module = fd < 0 ? NULL : ct_module_new(fd, binary->path, root_fd, &ignored);
    if (!module)
        return;
    ct_binary_close(binary);
    binary->module = module;
    /* Separate debug files are sought now, since holding the root would pin a container's mounts.
     */
    ct_module_read_symbols(module);
    binary->has_lines =
        (lines == CT_ALL_LINES || (lines == CT_CHEAP_LINES && ct_module_dwarf_is_cheap(module))) &&
        ct_module_dwarf(module);
    module->root_fd = AT_FDCWD;
}

static bool is_startup(const char *function)
{
    static const char *const names[] = {
        "_start",  "start_thread", "thread_start",        "clone",         "clone3",
        "__clone", "__clone3",     "runtime.goexit.abi0", "runtime.goexit"
    };
    for (size_t i = 0; i < CT_COUNT(names); i++)
        if (ct_streq(function, names[i]))
            return true;
    return ct_starts_with(function, "__libc_start_");
}

static struct ct_code_site describe(const struct ct_binary *binary, struct ct_host *host,
                                    uint64_t offset)
{
    struct ct_module *module = binary->module;
    struct ct_code_site site = { 0 };
    struct ct_location location = { .module = binary->name };
    uint64_t address = offset;
    char *function = NULL;
    if (module && ct_module_address_of(module, offset, &address)) {
        function = ct_module_function_at(module, address);
        site.has_rule = ct_module_cfi_rule(module, address, &site.rule);
        if (binary->has_lines)
            location.file = ct_module_line_at(module, address, &location.line);
    }
    site.rule = site.has_rule ? site.rule : CT_CFI_BY_FRAME_POINTER;
    site.is_main = function && ct_streq(function, "main");
    site.may_be_startup = function ? is_startup(function)
                                   : ct_starts_with(binary->name, "libc.so") ||
                                         ct_starts_with(binary->name, "ld-musl") ||
                                         site.rule.return_address.base == CT_CFI_NOTHING;
    location.function = function =
        function ? function : ct_format("%s+0x%" PRIx64, binary->name, address);
    site.place = host->frame(host, &location);
    free(function);
    return site;
}

struct ct_code_site ct_binary_site(struct ct_binary *binary, struct ct_host *host, uint64_t offset)
{
    uint32_t known = ct_map_get(&binary->site_index, offset);
    if (known)
        return binary->sites.at[known - 1];
    ct_map_put(&binary->site_index, offset, (uint32_t)binary->sites.count + 1);
    return *ct_push(&binary->sites, describe(binary, host, offset));
}
