#include "target/link.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/socket.h"
#include "target/cortex_m.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <sys/socket.h>

#define CONNECT_PATIENCE_NS CT_SECOND
#define ANSWER_PATIENCE_NS (3 * CT_SECOND)
#define RETRY_NS (250 * CT_MS)

enum {
    /* OpenOCD hangs up on a client whose answers do not fit in the socket. */
    MOST_IN_FLIGHT = 16,
    LONGEST_MESSAGE = 1 << 20,
    /* One reset has several signs, which go on while its button is held. OpenOCD looks at the core
     * before each command, and takes one look to notice a reset and another to clear the mark. So a
     * reset is over after two answers about the state with no sign, however long those take. */
    CALM_ANSWERS = 2,
};

struct ct_link {
    struct ct_link *next;
    size_t holders;
    const struct ct_protocol *protocol;
    char *endpoint;

    /* These belong to the thread whose turn it is. */
    int fd;
    ct_bytes out, in;
    size_t heard; /* bytes of `in` that are dealt with */
    int64_t retry_ns;
    unsigned answers_until_calm;
    bool is_marked;

    /* Turns go by ticket, or a thread that reads without pause would starve the others. */
    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t turn_ended;
    uint64_t tickets, turn;
    struct ct_link_state state;
};

static pthread_mutex_t links_lock = PTHREAD_MUTEX_INITIALIZER;
static struct ct_link *links;

struct ct_link *ct_link_new(const struct ct_protocol *protocol, const char *endpoint)
{
    pthread_mutex_lock(&links_lock);
    struct ct_link *link = links;
    while (link && !(link->protocol == protocol && ct_streq(link->endpoint, endpoint)))
        link = link->next;
    if (!link) {
        link = ct_new(struct ct_link);
        *link = (struct ct_link){ .next = links,
                                  .protocol = protocol,
                                  .endpoint = ct_strdup(endpoint),
                                  .fd = -1,
                                  .lock = PTHREAD_MUTEX_INITIALIZER,
                                  .turn_ended = PTHREAD_COND_INITIALIZER };
        links = link;
    }
    link->holders++;
    pthread_mutex_unlock(&links_lock);
    return link;
}

struct ct_link_state ct_link_state(struct ct_link *link)
{
    pthread_mutex_lock(&link->lock);
    struct ct_link_state state = link->state;
    pthread_mutex_unlock(&link->lock);
    return state;
}

void ct_link_put(ct_bytes *out, const char *format, ...)
{
    enum {
        LONGEST_PIECE = 256
    };
    va_list args;
    va_start(args, format);
    ct_reserve(out, LONGEST_PIECE);
    out->count += (size_t)vsnprintf((char *)out->at + out->count, LONGEST_PIECE, format, args);
    va_end(args);
}

void ct_transfer_take_values(struct ct_transfer *transfer, const char *text)
{
    size_t count = 0;
    for (char *end; count < transfer->count && (text = strstr(text, "0x")); text = end)
        transfer->values[count++] = (uint32_t)strtoul(text, &end, 16);
    transfer->is_done = count == transfer->count;
}

/* ---- One thread's turn ---- */

/* failure is NULL for a link that has come up. */
static void note_connection(struct ct_link *link, const struct ct_error *failure)
{
    pthread_mutex_lock(&link->lock);
    link->state.epoch += link->state.is_up != !failure;
    link->state.is_up = !failure;
    if (failure)
        ct_fail(&link->state.failure, link->protocol->remedy, "%s", failure->cause);
    pthread_mutex_unlock(&link->lock);
}

static void note_reset(struct ct_link *link)
{
    pthread_mutex_lock(&link->lock);
    link->state.epoch++;
    link->state.resets += !link->answers_until_calm;
    pthread_mutex_unlock(&link->lock);
    link->answers_until_calm = CALM_ANSWERS;
}

static void look_for_reset(struct ct_link *link, enum ct_link_message sort,
                           const struct ct_transfer *transfer)
{
    bool has_state = transfer->is_done && transfer->kind == CT_TRANSFER_STATE;
    uint32_t state = has_state ? *transfer->values : 0;
    if (sort == CT_MESSAGE_RESET || state & CT_DHCSR_RESET ||
        (sort == CT_MESSAGE_UNMARKED && link->is_marked))
        note_reset(link);
    else if (has_state && link->answers_until_calm)
        link->answers_until_calm--;
    if (sort == CT_MESSAGE_DEBUGGED || sort == CT_MESSAGE_RESET)
        link->is_marked = false;
    else if (has_state)
        link->is_marked = !(state & CT_DHCSR_HALT);
}

static bool fail(const struct ct_link *link, const char *what, struct ct_error *err)
{
    return ct_fail(err, "", "%s at %s %s", link->protocol->server, link->endpoint, what);
}

static bool send_commands(struct ct_link *link, struct ct_error *err)
{
    ssize_t sent = send(link->fd, link->out.at, link->out.count, MSG_NOSIGNAL);
    return sent == (ssize_t)link->out.count || fail(link, "has gone", err);
}

/* NULL on failure. The text lasts until the next call. */
static const char *next_message(struct ct_link *link, int64_t deadline_ns, struct ct_error *err)
{
    enum {
        CHUNK = 16384
    };
    ct_bytes *in = &link->in;
    ct_erase(in, 0, link->heard);
    ct_reserve(in, CHUNK);
    link->heard = 0;
    uint8_t *end;
    while (!(end = memchr(in->at, link->protocol->terminator, in->count))) {
        /* QEMU holds back each answer until the last is acknowledged, which would take 40 ms. */
        setsockopt(link->fd, IPPROTO_TCP, TCP_QUICKACK, &(int){ 1 }, sizeof(int));
        if (in->count > LONGEST_MESSAGE || !ct_await_fd(link->fd, POLLIN, deadline_ns)) {
            fail(link, "does not answer", err);
            return NULL;
        }
        ct_reserve(in, CHUNK);
        /* NOLINTNEXTLINE(clang-analyzer-unix.BlockInCriticalSection): the socket is readable */
        ssize_t got = recv(link->fd, in->at + in->count, CHUNK, 0);
        if (got == 0 || (got < 0 && errno != EAGAIN)) {
            fail(link, "has gone", err);
            return NULL;
        }
        in->count += (size_t)CT_MAX(got, 0);
    }
    *end = '\0';
    link->heard = (size_t)(end + 1 - in->at);
    return (const char *)in->at;
}

static bool await_answer(struct ct_link *link, struct ct_transfer *transfer, struct ct_error *err)
{
    int64_t deadline_ns = ct_now_ns() + ANSWER_PATIENCE_NS;
    for (const char *message; (message = next_message(link, deadline_ns, err));) {
        enum ct_link_message sort = link->protocol->hear(message, transfer);
        look_for_reset(link, sort, transfer);
        if (sort <= CT_MESSAGE_UNMARKED)
            return true;
        if (sort == CT_MESSAGE_NONSENSE || ct_now_ns() > deadline_ns)
            return fail(link, "answers in another protocol", err);
    }
    return false;
}

/* False if the connection is of no further use. */
static bool exchange(struct ct_link *link, struct ct_transfer *transfers, size_t count,
                     struct ct_error *err)
{
    for (size_t first = 0; first < count; first += MOST_IN_FLIGHT) {
        size_t end = CT_MIN(first + MOST_IN_FLIGHT, count);
        link->out.count = 0;
        for (size_t i = first; i < end; i++) {
            link->protocol->ask(&link->out, &transfers[i]);
            ct_push(&link->out, (uint8_t)link->protocol->terminator);
        }
        if (!send_commands(link, err))
            return false;
        for (size_t i = first; i < end; i++)
            if (!await_answer(link, &transfers[i], err))
                return false;
    }
    return true;
}

static bool reconnect(struct ct_link *link, struct ct_error *err)
{
    struct ct_transfer hello = { .kind = CT_TRANSFER_HELLO };
    link->in.count = link->heard = 0;
    link->is_marked = false;
    link->fd = ct_connect(link->endpoint, CONNECT_PATIENCE_NS, err);
    if (link->fd < 0 || !exchange(link, &hello, 1, err))
        return false;
    if (!hello.is_done)
        return fail(link, "is too old", err);
    note_connection(link, NULL);
    return true;
}

static void take_turn(struct ct_link *link, struct ct_transfer *transfers, size_t count)
{
    struct ct_error err;
    if (link->fd < 0 && ct_now_ns() < link->retry_ns)
        return;
    if ((link->fd >= 0 || reconnect(link, &err)) && exchange(link, transfers, count, &err))
        return;
    ct_close(&link->fd);
    link->retry_ns = ct_now_ns() + RETRY_NS;
    note_connection(link, &err);
}

bool ct_link_transact(struct ct_link *link, struct ct_transfer *transfers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        transfers[i].is_done = false;
    if (!link)
        return false;
    pthread_mutex_lock(&link->lock);
    for (uint64_t ticket = link->tickets++; ticket != link->turn;)
        pthread_cond_wait(&link->turn_ended, &link->lock);
    pthread_mutex_unlock(&link->lock);

    take_turn(link, transfers, count);

    pthread_mutex_lock(&link->lock);
    link->turn++;
    pthread_cond_broadcast(&link->turn_ended);
    pthread_mutex_unlock(&link->lock);

    bool all_done = true;
    for (size_t i = 0; i < count; i++)
        all_done &= transfers[i].is_done;
    return all_done;
}

void ct_link_free(struct ct_link *link)
{
    pthread_mutex_lock(&links_lock);
    if (link && !--link->holders) {
        struct ct_link **slot = &links;
        while (*slot != link)
            slot = &(*slot)->next;
        *slot = link->next;
        if (link->fd >= 0)
            take_turn(link, &(struct ct_transfer){ .kind = CT_TRANSFER_GOODBYE }, 1);
        ct_close(&link->fd);
        ct_vec_free(&link->out);
        ct_vec_free(&link->in);
        free(link->endpoint);
        free(link);
    }
    pthread_mutex_unlock(&links_lock);
}
