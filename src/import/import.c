/* Tells the formats apart, and follows a run summary to the files that it lists. XRT's names are as
 * common as summary.csv, so a file is known by how it begins. */
#include "import/import.h"

#include "base/file.h"
#include "import/json.h"
#include "import/readers.h"
#include "model/derive.h"
#include "model/rules/diagnosis.h"

#include <sys/stat.h>
#include <unistd.h>

#define HEAD_BYTES 4096

static ct_reader read_run_summary, read_deadlock;

/* A file is of the first format whose mark is in its head, or whose name is in its own. */
static const struct format {
    const char *mark, *name;
    ct_reader *read;
    bool is_table;
} formats[] = {
    { "$timescale", ".vcd", ct_read_vcd, false },
    { "$scope", NULL, ct_read_vcd, false },
    { "$var ", NULL, ct_read_vcd, false },
    { "\"graphs\"", "aie_status", ct_read_aie_status, false },
    { "\"aie_metadata\"", "aieshim_status", ct_read_aie_status, false },
    { "\"files\"", "run_summary", read_run_summary, false },
    { "Profile Summary", "summary.csv", ct_read_summary, true },
    { "VTF File Version", NULL, ct_read_trace, true },
    { "Timeline Trace", "timeline_trace", ct_read_timeline, true },
    { "Clock frequency (MHz):", "aie_profile", ct_read_aie_profile, true },
    { "12v_aux_curr", "power_profile", ct_read_power, true },
    { NULL, "_trace", ct_read_trace, true },
    { NULL, "deadlock_diagnosis", read_deadlock, false },
};

struct head {
    char text[HEAD_BYTES + 1];
    size_t length;
    const struct format *format; /* NULL if it is of none */
    bool is_marked;              /* it is known by more than its name */
};

static void look_at(struct head *head, int fd, const char *path)
{
    ssize_t got = pread(fd, head->text, HEAD_BYTES, 0);
    head->length = (size_t)CT_MAX(got, 0);
    head->text[head->length] = '\0';
    head->format = NULL;
    const struct format *end = formats + CT_COUNT(formats);
    for (const struct format *format = formats; format < end && !head->format; format++)
        if (format->mark && strcasestr(head->text, format->mark))
            head->format = format;
    head->is_marked = head->format;
    for (const struct format *format = formats; format < end && !head->format; format++)
        if (format->name && strcasestr(basename(path), format->name))
            head->format = format;
}

static bool is_utf16(const struct head *head)
{
    return ct_starts_with(head->text, "\xff\xfe") || ct_starts_with(head->text, "\xfe\xff");
}

/* A recording, whatever its name and whatever it quotes, has zero bytes near its start. */
static bool is_text(const struct head *head)
{
    return strlen(head->text) == head->length;
}

static size_t count_of(const char *text, char c)
{
    size_t count = 0;
    for (; *text; text++)
        count += *text == c;
    return count;
}

static bool check_head(const struct head *head, const char *path, struct ct_error *err)
{
    static const char remedy[] =
        "use the file as its tool wrote it, or save it as UTF-8 with commas";
    size_t semicolons = count_of(head->text, ';'), tabs = count_of(head->text, '\t');
    if (is_utf16(head))
        return ct_reject(err, remedy, "%s:1: it is saved as UTF-16", path);
    if (head->format->is_table && !strchr(head->text, '\n') && count_of(head->text, '\r') > 1)
        return ct_reject(err, remedy, "%s:1: its lines end in a carriage return alone", path);
    if (head->format->is_table && CT_MAX(semicolons, tabs) > count_of(head->text, ','))
        return ct_reject(err, remedy, "%s:1: its cells are separated by %s, and not by commas",
                         path, tabs > semicolons ? "tabs" : "semicolons");
    /* One that was cut within its first lines has not come to its mark. */
    return head->is_marked || !head->format->is_table || count_of(head->text, '\n') < 2 ||
           ct_reject(err, "`countertop report` reads recordings, XRT's profiles and VCD",
                     "%s:1: it does not begin as XRT's files of that name do", path);
}

/* ---- Files ---- */

static bool read_file(struct ct_harvest *harvest, const char *path, bool is_listed,
                      struct ct_error *err)
{
    struct ct_infile input;
    struct head head;
    bool ok = ct_infile_open(&input, path, err);
    if (ok)
        look_at(&head, input.fd, path);
    if (ok && !head.length) {
        ct_harvest_cut(harvest, &input);
        ok = is_listed || ct_reject(err, "many tools fill their files only at a normal exit",
                                    "%s is empty: its run has not finished, or was killed", path);
    } else if (ok && (!head.format || (is_listed && head.format->read == read_run_summary))) {
        ct_harvest_lack(harvest, path, "", "%s is of a kind that Countertop cannot decode", path);
    } else if (ok) {
        ok = check_head(&head, path, err) && head.format->read(harvest, &input, err);
    }
    if (input.failed)
        *err = input.error;
    ct_infile_close(&input);
    return ok && !input.failed;
}

static const struct ct_signal deadlock_signal = {
    .name = "vitis.deadlock",
    .help = "XRT's diagnosis of a deadlock in the programmable logic",
    .kind = CT_EVENT,
};

static bool read_deadlock(struct ct_harvest *harvest, struct ct_infile *input, struct ct_error *err)
{
    (void)err;
    CT_VEC(char) text = { 0 };
    for (char *line; text.count < CT_MAX_TEXT && (line = ct_infile_line(input));) {
        for (const char *word; (word = strsep(&line, " \t"));) {
            if (*word && text.count)
                ct_push(&text, ' ');
            ct_append(&text, word, strlen(word));
        }
    }
    ct_push(&text, '\0');
    if (*text.at)
        ct_harvest_event(harvest, ct_harvest_sheaf(harvest, &deadlock_signal, NULL, NULL),
                         CT_AT_END, 0, text.at);
    ct_vec_free(&text);
    return true;
}

/* A path from the machine that made the profile is tried again beside the run summary. */
static char *listed_path(const char *summary_path, const char *name)
{
    int folder = (int)(basename(summary_path) - summary_path);
    char *path = ct_format("%.*s%s", *name == '/' ? 0 : folder, summary_path, name);
    if (access(path, F_OK) == 0)
        return path;
    free(path);
    return ct_format("%.*s%s", folder, summary_path, basename(name));
}

static bool read_listed(struct ct_harvest *harvest, const struct ct_infile *summary,
                        const json_t *file, ct_strings *seen, struct ct_error *err)
{
    const char *type = ct_member_text(file, "type");
    char *path = listed_path(summary->path, ct_member_text(file, "name"));
    bool ok = true;
    if (ct_strings_find(seen, path) >= 0) {
        free(path);
        return true;
    }
    ct_push(seen, path);
    if (access(path, R_OK) != 0)
        ct_harvest_lack(harvest, path, "copy it from the folder that the program ran in",
                        "%s is listed in the run summary, but is missing", path);
    else if (ct_streq(type, "AIE_EVENT_TRACE"))
        ct_harvest_lack(harvest, path, "open it in Vitis Analyzer",
                        "%s is raw AI Engine event trace, which Countertop cannot decode", path);
    else
        ok = read_file(harvest, path, true, err);
    return ok;
}

static bool is_summary(const json_t *file)
{
    const char *type = ct_member_text(file, "type");
    return ct_streq(type, "PROFILE_SUMMARY") || ct_streq(type, "PROFILE");
}

static bool read_run_summary(struct ct_harvest *harvest, struct ct_infile *input,
                             struct ct_error *err)
{
    enum {
        MOST_FILES = 10000
    };
    json_t *root;
    if (!ct_read_json(harvest, input, &root, err))
        return false;
    const json_t *files = json_object_get(root, "files"), *file;
    ct_strings seen = { 0 };
    bool ok = json_array_size(files) <= MOST_FILES ||
              ct_reject(err, "", "%s lists over %d files", input->path, MOST_FILES);
    size_t i;
    /* The summary goes first, since it has the devices' full names. */
    json_array_foreach(files, i, file)
        ok = ok && (!is_summary(file) || read_listed(harvest, input, file, &seen, err));
    if (root && !seen.count) {
        harvest->is_cut = true;
        ct_harvest_lack(harvest, input->path, "",
                        "%s lists no summary: its run has not finished, or was killed",
                        input->path);
    }
    json_array_foreach(files, i, file)
        ok = ok && read_listed(harvest, input, file, &seen, err);
    uint64_t pid;
    if (ct_cell_whole(ct_member_text(json_object_get(root, "generation"), "PID"), &pid))
        harvest->pid = (pid_t)(pid & INT32_MAX);
    ct_strings_free(&seen);
    json_decref(root);
    return ok;
}

/* ---- Paths ---- */

/* A folder stands for its run summary, or else its summary, unless it holds recordings. Returns a
 * file's path for the caller to free, or NULL. */
static char *file_for(const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISDIR(status.st_mode))
        return ct_strdup(path);
    ct_strings names = { 0 };
    const char *best = NULL;
    bool has_recordings = false;
    ct_list_folder(&names, "%s", path);
    ct_each(name, &names) {
        has_recordings |= ct_ends_with(*name, ".ctr");
        if (ct_ends_with(*name, "run_summary") || (!best && ct_ends_with(*name, "summary.csv")))
            best = *name;
    }
    char *file = best && !has_recordings
                     ? ct_format("%s%s%s", path, ct_ends_with(path, "/") ? "" : "/", best)
                     : NULL;
    ct_strings_free(&names);
    return file;
}

/* Its format is NULL if it is a recording, or no plain file. */
static struct head head_of(const char *file)
{
    struct stat status;
    struct head head = { 0 };
    int fd = stat(file, &status) == 0 && S_ISREG(status.st_mode) ? ct_open("%s", file) : -1;
    if (fd >= 0)
        look_at(&head, fd, file);
    ct_close(&fd);
    if (!(is_text(&head) || is_utf16(&head)) || ct_ends_with(file, ".ctr"))
        head.format = NULL;
    return head;
}

bool ct_import_claims(const char *path)
{
    char *file = file_for(path);
    bool is_foreign = file && head_of(file).format;
    free(file);
    return is_foreign;
}

/* NAME comes before 2-NAME, and that before 10-NAME. */
static int sequels_last(const void *left, const void *right)
{
    const char *a = *(char *const *)left, *b = *(char *const *)right;
    int order = ct_order(strtoul(a, NULL, 10), strtoul(b, NULL, 10));
    return order ? order : strverscmp(a, b);
}

/* Without a run summary to list them, a summary's companions are the other tables beside it. */
static bool read_companions(struct ct_harvest *harvest, const char *folder, const char *summary,
                            struct ct_error *err)
{
    ct_strings names = { 0 };
    bool ok = true;
    ct_list_folder(&names, "%s", folder);
    ct_sort(&names, sequels_last);
    ct_each(name, &names) {
        char *path = listed_path(summary, *name);
        struct head head = head_of(path);
        if (ok && head.format && head.is_marked && head.format->is_table &&
            head.format->read != ct_read_summary)
            ok = read_file(harvest, path, true, err);
        free(path);
    }
    ct_strings_free(&names);
    return ok;
}

/* XRT counts from when it was loaded, which the summary's wall clock can place in a live run. */
static int64_t place_in(const struct ct_model *model, const struct ct_harvest *harvest)
{
    const struct ct_run *run = &ct_last(&model->catalog.runs);
    int64_t late_ns = harvest->wall_ns ? harvest->wall_ns - run->wall_ns : 0;
    bool fits = late_ns > 0 && late_ns < model->end_ns - run->start_ns;
    return run->start_ns + (fits ? late_ns : 1);
}

static void conclude(struct ct_harvest *harvest, const char *file)
{
    struct ct_model *model = harvest->model;
    struct ct_run run = { .id = ct_random(),
                          .wall_ns = harvest->wall_ns,
                          .host = "",
                          .workload = harvest->workload ? harvest->workload : basename(file),
                          .pid = harvest->pid,
                          .cut = harvest->is_cut };
    if (harvest->is_guest)
        harvest->shift_ns = place_in(model, harvest);
    else
        ct_catalog_put_run(&model->catalog, &run);
    /* A unit that the trace has no events for was not idle: it was not seen. */
    ct_each(sheaf, &harvest->sheaves)
        if ((*sheaf)->track && (*sheaf)->track->signal->kind == CT_SPAN && !(*sheaf)->is_waiting)
            ct_harvest_add(harvest, *sheaf, (struct ct_grain){ .quality = CT_MISSING });
    const struct ct_sheaf *deadlock = ct_harvest_find(harvest, deadlock_signal.name, NULL);
    int64_t end_ns = harvest->shift_ns + harvest->end_ns;
    if (deadlock && deadlock->track)
        ct_catalog_add_note(&model->catalog, CT_FINDING, end_ns, "deadlock",
                            harvest->texts.at[deadlock->grains.at->extra - 1]);
    ct_harvest_feed(harvest);
    model->end_ns = CT_MAX(model->end_ns, end_ns);
    if (harvest->is_guest)
        return;
    ct_model_advance(model, model->end_ns);
    struct ct_error ignored;
    if (ct_diagnosis_start(model, &(struct ct_brief){ 0 }, -CT_FOREVER, &ignored))
        ct_diagnosis_conclude(model->diagnosis, ct_model_range(model));
}

bool ct_import_path(struct ct_model *model, const char *path, const ct_strings *only,
                    struct ct_error *err)
{
    struct ct_harvest harvest = { model, only, "vitis", .is_guest = model->catalog.runs.count };
    char *file = file_for(path);
    bool ok = file ? read_file(&harvest, file, false, err)
                   : ct_reject(err, "", "the folder %s holds no profile", path);
    if (ok && !ct_streq(file, path) && ct_ends_with(file, ".csv"))
        ok = read_companions(&harvest, path, file, err);
    if (ok)
        conclude(&harvest, file);
    ct_harvest_fini(&harvest);
    free(file);
    return ok;
}
