/* by=trace: keeps a trace on each watched number, and passes its accesses on to the channels. */
#pragma once

#include "base/map.h"
#include "sources/watch/watch.h"
#include "target/trace.h"

struct ct_tracing {
    struct ct_tracer *tracer; /* NULL until something is traced */
    CT_VEC(struct ct_watch_tap *) taps;
    int64_t due_ns;
    CT_VEC(struct ct_thread_name) threads;
    struct ct_map thread_numbers;
};

void ct_tracing_fini(struct ct_tracing *tracing);
/* All of a watch's numbers or none. */
bool ct_tracing_start(struct ct_tracing *tracing, struct ct_watch *watch, struct ct_error *err);
/* Delivers what is left of the watch's accesses first. */
void ct_tracing_stop(struct ct_tracing *tracing, struct ct_watch *watch);
void ct_tracing_run(struct ct_tracing *tracing);
