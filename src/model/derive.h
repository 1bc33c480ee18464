/*
 * Derived signals. A formula is evaluated at each time that one of its operands has a sample, once
 * the watermark has passed that time, and for each instance that its operands have in common.
 */
#pragma once

#include "model/model.h"

/* Adds a formula, or does nothing if it is there already. unit may be NULL. */
bool ct_model_derive(struct ct_model *model, const char *name, const char *formula,
                     const char *unit, struct ct_error *err);
/* The same for "NAME=FORMULA[,unit=UNIT]", as users type it. */
bool ct_model_derive_text(struct ct_model *model, const char *text, struct ct_error *err);
/* Takes back the latest formula if it has found no signals to work on. */
bool ct_model_drop_unbound(struct ct_model *model);
/* Says that every sample up to this time has been fed. */
void ct_model_advance(struct ct_model *model, int64_t watermark_ns);
/* Evaluates the formulas over all of a file's history, and keeps the results in memory. False if
 * some operand has only summaries, or the results are too many; the model is then of no use. */
bool ct_model_derive_past(struct ct_model *model);

/* Fails, with the nearest name, if a formula typed by the user names a signal that there is not. */
bool ct_model_check_formulas(const struct ct_model *model, struct ct_error *err);
bool ct_model_derives(const struct ct_model *model, const char *name);
/* Whether a signal is wanted under --only: it matches, or a formula needs it. */
bool ct_model_keeps(const struct ct_model *model, const ct_strings *only, const char *name);
/* Appends the names of the signals that the formulas need. */
void ct_model_operand_names(const struct ct_model *model, ct_strings *names);

/* The mean of a ratio of counters is the ratio of their means, not the mean of the ratios. Sets
 * *mean if the track is of that sort. */
void ct_derived_mean(struct ct_model *model, const struct ct_track *track, struct ct_range range,
                     ct_number *mean);

void ct_derived_free(struct ct_derived *derived);

/* Whether a formula has a sample at every change, because all of its signals have. */
bool ct_formula_is_traced(const struct ct_catalog *catalog, const char *text);
