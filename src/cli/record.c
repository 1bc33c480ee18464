#include "cli/headless.h"

#include <unistd.h>

int ct_command_record(struct ct_invocation *invocation)
{
    struct ct_settings *settings = &invocation->settings;
    struct ct_error err;
    if (!settings->output && !settings->listen) {
        ct_reject(&err, "give -o FILE, -o DIR/, -o - or --listen PORT",
                  "record needs somewhere to write");
        return ct_complain(&err);
    }
    /* Without -n, ssh competes with the dashboard for the keyboard until it finds nobody reading.
     */
    if (ct_streq(ct_or(settings->output, ""), "-") && !settings->command &&
        !settings->sources.count) {
        int nothing = ct_open("/dev/null");
        if (nothing != STDIN_FILENO) {
            dup2(nothing, STDIN_FILENO);
            ct_close(&nothing);
        }
    }
    struct ct_engine *engine = ct_engine_new(settings, CT_TO_RECORD);
    struct ct_server *server = settings->listen ? ct_server_new(engine, &err) : NULL;
    if (settings->listen && !server)
        return ct_conclude(engine, ct_complain(&err));
    enum ct_run_outcome outcome = ct_run_headless(engine, server);
    ct_server_free(server);
    return ct_conclude_headless(engine, outcome);
}
