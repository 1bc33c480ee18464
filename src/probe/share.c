#include "probe/share.h"

#include "base/base.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

struct ct_share ct_share;

static const uint32_t never_attached;
const uint32_t *ct_probe_gate = &never_attached;

static int region_fd = -1;
static struct stat region_file;

/* ---- Making the region ---- */

static uint32_t choose_ring_records(void)
{
    const char *text = secure_getenv("COUNTERTOP_PROBE_RECORDS");
    unsigned long wanted = text ? strtoul(text, NULL, 10) : CT_RING_RECORDS;
    uint32_t records = CT_RING_MIN_RECORDS;
    while (records < wanted && records < CT_RING_MAX_RECORDS)
        records *= 2;
    return records;
}

/* The file is sparse, but to size it past RLIMIT_FSIZE would bring SIGXFSZ. */
static uint32_t choose_ring_count(uint32_t ring_records)
{
    struct rlimit limit = { 0 };
    getrlimit(RLIMIT_FSIZE, &limit);
    uint32_t count = CT_REGION_RINGS;
    while (count && (rlim_t)ct_ring_offset(count, ring_records) > limit.rlim_cur)
        count /= 2;
    return count;
}

static int make_file(int64_t size)
{
    /* A program started without a standard stream must not find this in its place. */
    int fd = ct_region_file(CT_REGION_NAME, size, STDERR_FILENO + 1);
    struct flock in_use = { .l_type = F_RDLCK, .l_start = CT_LOCK_WRITERS, .l_len = 1 };
    if (fd >= 0 && (fcntl(fd, F_OFD_SETLK, &in_use) < 0 || fstat(fd, &region_file) < 0)) {
        close(fd);
        return -1;
    }
    return fd;
}

static bool send_region(int connection, const char *token)
{
    /* The dashboard may have ended, and another user have taken its address. */
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0 ||
        (peer.uid != geteuid() && peer.uid != 0))
        return false;
    struct ct_region_offer offer;
    ct_region_offer_init(&offer);
    memcpy(offer.token, token, sizeof offer.token);
    struct cmsghdr *rights = CMSG_FIRSTHDR(&offer.message);
    rights->cmsg_len = CMSG_LEN(sizeof region_fd);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(rights), &region_fd, sizeof region_fd);
    return sendmsg(connection, &offer.message, MSG_NOSIGNAL) > 0;
}

static bool offer_to_launcher(void)
{
    const char *variable = secure_getenv(CT_REGION_VARIABLE);
    const char *colon = variable ? strchr(variable, ':') : NULL;
    if (!colon || strlen(colon + 1) != CT_REGION_TOKEN_LENGTH)
        return false;
    struct sockaddr_un address;
    socklen_t length = ct_region_address(&address, variable, (size_t)(colon - variable));
    int connection = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (connection < 0)
        return false;
    bool sent = connect(connection, (struct sockaddr *)&address, length) == 0 &&
                send_region(connection, colon + 1);
    close(connection);
    return sent;
}

void ct_share_create(void)
{
    uint32_t ring_records = choose_ring_records(), ring_count = choose_ring_count(ring_records);
    if (!ring_count || (region_fd = make_file(ct_ring_offset(ring_count, ring_records))) < 0)
        return;
    struct ct_region *region =
        mmap(NULL, sizeof *region, PROT_READ | PROT_WRITE, MAP_SHARED, region_fd, 0);
    if (region == MAP_FAILED) {
        close(region_fd);
        return;
    }
    madvise(region, sizeof *region, MADV_DONTDUMP);
    ct_share = (struct ct_share){ region, ct_cycles_are_trusted(), ring_count, ring_records };
    region->ring_count = ring_count;
    region->ring_records = ring_records;
    region->uses_cycles = ct_share.uses_cycles;
    region->names_used = 1;
    __atomic_store_n(&region->magic, CT_REGION_MAGIC, __ATOMIC_RELEASE);
    ct_probe_gate = &region->attached;
    if (offer_to_launcher()) {
        region->heartbeat_ns = ct_now_ns();
        __atomic_store_n(&region->attached, 1, __ATOMIC_RELAXED);
    }
}

/* ---- Names ---- */

/* The id of this name, or 0. *at is its place in the hash table, or where it belongs. */
static uint32_t find_name(const char *name, enum ct_record_type type, size_t *at)
{
    struct ct_region *region = ct_share.region;
    const size_t length = sizeof region->names->name - 1;
    uint64_t key = type;
    for (size_t i = 0; i < length && name[i]; i++)
        key = key * 131 + (uint8_t)name[i];
    for (size_t i = ct_spread(key);; i++) {
        uint32_t id = region->ids_by_hash[ *at = i % CT_COUNT(region->ids_by_hash)];
        const struct ct_region_name *known = &region->names[id];
        if (!id || (known->type == type && strncmp(known->name, name, length) == 0))
            return id;
    }
}

/* Two threads may add one name at once. The reader goes by the text, so that does no harm. */
uint32_t ct_share_name(const struct ct_probe *probe, enum ct_record_type type)
{
    struct ct_region *region = ct_share.region;
    const char *name = ct_or(probe->name, "");
    size_t at;
    uint32_t id = find_name(name, type, &at);
    if (id)
        return id;
    id = region->names_used < CT_REGION_NAMES ? region->names_used++ : CT_REGION_NAMES;
    if (id >= CT_REGION_NAMES)
        return 0;
    struct ct_region_name *entry = &region->names[id];
    memcpy(entry->name, name, strnlen(name, sizeof entry->name - 1));
    if (probe->unit)
        memcpy(entry->unit, probe->unit, strnlen(probe->unit, sizeof entry->unit - 1));
    entry->type = type;
    atomic_compare_exchange_strong(&region->ids_by_hash[at], &(uint16_t){ 0 }, (uint16_t)id);
    return id;
}

/* ---- Rings ---- */

static size_t ring_bytes(void)
{
    return ct_share.ring_records * sizeof(struct ct_record);
}

struct ct_ring *ct_share_claim(struct ct_record **records)
{
    if (!ct_fd_is_still(region_fd, &region_file))
        return NULL;
    struct ct_ring *ring = ct_ring_find(ct_share.region->rings, &ct_share.region->rings_used,
                                        ct_share.ring_count, ct_share.ring_records);
    if (!ring)
        return NULL;
    uint32_t index = (uint32_t)(ring - ct_share.region->rings);
    *records = mmap(NULL, ring_bytes(), PROT_READ | PROT_WRITE, MAP_SHARED, region_fd,
                    ct_ring_offset(index, ct_share.ring_records));
    if (*records != MAP_FAILED)
        return ring;
    ct_ring_disown(ring);
    return NULL;
}

void ct_share_unmap(struct ct_record *records)
{
    munmap(records, ring_bytes());
}

/* ---- Findings ---- */

bool ct_probe_get_finding(size_t index, struct ct_probe_finding *finding)
{
    const struct ct_region *region = ct_share.region;
    if (!region || index >= CT_REGION_FINDINGS || index >= region->findings_made)
        return false;
    *finding = region->findings[index];
    finding->kind[sizeof finding->kind - 1] = finding->text[sizeof finding->text - 1] = '\0';
    return true;
}
