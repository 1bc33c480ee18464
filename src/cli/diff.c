#include "cli/comparison_output.h"

struct diff {
    const struct ct_invocation *invocation;
    struct ct_comparison_output output;
    enum ct_basis basis;
    CT_VEC(struct ct_opened) opened;
    ct_side sides[2];
    char *titles[2];
};

static void diff_fini(struct diff *diff)
{
    ct_comparison_output_fini(&diff->output);
    ct_each(opened, &diff->opened)
        ct_recording_close(opened->recording);
    for (int side = 0; side < 2; side++) {
        ct_vec_free(&diff->sides[side]);
        free(diff->titles[side]);
    }
    ct_vec_free(&diff->opened);
}

static bool open_side(struct diff *diff, int side, char *const *operands, size_t count,
                      struct ct_error *err)
{
    for (size_t i = 0; i < count; i++) {
        struct ct_opened opened;
        if (!ct_open_range(&opened, operands[i], &diff->invocation->settings, false, err))
            return false;
        ct_push(&diff->opened, opened);
        ct_warn_of_damage(operands[i], opened.recording->model);
        ct_side_add(&diff->sides[side], opened.recording->model, opened.range);
    }
    diff->titles[side] =
        ct_format("%s%s", *operands, count > 1 ? ct_show(" and %zu more", count - 1).text : "");
    diff->output.options.titles[side] = diff->titles[side];
    return true;
}

static bool open_sides(struct diff *diff, struct ct_error *err)
{
    const struct ct_invocation *invocation = diff->invocation;
    const ct_strings *operands = &invocation->operands;
    size_t count_a = invocation->before_vs ? invocation->before_vs : 1;
    if (invocation->before_vs ? operands->count <= count_a : operands->count != 2)
        return ct_reject(err,
                         "as in `countertop diff old.ctr new.ctr`, `diff run.ctr@1 run.ctr@2` or "
                         "`diff a1.ctr a2.ctr --vs b1.ctr b2.ctr`",
                         "diff takes two ranges, or some on each side of --vs");
    return open_side(diff, 0, operands->at, count_a, err) &&
           open_side(diff, 1, operands->at + count_a, operands->count - count_a, err);
}

/* The run of an operand that names an instant, or NULL. FILE@SNAPSHOT does, and so does a file of
 * one run, which is how `s` saves a snapshot. */
static const struct ct_run *find_run_of_instant(const struct ct_opened *opened)
{
    const struct ct_catalog *catalog = &opened->recording->model->catalog;
    bool is_instant = opened->selector ? ct_find_snapshot(catalog, opened->selector) ||
                                             !strstr(opened->selector, "..")
                                       : catalog->runs.count == 1;
    return is_instant ? ct_run_at(catalog, opened->range.to_ns) : NULL;
}

/* An imported file has no run id to tell it from another. */
static bool is_one_file(char *const operands[2])
{
    char *a = ct_operand_path(operands[0]), *b = ct_operand_path(operands[1]);
    bool is_same = ct_streq(a, b);
    free(a);
    free(b);
    return is_same;
}

static struct ct_comparison compare_operands(const struct diff *diff)
{
    const struct ct_opened *a = &diff->opened.at[0], *b = &diff->opened.at[1];
    const struct ct_run *run_a = find_run_of_instant(a), *run_b = find_run_of_instant(b);
    if (!diff->invocation->before_vs && run_a && run_b && run_a->id == run_b->id &&
        (run_a->id || is_one_file(diff->invocation->operands.at)))
        return ct_compare_instants(a->recording->model, a->range.to_ns, b->recording->model,
                                   b->range.to_ns, diff->basis);
    return ct_compare_sides(&diff->sides[0], &diff->sides[1],
                            (struct ct_comparison_options){ .basis = diff->basis });
}

int ct_command_diff(struct ct_invocation *invocation)
{
    struct ct_error err;
    struct diff diff = { .invocation = invocation };
    int status;
    if (ct_comparison_output_init(&diff.output, &invocation->settings, &err) &&
        ct_basis_parse(invocation->settings.basis, &diff.basis, &err) && open_sides(&diff, &err)) {
        struct ct_comparison comparison = compare_operands(&diff);
        status = ct_comparison_output_print(&diff.output, &comparison);
        ct_comparison_fini(&comparison);
    } else {
        status = ct_complain(&err);
    }
    diff_fini(&diff);
    return status;
}
