/* Connections to servers. Each is non-blocking and close-on-exec. */
#pragma once

#include "base/base.h"

/* endpoint is HOST:PORT, [IPV6]:PORT, or a path with a slash for a Unix socket. -1 with err. */
int ct_connect(const char *endpoint, int64_t patience_ns, struct ct_error *err);
/* Whether the text has the form HOST:PORT. */
bool ct_is_host_and_port(const char *text);
/* The HOST of such a text, less any brackets, for the caller to free. */
char *ct_endpoint_host(const char *endpoint);
/* Waits for events of poll(2), until a time on the monotonic clock. */
bool ct_await_fd(int fd, short events, int64_t deadline_ns);
