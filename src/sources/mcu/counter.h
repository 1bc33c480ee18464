/* One of a chip's counters, while it is chosen. */
#pragma once

#include "sources/mcu/chips.h"

struct ct_chip_counter {
    const struct ct_chip_entry *entry;
    size_t choosers; /* the items that take it in */
    bool is_armed, is_off;
    ct_track_id track;

    bool has_reading;
    uint32_t reading;
    int64_t read_ns; /* when the poll that took it began */
    uint64_t total;
};

typedef CT_VEC(struct ct_chip_counter *) ct_chip_counters;

/* Checks that the chip is the right one and, unless passive, enables the counter. */
enum ct_claim_result ct_chip_counter_arm(struct ct_chip_counter *counter, struct ct_mcu *mcu,
                                         bool is_passive, struct ct_error *err);
/* Puts its registers back as they were. */
void ct_chip_counter_disarm(struct ct_chip_counter *counter, struct ct_mcu *mcu);
void ct_chip_counter_zero(const struct ct_chip_counter *counter, struct ct_mcu *mcu);
void ct_chip_counter_declare(struct ct_chip_counter *counter, struct ct_host *host,
                             const char *item);

/* Reads them all in as few requests as it can, and emits a sample for each. */
void ct_chip_counters_read(const ct_chip_counters *counters, struct ct_host *host);
