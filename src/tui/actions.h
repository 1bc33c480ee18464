/* What keys do, whichever screen is up. */
#pragma once

#include "tui/app.h"

void ct_act(struct ct_app *app, enum ct_action action);
/* Watches that process in place of the machine, or with 0 the machine again. */
void ct_act_attach(struct ct_app *app, pid_t pid);
/* The workload has exited, or the stream has closed. */
void ct_act_on_ending(struct ct_app *app);
