/* What the keys about functions do, on whichever screen they are pressed. */
#pragma once

#include "tui/app.h"

/* Shows the Functions screen and acts there. False if the action is not about functions. */
bool ct_functions_act(struct ct_app *app, enum ct_action action);
