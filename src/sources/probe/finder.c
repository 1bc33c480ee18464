#include "sources/probe/finder.h"

#include "base/file.h"
#include "base/units.h"
#include "sources/probe/memfds.h"
#include "sources/process/descendants.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/random.h>
#include <unistd.h>

enum {
    MOST_CHANNELS = 4096,
    MOST_CALLERS = 64,
    /* Searching a workload that has no probes may take one part in so many of a CPU. */
    REST_PER_SEARCH = 2000,
};

bool ct_finder_listen(struct ct_finder *finder, struct ct_host *host, struct ct_error *err)
{
    uint64_t random[3];
    if (getrandom(random, sizeof random, GRND_INSECURE) != sizeof random &&
        getrandom(random, sizeof random, GRND_NONBLOCK) != sizeof random)
        return ct_fail(err, "", "no random numbers: %s", strerror(errno));
    struct ct_shown name = ct_show("countertop-%016" PRIx64, random[0]);
    snprintf(finder->token, sizeof finder->token, "%016" PRIx64 "%016" PRIx64, random[1],
             random[2]);
    struct sockaddr_un address;
    socklen_t length = ct_region_address(&address, name.text, strlen(name.text));
    finder->listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (finder->listener < 0 || bind(finder->listener, (struct sockaddr *)&address, length) < 0 ||
        listen(finder->listener, SOMAXCONN) < 0) {
        ct_close(&finder->listener);
        return ct_fail(err, "", "cannot listen for the command's probes: %s", strerror(errno));
    }
    host->set_env(host, CT_REGION_VARIABLE, ct_show("%s:%s", name.text, finder->token).text);
    return true;
}

void ct_finder_close(struct ct_finder *finder)
{
    ct_close_all(&finder->callers);
    ct_close(&finder->listener);
}

static void adopt(struct ct_host *host, ct_channels *channels, const char *path, bool from_start)
{
    struct stat file;
    if (stat(path, &file) < 0)
        return;
    ct_each(channel, channels)
        if (ct_is_same_file(&(*channel)->file, &file))
            return;
    struct ct_error err;
    struct ct_channel *channel = NULL;
    if (channels->count < MOST_CHANNELS)
        channel = ct_channel_open(path, from_start, &err);
    else
        ct_fail(&err, "", "more than %d programs have probes at once", MOST_CHANNELS);
    if (channel) {
        ct_channel_attach(channel, true);
        ct_push(channels, channel);
    } else if (*err.cause) {
        host->problem(host, NULL, &err);
    }
}

/* False while the caller has yet to speak. */
static bool hear(const struct ct_finder *finder, struct ct_host *host, ct_channels *channels,
                 int caller)
{
    struct ct_region_offer offer;
    ct_region_offer_init(&offer);
    /* Room for one descriptor and no padding, so that the kernel closes any further ones. */
    offer.message.msg_controllen = CMSG_LEN(sizeof(int));
    ssize_t got = recvmsg(caller, &offer.message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    const struct cmsghdr *rights = got < 0 ? NULL : CMSG_FIRSTHDR(&offer.message);
    if (!rights || rights->cmsg_type != SCM_RIGHTS || rights->cmsg_len != CMSG_LEN(sizeof(int)))
        return got >= 0 || errno != EAGAIN;
    int fd;
    memcpy(&fd, CMSG_DATA(rights), sizeof fd);
    /* It is opened anew, because the description that was sent holds the writers' lock. */
    if (got == sizeof offer.token && memcmp(offer.token, finder->token, sizeof offer.token) == 0)
        adopt(host, channels, ct_show("/proc/self/fd/%d", fd).text, true);
    close(fd);
    return true;
}

static void answer_callers(struct ct_finder *finder, struct ct_host *host, ct_channels *channels)
{
    size_t kept = 0;
    ct_each(caller, &finder->callers) {
        if (hear(finder, host, channels, (int)*caller))
            close((int)*caller);
        else
            finder->callers.at[kept++] = *caller;
    }
    finder->callers.count = kept;
    for (int i = 0, caller;
         i < SOMAXCONN && (caller = accept4(finder->listener, NULL, NULL, SOCK_CLOEXEC)) >= 0;
         i++) {
        if (hear(finder, host, channels, caller)) {
            close(caller);
            continue;
        }
        if (finder->callers.count == MOST_CALLERS) {
            close((int)finder->callers.at[0]);
            ct_erase(&finder->callers, 0, 1);
        }
        ct_push(&finder->callers, (uint32_t)caller);
    }
}

/* Finds programs that were running before us, or that lost the variable on their way. */
static void search(struct ct_finder *finder, struct ct_host *host, ct_channels *channels)
{
    int64_t before_ns = ct_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    ct_ids pids = { 0 };
    ct_strings paths = { 0 };
    ct_list_descendants(host->pid, &pids);
    ct_each(pid, &pids)
        ct_find_memfds(&paths, "", (pid_t)*pid, CT_REGION_NAME);
    /* A launched command's region holds nothing that was meant for another dashboard. */
    ct_each(path, &paths)
        adopt(host, channels, *path, host->launched);
    ct_strings_free(&paths);
    ct_vec_free(&pids);
    int64_t cost_ns = ct_clock_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
    finder->next_search_ns = host->now_ns + CT_MAX(REST_PER_SEARCH * cost_ns, CT_SECOND);
}

void ct_finder_find(struct ct_finder *finder, struct ct_host *host, ct_channels *channels)
{
    if (finder->listener >= 0)
        answer_callers(finder, host, channels);
    if (host->now_ns >= finder->next_search_ns)
        search(finder, host, channels);
}
