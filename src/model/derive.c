#include "model/derive.h"

#include "base/progress.h"
#include "base/text.h"
#include "model/figures.h"
#include "model/formula.h"
#include "model/rules/diagnosis.h"
#include "model/steps.h"

#include <math.h>

enum {
    MOST_STRIDES = 10000,
    MOST_BYTES = 256 << 20, /* of results that lie beside a file's pages */
};

/* One operand of one instance, and how far it has been read. */
struct input {
    const struct ct_track *track;
    struct ct_trail trail;
    int64_t read_ns;
    ct_rows rows;
    size_t next;
};

struct output {
    const struct ct_track *track;
    struct input *inputs;
    ct_number *values;
};

struct ct_derived {
    char *name, *text, *unit;
    bool is_typed; /* by the user, and not declared by a source */
    struct ct_formula formula;
    struct ct_def *def;
    CT_VEC(struct output) outputs;
    struct ct_map bound; /* the tracks whose instance has an output */
    size_t tracks_seen;
};

void ct_derived_free(struct ct_derived *derived)
{
    ct_each(output, &derived->outputs) {
        for (size_t i = 0; i < derived->formula.operands.count; i++)
            ct_rows_free(&output->inputs[i].rows);
        free(output->inputs);
        free(output->values);
    }
    ct_vec_free(&derived->outputs);
    ct_map_fini(&derived->bound);
    ct_formula_fini(&derived->formula);
    free(derived->name);
    free(derived->text);
    free(derived->unit);
    free(derived);
}

/* ---- Declaring ---- */

bool ct_model_derive(struct ct_model *model, const char *name, const char *formula,
                     const char *unit, struct ct_error *err)
{
    uint32_t known = ct_map_get(&model->derived_index, ct_hash(0, name));
    if (known && ct_streq(model->derived.at[known - 1]->text, formula))
        return true;
    if (known || ct_find_def(&model->catalog, name))
        return ct_reject(err, "give the formula another name", "there is a signal `%s` already",
                         name);
    struct ct_formula parsed;
    if (!ct_formula_parse(&parsed, formula, err))
        return ct_error_within(err, "formula `%s`", name);
    if (!parsed.operands.count) {
        ct_formula_fini(&parsed);
        return ct_reject(err, "name a signal in it", "the formula `%s` is a constant", name);
    }
    struct ct_derived *derived = *ct_push(&model->derived, ct_new(struct ct_derived));
    ct_map_put(&model->derived_index, ct_hash(0, name), (uint32_t)model->derived.count);
    derived->formula = parsed;
    ct_replace(&derived->name, name);
    ct_replace(&derived->text, formula);
    ct_replace(&derived->unit, unit);
    return true;
}

bool ct_model_derive_text(struct ct_model *model, const char *text, struct ct_error *err)
{
    char *copy = ct_strdup(text), *formula = strchr(copy, '='), *unit = strrchr(copy, ',');
    bool has_unit = unit && ct_starts_with(unit + 1 + strspn(unit + 1, " "), "unit=");
    if (has_unit) {
        *unit = '\0';
        unit = strchr(unit + 1, '=') + 1;
    }
    /* The = of a comparison gives no name. */
    bool ok = formula && formula > copy + strspn(copy, " \t") && !strchr("<>!", formula[-1]) &&
              formula[1] != '=' && (!has_unit || formula + 1 < unit);
    if (ok) {
        *formula++ = '\0';
        size_t before = model->derived.count;
        ok = ct_model_derive(model, ct_text_trim(copy), ct_text_trim(formula),
                             has_unit ? ct_text_trim(unit) : NULL, err);
        if (model->derived.count > before)
            ct_last(&model->derived)->is_typed = true;
    } else {
        ct_reject(err, "write NAME=FORMULA, as in `depth=var.head-var.tail`",
                  "the formula `%s` has no name", text);
    }
    free(copy);
    return ok;
}

bool ct_model_drop_unbound(struct ct_model *model)
{
    if (ct_last(&model->derived)->outputs.count)
        return false;
    ct_map_put(&model->derived_index, ct_hash(0, ct_last(&model->derived)->name), 0);
    ct_derived_free(model->derived.at[--model->derived.count]);
    return true;
}

bool ct_model_derives(const struct ct_model *model, const char *name)
{
    return ct_map_get(&model->derived_index, ct_hash(0, name));
}

bool ct_model_keeps(const struct ct_model *model, const ct_strings *only, const char *name)
{
    ct_each(derived, &model->derived)
        ct_each(operand, &(*derived)->formula.operands)
            if (ct_streq(operand->name, name))
                return true;
    return !only->count || ct_globs_match(only, name);
}

void ct_model_operand_names(const struct ct_model *model, ct_strings *names)
{
    ct_each(derived, &model->derived)
        ct_each(operand, &(*derived)->formula.operands)
            ct_strings_add(names, operand->name);
}

bool ct_model_check_formulas(const struct ct_model *model, struct ct_error *err)
{
    ct_each(it, &model->derived) {
        const struct ct_derived *derived = *it;
        if (!derived->is_typed || derived->outputs.count)
            continue;
        ct_each(operand, &derived->formula.operands)
            if (!ct_check_signal(&model->catalog, operand->name, operand->instance, err))
                return ct_error_within(err, "formula `%s`", derived->name);
        return ct_reject(err, "pick instances, as in cpu.busy{cpu3}",
                         "the signals of the formula `%s` have no instance in common",
                         derived->name);
    }
    return true;
}

/* ---- Binding operands to tracks ---- */

/* A signal whose only instance is "all" goes with every instance of the others. */
static const struct ct_track *track_for(const struct ct_catalog *catalog,
                                        const struct ct_operand *operand, const char *instance)
{
    const struct ct_def *def = ct_find_def(catalog, operand->name);
    if (!def)
        return NULL;
    if (!operand->instance && def->tracks.count == 1 && ct_track_is_all(def->tracks.at[0]))
        return def->tracks.at[0];
    return ct_find_instance(catalog, def, ct_or(operand->instance, instance));
}

bool ct_formula_is_traced(const struct ct_catalog *catalog, const char *text)
{
    struct ct_formula formula;
    struct ct_error ignored;
    if (!ct_formula_parse(&formula, text, &ignored))
        return false;
    bool is_traced = true;
    ct_each(operand, &formula.operands) {
        const struct ct_def *def = ct_find_def(catalog, operand->name);
        is_traced &= def && (def->signal.flags & CT_TRACED || def->signal.kind >= CT_STATE);
    }
    ct_formula_fini(&formula);
    return is_traced;
}

static struct ct_def *declare(struct ct_catalog *catalog, const struct ct_derived *derived,
                              const struct input *inputs)
{
    struct ct_signal signal = { .name = derived->name,
                                .unit = derived->unit,
                                .help = derived->text,
                                .kind = CT_GAUGE,
                                .type = CT_REAL,
                                .flags = CT_AVERAGED | (derived->is_typed ? CT_PINNED : 0) };
    for (size_t i = 0; i < derived->formula.operands.count; i++) {
        const struct ct_signal *operand = inputs[i].track->signal;
        signal.flags |= operand->flags & (CT_SAMPLED | CT_PRIVATE);
        signal.caveat = ct_or(signal.caveat, operand->caveat);
        if (!ct_looks_back(operand) || derived->formula.operands.at[i].aspect == CT_TOTAL)
            signal.flags &= ~(uint32_t)CT_AVERAGED;
    }
    if (ct_formula_is_traced(catalog, derived->text))
        signal.flags |= CT_TRACED;
    struct ct_def *def = ct_catalog_declare(catalog, &signal, "formula");
    ct_replace(&def->formula, derived->text);
    return def;
}

static void bind_instance(struct ct_model *model, struct ct_derived *derived,
                          const struct ct_track *like)
{
    struct ct_catalog *catalog = &model->catalog;
    const char *instance = like ? like->instance : "all";
    size_t count = derived->formula.operands.count;
    if (derived->def && ct_find_instance(catalog, derived->def, instance))
        return;
    struct output output = { .inputs = ct_calloc(count, sizeof *output.inputs) };
    bool is_bound = true;
    for (size_t i = 0; i < count; i++)
        is_bound &= (output.inputs[i].track =
                         track_for(catalog, &derived->formula.operands.at[i], instance)) != NULL;
    if (is_bound && !derived->def)
        derived->def = declare(catalog, derived, output.inputs);
    if (is_bound)
        output.track =
            ct_catalog_track(catalog, derived->def, instance, like ? like->parent : NULL);
    if (!output.track) {
        free(output.inputs);
        return;
    }
    output.values = ct_calloc(count, sizeof *output.values);
    for (size_t i = 0; i < count; i++) {
        output.values[i] = NAN;
        output.inputs[i].read_ns = -CT_FOREVER;
    }
    ct_push(&derived->outputs, output);
    if (like)
        ct_map_put(&derived->bound, like->id, 1);
}

static void bind(struct ct_model *model, struct ct_derived *derived)
{
    if (derived->tracks_seen == model->catalog.tracks.count)
        return;
    bind_instance(model, derived, NULL);
    ct_each(operand, &derived->formula.operands) {
        const struct ct_def *def = ct_find_def(&model->catalog, operand->name);
        if (!def || operand->instance ||
            (def->tracks.count == 1 && ct_track_is_all(*def->tracks.at)))
            continue;
        for (size_t i = 0; i < def->tracks.count; i++)
            if (!ct_map_get(&derived->bound, def->tracks.at[i]->id))
                bind_instance(model, derived, def->tracks.at[i]);
        break;
    }
    derived->tracks_seen = model->catalog.tracks.count;
}

/* ---- Evaluating ---- */

static int64_t next_time(const struct output *output, size_t count)
{
    int64_t time_ns = CT_FOREVER;
    for (const struct input *input = output->inputs; input < output->inputs + count; input++)
        if (input->next < input->rows.count)
            time_ns = CT_MIN(time_ns, input->rows.at[input->next].sample.time_ns);
    return time_ns;
}

/* Takes at most one sample of each operand, so that none is skipped when times are equal. */
static struct ct_sample evaluate_at(const struct ct_formula *formula, struct output *output,
                                    int64_t time_ns)
{
    struct ct_sample result = { .time_ns = time_ns };
    bool looks_back = ct_looks_back(output->track->signal);
    for (size_t i = 0; i < formula->operands.count; i++) {
        struct input *input = &output->inputs[i];
        if (input->next < input->rows.count &&
            input->rows.at[input->next].sample.time_ns == time_ns)
            output->values[i] =
                ct_trail_read(&input->trail, input->track->signal, formula->operands.at[i].aspect,
                              &input->rows.at[input->next++].sample, output->values[i]);
        result.quality = CT_MAX(result.quality, input->trail.last.quality);
        result.edge = input->trail.last.edge == CT_EDGE_GONE ? CT_EDGE_GONE : result.edge;
        result.depth = looks_back ? CT_MAX(result.depth, input->trail.last.depth) : 0;
    }
    result.value.f = (double)ct_formula_evaluate(formula, output->values);
    if (!isfinite(result.value.f))
        result.quality = CT_MISSING;
    return result;
}

/* False if the detail of an operand was gone. */
static bool advance_output(struct ct_model *model, const struct ct_formula *formula,
                           struct output *output, int64_t watermark_ns)
{
    size_t count = formula->operands.count;
    bool has_detail = true;
    for (struct input *input = output->inputs; input < output->inputs + count; input++) {
        ct_rows_clear(&input->rows);
        input->next = 0;
        has_detail &= ct_query_rows(
            model, input->track, (struct ct_range){ input->read_ns, watermark_ns }, &input->rows);
        if (input->rows.count)
            input->read_ns = ct_last(&input->rows).sample.time_ns;
    }
    for (int64_t time_ns; (time_ns = next_time(output, count)) != CT_FOREVER;) {
        struct ct_sample result = evaluate_at(formula, output, time_ns);
        /* It begins with its first value: waiting for every operand is not a gap. */
        struct ct_point last;
        if (result.quality != CT_MISSING || ct_query_point(model, output->track, time_ns, &last))
            ct_model_feed(model, output->track, &result, 1, 0);
    }
    return has_detail;
}

static bool advance_formulas(struct ct_model *model, int64_t watermark_ns)
{
    bool has_detail = true;
    ct_each(derived, &model->derived) {
        bind(model, *derived);
        ct_each(output, &(*derived)->outputs)
            has_detail &= advance_output(model, &(*derived)->formula, output, watermark_ns);
    }
    return has_detail;
}

void ct_model_advance(struct ct_model *model, int64_t watermark_ns)
{
    advance_formulas(model, watermark_ns);
    if (model->diagnosis)
        ct_diagnosis_advance(model->diagnosis, watermark_ns);
}

/* It goes in strides, so that the pages of each are loaded once for all operands. */
bool ct_model_derive_past(struct ct_model *model)
{
    struct ct_progress progress = { .doing = "reading" };
    int64_t stride_ns = CT_MAX(16 * CT_SECOND, model->end_ns / MOST_STRIDES);
    bool ok = true;
    for (int64_t time_ns = -1; ok && time_ns < model->end_ns;) {
        time_ns = CT_MIN(time_ns + stride_ns, model->end_ns);
        ok = advance_formulas(model, time_ns) && model->history.own_bytes < MOST_BYTES;
        ct_history_seal(&model->history);
        ct_progress_update(&progress, (double)time_ns, (double)model->end_ns);
    }
    ct_progress_end(&progress);
    return ok;
}

/* Whether it has only sums, quotients and constant factors. */
static bool is_sum_or_ratio(const struct ct_formula *formula)
{
    bool is_constant[CT_FORMULA_STACK_SIZE] = {};
    size_t depth = 0;
    ct_each(step, &formula->steps) {
        if (step->op == NUMBER || step->op == OPERAND) {
            is_constant[depth++] = step->op == NUMBER;
        } else if (step->op >= ADD && step->op <= DIVIDE) {
            depth--;
            if (step->op == MULTIPLY && !is_constant[depth - 1] && !is_constant[depth])
                return false;
            is_constant[depth - 1] &= is_constant[depth];
        } else if (step->op != NEGATE) {
            return false;
        }
    }
    return true;
}

void ct_derived_mean(struct ct_model *model, const struct ct_track *track, struct ct_range range,
                     ct_number *mean)
{
    struct ct_formula formula;
    struct ct_error err;
    if (!ct_formula_parse(&formula, track->def->formula, &err))
        return;
    CT_VEC(ct_number) rates = { 0 };
    ct_each(operand, &formula.operands) {
        const struct ct_track *input = track_for(&model->catalog, operand, track->instance);
        if (!input || input->signal->kind != CT_COUNTER || input->def->formula ||
            operand->aspect > CT_RATE)
            break;
        struct ct_figures figures = ct_query_figures(model, input, range);
        ct_push(&rates, figures.mean);
        ct_figures_fini(&figures);
    }
    if (rates.count && rates.count == formula.operands.count && is_sum_or_ratio(&formula))
        *mean = ct_formula_evaluate(&formula, rates.at);
    ct_vec_free(&rates);
    ct_formula_fini(&formula);
}
