/*
 * A run whose subject is a microcontroller, as it is once the settings name a source that reaches
 * one. The core becomes the target, this machine's own sources stay off unless they are named, and
 * those that would count or profile a process have stand-ins.
 */
#pragma once

#include "engine/agent.h"
#include "engine/settings.h"

struct ct_firmware {
    bool is_wanted, has_swo;
    char *elf;                      /* or NULL */
    char *name;                     /* borrowed; shown as the workload's */
    const struct ct_source *server; /* or NULL */
    ct_strings server_options, swo_options;
};

/* It is to be finished even on failure. */
bool ct_firmware_init(struct ct_firmware *firmware, const struct ct_settings *settings,
                      struct ct_error *err);
void ct_firmware_fini(struct ct_firmware *firmware);

/* Leaves *target alone if no microcontroller is wanted. */
bool ct_firmware_target(const struct ct_firmware *firmware, struct ct_target **target,
                        struct ct_error *err);
/* The source itself, unless a microcontroller needs another. */
const struct ct_source *ct_firmware_stand_in(const struct ct_firmware *firmware,
                                             const struct ct_source *source);
/* An agent for the source or its stand-in, which also gets the server's options. Takes over the
 * options, which may be NULL. */
struct ct_agent *ct_firmware_agent(const struct ct_firmware *firmware,
                                   const struct ct_source *source, struct ct_agency *agency,
                                   ct_strings *options);
