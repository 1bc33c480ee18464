#include "model/focus.h"

#include "base/units.h"

bool ct_focus_set(struct ct_focus *focus, const ct_strings *areas, const char *cpus,
                  struct ct_error *err)
{
    struct ct_focus wanted = { 0 };
    bool ok = !cpus || ct_parse_cpus(cpus, &wanted.cpus, err);
    ct_each(text, areas)
        ok = ok && ct_area_init(ct_push(&wanted.areas, (struct ct_area){ 0 }), *text, err);
    ct_focus_fini(ok ? focus : &wanted);
    if (ok)
        *focus = wanted;
    return ok;
}

void ct_focus_fini(struct ct_focus *focus)
{
    ct_each(area, &focus->areas)
        ct_area_fini(area);
    ct_vec_free(&focus->areas);
    ct_vec_free(&focus->cpus);
}

bool ct_focus_has_frame(const struct ct_focus *focus, const struct ct_location *frame)
{
    ct_each(area, &focus->areas)
        if ((ct_area_has_path(area, frame->module) || ct_area_has_path(area, frame->file)) &&
            ct_area_has_name(area, frame->function))
            return true;
    return !focus->areas.count;
}

bool ct_focus_has_cpu(const struct ct_focus *focus, uint16_t cpu_1)
{
    ct_each(cpu, &focus->cpus)
        if (*cpu + 1 == cpu_1)
            return true;
    return !focus->cpus.count || !cpu_1;
}
