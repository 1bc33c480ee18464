/* Which tracks there are at some time. Each run brings threads of its own, so asking every track
 * about every run would take the square of their number. */
#pragma once

#include "model/model.h"

/* In order of id, for the caller to free. Some of them may turn out to have nothing there. */
ct_tracks ct_tracks_during(struct ct_model *model, struct ct_range range);
