#include "symbols/absence.h"

#include "symbols/entries.h"
#include "symbols/names.h"

bool ct_explain_storage(enum ct_storage storage, const char *name, struct ct_error *err)
{
    switch (storage) {
    case CT_STORAGE_THREAD:
        return ct_reject(err, "watch a global copy of it",
                         "`%s` is thread-local: each thread has its own, at no fixed address",
                         name);
    case CT_STORAGE_CONSTANT:
        return ct_reject(err, "declare it volatile to keep it in memory",
                         "`%s` was optimised out: the compiler made it a constant", name);
    case CT_STORAGE_LOCAL:
        return ct_reject(err,
                         "make it static or global; a static that was optimised out needs volatile",
                         "`%s` is a local variable: it has no fixed address, and lasts only while "
                         "its function runs",
                         name);
    default:
        return ct_reject(err, "declare it volatile, or build with less optimisation",
                         "`%s` was optimised out: it is not in memory", name);
    }
}

static bool is_local(Dwarf_Die *die)
{
    int tag = ct_dw.dwarf_tag(die);
    return (tag == DW_TAG_variable || tag == DW_TAG_formal_parameter) &&
           !ct_dw.dwarf_hasattr(die, DW_AT_declaration);
}

static void offer_names(struct ct_module *module, struct ct_nearest *nearest)
{
    bool is_qualified = strchr(nearest->typed, ':');
    struct ct_variable *variable;
    for (enum ct_depth depth = CT_FILE_SCOPE; depth <= CT_INSIDE_FUNCTIONS; depth++)
        for (size_t i = 0; (variable = ct_module_variable(module, depth, i)); i++)
            if (variable->storage == CT_STORAGE_FIXED)
                ct_nearest_offer(nearest, is_qualified ? ct_variable_name(module, variable)
                                                       : variable->base_name);
    ct_module_read_symbols(module);
    ct_each(symbol, &module->symbols)
        if (symbol->type == STT_OBJECT)
            ct_nearest_offer(nearest, symbol->name);
}

enum ct_finding ct_explain_absence(const ct_program *program, const struct ct_image *named,
                                   const char *where, const char *name, struct ct_error *err)
{
    struct ct_module *module = (named ? named : program->at)->module;
    Dwarf_Die local;
    if (ct_module_find_entry(module, CT_INSIDE_FUNCTIONS, name, is_local, &local)) {
        char *qualified = ct_die_qualified_name(module, &local, NULL);
        ct_explain_storage(CT_STORAGE_LOCAL, qualified, err);
        free(qualified);
        return CT_REFUSED;
    }
    ct_module_read_symbols(module);
    ct_each(symbol, &module->symbols) {
        if (symbol->type == STT_FUNC && ct_streq(symbol->name, name)) {
            ct_reject(err, "`countertop list variables` shows what can be watched",
                      "`%s` is a function, not a variable", name);
            return CT_REFUSED;
        }
    }

    struct ct_nearest nearest = { .typed = name };
    offer_names(module, &nearest);
    bool is_slip = *nearest.best && nearest.distance <= (strlen(name) > 5 ? 2 : 1);
    for (size_t i = 1; i < program->count && !named && !is_slip; i++) {
        struct ct_nearest in_library = { .typed = name };
        offer_names(program->at[i].module, &in_library);
        if (*in_library.best && in_library.distance <= 1)
            nearest = in_library;
    }

    bool lacks_debug = !ct_module_dwarf(module) || module->lacks_split_units;
    char remedy[sizeof err->remedy] =
        "`countertop list variables` shows the names; for a library that is loaded later, write "
        "LIBRARY.so:NAME";
    if (lacks_debug && !is_slip)
        ct_module_debug_remedy(module, remedy, sizeof remedy);
    else if (where && ct_streq(nearest.best, name))
        snprintf(remedy, sizeof remedy, "there is one elsewhere: leave out `%s:`", where);
    else if (*nearest.best)
        snprintf(remedy, sizeof remedy, "%s", ct_nearest_remedy(&nearest, ""));
    ct_reject(err, remedy, "there is no variable `%s` in %s%s", name,
              ct_or(where, ct_module_name(module)),
              lacks_debug ? ", whose debug information is missing" : "");
    return is_slip || named ? CT_REFUSED : CT_UNKNOWN_NAME;
}
