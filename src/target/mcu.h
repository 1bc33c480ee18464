/*
 * A microcontroller as a target: a Cortex-M core behind a debug server, its firmware's ELF file,
 * and its trace output. Each of the three may be absent. The core is never halted.
 */
#pragma once

#include "target/cortex_m.h"
#include "target/link.h"
#include "target/trace.h"

struct ct_mcu_options {
    const char *elf;      /* or NULL */
    struct ct_link *link; /* or NULL; taken over, also on failure */
    double clock_hz;      /* the core's, or 0 if it is unknown */
    bool has_swo;         /* a source decodes its trace, and passes on the accesses */
    bool reads_devices;   /* any watch may name a peripheral */
};

struct ct_target *ct_target_new_mcu(const struct ct_mcu_options *options, struct ct_error *err);
/* NULL if the target is NULL or of another kind. */
struct ct_mcu *ct_mcu_of(struct ct_target *target);
struct ct_link *ct_mcu_link(const struct ct_mcu *mcu);
bool ct_mcu_has_swo(const struct ct_mcu *mcu);
double ct_mcu_clock_hz(const struct ct_mcu *mcu);

/* True once for each connection and each reset, after which registers must be set again. *epoch
 * is the caller's memory of that, and starts as 0. */
bool ct_mcu_is_renewed(const struct ct_mcu *mcu, uint32_t *epoch);

/* False, with the warning, if code that can be read from the core differs from the ELF file's. */
bool ct_mcu_check_code(struct ct_mcu *mcu, struct ct_error *err);
/* Whether a sampled PC is just after WFI or WFE, as that of a sleeping core is. */
bool ct_mcu_is_idle_at(struct ct_mcu *mcu, uint32_t pc);

/* ---- Registers ---- */

/* For CT_TRANSFER_PC and CT_TRANSFER_STATE. */
bool ct_mcu_ask(struct ct_mcu *mcu, enum ct_transfer_kind what, uint32_t *value);
bool ct_mcu_peek(struct ct_mcu *mcu, uint32_t address, uint32_t *value);
bool ct_mcu_poke(struct ct_mcu *mcu, uint32_t address, uint32_t value);

/* Some bits of a register, and what they should be. */
struct ct_bits {
    uint32_t address, mask, value;
    uint32_t clear_address; /* where bits are cleared, if writing the register only sets them */
};

static inline bool ct_bits_hold(struct ct_bits bits, uint32_t word)
{
    return !((word ^ bits.value) & bits.mask);
}

enum ct_claim_result {
    CT_CLAIMED,
    CT_CLAIM_UNHEARD, /* the server is not there */
    CT_CLAIM_IGNORED, /* the bits did not take: the hardware lacks them */
    CT_CLAIM_TAKEN,   /* another owner needs them otherwise */
};

/* Changes just these bits until the owner, which is any address, lets go. */
enum ct_claim_result ct_mcu_claim(struct ct_mcu *mcu, const void *owner, struct ct_bits bits);
/* Puts back what the owner changed, in reverse order, unless another owner still needs it or
 * someone else has changed it since. */
void ct_mcu_release(struct ct_mcu *mcu, const void *owner);
/* Claims what any trace packet needs, and then these bits of DWT_CTRL. */
bool ct_mcu_claim_trace(struct ct_mcu *mcu, const void *owner, uint32_t mask, uint32_t value,
                        struct ct_error *err);

/* ---- Data trace, for the source that decodes SWO ---- */

/* The size of the variable that a watch has on a comparator, or 0. */
uint8_t ct_mcu_traced_size(struct ct_mcu *mcu, unsigned comparator);
void ct_mcu_put_accesses(struct ct_mcu *mcu, unsigned comparator, const struct ct_access *accesses,
                         size_t count);
/* Whether the watches have yet to collect a good many. */
bool ct_mcu_has_backlog(struct ct_mcu *mcu);
