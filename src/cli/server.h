/* Serves a model's signals over HTTP, for Prometheus to scrape. It all happens on the caller's
 * thread, which owns the model. */
#pragma once

#include "engine/engine.h"

/* Listens where the engine's settings say, and puts the URL in its news. */
struct ct_server *ct_server_new(struct ct_engine *engine, struct ct_error *err);
void ct_server_free(struct ct_server *server);

/* ct_engine_wait, answering requests as well. */
unsigned ct_server_wait(struct ct_server *server, int64_t deadline_ns);
