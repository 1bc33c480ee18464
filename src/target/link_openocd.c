/*
 * OpenOCD's Tcl port. An answer has no status, and some failures answer with nothing, so every
 * command runs inside `catch` and is answered with "STATUS RESULT".
 *
 * OpenOCD reads DHCSR before each command, which clears the bit that tells of a reset, and it tells
 * its clients only of resets that it was asked for. But after any reset it clears DCRDR, a scratch
 * register of the debugger's. So a mark is left in that register's upper half, and looked for.
 */
#include "target/cortex_m.h"
#include "target/link.h"

#define MARK 0xc7c7U

static void ask_state(ct_bytes *out, bool marks)
{
    ct_link_put(out, "apply {{} {lassign [read_memory 0x%x 32 3] state - data;", CT_DHCSR);
    if (marks) {
        ct_link_put(
            out, "if {$data >> 16 != 0x%x && [[target current] cget -type] eq {cortex_m}} {", MARK);
        ct_link_put(out, "write_memory 0x%x 32 [expr {$data & 0xffff | 0x%x0000}];", CT_DCRDR,
                    MARK);
        ct_link_put(out, "if {[read_memory 0x%x 32 1] >> 16 == 0x%x} {lappend state unmarked}};",
                    CT_DCRDR, MARK);
    }
    ct_link_put(out, "set state}}");
}

static void ask(ct_bytes *out, const struct ct_transfer *transfer, bool marks)
{
    ct_link_put(out, "list [catch {");
    switch (transfer->kind) {
    case CT_TRANSFER_READ:
        ct_link_put(out, "read_memory 0x%x %d %d", transfer->address, 8 * transfer->width,
                    transfer->count);
        break;
    case CT_TRANSFER_WRITE:
        ct_link_put(out, "write_memory 0x%x 32 0x%x", transfer->address, *transfer->values);
        break;
    case CT_TRANSFER_PC:
        ct_link_put(out, "read_memory 0x%x 32 1", CT_DWT_PCSR);
        break;
    case CT_TRANSFER_STATE:
        ask_state(out, marks);
        break;
    case CT_TRANSFER_HELLO:
        /* Before 0.12 there is no read_memory. */
        ct_link_put(out, "tcl_notifications on; if {[info commands read_memory] eq {}} error");
        break;
    case CT_TRANSFER_GOODBYE:
        if (marks)
            ct_link_put(out, "if {[read_memory 0x%x 32 1] == 0x%x0000} {write_memory 0x%x 32 0}",
                        CT_DCRDR, MARK, CT_DCRDR);
    }
    ct_link_put(out, "} countertop] $countertop");
}

static void ask_and_mark(ct_bytes *out, const struct ct_transfer *transfer)
{
    ask(out, transfer, true);
}

static void ask_passively(ct_bytes *out, const struct ct_transfer *transfer)
{
    ask(out, transfer, false);
}

static enum ct_link_message hear(const char *message, struct ct_transfer *transfer)
{
    if (ct_starts_with(message, "type "))
        return ct_starts_with(message, "type target_reset")             ? CT_MESSAGE_RESET
               : strstr(message, "halted") || strstr(message, "resume") ? CT_MESSAGE_DEBUGGED
                                                                        : CT_MESSAGE_NEWS;
    char *result;
    long status = strtol(message, &result, 10);
    if (result == message || *result != ' ')
        return CT_MESSAGE_NONSENSE;
    if (status == 0 && transfer->kind == CT_TRANSFER_WRITE)
        transfer->is_done = true;
    else if (status == 0)
        ct_transfer_take_values(transfer, result);
    return transfer->is_done && strstr(result, "unmarked") ? CT_MESSAGE_UNMARKED
                                                           : CT_MESSAGE_ANSWER;
}

#define OPENOCD                                                                                 \
    .server = "OpenOCD",                                                                        \
    .remedy = "start OpenOCD 0.12 or later, and give its Tcl port as port=; it is tried again", \
    .terminator = '\x1a', .hear = hear

const struct ct_protocol ct_openocd_protocol = { OPENOCD, .ask = ask_and_mark };
const struct ct_protocol ct_passive_openocd_protocol = { OPENOCD, .ask = ask_passively };
