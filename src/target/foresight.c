/* Finds the libraries that a process is about to load. This follows ld.so(8) closely enough to tell
 * a typo from a wait. */
#include "base/file.h"
#include "symbols/names.h"
#include "target/process.h"

static void add_folders(ct_strings *folders, const char *list, const struct ct_module *origin)
{
    char *copy = ct_strdup(list), *rest;
    int origin_length = (int)(ct_module_name(origin) - origin->path);
    for (char *folder = strtok_r(copy, ": \n", &rest); folder;
         folder = strtok_r(NULL, ": \n", &rest)) {
        const char *tail = ct_starts_with(folder, "$ORIGIN")     ? folder + strlen("$ORIGIN")
                           : ct_starts_with(folder, "${ORIGIN}") ? folder + strlen("${ORIGIN}")
                                                                 : NULL;
        ct_push(folders,
                tail ? ct_format("%.*s%s", origin_length, origin->path, tail) : ct_strdup(folder));
    }
    free(copy);
}

static void add_from_environment(struct ct_process *process, const char *prefix, ct_strings *list)
{
    char *path = ct_format("%s/proc/%d/environ", process->root, process->live_tid);
    FILE *file = fopen(path, "re");
    char *entry = NULL;
    for (size_t room = 0; file && getdelim(&entry, &room, '\0', file) > 0;)
        if (ct_starts_with(entry, prefix))
            add_folders(list, entry + strlen(prefix), process->target.program.at->module);
    if (file)
        fclose(file);
    free(entry);
    free(path);
}

static void add_system_folders(struct ct_process *process, ct_strings *folders)
{
    const struct ct_module *executable = process->target.program.at->module;
    char *folder = ct_format("%s/proc/%d/root/etc/ld.so.conf.d", process->root, process->live_tid);
    ct_strings files = { 0 };
    ct_find_paths(&files, folder, "/*.conf");
    ct_each(file, &files) {
        char *text = ct_read_text("%s", *file), *rest = text;
        for (char *line; (line = strsep(&rest, "\n"));)
            if (*line == '/')
                ct_strings_add(folders, line);
        free(text);
    }
    ct_strings_free(&files);
    free(folder);
    add_folders(folders, "/lib64:/usr/lib64:/lib:/usr/lib", executable);
}

static bool has_library(const ct_program *program, const char *name)
{
    ct_each(image, program)
        if (ct_module_is_named(image->module, ct_path_tail(name, 1)))
            return true;
    return false;
}

static bool try_library(struct ct_process *process, const char *folder, const char *name,
                        ct_program *program)
{
    char *path = ct_format("%s%s%s", folder, *folder ? "/" : "", name);
    struct ct_module *module = ct_process_module(process, path);
    free(path);
    if (!module || module->machine != program->at->module->machine)
        return false;
    ct_each(image, program)
        if (image->module == module)
            return true;
    ct_push(program, (struct ct_image){ .module = module });
    return true;
}

static bool find_library(struct ct_process *process, struct ct_module *user, const char *name,
                         ct_program *program)
{
    if (strchr(name, '/'))
        return try_library(process, "", name, program);

    ct_strings folders = { 0 }, before = { 0 }, after = { 0 };
    ct_module_dynamic(user, DT_RPATH, &before);
    ct_module_dynamic(program->at->module, DT_RPATH, &before);
    ct_module_dynamic(user, DT_RUNPATH, &after);
    ct_each(list, &before)
        add_folders(&folders, *list, user);
    add_from_environment(process, "LD_LIBRARY_PATH=", &folders);
    ct_each(list, &after)
        add_folders(&folders, *list, user);
    add_system_folders(process, &folders);

    bool is_found = false;
    ct_each(folder, &folders)
        is_found = is_found || try_library(process, *folder, name, program);
    ct_strings_free(&folders);
    ct_strings_free(&before);
    ct_strings_free(&after);
    return is_found;
}

bool ct_process_foresee(struct ct_target *target, ct_program *program)
{
    struct ct_process *process = ct_process_of(target);
    bool is_complete = true;
    for (size_t i = 0; i < program->count; i++) {
        ct_strings needed = { 0 };
        if (i == 0)
            add_from_environment(process, "LD_PRELOAD=", &needed);
        ct_module_dynamic(program->at[i].module, DT_NEEDED, &needed);
        /* If a loaded library cannot be read, the file that now has its name is no guide. */
        ct_each(name, &needed)
            if (!has_library(program, *name) && !target->unreadable)
                is_complete &= find_library(process, program->at[i].module, *name, program);
        ct_strings_free(&needed);
    }
    return is_complete;
}
