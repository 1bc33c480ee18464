/* Says how to get a module's missing debug information. */
#include "symbols/module.h"

#include "base/file.h"

#include <fcntl.h>

static bool list_names_file(const char *list, const char *path)
{
    /* A package may list /lib/x for the file that a process knows as /usr/lib/x. */
    char *line = ct_format("\n%s\n", path);
    char *old_line = ct_format("\n%s\n", path + (ct_starts_with(path, "/usr/") ? 4 : 0));
    bool is_listed = strstr(list, line) || strstr(list, old_line);
    free(line);
    free(old_line);
    return is_listed;
}

/* The Debian package that installed the module, or NULL. */
static char *owning_package(struct ct_module *module)
{
    char *folder = module->root_fd == AT_FDCWD
                       ? ct_strdup("/var/lib/dpkg/info")
                       : ct_format("/proc/self/fd/%d/var/lib/dpkg/info", module->root_fd);
    ct_strings names = { 0 };
    ct_bytes buffer = { 0 };
    char *package = NULL;
    ct_list_folder(&names, "%s", folder);
    ct_each(name, &names) {
        if (package || !ct_ends_with(*name, ".list"))
            continue;
        char *path = ct_format("/var/lib/dpkg/info/%s", *name);
        int fd = ct_open_in_root(module->root_fd, path);
        const char *list = fd >= 0 ? ct_reread(fd, &buffer) : NULL;
        if (list && list_names_file(list, module->path))
            package = ct_strndup(*name, CT_MIN(strcspn(*name, ":"), strlen(*name) - 5));
        ct_close(&fd);
        free(path);
    }
    ct_vec_free(&buffer);
    ct_strings_free(&names);
    free(folder);
    return package;
}

void ct_module_debug_remedy(struct ct_module *module, char *remedy, size_t room)
{
    char *package = module->lacks_split_units ? NULL : owning_package(module);
    bool is_old_style =
        package && (ct_streq(package, "libc6") || ct_starts_with(package, "python3"));
    if (is_old_style && ct_ends_with(package, "-minimal"))
        package[strlen(package) - strlen("-minimal")] = '\0';

    if (module->lacks_split_units)
        snprintf(remedy, room, "put the .dwo files of %s back where they were built",
                 ct_module_name(module));
    else if (package)
        snprintf(remedy, room, "install the package %s-%s, or add debuginfod=yes", package,
                 is_old_style ? "dbg" : "dbgsym");
    else
        snprintf(remedy, room, "build %s with -g and do not strip it, or add debuginfod=yes",
                 ct_module_name(module));
    free(package);
}
