#include "model/rules/state_class.h"

#include "base/vec.h"

#include <ctype.h>
#include <strings.h>

enum match {
    WHOLE_LABEL,
    ANY_WORD,
    LAST_WORD, /* for a word that can also qualify another: FIFO_FULL, but not FULL_SPEED */
};

/* The first row that matches decides. */
static const struct pattern {
    enum match match;
    enum ct_state_class state_class;
    const char *texts[8];
} patterns[] = {
    { WHOLE_LABEL, CT_CLASS_READY, { "waiting for a CPU" } },
    { WHOLE_LABEL, CT_CLASS_STALLED, { "on a full pipe or socket" } },
    { WHOLE_LABEL, CT_CLASS_STARVED, { "on a pipe or socket", "on a condition" } },
    { ANY_WORD, CT_CLASS_STALLED, { "stall", "stalls", "stalled", "stalling", "blocked" } },
    { ANY_WORD, CT_CLASS_STARVED, { "starve", "starved", "starving", "starvation" } },
    { ANY_WORD, CT_CLASS_ASLEEP, { "sleep", "sleeping", "asleep" } },
    { ANY_WORD, CT_CLASS_IDLE, { "idle", "stopped", "disabled", "halted", "crashed", "offline" } },
    { LAST_WORD, CT_CLASS_STALLED, { "lock", "full" } },
    { LAST_WORD, CT_CLASS_STARVED, { "empty" } },
    { LAST_WORD, CT_CLASS_IDLE, { "off", "done", "halt", "error", "crash" } },
};

/* A word is a run of letters, and ends where camelCase starts another. */
static ct_strings split_words(const char *label)
{
    ct_strings words = {};
    for (const char *start = label; *start;) {
        size_t length = 0;
        while (isalpha((unsigned char)start[length])) {
            length++;
            if (islower((unsigned char)start[length - 1]) && isupper((unsigned char)start[length]))
                break;
        }
        if (length)
            ct_push(&words, ct_strndup(start, length));
        start += CT_MAX(length, 1);
    }
    return words;
}

static bool has_text(const struct pattern *pattern, const char *text)
{
    for (const char *const *known = pattern->texts; *known; known++)
        if (strcasecmp(*known, text) == 0)
            return true;
    return false;
}

static bool is_negation(const char *word)
{
    return has_text(&(struct pattern){ .texts = { "no", "non", "not" } }, word);
}

static bool matches_pattern(const struct pattern *pattern, const char *label,
                            const ct_strings *words)
{
    if (pattern->match == WHOLE_LABEL)
        return has_text(pattern, label);
    for (size_t i = 0; i < words->count; i++) {
        bool is_eligible = pattern->match == ANY_WORD || i + 1 == words->count;
        if (is_eligible && has_text(pattern, words->at[i]) && !(i && is_negation(words->at[i - 1])))
            return true;
    }
    return false;
}

enum ct_state_class ct_classify_state(const char *label)
{
    if (!label)
        return CT_CLASS_BUSY;
    ct_strings words = split_words(label);
    size_t index = 0;
    while (index < CT_COUNT(patterns) && !matches_pattern(&patterns[index], label, &words))
        index++;
    ct_strings_free(&words);
    return index < CT_COUNT(patterns) ? patterns[index].state_class : CT_CLASS_BUSY;
}
