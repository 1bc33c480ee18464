/* AMD's FPGAs and AI Engines: live from their drivers' sysfs, and afterwards from XRT's profiler.
 */
#include "sources/sources.h"

#include "base/file.h"
#include "base/units.h"
#include "sources/accelerator/hardware.h"
#include "sources/xrt/card.h"
#include "sources/xrt/profile.h"

typedef CT_VEC(struct ct_card) cards;

struct ct_self {
    cards cards, partitions;
    struct ct_xrt_profile profile;
    bool reads_monitors;
};

/* With is_file, the pattern is of a file that each has. One may be reached by several links. */
static void find_cards(cards *found, const char *root, const char *pattern, bool is_file)
{
    ct_strings paths = { 0 };
    ct_find_paths(&paths, root, pattern);
    ct_each(path, &paths) {
        if (is_file)
            *strrchr(*path, '/') = '\0';
        char *folder = realpath(*path, NULL);
        ct_each(known, found)
            if (folder && ct_streq(known->folder, folder))
                ct_replace(&folder, NULL);
        if (folder)
            ct_push(found,
                    (struct ct_card){ folder, ct_strdup(basename(folder)),
                                      .prefix = found->count ? ct_format("%s/", basename(folder))
                                                             : ct_strdup("") });
    }
    ct_strings_free(&paths);
}

static void cards_free(cards *found)
{
    ct_each(card, found) {
        free(card->folder);
        free(card->name);
        free(card->prefix);
        ct_map_fini(&card->errors);
    }
    ct_vec_free(found);
}

static bool xrt_prepare(struct ct_host *host, struct ct_error *err)
{
    const char *wanted = host->option(host, "profile");
    struct ct_xrt_profile profile = { 0 };
    if (!wanted || !ct_xrt_profile_prepare(&profile, host, wanted, err))
        return !wanted;
    host->self = ct_new(struct ct_self);
    host->self->profile = profile;
    return true;
}

static bool xrt_poll(struct ct_host *host, struct ct_error *err)
{
    (void)err;
    struct ct_self *self = host->self;
    ct_each(card, &self->cards) {
        if (self->reads_monitors)
            ct_card_poll_monitors(host, card);
        ct_card_poll(host, card);
        card->has_been_read = true;
    }
    /* A partition is there only while a design has asked for it. */
    find_cards(&self->partitions, host->root, CT_AIE_PARTITIONS, false);
    ct_each(partition, &self->partitions) {
        ct_partition_poll(host, partition);
        partition->has_been_read = true;
    }
    return true;
}

static void xrt_close(struct ct_host *host)
{
    ct_xrt_profile_finish(&host->self->profile, host);
    cards_free(&host->self->cards);
    cards_free(&host->self->partitions);
    free(host->self);
}

static bool check(struct ct_host *host, struct ct_error *err)
{
    struct ct_self *self = host->self;
    const char *monitors = host->option(host, "monitors");
    /* A reading latches the hardware, which may disturb a profile. */
    self->reads_monitors = host->is_named && !self->profile.ini_path;
    if (host->option(host, "profile") && !host->launched)
        return ct_reject(err, "launch the program: `countertop -s xrt,profile=all -- CMD`",
                         "XRT reads its settings only as a program starts");
    if (monitors && !ct_parse_bool(monitors, &self->reads_monitors, err))
        return false;
    return self->cards.count || self->partitions.count || self->profile.ini_path ||
           ct_fail(err, "load the xocl or zocl driver", "there is no XRT device under %s/sys",
                   host->root);
}

static bool xrt_open(struct ct_host *host, struct ct_error *err)
{
    struct ct_self *self = host->self = host->self ? host->self : ct_new(struct ct_self);
    find_cards(&self->cards, host->root, "/sys/bus/pci/devices/*/kds_custat_raw", true);
    find_cards(&self->cards, host->root, CT_XRT_DEVICES, true);
    find_cards(&self->partitions, host->root, CT_AIE_PARTITIONS, false);
    if (check(host, err))
        return true;
    xrt_close(host);
    return false;
}

static const struct ct_option options[] = {
    { "profile", "have XRT profile the command, and add that: summary, host, device, stalls, aie, "
                 "status, deadlock or power, joined by +; or all" },
    { "monitors", "whether to read the design's monitors; by default with -s xrt and no profile" },
    { NULL, NULL },
};

const struct ct_source ct_xrt_source = {
    .version = CT_SOURCE_VERSION,
    .size = sizeof(struct ct_source),
    .name = "xrt",
    .help = "AMD's FPGAs and AI Engines: compute units, transfers, memory banks and errors",
    .prefixes = "xrt.,aie.,vitis.,log.xrt",
    .options = options,
    .prepare = xrt_prepare,
    .open = xrt_open,
    .poll = xrt_poll,
    .close = xrt_close,
};
