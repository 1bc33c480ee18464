/* The commands. Each returns the program's exit status. */
#pragma once

#include "base/file.h"
#include "engine/settings.h"
#include "recording/recording.h"

enum {
    CT_EXIT_MISSED = 1, /* a goal or a gate */
    CT_EXIT_ERROR = 2,
    CT_EXIT_INTERRUPTED = 130, /* as a shell gives death by SIGINT */
};

struct ct_invocation {
    struct ct_settings settings;
    ct_strings operands;
    size_t before_vs; /* the number of operands before --vs, or 0 without it */
};

int ct_command_live(struct ct_invocation *invocation);
int ct_command_demo(struct ct_invocation *invocation);
int ct_command_record(struct ct_invocation *invocation);
int ct_command_stat(struct ct_invocation *invocation);
int ct_command_report(struct ct_invocation *invocation);
int ct_command_diff(struct ct_invocation *invocation);
int ct_command_compare(struct ct_invocation *invocation);
int ct_command_export(struct ct_invocation *invocation);
int ct_command_annotate(struct ct_invocation *invocation);
int ct_command_list(struct ct_invocation *invocation);
int ct_command_doctor(struct ct_invocation *invocation);

/* Prints an error's cause and remedy, and returns CT_EXIT_ERROR. One with no cause has been
 * printed already. */
int ct_complain(const struct ct_error *err);
/* The same with the rule, and a caret under the place. */
int ct_complain_of_slip(const struct ct_slip *slip);
/* Says on standard error what is missing from a recording. */
void ct_warn_of_damage(const char *operand, const struct ct_model *model);
/* One filtered line on standard error. */
CT_PRINTF(1, 2) void ct_remark(const char *format, ...);
/* Says which goals are not met, and returns CT_EXIT_MISSED if there are any. */
int ct_tell_missed_goals(const struct ct_model *model);

/* A RANGE operand, opened. */
struct ct_opened {
    struct ct_recording *recording; /* for the caller to close */
    struct ct_range range;
    const char *selector; /* what followed the @, or NULL; points into the operand */
};

/* Applies --only, -m, --history and the rules. A name that is a file as it stands is never split at
 * an @. */
bool ct_open_range(struct ct_opened *opened, const char *operand,
                   const struct ct_settings *settings, bool lazily, struct ct_error *err);
