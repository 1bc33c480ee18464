/* Running programs as a user would, through the shell. */
#pragma once

#include "base/base.h"

/* Commands run in the scratch folder, which is also their home, with the build folder first in
 * PATH and the source tree in $SOURCE. Texts last as long as the test. */
struct ran {
    int status; /* as a shell gives it */
    const char *out, *err;
};

CT_PRINTF(1, 2) struct ran run(const char *format, ...);
/* The standard output of a command that must succeed. */
CT_PRINTF(1, 2) const char *run_ok(const char *format, ...);

/* Starts a command in the background; begin it with `exec` for the id to be its own. */
CT_PRINTF(1, 2) pid_t run_start(const char *format, ...);
int run_wait(pid_t pid);
/* Repeats a command until it succeeds. The test fails if it has not in half a minute. */
CT_PRINTF(1, 2) void run_until(const char *format, ...);

/* Goes before a command to run it as an ordinary user, if the test runs as root. It lets that user
 * into the scratch folder. */
const char *as_user(void);

/* Checks that a command ends with status 2, and says this on standard error. */
void expect_refused(const char *command, const char *why);

/* These are function calls so that a temporary argument, such as ct_show(...).text, lives long
 * enough. */
#define expect_has(text, part) expect_substring(text, part, __FILE__, __LINE__)
#define expect_lacks(text, part) expect_no_substring(text, part, __FILE__, __LINE__)
void expect_substring(const char *text, const char *part, const char *file, int line);
void expect_no_substring(const char *text, const char *part, const char *file, int line);
