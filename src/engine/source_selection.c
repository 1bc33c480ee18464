#include "engine/source_selection.h"

#include "base/evidence.h"
#include "base/text.h"
#include "engine/plugin.h"
#include "model/derive.h"
#include "sources/sources.h"

const ct_wishes *ct_get_requested_items(const struct ct_crew *crew, const struct ct_source *source)
{
    static const ct_wishes none;
    const ct_wishes *wishes = ct_settings_items(crew->settings, source->name);
    return wishes ? wishes : &none;
}

struct ct_intake *ct_create_source(struct ct_crew *crew, const struct ct_source *source,
                                   ct_strings *options)
{
    struct ct_intake *intake = *ct_push(&crew->intakes, ct_new(struct ct_intake));
    intake->agent = ct_firmware_agent(&crew->firmware, source, &crew->agency, options);
    ct_agent_set_off(intake->agent, &crew->settings->off);
    intake->name = source->name;
    intake->is_asked_for =
        options || ct_get_requested_items(crew, source)->count || crew->firmware.is_wanted;
    intake->agent->host.root = ct_or(crew->settings->root, "");
    intake->agent->host.cpus = crew->settings->cpus;
    intake->agent->host.interval_ns = crew->settings->interval_ns;
    intake->agent->host.command = crew->settings->command;
    intake->agent->host.is_named = options != NULL;
    intake->agent->host.is_write_ahead =
        crew->settings->output && crew->settings->sync_ns == CT_SYNC_ALWAYS;
    return intake;
}

static bool create_requested_sources(struct ct_crew *crew, struct ct_error *err)
{
    ct_each(wish, &crew->settings->sources) {
        ct_strings options = { 0 };
        const struct ct_source *source = ct_source_find(wish->text, &options, err);
        if (source && ct_source_may_match(source, &crew->agency.only))
            ct_create_source(crew, source, &options)->where = wish->where;
        ct_strings_free(&options);
        if (!source)
            return wish->where && ct_error_within(err, "%s", wish->where);
    }
    return true;
}

/* Each perf event that a workload's threads inherit adds about a sixth to the cost of starting
 * one, so a workload has none by default. Counting on CPUs inherits nothing. */
static enum ct_wanted get_enable_policy(const struct ct_builtin *builtin,
                                        const struct ct_settings *settings)
{
    bool counts_in_workload = (settings->pid || settings->command) && !settings->cpus;
    return builtin->source == &ct_perf_source && counts_in_workload ? CT_WHEN_NAMED
                                                                    : builtin->wanted;
}

/* Whether one of the globs names a signal of the source, or a ratio of perf's default events. */
static bool is_source_named(const struct ct_source *source, const ct_strings *globs)
{
    if (source == &ct_perf_source &&
        (ct_globs_match(globs, "ipc") || ct_globs_match(globs, "branch.miss_rate")))
        return true;
    return globs->count && ct_source_may_match(source, globs);
}

static void create_default_sources(struct ct_crew *crew, enum ct_purpose purpose,
                                   const ct_strings *named)
{
    const struct ct_settings *settings = crew->settings;
    bool has_workload = settings->pid || settings->command;
    bool is_flight = settings->output && ct_ends_with(settings->output, "/");
    for (const struct ct_builtin *builtin = ct_builtins; builtin->source; builtin++) {
        const struct ct_source *source = ct_firmware_stand_in(&crew->firmware, builtin->source);
        if (crew->firmware.is_wanted && !ct_get_requested_items(crew, source)->count)
            continue;
        enum ct_wanted policy = get_enable_policy(builtin, settings);
        bool is_usual = policy == CT_ALWAYS ||
                        policy == (has_workload ? CT_WITH_WORKLOAD : CT_WITHOUT_WORKLOAD);
        if (policy == CT_WHEN_NAMED)
            is_usual = has_workload &&
                       (is_source_named(source, named) || is_source_named(source, &settings->only));
        bool is_brief = has_workload && purpose == CT_TO_TOTAL && !settings->only.count;
        if (builtin->is_backdrop && is_brief)
            is_usual = false;
        if (policy == CT_WITH_HARDWARE && !(is_brief && builtin->is_backdrop))
            is_usual = ct_hardware_is_present(source, ct_or(settings->root, ""));
        bool is_kernel = source == &ct_kernel_log_source;
        bool is_named = named->count &&
                        (builtin->is_backdrop || is_kernel || source == &ct_lifecycle_source) &&
                        ct_source_may_match(source, named);
        /* Most virtual machines have no sensors, and many forbid sampling: nothing to complain of.
         */
        bool is_extra = source == &ct_sensors_source || source == &ct_backtrace_source;
        bool is_needed = (is_usual && !is_extra) || is_named ||
                         ct_get_requested_items(crew, source)->count ||
                         (is_flight && (is_kernel || source == &ct_lifecycle_source));
        /* A board that freezes says why in its kernel log, so that comes too where it can be read.
         */
        bool is_welcome = is_usual || (is_kernel && purpose != CT_TO_TOTAL);
        if (!(is_needed || is_welcome) || ct_crew_find(crew, source->name) ||
            !ct_source_may_match(source, &crew->agency.only))
            continue;
        struct ct_intake *intake = ct_create_source(crew, source, NULL);
        intake->is_optional = !is_needed;
        intake->is_asked_for |= is_named;
    }
}

/* What formulas and rules name is collected, whatever --only says, and so is a crash. */
bool ct_create_sources(struct ct_crew *crew, enum ct_purpose purpose, struct ct_error *err)
{
    const ct_strings *only = &crew->settings->only;
    struct ct_brief brief = ct_settings_brief(crew->settings);
    ct_strings named = { 0 };
    ct_model_operand_names(crew->depot.model, &named);
    ct_brief_name_signals(&brief, &named);
    for (size_t i = 0; only->count && i < only->count + named.count; i++)
        ct_strings_add(&crew->agency.only,
                       i < only->count ? only->at[i] : named.at[i - only->count]);
    if (only->count)
        ct_strings_add(&crew->agency.only, CT_DEATH);
    bool ok = ct_firmware_init(&crew->firmware, crew->settings, err) &&
              ct_firmware_target(&crew->firmware, &crew->target, err) &&
              create_requested_sources(crew, err) && ct_plugins_check_items(crew->settings, err);
    if (ok)
        create_default_sources(crew, purpose, &named);
    ct_strings_free(&named);
    return ok;
}

void ct_create_output_source(struct ct_crew *crew)
{
    ct_strings options = { 0 };
    ct_push(&options, ct_format("file=/proc/self/fd/%d", crew->workload.output_fd));
    ct_strings_add(&options, "name=output");
    struct ct_intake *intake = ct_create_source(crew, &ct_log_source, &options);
    intake->agent->source.flags |= CT_SOURCE_FROM_START;
    intake->name = "output";
    intake->is_private = true;
    intake->is_asked_for = false;
}
