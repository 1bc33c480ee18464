#include "cli/command_line.h"

#include "base/file.h"

#include <wordexp.h>

/* Returns false if only a shell can run the text. */
static bool split_words(ct_strings *words, const char *text)
{
    /* An expansion must happen anew for each run. wordexp refuses the operators itself. */
    wordexp_t expansion;
    if (strpbrk(text, "$`*?[#") || wordexp(text, &expansion, WRDE_NOCMD) != 0)
        return false;
    for (size_t i = 0; i < expansion.we_wordc; i++)
        ct_strings_add(words, expansion.we_wordv[i]);
    wordfree(&expansion);
    /* The first word may be an assignment, a keyword or a builtin. */
    char *path = words->count ? ct_command_path(words->at[0]) : NULL;
    bool is_program = path;
    free(path);
    return is_program;
}

bool ct_command_lines_parse(ct_command_lines *lines, const ct_strings *texts, struct ct_error *err)
{
    bool needs_shell = false;
    ct_each(text, texts) {
        if (!(*text)[strspn(*text, " \t\n")])
            return ct_reject(err, "check the variables in the command line", "command %td is empty",
                             text - texts->at + 1);
        needs_shell |= !split_words(ct_push(lines, (ct_strings){}), *text);
    }
    for (size_t i = 0; i < lines->count; i++) {
        ct_strings *words = &lines->at[i];
        if (needs_shell) {
            ct_strings_free(words);
            ct_strings_add(words, "sh");
            ct_strings_add(words, "-c");
            ct_strings_add(words, texts->at[i]);
        }
        ct_push(words, NULL);
    }
    return true;
}

void ct_command_lines_free(ct_command_lines *lines)
{
    ct_each(words, lines)
        ct_strings_free(words);
    ct_vec_free(lines);
}
