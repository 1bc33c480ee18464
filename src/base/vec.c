#include "base/vec.h"

void *ct_vec_grow(void *at, size_t *room, size_t needed, size_t size)
{
    *room = CT_MAX(needed, *room + *room / 2 + 2);
    return ct_realloc(at, *room, size);
}

bool ct_ids_have(const ct_ids *ids, uint32_t id)
{
    ct_each(each, ids)
        if (*each == id)
            return true;
    return false;
}

void ct_strings_add(ct_strings *strings, const char *text)
{
    ct_push(strings, ct_strdup(text));
}

ssize_t ct_strings_find(const ct_strings *strings, const char *text)
{
    ct_each(string, strings)
        if (ct_streq(*string, text))
            return string - strings->at;
    return -1;
}

const char *ct_strings_value(const ct_strings *strings, const char *key)
{
    const char *value = NULL;
    ct_each(text, strings)
        if (ct_starts_with(*text, key) && (*text)[strlen(key)] == '=')
            value = *text + strlen(key) + 1;
    return value;
}

void ct_strings_remove(ct_strings *strings, const char *text)
{
    ssize_t index = ct_strings_find(strings, text);
    if (index >= 0) {
        free(strings->at[index]);
        ct_erase(strings, index, 1);
    }
}

void ct_strings_free(ct_strings *strings)
{
    ct_each(string, strings)
        free(*string);
    ct_vec_free(strings);
}
