#include "model/rules/state_class.h"

#include "base/base.h"

#include <criterion/criterion.h>

Test(state_class, labels_match_by_whole_words)
{
    static const char *const labels[CT_CLASS_COUNT][16] = {
        [CT_CLASS_BUSY] = { "OFFLOAD", "BLOCK_COPY", "INSTALL", "CLOCK", "FULL_SPEED",
                            "OFF_CHIP_COPY", "PIPELINE", "ABANDONED", "NOT_EMPTY",
                            "ERROR_CORRECTION", "running", "on disk", "" },
        [CT_CLASS_READY] = { "waiting for a CPU" },
        [CT_CLASS_STALLED] = { "on a lock", "on a full pipe or socket", "lock stall",
                               "stall_memory", "FIFO_FULL", "OutputBlocked" },
        [CT_CLASS_STARVED] = { "on a pipe or socket", "on a condition", "stream_starved",
                               "Q_EMPTY" },
        [CT_CLASS_ASLEEP] = { "asleep", "DEEP_SLEEP" },
        [CT_CLASS_IDLE] = { "off", "ST_IDLE", "kIdle", "IDLE2", "POWER_OFF", "halted", "done",
                            "stopped" },
    };
    for (enum ct_state_class expected = CT_CLASS_BUSY; expected < CT_CLASS_COUNT; expected++)
        for (const char *const *label = labels[expected]; *label; label++)
            cr_expect_eq(ct_classify_state(*label), expected, "%s", *label);
    cr_expect_eq(ct_classify_state(NULL), CT_CLASS_BUSY);
}
