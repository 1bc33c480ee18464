/*
 * The thing being watched: its memory, and the names of what is in it. Any thread may make these
 * calls, and those that read memory never wait for those that look up names.
 */
#pragma once

#include "symbols/code.h"
#include "symbols/scalars.h"

/* Costs next to nothing until it is first used. root goes before "/proc". */
struct ct_target *ct_target_new_process(pid_t pid, const char *root);
/* A program that is not running: it has names, but no memory to read. */
struct ct_target *ct_target_new_file(const char *path, struct ct_error *err);
void ct_target_free(struct ct_target *target);

/* Names a code address, even after the process has gone. Safe beside calls from other threads. */
void ct_target_describe(struct ct_target *target, uint64_t address, struct ct_code_name *name);

/* The name of the variable, or else the function, that holds an address, as "name" or "name+40",
 * for the caller to free; or NULL. */
char *ct_target_variable_at(struct ct_target *target, uint64_t address);

struct ct_module_visitor {
    void (*visit)(struct ct_module_visitor *visitor, const struct ct_module *module);
};

/* Visits the modules that are loaded or are about to be, the program's own first. */
bool ct_target_visit_modules(struct ct_target *target, struct ct_module_visitor *visitor,
                             struct ct_error *err);
/* Whether it may yet load other code, or run another program. */
bool ct_target_may_gain_code(struct ct_target *target);

/* ---- Variables ---- */

/* Identifies one loading of one module, to tell later whether its addresses still hold. */
struct ct_anchor {
    uint64_t address, fingerprint;
    uint32_t exec_count; /* of a microcontroller, its resets */
    bool must_be_sure;   /* a check is worth a request to the target */
};

struct ct_found {
    ct_scalars scalars;
    struct ct_anchor anchor;
};

enum ct_outcome {
    CT_OUTCOME_FOUND,
    /* It is in a library that is not loaded yet. The scalars are there if its file could be found,
     * but their routes lead nowhere. */
    CT_OUTCOME_AWAITED,
    /* It is nowhere in sight, but the program may load code or run another program. */
    CT_OUTCOME_POSSIBLE,
    CT_OUTCOME_FAILED,
};

/* Fills err unless it is found. */
enum ct_outcome ct_target_find(struct ct_target *target, const struct ct_query *query,
                               struct ct_found *found, struct ct_error *err);

/* Whether what was found is still there: no exit, exec or dlclose came between. Asked after a read,
 * it vouches for that read. */
bool ct_target_still_holds(struct ct_target *target, const struct ct_anchor *anchor);
/* A number that changes whenever the set of loaded modules does; 0 once the target has ended. */
uint32_t ct_target_generation(struct ct_target *target);

struct ct_variable_lister {
    const char *pattern; /* a glob, or text to look for in any case; may be NULL */
    /* scalar is NULL for a struct or array. Returns false once it has had enough. */
    bool (*visit)(struct ct_variable_lister *lister, const char *name, const char *type_name,
                  const struct ct_scalar *scalar, bool is_loaded);
};

/* Lists the variables, or the members of one if the pattern is an expression such as `ring.he`. */
bool ct_target_list(struct ct_target *target, struct ct_variable_lister *lister,
                    struct ct_error *err);

/* ---- Memory ---- */

struct ct_read {
    uint64_t address;
    uint8_t *bytes;
    uint32_t size;
    bool is_done; /* the result */
};

/* Reads without stopping the target. One range that fails does not fail the others. */
void ct_target_read(struct ct_target *target, struct ct_read *reads, size_t count);

/* False if the thread has no name, or has gone. */
bool ct_target_thread_name(struct ct_target *target, uint32_t tid, char *name, size_t room);
