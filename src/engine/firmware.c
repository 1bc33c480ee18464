#include "engine/firmware.h"

#include "engine/plugin.h"
#include "sources/mcu/mcu.h"
#include "sources/sources.h"

static bool take_source(struct ct_firmware *firmware, const char *wish, struct ct_error *err)
{
    ct_strings options = { 0 };
    struct ct_error told_later;
    const struct ct_source *source = ct_source_find(wish, &options, &told_later);
    bool is_server = source == &ct_openocd_source || source == &ct_qemu_source;
    bool is_second =
        is_server ? firmware->server != NULL : source == &ct_swo_source && firmware->has_swo;
    firmware->has_swo |= source == &ct_swo_source;
    firmware->is_wanted |= is_server || firmware->has_swo || source == &ct_neuralspot_source;
    if (is_server && !is_second) {
        firmware->server = source;
        firmware->server_options = options;
    } else if (source == &ct_swo_source && !is_second) {
        firmware->swo_options = options;
    } else {
        ct_strings_free(&options);
    }
    return !is_second || ct_reject(err, "run a countertop for each",
                                   "`%s` would be a second microcontroller", wish);
}

bool ct_firmware_init(struct ct_firmware *firmware, const struct ct_settings *settings,
                      struct ct_error *err)
{
    static char unnamed[] = "microcontroller";
    *firmware = (struct ct_firmware){ 0 };
    ct_replace(&firmware->elf, settings->elf);
    ct_each(wish, &settings->sources)
        if (!take_source(firmware, wish->text, err))
            return false;
    firmware->name = firmware->elf ? basename(firmware->elf) : firmware->is_wanted ? unnamed : NULL;
    return true;
}

void ct_firmware_fini(struct ct_firmware *firmware)
{
    ct_strings_free(&firmware->server_options);
    ct_strings_free(&firmware->swo_options);
    ct_replace(&firmware->elf, NULL);
}

bool ct_firmware_target(const struct ct_firmware *firmware, struct ct_target **target,
                        struct ct_error *err)
{
    if (!firmware->is_wanted)
        return !firmware->elf || ct_reject(err, "add -s openocd, -s qemu or -s swo",
                                           "--elf is the firmware of a microcontroller");
    struct ct_mcu_options options = { .elf = firmware->elf };
    if (firmware->has_swo && !ct_swo_configure(&firmware->swo_options, &options, err))
        return false;
    if (firmware->server &&
        !ct_server_configure(firmware->server, &firmware->server_options, &options, err))
        return false;
    return (*target = ct_target_new_mcu(&options, err));
}

const struct ct_source *ct_firmware_stand_in(const struct ct_firmware *firmware,
                                             const struct ct_source *source)
{
    for (size_t i = 0; firmware->is_wanted && ct_mcu_stand_ins[i]; i++)
        if (ct_streq(ct_mcu_stand_ins[i]->name, source->name))
            return ct_mcu_stand_ins[i];
    return source;
}

struct ct_agent *ct_firmware_agent(const struct ct_firmware *firmware,
                                   const struct ct_source *source, struct ct_agency *agency,
                                   ct_strings *options)
{
    ct_strings none = { 0 };
    options = options ? options : &none;
    source = ct_firmware_stand_in(firmware, source);
    ct_each(option, &firmware->server_options)
        if (source == &ct_mcu_counters_source)
            ct_strings_add(options, *option);
    return ct_agent_new(source, agency, options);
}
