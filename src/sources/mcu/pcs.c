#include "sources/mcu/pcs.h"

static const struct ct_signal profile_signal = {
    .name = "profile.pc",
    .help = "Samples of the program counter while the core is awake",
    .kind = CT_EVENT,
    .flags = CT_PROFILE,
};

static const struct ct_signal load_signal = {
    .name = "cpu.busy",
    .unit = "%",
    .help = "The share of samples that found the core awake",
    .kind = CT_GAUGE,
    .type = CT_REAL,
    .flags = CT_AVERAGED,
    .high = 100,
};

void ct_pcs_fini(struct ct_pcs *pcs)
{
    ct_vec_free(&pcs->batch);
}

static void emit_load(struct ct_pcs *pcs, struct ct_sample sample)
{
    for (size_t i = 0; i < CT_COUNT(pcs->loads); i++)
        pcs->host->emit(pcs->host, pcs->loads[i], &sample, 1);
}

static void declare(struct ct_pcs *pcs, int64_t time_ns)
{
    struct ct_host *host = pcs->host;
    pcs->is_declared = true;
    pcs->profile = host->track(host, &profile_signal, NULL, NULL);
    pcs->loads[0] = host->track(host, &load_signal, NULL, NULL);
    pcs->loads[1] = host->track(host, &load_signal, "cpu0", NULL);
    /* The first average counts from here. */
    emit_load(pcs, (struct ct_sample){ time_ns, .quality = CT_MISSING });
}

void ct_pcs_put(struct ct_pcs *pcs, int64_t time_ns, uint32_t pc)
{
    if (!pcs->is_declared)
        declare(pcs, time_ns);
    pcs->awake++;
    uint32_t place = pcs->host->place(pcs->host, pc);
    ct_reserve(&pcs->batch, 1);
    pcs->batch.at[pcs->batch.count++] = (struct ct_sample){ time_ns, .place = place };
}

void ct_pcs_put_sleep(struct ct_pcs *pcs, int64_t time_ns)
{
    if (!pcs->is_declared)
        declare(pcs, time_ns);
    pcs->asleep++;
}

void ct_pcs_flush(struct ct_pcs *pcs)
{
    pcs->host->emit(pcs->host, pcs->profile, pcs->batch.at, pcs->batch.count);
    pcs->batch.count = 0;
}

void ct_pcs_tick(struct ct_pcs *pcs, int64_t time_ns)
{
    double all = (double)pcs->awake + pcs->asleep;
    emit_load(pcs, (struct ct_sample){ time_ns, .value.f = 100.0 * pcs->awake / CT_MAX(all, 1),
                                       .quality = all > 0 ? CT_ESTIMATED : CT_MISSING });
    pcs->awake = pcs->asleep = 0;
}
