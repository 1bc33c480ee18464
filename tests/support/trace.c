#include "support/trace.h"

#include "base/file.h"
#include "support/scratch.h"

#include <criterion/criterion.h>
#include <fcntl.h>
#include <unistd.h>

void trace_put(ct_bytes *trace, uint8_t header, uint32_t payload)
{
    ct_push(trace, header);
    for (int i = 0; i < (1 << (header & 3)) / 2; i++)
        ct_push(trace, (uint8_t)(payload >> 8 * i));
}

void trace_ticks(ct_bytes *trace, uint32_t ticks)
{
    ct_push(trace, 0xc0);
    for (; ticks >> 7; ticks >>= 7)
        ct_push(trace, (uint8_t)(ticks | 0x80));
    ct_push(trace, (uint8_t)ticks);
}

void trace_text(ct_bytes *trace, const char *text)
{
    for (; *text; text++)
        trace_put(trace, 0x01, (uint8_t)*text);
}

void trace_send(ct_bytes *trace, int fd)
{
    cr_assert(ct_write_all(fd, trace->at, trace->count));
    ct_vec_free(trace);
}

void trace_save(ct_bytes *trace, const char *name)
{
    int fd = open(scratch("%s", name), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    trace_send(trace, fd);
    close(fd);
}
