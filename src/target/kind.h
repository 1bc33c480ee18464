/* What a kind of target provides: a process, a file, a debug probe. Private to this folder. */
#pragma once

#include "symbols/program.h"
#include "target/target.h"

#include <pthread.h>

/* Only free is required. */
struct ct_target_kind {
    /* These two run under the lock. refresh brings program and generation up to date. */
    bool (*refresh)(struct ct_target *target, struct ct_error *err);
    /* Appends the libraries that the program needs and has not loaded. False if some of them
     * cannot be found. */
    bool (*foresee)(struct ct_target *target, ct_program *program);

    /* Has its say on variables that were found, and fills err unless it leaves them so. */
    enum ct_outcome (*admit)(struct ct_target *target, const struct ct_query *query,
                             ct_scalars *scalars, struct ct_error *err);
    void (*read)(struct ct_target *target, struct ct_read *reads, size_t count);
    /* Fills in an anchor from its address. False if nothing is there. */
    bool (*anchor)(struct ct_target *target, struct ct_anchor *anchor);
    bool (*thread_name)(struct ct_target *target, uint32_t tid, char *name, size_t room);
    struct ct_tracer *(*new_tracer)(struct ct_target *target, struct ct_error *err);
    void (*free)(struct ct_target *target);

    /* Reading so many unwanted bytes between two ranges is harmless, and beats a second read. */
    uint32_t merge_gap;
};

struct ct_target {
    const struct ct_target_kind *kind;
    _Atomic uint32_t generation;
    _Atomic uint16_t machine;
    _Atomic uint8_t pointer_size;
    _Atomic bool is_big_endian;

    /* Guards the modules' symbols and debug information, whose reading may take seconds. */
    pthread_mutex_t names_lock;
    pthread_mutex_t lock; /* guards the rest; taken after the other, and never for long */
    ct_program program;
    ct_program past; /* images that were unloaded, for naming their code */
    CT_VEC(struct ct_module *) modules;
    char *unreadable; /* a loaded file that could not be opened, or NULL */
};

void ct_target_init(struct ct_target *target, const struct ct_target_kind *kind);
/* Makes one file the whole program. The module is the target's; NULL on failure. */
struct ct_module *ct_target_load(struct ct_target *target, const char *path, struct ct_error *err);
/* Makes these images the program, and takes them over. */
void ct_target_set_program(struct ct_target *target, ct_program *program);
/* Under the lock. */
bool ct_target_refresh(struct ct_target *target, struct ct_error *err);
void ct_target_remember(struct ct_target *target, struct ct_image image);

struct ct_code {
    uint8_t bytes[192];
    size_t size;
    size_t at; /* where the address asked for is */
    uint16_t machine;
};

/* The code on both sides of an address, from its file where it has one, so also after an exit. */
bool ct_target_read_code(struct ct_target *target, uint64_t address, struct ct_code *code);
