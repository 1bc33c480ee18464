/* The state of an AI Engine core, which both its driver and XRT's files give as a list of words. */
#pragma once

#include "base/base.h"

enum ct_aie_state {
    CT_AIE_OFF,
    CT_AIE_BUSY,
    CT_AIE_STALL_MEMORY,
    CT_AIE_STALL_LOCK,
    CT_AIE_STALL_STREAM,
    CT_AIE_STALL_CASCADE,
    CT_AIE_HALTED,
    CT_AIE_ERROR,
    CT_AIE_DONE,
    CT_AIE_STATES,
};

extern const struct ct_signal ct_aie_state_signal, ct_aie_error_signal;
extern const char *const ct_aie_state_labels[CT_AIE_STATES];

/* From "enabled|east_lock_stall", or the same with commas. */
enum ct_aie_state ct_aie_state_of(const char *status);
