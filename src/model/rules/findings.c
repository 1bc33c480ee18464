/* Making findings: each once, and not too many of a kind. */
#include "base/evidence.h"
#include "model/rules/inquiry.h"

enum {
    MOST_OF_A_KIND = 1000,
};

FILE *ct_draft_begin(struct ct_draft *draft)
{
    if (!(draft->out = open_memstream(&draft->text, &draft->length)))
        abort();
    return draft->out;
}

void ct_finding_split(ct_strings *lines, const char *text)
{
    for (const char *end; (end = strstr(text, CT_FINDING_BREAK));
         text = end + strlen(CT_FINDING_BREAK))
        ct_push(lines, ct_strndup(text, (size_t)(end - text)));
    ct_strings_add(lines, text);
}

/* Evidence may be added later, or be left out of a file, so the headline alone tells. */
static uint64_t finding_key(const char *kind, int64_t time_ns, const char *text)
{
    const char *end = strstr(text, CT_FINDING_BREAK);
    char *headline = end ? ct_strndup(text, (size_t)(end - text)) : ct_strdup(text);
    uint64_t key = ct_hash(ct_hash((uint64_t)time_ns, kind), headline);
    free(headline);
    return key;
}

static void index_findings(struct ct_diagnosis *diagnosis)
{
    const struct ct_catalog *catalog = &diagnosis->model->catalog;
    while (diagnosis->notes_seen < catalog->notes.count) {
        const struct ct_note *note = &catalog->notes.at[diagnosis->notes_seen++];
        if (note->kind == CT_FINDING)
            ct_map_put(&diagnosis->findings,
                       finding_key(note->name, note->time_ns, ct_or(note->text, "")), 1);
    }
}

uint32_t ct_draft_file(struct ct_draft *draft, struct ct_diagnosis *diagnosis, const char *kind,
                       int64_t time_ns)
{
    struct ct_catalog *catalog = &diagnosis->model->catalog;
    uint32_t made = ct_map_get(&diagnosis->findings_of_kind, ct_hash(0, kind)), id = 0;
    fclose(draft->out);
    time_ns = CT_MAX(time_ns, 0); /* the trouble may be older than the run */
    index_findings(diagnosis);
    if (made == MOST_OF_A_KIND) {
        struct ct_error problem;
        ct_fail(&problem, "`report FILE@FROM..TO` with the same rules judges a part alone",
                "only the first %d findings of the kind `%s` were made", MOST_OF_A_KIND, kind);
        ct_catalog_set_status(catalog, "rules", kind, &problem);
    } else if (!diagnosis->is_silent &&
               !ct_map_get(&diagnosis->findings, finding_key(kind, time_ns, draft->text))) {
        ct_catalog_add_note(catalog, CT_FINDING, time_ns, kind, draft->text);
        ct_map_put(&diagnosis->findings_of_kind, ct_hash(0, kind), made + 1);
        id = (uint32_t)catalog->notes.count;
    }
    free(draft->text);
    return id;
}

void ct_finding_close(struct ct_diagnosis *diagnosis, uint32_t id, int64_t time_ns)
{
    struct ct_catalog *catalog = &diagnosis->model->catalog;
    if (!id)
        return;
    struct ct_note *note = &catalog->notes.at[id - 1];
    char *text = ct_format("%s" CT_FINDING_BREAK "it was over after %s", note->text,
                           ct_show_duration(time_ns - note->time_ns).text);
    ct_catalog_edit_note(catalog, note, NULL, text);
    free(text);
}
