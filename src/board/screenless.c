/* What a board's static recorder has in place of the dashboard and the dynamic loader. */
#include "cli/cli.h"
#include "tui/wall.h"

bool ct_wall_check(const struct ct_settings *settings, struct ct_error *err)
{
    (void)settings;
    return ct_reject(err,
                     "on another machine, run `ssh -n BOARD countertop record -o - | countertop -`",
                     "this is the recorder for boards, which has no screen");
}

int ct_command_live(struct ct_invocation *invocation)
{
    struct ct_error err;
    ct_wall_check(&invocation->settings, &err);
    return ct_complain(&err);
}

int ct_command_demo(struct ct_invocation *invocation)
{
    return ct_command_live(invocation);
}

/* A static glibc can load only libraries of its own version, and crashes on others. The linker's
 * --wrap sends the calls here. */
void *__wrap_dlopen(const char *path, int flags);
char *__wrap_dlerror(void);

void *__wrap_dlopen(const char *path, int flags)
{
    (void)path, (void)flags;
    return NULL;
}

char *__wrap_dlerror(void)
{
    return "the static recorder for boards cannot load libraries";
}
