/* SWO trace, as a core would send it. */
#pragma once

#include "base/vec.h"

/* The header's low bits give the payload's size. */
void trace_put(ct_bytes *trace, uint8_t header, uint32_t payload);
void trace_ticks(ct_bytes *trace, uint32_t ticks);
void trace_text(ct_bytes *trace, const char *text);
/* Both leave the trace empty. */
void trace_send(ct_bytes *trace, int fd);
void trace_save(ct_bytes *trace, const char *name);
