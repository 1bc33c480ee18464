/* The busiest processes of a range, from the rows of process.busy. */
#pragma once

#include "report/document.h"
#include "report/json.h"

struct ct_process_use {
    uint32_t pid;
    char *name;
    uint64_t cpu_ns;
    int64_t peak_bytes, last_bytes, uid;
};

struct ct_processes {
    CT_VEC(struct ct_process_use) list; /* busiest first */
    enum ct_quality quality;
};

/* Its rows are a table, and their number means nothing. */
static inline bool ct_is_process_list(const struct ct_track *track)
{
    return track->signal->kind == CT_EVENT && ct_streq(track->signal->name, "process.busy");
}

struct ct_processes ct_processes_find(struct ct_model *model, struct ct_range range,
                                      bool keeps_idle);
void ct_processes_fini(struct ct_processes *processes);

void ct_processes_print(struct ct_document *document, const char *title, struct ct_model *model,
                        struct ct_range range);
json_t *ct_processes_json(struct ct_model *model, struct ct_range range);
