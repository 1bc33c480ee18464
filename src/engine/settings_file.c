/* Settings as an INI file, whose keys are the long options. */
#include "base/clock.h"
#include "base/ini.h"
#include "engine/settings.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

struct config {
    struct ct_ini_reader reader;
    struct ct_settings *settings;
    const char *path;
};

static bool read_entry(struct ct_ini_reader *reader, const char *section, const char *key,
                       const char *value, struct ct_error *err)
{
    struct config *config = ct_container_of(reader, struct config, reader);
    if (*section && !ct_streq(section, "countertop"))
        return ct_reject(err, "put settings under [countertop]", "there is no section [%s]",
                         section);
    const struct ct_setting *setting = ct_setting_find(key, err);
    char *where = ct_format("%s:%d", config->path, reader->line);
    bool ok = setting && (ct_settings_apply(config->settings, setting, value, where, err) ||
                          ct_error_within(err, "%s", key));
    free(where);
    return ok;
}

bool ct_settings_read(struct ct_settings *settings, const char *path, struct ct_error *err)
{
    struct config config = { { .entry = read_entry }, settings, path };
    return ct_ini_read_file(&config.reader, path, err);
}

static void save_texts(FILE *file, const char *key, const ct_strings *texts)
{
    ct_each(text, texts)
        fprintf(file, "%s = %s\n", key, *text);
}

static void save_wishes(FILE *file, const char *key, const ct_wishes *wishes)
{
    ct_each(wish, wishes)
        fprintf(file, "%s = %s\n", key, wish->text);
}

bool ct_settings_save(const struct ct_settings *settings, const char *path, struct ct_error *err)
{
    /* Written beside it and then renamed, so that a failure leaves the old file whole. */
    char *draft = ct_format("%s.XXXXXX", path);
    int fd = mkstemp(draft);
    FILE *file = fd < 0 ? NULL : fdopen(fd, "w");
    bool ok = file;
    if (file) {
        bool in_ms = settings->interval_ns % CT_MS == 0;
        fprintf(file, "[countertop]\ninterval = %" PRId64 "%s\n",
                settings->interval_ns / (in_ms ? CT_MS : 1), in_ms ? "ms" : "ns");
        save_wishes(file, "source", &settings->sources);
        ct_each(list, &settings->plugin_items)
            ct_each(item, &list->items)
                fprintf(file, "add = %s:%s\n", list->source, item->text);
        save_wishes(file, "event", &settings->events);
        save_wishes(file, "watch", &settings->watches);
        save_wishes(file, "function", &settings->functions);
        save_wishes(file, "profile", &settings->profiles);
        save_texts(file, "metric", &settings->formulas);
        save_texts(file, "goal", &settings->goals);
        save_texts(file, "trigger", &settings->triggers);
        save_texts(file, "heartbeat", &settings->heartbeats);
        save_texts(file, "pipeline", &settings->stages);
        save_texts(file, "only", &settings->only);
        save_texts(file, "off", &settings->off);
        save_texts(file, "area", &settings->areas);
        save_texts(file, "scope", &settings->scope);
        if (settings->cpus)
            fprintf(file, "cpus = %s\n", settings->cpus);
        if (settings->theme)
            fprintf(file, "theme = %s\n", settings->theme);
        fprintf(file, "%s%s", settings->ascii ? "ascii = yes\n" : "",
                settings->no_mouse ? "no-mouse = yes\n" : "");
        ok = fflush(file) == 0 && fsync(fd) == 0;
        ok = fclose(file) == 0 && ok && rename(draft, path) == 0;
    }
    if (!ok) {
        ct_fail(err, "choose a place that you can write to", "cannot save %s: %s", path,
                strerror(errno));
        unlink(draft);
    }
    free(draft);
    return ok;
}
