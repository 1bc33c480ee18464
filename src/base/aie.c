#include "base/aie.h"

const struct ct_signal ct_aie_state_signal = {
    .name = "aie.tile.state",
    .help = "What an AI Engine core is doing",
    .kind = CT_STATE,
    .flags = CT_SAMPLED,
};

const struct ct_signal ct_aie_error_signal = {
    .name = "aie.error",
    .help = "An error that an AI Engine tile has raised",
    .kind = CT_EVENT,
};

const char *const ct_aie_state_labels[CT_AIE_STATES] = {
    "off",           "busy",   "memory stall", "lock stall", "stream stall",
    "cascade stall", "halted", "error",        "done",
};

enum ct_aie_state ct_aie_state_of(const char *status)
{
    /* A core that is done or disabled keeps the stall bits that it last had, so order matters. */
    static const struct {
        const char *word;
        enum ct_aie_state state;
    } words[] = {
        { "error_halt", CT_AIE_ERROR },
        { "ecc_error_stall", CT_AIE_ERROR },
        { "core_done", CT_AIE_DONE },
        { "disabled", CT_AIE_OFF },
        { "reset", CT_AIE_OFF },
        { "debug_halt", CT_AIE_HALTED },
        { "lock_stall", CT_AIE_STALL_LOCK },
        { "stream_stall", CT_AIE_STALL_STREAM },
        { "cascade_stall", CT_AIE_STALL_CASCADE },
        { "_stall", CT_AIE_STALL_MEMORY },
        { "enable", CT_AIE_BUSY },
    };
    for (size_t i = 0; i < CT_COUNT(words); i++)
        if (strcasestr(status, words[i].word))
            return words[i].state;
    return CT_AIE_OFF;
}
