/* What the linker left in a module: its symbols, imports and dynamic section. */
#include "symbols/module.h"

#include <ctype.h>
#include <libiberty/demangle.h>

static Elf_Data *find_section(Elf *elf, GElf_Word type, GElf_Shdr *header)
{
    for (Elf_Scn *section = NULL; elf && (section = ct_dw.elf_nextscn(elf, section));)
        if (ct_dw.gelf_getshdr(section, header) && header->sh_type == type)
            return ct_dw.elf_getdata(section, NULL);
    return NULL;
}

static bool read_symbol_table(struct ct_module *module, Elf *elf, GElf_Word table_type)
{
    GElf_Shdr header;
    Elf_Data *table = find_section(elf, table_type, &header);
    const char *file = NULL;
    GElf_Sym entry;
    for (int i = 1; table && ct_dw.gelf_getsym(table, i, &entry); i++) {
        const char *name = ct_dw.elf_strptr(elf, header.sh_link, entry.st_name);
        uint8_t type = GELF_ST_TYPE(entry.st_info);
        bool is_global = GELF_ST_BIND(entry.st_info) != STB_LOCAL;
        if (type == STT_FILE)
            file = name;
        /* Arm marks its code and data with symbols such as $t and $d. */
        if (!name || !*name || *name == '$' || type == STT_SECTION || entry.st_shndx == SHN_ABS)
            continue;
        if (entry.st_shndx == SHN_UNDEF) {
            if (table_type == SHT_DYNSYM)
                ct_strings_add(&module->imports, name);
            continue;
        }
        type = type == STT_GNU_IFUNC ? STT_FUNC : type;
        bool has_thumb_bit = type == STT_FUNC && module->machine == EM_ARM;
        ct_push(&module->symbols,
                (struct ct_symbol){
                    .name = name,
                    .file = is_global ? NULL : file,
                    .address = entry.st_value & ~(uint64_t)has_thumb_bit,
                    .size = entry.st_size,
                    .type = type,
                    .is_global = is_global,
                    .is_indirect = GELF_ST_TYPE(entry.st_info) == STT_GNU_IFUNC,
                    .is_exported = table_type == SHT_DYNSYM &&
                                   GELF_ST_VISIBILITY(entry.st_other) == STV_DEFAULT,
                });
    }
    return table != NULL;
}

/* Of several names for one address, the one that people know comes last. */
static int symbol_order(const void *left, const void *right)
{
    const struct ct_symbol *a = left, *b = right;
    if (a->address != b->address)
        return ct_order(a->address, b->address);
    if (a->is_exported != b->is_exported)
        return ct_order(a->is_exported, b->is_exported);
    int order = ct_order(strspn(b->name, "_"), strspn(a->name, "_"));
    /* `free` and not `cfree`; but of internal names perf takes the longest, and so do we. */
    int by_length = ct_order(strlen(a->name), strlen(b->name));
    return order ? order : a->is_exported ? -by_length : by_length;
}

void ct_module_read_symbols(struct ct_module *module)
{
    if (module->has_read_symbols)
        return;
    module->has_read_symbols = true;
    read_symbol_table(module, module->file.elf, SHT_DYNSYM);
    if (!read_symbol_table(module, module->file.elf, SHT_SYMTAB))
        read_symbol_table(module, ct_module_debug_elf(module), SHT_SYMTAB);
    ct_sort(&module->symbols, symbol_order);
    for (uint32_t id = (uint32_t)module->symbols.count; id > 0; id--)
        if (module->symbols.at[id - 1].is_exported && module->symbols.at[id - 1].type != STT_FUNC)
            ct_map_put(&module->exports, ct_hash(0, module->symbols.at[id - 1].name), id);
}

const struct ct_symbol *ct_module_symbol_at(struct ct_module *module, uint64_t address,
                                            uint8_t type)
{
    ct_module_read_symbols(module);
    size_t after = 0;
    for (size_t end = module->symbols.count; after < end;) {
        size_t middle = (after + end) / 2;
        if (module->symbols.at[middle].address <= address)
            after = middle + 1;
        else
            end = middle;
    }
    while (after-- > 0) {
        const struct ct_symbol *symbol = &module->symbols.at[after];
        if (symbol->type == type && symbol->size)
            return address - symbol->address < symbol->size ? symbol : NULL;
    }
    return NULL;
}

bool ct_module_has_symbol(struct ct_module *module, const char *name)
{
    ct_module_read_symbols(module);
    ct_each(symbol, &module->symbols)
        if (ct_streq(symbol->name, name))
            return true;
    return false;
}

const struct ct_symbol *ct_module_export(struct ct_module *module, const char *name)
{
    ct_module_read_symbols(module);
    uint32_t id = ct_map_get(&module->exports, ct_hash(0, name));
    return id ? &module->symbols.at[id - 1] : NULL;
}

const char *ct_module_slot_name(struct ct_module *module, uint64_t address)
{
    Elf *elf = module->file.elf;
    GElf_Shdr symbols_header, header;
    Elf_Data *symbols = find_section(elf, SHT_DYNSYM, &symbols_header);
    for (Elf_Scn *section = NULL; symbols && (section = ct_dw.elf_nextscn(elf, section));) {
        bool is_of_plt =
            ct_dw.gelf_getshdr(section, &header) && header.sh_type == SHT_RELA && header.sh_info;
        Elf_Data *table = is_of_plt ? ct_dw.elf_getdata(section, NULL) : NULL;
        GElf_Rela entry;
        GElf_Sym symbol;
        for (int i = 0; table && ct_dw.gelf_getrela(table, i, &entry); i++)
            if (entry.r_offset == address && GELF_R_TYPE(entry.r_info) == R_X86_64_JUMP_SLOT &&
                ct_dw.gelf_getsym(symbols, (int)GELF_R_SYM(entry.r_info), &symbol))
                return ct_dw.elf_strptr(elf, symbols_header.sh_link, symbol.st_name);
    }
    return NULL;
}

void ct_module_dynamic(struct ct_module *module, int64_t tag, ct_strings *texts)
{
    GElf_Shdr header;
    Elf_Data *table = find_section(module->file.elf, SHT_DYNAMIC, &header);
    GElf_Dyn entry;
    for (int i = 0; table && ct_dw.gelf_getdyn(table, i, &entry); i++) {
        const char *text = entry.d_tag == tag ? ct_dw.elf_strptr(module->file.elf, header.sh_link,
                                                                 entry.d_un.d_val)
                                              : NULL;
        if (text)
            ct_strings_add(texts, text);
    }
}

/* Turns "(anonymous namespace)::f(int)::n" into "f::n". */
static void drop_parentheses(char *name)
{
    char *kept = name;
    int depth = 0;
    for (const char *c = name; *c; c++) {
        if (*c == '(')
            depth++;
        else if (*c == ')' && depth > 0 && --depth == 0 && (kept == name || kept[-1] == ':'))
            c += strspn(c + 1, ":");
        else if (*c != ')' && depth == 0)
            *kept++ = *c;
    }
    *kept = '\0';
}

char *ct_symbol_plain_name(const struct ct_symbol *symbol)
{
    char *name = ct_strndup(symbol->name, strcspn(symbol->name, "@"));
    char *demangled = cplus_demangle(name, DMGL_AUTO);
    if (demangled) {
        free(name);
        if (symbol->type != STT_FUNC)
            drop_parentheses(demangled);
        return demangled;
    }
    char *dot = strchr(name, '.');
    if (!dot || dot == name || symbol->type == STT_FUNC)
        return name;
    /* gcc calls a static "count.0" or "count.lto_priv.0", and clang calls it "function.count". */
    *dot++ = '\0';
    if (isdigit((uint8_t)*dot) || ct_starts_with(dot, "lto_priv") || ct_starts_with(dot, "llvm."))
        return name;
    char *qualified = ct_format("%s::%.*s", name, (int)strcspn(dot, "."), dot);
    free(name);
    return qualified;
}
