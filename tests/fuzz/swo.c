/* The swo source, from bytes to samples. The first byte chooses its options. */
#include "base/clock.h"
#include "base/file.h"
#include "engine/agent.h"
#include "sources/sources.h"

#include <sys/mman.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int fd = memfd_create("trace", MFD_CLOEXEC);
    if (size && !ct_write_all(fd, data + 1, size - 1))
        abort();
    ct_strings options = { 0 };
    ct_push(&options, ct_format("from=/proc/self/fd/%d", fd));
    if (size && *data & 1)
        ct_strings_add(&options, "tpiu=1");
    if (size && *data & 2)
        ct_strings_add(&options, "clock=1kHz");

    struct ct_agency agency = { .bell = ct_bell_new() };
    struct ct_agent *agent = ct_agent_new(&ct_swo_source, &agency, &options);
    struct ct_outbox outbox = { 0 };
    struct ct_error err;
    agent->host.interval_ns = 100 * CT_MS;
    if (!ct_swo_source.open(&agent->host, &err))
        abort();
    while (!agency.is_finished) {
        agent->host.now_ns = ct_now_ns();
        ct_swo_source.poll(&agent->host, &err);
        ct_agent_swap(agent, &outbox);
        ct_outbox_clear(&outbox);
    }
    ct_swo_source.close(&agent->host);
    ct_outbox_fini(&outbox);
    ct_agent_free(agent);
    ct_close(&agency.bell);
    ct_close(&fd);
    return 0;
}
