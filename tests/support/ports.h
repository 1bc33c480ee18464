/* Ports on loopback for the servers that tests start. */
#pragma once

/* A socket that listens on a free one. */
int listen_anywhere(int *port);
/* One that was free a moment ago. */
int free_port(void);
