/* INI files, read the same way whoever saved them. */
#pragma once

#include "base/base.h"

struct ct_ini_reader {
    /* Sections and keys arrive in lower case, with `_` as `-` in keys. A key before any section has
     * the section "". An error is reported with its file and line. */
    bool (*entry)(struct ct_ini_reader *reader, const char *section, const char *key,
                  const char *value, struct ct_error *err);
    int line; /* of the entry being read */
};

bool ct_ini_read_file(struct ct_ini_reader *reader, const char *path, struct ct_error *err);
/* name stands for the file in messages. */
bool ct_ini_read_text(struct ct_ini_reader *reader, const char *name, const char *text,
                      struct ct_error *err);

/* Reads what is built in, then the user's own NAME.ini if there is one, and then path unless it is
 * NULL. */
bool ct_ini_read_layers(struct ct_ini_reader *reader, const char *name, const char *built_in,
                        const char *path, struct ct_error *err);

/* Builds a file of the source tree into the program, as a string. */
#define CT_EMBED(symbol, path)                                           \
    __asm__(".pushsection .rodata\n" #symbol ":\n.incbin \"" path "\"\n" \
            ".byte 0\n.popsection");                                     \
    extern const char symbol[] /* NOLINT(bugprone-macro-parentheses) */
