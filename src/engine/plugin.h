/* Finding the source that a user names, built in or a plugin. */
#pragma once

#include "engine/settings.h"

/* NULL if there is none of that name. */
const struct ct_source *ct_source_builtin(const char *name);
/* Takes "NAME[,KEY=VALUE...]" or "PATH.so[,...]", and appends the options as KEY=VALUE unless
 * that list is NULL. A plugin stays loaded. */
const struct ct_source *ct_source_find(const char *wish, ct_strings *options, struct ct_error *err);
/* Whether the settings load a plugin that takes items, for each that they give items to. */
bool ct_plugins_check_items(const struct ct_settings *settings, struct ct_error *err);
/* Whether a signal of the source could match one of the globs. */
bool ct_source_may_match(const struct ct_source *source, const ct_strings *globs);
