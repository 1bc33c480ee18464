#include "engine/listing.h"

#include "base/clock.h"
#include "base/file.h"
#include "engine/firmware.h"
#include "engine/plugin.h"
#include "model/model.h"
#include "target/target.h"

#include <poll.h>

struct ct_listing {
    struct ct_lister lister;
    struct ct_agency agency;
    struct ct_agent *agent;
    struct ct_firmware firmware;
    char *root, *elf, *cpus, *pattern;
    size_t most;
    ct_offers offers;
    struct ct_error problem;
    bool is_plugin, is_cut, failed;
    int done_bell;
    _Atomic bool is_done;
    _Atomic int holders; /* the thread and the caller; the last to let go frees it */
};

static bool take_offer(struct ct_lister *lister, const struct ct_offer *offer)
{
    struct ct_listing *listing = ct_container_of(lister, struct ct_listing, lister);
    listing->is_cut = listing->offers.count == listing->most;
    if (offer->item && !listing->is_cut)
        ct_push(&listing->offers,
                (struct ct_offer){ ct_strdup_or_null(offer->item), ct_strdup_or_null(offer->help),
                                   ct_strdup_or_null(offer->detail), offer->is_set });
    return !listing->is_cut && listing->holders > 1;
}

static void *list(void *argument)
{
    struct ct_listing *listing = argument;
    struct ct_host *host = &listing->agent->host;
    if (listing->firmware.is_wanted)
        listing->failed = !ct_firmware_target(&listing->firmware, &host->target, &listing->problem);
    else if (host->pid)
        host->target = ct_target_new_process(host->pid, host->root);
    else if (listing->elf)
        listing->failed = !(host->target = ct_target_new_file(listing->elf, &listing->problem));
    listing->failed =
        listing->failed || !listing->agent->source.list(host, &listing->lister, &listing->problem);
    if (listing->is_plugin && listing->is_cut)
        listing->failed = !ct_fail(&listing->problem, "narrow the list with a pattern or an option",
                                   "only the first %zu items of %s are listed", listing->most,
                                   ct_listing_source(listing));
    ct_target_free(host->target);
    listing->is_done = true;
    ct_bell_ring(listing->done_bell);
    ct_listing_free(listing);
    return NULL;
}

static struct ct_listing *prepare(const struct ct_settings *settings,
                                  const struct ct_source *source, ct_strings *options, size_t most)
{
    struct ct_listing *listing = ct_new(struct ct_listing);
    ct_replace(&listing->root, ct_or(settings->root, ""));
    ct_replace(&listing->elf, settings->elf);
    ct_replace(&listing->cpus, settings->cpus);
    ct_fail(&listing->problem, "", "%s could not list its items", source->name);
    listing->agency.bell = -1;
    ct_firmware_init(&listing->firmware, settings, &listing->problem);
    listing->agent = ct_firmware_agent(&listing->firmware, source, &listing->agency, options);
    listing->agent->host.root = listing->root;
    listing->agent->host.cpus = listing->cpus;
    listing->agent->host.interval_ns = settings->interval_ns;
    listing->agent->host.now_ns = ct_now_ns();
    listing->most = most;
    listing->done_bell = ct_bell_new();
    listing->holders = 1;
    return listing;
}

static struct ct_listing *start(struct ct_listing *listing, pid_t pid, const char *pattern)
{
    ct_replace(&listing->pattern, pattern);
    listing->lister = (struct ct_lister){ listing->pattern, take_offer };
    listing->agent->host.pid = pid;
    listing->holders++;
    pthread_detach(ct_thread_start("list", list, listing));
    return listing;
}

struct ct_listing *ct_listing_start(const struct ct_settings *settings, const char *source,
                                    pid_t pid, const char *pattern, size_t most)
{
    struct ct_listing *listing = prepare(settings, ct_source_builtin(source), NULL, most);
    if (!listing->agent->source.list)
        listing->agent->source.list = ct_source_builtin(source)->list;
    return start(listing, pid, pattern);
}

struct ct_listing *ct_listing_start_plugin(const struct ct_settings *settings, const char *wish,
                                           pid_t pid, const char *pattern)
{
    ct_strings options = { 0 };
    struct ct_error told_elsewhere;
    const struct ct_source *source = ct_source_find(wish, &options, &told_elsewhere);
    bool is_plugin = source && source != ct_source_builtin(source->name);
    /* More items than there can be tracks are of no use, and the list may be endless. */
    struct ct_listing *listing =
        is_plugin ? prepare(settings, source, &options, CT_MAX_TRACKS) : NULL;
    ct_strings_free(&options);
    if (!listing || !listing->agent->source.list) {
        ct_listing_free(listing);
        return NULL;
    }
    listing->is_plugin = listing->agent->host.is_named = true;
    return start(listing, pid, pattern);
}

const char *ct_listing_source(const struct ct_listing *listing)
{
    return listing->agent->source.name;
}

const ct_offers *ct_listing_result(struct ct_listing *listing, bool waits,
                                   const struct ct_error **problem)
{
    while (waits && !listing->is_done)
        poll(&(struct pollfd){ listing->done_bell, POLLIN, 0 }, 1, -1);
    bool is_done = listing->is_done;
    *problem = is_done && listing->failed ? &listing->problem : NULL;
    return is_done ? &listing->offers : NULL;
}

void ct_listing_free(struct ct_listing *listing)
{
    if (!listing || --listing->holders)
        return;
    ct_each(offer, &listing->offers) {
        free((char *)offer->item);
        free((char *)offer->help);
        free((char *)offer->detail);
    }
    ct_vec_free(&listing->offers);
    ct_agent_free(listing->agent);
    ct_firmware_fini(&listing->firmware);
    ct_close(&listing->done_bell);
    free(listing->root);
    free(listing->elf);
    free(listing->cpus);
    free(listing->pattern);
    free(listing);
}
