#include "symbols/symbol_list.h"

enum {
    LONGEST_NAME = 512,
    MOST_NAME_BYTES = 64 << 20,
    LONGEST_KERNEL_FUNCTION = 64 << 10,
};

static uint32_t keep_name(ct_name_pool *names, const char *name, size_t length)
{
    uint32_t at = (uint32_t)names->count;
    ct_append(names, name, CT_MIN(length, LONGEST_NAME));
    ct_push(names, '\0');
    return at;
}

/* ---- The kernel ---- */

/* There are over a hundred thousand. None has a size, so each reaches to the next. */
struct __attribute__((packed)) ct_kernel_symbol {
    uint64_t address;
    uint32_t name;
};

static int lowest_first(const void *left, const void *right)
{
    const struct ct_kernel_symbol *a = left, *b = right;
    return a->address != b->address ? ct_order(a->address, b->address) : ct_order(a->name, b->name);
}

void ct_kernel_symbols_read(struct ct_kernel_symbols *symbols, const char *path)
{
    FILE *file = fopen(path, "re");
    char line[LONGEST_NAME + 128], *rest;
    bool is_sorted = true; /* only modules come out of order */
    while (file && fgets_unlocked(line, sizeof line, file)) {
        uint64_t address = strtoull(line, &rest, 16);
        /* __pfx_ names the padding before a function. */
        if (strnlen(rest, 4) < 4 || !strchr("tTwW", rest[1]) || ct_starts_with(rest + 3, "__pfx_"))
            continue;
        if (!address)
            break;
        is_sorted &= !symbols->all.count || ct_last(&symbols->all).address <= address;
        symbols->start = symbols->start ? symbols->start : address;
        ct_push(&symbols->all,
                (struct ct_kernel_symbol){
                    address, keep_name(&symbols->names, rest + 3, strcspn(rest + 3, "\t\n")) });
    }
    if (file)
        fclose(file);
    if (!is_sorted)
        ct_sort(&symbols->all, lowest_first);
}

void ct_kernel_symbols_fini(struct ct_kernel_symbols *symbols)
{
    ct_vec_free(&symbols->all);
    ct_vec_free(&symbols->names);
}

const char *ct_kernel_symbol_at(const struct ct_kernel_symbols *symbols, uint64_t address)
{
    size_t after = 0;
    for (size_t end = symbols->all.count; after < end;) {
        size_t middle = (after + end) / 2;
        if (symbols->all.at[middle].address <= address)
            after = middle + 1;
        else
            end = middle;
    }
    if (!after || address - symbols->all.at[after - 1].address >= LONGEST_KERNEL_FUNCTION)
        return NULL;
    const char *name = symbols->names.at + symbols->all.at[after - 1].name;
    return ct_streq(name, "_etext") || ct_streq(name, "_einittext") ? NULL : name;
}

/* ---- JIT compilers ---- */

void ct_jit_symbols_read(struct ct_jit_symbols *symbols, FILE *file)
{
    char *line = NULL, *rest;
    size_t room = 0;
    clearerr(file);
    for (ssize_t length;
         symbols->names.count < MOST_NAME_BYTES && (length = getline(&line, &room, file)) > 0;) {
        if (line[length - 1] != '\n') {
            fseeko(file, -length, SEEK_CUR);
            break;
        }
        uint64_t start = strtoull(line, &rest, 16), size = strtoull(rest, &rest, 16);
        rest += strspn(rest, " \t");
        size_t name_length = strcspn(rest, "\r\n");
        if (size && name_length)
            ct_extents_put(
                &symbols->extents,
                (struct ct_extent){ start, start + size,
                                    .id = keep_name(&symbols->names, rest, name_length) });
    }
    free(line);
}

void ct_jit_symbols_fini(struct ct_jit_symbols *symbols)
{
    ct_vec_free(&symbols->extents);
    ct_vec_free(&symbols->names);
}

const char *ct_jit_symbol_at(const struct ct_jit_symbols *symbols, uint64_t address)
{
    const struct ct_extent *extent = ct_extents_find(&symbols->extents, address);
    return extent ? symbols->names.at + extent->id : NULL;
}
