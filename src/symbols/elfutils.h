/* elfutils, opened on demand: a run that names no variable or function never pays for it. */
#pragma once

#include "base/library.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <gelf.h>

/* clang-format off */
#define CT_ELFUTILS_CALLS(X) \
    X(elf_version) X(elf_begin) X(elf_end) X(elf_kind) X(elf_nextscn) X(elf_getdata) \
    X(elf_strptr) X(elf_getphdrnum) X(elf_rawfile) X(gelf_getehdr) X(gelf_getphdr) \
    X(gelf_getshdr) X(gelf_getsym) X(gelf_getdyn) X(dwelf_elf_gnu_build_id) \
    X(dwelf_elf_gnu_debuglink) X(dwelf_dwarf_gnu_debugaltlink) X(dwarf_begin_elf) X(dwarf_end) \
    X(dwarf_setalt) X(dwarf_get_units) X(dwarf_child) X(dwarf_siblingof) X(dwarf_tag) \
    X(dwarf_diename) X(dwarf_diecu) X(dwarf_attr) X(dwarf_attr_integrate) X(dwarf_hasattr) \
    X(dwarf_hasattr_integrate) X(dwarf_formudata) X(dwarf_formblock) X(dwarf_formref_die) \
    X(dwarf_formaddr) X(dwarf_getlocation) X(dwarf_getlocation_attr) X(dwarf_ranges) \
    X(dwarf_haspc) X(dwarf_getsrc_die) X(dwarf_lineno) X(dwarf_linesrc) X(dwarf_getsrcfiles) \
    X(dwarf_filesrc) X(dwarf_getcfi_elf) X(dwarf_cfi_end) X(gelf_getrela) \
    X(dwarf_cfi_addrframe) X(dwarf_frame_info) X(dwarf_frame_cfa) X(dwarf_frame_register)
/* clang-format on */

extern struct ct_elfutils {
    CT_ELFUTILS_CALLS(CT_LIBRARY_SLOT)
} ct_dw;

bool ct_elfutils_load(struct ct_error *err);

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define ct_each_child(child, parent)                                                    \
    for (Dwarf_Die child##_die, *(child) = ct_die_child(parent, &child##_die); (child); \
         (child) = ct_die_sibling(child))
/* NOLINTEND(bugprone-macro-parentheses) */

/* These give NULL where there is none. */
Dwarf_Die *ct_die_child(Dwarf_Die *parent, Dwarf_Die *child);
Dwarf_Die *ct_die_sibling(Dwarf_Die *die);

/* Attributes, also those that an entry inherits from its declaration or abstract origin. */
bool ct_die_follow(Dwarf_Die *die, unsigned attribute, Dwarf_Die *referred);
uint64_t ct_die_number(Dwarf_Die *die, unsigned attribute, uint64_t otherwise);

/* Deeper nesting than this is taken for a loop in a damaged file. */
#define CT_MAX_NESTING 64
