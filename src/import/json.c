#include "import/json.h"

bool ct_read_json(struct ct_harvest *harvest, struct ct_infile *input, json_t **root,
                  struct ct_error *err)
{
    CT_VEC(char) text = { 0 };
    for (const char *line; (line = ct_infile_line(input));) {
        ct_append(&text, line, strlen(line));
        if (!input->is_partial)
            ct_push(&text, '\n');
    }
    json_error_t error;
    *root = json_loadb(ct_or(text.at, ""), text.count, 0, &error);
    bool is_cut = !*root && (json_error_code(&error) == json_error_premature_end_of_input ||
                             (size_t)error.position >= text.count);
    ct_vec_free(&text);
    if (is_cut)
        ct_harvest_cut(harvest, input);
    if (*root || is_cut)
        return true;
    input->line = (uint64_t)CT_MAX(error.line, 1);
    return ct_infile_reject(input, err, "%s", error.text);
}
