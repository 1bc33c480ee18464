/*
 * One ELF file: a program, a library or a firmware image. Its symbols and its debug information are
 * each read when first needed. Addresses here are the file's own, before any load bias. A module is
 * for one thread at a time.
 */
#pragma once

#include "base/map.h"
#include "base/vec.h"
#include "symbols/elfutils.h"

struct ct_symbol {
    const char *name; /* as the linker spelled it */
    const char *file; /* the source file of a local symbol, or NULL */
    uint64_t address, size;
    uint8_t type; /* STT_OBJECT, STT_FUNC, STT_TLS or STT_NOTYPE */
    bool is_global;
    bool is_indirect; /* a function that only returns the address of the real one */
    bool is_exported; /* another module's definition may stand in for it */
};

/* A file and what elfutils has made of it. */
struct ct_elf_file {
    int fd;
    Elf *elf;
    Dwarf *dwarf;
};

struct ct_module {
    char *path;  /* as its process sees it */
    int root_fd; /* the folder that is "/" to its process; borrowed */
    struct ct_elf_file file, debug_file, shared_debug_file;
    uint64_t start, end; /* of its loaded segments; start is where the file's first byte goes */
    CT_VEC(GElf_Phdr) segments; /* those that are loaded */
    uint16_t machine;
    uint8_t pointer_size;
    bool is_big_endian;

    bool has_sought_debug_file, has_sought_dwarf, has_read_symbols, has_sought_cfi;
    Dwarf_CFI *cfi;
    Dwarf *dwarf;
    bool lacks_split_units;           /* it refers to .dwo files that are not there */
    CT_VEC(struct ct_symbol) symbols; /* by address */
    struct ct_map exports;            /* from a name's hash to its place in symbols, plus one */
    ct_strings imports;
    struct ct_variable_index *variables;
    struct ct_type_index *types;
    struct ct_scope_index *scopes;
    struct ct_unit_index *units;
};

/* Takes over fd, also when it fails. */
struct ct_module *ct_module_new(int fd, const char *path, int root_fd, struct ct_error *err);
void ct_module_free(struct ct_module *module);
/* Drops what it has read, so that new debug information takes effect. */
void ct_module_forget(struct ct_module *module);

const char *ct_module_name(const struct ct_module *module);
/* Copies what the file loads at address, up to its segment's end. Returns the length copied. */
size_t ct_module_read(const struct ct_module *module, uint64_t address, uint8_t *bytes,
                      size_t size);
/* The segment that loads address, or NULL. */
const GElf_Phdr *ct_module_segment(const struct ct_module *module, uint64_t address);
/* The address at which an offset in the file is loaded as code. False if it is not. */
bool ct_module_address_of(const struct ct_module *module, uint64_t offset, uint64_t *address);
/* The reverse, for an address that is loaded. */
uint64_t ct_module_offset_of(const struct ct_module *module, uint64_t address);
/* Opens a regular file as a process with that root sees it. -1 with errno. */
int ct_open_in_root(int root_fd, const char *path);
/* Takes over fd, which may be -1. False unless it is an ELF file. */
bool ct_elf_file_init(struct ct_elf_file *file, int fd);
void ct_elf_file_fini(struct ct_elf_file *file);

/* ---- symbol_table.c ---- */

/* Fills module->symbols and module->imports. */
void ct_module_read_symbols(struct ct_module *module);
/* The symbol of that type whose extent holds address, never a neighbour. */
const struct ct_symbol *ct_module_symbol_at(struct ct_module *module, uint64_t address,
                                            uint8_t type);
bool ct_module_has_symbol(struct ct_module *module, const char *name);
/* The variable that it exports under this name, or NULL. */
const struct ct_symbol *ct_module_export(struct ct_module *module, const char *name);
/* The function whose address the loader puts in this slot of an x86-64 PLT, or NULL. */
const char *ct_module_slot_name(struct ct_module *module, uint64_t address);
/* Appends the text of each entry of the dynamic section that has this tag, such as DT_NEEDED. */
void ct_module_dynamic(struct ct_module *module, int64_t tag, ct_strings *texts);
/* The name as its source spells it, without parameters or a compiler's suffix. Caller frees. */
char *ct_symbol_plain_name(const struct ct_symbol *symbol);

/* ---- debug_file.c and debug_remedy.c ---- */

/* The separate file that holds its debug information, or NULL. */
Elf *ct_module_debug_elf(struct ct_module *module);
/* Its debug information, from the file itself or a separate one; NULL if there is none. */
Dwarf *ct_module_dwarf(struct ct_module *module);
/* False if its debug information would first have to be decompressed, by the megabyte. */
bool ct_module_dwarf_is_cheap(struct ct_module *module);
/* Asks the servers in $DEBUGINFOD_URLS for debug information that is not on this machine. */
bool ct_module_download_debug(struct ct_module *module, struct ct_error *err);
/* What to do about its missing debug information. */
void ct_module_debug_remedy(struct ct_module *module, char *remedy, size_t room);
