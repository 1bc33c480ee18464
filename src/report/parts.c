#include "report/parts.h"

#include <math.h>

static void fill(ct_number *figure, ct_number value)
{
    if (isnan(*figure) && isfinite(value))
        *figure = value;
}

static void share_out_stalls(struct ct_part *part)
{
    ct_number *f = part->figures, stalls = NAN;
    for (int i = CT_M_STALL; i <= CT_M_STARVE; i++)
        if (part->in_ns >> i & 1)
            f[i] = part->busy_ns > 0 ? fminl(100 * f[i] / part->busy_ns, 100) : NAN;
    for (int i = CT_M_STALL_MEMORY; i < CT_M_STARVE; i++)
        stalls = isnan(stalls) ? f[i] : stalls + fmaxl(f[i], 0);
    fill(&f[CT_M_STALL], stalls > 100 ? 100 : stalls);
    if (part->role == CT_PART_STREAM && part->busy_ns > 0)
        fill(&f[CT_M_BUSY], fmaxl(100 - fmaxl(f[CT_M_STALL], 0) - fmaxl(f[CT_M_STARVE], 0), 0));
}

void ct_part_complete(struct ct_part *part, struct ct_window window)
{
    ct_number *f = part->figures;
    fill(&part->busy_ns, f[CT_M_TIME]);
    share_out_stalls(part);
    fill(&f[CT_M_MEAN], f[CT_M_TIME] / f[CT_M_CALLS]);
    if (part->summed >> CT_M_LATENCY & 1)
        f[CT_M_LATENCY] = f[CT_M_CALLS] > 0 ? f[CT_M_LATENCY] / f[CT_M_CALLS] : NAN;
    if (part->role == CT_PART_PORT && part->is_traced)
        fill(&f[CT_M_LATENCY], f[CT_M_MEAN]);
    /* A rate is the speed while transferring, where that time is known. */
    if (!part->has_totals)
        fill(&f[CT_M_RATE],
             1e9L * f[CT_M_BYTES] / (isnan(f[CT_M_TIME]) ? window.ns : f[CT_M_TIME]));
    fill(&f[CT_M_SHARE], 100 * f[CT_M_RATE] / f[CT_M_PEAK]);
    bool is_of_own_time = part->role == CT_PART_STREAM && !isnan(f[CT_M_CALLS]);
    part->window =
        is_of_own_time ? (struct ct_window){ NAN, "that the stream was in use" } : window;
    /* A profile's windows hold its kernels, but not its transfers. */
    if (part->role != CT_PART_STREAM && !(part->has_totals && part->role == CT_PART_TRANSFER))
        fill(&f[CT_M_BUSY], 100 * part->busy_ns / window.ns);
}

void ct_device_add_up_banks(struct ct_device *device)
{
    struct ct_map banks = { 0 };
    for (size_t i = 0, count = device->parts.count; i < count; i++) {
        struct ct_part port = device->parts.at[i];
        if (port.role != CT_PART_PORT || !*port.place || isnan(port.figures[CT_M_BYTES]))
            continue;
        uint32_t id = ct_map_get(&banks, ct_hash(0, port.place));
        if (!id) {
            struct ct_part *added =
                ct_push(&device->parts, (struct ct_part){ CT_PART_BANK, ct_strdup(port.place), "",
                                                          ct_strdup(""), .window = port.window });
            for (size_t figure = 0; figure < CT_M_COUNT; figure++)
                added->figures[figure] = figure == CT_M_BYTES ? 0 : NAN;
            ct_map_put(&banks, ct_hash(0, port.place), id = (uint32_t)device->parts.count);
        }
        ct_number *bank = device->parts.at[id - 1].figures;
        bank[CT_M_BYTES] += port.figures[CT_M_BYTES];
        bank[CT_M_RATE] = 1e9L * bank[CT_M_BYTES] / port.window.ns;
    }
    ct_map_fini(&banks);
}
