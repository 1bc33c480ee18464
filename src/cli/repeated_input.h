/* Gives every run of a repeated command the same standard input, or says why it cannot. A file is
 * rewound. A pipe, socket or terminal cannot be, so it is left to the command and watched for
 * reads: many commands inherit one and never use it. */
#pragma once

#include "base/base.h"

struct ct_repeated_input {
    off_t start_offset; /* -1 if standard input cannot seek */
    int unread_bytes;   /* that were waiting in it before the first run */
    int inotify_fd;     /* reports reads from it; -1 if it can seek */
};

void ct_repeated_input_init(struct ct_repeated_input *input);
void ct_repeated_input_fini(struct ct_repeated_input *input);

/* Call between two runs. Fails if the earlier one consumed input that cannot be read again. */
[[nodiscard]] bool ct_repeated_input_rewind(const struct ct_repeated_input *input,
                                            struct ct_error *err);
