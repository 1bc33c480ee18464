/* QEMU's QMP, which reads memory only through the commands of its human monitor, and never writes.
 */
#include "target/cortex_m.h"
#include "target/link.h"

#include <jansson.h>

#define MONITOR(line) \
    "{\"execute\":\"human-monitor-command\",\"arguments\":{\"command-line\":\"" line "\"}}"

static void ask(ct_bytes *out, const struct ct_transfer *transfer)
{
    static const char sizes[] = { [1] = 'b', [2] = 'h', [4] = 'w' };
    if (transfer->kind == CT_TRANSFER_READ)
        ct_link_put(out, MONITOR("x/%d%cx 0x%x"), transfer->count, sizes[transfer->width],
                    transfer->address);
    else if (transfer->kind == CT_TRANSFER_PC)
        ct_link_put(out, MONITOR("info registers"));
    else
        ct_link_put(out, "{\"execute\":\"%s\"}",
                    transfer->kind == CT_TRANSFER_HELLO ? "qmp_capabilities" : "query-status");
}

static void take_result(struct ct_transfer *transfer, const json_t *result)
{
    const char *text = ct_or(json_string_value(result), ""), *pc = strstr(text, "R15=");
    if (transfer->kind == CT_TRANSFER_READ || transfer->kind == CT_TRANSFER_HELLO) {
        ct_transfer_take_values(transfer, text);
    } else if (transfer->kind == CT_TRANSFER_PC && pc) {
        *transfer->values = (uint32_t)strtoul(pc + strlen("R15="), NULL, 16);
        transfer->is_done = true;
    } else if (transfer->kind == CT_TRANSFER_STATE) {
        *transfer->values = json_is_true(json_object_get(result, "running")) ? 0 : CT_DHCSR_HALT;
        transfer->is_done = true;
    }
}

static enum ct_link_message hear(const char *message, struct ct_transfer *transfer)
{
    json_t *object = json_loads(message, 0, NULL);
    const json_t *result = json_object_get(object, "return");
    const char *event = json_string_value(json_object_get(object, "event"));
    enum ct_link_message sort = result || json_object_get(object, "error") ? CT_MESSAGE_ANSWER
                                : event && ct_streq(event, "RESET")        ? CT_MESSAGE_RESET
                                : event || json_object_get(object, "QMP")  ? CT_MESSAGE_NEWS
                                                                           : CT_MESSAGE_NONSENSE;
    if (result)
        take_result(transfer, result);
    json_decref(object);
    return sort;
}

const struct ct_protocol ct_qmp_protocol = {
    .server = "QEMU",
    .remedy = "start QEMU with -qmp tcp:127.0.0.1:PORT,server=on,wait=off, and with no other "
              "client; it is tried again",
    .terminator = '\n',
    .ask = ask,
    .hear = hear,
};
