/* Looks among a target's modules, loaded or still to come, for variables and code. */
#include "target/kind.h"

#include "symbols/browse.h"
#include "symbols/resolve.h"

/* The program as it stands, for one search. */
struct view {
    ct_program program; /* the loaded images, and then those still to come */
    bool is_complete;   /* no library that it needs is missing from these */
    char *unreadable;
    uint32_t generation;
};

static void end_view(struct ct_target *target, struct view *view)
{
    pthread_mutex_unlock(&target->names_lock);
    ct_vec_free(&view->program);
    free(view->unreadable);
}

static bool begin_view(struct ct_target *target, struct view *view, struct ct_error *err)
{
    *view = (struct view){ 0 };
    pthread_mutex_lock(&target->names_lock);
    pthread_mutex_lock(&target->lock);
    bool is_there = ct_target_refresh(target, err);
    if (is_there) {
        ct_append(&view->program, target->program.at, target->program.count);
        view->is_complete = !target->kind->foresee || target->kind->foresee(target, &view->program);
        view->generation = target->generation;
        ct_replace(&view->unreadable, target->unreadable);
    }
    pthread_mutex_unlock(&target->lock);
    if (!is_there)
        end_view(target, view);
    return is_there;
}

static bool imports(struct ct_module *module, const char *prefix)
{
    ct_module_read_symbols(module);
    ct_each(name, &module->imports)
        if (ct_starts_with(*name, prefix))
            return true;
    return false;
}

/* Wrappers such as env, sh and taskset come without debug information. */
static bool may_gain_code(const ct_program *program)
{
    ct_each(image, program)
        if (imports(image->module, "dlopen") || imports(image->module, "dlmopen"))
            return true;
    return imports(program->at->module, "exec") && !ct_module_dwarf(program->at->module);
}

bool ct_target_may_gain_code(struct ct_target *target)
{
    struct view view;
    struct ct_error ignored;
    if (!begin_view(target, &view, &ignored))
        return false;
    bool may = !view.is_complete || may_gain_code(&view.program);
    end_view(target, &view);
    return may;
}

bool ct_target_visit_modules(struct ct_target *target, struct ct_module_visitor *visitor,
                             struct ct_error *err)
{
    struct view view;
    if (!begin_view(target, &view, err))
        return false;
    ct_each(image, &view.program)
        visitor->visit(visitor, image->module);
    end_view(target, &view);
    return true;
}

static enum ct_finding resolve(const ct_program *program, const struct ct_query *query,
                               struct ct_found *found, const struct ct_image **image,
                               struct ct_error *err)
{
    enum ct_finding lookup = ct_resolve(program, query, &found->scalars, image, err);
    if (!query->may_download || lookup == CT_UNLOADED_LIBRARY ||
        (lookup == CT_FOUND && !found->scalars.at->is_untyped))
        return lookup;
    ct_each(each, program) {
        if (ct_module_dwarf(each->module))
            continue;
        ct_scalars_free(&found->scalars);
        if (!ct_module_download_debug(each->module, err))
            return CT_REFUSED;
        lookup = ct_resolve(program, query, &found->scalars, image, err);
        if (lookup == CT_FOUND && !found->scalars.at->is_untyped)
            break;
    }
    return lookup;
}

static enum ct_outcome find(struct ct_target *target, const struct view *view,
                            const struct ct_query *query, struct ct_found *found,
                            struct ct_error *err)
{
    const struct ct_image *image;
    switch (resolve(&view->program, query, found, &image, err)) {
    case CT_FOUND:
        found->anchor = (struct ct_anchor){ .address = image->bias + image->module->start };
        if (image->is_loaded &&
            (!target->kind->anchor || target->kind->anchor(target, &found->anchor)) &&
            target->generation == view->generation)
            return target->kind->admit ? target->kind->admit(target, query, &found->scalars, err)
                                       : CT_OUTCOME_FOUND;
        ct_fail(err, "", "%s is not loaded", ct_module_name(image->module));
        return CT_OUTCOME_AWAITED;
    case CT_UNLOADED_LIBRARY:
        return CT_OUTCOME_AWAITED;
    case CT_UNKNOWN_NAME:
        if (view->unreadable) {
            struct ct_error inner = *err;
            ct_reject(err, "run as root, or restart the program",
                      "%s, and %s was replaced on disk or cannot be read", inner.cause,
                      view->unreadable);
        }
        return !view->is_complete || may_gain_code(&view->program) ? CT_OUTCOME_POSSIBLE
                                                                   : CT_OUTCOME_FAILED;
    default:
        return CT_OUTCOME_FAILED;
    }
}

enum ct_outcome ct_target_find(struct ct_target *target, const struct ct_query *query,
                               struct ct_found *found, struct ct_error *err)
{
    *found = (struct ct_found){ 0 };
    struct view view;
    if (!begin_view(target, &view, err))
        return CT_OUTCOME_FAILED;
    enum ct_outcome outcome = find(target, &view, query, found, err);
    end_view(target, &view);
    return outcome;
}

struct listing {
    struct ct_browser browser;
    struct ct_variable_lister *lister;
};

static bool list_place(struct ct_browser *browser, const char *name, const struct ct_lvalue *place)
{
    struct ct_variable_lister *lister = ct_container_of(browser, struct listing, browser)->lister;
    struct ct_scalar scalar = { 0 };
    bool is_scalar = ct_scalar_init(&scalar, name, *place);
    bool wants_more =
        lister->visit(lister, name, ct_or(scalar.type_name, ct_datatype_name(place->type).text),
                      is_scalar ? &scalar : NULL, place->image->is_loaded);
    ct_scalar_fini(&scalar);
    return wants_more;
}

bool ct_target_list(struct ct_target *target, struct ct_variable_lister *lister,
                    struct ct_error *err)
{
    struct view view;
    if (!begin_view(target, &view, err))
        return false;
    struct listing listing = { { lister->pattern, list_place }, lister };
    ct_program_browse(&view.program, &listing.browser);
    end_view(target, &view);
    return true;
}
