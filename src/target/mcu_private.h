/* What the files of the microcontroller target share. */
#pragma once

#include "target/kind.h"
#include "target/mcu.h"

struct ct_claim {
    const void *owner;
    struct ct_bits bits;
    uint32_t original; /* before any owner's change */
};

/* A peripheral's register that the user has asked for. */
struct ct_device_range {
    uint32_t address, size;
};

struct ct_comparator {
    uint8_t size; /* 0 while no watch has it */
    CT_VEC(struct ct_access) waiting;
};

struct ct_mcu {
    struct ct_target target;
    struct ct_module *firmware; /* or NULL */
    struct ct_link *link;       /* or NULL */
    double clock_hz;
    bool has_swo, reads_devices;

    pthread_mutex_t claims_lock; /* held across requests to the server */
    CT_VEC(struct ct_claim) claims;

    pthread_mutex_t lock; /* guards the rest */
    CT_VEC(struct ct_device_range) devices;
    struct ct_comparator comparators[CT_TRACED_COMPARATORS];
    int bell; /* rings when many accesses are waiting */
};

struct ct_tracer *ct_mcu_new_tracer(struct ct_target *target, struct ct_error *err);
