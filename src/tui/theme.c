#include "tui/theme.h"

#include "base/file.h"
#include "base/ini.h"
#include "base/text.h"

#include <unistd.h>

CT_EMBED(ct_theme_dark, "themes/dark.ini");
CT_EMBED(ct_theme_light, "themes/light.ini");
CT_EMBED(ct_theme_colorblind, "themes/colorblind.ini");
CT_EMBED(ct_theme_mono, "themes/mono.ini");

static const struct {
    const char *name, *text;
} builtins[] = {
    { "dark", ct_theme_dark },
    { "light", ct_theme_light },
    { "colorblind", ct_theme_colorblind },
    { "mono", ct_theme_mono },
};

enum {
    MIDDLE = CT_HEAT_STEPS / 2,
    BACKGROUND = CT_ROLES
};

static const char *const keys[BACKGROUND + 1] = {
    "text",
    "bright",
    "muted",
    "faint",
    "border",
    "title",
    "key",
    "selected",
    "good",
    "warning",
    "bad",
    "cursor",
    "spark",
    "trace1",
    "trace2",
    "trace3",
    "trace4",
    "trace5",
    "trace6",
    "low",
    [CT_ROLE_HEAT + MIDDLE] = "middle",
    [CT_ROLES - 1] = "high",
    [BACKGROUND] = "background",
};

struct draft {
    struct ct_ini_reader reader;
    struct ct_look looks[BACKGROUND + 1];
};

static bool parse_colour(const char *word, int32_t *colour)
{
    const char *digits = word + (*word == '#');
    bool is_hex = strlen(digits) == 6 && strspn(digits, "0123456789abcdefABCDEF") == 6;
    if (is_hex || strcasecmp(word, "default") == 0)
        *colour = is_hex ? (int32_t)strtol(digits, NULL, 16) : CT_DEFAULT_COLOUR;
    return is_hex || strcasecmp(word, "default") == 0;
}

static bool parse_look(struct ct_look *look, const char *value, struct ct_error *err)
{
    char *words = ct_strdup(value), *rest = NULL;
    int32_t *colour = &look->ink;
    bool ok = true;
    *look = (struct ct_look){ .ink = CT_DEFAULT_COLOUR, .paper = CT_DEFAULT_COLOUR };
    for (char *word = strtok_r(words, " \t,", &rest); ok && word;
         word = strtok_r(NULL, " \t,", &rest)) {
        bool *flag = !strcasecmp(word, "bold")        ? &look->bold
                     : !strcasecmp(word, "dim")       ? &look->dim
                     : !strcasecmp(word, "reverse")   ? &look->reverse
                     : !strcasecmp(word, "underline") ? &look->underline
                                                      : NULL;
        if (flag)
            *flag = true;
        else if (!strcasecmp(word, "on"))
            colour = &look->paper;
        else if (!parse_colour(word, colour))
            ok = ct_reject(err,
                           "write #rrggbb, default, on #rrggbb, bold, dim, reverse or underline",
                           "`%s` is not a colour", word);
    }
    free(words);
    return ok;
}

static bool read_entry(struct ct_ini_reader *reader, const char *section, const char *key,
                       const char *value, struct ct_error *err)
{
    struct draft *draft = ct_container_of(reader, struct draft, reader);
    struct ct_nearest nearest = { .typed = key };
    if (*section && !ct_streq(section, "theme"))
        return ct_reject(err, "put the roles under [theme]", "there is no section [%s]", section);
    for (size_t role = 0; role < CT_COUNT(keys); role++) {
        if (keys[role] && ct_streq(keys[role], key))
            return parse_look(&draft->looks[role], value, err);
        if (keys[role])
            ct_nearest_offer(&nearest, keys[role]);
    }
    return ct_reject(err, ct_nearest_remedy(&nearest, "themes/dark.ini has every role"),
                     "there is no role `%s`", key);
}

static int channel(int32_t colour, int index)
{
    return colour >> (8 * index) & 0xff;
}

static int32_t blend(int32_t from, int32_t to, int step)
{
    int32_t colour = 0;
    if (from == CT_DEFAULT_COLOUR || to == CT_DEFAULT_COLOUR)
        return from;
    for (int i = 0; i < 3; i++)
        colour |= (channel(from, i) + (channel(to, i) - channel(from, i)) * step / MIDDLE)
                  << (8 * i);
    return colour;
}

static bool read_named(struct draft *draft, const char *name, struct ct_error *err)
{
    if (strchr(name, '/') || ct_ends_with(name, ".ini"))
        return ct_ini_read_file(&draft->reader, name, err);
    char *file = ct_format("themes/%s.ini", name), *path = ct_config_path(file);
    bool is_own = path && access(path, F_OK) == 0;
    bool ok = is_own && ct_ini_read_file(&draft->reader, path, err);
    free(file);
    free(path);
    struct ct_nearest nearest = { .typed = name };
    for (size_t i = 0; !is_own && i < CT_COUNT(builtins); i++) {
        if (strcasecmp(name, builtins[i].name) == 0)
            return ct_ini_read_text(&draft->reader, name, builtins[i].text, err);
        ct_nearest_offer(&nearest, builtins[i].name);
    }
    return is_own ? ok
                  : ct_reject(err,
                              ct_nearest_remedy(&nearest, "choose dark, light, colorblind or mono"),
                              "there is no theme `%s`", name);
}

bool ct_theme_load(struct ct_theme *theme, const char *name, struct ct_error *err)
{
    struct draft draft = { .reader.entry = read_entry };
    if (!ct_ini_read_text(&draft.reader, "dark", ct_theme_dark, err) ||
        !read_named(&draft, name, err))
        return false;
    for (int step = 1; step < CT_HEAT_STEPS - 1; step++) {
        const struct ct_look *from = &draft.looks[CT_ROLE_HEAT + step / MIDDLE * MIDDLE];
        draft.looks[CT_ROLE_HEAT + step] = *from;
        draft.looks[CT_ROLE_HEAT + step].ink = blend(from->ink, from[MIDDLE].ink, step % MIDDLE);
    }
    for (size_t role = 0; role < CT_ROLES; role++) {
        theme->looks[role] = draft.looks[role];
        if (theme->looks[role].paper == CT_DEFAULT_COLOUR)
            theme->looks[role].paper = draft.looks[BACKGROUND].ink;
    }
    return true;
}

const char *ct_theme_after(const char *name)
{
    for (size_t i = 0; i + 1 < CT_COUNT(builtins); i++)
        if (strcasecmp(name, builtins[i].name) == 0)
            return builtins[i + 1].name;
    return builtins[0].name;
}

/* xterm's palette: from 16 a cube of six levels, and from 232 greys. */
static int32_t palette_colour(int index)
{
    static const int levels[] = { 0, 95, 135, 175, 215, 255 };
    if (index >= 232)
        return (8 + 10 * (index - 232)) * 0x010101;
    index -= 16;
    return levels[index / 36] << 16 | levels[index / 6 % 6] << 8 | levels[index % 6];
}

/* With eight colours only the hue can be kept: each channel is on if it is among the stronger. */
static int basic_colour(int32_t colour)
{
    enum {
        BLACK = 0,
        WHITE = 7
    };
    int red = channel(colour, 2), green = channel(colour, 1), blue = channel(colour, 0);
    int most = CT_MAX(red, CT_MAX(green, blue)), least = CT_MIN(red, CT_MIN(green, blue));
    int middle = (most + least) / 2;
    if (most - least < 32)
        return most >= 0xe0 ? WHITE : most <= 0x30 ? BLACK : CT_DEFAULT_COLOUR;
    return (red > middle) | (green > middle) << 1 | (blue > middle) << 2;
}

int ct_terminal_colour(int32_t colour, int colours)
{
    if (colour == CT_DEFAULT_COLOUR)
        return CT_DEFAULT_COLOUR;
    if (colour & CT_PALETTE_COLOUR) {
        int index = colour & 0xff;
        if (index < colours && colours <= 256)
            return index;
        if (index < 16)
            return index % 8;
        colour = palette_colour(index);
    }
    if (colours < 256)
        return basic_colour(colour);
    if (colours > 0xffff)
        return CT_MAX(colour, 8); /* a direct-colour terminal takes the lowest numbers as names */
    int best = 0, least = INT32_MAX;
    for (int index = 16; index < 256; index++) {
        int distance = 0;
        for (int i = 0; i < 3; i++) {
            int apart = channel(colour, i) - channel(palette_colour(index), i);
            distance += apart * apart;
        }
        best = distance < least ? index : best;
        least = CT_MIN(least, distance);
    }
    return best;
}
