/* The sources that name a debug server. They keep the link alive, and tell what befalls the core.
 */
#include "sources/mcu/mcu.h"

#include "base/clock.h"
#include "base/units.h"
#include "sources/log/lines.h"
#include "sources/mcu/fault.h"
#include "sources/sources.h"

#include <syslog.h>

/* After a reset nothing is counted or traced until it has been noticed. */
#define LONGEST_POLL_NS (100 * CT_MS)

static char *endpoint_of(const ct_strings *given, const char *usual_port, struct ct_error *err)
{
    const char *host = ct_or(ct_strings_value(given, "host"), "127.0.0.1");
    const char *port = ct_or(ct_strings_value(given, "port"), usual_port);
    const char *path = ct_strings_value(given, "socket");
    int64_t number;
    if (path)
        return ct_format("%s%s", strchr(path, '/') ? "" : "./", path);
    if (!port)
        ct_reject(err, "write -s qemu,port=PORT, with the port given to -qmp",
                  "QMP has no usual port");
    else if (!*host || strchr(host, '/'))
        ct_reject(err, "give a name or an address", "`%s` is not a host", host);
    else if (ct_parse_integer(port, 1, UINT16_MAX, &number, err) || ct_error_within(err, "port"))
        return ct_format(strchr(host, ':') && *host != '[' ? "[%s]:%d" : "%s:%d", host,
                         (int)number);
    return NULL;
}

bool ct_server_configure(const struct ct_source *server, const ct_strings *given,
                         struct ct_mcu_options *options, struct ct_error *err)
{
    bool is_qemu = server == &ct_qemu_source, is_passive;
    if (!ct_parse_switch("device", ct_strings_value(given, "device"), &options->reads_devices,
                         err) ||
        !ct_parse_switch("passive", ct_strings_value(given, "passive"), &is_passive, err))
        return false;
    char *endpoint = endpoint_of(given, is_qemu ? NULL : "6666", err);
    if (endpoint)
        options->link = ct_link_new(is_qemu      ? &ct_qmp_protocol
                                    : is_passive ? &ct_passive_openocd_protocol
                                                 : &ct_openocd_protocol,
                                    endpoint);
    free(endpoint);
    return options->link;
}

enum core_state {
    RUNNING,
    HALTED,
    LOCKED_UP
};

static const struct ct_signal state_signal = {
    .name = "mcu.state",
    .help = "Whether the core runs, has been halted by a debugger, or has locked up",
    .kind = CT_STATE,
    .flags = CT_SAMPLED,
};

static const struct ct_signal reset_signal = {
    .name = "mcu.reset",
    .help = "Resets of the core",
    .kind = CT_EVENT,
};

struct ct_self {
    struct ct_mcu *mcu;
    ct_track_id state, resets, log;
    struct ct_link_state told;
    uint32_t checked_epoch, told_fault;
};

static bool open_source(struct ct_host *host, struct ct_error *err)
{
    (void)err;
    struct ct_self *self = host->self = ct_new(struct ct_self);
    self->mcu = ct_mcu_of(host->target);
    self->state = host->track(host, &state_signal, NULL, NULL);
    host->label(host, self->state, RUNNING, "running");
    host->label(host, self->state, HALTED, "halted");
    host->label(host, self->state, LOCKED_UP, "locked up");
    self->resets = host->track(host, &reset_signal, NULL, NULL);
    self->log = ct_log_track(host, "log.mcu", "What befell the core and the link to it");
    host->poll_every(host, CT_MIN(host->interval_ns, LONGEST_POLL_NS));
    return true;
}

static void say(struct ct_host *host, ct_track_id track, int priority, const char *text)
{
    ct_emit(host, track, (struct ct_sample){ .value.i = priority, .text = text });
}

static void tell_changes(struct ct_host *host, const struct ct_link_state *link)
{
    struct ct_self *self = host->self;
    if (link->is_up != self->told.is_up)
        say(host, self->log, link->is_up ? LOG_INFO : LOG_WARNING,
            link->is_up ? "connected to the debug server" : link->failure.cause);
    for (uint32_t reset = self->told.resets; reset != link->resets; reset++) {
        say(host, self->resets, LOG_WARNING, "the core was reset");
        host->urgent(host);
    }
    self->told = *link;
}

static bool poll_source(struct ct_host *host, struct ct_error *err)
{
    struct ct_self *self = host->self;
    uint32_t dhcsr;
    bool is_known = ct_mcu_ask(self->mcu, CT_TRANSFER_STATE, &dhcsr);
    struct ct_link_state link = ct_link_state(ct_mcu_link(self->mcu));
    tell_changes(host, &link);
    if (!link.is_up) {
        *err = link.failure;
        return false;
    }
    if (!is_known)
        return ct_fail(err, "check the board's power and the probe's cable",
                       "the debug server cannot reach the core");
    ct_emit_unsigned(host, self->state,
                     dhcsr & CT_DHCSR_LOCKUP ? LOCKED_UP
                     : dhcsr & CT_DHCSR_HALT ? HALTED
                                             : RUNNING);
    ct_fault_poll(host, self->mcu, dhcsr & CT_DHCSR_LOCKUP, &self->told_fault);
    /* New firmware comes with a reset. */
    if (ct_mcu_is_renewed(self->mcu, &self->checked_epoch))
        host->problem(host, "elf", ct_mcu_check_code(self->mcu, err) ? NULL : err);
    return true;
}

static void close_source(struct ct_host *host)
{
    free(host->self);
}

/* clang-format off */
#define HOST_OPTION { "host", "where the server runs (127.0.0.1)" }
#define DEVICE_OPTION { "device", "yes lets any watch read a peripheral" }
#define CHIPS_OPTION { "chips", "an INI file of further counters for -e" }
#define SERVER .version = CT_SOURCE_VERSION, .size = sizeof(struct ct_source), \
    .flags = CT_SOURCE_FROM_START, .open = open_source, .poll = poll_source, .close = close_source
/* clang-format on */

const struct ct_source ct_openocd_source = {
    SERVER,
    .name = "openocd",
    .help = "A Cortex-M core through OpenOCD, with --elf FILE",
    .options =
        (const struct ct_option[]){
            HOST_OPTION,
            { "port", "its Tcl port (6666), never its GDB port" },
            DEVICE_OPTION,
            CHIPS_OPTION,
            { "passive", "yes reads the counters as the firmware runs them, and enables none" },
            { "reset", "yes sets the counters to zero when they are chosen" },
            { NULL, NULL } },
};

const struct ct_source ct_qemu_source = {
    SERVER,
    .name = "qemu",
    .help = "A Cortex-M core under QEMU, with --elf FILE",
    .options = (const struct ct_option[]){ HOST_OPTION,
                                           { "port", "its QMP port" },
                                           { "socket", "or its QMP socket" },
                                           DEVICE_OPTION,
                                           CHIPS_OPTION,
                                           { NULL, NULL } },
};
