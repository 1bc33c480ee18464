/* Signals as OpenMetrics, for Prometheus. doc/prometheus.md gives their names. */
#pragma once

#include "model/model.h"
#include "report/output.h"

/* The present value of each signal. Variables, and formulas over them, are left out unless they
 * match one of the `exposed` globs. */
void ct_metrics_write(struct ct_output *out, struct ct_model *model, const ct_strings *exposed);
