/* The registers are those of the Armv7-M System Control Block. Reading them changes nothing. */
#include "sources/mcu/fault.h"

#include "base/evidence.h"

#include <inttypes.h>
#include <syslog.h>

#define ICSR 0xE000ED04U
#define ICSR_VECTACTIVE 0x1FFU
#define CFSR 0xE000ED28U
#define CFSR_MMARVALID (1U << 7)
#define CFSR_BFARVALID (1U << 15)
#define MMFAR 0xE000ED34U
#define BFAR 0xE000ED38U

enum {
    HARD_FAULT = 3,
    SECURE_FAULT = 7,
    LOCKED_UP = 0x200, /* no exception has this number */
};

static const struct ct_signal fault_signal = {
    .name = "mcu.fault",
    .help = "Faults whose handler a poll found the core in",
    .kind = CT_EVENT,
};

/* A Cortex-M0 has no CFSR, and so gives no cause. */
static void describe_causes(struct ct_mcu *mcu, FILE *out)
{
    static const char *const causes[32] = {
        [0] = "executing from a forbidden address",
        [1] = "an access that the MPU forbids",
        [3] = "the MPU forbade unstacking",
        [4] = "the MPU forbade stacking",
        [8] = "a bus error on fetching an instruction",
        [9] = "a bus error on an access",
        [10] = "a bus error on an earlier write",
        [11] = "a bus error on unstacking",
        [12] = "a bus error on stacking",
        [16] = "an undefined instruction",
        [17] = "a jump out of Thumb state",
        [18] = "an invalid return from an exception",
        [19] = "an instruction for an absent or disabled coprocessor",
        [20] = "a stack overflow",
        [24] = "an unaligned access",
        [25] = "a division by zero",
    };
    uint32_t status, address;
    if (!ct_mcu_peek(mcu, CFSR, &status) || !status)
        return;
    for (size_t bit = 0; bit < CT_COUNT(causes); bit++)
        if (status >> bit & 1 && causes[bit])
            fprintf(out, CT_FINDING_BREAK "%s", causes[bit]);
    if (status & (CFSR_MMARVALID | CFSR_BFARVALID) &&
        ct_mcu_peek(mcu, status & CFSR_BFARVALID ? BFAR : MMFAR, &address))
        fprintf(out, CT_FINDING_BREAK "at address 0x%08" PRIx32, address);
    fprintf(out, CT_FINDING_BREAK "CFSR is 0x%08" PRIx32, status);
}

void ct_fault_poll(struct ct_host *host, struct ct_mcu *mcu, bool is_locked_up, uint32_t *told)
{
    static const char *const names[] = { "HardFault", "MemManage", "BusFault", "UsageFault",
                                         "SecureFault" };
    ct_track_id track = host->track(host, &fault_signal, NULL, NULL);
    uint32_t icsr = 0;
    if (!is_locked_up && !ct_mcu_peek(mcu, ICSR, &icsr))
        return;
    uint32_t active = is_locked_up ? LOCKED_UP : icsr & ICSR_VECTACTIVE;
    bool is_news =
        active != *told && (is_locked_up || (active >= HARD_FAULT && active <= SECURE_FAULT));
    char text[1024] = "";
    FILE *out = is_news ? fmemopen(text, sizeof text - 1, "w") : NULL;
    *told = active;
    if (!out)
        return;
    if (is_locked_up)
        fputs("the core has locked up", out);
    else
        fprintf(out, "the core is in its %s handler", names[active - HARD_FAULT]);
    describe_causes(mcu, out);
    fclose(out);
    ct_emit(host, track, (struct ct_sample){ .value.u = LOG_ERR, .text = text });
}
