/* Finds a module's debug information where gdb would. */
#include "symbols/module.h"

#include "base/file.h"

#include <fcntl.h>
#include <zlib.h>

#define DEBUG_FOLDER "/usr/lib/debug"

/* What a separate file must match to belong to its module. */
struct identity {
    const void *build_id;
    ssize_t build_id_length;
    GElf_Word checksum; /* for want of a build id */
};

static struct identity identity_of(struct ct_module *module)
{
    struct identity identity = { 0 };
    identity.build_id_length = ct_dw.dwelf_elf_gnu_build_id(module->file.elf, &identity.build_id);
    return identity;
}

static bool has_identity(Elf *elf, const struct identity *wanted)
{
    if (wanted->build_id_length > 0) {
        const void *id;
        return ct_dw.dwelf_elf_gnu_build_id(elf, &id) == wanted->build_id_length &&
               memcmp(id, wanted->build_id, (size_t)wanted->build_id_length) == 0;
    }
    size_t size;
    const char *bytes = ct_dw.elf_rawfile(elf, &size);
    return bytes && crc32_z(0, (const Bytef *)bytes, size) == wanted->checksum;
}

/* Looks in the module's container first, then on this machine. Frees path. */
static bool try_path(struct ct_module *module, struct ct_elf_file *file,
                     const struct identity *wanted, char *path)
{
    const int roots[] = { module->root_fd, AT_FDCWD };
    for (size_t i = 0; i < CT_COUNT(roots) && !file->elf; i++)
        if (ct_elf_file_init(file, ct_open_in_root(roots[i], path)) &&
            !has_identity(file->elf, wanted))
            ct_elf_file_fini(file);
    free(path);
    return file->elf != NULL;
}

static bool try_build_id(struct ct_module *module, struct ct_elf_file *file,
                         const struct identity *wanted)
{
    char hex[2 * 64 + 1];
    if (wanted->build_id_length < 2 || (size_t)wanted->build_id_length > sizeof hex / 2)
        return false;
    for (ssize_t i = 0; i < wanted->build_id_length; i++)
        snprintf(hex + 2 * i, 3, "%02x", ((const uint8_t *)wanted->build_id)[i]);
    return try_path(module, file, wanted,
                    ct_format(DEBUG_FOLDER "/.build-id/%.2s/%s.debug", hex, hex + 2));
}

static void try_debug_link(struct ct_module *module, struct identity *wanted)
{
    static const struct {
        const char *before_folder, *after_folder;
    } places[] = { { "", "" }, { "", ".debug/" }, { DEBUG_FOLDER, "" } };

    const char *link = ct_dw.dwelf_elf_gnu_debuglink(module->file.elf, &wanted->checksum);
    int folder_length = (int)(ct_module_name(module) - module->path);
    for (size_t i = 0; link && i < CT_COUNT(places); i++) {
        /* The link may bear the module's own name, and the module has the right build id too. */
        if (i == 0 && ct_streq(link, ct_module_name(module)))
            continue;
        if (try_path(module, &module->debug_file, wanted,
                     ct_format("%s%.*s%s%s", places[i].before_folder, folder_length, module->path,
                               places[i].after_folder, link)))
            return;
    }
}

Elf *ct_module_debug_elf(struct ct_module *module)
{
    if (!module->has_sought_debug_file) {
        module->has_sought_debug_file = true;
        struct identity wanted = identity_of(module);
        if (!try_build_id(module, &module->debug_file, &wanted))
            try_debug_link(module, &wanted);
    }
    return module->debug_file.elf;
}

static Dwarf *begin_dwarf(struct ct_elf_file *file)
{
    if (file->elf && !file->dwarf)
        file->dwarf = ct_dw.dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
    Dwarf_CU *unit;
    bool has_units =
        file->dwarf && ct_dw.dwarf_get_units(file->dwarf, NULL, &unit, NULL, NULL, NULL, NULL) == 0;
    return has_units ? file->dwarf : NULL;
}

/* dwz moves what several files share into one more. libdw would seek it only on this machine. */
static void attach_shared_file(struct ct_module *module)
{
    struct ct_elf_file *shared = &module->shared_debug_file;
    struct identity wanted = { 0 };
    const char *path;
    wanted.build_id_length =
        ct_dw.dwelf_dwarf_gnu_debugaltlink(module->dwarf, &path, &wanted.build_id);
    if (wanted.build_id_length > 0 &&
        (try_build_id(module, shared, &wanted) ||
         try_path(module, shared, &wanted, ct_strdup(path))) &&
        begin_dwarf(shared))
        ct_dw.dwarf_setalt(module->dwarf, shared->dwarf);
}

Dwarf *ct_module_dwarf(struct ct_module *module)
{
    if (module->has_sought_dwarf)
        return module->dwarf;
    module->has_sought_dwarf = true;
    module->dwarf = begin_dwarf(&module->file);
    if (!module->dwarf && ct_module_debug_elf(module))
        module->dwarf = begin_dwarf(&module->debug_file);
    if (module->dwarf)
        attach_shared_file(module);
    return module->dwarf;
}

static uint64_t compressed_size(Elf *elf)
{
    uint64_t size = 0;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; elf && (section = ct_dw.elf_nextscn(elf, section));)
        if (ct_dw.gelf_getshdr(section, &header) && header.sh_flags & SHF_COMPRESSED)
            size += header.sh_size;
    return size;
}

bool ct_module_dwarf_is_cheap(struct ct_module *module)
{
    return module->dwarf ||
           compressed_size(module->file.elf) + compressed_size(ct_module_debug_elf(module)) <
               1 << 20;
}

/* From <elfutils/debuginfod.h>, whose package is too much to ask of every build for three calls. */
struct debuginfod_client;
struct debuginfod_client *debuginfod_begin(void);
int debuginfod_find_debuginfo(struct debuginfod_client *client, const unsigned char *build_id,
                              int build_id_length, char **path);
void debuginfod_end(struct debuginfod_client *client);

#define DEBUGINFOD_CALLS(X) X(debuginfod_begin) X(debuginfod_find_debuginfo) X(debuginfod_end)
CT_LIBRARY(servers, "libdebuginfod.so.1", "libdebuginfod1", DEBUGINFOD_CALLS);

bool ct_module_download_debug(struct ct_module *module, struct ct_error *err)
{
    struct identity wanted = identity_of(module);
    if (ct_module_dwarf(module) || module->debug_file.elf || wanted.build_id_length <= 0)
        return true;
    if (!*ct_or(getenv("DEBUGINFOD_URLS"), ""))
        return ct_reject(err, "set DEBUGINFOD_URLS to your distribution's server",
                         "there is no debuginfod server to ask");
    if (!ct_library_load(&servers_library, err))
        return false;

    struct debuginfod_client *client = servers.debuginfod_begin();
    if (!client)
        return ct_fail(err, "", "cannot start a debuginfod client");
    int fd = servers.debuginfod_find_debuginfo(client, wanted.build_id, (int)wanted.build_id_length,
                                               NULL);
    servers.debuginfod_end(client);
    if (!ct_elf_file_init(&module->debug_file, CT_MAX(fd, -1)))
        return true;
    if (!has_identity(module->debug_file.elf, &wanted))
        ct_elf_file_fini(&module->debug_file);
    ct_module_forget(module);
    return true;
}
