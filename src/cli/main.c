/* Reads the command line, and runs the command that it names. */
#include "cli/cli.h"

#include "base/file.h"
#include "base/text.h"

#include <unistd.h>

#define VERSION "0.1.0"

struct command {
    const char *name;
    int (*run)(struct ct_invocation *invocation);
    enum ct_use use;
    const char *usage, *help;
};

/* clang-format off */
static const struct command commands[] = {
    { "", ct_command_live, CT_FOR_LIVE, "[-p PID | -- CMD... | FILE... | DIR | -]",
      "watch the machine or a workload live, or replay a recording" },
    { "demo", ct_command_demo, CT_FOR_LIVE, "opencl | [SECONDS] [deadlock|stall|slow|crash[=SECONDS]]",
      "watch a sample workload, with a fault planted if one is named" },
    { "record", ct_command_record, CT_FOR_RECORD, "-o FILE|DIR/|- [-p PID | -- CMD...]",
      "record, with no screen" },
    { "stat", ct_command_stat, CT_FOR_STAT, "[-r RUNS] [-p PID | -- CMD...]",
      "measure with no screen, and print the report at the end" },
    { "report", ct_command_report, CT_FOR_REPORT, "RANGE", "say what happened in a recording" },
    { "diff", ct_command_diff, CT_FOR_DIFF, "RANGE RANGE | RANGE... --vs RANGE...",
      "compare two snapshots, ranges or sets of runs" },
    { "compare", ct_command_compare, CT_FOR_COMPARE, "[-r RUNS] 'COMMAND A' 'COMMAND B'...",
      "run commands in turn, and say what differs, with confidence intervals" },
    { "export", ct_command_export, CT_FOR_EXPORT, "RANGE --format FORMAT",
      "write a recording for other tools" },
    { "annotate", ct_command_annotate, CT_FOR_ANNOTATE, "FILE@SNAPSHOT|FILE@TIME",
      "name, annotate or add a snapshot" },
    { "list", ct_command_list, CT_FOR_LIST, "sources|signals|events|variables|functions|items|snapshots|keys [PATTERN]",
      "say what there is to watch" },
    { "doctor", ct_command_doctor, CT_FOR_DOCTOR, "",
      "say what works on this machine, what does not, and the remedy" },
};
/* clang-format on */

static void print_help(const struct command *only)
{
    for (const struct command *command = commands; command < commands + CT_COUNT(commands);
         command++)
        if (!*only->name || command == only)
            printf("countertop %s%s%s\n    %s\n", command->name, *command->name ? " " : "",
                   command->usage, command->help);
    puts("\nA RANGE is FILE, FILE@SNAPSHOT or FILE@FROM..TO; each end is a snapshot or a "
         "time.\n\nOptions:");
    for (const struct ct_setting *setting = ct_setting_table; setting->name; setting++) {
        if (!(setting->uses & only->use))
            continue;
        int width = setting->letter ? printf("  -%c, ", setting->letter) : printf("      ");
        width += printf("--%s%s%s", setting->name, setting->sort == CT_OPTIONAL_WISHES ? "" : " ",
                        ct_or(setting->value, ""));
        printf("%*s%s\n", CT_MAX(36 - width, 2), "", setting->help);
    }
    if (!*only->name)
        puts("\n`countertop COMMAND --help` lists that command's options.");
}

/* ---- Options ---- */

struct given {
    const struct ct_setting *setting;
    const char *value;
};

struct parse {
    const struct command *command;
    struct ct_invocation *invocation;
    char **next;
    CT_VEC(struct given) options;
    bool has_config, wants_help, wants_version;
};

static const struct ct_setting *find_option(const char *word, const char **value,
                                            struct ct_error *err)
{
    if (word[1] == '-') {
        size_t length = strcspn(word + 2, "=");
        char *name = ct_strndup(word + 2, length);
        const struct ct_setting *setting = ct_setting_find(name, err);
        *value = word[2 + length] ? word + 3 + length : NULL;
        free(name);
        return setting;
    }
    *value = word[2] ? word + 2 : NULL;
    for (const struct ct_setting *setting = ct_setting_table; setting->name; setting++)
        if (setting->letter == word[1])
            return setting;
    ct_reject(err, "`countertop --help` lists the options", "there is no option `%.2s`", word);
    return NULL;
}

static const char *title_of(const struct command *command)
{
    return *command->name ? command->name : "the live view";
}

static bool refuse_option(const struct command *command, const struct ct_setting *setting,
                          struct ct_error *err)
{
    ct_reject(err, "it is for", "--%s does not apply to %s", setting->name, title_of(command));
    for (size_t i = 0, count = 0; i < CT_COUNT(commands); i++) {
        size_t length = strlen(err->remedy);
        if (setting->uses & commands[i].use && commands[i].run != ct_command_demo)
            snprintf(err->remedy + length, sizeof err->remedy - length, "%s %s", count++ ? "," : "",
                     title_of(&commands[i]));
    }
    if (command->use & (CT_FOR_DIFF | CT_FOR_COMPARE) &&
        (ct_streq(setting->name, "goal") || ct_streq(setting->name, "trigger")))
        snprintf(
            err->remedy, sizeof err->remedy,
            "judge each recording with `countertop report`, or limit a change with --fail-above");
    return false;
}

/* Most options may be repeated to override an alias, and the last one wins. These say what is
 * measured or where it goes, so that would silently drop something that the user asked for. */
static bool check_repetition(const struct parse *parse, struct given given, struct ct_error *err)
{
    static const struct {
        const char *name, *remedy;
    } single_valued[] = {
        { "pid", "give their common parent, or run one countertop for each" },
        { "cpus", "give one list, as in -C 0,2-3" },
        { "output", "give one of them" },
        { "report", "give one of them" },
        { "listen", "give one of them" },
        { "elf", "give one of them" },
        { "in", "give one of them" },
    };
    for (size_t i = 0; i < CT_COUNT(single_valued); i++) {
        if (!ct_streq(given.setting->name, single_valued[i].name))
            continue;
        ct_each(earlier, &parse->options)
            if (earlier->setting == given.setting && !ct_streq(earlier->value, given.value))
                return ct_reject(err, single_valued[i].remedy,
                                 "--%s takes one value, but both `%s` and `%s` were given",
                                 given.setting->name, earlier->value, given.value);
    }
    return true;
}

static bool take_option(struct parse *parse, const char *word, struct ct_error *err)
{
    struct given given;
    if (!(given.setting = find_option(word, &given.value, err)))
        return false;
    if (!(given.setting->uses & parse->command->use))
        return refuse_option(parse->command, given.setting, err);
    bool needs_value = given.setting->value && given.setting->sort != CT_OPTIONAL_WISHES;
    if (!given.value && !(given.value = needs_value ? *parse->next++ : "yes"))
        return ct_reject(err, given.setting->help, "%s needs a value: %s", word,
                         given.setting->value);
    if (!check_repetition(parse, given, err))
        return false;
    parse->has_config |= given.setting->sort == CT_CONFIG_FILE;
    ct_push(&parse->options, given);
    return true;
}

static bool take_words(struct parse *parse, struct ct_error *err)
{
    struct ct_invocation *invocation = parse->invocation;
    enum ct_use use = parse->command->use;
    for (const char *word; (word = *parse->next++);) {
        bool is_operand = *word != '-' || !word[1] || word[1] == '@';
        if (ct_streq(word, "--") && use & (CT_FOR_LIVE | CT_FOR_RECORD | CT_FOR_STAT)) {
            invocation->settings.command = parse->next;
            return *parse->next || ct_reject(err, "put the command after it", "nothing follows --");
        }
        /* As with perf, these two have no operands but a command. */
        if (is_operand && use & (CT_FOR_RECORD | CT_FOR_STAT)) {
            invocation->settings.command = parse->next - 1;
            return true;
        }
        if (is_operand)
            ct_strings_add(&invocation->operands, word);
        else if (ct_streq(word, "--help") || ct_streq(word, "-h"))
            parse->wants_help = true;
        else if (ct_streq(word, "--version") || ct_streq(word, "-V"))
            parse->wants_version = true;
        else if (ct_streq(word, "--vs") && use == CT_FOR_DIFF && !invocation->before_vs &&
                 invocation->operands.count)
            invocation->before_vs = invocation->operands.count;
        else if (!take_option(parse, word, err))
            return false;
    }
    return true;
}

/* Files come first, so that the command line wins wherever -c stands in it. The user's own file is
 * about watching, so the commands that read recordings do without it. */
static bool apply_options(struct parse *parse, struct ct_error *err)
{
    struct ct_settings *settings = &parse->invocation->settings;
    char *own = parse->has_config || !(parse->command->use &
                                       (CT_FOR_LIVE | CT_FOR_RECORD | CT_FOR_STAT | CT_FOR_DOCTOR))
                    ? NULL
                    : ct_config_path("config.ini");
    bool ok = !own || access(own, F_OK) != 0 || ct_settings_read(settings, own, err);
    free(own);
    ct_each(given, &parse->options)
        if (given->setting->sort == CT_CONFIG_FILE)
            ok = ok && ct_settings_read(settings, given->value, err);
    ct_each(given, &parse->options)
        if (ok && given->setting->sort != CT_CONFIG_FILE)
            ok = ct_settings_apply(settings, given->setting, given->value, NULL, err) ||
                 ct_error_within(err, "--%s", given->setting->name);
    if (ok && settings->pid && settings->command)
        return ct_reject(err, "give one of them", "both -p and a command were given");
    return ok;
}

/* A word that is neither a command nor a file is likely a command mistyped, or one to launch. */
static bool check_first_operand(const struct parse *parse, struct ct_error *err)
{
    const ct_strings *operands = &parse->invocation->operands;
    if (*parse->command->name || !operands->count || strpbrk(operands->at[0], "-./@") ||
        access(operands->at[0], F_OK) == 0)
        return true;
    struct ct_nearest nearest = { .typed = operands->at[0] };
    for (size_t i = 1; i < CT_COUNT(commands); i++)
        ct_nearest_offer(&nearest, commands[i].name);
    return ct_reject(err, ct_nearest_remedy(&nearest, "to launch a program, put -- before it"),
                     "`%s` is neither a command nor a recording", nearest.typed);
}

static int run_command(const struct parse *parse)
{
    struct ct_brief brief = ct_settings_brief(&parse->invocation->settings);
    struct ct_slip slip;
    return ct_brief_check(&brief, &slip) ? parse->command->run(parse->invocation)
                                         : ct_complain_of_slip(&slip);
}

static int run(struct parse *parse)
{
    struct ct_error err;
    if (getuid() != geteuid() || getgid() != getegid()) {
        ct_reject(&err, "run it through sudo instead",
                  "it loads plugins, so it must not be setuid or setgid");
        return ct_complain(&err);
    }
    if (!take_words(parse, &err))
        return ct_complain(&err);
    if (parse->wants_help)
        print_help(parse->command);
    else if (parse->wants_version)
        puts("countertop " VERSION);
    else if (!check_first_operand(parse, &err) || !apply_options(parse, &err))
        return ct_complain(&err);
    else
        return run_command(parse);
    return 0;
}

/* The command is the first word that is not an option, and is taken out of the words. */
static const struct command *take_command(char **words)
{
    struct ct_error ignored;
    while (*words && **words == '-' && (*words)[1] && !ct_streq(*words, "--")) {
        const char *value;
        const struct ct_setting *setting = find_option(*words++, &value, &ignored);
        words += setting && setting->value && !value && *words;
    }
    for (size_t i = 1; *words && i < CT_COUNT(commands); i++)
        if (ct_streq(*words, commands[i].name)) {
            while ((words[0] = words[1]))
                words++;
            return &commands[i];
        }
    return commands;
}

int main(int argc, char **argv)
{
    struct ct_invocation invocation = { 0 };
    char **words = argv + (argc > 0);
    struct parse parse = { take_command(words), &invocation, .next = words };
    ct_settings_init(&invocation.settings);
    int status = run(&parse);
    if ((fflush(stdout) != 0 || ferror(stdout)) && !status)
        status = ct_complain(&(struct ct_error){
            .cause = "cannot write to standard output",
            .remedy = "check that the disk has room, or that the pipe is open" });
    ct_settings_fini(&invocation.settings);
    ct_strings_free(&invocation.operands);
    ct_vec_free(&parse.options);
    return status;
}
