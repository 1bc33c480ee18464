#include "base/units.h"
#include "cli/cli.h"

/* A name must still mean the snapshot when it stands in a RANGE. */
static bool check_name(const char *name, struct ct_error *err)
{
    int64_t ns;
    if (!*name || strstr(name, "..") || strchr(name, '@'))
        return ct_reject(err, "choose a name that is not empty, and has no `..` or `@`",
                         "`%s` cannot name a snapshot", name);
    if (ct_streq(name, "start") || ct_streq(name, "end") ||
        ct_parse_duration(name + (*name == '-'), &ns, err))
        return ct_reject(err, "choose another name", "`%s` would be taken for a time", name);
    return true;
}

static bool annotate(const struct ct_invocation *invocation, struct ct_error *err)
{
    static const char usage[] = "as in `countertop annotate run.ctr@2.5s --name spike --note TEXT`";
    const struct ct_settings *settings = &invocation->settings;
    if (invocation->operands.count != 1)
        return ct_reject(err, usage, "annotate takes one FILE@SNAPSHOT or FILE@TIME");
    const char *operand = invocation->operands.at[0];
    char *path = ct_operand_path(operand);
    const char *at = operand + strlen(path);
    bool ok = (*at && at[1]) || ct_reject(err, usage, "%s names no snapshot or time", operand);
    ok = ok && (!settings->name || check_name(settings->name, err)) &&
         ct_recording_annotate(path, at + 1, settings->name, settings->note, err);
    free(path);
    return ok;
}

int ct_command_annotate(struct ct_invocation *invocation)
{
    struct ct_error err;
    return annotate(invocation, &err) ? 0 : ct_complain(&err);
}
