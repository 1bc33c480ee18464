#include "symbols/program.h"

#include "symbols/absence.h"
#include "symbols/entries.h"
#include "symbols/names.h"
#include "symbols/variables.h"

#include <ctype.h>

/* The definitions that a name matches in one module. */
struct matches {
    int rank;                /* of the best so far; 0 for none */
    struct ct_variable best; /* from debug information, unless symbol is set */
    const struct ct_symbol *symbol;
    char choices[200]; /* how to name each of those that share the rank */
    bool is_ambiguous;
};

enum rank {
    RANK_NO_ADDRESS = 1,
    RANK_INNER_NAME, /* typed without its namespace or function */
    RANK_STATIC,
    RANK_GLOBAL,
};

bool ct_module_is_named(const struct ct_module *module, const char *name)
{
    const char *own = ct_module_name(module);
    return ct_path_ends_with(module->path, name) ||
           (ct_starts_with(own, name) && own[strlen(name)] == '.');
}

/* Whether this match is the new best. */
static bool weigh(struct matches *matches, int rank, uint64_t address, const char *file,
                  const char *name)
{
    if (rank < matches->rank || (rank == matches->rank && address == matches->best.address))
        return false;
    bool is_better = rank > matches->rank;
    size_t used = is_better ? 0 : strlen(matches->choices);
    snprintf(matches->choices + used, sizeof matches->choices - used, "%s%s%s%s", used ? ", " : "",
             ct_path_tail(file, 2), *file ? ":" : "", name);
    matches->is_ambiguous = !is_better && rank > RANK_NO_ADDRESS;
    matches->rank = rank;
    return is_better;
}

static int rank_of(const char *name, const char *typed, bool is_global)
{
    return !ct_streq(name, typed) ? RANK_INNER_NAME : is_global ? RANK_GLOBAL : RANK_STATIC;
}

static void match_variables(struct ct_module *module, enum ct_depth depth, const char *file,
                            const char *name, struct matches *matches)
{
    const char *base_name = ct_name_base(name);
    struct ct_variable *variable;
    for (size_t i = 0;
         matches->rank < RANK_GLOBAL && (variable = ct_module_variable(module, depth, i)); i++) {
        if (!ct_streq(variable->base_name, base_name) ||
            !ct_name_ends_with(ct_variable_name(module, variable), name) ||
            (file && !ct_variable_is_from(variable, file)))
            continue;
        bool is_somewhere = variable->storage <= CT_STORAGE_THREAD;
        int rank =
            is_somewhere ? rank_of(variable->name, name, variable->is_external) : RANK_NO_ADDRESS;
        if (weigh(matches, rank, variable->address, ct_variable_unit(variable), variable->name))
            matches->best = *variable;
    }
}

static void match_symbols(struct ct_module *module, const char *file, const char *name,
                          bool takes_inner_names, struct matches *matches)
{
    ct_module_read_symbols(module);
    ct_each(symbol, &module->symbols) {
        if (symbol->type == STT_FUNC || !strstr(symbol->name, ct_name_base(name)) ||
            (file && !ct_path_ends_with(symbol->file, file)))
            continue;
        char *plain = ct_streq(symbol->name, name) ? ct_strdup(name) : ct_symbol_plain_name(symbol);
        int rank = rank_of(plain, name, symbol->is_global);
        /* gcc calls a function's static "count.0". */
        if (rank == RANK_STATIC && strchr(symbol->name, '.') && !strchr(name, '.'))
            rank = RANK_INNER_NAME;
        if (ct_name_ends_with(plain, name) && (takes_inner_names || rank > RANK_INNER_NAME) &&
            weigh(matches, rank, symbol->address, ct_or(symbol->file, ""), plain)) {
            matches->symbol = symbol;
            matches->best = (struct ct_variable){
                .address = symbol->address,
                .storage = symbol->type == STT_TLS ? CT_STORAGE_THREAD : CT_STORAGE_FIXED,
            };
        }
        free(plain);
    }
    /* One library may define a global name in several versions. */
    matches->is_ambiguous = matches->is_ambiguous && matches->rank < RANK_GLOBAL;
}

/* A static inside a library's function must be named in full: its plain name, such as `count`, is
 * far likelier to be a slip for one of the program's own. */
static struct matches match(struct ct_module *module, const char *file, const char *name,
                            bool takes_inner_names)
{
    struct matches matches = { 0 };
    match_variables(module, CT_FILE_SCOPE, file, name, &matches);
    if (matches.rank < RANK_STATIC && takes_inner_names)
        match_variables(module, CT_INSIDE_FUNCTIONS, file, name, &matches);
    if (matches.rank <= RANK_NO_ADDRESS)
        match_symbols(module, file, name, takes_inner_names, &matches);
    return matches;
}

static bool type_at(struct ct_module *module, uint64_t address, struct ct_datatype *type)
{
    struct ct_variable *variable;
    for (enum ct_depth depth = CT_FILE_SCOPE; depth <= CT_INSIDE_FUNCTIONS; depth++) {
        for (size_t i = 0; (variable = ct_module_variable(module, depth, i)); i++) {
            if (variable->storage == CT_STORAGE_FIXED && variable->address == address) {
                *type = ct_datatype_of(module, &variable->die);
                return true;
            }
        }
    }
    return false;
}

static bool is_extern_declaration(Dwarf_Die *die)
{
    return ct_dw.dwarf_tag(die) == DW_TAG_variable && ct_dw.dwarf_hasattr(die, DW_AT_external);
}

/* A symbol that the debug information does not define may be an alias, or the executable's copy of
 * a library's variable, or declared by a header that the executable included. */
static struct ct_datatype type_of_symbol(const ct_program *program, struct ct_module *module,
                                         const struct ct_symbol *symbol, const char *name)
{
    struct ct_datatype type = { .module = module, .size = symbol->size };
    if (!symbol->size || type_at(module, symbol->address, &type) || !symbol->is_global)
        return type;

    Dwarf_Die declaration;
    struct ct_module *executable = program->at[0].module;
    if (ct_module_find_entry(executable, CT_FILE_SCOPE, name, is_extern_declaration,
                             &declaration)) {
        struct ct_datatype declared = ct_datatype_of(executable, &declaration);
        if (declared.size == symbol->size)
            return declared;
    }
    char *exported = ct_strndup(symbol->name, strcspn(symbol->name, "@"));
    ct_each(image, program) {
        const struct ct_symbol *original =
            image->module == module ? NULL : ct_module_export(image->module, exported);
        if (original && original->size == symbol->size) {
            type.module = image->module;
            type_at(image->module, original->address, &type);
            break;
        }
    }
    free(exported);
    return type;
}

struct ct_object ct_program_object(const ct_program *program, const struct ct_image *image,
                                   uint64_t address, struct ct_datatype type)
{
    const struct ct_image *executable = program->at;
    const struct ct_symbol *symbol =
        image == executable ? NULL : ct_module_symbol_at(image->module, address, STT_OBJECT);
    const struct ct_symbol *copy = NULL;
    /* Any of its aliases may be the one that was copied. */
    for (; symbol && symbol->address == address && symbol->is_exported && !copy;
         symbol = symbol == image->module->symbols.at ? NULL : symbol - 1)
        copy = ct_module_export(executable->module, symbol->name);
    if (copy)
        return (struct ct_object){ executable, executable->bias + copy->address, type };
    return (struct ct_object){ image, image->bias + address, type };
}

enum ct_finding ct_program_find(const ct_program *program, const char *where, const char *name,
                                struct ct_object *object, struct ct_error *err)
{
    const struct ct_image *named = NULL;
    ct_each(image, program)
        if (where && !named && ct_module_is_named(image->module, where))
            named = image;
    if (where && !named && (ct_ends_with(where, ".so") || strstr(where, ".so."))) {
        ct_reject(err, "", "%s is not loaded", where);
        return CT_UNLOADED_LIBRARY;
    }

    ct_each(image, program) {
        if (named && image != named)
            continue;
        struct matches matches = match(image->module, named ? NULL : where, name,
                                       image == program->at || where || strchr(name, ':'));
        if (!matches.rank)
            continue;
        if (matches.is_ambiguous) {
            char remedy[sizeof err->remedy];
            snprintf(remedy, sizeof remedy, "choose one of %s", matches.choices);
            ct_reject(err, remedy, "several variables are called `%s`", name);
            return CT_REFUSED;
        }
        if (matches.best.storage != CT_STORAGE_FIXED) {
            ct_explain_storage(matches.best.storage, name, err);
            return CT_REFUSED;
        }
        struct ct_datatype type = matches.symbol
                                      ? type_of_symbol(program, image->module, matches.symbol, name)
                                      : ct_datatype_of(image->module, &matches.best.die);
        *object = ct_program_object(program, image, matches.best.address, type);
        return CT_FOUND;
    }
    return ct_explain_absence(program, named, where, name, err);
}

/* Copies the words of a type's name with single spaces, leaving out qualifiers. */
static char *plain_type_name(const char *text, size_t length)
{
    char *copy = ct_strndup(text, length), *name = ct_calloc(length + 1, 1), *end = name, *rest;
    for (char *word = strtok_r(copy, " \t", &rest); word; word = strtok_r(NULL, " \t", &rest))
        if (!ct_streq(word, "const") && !ct_streq(word, "volatile") && !ct_streq(word, "_Atomic"))
            end = stpcpy(end == name ? end : stpcpy(end, " "), word);
    free(copy);
    return name;
}

bool ct_program_find_type(const ct_program *program, const char *text, struct ct_datatype *type,
                          struct ct_error *err)
{
    const char *template_end = ct_or(strrchr(text, '>'), text);
    const char *suffix = template_end + strcspn(template_end, "*[");
    char *name = plain_type_name(text, (size_t)(suffix - text));
    bool is_known = ct_datatype_builtin(program->at[0].module, name, type);
    ct_each(image, program)
        is_known = is_known || ct_datatype_named(image->module, name, type);
    free(name);

    for (; is_known && (*suffix == '*' || *suffix == ' '); suffix++)
        if (*suffix == '*')
            *type = ct_datatype_pointer_to(*type);
    if (is_known && *suffix == '[' && isdigit((uint8_t)suffix[1])) {
        char *end;
        uint64_t length = strtoull(suffix + 1, &end, 0);
        is_known = *end == ']' && length > 0 && length <= UINT32_MAX;
        *type = ct_datatype_array_of(*type, length);
        suffix = end + is_known;
    }
    return (is_known && !*suffix) ||
           ct_reject(err, "give u8 to u64, i8 to i64, f32, f64, bool, or a type of the program's",
                     "there is no type `%s`", text);
}
