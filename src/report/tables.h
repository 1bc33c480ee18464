/* The tables of a report: one for each kind of signal. */
#pragma once

#include "report/compare.h"
#include "report/document.h"

/* Instances of one signal beyond so many are folded into a count. */
#define CT_MOST_INSTANCES 4
#define CT_MOST_STATES 12

void ct_tables_print(struct ct_document *document, struct ct_model *model, struct ct_range range);
/* For runs of one command: each figure's mean and spread. */
void ct_repeats_print(struct ct_document *document, const ct_side *runs);

/* "Counters", "Gauges" and so on. */
const char *ct_kind_title(enum ct_kind kind);
/* The parts of cpu.busy: only their sum is worth a line for each CPU. */
bool ct_is_breakdown(const struct ct_signal *signal);
/* The sum of the field that has this name, or NaN if the signal has none. */
ct_number ct_field_sum(const struct ct_signal *signal, const struct ct_figures *figures,
                       const char *name);
