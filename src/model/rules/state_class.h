/* What a state's label says that a pipeline stage is doing. doc/diagnosis.md lists the words. */
#pragma once

enum ct_state_class {
    CT_CLASS_BUSY,
    CT_CLASS_READY,
    CT_CLASS_STALLED,
    CT_CLASS_STARVED,
    CT_CLASS_ASLEEP,
    CT_CLASS_IDLE, /* stalled or starved, where the signal cannot tell which */
    CT_CLASS_COUNT
};

/* Matches whole labels and whole words, in any case. Any other label, or NULL, is busy. */
enum ct_state_class ct_classify_state(const char *label);
