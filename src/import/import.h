/* Other tools' files, turned into the stream: Vitis/XRT profiles and value change dumps. */
#pragma once

#include "model/model.h"

/* Whether a file, or a folder of them, is for ct_import_path and not a recording. */
bool ct_import_claims(const char *path);

/* Feeds it to a model: into the model's last run if it has one, and else as a run of its own. What
 * is missing from it is told in the statuses. `only` holds globs, and may be empty. */
bool ct_import_path(struct ct_model *model, const char *path, const ct_strings *only,
                    struct ct_error *err);
