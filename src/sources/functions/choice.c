#include "sources/functions/choice.h"

#include "base/file.h"
#include "base/units.h"
#include "probe/hooks.h"
#include "sources/functions/probed.h"

#include <inttypes.h>

#define ENTRY_HOOK "__cyg_profile_func_enter"

void ct_code_files_fini(struct ct_code_files *files)
{
    ct_each(file, &files->all) {
        ct_module_free((*file)->module);
        ct_map_fini(&(*file)->functions);
        free(*file);
    }
    ct_vec_free(&files->all);
}

/* The C library has hooks too, which do nothing. */
static void look_for_hooks(struct ct_code_files *files, struct ct_code_file *file)
{
    ct_strings needed = { 0 };
    bool holds_hooks = ct_module_has_symbol(file->module, CT_HOOKS_SYMBOL);
    ct_module_dynamic(file->module, DT_NEEDED, &needed);
    files->has_hooks |= holds_hooks;
    ct_each(name, &needed)
        files->has_hooks |= ct_starts_with(*name, "libcountertop.so");
    file->is_hooked = files->has_hooks &&
                      (holds_hooks || ct_strings_find(&file->module->imports, ENTRY_HOOK) >= 0);
    ct_strings_free(&needed);
}

struct ct_code_file *ct_code_files_add(struct ct_code_files *files, int fd, const char *path,
                                       int root_fd)
{
    struct stat status;
    struct ct_error ignored;
    if (fd < 0 || fstat(fd, &status) != 0) {
        ct_close(&fd);
        return NULL;
    }
    /* By whichever name it was reached: libc.so.6 may be a link to libc-2.31.so. */
    ct_each(known, &files->all) {
        if ((*known)->inode == status.st_ino && (*known)->device == status.st_dev) {
            close(fd);
            return *known;
        }
    }
    struct ct_module *module = ct_module_new(fd, path, root_fd, &ignored);
    if (!module)
        return NULL;
    struct ct_code_file *file = *ct_push(&files->all, ct_new(struct ct_code_file));
    *file = (struct ct_code_file){ module, .device = status.st_dev, .inode = status.st_ino };
    look_for_hooks(files, file);
    return file;
}

struct gathering {
    struct ct_module_visitor visitor;
    struct ct_code_files *files;
};

/* The target's own modules are for use under its lock, so these are opened again. */
static void take_module(struct ct_module_visitor *visitor, const struct ct_module *module)
{
    ct_code_files_add(ct_container_of(visitor, struct gathering, visitor)->files,
                      fcntl(module->file.fd, F_DUPFD_CLOEXEC, 0), module->path, module->root_fd);
}

bool ct_code_files_gather(struct ct_code_files *files, struct ct_target *target,
                          const struct ct_area *area, struct ct_error *err)
{
    struct gathering gathering = { { take_module }, files };
    if (!ct_target_visit_modules(target, &gathering.visitor, err))
        return false;
    char *path = area->where && strchr(area->where, '/') ? realpath(area->where, NULL) : NULL;
    if (path)
        ct_code_files_add(files, ct_open_in_root(AT_FDCWD, path), path, AT_FDCWD);
    free(path);
    return true;
}

/* Looks for a call of the hook. One through a pointer, or on another machine, might be that. */
bool ct_function_is_hooked(const struct ct_code_file *file, const struct ct_function *function)
{
    uint8_t code[512];
    uint64_t start = function->symbol->address;
    if (!file->is_hooked || file->module->machine != EM_X86_64)
        return file->is_hooked;
    size_t size =
        ct_module_read(file->module, start, code, CT_MIN(sizeof code, function->symbol->size));
    bool is_hooked = false;
    for (size_t at = 0; at + 5 <= size && !is_hooked; at++) {
        int32_t distance;
        memcpy(&distance, code + at + 1, sizeof distance);
        char *callee = code[at] == 0xe8 ? ct_module_function_at(file->module,
                                                                start + at + 5 + (uint64_t)distance)
                                        : NULL;
        is_hooked =
            callee ? ct_starts_with(callee, ENTRY_HOOK) : code[at] == 0xff && code[at + 1] == 0x15;
        free(callee);
    }
    return is_hooked;
}

/* ---- When nothing matches ---- */

/* Up to three names that hold the longest plain part of the pattern, the program's own first. */
static struct ct_shown find_similar(const struct ct_code_files *files, const char *names)
{
    const char *longest = names;
    size_t length = 0;
    for (const char *c = names; *c; c++)
        if (strcspn(c, "*?#[]!") > length)
            length = strcspn(longest = c, "*?#[]!");
    struct ct_area area;
    struct ct_error ignored;
    struct ct_shown list = { "" };
    ct_functions found = { 0 };
    ct_area_init(&area, ct_show("*%.*s*", (int)CT_MIN(length, 60), longest).text, &ignored);
    for (size_t i = 0; i < files->all.count && !found.count && length > 2; i++)
        ct_module_functions(files->all.at[i]->module, &area, &found, NULL);
    for (size_t i = 0; i < CT_MIN(found.count, 3); i++)
        if (strlen(list.text) + strlen(found.at[i].name) + 5 < sizeof list.text)
            ct_show_also(&list, ct_show("`%s`", found.at[i].name).text);
    ct_functions_free(&found);
    ct_area_fini(&area);
    return list;
}

bool ct_explain_no_choice(const struct ct_code_files *files, const struct ct_area *area,
                          const char *pattern, struct ct_error *err)
{
    struct ct_nearest nearest = { .typed = area->names };
    ct_strings inlined = { 0 };
    ct_functions none = { 0 };
    ct_each(file, &files->all) {
        ct_module_inlined((*file)->module, area, &inlined);
        ct_module_functions((*file)->module, area, &none, &nearest);
    }
    struct ct_shown similar = find_similar(files, area->names);
    char *remedy =
        *similar.text
            ? ct_format("did you mean %s?", similar.text)
            : ct_strdup(ct_nearest_remedy(
                  &nearest, "`countertop list functions` names them; a stripped program has none"));
    if (inlined.count)
        ct_reject(err,
                  "mark it __attribute__((noinline)), or build with -fno-inline or "
                  "-finstrument-functions",
                  "`%s` was inlined away, so it has no calls to time", inlined.at[0]);
    else
        ct_reject(err, remedy, "no function matches `%s`", pattern);
    free(remedy);
    ct_functions_free(&none);
    ct_strings_free(&inlined);
    return false;
}

/* ---- Listing ---- */

static bool offer_function(struct ct_lister *lister, const struct ct_code_file *file,
                           const struct ct_function *function)
{
    struct ct_module *module = file->module;
    struct ct_body body = { 0 };
    struct ct_error refusal;
    int line = 0;
    const char *source = ct_module_dwarf_is_cheap(module)
                             ? ct_module_line_at(module, function->symbol->address, &line)
                             : NULL;
    bool is_sound = ct_function_is_hooked(file, function) || module->machine == EM_ARM ||
                    ct_function_decode(module, function, &body, &refusal);
    char *help = ct_format("%" PRIu64 " bytes%s%s%s", function->symbol->size,
                           source ? ct_show(", %s:%d", basename(source), line).text : "",
                           is_sound ? "" : "; cannot be timed: ", is_sound ? "" : refusal.cause);
    bool wants_more = lister->offer(
        lister, &(struct ct_offer){ function->name, help, .detail = ct_module_name(module) });
    free(help);
    ct_vec_free(&body.gateways);
    return wants_more;
}

static bool offer_file(struct ct_lister *lister, const struct ct_code_file *file,
                       const struct ct_area *area, size_t *count)
{
    ct_functions found = { 0 };
    ct_strings inlined = { 0 };
    struct ct_map listed = { 0 };
    bool wants_more = true;
    ct_module_functions(file->module, area, &found, NULL);
    ct_module_inlined(file->module, area, &inlined);
    ct_each(function, &found) {
        wants_more = wants_more && offer_function(lister, file, function);
        ct_map_put(&listed, ct_hash(0, function->name), 1);
    }
    ct_each(name, &inlined)
        if (wants_more && !ct_map_get(&listed, ct_hash(0, *name)))
            wants_more =
                lister->offer(lister, &(struct ct_offer){ *name, "inlined away",
                                                          .detail = ct_module_name(file->module) });
    *count += found.count + inlined.count;
    ct_map_fini(&listed);
    ct_functions_free(&found);
    ct_strings_free(&inlined);
    return wants_more;
}

bool ct_choice_list(struct ct_host *host, struct ct_lister *lister, struct ct_error *err)
{
    if (!host->target)
        return ct_reject(err, "give -p PID, --elf FILE or --in FILE", "whose functions?");
    struct ct_code_files files = { 0 };
    struct ct_area area;
    size_t count = 0;
    const char *pattern = ct_or(lister->pattern, "");
    bool ok =
        ct_area_init(&area, pattern, err) && ct_code_files_gather(&files, host->target, &area, err);
    for (size_t i = 0;
         ok && i < files.all.count && offer_file(lister, files.all.at[i], &area, &count);)
        i++;
    ok = ok && (count || ct_explain_no_choice(&files, &area, *pattern ? pattern : "*", err));
    ct_area_fini(&area);
    ct_code_files_fini(&files);
    return ok;
}
