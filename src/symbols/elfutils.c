#include "symbols/elfutils.h"

struct ct_elfutils ct_dw;

bool ct_elfutils_load(struct ct_error *err)
{
    /* libdw brings libelf with it. */
    static struct ct_library library = { "libdw.so.1", "libdw1", CT_ELFUTILS_CALLS(CT_LIBRARY_NAME),
                                         (void **)&ct_dw, false };
    if (!ct_library_load(&library, err))
        return false;
    ct_dw.elf_version(EV_CURRENT);
    return true;
}

Dwarf_Die *ct_die_child(Dwarf_Die *parent, Dwarf_Die *child)
{
    return ct_dw.dwarf_child(parent, child) == 0 ? child : NULL;
}

Dwarf_Die *ct_die_sibling(Dwarf_Die *die)
{
    return ct_dw.dwarf_siblingof(die, die) == 0 ? die : NULL;
}

bool ct_die_follow(Dwarf_Die *die, unsigned attribute, Dwarf_Die *referred)
{
    Dwarf_Attribute found;
    return ct_dw.dwarf_attr_integrate(die, attribute, &found) &&
           ct_dw.dwarf_formref_die(&found, referred);
}

uint64_t ct_die_number(Dwarf_Die *die, unsigned attribute, uint64_t otherwise)
{
    Dwarf_Attribute found;
    Dwarf_Word number;
    bool is_known = ct_dw.dwarf_attr_integrate(die, attribute, &found) &&
                    ct_dw.dwarf_formudata(&found, &number) == 0;
    return is_known ? number : otherwise;
}
