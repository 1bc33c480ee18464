#include "report/processes.h"

#define MOST_SHOWN 8

struct census {
    struct ct_walk walk;
    struct ct_processes processes;
    struct ct_map index;
    bool keeps_idle;
};

static bool count_rows(struct ct_walk *walk, const struct ct_sample *samples, size_t count)
{
    struct census *census = ct_container_of(walk, struct census, walk);
    for (const struct ct_sample *row = samples; row < samples + count; row++) {
        if (row->quality != CT_EXACT && row->edge != CT_EDGE_GONE)
            census->processes.quality = CT_ESTIMATED;
        if (row->quality == CT_MISSING || (!row->value.u && !census->keeps_idle))
            continue;
        /* A pid is used again, and a process that calls exec changes its name. */
        const char *name = ct_or(row->text, "?");
        uint64_t key = ct_hash(row->tid, name);
        uint32_t id = ct_map_get(&census->index, key);
        if (!id) {
            ct_push(&census->processes.list,
                    (struct ct_process_use){ .pid = row->tid, .name = ct_strdup(name) });
            ct_map_put(&census->index, key, id = (uint32_t)census->processes.list.count);
        }
        struct ct_process_use *use = &census->processes.list.at[id - 1];
        use->cpu_ns += row->value.u;
        use->peak_bytes = CT_MAX(use->peak_bytes, row->field[0]);
        use->last_bytes = row->field[0];
        use->uid = row->field[1];
    }
    return true;
}

static int busiest_first(const void *left, const void *right)
{
    const struct ct_process_use *a = left, *b = right;
    return a->cpu_ns != b->cpu_ns ? ct_order(b->cpu_ns, a->cpu_ns) : ct_order(a->pid, b->pid);
}

struct ct_processes ct_processes_find(struct ct_model *model, struct ct_range range,
                                      bool keeps_idle)
{
    struct census census = { .walk = { range, CT_RAW, .samples = count_rows },
                             .keeps_idle = keeps_idle };
    const struct ct_track *track = ct_find_track(&model->catalog, "process.busy", NULL);
    if (track && ct_is_process_list(track))
        ct_query_walk(model, track, &census.walk);
    if (census.walk.is_coarse)
        census.processes.quality = CT_ESTIMATED;
    ct_sort(&census.processes.list, busiest_first);
    ct_map_fini(&census.index);
    return census.processes;
}

void ct_processes_fini(struct ct_processes *processes)
{
    ct_each(use, &processes->list)
        free(use->name);
    ct_vec_free(&processes->list);
}

void ct_processes_print(struct ct_document *document, const char *title, struct ct_model *model,
                        struct ct_range range)
{
    struct ct_processes processes = ct_processes_find(model, range, false);
    struct ct_table table = { .sides = "lrrrr" };
    size_t shown = CT_MIN(processes.list.count, MOST_SHOWN);
    ct_table_row(&table, title, "pid", "CPU time", "of a CPU", "peak memory");
    for (size_t i = 0; i < shown; i++) {
        const struct ct_process_use *use = &processes.list.at[i];
        ct_table_row(&table, use->name, ct_show("%u", use->pid).text,
                     ct_show_marked(ct_show_total(use->cpu_ns, "ns"), processes.quality).text,
                     ct_show_share(use->cpu_ns, ct_range_length_ns(range)).text,
                     ct_show_total(use->peak_bytes, "B").text);
    }
    ct_table_more(&table, 0, processes.list.count - shown);
    ct_table_finish(&table, document);
    ct_processes_fini(&processes);
}

json_t *ct_processes_json(struct ct_model *model, struct ct_range range)
{
    struct ct_processes processes = ct_processes_find(model, range, false);
    json_t *array = json_array();
    ct_each(use, &processes.list)
        json_array_append_new(array,
                              json_pack("{so sI so sI ss}", "name", ct_json_text(use->name), "pid",
                                        (json_int_t)use->pid, "cpu_ns", ct_json_number(use->cpu_ns),
                                        "peak_rss", (json_int_t)use->peak_bytes, "quality",
                                        ct_quality_name(processes.quality)));
    ct_processes_fini(&processes);
    return array;
}
