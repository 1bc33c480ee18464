#include "sources/mcu/chips.h"

#include "base/ini.h"
#include "base/text.h"
#include "base/units.h"

#include <ctype.h>

CT_EMBED(ct_builtin_chips, "src/sources/mcu/chips.ini");

enum {
    MOST_ENTRIES = 4096
};

struct loader {
    struct ct_ini_reader reader;
    ct_chips *chips;
};

struct ct_chip_entry *ct_chips_find(const ct_chips *chips, const char *name)
{
    ct_each(entry, chips)
        if (strcasecmp((*entry)->name, name) == 0)
            return *entry;
    return NULL;
}

static struct ct_chip_entry *entry_for(ct_chips *chips, const char *name)
{
    struct ct_chip_entry *entry = ct_chips_find(chips, name);
    if (entry)
        return entry;
    entry = ct_new(struct ct_chip_entry);
    *entry = (struct ct_chip_entry){ ct_strdup(name), .bits = 32 };
    if (strchr(name, '.')) {
        char *family = ct_strndup(name, strcspn(name, "."));
        entry->family = entry_for(chips, family);
        free(family);
    }
    return *ct_push(chips, entry);
}

/* Returns how many there are, or 0 if they are not from `least` to `most` 32-bit numbers. */
static size_t parse_words(const char *text, uint32_t *words, size_t least, size_t most)
{
    size_t count = 0;
    for (char *end; *(text += strspn(text, " \t,")) && *text != '#'; text = end) {
        unsigned long long word = strtoull(text, &end, strncasecmp(text, "0x", 2) ? 10 : 16);
        if (!isdigit((uint8_t)*text) || word > UINT32_MAX || count == most)
            return 0;
        words[count++] = (uint32_t)word;
    }
    return count >= least ? count : 0;
}

static bool check_register(uint32_t address, struct ct_error *err)
{
    if (address % 4)
        return ct_reject(err, "", "0x%08X is not a multiple of 4", address);
    return address != CT_DHCSR ||
           ct_reject(err, "", "0x%08X is the register that halts the core", address);
}

static bool parse_address(const char *text, uint32_t *address, struct ct_error *err)
{
    return parse_words(text, address, 1, 1)
               ? check_register(*address, err)
               : ct_reject(err, "write it as in 0xE0001004", "`%s` is not an address", text);
}

static bool add_step(ct_steps *steps, const char *text, size_t most, struct ct_error *err)
{
    uint32_t words[4] = { 0 };
    size_t count = parse_words(text, words, 2, most);
    if (!count)
        return ct_reject(err, most == 2 ? "write ADDRESS VALUE" : "write ADDRESS MASK [VALUE]",
                         "`%s` is not from 2 to %zu numbers of 32 bits", text, most);
    ct_push(steps, (struct ct_bits){ words[0], words[1], words[count > 2 ? 2 : 1], words[3] });
    return check_register(words[0], err) && check_register(words[3], err);
}

static bool refuse_key(const char *key, struct ct_error *err)
{
    static const char *const keys[] = { "help",  "unit",    "absent", "expect", "enable", "reset",
                                        "ratio", "address", "high",   "bits",   "extra" };
    struct ct_nearest nearest = { .typed = key };
    for (size_t i = 0; i < CT_COUNT(keys); i++)
        ct_nearest_offer(&nearest, keys[i]);
    return ct_reject(err, ct_nearest_remedy(&nearest, "doc/microcontrollers.md lists the keys"),
                     "a counter has no key `%s`", key);
}

static bool set_key(struct ct_chip_entry *entry, const char *key, const char *value,
                    struct ct_error *err)
{
    char **text = ct_streq(key, "help")     ? &entry->help
                  : ct_streq(key, "unit")   ? &entry->unit
                  : ct_streq(key, "absent") ? &entry->absent
                                            : NULL;
    if (text) {
        ct_replace(text, value);
        return true;
    }
    if (ct_streq(key, "ratio")) {
        ct_strings_add(&entry->ratios, value);
        return strchr(value, '=') ||
               ct_reject(err, "write NAME [UNIT] = FORMULA", "a ratio needs a name and a formula");
    }
    if (ct_streq(key, "expect"))
        return add_step(&entry->expects, value, 3, err);
    if (ct_streq(key, "enable"))
        return add_step(&entry->enables, value, 4, err);
    if (ct_streq(key, "reset"))
        return add_step(&entry->resets, value, 2, err);
    if (ct_streq(key, "extra"))
        return ct_parse_bool(value, &entry->is_extra, err);
    if (ct_streq(key, "high"))
        return parse_address(value, &entry->high, err);
    if (ct_streq(key, "address"))
        return entry->family ? parse_address(value, &entry->address, err)
                             : ct_reject(err, "give it a section such as [chip.counter]",
                                         "[%s] is a family, and has no address", entry->name);
    if (!ct_streq(key, "bits"))
        return refuse_key(key, err);
    int64_t bits = 32;
    bool is_good = ct_parse_integer(value, 1, 32, &bits, err);
    entry->bits = (uint32_t)bits;
    return is_good;
}

static bool on_entry(struct ct_ini_reader *reader, const char *section, const char *key,
                     const char *value, struct ct_error *err)
{
    ct_chips *chips = ct_container_of(reader, struct loader, reader)->chips;
    if (!*section)
        return ct_reject(err, "put [chip] or [chip.counter] above it", "`%s` is in no section",
                         key);
    if (chips->count >= MOST_ENTRIES)
        return ct_reject(err, "keep a file for each chip", "there are over %d counters",
                         MOST_ENTRIES);
    return set_key(entry_for(chips, section), key, value, err);
}

bool ct_chips_load(ct_chips *chips, const char *path, struct ct_error *err)
{
    struct loader loader = { .reader.entry = on_entry, .chips = chips };
    bool loaded = ct_ini_read_layers(&loader.reader, "chips", ct_builtin_chips, path, err);
    ct_each(entry, chips)
        if (loaded && (*entry)->family && !(*entry)->address)
            return ct_reject(err, "add address = 0x...", "the counter [%s] has no address",
                             (*entry)->name);
    return loaded;
}

void ct_chips_free(ct_chips *chips)
{
    ct_each(each, chips) {
        struct ct_chip_entry *entry = *each;
        free(entry->name);
        free(entry->help);
        free(entry->unit);
        free(entry->absent);
        ct_vec_free(&entry->expects);
        ct_vec_free(&entry->enables);
        ct_vec_free(&entry->resets);
        ct_strings_free(&entry->ratios);
        free(entry);
    }
    ct_vec_free(chips);
}
